"""Several data sets side by side, in one figure and one table. Their views share a metric and a severity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.bars import WHISKERS
from missdiag_core.findings.doubts import doubts
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.profile.sections import intervals_of
from missdiag_core.findings.profile.words import on_profile
from missdiag_core.findings.provenance import operator_meanings
from missdiag_core.sections import plots
from missdiag_core.sections.cells import GROUPED, Cell, cell_of, cells_of, estimate_cell, system_cell
from missdiag_core.sections.plots import Spec
from missdiag_core.sections.section import Chart, Folded, Section, Table
from missdiag_core.sections.stamp import Stamp, extent
from missdiag_core.stats.statistics import NOTHING_RIGHT, mean_over, with_holm
from missdiag_core.stats.study import FAMILIES
from missdiag_core.stats.view import View
from missdiag_core.wording import (
    DECLINED,
    KEPT,
    LEFT,
    LOST,
    MEASURES,
    RIGHT,
    SHARES,
    WRONG,
    listed,
    points,
    title_of,
)

_TITLE = "Data sets side by side"
_BEST = {
    LOST: "the highest complete score and the smallest loss",
    LEFT: "the highest score",
    KEPT: "the highest complete score and the largest share kept",
    RIGHT: "the largest share",
    WRONG: "the smallest share",
}
_DOT_PIXELS, _ROW_GAP_PIXELS = 8, 12


def by_operators(views: Sequence[View], measure: str = LOST) -> list[tuple[list[View], pd.DataFrame]]:
    """For each set of operators: its views, and their profiles with Holm's correction over all the data sets."""
    sets: dict[str, list[View]] = {}
    for each in (each for view in views for each in (view, *view.others)):
        sets.setdefault(each.study.label, []).append(each)
    return [
        (same, with_holm(pd.concat([profile(view, measure) for view in same], ignore_index=True)))
        for same in sets.values()
    ]


def profiles(views: Sequence[View], measure: str = LOST) -> pd.DataFrame:
    return pd.concat([table for _, table in by_operators(views, measure)], ignore_index=True)


def _cells(views: Sequence[View], measure: str) -> pd.DataFrame:
    """Family by family, and corrected over them all. A system that is a control in any data set is one in all."""
    cells = with_holm(profiles(views, measure).query("n > 0").drop_duplicates(["dataset", "system", "operator"]))
    rank = cells["family"].map(FAMILIES.index).groupby(cells["system"]).transform("max")
    cells = cells.assign(family=[FAMILIES[each] for each in rank], rank=rank)
    return cells.sort_values("rank", kind="stable", ignore_index=True)


def _stamp(views: Sequence[View], measure: str) -> Stamp:
    sizes = (
        f"{each.study.dataset}{'' if each is view else f', {listed(map(title_of, each.study.operators))}'}: "
        f"{extent(each)}."
        for view in views
        for each in (view, *view.others)
    )
    graded = next((view for view in views if view.study.has_severity), views[0])
    stamp = Stamp.of(
        graded,
        dataset=", ".join(view.study.dataset for view in views),
        systems=(),
        notes=tuple(f"{view.study.dataset}: {note}" for view in views for note in Stamp.of(view).notes),
        figures=" ".join(sizes),
        intervals=intervals_of(measure),
    )
    return stamp.in_measure(measure)


def best_table(views: Sequence[View], measure: str = LEFT) -> Table:
    """A row for each system, and a group of columns for each data set."""
    cells = _cells(views, measure)
    first = cells.drop_duplicates("system")
    rivals = set(first.loc[first["family"] != "control", "system"]) if measure != DECLINED else set()

    def column(found: dict[str, Cell], lowest: bool, unjudged: Sequence[str] = ()) -> list[Cell | None]:
        """Figures that read the same are all best, or none is."""
        values = [cell.value for name, cell in found.items() if name in rivals and name not in unjudged and cell.text]
        best = points((min if lowest else max)(values)) if len(values) > 1 else None
        bold = {name for name, cell in found.items() if cell.text == best and name in rivals and name not in unjudged}
        return [replace(found[name], bold=name in bold) if name in found else None for name in first["system"]]

    columns = {"System": cells_of(first, system_cell), "Family": first["family"].tolist()}
    for view in views:
        group = f"{view.study.dataset}{GROUPED}"
        complete = mean_over(view.measured(measure if measure in SHARES else None).complete, view.included.any(1))
        columns[f"{group}Complete"] = column(
            dict(zip(view.systems, map(cell_of, complete), strict=True)), measure == WRONG
        )
        for operator, rows in cells[cells["dataset"] == view.study.dataset].groupby("operator", sort=False):
            found = {row.system: estimate_cell(row) for row in rows.itertuples()}
            weak = rows.loc[rows["note"] == NOTHING_RIGHT, "system"].tolist()
            columns[f"{group}{title_of(str(operator))}"] = column(found, measure in (LOST, WRONG), weak)
    stamp = _stamp(views, measure).saying("The correction is over all the cells." * (measure == LOST))
    if len(rivals) > 1:
        stamp = stamp.saying(f"Bold is {_BEST[measure]} in its column, controls aside: as measured, and not tested.")
    return Table("datasets", pd.DataFrame(columns), stamp)


def dataset_dots(cells: pd.DataFrame, datasets: Sequence[str], title: str, measure: str) -> Figure:
    """A panel for each data set on one scale, with a row for each system and in it a mark for each operator."""
    first, operators = cells.drop_duplicates("system"), list(cells["operator"].unique())
    systems, traces, titles = first["system"].tolist(), [], []
    reach = plots.padded_range(cells[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    layout: Spec = {}
    legend: dict[object, Spec] = {}
    for panel, dataset in enumerate(datasets):
        axis, start = f"{panel + 1 if panel else ''}", panel / len(datasets)
        layout[f"xaxis{axis}"] = plots.axis(
            title, domain=[start, start + 0.94 / len(datasets)], range=reach, anchor="y"
        )
        place = {"x": start, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
        titles.append(place | {"text": f"<b>{plots.plain(dataset, 80 // len(datasets))}</b>", "showarrow": False})
        for operator, rows in cells[cells["dataset"] == dataset].groupby("operator", sort=False):
            (colour, symbol), name = plots.mark_of(str(operator), operators), plots.plain(title_of(str(operator)))
            offset = 0.7 * ((operators.index(operator) + 0.5) / len(operators) - 0.5)
            symbols = [symbol if clear or measure != LOST else f"{symbol}-open" for clear in rows["distinct"]]
            ends = {"array": rows["ci_high"] - rows["delta"], "arrayminus": rows["delta"] - rows["ci_low"]}
            hovers = [
                plots.hover(row, row.system, dataset, title_of(row.operator), symbol=MEASURES[measure].symbol)
                for row in rows.itertuples()
            ]
            dots: Spec = {"type": "scatter", "mode": "markers", "xaxis": f"x{axis}", "name": name, "legendgroup": name}
            dots |= {"x": rows["delta"].tolist(), "y": [systems.index(system) + offset for system in rows["system"]]}
            dots |= {
                "marker": {"color": colour, "symbol": symbols, "size": 8},
                "hovertext": hovers,
                "hoverinfo": "text",
            }
            whiskers = {side: lengths.fillna(0).tolist() for side, lengths in ends.items()}
            dots |= {"error_x": plots.ERROR_BAR | whiskers | {"color": colour, "width": 0}}
            traces.append(dots | {"showlegend": False})
            # The legend would take its mark from the first system, for which it may be hollow.
            legend[operator] = {"type": "scatter", "mode": "markers", "x": [None], "y": [None], "name": name}
            legend[operator] |= {"legendgroup": name, "marker": {"color": colour, "symbol": symbol, "size": 8}}
    labels = [plots.system_label(row, 34) for row in first.itertuples()]
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}, "layer": "below"}
    shade = {"fillcolor": plots.faded(plots.GREY, 0.08)}
    return plots.figure(
        [*traces, *legend.values()],
        130 + (_DOT_PIXELS * len(operators) + _ROW_GAP_PIXELS) * len(systems),
        yaxis=plots.labelled_axis(list(map(float, range(len(labels)))), labels, range=[len(labels) - 0.5, -0.5]),
        annotations=titles,
        shapes=[band | shade | {"y0": row - 0.5, "y1": row + 0.5} for row in range(0, len(labels), 2)],
        margin={"l": 8, "r": 8, "t": 76, "b": 8},
        **layout,
    )


def side_by_side(views: Sequence[View], measure: str = LOST) -> Section:
    """Beside a chart of the losses, the table has the scores left: a system that is always wrong loses least."""
    cells, names, said = _cells(views, measure), [view.study.dataset for view in views], []
    for view in views:
        own = cells[(cells["dataset"] == view.study.dataset) & cells["operator"].isin(view.study.operators)]
        said.append(f"{view.study.dataset}: {on_profile(view, own, measure)[0]}")
    hollow = ["A hollow mark is not significant, after correcting for testing all the data sets' cells (Holm)."]
    key = [WHISKERS, *(hollow if measure == LOST and not cells["distinct"].all() else [])]
    draw = partial(dataset_dots, cells, names, MEASURES[measure].of(views[0].title), measure)
    chart = Chart(_TITLE, draw, _stamp(views, measure), [*key, *plots.orphans_key(cells)])
    table = best_table(views, LEFT if measure == LOST else measure)
    losses = Folded("The losses as a table", "datasets", lambda: [best_table(views, LOST)], in_print="closed")
    return Section(
        _TITLE,
        finding=[" ".join(said)],
        warnings=[*chart.stamp.notes, *(f"{view.study.dataset}: {each}" for view in views for each in doubts(view))],
        exhibits=[chart, table, *([losses] if measure == LOST else [])],
        notes=[operator_meanings([each for view in views for each in (view, *view.others)])],
    )
