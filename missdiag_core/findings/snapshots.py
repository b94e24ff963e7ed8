"""What does the graph's real lag cost, over time, and do the synthetic removals foretell it?"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.profile.numbers import curves, in_system_order, profile
from missdiag_core.findings.profile.sections import profile_cells
from missdiag_core.findings.profile.words import controls_aside
from missdiag_core.findings.severity import severity_curves
from missdiag_core.sections import plots
from missdiag_core.sections.cells import cells_of, estimate_cell, system_cell
from missdiag_core.sections.plots import Spec, orphans_key
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.wording import PAIRED_INTERVALS, listed, points, title_of, with_interval

_SPELLED_OUT = 3
_FORETOLD_KEY = (
    "Each operator's Δ is read off its curve at the share of edges that the snapshot removed or added, along straight "
    "lines from zero. It is blank where the curve ends before that share. The curves rest on their own cohort."
)


def _views(view: View) -> list[View]:
    """One for each snapshot, in the order in which they were first run."""
    found = {each.study.label: each for each in (view, *view.others) if each.included.any()}
    return [found[name] for name in view.study.snapshots if name in found]


def snapshot_losses(view: View) -> pd.DataFrame:
    return in_system_order(view, [profile(each) for each in _views(view)])


def foretold(losses: pd.DataFrame, synthetic: pd.DataFrame) -> pd.DataFrame:
    """For each row of `losses`, a column for each operator of the curves: its Δ at the same share of edges."""
    lines = {key: rows.sort_values("realised") for key, rows in synthetic.groupby(["system", "operator"])}

    def at(row: pd.Series, operator: str) -> float:
        if (line := lines.get((row["system"], operator))) is None:
            return np.nan
        return float(np.interp(row["realised"], [0, *line["realised"]], [0, *line["delta"]], right=np.nan))

    return pd.DataFrame({name: losses.apply(at, axis=1, args=(name,)) for name in synthetic["operator"].unique()})


def on_foretold(losses: pd.DataFrame, expected: pd.DataFrame) -> Iterator[str]:
    for index, row in losses.head(_SPELLED_OUT).iterrows():
        said = (
            f"{title_of(row['operator'])} changes {row['realised']:.1%} of the edges, and costs {row['system']} "
            f"{with_interval(row)}."
        )
        if (known := expected.loc[index].dropna().sort_values()).empty:
            yield f"{said} No curve goes that far: add a higher --severity."
            continue
        figures = {name: f"{title_of(name)} ({points(delta)})" for name, delta in known.items()}
        near = [figures[name] for name, delta in known.items() if row["ci_low"] <= delta <= row["ci_high"]]
        if near:
            yield f"{said} Removing as many edges gives a loss within that interval under {listed(near, len(near))}."
        else:
            outside = "" if pd.isna(row["ci_low"]) else ", none of them within that interval"
            yield f"{said} Removing as many edges costs: {listed(figures.values(), len(figures))}{outside}."
    if len(losses) > _SPELLED_OUT:
        yield f"The table has the other {len(losses) - _SPELLED_OUT}."


def on_largest(view: View, losses: pd.DataFrame) -> list[str]:
    tested = [name for each in _views(view) for name in each.under_test]
    if (own := losses[losses["system"].isin(tested)]).empty:
        return []
    row = own.loc[own["delta"].idxmax()]
    return [
        f"As measured, the largest loss to a snapshot{controls_aside(view)} is that of {row['system']} under "
        f"{title_of(row['operator'])}: {with_interval(row)}."
    ]


def over_time(losses: pd.DataFrame, metric_title: str) -> Figure:
    names, traces = list(losses["operator"].unique()), []
    for number, (system, rows) in enumerate(losses.groupby("system", sort=False)):
        colour = plots.PART_COLOURS[number % len(plots.PART_COLOURS)]
        line: Spec = {"type": "scatter", "mode": "lines+markers", "name": plots.plain(str(system), 30)}
        line |= {"x": list(map(names.index, rows["operator"])), "y": rows["delta"].tolist(), "line": {"color": colour}}
        line |= {"marker": {"symbol": number % 20, "size": 9}, "customdata": plots.keys(rows, "system", "operator")}
        above, below = (rows["ci_high"] - rows["delta"]).fillna(0), (rows["delta"] - rows["ci_low"]).fillna(0)
        line |= {"error_y": plots.ERROR_BAR | {"array": above.tolist(), "arrayminus": below.tolist(), "color": colour}}
        hovers = [plots.hover(row, row.system, title_of(row.operator)) for row in rows.itertuples()]
        traces.append(line | {"hovertext": hovers, "hoverinfo": "text"})
    y_axis = plots.axis(f"Δ {metric_title}, against today", rangemode="tozero")
    return plots.figure(traces, 340, xaxis=plots.operator_axis(names), yaxis=y_axis, showlegend=True)


def _stamp(view: View, losses: pd.DataFrame) -> Stamp:
    return Stamp.of(_views(view)[0], systems=tuple(losses["system"].unique()), intervals=PAIRED_INTERVALS).in_measure()


def _foretold(view: View, _: Options) -> Iterator[Section]:
    paper = next((each for each in (view, *view.others) if each.study.is_paper and each.systems), None)
    if not (_views(view) and paper):
        return
    synthetic, losses = curves(paper).dropna(subset="delta"), snapshot_losses(view).dropna(subset="delta")
    if (losses := losses[losses["system"].isin(synthetic["system"])].reset_index(drop=True)).empty:
        return
    synthetic = synthetic[synthetic["system"].isin(losses["system"])]
    expected, stamp = foretold(losses, synthetic), _stamp(view, losses).saying(_FORETOLD_KEY)
    frame = pd.DataFrame(
        {"System": cells_of(losses, system_cell), "Operator": losses["operator"].array, "N": losses["n"].array}
        | {"Changed, %": 100 * losses["realised"].to_numpy(), "Δ": cells_of(losses, estimate_cell)}
        | {f"Δ {title_of(name)}": expected[name].array for name in expected}
    )
    table = Table("foretold", frame, stamp, by_row(losses, "system", "operator", only=("System", "Operator", "N", "Δ")))
    draw = partial(severity_curves, in_system_order(view, [synthetic, losses]), view.title, True)
    key = ["Bands and strokes are 95% intervals.", *orphans_key(losses)]
    yield Section(
        "Do the removals foretell the real lag?",
        finding=list(on_foretold(losses[losses["system"].isin(paper.under_test)], expected)),
        exhibits=[
            Chart("Snapshots beside the removals", draw, stamp, key, losses["system"].nunique()),
            Folded("As a table", "foretold", lambda: [table], in_print="open"),
        ],
        notes=[_FORETOLD_KEY],
    )


def _over_time(view: View, _: Options) -> Iterator[Section]:
    if len(_views(view)) < 2:
        return
    losses = snapshot_losses(view).dropna(subset="delta")
    stamp, title = _stamp(view, losses), "What each snapshot costs"
    table = Table("snapshots", profile_cells(losses), stamp, by_row(losses, "system", "operator"))
    yield Section(
        "The lag over time",
        "The snapshots stand in the order in which they were first run.",
        finding=on_largest(view, losses),
        exhibits=[
            Chart(title, partial(over_time, losses, view.title), stamp, ["Whiskers are paired 95% intervals."]),
            Folded("As a table", "snapshots", lambda: [table]),
        ],
    )


FINDINGS = (
    Finding("snapshots", "severity", _over_time, needs_cohort=False, why_nothing="It takes two snapshots or more."),
    Finding(
        "foretold",
        "severity",
        _foretold,
        needs_cohort=False,
        why_nothing="It takes a snapshot and the paper's operators.",
    ),
)
