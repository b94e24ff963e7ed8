"""One instance: first the question, one system's answers and one graph; then all the rest."""

from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.analysis.edge_tables import effect_table, removed_triples
from missdiag_core.analysis.edits import NO_EDIT
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.components import show_viewer
from missdiag_core.dashboard.exhibits import Parameters, table
from missdiag_core.dashboard.pinning import pin_button
from missdiag_core.dashboard.scene import GRAPHS, Scene
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.dashboard.verdict import heading_of, show_verdict
from missdiag_core.dashboard.what_if import show_card, show_editor
from missdiag_core.figures.captions import on_answer
from missdiag_core.figures.excerpt import DRAWN_WHOLE, EDITS_DRAWN, USUAL_EDGES
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative.culprits import metric_title, on_culprits, on_edit, on_effects
from missdiag_core.narrative.glossary import title_of
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.report import tabulate

_LAYOUTS = {"all": "Other operators", "pair": "Before and after", "one": "Enlarged"}
_EDGE_COUNTS = {USUAL_EDGES: "Key edges", 40: "40 edges", 80: "80 edges"}


def show_answer(
    view: View, instance_id: str, system: str, operator: str, draw: int, beside: DeltaGenerator
) -> tuple[Scene, Drawing] | None:
    """The first screen, with a what-if's card in `beside`. None if the instance was not run at this severity."""
    # Opening the file takes longer than these reads. It is free again before a live system is waited for.
    with view.study.reader.together():
        scene = Scene.of(Case.of(view, instance_id, draw), system, operator)
        scene.case.explanation(system)
        scene.case.exchanges(*(scene.case.trace(system, name) for name in (COMPLETE, operator, WHAT_IF)))
    scene = scene.answered()
    edges = _show_question(scene)
    if scene.base == COMPLETE and not scene.edited:
        show_verdict(scene.case, system, WHAT_IF, "cut an edge to see")
    else:
        show_verdict(scene.case, system, scene.graph, "asking…" * scene.waiting)
    if operator not in scene.case.conditions:
        say("This instance was not run at this severity.", tone="warning")
        return None
    _show_why(scene)
    drawing = Drawing(scene.case, system, edges, _wanted_edges(scene))
    show_editor(scene, drawing)
    with beside:
        show_card(scene)
    return scene, drawing


def show_details(scene: Scene, drawing: Drawing) -> None:
    """What follows the first screen: the other graphs, the edges, every system's answers, and the traces."""
    case, system, operator = scene.case, scene.system, scene.operator
    _show_other_graphs(scene, drawing)

    if scene.base == COMPLETE:
        explanation = case.explanation(system)
        st.subheader("Each edge removed alone", anchor=False)
        heading = f"δ, {metric_title(explanation)}" if explanation else "δ"
        effects = tabulate.headed(effect_table(case.instance, explanation)).rename(columns={"Delta": heading})
        _show_edges(scene, effects, "effects")
    else:
        st.subheader(f"Removed by {title_of(operator)}", anchor=False)
        if reason := case.conditions[operator].reason:
            say(f"Infeasible: {REASONS.get(reason, reason)}.", tone="warning")
        else:
            _show_edges(scene, tabulate.headed(removed_triples(case, operator, system)), "removed")

    st.subheader("Every system's answer", anchor=False)
    here = _here(scene) | {"trace": None}
    answers, figures = tabulate.outcomes_table(case, operator), _figures(scene, f"under {title_of(operator)}")
    table(answers, "answers", lambda row, _: here | {"system": case.view.systems[row]}, figures=figures)

    st.subheader("Prompts, replies and traces", anchor=False)
    for column, name in zip(st.columns(2), (COMPLETE, WHAT_IF if scene.edited else operator), strict=True):
        with column:
            say(heading_of(system, name), tone="question")
            show_trace(case, system, name)


def _show_question(scene: Scene) -> int:
    """Returns how many edges to draw."""
    instance = scene.case.instance
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        say(instance.question, tone="question")
        pin_button(scene.pin(), "Pin to report")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        sources = " | ".join(map(instance.label, instance.sources)) or "none found"
        gold = instance.gold.answers
        several = f" ({len(gold):,})" if len(gold) > 1 else ""
        say(f"id {instance.id} · ◆ Sources: {sources} · ★ Gold{several}: {' | '.join(gold)}", tone="note")
        bare: dict[str, Any] = {"label_visibility": "collapsed"}
        url.choose("Graph", "graph", list(GRAPHS), None, GRAPHS.__getitem__, look="buttons", resets=[*NO_EDIT], **bare)
        if len(instance.edges) <= DRAWN_WHOLE:
            return USUAL_EDGES
        return url.choose("Drawn", "edges", list(_EDGE_COUNTS), None, _EDGE_COUNTS.__getitem__, width=130, **bare)


def _show_why(scene: Scene) -> None:
    case, system = scene.case, scene.system
    if scene.edited:
        sentence, found = on_edit(case, scene.base), True
    elif scene.base == COMPLETE:
        sentence, found = on_effects(case, system), bool(case.explanation(system))
    else:
        sentence, found = on_culprits(case, system, scene.operator), bool(case.culprits(system, scene.operator))
    # Also when it is empty, so that an edit finds its line free.
    st.html(f'<div class="because{"" if found else " slight"}">{sentence}</div>')


def _wanted_edges(scene: Scene) -> list[int]:
    """The culprits, and the edges that were edited. One that is put back stays drawn, so that no node moves."""
    case = scene.case
    place = case.view.study.dataset, case.instance.id, case.instance.input_digest, scene.base
    before = st.session_state.get("edited_edges", {}).get(place, [])
    changed = sorted(scene.removed.symmetric_difference(case.conditions[scene.base].removed))
    # A large difference comes from the sidebar's severity or from a link, and not from clicks.
    edited = list(dict.fromkeys([*before, *changed])) if len(changed) <= EDITS_DRAWN else before
    st.session_state["edited_edges"] = {place: edited}
    culprits = case.culprits(scene.system, scene.base)
    return [*edited, *(culprits.edges if culprits else ())]


def _figures(scene: Scene, when: str) -> str:
    return f"This is the instance {scene.case.instance.id}, in draw {scene.case.draw}. δ is the points lost {when}."


def _here(scene: Scene) -> dict[str, Any]:
    return {key: url.read_all(key) for key in st.query_params} | url.held() | {"instance": scene.case.instance.id}


def _show_edges(scene: Scene, edges: pd.DataFrame, name: str) -> None:
    """A table whose index is the edges' positions. It also reaches those that are not drawn."""
    here, removed = _here(scene), scene.removed

    def toggled(row: int, column: str) -> Parameters | None:
        return here | scene.parameters_for(removed ^ {int(edges.index[row])}) if column == "Relation" else None

    figures = _figures(scene, f"by {scene.system} without that edge alone")
    if len(edges):
        say("Click an edge's relation to cut or restore it in the first graph.", tone="note")
    table(edges.reset_index(drop=True), name, toggled, most_rows=8, figures=figures)


def _show_other_graphs(scene: Scene, drawing: Drawing) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("The same graph", anchor=False)
        layout = url.choose(
            "Graphs", "graphs", list(_LAYOUTS), shown=_LAYOUTS.__getitem__, look="buttons", label_visibility="collapsed"
        )
    others = [name for name in (COMPLETE, *scene.case.operators) if name != scene.base]
    pair = [COMPLETE, WHAT_IF if scene.edited else scene.operator]
    enlarged = layout == "one"
    names = {"all": others, "pair": pair, "one": [scene.graph]}[layout]
    data = drawing.data(names, weighted=enlarged and scene.base == COMPLETE)
    for panel in data["panels"]:
        panel["said"] = on_answer(scene.case, scene.system, panel["operator"])
    show_viewer(data | {"follows": True}, "other_graphs")
