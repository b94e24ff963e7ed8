"""One instance: first the question, one system's answers and one operator's graph; then all the rest."""

import streamlit as st

from missdiag_core.analysis.case import Case
from missdiag_core.dashboard import url
from missdiag_core.dashboard.components import show_viewer
from missdiag_core.dashboard.exhibits import table
from missdiag_core.dashboard.pinning import pin_question
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.dashboard.verdict import in_brief, show_verdict
from missdiag_core.figures.excerpt import DRAWN_WHOLE, USUAL_EDGES
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative.glossary import title_of
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.report import tabulate

_LAYOUTS = {"all": "Other operators", "pair": "Before and after", "one": "Enlarged"}
_EDGE_COUNTS = {USUAL_EDGES: "Key edges", 40: "40 edges", 80: "80 edges"}


def show_answer(case: Case, system: str, operator: str) -> Drawing | None:
    """The first screen. Gives its drawing, or None if the instance was not run at this severity."""
    instance, edges = case.instance, USUAL_EDGES
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        say(instance.question, tone="question")
        pin_question(case.view, instance.id, operator, system)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        sources = " | ".join(map(instance.label, instance.sources)) or "none found"
        gold = instance.gold.answers
        several = f" ({len(gold):,})" if len(gold) > 1 else ""
        say(f"id {instance.id} · ◆ Sources: {sources} · ★ Gold{several}: {' | '.join(gold)}", tone="note")
        if len(instance.edges) > DRAWN_WHOLE:
            shown = _EDGE_COUNTS.__getitem__
            edges = url.choose(
                "Drawn", "edges", list(_EDGE_COUNTS), shown=shown, width=130, label_visibility="collapsed"
            )
    show_verdict(case, system, operator)
    if operator not in case.conditions:
        say("This instance was not run at this severity.", tone="warning")
        return None
    drawing = Drawing(case, system, edges)
    show_viewer(drawing.data([operator]) | {"leads": True}, "first_graph")
    return drawing


def show_details(drawing: Drawing, system: str, operator: str) -> None:
    """What follows the first screen: the other graphs, the removed triples, every system's answers, and the traces."""
    case = drawing.case
    _show_other_graphs(drawing, system, operator)

    st.subheader(f"Removed by {title_of(operator)}", anchor=False)
    if reason := case.conditions[operator].reason:
        say(f"Infeasible: {REASONS.get(reason, reason)}.", tone="warning")
    else:
        table(tabulate.headed(case.removed_triples(operator)), "removed", most_rows=8)

    st.subheader("Every system's answer", anchor=False)
    here = {key: url.read_all(key) for key in st.query_params} | {"instance": case.instance.id, "trace": None}
    table(tabulate.outcomes_table(case, operator), "answers", lambda row, _: here | {"system": case.view.systems[row]})

    st.subheader("Prompts, replies and traces", anchor=False)
    for column, (name, heading) in zip(st.columns(2), {COMPLETE: "before", operator: "after"}.items(), strict=True):
        with column:
            say(f"{system}, {heading}", tone="question")
            show_trace(case, system, name)


def _show_other_graphs(drawing: Drawing, system: str, operator: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("The same graph", anchor=False)
        layout = url.choose(
            "Graphs", "graphs", list(_LAYOUTS), shown=_LAYOUTS.__getitem__, look="buttons", label_visibility="collapsed"
        )
    others = [COMPLETE, *(name for name in drawing.case.operators if name != operator)]
    data = drawing.data({"all": others, "pair": [COMPLETE, operator], "one": [operator]}[layout])
    for panel in data["panels"]:
        panel["said"] = in_brief(drawing.case, system, panel["operator"])
    show_viewer(data | {"follows": True}, "other_graphs")
