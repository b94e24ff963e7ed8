"""What a system did on one graph: its steps with their exact prompts and raw replies, or its probabilities."""

import ast
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape

import streamlit as st

from missdiag_core.answers import EXITS, OK, Step, Trace
from missdiag_core.notices import count
from missdiag_core.store.reader import Exchange
from missdiag_core.viewer.case import Case
from missdiag_core.wording import isolated, joined, label_of, shorten

_NODES_LISTED, _RESULT_CHARACTERS = 10, 300
_UNFOLDED_LINES, _UNFOLDED_CHARACTERS = 24, 2000
_END_LINES, _END_CHARACTERS = 6, 400


_NOTHING = "(nothing)"
_SUFFICIENCY_STEPS = ("enough?", "read")
_VERDICT = re.compile(r"\b(yes|no)\b", re.IGNORECASE)
_BARE_NO = re.compile(r"\W*no\s*([^\w\s]|$)", re.IGNORECASE)
_RANKED_VERDICT = re.compile(r"yes = ([\d.]+) \| no = ([\d.]+)", re.IGNORECASE)
_OPTIONS = re.compile(r"options:((?:\n- .*)+)", re.IGNORECASE)


def show_trace(case: Case, system: str, operator: str) -> None:
    """Draws the trace of one system on one graph, or says that there is none."""
    st.html(f'<div class="trace">{trace_html(case, system, operator)}</div>')


def trace_html(case: Case, system: str, operator: str) -> str:
    """The markup of a trace. All stored text in it is escaped."""
    trace, answer = case.trace(system, operator), case.answers.get((system, operator))
    if answer and answer.status != OK:
        return _text(f"{label_of(answer.status)}:", answer.error or "")
    reply = _text("Raw reply:", answer.text) if answer and answer.text is not None else ""
    if trace is None:
        return reply or _note("There is no prompt or trace for this graph.")
    reported = (
        _inferred(case, trace)
        + _retrieved(case, system, operator)
        + (_text("Notes:", trace.notes) if trace.notes else "")
    )
    if trace.steps:
        return _steps(case, trace) + reported
    if trace.probabilities:
        return _probabilities(case, trace, operator) + reported
    return reply + reported or _note("It made no call." if trace.exit else "No source to start from.")


def _inferred(case: Case, trace: Trace) -> str:
    triples = "\n".join(joined(case.graph.triple(edge)) for edge in trace.inferred)
    return _text(f"Inferred {count(len(trace.inferred), 'edge')} by rules:", triples) if triples else ""


def _retrieved(case: Case, system: str, operator: str) -> str:
    if not case.retrieves(system, operator):
        return ""
    instance, edges = case.graph, case.reading_order(system, operator)
    triples = "\n".join(joined(instance.triple(instance.edges[edge])) for edge in edges)
    return _text(f"Retrieved {count(len(edges), 'edge')}:", triples) if edges else _note("Retrieved no edge.")


def _probabilities(case: Case, trace: Trace, operator: str) -> str:
    """The likeliest nodes, and every gold node wherever it ranks."""
    instance, stored = case.graph, trace.probabilities
    gold, orphans = set(instance.answer_nodes), set(case.orphaned_gold(operator))
    rows = [
        (node in gold, "★ " * (node in gold) + instance.label(node), str(rank), f"{probability:.3f}")
        for rank, (node, probability) in enumerate(stored.items(), start=1)
        if rank <= _NODES_LISTED or node in gold
    ]
    missing = [node for node in instance.answer_nodes if node not in stored]
    rows += [
        (True, f"★ {instance.label(node)}" + " (no edge left)" * (node in orphans), "", "none") for node in missing
    ]
    why = f"“none”: that gold node is not among the {count(len(stored), 'node')} whose probability is stored."
    return _table(("Node", "Rank", "Probability"), rows) + _note(why) * bool(missing)


def _steps(case: Case, trace: Trace) -> str:
    ending = f"{label_of(trace.exit)}: {EXITS.get(trace.exit, trace.exit)}. " if trace.exit else ""
    parts = [f"<p>{escape(ending + cost_of(trace))}</p>"]
    if trace.invented:
        parts.append(_text("Invented:", "\n".join(map(joined, trace.invented))))
    stored = case.exchanges(trace)
    for number, step in enumerate(trace.steps, start=1):
        exchanges = [stored[key] for key in step.calls if key in stored]
        result = escape(isolated(shorten(result_of(step, exchanges), _RESULT_CHARACTERS)))
        calls = "".join(_call(step, exchange) for exchange in exchanges) or _note("Its prompts are not in this file.")
        parts.append(
            f'<details class="step"{" open" * (len(trace.steps) == 1)}>'
            f"<summary>{number}. {escape(step.name)} → <b>{result}</b></summary>{calls}</details>"
        )
    return "".join(parts)


def _call(step: Step, exchange: Exchange) -> str:
    html = _text("Prompt:", exchange.prompt)
    if exchange.reasoning:
        html += _text("Reasoning, which is never read for answers:", exchange.reasoning)
    if not exchange.scores:
        return html + _text(
            "Raw reply, cut off at the token budget:" if exchange.cut_off else "Raw reply:", exchange.text
        )
    best = max(exchange.scores)
    total = sum(math.exp(score - best) for score in exchange.scores)
    ranked = sorted(zip(options_of(step, exchange), exchange.scores, strict=True), key=lambda pair: -pair[1])
    rows = (
        (score == best, name, f"{score:.2f}".replace("-", "−"), f"{math.exp(score - best) / total:.2f}")
        for name, score in ranked
    )
    return html + _table(("Option", "Log-likelihood", "Share"), rows)


def _text(heading: str, text: str) -> str:
    """A long text opens on its beginning and its end, where a prompt has its instructions and its question."""
    lines = text.split("\n")
    if len(lines) <= _UNFOLDED_LINES and len(text) <= _UNFOLDED_CHARACTERS:
        return _note(heading) + _verbatim(text)
    start, end = "\n".join(lines[:_END_LINES])[:_END_CHARACTERS], "\n".join(lines[-_END_LINES:])[-_END_CHARACTERS:]
    size = f"{count(len(lines), 'line')}, {len(text):,} characters"
    return (
        f'{_note(heading)}<details class="fold"><summary>Show all: {size}</summary>{_verbatim(text)}</details>'
        + _verbatim(f"{start}\n⋮ (folded)\n{end}")
    )


def _verbatim(text: str) -> str:
    # Streamlit dedents its HTML, and HTML drops a line break that opens a <pre>.
    return f"<pre><span>{escape(text).replace(chr(10), '&#10;')}</span></pre>" if text else _note("(empty)")


def _note(text: str) -> str:
    return f"<small>{escape(text)}</small>"


def _table(columns: Sequence[str], rows: Iterable[tuple[bool, str, str, str]]) -> str:
    """A row starts with whether it stands out."""
    body = "".join(
        f'<tr class="{"marked" * marked}">{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for marked, *cells in rows
    )
    return f"<table><tr>{''.join(f'<th>{name}</th>' for name in columns)}</tr>{body}</table>"


# Steps in words, also of traces that earlier releases stored


def cost_of(trace: Trace) -> str:
    """A step can take several calls: a ranked yes, say, and then the answer."""
    calls, unread = sum(len(step.calls) for step in trace.steps), sum(not step.parsed for step in trace.steps)
    return (
        f"{count(calls, 'call')} in {count(len(trace.steps), 'step')}{f', {unread:,} unreadable' * bool(unread)}; "
        f"{trace.prompt_tokens:,} tokens in, {trace.reply_tokens:,} out."
    )


def result_of(step: Step, exchanges: Sequence[Exchange]) -> str:
    """What a step came to, with a verdict as Yes or No however it was stored."""
    if step.result in ("yes", "no"):
        return step.result.capitalize()
    if _RANKED_VERDICT.fullmatch(step.result) and exchanges and len(scores := exchanges[0].scores) == 2:
        return f"{'Yes' if scores[0] > scores[1] else 'No'} ({step.result})"
    if step.result.startswith(("(True, ", "(False, ")):
        with suppress(ValueError, SyntaxError):
            verdict, reason = ast.literal_eval(step.result)
            return f"{'Yes' if verdict else 'No'}. {reason}".strip()
    if step.result != _NOTHING:
        return step.result
    # Older traces hold a No as the empty list of answers that it led to.
    reply = exchanges[-1].text if exchanges else ""
    if step.name in _SUFFICIENCY_STEPS:
        said = _VERDICT.search(reply)
        return "Yes, but with no answer" if len(step.calls) > 1 or (said and said[0].lower() == "yes") else "No"
    return "No" if _BARE_NO.match(reply) else "none"


def options_of(step: Step, exchange: Exchange) -> list[str]:
    """The name of each of a ranking's scores. A trace that lacks them has them in its prompt, as a rule."""
    wanted = len(exchange.scores)
    if len(step.options) == wanted:
        return step.options
    if blocks := _OPTIONS.findall(exchange.prompt):
        # A chat template's end of turn follows the last option on its line.
        options = re.sub(r"(<\|[^|]*\|>|<end_of_turn>|</s>| ?\[/INST\]).*$", "", blocks[-1]).split("\n- ")[1:]
        if len(options) == wanted:
            return options
    elif wanted == 2 and "yes or no" in exchange.prompt.lower():
        return ["yes", "no"]
    return [f"option {number} (name not stored)" for number in range(1, wanted + 1)]
