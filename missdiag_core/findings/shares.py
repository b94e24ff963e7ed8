"""From a verdict on each answer to shares of instances, each the mean over its draws, and their bars."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from missdiag_core.findings.causes import to_condition
from missdiag_core.sections import plots
from missdiag_core.sections.cells import cells_of, interval_cell, system_cell
from missdiag_core.sections.plots import Spec
from missdiag_core.sections.section import Table
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import briefly_remembered
from missdiag_core.stats.statistics import Array, estimate_score
from missdiag_core.stats.view import View
from missdiag_core.store.behaviour import Selection
from missdiag_core.wording import interval, label_of, meanings, points, title_of

KEYS = ["system", "operator", "instance_id"]
COLUMNS = ["system", "operator", "part", "instances", "n", "percent", "ci_low", "ci_high", "note", "keeps_orphans"]
_NARROWEST_LABELLED = 7
_DARK = ("#882255", "#6F5FC9")


@briefly_remembered
def by_instance(view: View, verdicts: Callable[[View, Selection], pd.DataFrame]) -> pd.DataFrame:
    """The mean of `verdicts` over each system's draws, in percent, indexed by `KEYS`.

    `verdicts` gives a row for each answer that it has one on: the `KEYS`, and a share from 0 to 1 for each part.
    """
    selection = Selection(view.study.dataset, view.severity, view.draws, view.included_pairs)
    with view.study.reader.together():
        return 100 * verdicts(view, selection).groupby(KEYS).mean().astype(float)


def groups_of(view: View, instance_ids: pd.Index) -> Array:
    return view.groups[pd.Index(view.study.instances["instance_id"]).get_indexer(instance_ids)]


def summarised(view: View, shares: pd.DataFrame, operators: Sequence[str]) -> pd.DataFrame:
    """From `by_instance`: a row of `COLUMNS` for each system, operator and part.

    `percent` is the part's mean over the `n` instances, of which `instances` have any of it.
    """
    cells = dict(list(shares.groupby(["system", "operator"])))
    tables = []
    for system in view.systems:
        for operator in (operator for operator in operators if (system, operator) in cells):
            cell = cells[system, operator]
            table = estimate_score(cell.to_numpy().T, groups_of(view, cell.index.get_level_values("instance_id")))
            about = {"system": system, "operator": operator, "part": cell.columns, "percent": table["delta"]}
            orphans = view.study.systems.at[system, "keeps_orphans"]
            tables.append(table.assign(**about, instances=(cell > 0).sum().array, keeps_orphans=orphans)[COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def in_words(row: Any) -> str:
    """A row of `summarised`, for a hover text."""
    ends = interval(row.ci_low, row.ci_high) or row.note
    return f"{points(row.percent)}% ({ends}), from {row.instances:,} of {row.n:,} questions"


def segments(
    table: pd.DataFrame, systems: list[str], parts: Mapping[str, str], colours: Mapping[str, str]
) -> list[Spec]:
    """A trace for each part that occurs, with a bar for each of `systems`."""
    traces = []
    for rank, (part, meaning) in enumerate(parts.items()):
        rows = table[(table["part"] == part) & (table["percent"] > 0)]
        hovers = [
            f"{plots.plain(row.system)} · {title_of(row.operator)}<br>{label_of(part)}: {meaning}<br>{in_words(row)}"
            for row in rows.itertuples()
        ]
        trace = {"type": "bar", "orientation": "h", "name": label_of(part), "legendrank": rank, "width": 0.72}
        trace |= {"x": rows["percent"].tolist(), "y": list(map(systems.index, rows["system"]))}
        trace |= {"text": [f"{share:.0f}" if share >= _NARROWEST_LABELLED else "" for share in rows["percent"]]}
        trace |= {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
        trace |= {"textfont": {"color": "#ffffff" if colours[part] in _DARK else "#14161a"}}
        trace |= {"marker": {"color": colours[part]}, "hovertext": hovers, "hoverinfo": "text"}
        if len(rows):
            traces.append(trace | {"customdata": plots.keys(rows, "system", "operator", "part")})
    return traces


def rows_axis(labels: list[str]) -> Spec:
    places = list(map(float, range(len(labels))))
    return plots.labelled_axis(places, labels, range=[len(labels) - 0.5, -0.5], ticklabelstandoff=12)


def drawn_meanings(parts: Mapping[str, str], table: pd.DataFrame) -> str:
    drawn = set(table.loc[table["percent"] > 0, "part"])
    return meanings({part: meaning for part, meaning in parts.items() if part in drawn})


def shares_table(name: str, shares: pd.DataFrame, heading: str, stamp: Stamp) -> Table:
    """A row for each part of `summarised` that occurs. `heading` says what the parts are."""
    rows = shares[shares["instances"] > 0]
    keys = rows[["system", "operator", "part"]].to_dict("records")
    columns = {
        "System": cells_of(rows, system_cell),
        "Operator": rows["operator"].array,
        heading: rows["part"].map(label_of).array,
        "Questions": rows["instances"].array,
        "N": rows["n"].array,
        "%": rows["percent"].array,
        "95% interval": cells_of(rows, interval_cell),
    }
    return Table(
        name,
        pd.DataFrame(columns),
        stamp,
        lambda row, column: to_condition(keys[row]) if column == "Questions" else None,
    )
