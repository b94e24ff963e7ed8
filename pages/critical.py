from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from missdiag_core.analysis import critical
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import critical as sentences
from missdiag_core.report.critical import costs_table, fragility_table, losses_table, single_edge_stamp

_SHARED = ""
_BY_EFFECT = {"show": "everything", "graph": "effects"}


def choose_systems(view: View) -> list[str]:
    """One system, or all those among which facts are shared."""
    compared = critical.compared_systems(view)
    options = [*([_SHARED] if len(compared) > 1 else []), *critical.explained_systems(view)]
    shared = f"Shared by {sentences.sharers(compared)}"
    chosen = url.choose(
        "Whose",
        "system",
        options,
        compared[0] if len(compared) == 1 else _SHARED,
        lambda name: name or shared,
        width=420,
    )
    return [chosen] if chosen else compared


def show_costs(view: View, subject: str, systems: Sequence[str]) -> None:
    costs = critical.costs(view, subject, systems)
    if costs.empty:
        say(sentences.nothing_costs(systems), tone="note")
        return

    def to_questions(row: int, _: str) -> dict[str, Any]:
        key, instance_id, edge, system = costs.loc[row, ["key", "instance_id", "edge", "system"]]
        return _BY_EFFECT | {
            "system": list(systems),
            "critical": key,
            "instance": instance_id,
            "trace": system,
            "cut": edge,
        }

    say(sentences.COSTS[subject], tone="note")
    # What a relation's points are is said by way of a fact's.
    figures = " ".join(sentences.COSTS[each] for each in dict.fromkeys([critical.FACT, subject]))
    stamp = single_edge_stamp(view, systems)
    table(costs_table(costs, len(systems) > 1), f"{subject}s", to_questions, 8, stamp, figures)


def show_losses(view: View, kinds: pd.DataFrame) -> None:
    st.subheader("What the losses come down to", anchor=False)
    if kinds.empty:
        say("These systems have no loss in this cohort.", tone="note")
        return
    chart("losses", view, lambda point: {"critical": point.pop("kind")} | point)
    with url.expander("The losses as a table", "losses") as part:
        if part.open:
            keys = kinds.rename(columns={"kind": "critical"})
            leads_to = by_row(keys, "system", "operator", "critical", only=("Kind", "Losses"))
            figures = f"The figures count the instances with a loss, in the first draw. {sentences.LOSSES}"
            table(losses_table(kinds), "losses", leads_to, figures=figures)


def body(view: View) -> None:
    fragility = critical.fragility(view)
    if fragility.empty:
        say(sentences.why_nothing(view), tone="finding")
        st.code(sentences.explain_command(view), language="bash", wrap_lines=True)
        return
    said, to_fragile = st.container(), _BY_EFFECT | {"critical": critical.FRAGILE}
    say(*sentences.gaps(view, fragility), tone="warning")
    chart("fragility", view, lambda point: point | to_fragile)
    with url.expander("Fragility as a table", "table") as part:
        if part.open:
            leads_to = by_row(fragility, "system", only=("System", "Fragile"), **to_fragile)
            stamp = single_edge_stamp(view, fragility["system"].tolist())
            table(fragility_table(fragility), "fragility", leads_to, stamp=stamp, figures=sentences.FRAGILITY)

    # What comes before this needs no graph, and so is on the screen meanwhile.
    with said:
        with st.spinner("Reading the explained graphs, once for this file…"):
            kinds = critical.loss_kinds(view)
        say(*sentences.findings(view, fragility, kinds), tone="finding")

    st.subheader("The facts and relations that cost most", anchor=False)
    systems = choose_systems(view)
    show_costs(view, critical.FACT, systems)
    show_costs(view, critical.RELATION, systems)
    say(sentences.RANKING_CAVEAT, tone="note")
    show_losses(view, kinds)


show_page(
    "critical",
    "What each edge costs when it alone is removed, and which edges the losses come down to. Click a bar or a row for "
    "its questions.",
    body,
    needs_cohort=False,
)
