"""One instance: its graphs, the removed triples, the answers and the traces."""

import streamlit as st

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.listing import Focus
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import table
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.figures.embedding import viewer_height, viewer_page
from missdiag_core.figures.excerpt import DRAWN_WHOLE, USUAL_EDGES
from missdiag_core.figures.viewer import Drawing
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.report import tabulate

_LAYOUTS = {"all": "Every operator", "pair": "Before and after", "one": "Enlarged"}
_EDGE_COUNTS = (USUAL_EDGES, 40, 80)


def choose_layout() -> str:
    return url.choose(
        "Graphs", "graphs", list(_LAYOUTS), shown=_LAYOUTS.__getitem__, look="buttons", label_visibility="collapsed"
    )


def inspect(case: Case, focus: Focus, layout: str) -> None:
    instance, operator = case.instance, focus.operator
    say(instance.question, tone="question")
    sources = " | ".join(map(instance.label, instance.sources)) or "none found"
    say(f"★ Gold: {' | '.join(instance.gold.answers)}  ·  ◆ Sources: {sources}  ·  id {instance.id}", tone="note")
    if operator not in case.conditions:
        say("This instance was not run at this severity.", tone="warning")
        return
    system = _show_graphs(case, focus, layout)

    st.subheader(f"Under `{operator}`", anchor=False)
    if reason := case.conditions[operator].reason:
        say(f"Infeasible: {REASONS.get(reason, reason)}.", tone="warning")
    else:
        table(tabulate.headed(case.removed_triples(operator)), "removed", most_rows=8)
    table(tabulate.outcomes_table(case, operator), "answers")

    st.subheader("Prompts, replies and traces", anchor=False)
    for column, (name, heading) in zip(st.columns(2), {COMPLETE: "before", operator: "after"}.items(), strict=True):
        with column:
            say(f"{system}, {heading}", tone="question")
            show_trace(case, system, name)


def _show_graphs(case: Case, focus: Focus, layout: str) -> str:
    """Returns the system whose reading is marked: unless the user picks one, the one in focus that lost most."""
    outcomes = case.outcomes(focus.operator).set_index("system").loc[list(focus.systems)]
    graphs = st.container()
    with st.container(horizontal=True):
        label = "Mark what this system read, and trace it below"
        system = url.choose(label, "trace", case.view.systems, outcomes["delta"].fillna(-101).idxmax(), width=380)
        is_large = len(case.instance.edges) > DRAWN_WHOLE
        edges = url.choose("Edges drawn", "edges", _EDGE_COUNTS, width=110) if is_large else USUAL_EDGES
    panels = {"all": case.operators, "pair": [COMPLETE, focus.operator], "one": [focus.operator]}[layout]
    # A direct system reads every edge, so in the overview the marks would only be clutter.
    marked = None if case.view.family(system) == "direct" and layout == "all" else system
    data = Drawing(case, marked, edges).data(panels)
    graphs.iframe(viewer_page(data), height=viewer_height(data), alt="The question's graph under each operator")
    return system
