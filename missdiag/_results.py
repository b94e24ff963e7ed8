"""`missdiag.Results`: a results file, as tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from plotly.graph_objects import Figure

from missdiag._arguments import File, listed
from missdiag_core.analysis import causes, profiles, slices
from missdiag_core.errors import unknown_name
from missdiag_core.report.charts import chart_named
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

    def profile(self) -> pd.DataFrame:
        """One row per system and operator, with the columns of `missdiag profile --format json`, and `p_holm`."""
        return profiles.profile(self._view)[[*profiles.PUBLIC_COLUMNS, "p_holm"]]

    def curves(self) -> pd.DataFrame:
        """The profile at every severity, with the share of edges really removed."""
        return profiles.curves(self._view)[[*profiles.PUBLIC_COLUMNS, "p_holm", "realised"]]

    def slices(self, by: str = slices.PAPER) -> pd.DataFrame:
        """By paper, answers, size, hops, evidence, removed or metadata:COLUMN. The mean of all but the controls."""
        columns = ["slice", "operator", "n", "complete", "delta", "ci_low", "ci_high", "p_holm"]
        return self._slices(by).reindex(columns=columns)

    def causes(self) -> pd.DataFrame:
        """Losses and gains by cause. For a system and operator, `points` adds up to Δ."""
        return causes.causes(self._view)

    def figure(self, name: str = "profile") -> Figure:
        """The dashboard's plotly figure: profile, curves, slices or causes."""
        if name not in _FIGURES:
            raise unknown_name("figure", name, _FIGURES)
        return chart_named(_FIGURES[name], self._view, {}).draw()

    def _slices(self, by: str) -> pd.DataFrame:
        if by not in (known := slices.dimensions(self._view.study)):
            raise unknown_name("slice", by, known)
        return slices.slice_table(self._view, slices.Slicing(by), self._view.under_test)
