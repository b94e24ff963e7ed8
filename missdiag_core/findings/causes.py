"""What lies behind each Δ, and how did each pipeline come to its answer? The labels prove no cause.

Over several draws, points and percentages weigh every draw alike, and an instance is counted once if any draw counts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.answers import EXITS
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.provenance import how_draws_count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.sections import plots
from missdiag_core.sections.cells import headed
from missdiag_core.sections.plots import Panels, orphans_key, padded_range
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Section, Table, by_row, nowhere
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import briefly_remembered, remembered
from missdiag_core.stats.statistics import Array
from missdiag_core.stats.view import View
from missdiag_core.wording import label_of, listed, meanings, points, title_of

EXACT, SEMANTIC = "exact_f1", "semantic_f1"
CAUSE_MEANINGS = EVIDENCE_STATES | {"matching": "exact F1 changed and semantic F1 did not"}
CAUSES = tuple(CAUSE_MEANINGS)
NO_CAUSE = -1
_CAUSE_COLOURS = [*(cause for cause in CAUSES if cause != "added"), "added"]


# Numbers


@briefly_remembered
def draw_cause_codes(view: View) -> Array:
    """Draws × systems × instances × operators: positions in `CAUSES`, and `NO_CAUSE` where δ is 0 or missing."""
    codes = np.broadcast_to(view.draw_removals.evidence[:, None], view.draw_delta.shape)
    if {EXACT, SEMANTIC} <= set(view.study.metrics):
        only_matching = (view.draw_delta_under(SEMANTIC) == 0) & (abs(view.draw_delta_under(EXACT)) > 0)
        codes = np.where(only_matching, CAUSES.index("matching"), codes)
    return np.where(abs(view.draw_delta) > 0, codes, NO_CAUSE).astype(np.int8)


def cause_codes(view: View, draw: int = 0) -> Array:
    """One draw of `draw_cause_codes`."""
    return draw_cause_codes(view)[draw]


@remembered
def causes(view: View) -> pd.DataFrame:
    """Each cause's losses and gains, in points of Δ. For a system and operator they add up to Δ."""
    codes, rows = draw_cause_codes(view), []
    for row, system in enumerate(view.systems):
        for position, operator in enumerate(view.study.operators):
            place = slice(view.draws[system]), row, view.included[:, position], position
            delta, code = view.draw_delta[place], codes[place]
            for direction, moved in (("loss", delta > 0), ("gain", delta < 0)):
                for cause in np.unique(code[moved]):
                    chosen = moved & (code == cause)
                    part = chosen.any(0).sum(), delta.shape[1], delta[chosen].sum() / delta.size
                    rows.append((system, operator, CAUSES[cause], direction, *part))
    return pd.DataFrame(rows, columns=["system", "operator", "cause", "direction", "instances", "n", "points"])


def exits_taken(view: View) -> pd.DataFrame:
    """The exit of each pipeline on each instance of the view, for the complete graph and each removal."""
    pipelines = {name: draws for name, draws in view.draws.items() if view.family(name) not in ("control", "direct")}
    return view.study.queries.exits(view.severity, pipelines, view.included_pairs)


@remembered
def exits(view: View) -> pd.DataFrame:
    """How many `instances`, and what `percent` of the answers, took each exit, by system and operator."""
    taken = exits_taken(view).groupby(["system", "operator", "exit"])["instance_id"]
    answers = taken.size()
    percent = 100 * answers / answers.groupby(["system", "operator"]).transform("sum")
    return pd.DataFrame({"instances": taken.nunique(), "percent": percent}).reset_index()


# Words


def on_causes(view: View, causes: pd.DataFrame) -> str:
    losses = causes[causes["system"].isin(view.under_test) & (causes["direction"] == "loss")]
    if losses.empty:
        return "No instance lost anything."
    shares = losses.groupby("cause")["points"].sum() / losses["points"].sum()
    parts = (f"{share:.0%} under “{label_of(cause)}”" for cause, share in shares.nlargest(2).items())
    said = f"Of the points lost here, over all operators, {listed(parts).replace(' under', ' fall under', 1)}."
    if harmless := shares.get("intact", 0):
        said += f" {harmless:.1%} came with the support intact, which points at the system and not at the graph."
    return said


# Figures


def cause_bars(causes: pd.DataFrame, profile: pd.DataFrame, metric_title: str, sheet: int | None = None) -> Figure:
    """Losses stack above the line and gains below it. The diamond is their sum, Δ."""
    operators = profile["operator"].unique().tolist()
    panels = Panels([plots.system_label(row, 34) for row in profile.drop_duplicates("system").itertuples()], 170, sheet)
    for panel, (system, totals) in enumerate(profile.groupby("system", sort=False)):
        for order, cause, rows in plots.in_order(causes[causes["system"] == system], "cause", CAUSES):
            texts = [
                f"{title_of(row.operator)} · {label_of(cause)}<br>{CAUSE_MEANINGS[cause]}<br>"
                f"{points(row.points)} points, from {row.instances:,} of {row.n:,} instances"
                for row in rows.itertuples()
            ]
            panels.add(
                panel,
                plots.stack(
                    rows,
                    operators,
                    "points",
                    _CAUSE_COLOURS.index(cause),
                    texts,
                    "system",
                    "operator",
                    "cause",
                    "direction",
                )
                | {"legendrank": order},
                label_of(cause),
            )
        net = {"type": "scatter", "mode": "markers", "x": list(range(len(operators))), "y": totals["delta"].tolist()}
        net |= {
            "marker": {"symbol": "diamond", "size": 9, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}
        }
        net |= {
            "hovertext": [plots.hover(row, title_of(row.operator)) for row in totals.itertuples()],
            "hoverinfo": "text",
        }
        panels.add(panel, net | {"customdata": plots.keys(totals, "system", "operator")}, "Net Δ")
    heights = padded_range(causes.groupby(["system", "operator", "direction"])["points"].sum().tolist())
    return panels.figure(
        plots.operator_axis(operators), plots.axis(f"Δ {metric_title}", range=heights), barmode="relative"
    )


def exit_bars(
    exits: pd.DataFrame, systems: Sequence[str], operators: Sequence[str], sheet: int | None = None
) -> Figure:
    """The share of instances on which each pipeline took each exit."""
    systems, conditions = [name for name in systems if (exits["system"] == name).any()], [COMPLETE, *operators]
    panels = Panels([plots.plain(system, 34) for system in systems], 140, sheet)
    for panel, system in enumerate(systems):
        for order, kind, rows in plots.in_order(exits[exits["system"] == system], "exit", EXITS):
            texts = [
                f"{title_of(row.operator)} · {EXITS[kind]}<br>{row.instances:,} instances ({row.percent:.0f}%)"
                for row in rows.itertuples()
            ]
            panels.add(
                panel,
                plots.stack(rows, conditions, "percent", (order + 3) % 7, texts, "system", "operator", "exit")
                | {"legendrank": order},
                label_of(kind),
            )
    return panels.figure(
        plots.operator_axis(conditions), plots.axis("% of instances", range=[0, 100]), barmode="relative"
    )


# Sections


def to_condition(point: dict[str, Any]) -> dict[str, Any]:
    """Where a point leads whose operator may be `complete`, which is shown beside any operator's graph."""
    return point | ({"operator": None, "exit_under": COMPLETE} if point["operator"] == COMPLETE else {})


def _causes(view: View, _: Options) -> Iterator[Section]:
    parts, totals = causes(view), profile(view)
    drawn = {name: meaning for name, meaning in CAUSE_MEANINGS.items() if name in set(parts["cause"])}
    chart = Chart(
        "Each Δ by what the removal did to the evidence",
        partial(cause_bars, parts, totals, view.title),
        Stamp.measuring(view),
        [meanings(drawn), "These are structural labels, not proof of cause.", *orphans_key(totals)],
        len(view.systems),
        lambda point: {"show": point.pop("direction", None)} | point,
    )
    yield Section(
        "Causes",
        "Each Δ is split by what the removal did to the evidence: losses stack above the line and gains below, and the "
        "diamond is their sum.",
        "Click a part for its instances.",
        [on_causes(view, parts)],
        exhibits=[chart, Folded("Every part", "table", lambda: [_causes_table(view, parts)])],
        notes=how_draws_count(view),
    )


def _causes_table(view: View, parts: pd.DataFrame) -> Table:
    names = {"system": "System", "operator": "Operator", "cause": "Cause", "direction": "Direction"}
    return Table(
        "causes",
        parts.rename(columns=names | {"instances": "Instances", "n": "N", "points": "Points of Δ"}),
        Stamp.measuring(view, figures="A system's parts under an operator add up to its Δ."),
        by_row(
            parts.assign(show=parts["direction"]),
            "system",
            "operator",
            "cause",
            "show",
            only=("Cause", "Direction", "Instances"),
        ),
    )


def _exits(view: View, _: Options) -> Iterator[Section]:
    yield Section(exhibits=[Folded("The exits that pipelines took", "exits", lambda: [_exits_taken(view)])])


def _exits_taken(view: View) -> Section:
    if (table := exits(view)).empty:
        return Section(finding=["None of these systems is a pipeline."], is_blank=True)
    stamp = Stamp.of(view, systems=tuple(name for name in view.systems if name in set(table["system"])))
    key = [meanings({name: meaning for name, meaning in EXITS.items() if name in set(table["exit"])})]
    draw = partial(exit_bars, table, view.systems, view.study.operators)
    keys = table[["system", "operator", "exit"]].to_dict("records")
    percent = Stamp.of(view, figures="Percent is the share of a system's answers that took the exit.")
    return Section(
        exhibits=[
            Chart("How each pipeline came to its answer", draw, stamp, key, len(stamp.systems), to_condition),
            Table("exits", headed(table), percent, lambda row, _: to_condition(keys[row])),
        ]
    )


FINDINGS = (
    Finding("causes", "causes", _causes),
    Finding("exits", "causes", _exits, nowhere),
)
