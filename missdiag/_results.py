"""`missdiag.Results` and `missdiag.compare`: a results file, as tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from plotly.graph_objects import Figure

from missdiag._arguments import File, listed
from missdiag_core.analysis import causes, comparison, profiles, slices
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.report.charts import chart_named
from missdiag_core.report.pair_text import check_gate, open_pair
from missdiag_core.report.profile_text import open_view

_FIGURES = {"profile": "profiles", "curves": "severity", "slices": "slices", "causes": "causes"}


class Results:
    """A results file under a choice of data set, systems, metric, severity and cohort. Figures are in points.

    Args:
        db: The results file. It is only read.
        dataset: Needed if the file holds several.
        systems: By default, all that have finished.
        metric: By default, exact_f1.
        severity: By default 0.3, or the nearest to it.
        cohort: "common" for the instances feasible for every operator, or "feasible" for each operator's own.
    """

    def __init__(
        self,
        db: File,
        *,
        dataset: str | None = None,
        systems: Sequence[str] = (),
        metric: str | None = None,
        severity: float | None = None,
        cohort: str = "common",
    ) -> None:
        self._view = open_view(Path(db).expanduser(), dataset, listed(systems), metric, severity, cohort)

    def profile(self, measure: str = profiles.LOST) -> pd.DataFrame:
        """One row per system and operator, with the columns of `missdiag profile --format json`, and `p_holm`.

        With the `measure` "left" (the score after the removal) or "kept" (that score as a percentage of the complete
        one), a column of that name takes the place of `delta`. The interval is its own, and there is no p.
        """
        return profiles.public_table(profiles.profile(self._view, measure), measure, "p_holm")

    def curves(self, measure: str = profiles.LOST) -> pd.DataFrame:
        """The profile at every severity, with the share of edges really removed."""
        return profiles.public_table(profiles.curves(self._view, measure), measure, "p_holm", "realised")

    def slices(self, by: str = slices.PAPER) -> pd.DataFrame:
        """By paper, answers, size, hops, evidence, removed or metadata:COLUMN. The mean of all but the controls."""
        columns = ["slice", "operator", "n", "complete", "delta", "ci_low", "ci_high", "p_holm"]
        return self._slices(by).reindex(columns=columns)

    def causes(self) -> pd.DataFrame:
        """Losses and gains by cause. For a system and operator, `points` adds up to Δ."""
        return causes.causes(self._view)

    def figure(self, name: str = "profile", measure: str = profiles.LOST) -> Figure:
        """The dashboard's plotly figure: profile, curves, slices or causes. The first two take any `measure`."""
        if name not in _FIGURES:
            raise unknown_name("figure", name, _FIGURES)
        if measure != profiles.LOST and name not in ("profile", "curves"):
            raise MissDiagError(f"The figure {name!r} shows only the points lost.")
        return chart_named(_FIGURES[name], self._view, {"measure": measure}).draw()

    def _slices(self, by: str) -> pd.DataFrame:
        if by not in (known := slices.dimensions(self._view.study)):
            raise unknown_name("slice", by, known)
        return slices.slice_table(self._view, slices.Slicing(by), self._view.under_test)


def compare(
    db: File,
    system: str,
    baseline: str,
    *,
    dataset: str | None = None,
    baseline_db: File | None = None,
    baseline_dataset: str | None = None,
    severity: float | None = None,
    metric: str | None = None,
    cohort: str = "common",
    max_drop: float | None = None,
) -> pd.DataFrame:
    """Test `system` against `baseline`, on the instances that both have finished.

    Args:
        db: The results file. It is only read.
        system: The system to judge.
        baseline: The one to judge it by.
        dataset: Needed if the file holds several.
        baseline_db: The baseline's file, if it is another.
        baseline_dataset: The baseline's data set, if it is another. Instances are paired by id.
        severity: By default 0.3, or the nearest to it.
        metric: By default, exact_f1.
        cohort: "common" or "feasible", as for `Results`.
        max_drop: Raise `MissDiagError` if a score is more than this many points below the baseline's, or if either
            run is incomplete.

    Returns:
        The rows of `missdiag compare --format json`: one for complete graphs, and one for each operator.
    """
    pair = open_pair(
        Path(db).expanduser(),
        system,
        baseline,
        dataset=dataset,
        baseline_db=Path(baseline_db).expanduser() if baseline_db else None,
        baseline_dataset=baseline_dataset,
        severity=severity,
        metric=metric,
        cohort=cohort,
    )
    if max_drop is not None:
        check_gate(pair, max_drop)
    return comparison.public_table(pair)
