"""A pinned question's what-if, which needs no server: the pinned edit, and the stored single cuts."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.analysis.edits import CUT, CUT_OF, read_edit
from missdiag_core.answers import OK, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.figures.captions import on_answer
from missdiag_core.figures.embedding import viewer_element
from missdiag_core.figures.excerpt import EDITS_DRAWN
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative.culprits import on_edit, on_effects
from missdiag_core.narrative.wording import points
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.story import EFFECTS, Pin
from missdiag_core.store.dossier import Result


def what_if_part(case: Case, system: str | None, operator: str, pin: Pin) -> dict[str, Any] | None:
    """For `system`, or else for all of the view's that were explained. None if there is no edit and no explanation."""
    base, problem = COMPLETE if pin.options.get("graph") == EFFECTS else operator, ""
    cuts = pin.options.get(CUT, [])
    try:
        edit = read_edit(case.instance, [cuts] if isinstance(cuts, str) else cuts, str(pin.options.get(CUT_OF, "")))
    except MissDiagError as error:
        edit, problem = None, f"The pinned edit cannot be shown. {error}"
    changed = sorted(edit.symmetric_difference(case.conditions[base].removed)) if edit is not None else []
    explained = [name for name in ([system] if system else case.view.systems) if case.explanation(name)]
    part: dict[str, Any] = {"problem": problem, "sentences": [], "viewer": None}
    if not (systems := [system] if system and changed else explained):
        return part if problem else None

    # The marks of what was read belong to one graph each, and this panel stands for many.
    drawing = Drawing(replace(case, answers={}).edited(()), system, also=changed[:EDITS_DRAWN])
    graphs: dict[str | int, Collection[int]] = {"complete": ()} | {edge: [edge] for edge in drawing.edges}
    if edit is not None and changed:
        graphs["pinned"] = edit
    results = {name: dict(zip(graphs, case.stored_results(name, [*graphs.values()]), strict=True)) for name in systems}

    sentences = [Markup("{}: {}").format(system, on_effects(case, system))] if system in explained else []
    if "pinned" in graphs:
        source = ""
        if system and not _answered(results[system]["pinned"]) and (live := _live_result(case, system, pin)):
            results[system]["pinned"], source = live, " It was answered live, when it was pinned."
        told = on_edit(case.edited(graphs["pinned"]), base)
        sentences.insert(0, Markup("<b>The pinned edit.</b> {}{}").format(told, source))
    stored = {
        key: _state(case, drawing, removed, {name: results[name][key] for name in systems})
        for key, removed in graphs.items()
    }
    data = drawing.data([WHAT_IF], weighted=True) | {"stored": stored, "hint": "Click an edge to cut it alone."}
    return part | {"sentences": sentences, "viewer": Markup(viewer_element(data, switchable=True))}


def _answered(result: Result | None) -> bool:
    return result is not None and result.answer.status == OK


def _live_result(case: Case, system: str, pin: Pin) -> Result | None:
    if not pin.live or pin.live.identity != case.identity_of(system):
        return None
    return Result(Answer(pin.live.answers, text=pin.live.text, reading=pin.live.reading), pin.live.scores)


def _state(
    case: Case, drawing: Drawing, removed: Collection[int], results: Mapping[str, Result | None]
) -> dict[str, Any]:
    """One graph, with a line for each system."""
    lines, edited = [], case
    for system, result in results.items():
        edited = case.edited(removed, system, result)
        delta = points(edited.delta(system, WHAT_IF)) if removed else ""
        said = " ".join(on_answer(edited, system, WHAT_IF).split()) + (f", δ {delta}" if delta else "")
        lines.append(said if result else f"{system}: no answer is stored for this graph")
    return drawing.state(edited) | {"said": "\n".join(lines)}
