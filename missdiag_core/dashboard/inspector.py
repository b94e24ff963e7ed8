"""One instance: first the question, one system's answers and one graph; then all the rest."""

import math
from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from missdiag_core.answers import OK
from missdiag_core.dashboard import url
from missdiag_core.dashboard.components import show_viewer
from missdiag_core.dashboard.instance_list import kind_of
from missdiag_core.dashboard.pinning import edit, pin_button
from missdiag_core.dashboard.sections import as_text, show_table
from missdiag_core.dashboard.shown import GRAPHS, Shown
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.dashboard.what_if import show_card, show_editor
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.report.pins import Pin, Story
from missdiag_core.sections.cells import headed
from missdiag_core.sections.section import Parameters, Table
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.edits import NO_EDIT
from missdiag_core.viewer.excerpt import DRAWN_WHOLE, EDITS_DRAWN, USUAL_EDGES
from missdiag_core.viewer.sentences import (
    answers_of,
    in_a_row,
    metric_title,
    on_answer,
    on_culprits,
    on_edit,
    on_effects,
    on_misled,
    why_no_answer,
)
from missdiag_core.viewer.tables import edit_table, effect_table, outcomes_table
from missdiag_core.wording import isolated, label_of, listed, points, shorten, title_of

_LAYOUTS = {"all": "Other operators", "pair": "Before and after", "one": "Enlarged"}
_EDGE_COUNTS = {USUAL_EDGES: "Key edges", 40: "40 edges", 80: "80 edges"}
_LONG_ANSWER, _ERROR_CHARACTERS, _ERRORS_SHOWN = 44, 300, 2
_WHEN = {COMPLETE: "before", WHAT_IF: "what if"}


def show_answer(
    view: View, instance_id: str, system: str, operator: str, draw: int, beside: DeltaGenerator
) -> tuple[Shown, Drawing] | None:
    """The first screen, with a what-if's card in `beside`. None if the instance was not run at this severity."""
    # Opening the file takes longer than these reads. It is free again before a live system is waited for.
    with view.study.reader.together():
        shown = Shown.of(Case.of(view, instance_id, draw), system, operator)
        shown.case.explanation(system)
        shown.case.exchanges(*(shown.case.trace(system, name) for name in (COMPLETE, operator, WHAT_IF)))
    shown = shown.answered()
    edges = _show_question(shown)
    if shown.base == COMPLETE and not shown.edited:
        show_verdict(shown.case, system, WHAT_IF, "cut an edge to see")
    else:
        show_verdict(shown.case, system, shown.graph, "asking…" * shown.waiting)
    if operator not in shown.case.conditions:
        say("This question was not run at this severity.", tone="warning")
        return None
    _show_why(shown)
    drawing = Drawing(shown.case, system, edges, _wanted_edges(shown, edges // 2), shown.base)
    show_editor(shown, drawing)
    with beside:
        show_card(shown)
    return shown, drawing


def show_details(shown: Shown, drawing: Drawing) -> None:
    """What follows the first screen: the other graphs, the edges, every system's answers, and the traces."""
    case, system, operator = shown.case, shown.system, shown.operator
    _show_other_graphs(shown, drawing)

    if shown.base == COMPLETE:
        explanation = case.explanation(system)
        st.subheader("Each edge removed alone", anchor=False)
        heading = f"δ, {metric_title(explanation)}" if explanation else "δ"
        effects = headed(effect_table(case.instance, explanation)).rename(columns={"Delta": heading})
        _show_edges(shown, effects, "effects")
    else:
        verb = "Edited" if case.conditions[operator].version.added else "Removed"
        st.subheader(as_text(f"{verb} by {title_of(operator)}"), anchor=False)
        if reason := case.conditions[operator].reason:
            say(f"Infeasible: {REASONS.get(reason, reason)}.", tone="warning")
        else:
            _show_edges(shown, headed(edit_table(case, operator, system)), "removed")

    st.subheader("Every system's answer", anchor=False)
    here = _here(shown) | {"trace": None}
    answers, figures = outcomes_table(case, operator), _figures(shown, f"under {title_of(operator)}")
    stamp = Stamp.of(case.view, figures=figures)
    show_table(Table("answers", answers, stamp, lambda row, _: here | {"system": case.view.systems[row]}))

    st.subheader("Prompts, replies and traces", anchor=False)
    for column, name in zip(st.columns(2), (COMPLETE, WHAT_IF if shown.edited else operator), strict=True):
        with column:
            say(heading_of(system, name), tone="question")
            show_trace(case, system, name)


def _show_question(shown: Shown) -> int:
    """Returns how many edges to draw."""
    instance = shown.case.instance

    def pinned(change: Callable[[Story, Pin], None], pin: Pin) -> None:
        # Here too, since a visitor may leave before the page is drawn again.
        edit(change, pin)
        shown.complete_pin()

    shown.complete_pin()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="question"):
        say(instance.question, tone="question")
        pin_button(shown.pin(), "Pin to report", on_click=pinned)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="facts"):
        sources = in_a_row(list(map(instance.label, instance.sources))) or "none found"
        gold = instance.gold.answers
        several = f" ({len(gold):,})" if len(gold) > 1 else ""
        say(f"id {isolated(instance.id)} · ◆ Sources: {sources} · ★ Gold{several}: {in_a_row(gold)}", tone="note")
        bare: dict[str, Any] = {"label_visibility": "collapsed"}
        graphs = GRAPHS | {"removal": "After the edits"} if shown.case.additions.added else GRAPHS
        url.choose("Graph", "graph", list(graphs), None, graphs.__getitem__, look="buttons", resets=[*NO_EDIT], **bare)
        if len(instance.edges) <= DRAWN_WHOLE:
            return USUAL_EDGES
        return url.choose("Drawn", "edges", list(_EDGE_COUNTS), None, _EDGE_COUNTS.__getitem__, width=130, **bare)


def _show_why(shown: Shown) -> None:
    case, system = shown.case, shown.system
    if shown.edited:
        # The card names the edges. Here they would push the graph down between two clicks.
        sentence, found = on_edit(case, shown.base, most=0), True
    elif shown.base == COMPLETE:
        sentence, found = on_effects(case, system), bool(case.explanation(system))
    else:
        sentence, found = on_culprits(case, system, shown.operator), bool(case.culprits(system, shown.operator))
    if misled := on_misled(case, system, shown.graph):
        sentence, found = sentence + " " + misled if shown.edited else misled + " " + sentence, True
    # Also when it is empty, so that an edit finds its line free.
    st.html(f'<div class="because{"" if found else " slight"}">{sentence}</div>')


def _wanted_edges(shown: Shown, most: int) -> list[int]:
    """Up to `most` culprits, and the edited edges. One that is put back stays drawn, so that no node moves."""
    case = shown.case
    place = case.view.study.dataset, case.instance.id, case.graph.input_digest, shown.base
    before = st.session_state.get("edited_edges", {}).get(place, [])
    changed = sorted(shown.edits ^ case.edits(shown.base))
    # A large difference comes from the sidebar's severity or from a link, and not from clicks.
    edited = list(dict.fromkeys([*before, *changed])) if len(changed) <= EDITS_DRAWN else before
    st.session_state["edited_edges"] = {place: edited}
    culprits = case.culprits(shown.system, shown.base)
    return [*edited, *(culprits.edges[:most] if culprits else ()), *case.misled_by(shown.system, shown.base).values()]


def _figures(shown: Shown, when: str) -> str:
    return f"This is the question {shown.case.instance.id}, in draw {shown.case.draw}. δ is the points lost {when}."


def _here(shown: Shown) -> dict[str, Any]:
    return {key: url.read_all(key) for key in st.query_params} | url.held() | {"instance": shown.case.instance.id}


def _show_edges(shown: Shown, edges: pd.DataFrame, name: str) -> None:
    """A table whose index is the edges' positions. It also reaches those that are not drawn."""
    here, edits = _here(shown), shown.edits

    def toggled(row: int, column: str) -> Parameters | None:
        return here | shown.parameters_for(edits ^ {int(edges.index[row])}) if column == "Relation" else None

    figures = _figures(shown, f"by {shown.system} without that edge alone")
    if len(edges):
        say("Click an edge's relation to cut or restore it in the first graph.", tone="note")
    show_table(Table(name, edges.reset_index(drop=True), Stamp.of(shown.case.view, figures=figures), toggled, 8))


def _show_other_graphs(shown: Shown, drawing: Drawing) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("The same graph", anchor=False)
        layout = url.choose(
            "Graphs", "graphs", list(_LAYOUTS), shown=_LAYOUTS.__getitem__, look="buttons", label_visibility="collapsed"
        )
    others = [name for name in (COMPLETE, *shown.case.operators) if name != shown.base]
    pair = [COMPLETE, WHAT_IF if shown.edited else shown.operator]
    enlarged = layout == "one"
    names = {"all": others, "pair": pair, "one": [shown.graph]}[layout]
    data = drawing.data(names, weighted=enlarged and shown.base == COMPLETE)
    for panel in data["panels"]:
        panel["said"] = on_answer(shown.case, shown.system, panel["operator"])
    show_viewer(data | {"follows": True}, "other_graphs")


# What one system answered before and after a removal, and what that cost it.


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
    return f"{isolated(system)}, {_WHEN.get(operator, 'after')}"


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
