"""What one system answered before and after a removal, and what that cost it."""

import math
from html import escape

import streamlit as st

from missdiag_core.answers import OK
from missdiag_core.dashboard.instance_list import kind_of
from missdiag_core.dashboard.text import say
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.sentences import answers_of, why_no_answer
from missdiag_core.wording import label_of, listed, points, shorten, title_of

_LONG_ANSWER, _ERROR_CHARACTERS, _ERRORS_SHOWN = 44, 300, 2
_WHEN = {COMPLETE: "before", WHAT_IF: "what if"}


def show_verdict(case: Case, system: str, operator: str, instead: str = "") -> None:
    """The two answers side by side, and under them the system's errors on this question, at any severity.

    `instead` is said in place of a second answer that there is not.
    """
    delta, cost = case.delta(system, operator), ""
    if not math.isnan(delta):
        causes = {} if operator == WHAT_IF else case.outcomes(operator).set_index("system")["cause"]
        words = label_of(cause) if (cause := causes.get(system)) else kind_of(delta).capitalize() or "Same score"
        cost = f'<small>{escape(words)}</small><b class="{kind_of(delta)}">δ {points(delta)}</b>'
    before, after = _side(case, system, COMPLETE), _side(case, system, operator, instead)
    st.html(
        f'<div class="verdict" aria-live="polite"><div class="before">{before}</div><div class="arrow">→</div>'
        f'<div class="after">{after}</div><div class="cost">{cost}</div></div>'
    )
    say(*_errors(case, system), tone="warning")


def heading_of(system: str, operator: str) -> str:
    """Over the system's answer or trace on one graph."""
    return f"{system}, {_WHEN.get(operator, 'after')}"


def _side(case: Case, system: str, operator: str, instead: str = "") -> str:
    when = heading_of(system, operator)
    score = points(case.score(system, operator))
    answers = answers_of(case, system, operator)
    look = "absent" if not answers else "long" if len(answers) > _LONG_ANSWER else ""
    number = len(case.answers[system, operator].answers) if answers else 0
    heading = " · ".join(
        filter(None, [when, f"{number:,} answers" * (number > 1), score and f"{case.view.title} {score}"])
    )
    shown = answers or instead or why_no_answer(case, system, operator)
    return f'<small>{escape(heading)}</small><b class="{look}">{escape(shown)}</b>'


def _errors(case: Case, system: str) -> list[str]:
    if not case.view.study.systems.loc[system, ["failed", "too_long"]].any():
        return []
    graphs: dict[str, dict[str, None]] = {}
    for each in case.at_every_severity():
        for operator in (COMPLETE, *each.operators):
            if (answer := each.answers.get((system, operator))) and answer.status != OK:
                where = f"{title_of(operator)}{each.view.at_severity}"
                error = shorten(answer.error or label_of(answer.status), _ERROR_CHARACTERS)
                graphs.setdefault(error, {})["the complete graph" if operator == COMPLETE else where] = None
    sentences = [f"{system} gave no answer on {listed(where)}: {error}" for error, where in graphs.items()]
    more = len(sentences) - _ERRORS_SHOWN
    return sentences[:_ERRORS_SHOWN] + [f"Other errors: {more:,}. See Data and runs."] * (more > 0)
