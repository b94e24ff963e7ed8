"""What lies behind each Δ. The labels describe the graph and the matching; they prove no cause."""

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES

EXACT, SEMANTIC = "exact_f1", "semantic_f1"
CAUSES = (*EVIDENCE_STATES, "matching")
NO_CAUSE = -1


def cause_codes(view: View) -> Array:
    """Systems × instances × operators: positions in `CAUSES`, and `NO_CAUSE` where δ is 0 or missing."""
    codes = np.broadcast_to(view.removals.evidence, view.delta.shape)
    if {EXACT, SEMANTIC} <= set(view.study.metrics):
        only_matching = (view.delta_under(SEMANTIC) == 0) & (abs(view.delta_under(EXACT)) > 0)
        codes = np.where(only_matching, CAUSES.index("matching"), codes)
    return np.where(abs(view.delta) > 0, codes, NO_CAUSE)


def causes(view: View) -> pd.DataFrame:
    """Each cause's losses and gains, in points of Δ. For a system and operator they add up to Δ."""
    codes, rows = cause_codes(view), []
    for row, system in enumerate(view.systems):
        for position, operator in enumerate(view.study.operators):
            included = view.included[:, position]
            delta, code = view.delta[row, included, position], codes[row, included, position]
            for direction, chosen in (("loss", delta > 0), ("gain", delta < 0)):
                counts, sums = np.bincount(code[chosen]), np.bincount(code[chosen], delta[chosen])
                rows += [
                    (system, operator, cause, direction, count, len(delta), total / len(delta))
                    for cause, count, total in zip(CAUSES, counts, sums, strict=False)
                    if count
                ]
    return pd.DataFrame(rows, columns=["system", "operator", "cause", "direction", "instances", "n", "points"])


def answer_gone(view: View) -> Array:
    """Instances × operators: a gold answer had a node, and now no retained edge names any."""
    aligned = view.removals.evidence != list(EVIDENCE_STATES).index("unaligned")
    return aligned & ~view.removals.answer_present


def without_evidence(view: View) -> pd.DataFrame:
    """How often a system still scores after every gold answer has left the graph."""
    gone = view.included & answer_gone(view)
    right = (view.complete[..., None] - view.delta > 0) & gone
    rows = [
        (system, operator, cases, count, 100 * count / cases, view.study.systems.at[system, "keeps_orphans"])
        for system, counts in zip(view.systems, right.sum(1), strict=True)
        for operator, cases, count in zip(view.study.operators, gone.sum(0), counts, strict=True)
        if cases
    ]
    return pd.DataFrame(rows, columns=["system", "operator", "answer_gone", "still_right", "percent", "keeps_orphans"])


def exits_taken(view: View) -> pd.DataFrame:
    """The exit of each pipeline on each instance of the view, for the complete graph and each operator."""
    instances, operators = np.nonzero(np.column_stack([view.included, view.included.any(1)]))
    included = {
        "instance_id": view.study.instances["instance_id"].array[instances],
        "operator": np.array([*view.study.operators, COMPLETE])[operators],
    }
    pipelines = [name for name in view.systems if view.family(name) not in ("control", "direct")]
    return view.study.queries.exits(view.severity, pipelines, pd.DataFrame(included))


def exits(view: View) -> pd.DataFrame:
    """How many `instances`, and what `percent` of them, took each exit, by system and operator."""
    table = exits_taken(view).groupby(["system", "operator", "exit"]).size().reset_index(name="instances")
    return table.assign(
        percent=100 * table["instances"] / table.groupby(["system", "operator"])["instances"].transform("sum")
    )
