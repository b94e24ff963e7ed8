"""What lies behind each Δ. The labels describe the graph and the matching; they prove no cause."""

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES

EXACT, SEMANTIC = "exact_f1", "semantic_f1"
CAUSES = EVIDENCE_STATES | {"matching": "exact F1 changed and semantic F1 did not"}
CAVEAT = "These are structural labels, not proof of cause."


def cause_codes(view: View) -> Array:
    """Systems × instances × operators: positions in `CAUSES`, and −1 where δ is 0 or missing."""
    codes = np.broadcast_to(view.removals.evidence, view.delta.shape)
    if {EXACT, SEMANTIC} <= set(view.study.metrics):
        only_matching = (view.delta_under(SEMANTIC) == 0) & (abs(view.delta_under(EXACT)) > 0)
        codes = np.where(only_matching, len(CAUSES) - 1, codes)
    return np.where(abs(view.delta) > 0, codes, -1)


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
    study = view.study
    instances, operators = np.nonzero(np.column_stack([view.included, view.included.any(1)]))
    names = np.array([*study.operators, COMPLETE])[operators]
    return study.reader.frame(
        "SELECT system, operator, instance_id, exit FROM traces JOIN conditions USING (dataset, instance_id, "
        "graph_key) JOIN included USING (instance_id, operator) WHERE dataset = ? AND exit IS NOT NULL "
        "AND (severity = ? OR operator = 'complete') AND system IN (SELECT unnest(?::VARCHAR[]))",
        *(
            study.dataset,
            view.severity,
            [name for name in view.systems if view.family(name) not in ("control", "direct")],
        ),
        included=pd.DataFrame({"instance_id": study.instances["instance_id"].array[instances], "operator": names}),
    )


def exits(view: View) -> pd.DataFrame:
    table = exits_taken(view).groupby(["system", "operator", "exit"]).size().reset_index(name="instances")
    return table.assign(
        percent=100 * table["instances"] / table.groupby(["system", "operator"])["instances"].transform("sum")
    )
