"""What a viewer's panel says of its graph, with a count of whatever the drawing leaves out."""

from collections.abc import Collection
from typing import Any

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.figures.style import shorten
from missdiag_core.narrative.answers import answers_of, why_no_answer
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import points
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES

_ANSWER_CHARACTERS = 120


def on_removal(case: Case, operator: str, edges: Collection[int], nodes: Collection[str]) -> str:
    """What went, and what that did to the evidence. `edges` and `nodes` are those that are drawn."""
    condition, total = case.conditions[operator], count(len(case.instance.edges), "edge")
    if condition.reason:
        return f"Infeasible: {REASONS.get(condition.reason, condition.reason)}."
    if operator == COMPLETE or (operator == WHAT_IF and not condition.removed):
        return f"{total}, before any removal."
    meaning = EVIDENCE_STATES.get(condition.evidence)
    if orphans := case.orphaned_gold(operator):
        lost = "a gold node lost its" if len(orphans) == 1 else f"{len(orphans):,} gold nodes lost their"
        meaning = f"{lost} last edge{_not_drawn(orphans, nodes)}"
    removed = f"{len(condition.removed):,} of {total} removed{_not_drawn(condition.removed, edges)}"
    return f"{removed}. {title_of(condition.evidence)}: {meaning}."


def on_marks(case: Case, system: str | None, operator: str, edges: Collection[int]) -> str:
    """The culprits that are not among the drawn `edges`, if any; and what the system read or retrieved."""
    culprits = case.culprits(system, operator)
    hidden = _not_drawn(culprits.edges, edges) if culprits else ""
    sentences = [f"{count(len(culprits.edges), 'culprit')}{hidden}."] if culprits and hidden else []
    read, retrieves = case.edges_read(system, operator), case.retrieves(system, operator)
    did = f"{system} {'retrieved' if retrieves else 'read'}"
    if case.reads_everything(system, operator):
        sentences.append(f"{did} every edge{'' if operator == COMPLETE else ' that was left'}.")
    elif read or retrieves:
        sentences.append(f"{did} {count(len(read), 'edge')}{_not_drawn(read, edges)}.")
    return " ".join(sentences)


def on_answer(case: Case, system: str, operator: str) -> str:
    """The system's answer on one graph, with its score."""
    score = points(case.score(system, operator))
    answer = shorten(answers_of(case, system, operator) or why_no_answer(case, system, operator), _ANSWER_CHARACTERS)
    return f"{system}: {answer}" + (f" ({case.view.title} {score})" if score else "")


def _not_drawn(items: Collection[Any], drawn: Collection[Any]) -> str:
    hidden = set(items).difference(drawn)
    return f" ({len(hidden):,} not drawn)" if hidden else ""
