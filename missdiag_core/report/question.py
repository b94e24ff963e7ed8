"""One question in the report, for `question.html.jinja`. Its what-if needs no server: it has the stored single cuts."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from missdiag_core.answers import OK, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.render.html import table_html
from missdiag_core.report.pins import EFFECTS, Pin
from missdiag_core.stats.view import View
from missdiag_core.store.instance_store import Result
from missdiag_core.viewer.additions import ADDED
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing, viewer_element
from missdiag_core.viewer.edits import CUT, CUT_OF, read_edit
from missdiag_core.viewer.excerpt import EDITS_DRAWN
from missdiag_core.viewer.sentences import on_answer, on_culprits, on_edit, on_effects, on_misled
from missdiag_core.viewer.tables import edit_table, outcomes_table
from missdiag_core.wording import points, title_of


def question_part(view: View, instance_id: str, operator: str, pin: Pin | None = None) -> dict[str, Any]:
    """A pinned question also gets its system's culprits, and a graph whose edges can be cut."""
    case = Case.of(view, instance_id, pin.draw if pin else 0)
    if operator not in case.conditions:
        raise MissDiagError(f"{instance_id!r} was not run{view.at_severity}.")
    named = str(pin.options.get("system", "")) if pin else ""
    system = named if named in view.study.systems.index else None
    culprits = case.culprits(system, operator)
    drawing = Drawing(case, system, also=culprits.edges if culprits else ())
    edits = edit_table(case, operator, system)
    triples, is_added = edits[["head", "relation", "tail"]].to_numpy(), edits.index.isin(case.additions.edits)
    draw = f", in draw {case.draw} of the draws 0 to {view.most_draws - 1}" if view.most_draws > 1 else ""
    return {
        "question": case.instance.question,
        "scope": f"{view.study.dataset}, {instance_id}: {view.title}{view.at_severity}{draw}.",
        "gold": " | ".join(case.instance.gold.answers),
        "operator": title_of(operator),
        "removed": [" → ".join(row) for row in triples[~is_added]],
        "added": [" → ".join(row) for row in triples[is_added]],
        "added_are": "" if case.words == ADDED else case.words.edge,
        "system": system,
        "misled": on_misled(case, system, operator) if system else "",
        "culprits": on_culprits(case, system, operator) if system and culprits else "",
        "viewer": Markup(viewer_element(drawing.data(case.operators), switchable=True)),
        "outcomes": table_html(outcomes_table(case, operator)),
        "what_if": pin and _what_if(case, system, operator, pin),
    }


def pinned_question(view: View, pin: Pin) -> dict[str, Any]:
    return question_part(view, str(pin.options["instance"]), str(pin.options["operator"]), pin)


def _what_if(case: Case, system: str | None, operator: str, pin: Pin) -> dict[str, Any] | None:
    """For `system`, or else for all of the view's that were explained. None if there is no edit and no explanation."""
    base, problem = COMPLETE if pin.options.get("graph") == EFFECTS else operator, ""
    cuts = pin.options.get(CUT, [])
    try:
        edit = read_edit(case, [cuts] if isinstance(cuts, str) else cuts, str(pin.options.get(CUT_OF, "")))
    except MissDiagError as error:
        edit, problem = None, f"The pinned edit cannot be shown. {error}"
    changed = sorted(edit.symmetric_difference(case.edits(base))) if edit is not None else []
    explained = [name for name in ([system] if system else case.view.systems) if case.explanation(name)]
    part: dict[str, Any] = {"problem": problem, "sentences": [], "viewer": None}
    if not (systems := [system] if system and changed else explained):
        return part if problem else None

    # The marks of what was read belong to one graph each, and this panel stands for many.
    drawing = Drawing(replace(case, answers={}).edited(()), system, also=changed[:EDITS_DRAWN], base=base)
    editable = (edge for edge in drawing.edges if edge < len(case.instance.edges) or edge in case.additions.edits)
    graphs: dict[str | int, Collection[int]] = {"complete": ()} | {edge: [edge] for edge in editable}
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
        key: _state(case, drawing, edits, {name: results[name][key] for name in systems})
        for key, edits in graphs.items()
    }
    hint = "Click an edge to cut it alone" + (", or a boxed one to add it alone." if case.added(base) else ".")
    data = drawing.data([WHAT_IF], weighted=True) | {"stored": stored, "hint": hint}
    return part | {"sentences": sentences, "viewer": Markup(viewer_element(data, switchable=True))}


def _answered(result: Result | None) -> bool:
    return result is not None and result.answer.status == OK


def _live_result(case: Case, system: str, pin: Pin) -> Result | None:
    if not pin.live or pin.live.identity != case.identity_of(system):
        return None
    return Result(Answer(pin.live.answers, text=pin.live.text, reading=pin.live.reading), pin.live.scores)


def _state(
    case: Case, drawing: Drawing, edits: Collection[int], results: Mapping[str, Result | None]
) -> dict[str, Any]:
    """One graph, with a line for each system."""
    lines, edited = [], case
    for system, result in results.items():
        edited = case.edited(edits, system, result)
        delta = points(edited.delta(system, WHAT_IF)) if edits else ""
        said = " ".join(on_answer(edited, system, WHAT_IF).split()) + (f", δ {delta}" if delta else "")
        lines.append(said if result else f"{system}: no answer is stored for this graph")
    return drawing.state(edited) | {"said": "\n".join(lines), "edits": sorted(edits)}
