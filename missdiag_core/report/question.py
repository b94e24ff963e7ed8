"""One question in the report, for `question.html.jinja`. Its what-if needs no server: it has the stored single cuts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from missdiag_core.answers import OK, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.render.html import table_html
from missdiag_core.report.pins import EFFECTS, QUESTION, Pin
from missdiag_core.stats.view import View
from missdiag_core.store.instance_store import Result
from missdiag_core.viewer.additions import ADDED
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing, viewer_element
from missdiag_core.viewer.edits import CUT, CUT_OF, edit_parameters, read_edit
from missdiag_core.viewer.excerpt import EDITS_DRAWN, USUAL_EDGES
from missdiag_core.viewer.sentences import (
    in_a_row,
    on_answer,
    on_culprits,
    on_edit,
    on_effects,
    on_misled,
    said_on,
)
from missdiag_core.viewer.tables import edit_table, outcomes_table
from missdiag_core.wording import isolated, joined, points, title_of

_GOLD_CHARACTERS = 120


def pinned_question(view: View, pin: Pin) -> dict[str, Any]:
    """What the pin showed comes first, in about half a printed page. The rest is folded."""
    case, system, base, problem = _as_pinned(view, pin)
    operator, explained = str(pin.options["operator"]), case.explanation(system)
    culprits, edited = case.culprits(system, operator), WHAT_IF in case.conditions
    drawing = Drawing(case, system, also=culprits.edges[: USUAL_EDGES // 2] if culprits else ())
    removals = drawing.data([COMPLETE] * (base == COMPLETE) + case.operators) | {"opened": base}
    viewers = [Markup(viewer_element(removals))]
    if editable := _editable(case, [system] if "system" in pin.options else view.systems, system, base):
        viewers.insert(0 if edited or base == COMPLETE else 1, editable)

    if edited:
        edit = Markup("That is t{}").format(on_edit(case, base, EDITS_DRAWN)[1:])
        finding = [_on_answers(case, system, WHAT_IF), edit, on_misled(case, system, WHAT_IF)]
    elif base == COMPLETE:
        finding = [_on_answers(case, system, COMPLETE), on_effects(case, system) if explained else Markup()]
    else:
        finding = [_on_answers(case, system, operator), on_misled(case, system, operator)]
        finding += [on_culprits(case, system, operator)] if culprits else []
    edits = edit_table(case, operator, system)
    triples, is_added = edits[["head", "relation", "tail"]].to_numpy(), edits.index.isin(case.additions.edits)
    draw = f", in draw {case.draw} of the draws 0 to {view.most_draws - 1}" if view.most_draws > 1 else ""
    return {
        "question": case.instance.question,
        "scope": f"{isolated(view.study.dataset)}, {isolated(case.instance.id)}: {view.title}{view.at_severity}{draw}.",
        "gold": in_a_row(case.instance.gold.answers, _GOLD_CHARACTERS),
        "problem": problem,
        "finding": Markup(" ").join(filter(None, finding)),
        "viewers": viewers,
        "operator": title_of(operator),
        "removed": list(map(joined, triples[~is_added])),
        "added": list(map(joined, triples[is_added])),
        "added_are": "" if case.words == ADDED else case.words.edge,
        "outcomes": table_html(outcomes_table(case, operator)),
    }


def question_part(view: View, instance_id: str, operator: str) -> dict[str, Any]:
    """A question that nobody pinned."""
    return pinned_question(view, Pin.of(QUESTION, view, instance=instance_id, operator=operator))


def describe_pin(view: View, pin: Pin) -> str:
    """One line that tells a pinned question from any other pin of it."""
    case, system, base, _ = _as_pinned(view, pin)
    graph = WHAT_IF if WHAT_IF in case.conditions else base
    answers = " → ".join(said_on(case, system, name) for name in dict.fromkeys([COMPLETE, graph]))
    draw = f", draw {pin.draw}" if pin.draw else ""
    if graph == WHAT_IF:
        edit = on_edit(case, base, EDITS_DRAWN).striptags()
        return f"{isolated(case.instance.question)} ({isolated(system)}, what if{draw}: {answers}) {edit}"
    title = "Edge effects" if graph == COMPLETE else title_of(graph)
    return f"{isolated(case.instance.question)} ({isolated(system)}, {title}{draw}: {answers})"


def pin_parameters(pin: Pin) -> dict[str, Any]:
    """Those that open a pinned question on Instance, which would otherwise choose a draw by itself."""
    return {**pin.options, "draw": pin.draw}


def saved_result(case: Case, system: str, pins: Iterable[Pin]) -> Result | None:
    """What the system said live of the graph `WHAT_IF`, if one of `pins` holds that and it is still the same."""
    wanted = {"instance": case.instance.id, "system": system} | edit_parameters(case, case.edits(WHAT_IF))
    for pin in pins:
        is_same = pin.dataset == case.view.study.dataset and wanted.items() <= pin.options.items()
        if is_same and (live := pin.live) and live.identity == case.identity_of(system):
            return Result(Answer(live.answers, text=live.text, reading=live.reading), live.scores)
    return None


def _as_pinned(view: View, pin: Pin) -> tuple[Case, str, str, str]:
    """The case with any edit and its answer; the system; the graph that an edit starts from; and any problem."""
    instance_id, operator = str(pin.options["instance"]), str(pin.options["operator"])
    case = Case.of(view, instance_id, pin.draw)
    if operator not in case.conditions:
        raise MissDiagError(f"{instance_id!r} was not run{view.at_severity}.")
    if (system := str(pin.options.get("system", "")) or _hardest_hit(case, operator)) not in view.study.systems.index:
        raise MissDiagError(f"{view.study.dataset!r} has no system {system!r}.")
    base, cuts = COMPLETE if pin.options.get("graph") == EFFECTS else operator, pin.options.get(CUT, [])
    try:
        edits = read_edit(case, [cuts] if isinstance(cuts, str) else cuts, str(pin.options.get(CUT_OF, "")))
    except MissDiagError as error:
        return case, system, base, f"The pinned edit cannot be shown. {error}"
    if edits is None or edits == case.edits(base):
        return case, system, base, ""
    (result,) = case.stored_results(system, [edits])
    if not (result and result.answer.status == OK):
        result = saved_result(case.edited(edits), system, [pin]) or result
    return case.edited(edits, system, result), system, base, ""


def _hardest_hit(case: Case, operator: str) -> str:
    """For a pin that names no system. Of those that lose most, one whose culprits are known."""
    systems = case.view.under_test or list(case.view.study.systems.index)
    losses = {name: np.nan_to_num(case.delta(name, operator), nan=-np.inf) for name in systems}
    worst = [name for name in systems if losses[name] == max(losses.values())]
    return next((name for name in worst if case.culprits(name, operator)), worst[0])


def _on_answers(case: Case, system: str, graph: str) -> Markup:
    def said(name: str) -> Markup:
        score = points(case.score(system, name))
        return Markup("<b>{}</b>{}").format(said_on(case, system, name), score and f" ({case.view.title} {score})")

    before = Markup("On the complete graph, {} answers {}.").format(isolated(system), said(COMPLETE))
    if graph == COMPLETE:
        return before
    when = "On the edited one" if graph == WHAT_IF else f"Under {title_of(graph)}"
    return Markup("{} {}: {}.").format(before, when, said(graph))


def _editable(case: Case, among: Iterable[str], system: str, base: str) -> Markup | None:
    """A viewer with the pinned edit, and the single cuts of those `among` the systems that were explained."""
    changed = sorted(case.edits(WHAT_IF) ^ case.edits(base)) if WHAT_IF in case.conditions else []
    if not (systems := [system] if changed else [name for name in among if case.explanation(name)]):
        return None
    # The marks of what was read belong to one graph each, and this panel stands for many.
    unanswered = replace(case, answers={}).edited(())
    drawing = Drawing(unanswered, system if system in systems else None, also=changed[:EDITS_DRAWN], base=base)
    editable = (edge for edge in drawing.edges if edge < len(case.instance.edges) or edge in case.additions.edits)
    graphs: dict[str | int, Collection[int]] = {"complete": ()} | {edge: [edge] for edge in editable}
    results = {name: dict(zip(graphs, case.stored_results(name, [*graphs.values()]), strict=True)) for name in systems}
    if changed:
        graphs["pinned"], answer = case.edits(WHAT_IF), case.answers.get((system, WHAT_IF))
        scores = {case.view.metric: case.scores.get((system, WHAT_IF), np.nan)}
        results[system]["pinned"] = Result(answer, scores) if answer else None
    stored = {
        key: _state(case, drawing, edits, {name: results[name][key] for name in systems})
        for key, edits in graphs.items()
    }
    hint = "Click an edge to cut it alone" + (", or a boxed one to add it alone." if case.added(base) else ".")
    data = drawing.data([WHAT_IF], weighted=True) | {"stored": stored, "hint": hint}
    return Markup(viewer_element(data))


def _state(
    case: Case, drawing: Drawing, edits: Collection[int], results: Mapping[str, Result | None]
) -> dict[str, Any]:
    """One graph, with a line for each system."""
    lines, edited = [], case
    for system, result in results.items():
        edited = case.edited(edits, system, result)
        delta = points(edited.delta(system, WHAT_IF)) if edits else ""
        said = " ".join(on_answer(edited, system, WHAT_IF).split()) + (f", δ {delta}" if delta else "")
        lines.append(said if result else f"{isolated(system)}: no answer is stored for this graph")
    return drawing.state(edited) | {"said": "\n".join(lines), "edits": sorted(edits)}
