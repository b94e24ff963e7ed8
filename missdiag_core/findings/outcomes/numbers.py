"""Each system's shares of right, wrong and declined answers, on complete graphs and under each operator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from missdiag_core.findings.profile.numbers import in_system_order
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import estimate_score
from missdiag_core.stats.view import View
from missdiag_core.wording import MISLED, SHARES, UNSUPPORTED

PARTS = (*SHARES, UNSUPPORTED, MISLED)
_ESTIMATES = [f"{part}{end}" for part in PARTS for end in ("_ci_low", "_ci_high")]
PUBLIC_COLUMNS = ["dataset", "system", "operator", "severity", "metric", "n", *PARTS, *_ESTIMATES]


@remembered
def outcomes(view: View) -> pd.DataFrame:
    """A row for each system and operator, `complete` first: each of `PARTS` in percent, with its interval and note."""
    values = [view.measured(part) for part in PARTS]
    places = {COMPLETE: (view.included.any(1), [complete for complete, _ in values])}
    for position, operator in enumerate(view.study.operators):
        places[operator] = view.included[:, position], [after[..., position] for _, after in values]
    systems = view.study.systems.loc[view.systems].reset_index()[["system", "family", "keeps_orphans"]]
    tables = []
    for operator, (rows, parts) in places.items():
        estimates = estimate_score(np.vstack(parts)[:, rows], view.groups[rows])
        columns = {"operator": operator, "n": int(rows.sum())}
        for column, end in (("delta", ""), ("ci_low", "_ci_low"), ("ci_high", "_ci_high"), ("note", "_note")):
            by_part = estimates[column].to_numpy().reshape(len(PARTS), len(systems))
            columns |= {f"{part}{end}": each for part, each in zip(PARTS, by_part, strict=True)}
        tables.append(systems.assign(**columns))
    return in_system_order(view, tables).assign(dataset=view.study.dataset, severity=view.severity, metric=view.metric)


def all_outcomes(view: View) -> pd.DataFrame:
    """Under every set of operators. A system's complete graphs are those of the first set that has any."""
    tables = [outcomes(each) for each in (view, *view.others) if each.included.any()]
    return in_system_order(view, tables or [outcomes(view)]).drop_duplicates(["system", "operator"], ignore_index=True)


def estimate_of(row: Mapping[str, Any], part: str) -> dict[str, Any]:
    """One share of a row of `outcomes`, under the names that every estimate has."""
    return {"delta": row[part]} | {name: row[f"{part}_{name}"] for name in ("ci_low", "ci_high", "note")}
