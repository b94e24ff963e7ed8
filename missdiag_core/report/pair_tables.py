"""A comparison's tables, laid out for reading. The dashboard, the report and the command line share these."""

import pandas as pd

from missdiag_core.analysis.comparison import BREAKS
from missdiag_core.analysis.pairing import Pair
from missdiag_core.report.cells import estimate_cell, p_cell

SCORES_KEY = "Scores are in points, and the difference is the first system's minus the second's."
DELTAS_KEY = "Δ is the points that a system loses to the removal, and the difference is the first's minus the second's."
BREAKS_KEY = (
    "These count questions. A system breaks where it loses points. “Only” counts those that the other had right, at "
    "least in part, and kept. Those that the other never had right show no robustness of its own, and are counted "
    "apart."
)


def score_headings(pair: Pair) -> dict[str, str]:
    """For each column of `score_differences` that its table shows."""
    return _headings(*(f"Score of {name}" for name in pair.names))


def delta_headings(pair: Pair) -> dict[str, str]:
    """For each column of `delta_differences` that its table shows."""
    return _headings(*(f"Δ of {name}" for name in pair.names))


def break_headings(pair: Pair) -> dict[str, str]:
    """For each column of `delta_differences` that the table of who breaks shows."""
    alone = [text for name in pair.names for text in (f"Only {name} breaks", f"{name} breaks, the other never right")]
    return {"operator": "Operator"} | dict(zip(BREAKS, ["Both break", *alone], strict=True))


def _headings(first: str, second: str) -> dict[str, str]:
    return {"operator": "Operator", "n": "N", "first": first, "second": second, "delta": "Difference", "p": "p (Holm)"}


def laid_out(differences: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    rows = list(differences.itertuples())
    cells = differences.assign(delta=list(map(estimate_cell, rows)), p=list(map(p_cell, rows)))
    return cells[list(headings)].rename(columns=headings)


def both_table(scores: pd.DataFrame, deltas: pd.DataFrame) -> pd.DataFrame:
    """The scores, with the difference of the two Δ beside them."""
    of_deltas = laid_out(deltas, {"operator": "Operator", "delta": "Δ difference", "p": "Δ p (Holm)"})
    return laid_out(scores, _headings("Score", "Baseline")).merge(of_deltas, "left", "Operator")


def lone_breaks_table(questions: pd.DataFrame) -> pd.DataFrame:
    """From `comparison.lone_breaks`."""
    names = {"delta": "δ", "complete": "Complete", "held": "The other", "question": "Question", "gold": "Gold"}
    worded = questions.assign(held=questions["held"].map({True: "holds", False: "never right"}))
    return worded[[*names, "instance_id"]].rename(columns=names | {"instance_id": "Id"})
