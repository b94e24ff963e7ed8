"""What lies behind each Δ, and how did each pipeline come to its answer? The labels prove no cause.

Over several draws, points and percentages weigh every draw alike, and a question is counted once if any draw counts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.answers import EXITS
from missdiag_core.findings import bars
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.provenance import how_draws_count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.sections import plots
from missdiag_core.sections.cells import ORPHANS_MARK, headed
from missdiag_core.sections.plots import PART_COLOURS, orphans_key
from missdiag_core.sections.section import Chart, Controls, Finding, Folded, Options, Section, Table, by_row, nowhere
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import briefly_remembered, remembered
from missdiag_core.stats.statistics import Array
from missdiag_core.stats.view import View
from missdiag_core.wording import isolated, label_of, meanings, points, title_of

EXACT, SEMANTIC = "exact_f1", "semantic_f1"
CAUSE_MEANINGS = EVIDENCE_STATES | {"matching": "exact F1 changed and semantic F1 did not"}
CAUSES = tuple(CAUSE_MEANINGS)
NO_CAUSE = -1
_WHERE = {
    "answer_removed": "the answer itself was removed",
    "disconnected": "the route to the answer was cut",
    "weakened": "the route to the answer was weakened",
    "peripheral": "only side facts were removed",
    "intact": "none of the question's own facts was removed",
    "unaligned": "the answer was never in the graph",
    "matching": "only the answer's wording changed",
    "added": "edges were added",
}
_CAUSE_COLOURS = dict(zip(_WHERE, PART_COLOURS, strict=True))
_EXIT_COLOURS = {name: PART_COLOURS[(order + 3) % 7] for order, name in enumerate(EXITS)}
_DIAMOND = {"symbol": "diamond", "size": 11, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}
_MEAN = ""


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


def on_causes(causes: pd.DataFrame, systems: Sequence[str]) -> str:
    """From `causes`: where most of the points of `systems` are lost, under all operators together."""
    losses = causes[causes["system"].isin(systems) & (causes["direction"] == "loss")]
    if losses.empty:
        return "No question lost anything."
    shares = losses.groupby("cause")["points"].sum() / losses["points"].sum()
    who = f"{isolated(systems[0])} loses" if len(systems) == 1 else f"these {len(systems)} systems lose"
    parts = ", and ".join(f"{share:.0%} where {_WHERE[cause]}" for cause, share in shares.nlargest(2).items())
    said = f"Of all the points that {who}, {parts.replace(' where', ' are lost where', 1)}."
    if harmless := shares.get("intact", 0):
        said += f" The {harmless:.1%} lost with all of a question's own facts in place point at the system."
    return said


# Figures


def marked_name(row: Any) -> str:
    """From a row with `system` and `keeps_orphans`."""
    return f"{row.system} {ORPHANS_MARK}" if row.keeps_orphans else str(row.system)


def cause_bars(causes: pd.DataFrame, profile: pd.DataFrame, metric_title: str) -> Figure:
    """For the mean of the systems in `profile`. Losses stack to the right and gains to the left of zero."""
    systems = profile["system"].unique()
    heading = marked_name(profile.iloc[0]) if len(systems) == 1 else f"Mean of {len(systems)} systems"
    net = profile.groupby("operator", sort=False)["delta"].mean().reset_index(name="points")
    net["hover"] = [f"{plots.plain(title_of(row.operator))}<br>net {points(row.points)}" for row in net.itertuples()]
    parts = causes[causes["system"].isin(systems)].rename(columns={"direction": "show"})
    parts = parts.groupby(["operator", "cause", "show"], as_index=False)[["points", "instances", "n"]].sum()
    parts["points"] /= len(systems)
    parts["hover"] = [
        f"{label_of(row.cause)}<br>{CAUSE_MEANINGS[row.cause]}<br>{points(row.points)} points"
        + f", from {row.instances:,} of {row.n:,} questions" * (len(systems) == 1)
        for row in parts.itertuples()
    ]
    both = pd.concat([net, parts], ignore_index=True)
    rows = bars.Rows(both.assign(heading=heading, label=both["operator"].map(title_of)))
    traces = bars.stacks(rows.table, "cause", "points", _CAUSE_COLOURS, ["operator", "cause", "show"])
    diamonds = {"type": "scatter", "mode": "markers", "marker": _DIAMOND, "name": "Net loss", "showlegend": True}
    traces.append(diamonds | bars.points_of(rows.table[: len(net)], "points", ["operator"]))
    return rows.figure(traces, f"Points of {metric_title} lost", barmode="relative")


def exit_bars(exits: pd.DataFrame, systems: Sequence[str], operators: Sequence[str]) -> Figure:
    """The share of questions on which each pipeline took each exit."""
    order = {"system": list(systems), "operator": [COMPLETE, *operators]}
    rows = exits.sort_values(list(order), key=lambda column: column.map(order[column.name].index))
    hover = [f"{EXITS[row.exit]}<br>{row.instances:,} questions ({row.percent:.0f}%)" for row in rows.itertuples()]
    rows = rows.assign(heading=rows["system"], label=rows["operator"].map(title_of), hover=hover)
    return bars.stacked_bars(rows, "exit", "percent", _EXIT_COLOURS, [*order, "exit"], "% of questions")


# Sections


def to_condition(point: dict[str, Any]) -> dict[str, Any]:
    """Where a point leads whose operator may be `complete`, which is shown beside any operator's graph."""
    return point | ({"operator": None, "exit_under": COMPLETE} if point["operator"] == COMPLETE else {})


def _causes(view: View, options: Options) -> Iterator[Section]:
    offered = [_MEAN, *view.systems] if len(view.under_test) > 1 else view.systems
    mean = f"Mean of {len(view.under_test)}" + ", without the controls" * (view.under_test != view.systems)
    usual = _MEAN if _MEAN in offered else view.under_test[0]
    choice = options.one("system", "System", offered, usual, title=lambda name: name or mean)
    systems = [choice.value] if choice.value else view.under_test
    parts, totals = causes(view), profile(view)
    totals, occurring = totals[totals["system"].isin(systems)], set(parts.loc[parts["system"].isin(systems), "cause"])
    labels = meanings({name: meaning for name, meaning in CAUSE_MEANINGS.items() if name in occurring})
    key = "Losses stack to the right of zero, gains to the left. A label says what was removed, and proves no cause."
    chart = Chart(
        "Points lost, by what the removal did to the evidence",
        partial(cause_bars, parts, totals, view.title),
        Stamp.measuring(view, systems=tuple(systems), figures=labels),
        [key, *(orphans_key(totals) if choice.value else ())],
        leads_to=lambda point: point | {"system": choice.value},
        options={"system": choice.value},
    )
    yield Section(
        "Causes",
        hint="Click a part for its questions.",
        finding=[on_causes(parts, systems)],
        exhibits=[
            *([Controls([choice])] if len(offered) > 1 else []),
            chart,
            Folded(
                "Every system's parts, as a table", "table", lambda: [_causes_table(view, parts)], in_print="closed"
            ),
        ],
        notes=[labels, *how_draws_count(view)],
    )


def _causes_table(view: View, parts: pd.DataFrame) -> Table:
    names = {"system": "System", "operator": "Operator", "cause": "Cause", "direction": "Direction"}
    return Table(
        "causes",
        parts.rename(columns=names | {"instances": "Questions", "n": "N", "points": "Points of Δ"}),
        Stamp.measuring(view, figures="A system's parts under an operator add up to its Δ."),
        by_row(
            parts.assign(show=parts["direction"]),
            "system",
            "operator",
            "cause",
            "show",
            only=("Cause", "Direction", "Questions"),
        ),
    )


def _exits(view: View, _: Options) -> Iterator[Section]:
    yield Section(exhibits=[Folded("How pipelines came to their answers", "exits", lambda: [_exits_taken(view)])])


def _exits_taken(view: View) -> Section:
    if (table := exits(view)).empty:
        return Section(finding=["None of these systems is a pipeline."], is_blank=True)
    stamp = Stamp.of(view, systems=tuple(name for name in view.systems if name in set(table["system"])))
    key = [meanings({name: meaning for name, meaning in EXITS.items() if name in set(table["exit"])})]
    draw = partial(exit_bars, table, view.systems, view.study.operators)
    keys = table[["system", "operator", "exit"]].to_dict("records")
    percent = Stamp.of(view, figures="Percent is the share of a system's answers that took the exit.")
    shown = headed(table.rename(columns={"instances": "questions"}))
    return Section(
        exhibits=[
            Chart("How each pipeline came to its answer", draw, stamp, key, leads_to=to_condition),
            Table("exits", shown, percent, lambda row, _: to_condition(keys[row])),
        ]
    )


FINDINGS = (
    Finding("causes", "causes", _causes),
    Finding("exits", "causes", _exits, nowhere),
)
