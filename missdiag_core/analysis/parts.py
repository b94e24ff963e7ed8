"""The instances behind one part of the reactions, or of the fates of the evidence."""

from collections.abc import Sequence

from missdiag_core.analysis import reactions, retrieval, shares
from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.view import View

PARTS = reactions.REACTIONS | retrieval.FATES


def having_part(view: View, systems: Sequence[str], operator: str, part: str) -> Array:
    """For each instance: whether any of `systems` has some of `part` under `operator`, which may be `complete`."""
    verdicts = reactions.verdicts if part in reactions.REACTIONS else retrieval.verdicts
    rows = shares.by_instance(view, verdicts).reset_index()
    chosen = rows["system"].isin(systems) & (rows["operator"] == operator) & (rows[part] > 0)
    return view.study.instances["instance_id"].isin(rows.loc[chosen, "instance_id"]).to_numpy()
