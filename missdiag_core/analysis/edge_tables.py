"""An instance's edges as tables. Each row's index is its edge's position."""

import math

import pandas as pd

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.explanation import Explanation
from missdiag_core.protocol.instance import Instance

_COLUMNS = ["head", "relation", "tail", "edge"]


def removed_triples(case: Case, operator: str, system: str | None = None) -> pd.DataFrame:
    """In the order of removal. If the system's culprits are known, they come first, and a column marks them."""
    removed = case.conditions[operator].removed
    table = _triples(case.instance, list(removed))
    table.insert(0, "order", range(1, len(removed) + 1))
    if not (culprits := case.culprits(system, operator)):
        return table
    mark = "yes" if culprits.verified else "perhaps"
    table.insert(0, "culprit", [mark if is_one else "" for is_one in table.index.isin(culprits.edges)])
    return table.sort_values("culprit", ascending=False, kind="stable")


def effect_table(instance: Instance, explanation: Explanation | None) -> pd.DataFrame:
    """Every edge, with its δ when it is removed alone: the largest first, and the untested last, with NaN."""
    effects, first = (explanation.effects, explanation.weightiest) if explanation else ({}, [])
    edges = list(dict.fromkeys([*first, *sorted(effects), *range(len(instance.edges))]))
    deltas = [effects.get(edge, math.nan) for edge in edges]
    return _triples(instance, edges).assign(delta=deltas, removal=list(map(_verdict, deltas)))


def _verdict(delta: float) -> str:
    return "untested" if math.isnan(delta) else "hurts" if delta > 0 else "helps" if delta < 0 else "no effect"


def _triples(instance: Instance, edges: list[int]) -> pd.DataFrame:
    rows = [
        (*instance.triple(instance.edges[edge]), "context" if edge in instance.context else "support") for edge in edges
    ]
    return pd.DataFrame(rows, index=edges, columns=_COLUMNS)
