"""One question's edges and answers as tables. In a table of edges, each row's index is its edge's position."""

import math

import pandas as pd

from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.instance import Instance
from missdiag_core.viewer.case import Case, Explanation
from missdiag_core.viewer.sentences import said_on
from missdiag_core.wording import MISLED

_COLUMNS = ["head", "relation", "tail", "edge"]


def edit_table(case: Case, operator: str, system: str | None = None) -> pd.DataFrame:
    """The edges in the order of removal, and then those added. The system's culprits come first, and are marked."""
    removed = case.conditions[operator].version.removed
    table = _triples(case.graph, [*removed, *sorted(case.edits(operator).difference(removed))])
    table.loc[table.index.isin(case.additions.edits), "edge"] = case.words.edge
    table.insert(0, "order", range(1, len(table) + 1))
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


def outcomes_table(case: Case, operator: str) -> pd.DataFrame:
    """What each system said before and after one removal, and what that cost it."""
    names = {"system": "System", "complete": "Complete", "delta": "δ", "cause": "Cause"}
    table = case.outcomes(operator).rename(columns=names)
    table.insert(1, "Before", [_said(case, system, COMPLETE) for system in table["System"]])
    table.insert(2, "After", [_said(case, system, operator) for system in table["System"]])
    return table


def _said(case: Case, system: str, operator: str) -> str:
    said = said_on(case, system, operator, None)
    return f"{said} ({MISLED})" if case.misled_by(system, operator) else said
