"""From a verdict on each answer to shares of instances. An instance counts once, as the mean over its draws."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import briefly_remembered
from missdiag_core.analysis.statistics import Array, estimate_score
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.store.behaviour import Selection

KEYS = ["system", "operator", "instance_id"]
COLUMNS = ["system", "operator", "part", "instances", "n", "percent", "ci_low", "ci_high", "note", "keeps_orphans"]


@briefly_remembered
def by_instance(view: View, verdicts: Callable[[View, Selection], pd.DataFrame]) -> pd.DataFrame:
    """The mean of `verdicts` over each system's draws, in percent, indexed by `KEYS`.

    `verdicts` gives a row for each answer that it has one on: the `KEYS`, and a share from 0 to 1 for each part.
    """
    selection = _selection(view)
    with view.study.reader.together():
        return 100 * verdicts(view, selection).groupby(KEYS).mean().astype(float)


def _selection(view: View) -> Selection:
    instances, operators = np.nonzero(np.column_stack([view.included, view.included.any(1)]))
    included = {
        "instance_id": view.study.instances["instance_id"].array[instances],
        "operator": pd.array([*view.study.operators, COMPLETE], dtype="str")[operators],
    }
    return Selection(view.study.dataset, view.severity, view.draws, pd.DataFrame(included))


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
