"""The three shares in words, as bars and as tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.causes import to_condition
from missdiag_core.findings.outcomes.numbers import PARTS, all_outcomes, estimate_of, outcomes
from missdiag_core.findings.profile.words import controls_aside
from missdiag_core.findings.shares import rows_axis
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, cells_of, system_cell
from missdiag_core.sections.plots import Spec, orphans_key
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Parameters, Section, Table
from missdiag_core.sections.stamp import Stamp, extent
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.stats.view import View
from missdiag_core.wording import (
    DECLINED,
    MISLED,
    RIGHT,
    SCORE_INTERVALS,
    UNSUPPORTED,
    WRONG,
    interval,
    label_of,
    listed,
    points,
    title_of,
    with_interval,
)

COLOURS = {RIGHT: "#44AA99", UNSUPPORTED: "#A9D9D0", WRONG: "#882255", MISLED: "#E08A9B", DECLINED: "#BBBBBB"}
"""In the order of a bar's parts."""
_MEANINGS = {
    UNSUPPORTED: "“Without evidence” is part of right: the removal had cut a gold answer off, so it is memory, luck, "
    "or another of several answers.",
    MISLED: "“Misled” is part of wrong: it names a node that a false or outdated fact brought in.",
}
SHARES_LAYOUT = "Shares are in percent: right (without evidence) / wrong (misled) / declined."
SHARES_HEADING = "Right (without evidence) / wrong (misled) / declined, %"
_HEADING = "Right, wrong or declined"
_COLUMN, _ROW_PIXELS, _LABELLED_PER_COLUMN = 108, 28, 3.2


# Words


def on_outcomes(view: View) -> list[str]:
    """Under the operator that costs most right answers. These are figures as measured, and claim no test."""
    table = outcomes(view)
    rows = table[table["system"].isin(view.under_test) & (table["n"] > 0)]
    if (after := rows[rows["operator"] != COMPLETE]).empty:
        return []
    lost = {name: _moved(view, name) for name in after["operator"].unique()}
    operator = max(reversed(lost), key=lambda name: -lost[name][RIGHT])
    moved, after = lost[operator], after[after["operator"] == operator].set_index("system")
    before = after[WRONG].mean() - moved[WRONG]
    if len(after) == 1:
        who, wrong = f"{after.index[0]} is", with_interval(estimate_of(after.iloc[0], WRONG), "% of the questions")
        declines, more = "It declines", []
    else:
        who = f"the {len(after)} systems{controls_aside(view)} are"
        wrong, declines = f"{points(after[WRONG].mean())}% of the questions on average", "They decline"
        least, most = after[WRONG].idxmin(), after[WRONG].idxmax()
        ends = (f"{points(after.at[name, WRONG])}% for {name}" for name in (least, most))
        more = [f"As measured, the wrong share runs from {' to '.join(ends)}."] if least != most else []
    if (misled := after[MISLED].mean()) > 0:
        more.append(f"{points(misled)}% of the answers are misled: they name a node that the added edges brought in.")
    if (lucky := after[UNSUPPORTED].mean()) > 0:
        more.append(f"{points(after[RIGHT].mean())}% of the answers are right, {points(lucky)}% without evidence.")
    said = (
        f"Under {title_of(operator)}, {who} wrong on {wrong}, against {points(before)}% on complete graphs. "
        f"{declines} on {points(after[DECLINED].mean())}%."
    )
    return [said, *([" ".join(more)] if more else [])]


def _moved(view: View, operator: str) -> dict[str, float]:
    """How far the mean shares of the systems under test rise, on the operator's own instances."""
    position, rows = view.study.operators.index(operator), view.rows_of(view.under_test)
    rises = {}
    for part in (RIGHT, WRONG):
        before, after = view.measured(part)
        rises[part] = round((after[rows, :, position] - before[rows])[:, view.included[:, position]].mean(), 9)
    return rises


# Figure


def outcome_bars(table: pd.DataFrame) -> Figure:
    """A row for each system, with a bar of 100% for the complete graphs and one for each operator."""
    first, operators = table.drop_duplicates("system"), list(table["operator"].unique())
    systems, table = first["system"].tolist(), table[table["n"] > 0]
    narrow = plots.is_narrow()
    legend = {RIGHT: "Right with evidence", MISLED: "Wrong, misled"}
    legend |= {WRONG: "Wrong, not misled"} if table[MISLED].any() else {}
    widths = table[list(PARTS)].assign(
        **{RIGHT: table[RIGHT] - table[UNSUPPORTED], WRONG: table[WRONG] - table[MISLED]}
    )
    start, traces = _COLUMN * table["operator"].map(operators.index).astype(float), []
    for part, colour in COLOURS.items():
        rows = table.assign(part=part, start=start, width=widths[part])[widths[part] > ROUNDING]
        start = start + widths[part]
        labelled = rows["width"] >= _LABELLED_PER_COLUMN * len(operators) * (2.2 if narrow else 1)
        trace: Spec = {"type": "bar", "orientation": "h", "name": legend.get(part) or label_of(part), "width": 0.76}
        trace |= {
            "base": rows["start"].tolist(),
            "x": rows["width"].tolist(),
            "y": list(map(systems.index, rows["system"])),
        }
        trace |= {"text": rows["width"].map("{:.0f}".format).where(labelled, "").tolist(), "textangle": 0}
        trace |= {"textposition": "inside", "insidetextanchor": "middle", "constraintext": "inside"}
        trace |= {
            "textfont": {"size": 11, "color": "#ffffff" if part == WRONG else "#14161a"},
            "marker": {"color": colour},
        }
        trace |= {"hovertext": list(map(_hover, rows.to_dict("records"))), "hoverinfo": "text"}
        traces += [trace | {"customdata": plots.keys(rows, "system", "operator", "part")}] if len(rows) else []
    middles = [_COLUMN * at + 50.0 for at in range(len(operators))]
    headings = [plots.plain(title_of(operator), 24) for operator in operators]
    return plots.figure(
        traces,
        (190 if narrow else 70) + _ROW_PIXELS * len(systems),
        xaxis=plots.labelled_axis(middles, headings, side="top", range=[0, middles[-1] + 50], tickangle=-90 * narrow),
        yaxis=rows_axis([plots.system_label(row, 34) for row in first.itertuples()]),
        barmode="overlay",
        margin={"l": 8, "r": 8, "t": 174 if narrow else 54, "b": 8},
    )


def _hover(row: dict[str, Any]) -> str:
    shares = (f"{label_of(part)} {with_interval(estimate_of(row, part), '%')}" for part in PARTS)
    return "<br>".join([plots.plain(f"{row['system']} · {title_of(row['operator'])}"), *shares, f"N {row['n']:,}"])


# Tables


def shares_cell(row: Any) -> Cell:
    """From a row with all of `PARTS`."""
    right, wrong, declined, lucky, misled = (getattr(row, part) for part in PARTS)
    text = f"{_with_part(right, lucky)} / {_with_part(wrong, misled)} / {_whole(declined)}"
    return Cell(text if row.n else "", {f" {label_of(part).lower()}": getattr(row, part) for part in PARTS})


def _with_part(whole: float, part: float) -> str:
    return _whole(whole) + (f" ({_whole(part)})" if part > 0 else "")


def _whole(percent: float) -> str:
    """A rare wrong answer must not read as none."""
    return "<1" if 0 < percent < 0.5 else ">99" if 99.5 <= percent < 100 else f"{percent:.0f}"


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    first = table.drop_duplicates("system")
    cells = {(row.system, row.operator): shares_cell(row) for row in table.itertuples()}
    columns = {
        title_of(operator): [cells.get((system, operator)) for system in first["system"]]
        for operator in table["operator"].unique()
    }
    return pd.DataFrame({"System": cells_of(first, system_cell)} | columns)


def _every_share(table: pd.DataFrame, stamp: Stamp) -> Table:
    def cell(row: pd.Series, part: str) -> Cell:
        share, low, high, note = estimate_of(row, part).values()
        aside = (interval(low, high) or note) if row["n"] else ""
        return Cell(points(share), {"": share, " low": low, " high": high}, aside=aside)

    parts = {f"{label_of(part)}, %": part for part in PARTS}
    frame = pd.DataFrame(
        {"System": cells_of(table, system_cell), "Operator": table["operator"].array, "N": table["n"].array}
        | {heading: [cell(row, part) for _, row in table.iterrows()] for heading, part in parts.items()}
    )
    keys = table[["system", "operator"]].to_dict("records")

    def leads_to(row: int, heading: str) -> Parameters | None:
        return to_condition(keys[row] | {"part": parts[heading]}) if heading in parts else None

    return Table("outcomes", frame, replace(stamp, intervals=SCORE_INTERVALS), leads_to)


# Sections


def _outcomes(view: View, options: Options) -> Iterator[Section]:
    views = [each for each in (view, *view.others) if each.included.any()]
    if not views:
        return
    table = all_outcomes(view)
    sizes = " ".join(f"{listed(map(title_of, each.study.operators))}: {extent(each)}." for each in views)
    stamp = Stamp.of(views[0], systems=tuple(table["system"].unique()), figures=f"In percent of the questions. {sizes}")
    shown = options.shown(view)
    drawn = shown.of(table)
    key = [meaning for part, meaning in _MEANINGS.items() if (drawn[part] > 0).any()]
    chart = Chart(
        _HEADING,
        partial(outcome_bars, drawn),
        replace(stamp, systems=tuple(drawn["system"].unique())),
        ["Each bar is 100% of the questions.", *key, *orphans_key(drawn), *shown.key],
        leads_to=to_condition,
        options=shown.options,
    )
    summary = Section(about=SHARES_LAYOUT, exhibits=[Table("shares", _summary(table), stamp.saying(SHARES_LAYOUT))])
    yield Section(
        _HEADING,
        hint="Click a part of a bar for its questions.",
        finding=[*on_outcomes(views[0]), *(" ".join(on_outcomes(each)) for each in views[1:])],
        exhibits=[
            chart,
            Folded("As a table", "shares", lambda: [summary], in_print="open"),
            Folded("Every share, with its interval", "outcomes", lambda: [_every_share(table, stamp)]),
        ],
    )


FINDINGS = (Finding("outcomes", "profiles", _outcomes, in_terminal=True, needs_cohort=False),)
