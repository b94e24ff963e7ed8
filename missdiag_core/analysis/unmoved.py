"""Systems whose answers no removal changes. Their Δ of 0 looks like robustness, and is more likely a wiring fault."""

from collections.abc import Mapping

import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View
from missdiag_core.store import behaviour

FEWEST_GRAPHS, FEWEST_QUESTIONS = 20, 5


def without_any_delta(view: View) -> list[str]:
    """The systems under test whose scores never move in the view. The others' answers plainly change."""
    return [system for system in view.under_test if not (abs(view.delta[view.systems.index(system)]) > 0).any()]


@remembered
def changes_in(study: Study) -> pd.DataFrame:
    """`behaviour.changes` for the study's data set."""
    return behaviour.changes(study.reader, study.dataset)


def unmoved(changes: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    """The rows of `changes` for those systems of `families` that gave answers, and kept them through enough removals.

    Controls are left out, since they are meant not to read the graph or not to understand it.
    """
    rows = changes.loc[[name for name, family in families.items() if family != "control" and name in changes.index]]
    can_tell = (rows["graphs"] >= FEWEST_GRAPHS) & (rows["questions"] >= FEWEST_QUESTIONS)
    return rows[can_tell & (rows["answered"] > 0) & (rows["changed"] == 0)]
