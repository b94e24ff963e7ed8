"""How does the loss grow as more edges go?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.outcomes.numbers import outcomes
from missdiag_core.findings.outcomes.sections import SHARES_HEADING, on_outcomes, shares_cell
from missdiag_core.findings.profile.numbers import curves, profile
from missdiag_core.findings.profile.sections import intervals_of, linked_columns, profile_cells
from missdiag_core.findings.profile.words import controls_aside, on_profile, others_than, rivals_of
from missdiag_core.sections import plots
from missdiag_core.sections.cells import cells_of, number_cell
from missdiag_core.sections.plots import Panels, orphans_key, padded_range
from missdiag_core.sections.section import Chart, Controls, Exhibit, Finding, Folded, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats import ranking
from missdiag_core.stats.view import View
from missdiag_core.wording import ALPHA_KEY, LOST, MEASURES, listed, points, title_of

_AXES = {"severity": "By α", "realised": "By share really changed"}


# Words


def on_severity(view: View, curves: pd.DataFrame, measure: str = LOST) -> list[str]:
    rows = curves[curves["system"].isin(view.under_test) & (curves["n"] > 0)]
    low, high = rows["severity"].min(), rows["severity"].max()
    if low == high:
        return [f"Only α = {low:g} was run for these systems. Add more with --severity to see a curve."]
    if measure == LOST:
        said = on_growth(view, low, high) + [_at(high, each) for each in on_outcomes(replace(view, severity=high))[:1]]
    else:
        hardest = replace(view, severity=high)
        first, *rest = on_profile(hardest, profile(hardest, measure), measure)
        said = [_at(high, first), *rest]
    removed = rows[rows["severity"] == high].groupby("operator")["realised"].mean()
    if removed.min() < 0.8 * removed.max():
        said.append(
            f"{title_of(removed.idxmin())} runs out of candidates: at α = {high:g} it removes {removed.min():.0%} of "
            "the edges, so its curve can be flat for that reason alone."
        )
    return said


def _at(severity: float, sentence: str) -> str:
    return f"At α = {severity:g}, {sentence[0].lower()}{sentence[1:]}"


def gaps_in_curves(view: View, curves: pd.DataFrame) -> list[str]:
    """Where the curves lack a point, or rest on other instances or draws from one point to the next."""
    said, gaps = [], defaultdict(list)
    for severity in view.study.severities:
        drawn = set(curves.loc[curves["severity"] == severity, "system"])
        if lacking := [system for system in curves["system"].unique() if system not in drawn]:
            finished = replace(view, chosen=tuple(lacking), severity=severity).systems
            why = "too few questions are finished" if finished else "nothing was run or scored there"
            gaps[listed(lacking), why].append(f"{severity:g}")
    for (who, why), severities in gaps.items():
        said.append(f"No point is drawn at α = {listed(severities)} for {who}: {why}.")
    draws = [replace(view, severity=severity).draws for severity in set(curves["severity"])]
    if uneven := [name for name in view.systems if len({each[name] for each in draws if name in each}) > 1]:
        said.append(f"The number of draws differs from one severity to another for {listed(uneven)}.")
    if (curves.groupby(["system", "operator"])["n"].nunique() > 1).any():
        said.append("The severities were not all run on the same questions, so N differs along a curve.")
    return said


def on_growth(view: View, low: float, high: float) -> list[str]:
    """Under which operator Δ grows most from one severity to another; nothing if no system was run at both."""
    if not (growth := ranking.steepest(view, low, high)):
        return []
    lead, span, systems = growth.lead, f"from α = {low:g} to {high:g}", growth.systems
    name, who = title_of(lead.best), f"for {systems[0]}"
    if len(systems) > 1:
        which = "" if systems == view.under_test else " that ran at both"
        who = f"on average over the {len(systems)} systems{which}{controls_aside(view)}"
    if not lead.tested:
        return [f"There are too few questions to test whether the loss grows {span}."]
    if not lead.above_zero:
        return [f"The loss does not grow significantly {span} under {name}, the steepest as measured, {who}."]
    ends = f"from {points(growth.start)} to {points(growth.start + lead.means[lead.best])} points"
    said = [f"Under {name}, the loss grows significantly {span}: {ends}, {who}."]
    if lead.rivals:
        rise = points(lead.means[lead.best])
        said.append(
            f"The rise under {name} ({rise}) is not significantly steeper than under {rivals_of(lead, title_of)}."
        )
    elif len(lead.means) > 1:
        said[0] += f" That is significantly steeper than under {others_than(lead)}."
    return said


# Figure


def severity_curves(
    curves: pd.DataFrame, metric_title: str, realised: bool = False, sheet: int | None = None, measure: str = LOST
) -> Figure:
    """With `realised`, against the share of edges that really went."""
    curves = curves.dropna(subset="delta")
    curves = curves.assign(x=curves["realised" if realised else "severity"])
    panels = Panels([plots.system_label(row, 34) for row in curves.drop_duplicates("system").itertuples()], 132, sheet)
    panel_of = {system: panel for panel, system in enumerate(curves["system"].unique())}
    bands, lines = [], []
    for (system, operator), rows in curves.groupby(["system", "operator"], sort=False):
        colour, symbol = plots.mark_of(operator, curves["operator"])
        points = list(rows.itertuples())
        line = {
            "type": "scatter",
            "mode": "lines+markers",
            "x": [row.x for row in points],
            "y": [row.delta for row in points],
            "line": {"color": colour, "width": 2},
            "marker": {"color": colour, "symbol": symbol, "size": 8},
            "hovertext": [
                plots.hover(
                    row,
                    system,
                    title_of(operator),
                    f"α = {row.severity:g}",
                    f"{row.realised:.0%} of the edges",
                    symbol=MEASURES[measure].symbol,
                )
                for row in points
            ],
            "hoverinfo": "text",
            "customdata": plots.keys(rows, "system", "operator", "severity"),
        }
        lines.append((panel_of[system], line, operator))
        if bounded := [row for row in points if pd.notna(row.ci_low)]:
            band = {
                "type": "scatter",
                "mode": "lines",
                "x": [row.x for row in bounded + bounded[::-1]],
                "y": [*(row.ci_low for row in bounded), *(row.ci_high for row in bounded[::-1])],
                "fill": "toself",
                "fillcolor": plots.faded(colour, 0.14),
                # A band at one point has no area, and shows as a stroke.
                "line": {"width": 5 if len({row.x for row in bounded}) == 1 else 0, "color": plots.faded(colour, 0.3)},
                "hoverinfo": "skip",
            }
            bands.append((panel_of[system], band, operator))
    for traces in (bands, lines):
        for panel, trace, operator in traces:
            panels.add(panel, trace, title_of(operator), legend=traces is lines)
    across = [0, 1.08 * max(0.1, curves["x"].max())]
    if realised:
        x_axis = plots.axis("share of edges removed or added", range=across, tickformat=".0%", zeroline=False)
    else:
        x_axis = plots.axis("severity α", range=across, tickvals=sorted(set(curves["x"])), zeroline=False)
    heights = padded_range(curves[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    return panels.figure(x_axis, plots.axis(MEASURES[measure].of(metric_title), range=heights))


# Sections


def curve_points(view: View, measure: str = LOST) -> pd.DataFrame:
    """One row per system, operator and severity."""
    rows = curves(view, measure)
    shares = pd.concat([outcomes(replace(view, severity=severity)) for severity in view.study.severities])
    beside = rows[["system", "operator", "severity"]].merge(shares, "left")
    table = profile_cells(rows, measure)
    table.insert(3, "α", [number_cell(severity) for severity in rows["severity"]])
    table.insert(4, "Removed, %" if view.study.is_paper else "Changed, %", 100 * rows["realised"].to_numpy())
    return table.assign(**{SHARES_HEADING: cells_of(beside, shares_cell)})


def _severity(view: View, options: Options) -> Iterator[Section]:
    if not view.study.has_severity:
        yield Section(
            finding=[f"{title_of(view.study.usual_operator)} has no severity, and so no curve."], is_blank=True
        )
        return
    measure = (choice := options.measure()).value
    axis = options.one("axis", "Plot against", _AXES, look="buttons", title=_AXES.__getitem__)
    table, words = curves(view, measure), MEASURES[measure]
    shown = options.shown(view)
    exhibits: list[Exhibit] = [Controls([choice, axis, shown.choice])]
    if len(drawn := shown.of(table).dropna(subset="delta")):
        draw = partial(severity_curves, drawn, view.title, axis.value == "realised", measure=measure)
        title = f"{'Δ' if measure == LOST else words.title} as more edges go"
        key = [f"A line is {words.meaning}, and its band the 95% interval.", *orphans_key(drawn), *shown.key]
        key[1:1] = [ALPHA_KEY] if axis.value == "severity" else []
        stamp, kept = _stamp(view, drawn, measure), {"axis": axis.value, "measure": measure, **shown.options}
        leads_to = by_row(table, "system", "operator", "severity", only=linked_columns(measure))
        exhibits += [
            Chart(title, draw, stamp, key, len(stamp.systems), options=kept),
            Folded(
                "Every point",
                "table",
                lambda: [Table("severity", curve_points(view, measure), _stamp(view, table, measure), leads_to)],
            ),
        ]
    yield Section(
        "Severity",
        hint="Click a point for its questions.",
        finding=on_severity(view, table, measure),
        warnings=gaps_in_curves(view, table),
        exhibits=exhibits,
    )


def _stamp(view: View, table: pd.DataFrame, measure: str) -> Stamp:
    several = "Each is the mean over the draws that a system has there." if view.study.draws.max() > 1 else ""
    systems, intervals = tuple(table["system"].unique()), intervals_of(measure)
    return Stamp.of_all_severities(view, systems=systems, figures=several, intervals=intervals).in_measure(measure)


FINDINGS = (Finding("severity", "severity", _severity),)
