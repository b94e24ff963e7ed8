"""`missdiag.Results` and `missdiag.compare`: a results file, as tables and figures."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.findings import all_findings, causes, checks, locate_chart, retrieval, slices
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.critical import fixes as fix_lists
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.findings.critical.words import why_nothing
from missdiag_core.findings.gates import check_gate, check_wrong
from missdiag_core.findings.outcomes import numbers as shares
from missdiag_core.findings.outcomes import reactions
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.report.choices import open_pair, open_view
from missdiag_core.stats.view import View
from missdiag_core.wording import LOST

_FINDINGS = {"profile": "profiles", "curves": "severity"}
"""Where a figure has the name of its method, and not of its finding."""
File = str | os.PathLike[str]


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
        self._view = open_view(Path(db).expanduser(), dataset, as_list(systems), metric, severity, cohort)

    def profile(self, measure: str = LOST) -> pd.DataFrame:
        """One row per system and operator, with the columns of `missdiag profile --format json`, and `p_holm`.

        `complete` is the score on the cohort's `n` instances, and `complete_all` that on all `n_all` finished ones.

        With the `measure` "left" (the score after the removal), "kept" (that score as a percentage of the complete
        one), "right", "wrong" or "declined", a column of that name takes the place of `delta`. The interval is its
        own, and there is no p. Under the last three, `complete` is the same share.
        """
        return profiles.public_table(self._of_all(lambda view: profiles.profile(view, measure)), measure, "p_holm")

    def outcomes(self, max_wrong: float | None = None) -> pd.DataFrame:
        """By system and operator, `complete` too: the percentages `right`, `wrong` and `declined`, with intervals.

        `right_without_evidence` is part of `right`, and `misled` of `wrong`.
        With `max_wrong`, raises as `profile --max-wrong` fails.
        """
        if max_wrong is not None:
            check_wrong([self._view], max_wrong)
        return shares.all_outcomes(self._view)[shares.PUBLIC_COLUMNS]

    def curves(self, measure: str = LOST) -> pd.DataFrame:
        """The profile at every severity, with the share of edges really removed."""
        return profiles.public_table(
            self._of_all(lambda view: profiles.curves(view, measure)), measure, "p_holm", "realised"
        )

    def slices(self, by: str = slices.PAPER) -> pd.DataFrame:
        """By paper, answers, size, hops, evidence, removed or metadata:COLUMN. The mean of all but the controls."""
        columns = ["slice", "operator", "n", "complete", "delta", "ci_low", "ci_high", "p_holm"]
        return self._slices(by).reindex(columns=columns)

    def causes(self) -> pd.DataFrame:
        """Losses and gains by cause. For a system and operator, `points` adds up to Δ."""
        return self._of_all(causes.causes)

    def draws(self) -> pd.DataFrame:
        """The profile that each draw alone gives."""
        return self._of_all(lambda view: checks.by_draw(view, view.systems))[checks.DRAW_COLUMNS]

    def placebo(self) -> pd.DataFrame:
        """The placebo (`reorder`) and each operator: Δ, the percentages changed, and the Δ `beyond` the placebo's."""
        return checks.Checks(self._view).placebo[checks.PLACEBO_COLUMNS]

    def reactions(self, operator: str | None = None) -> pd.DataFrame:
        """What each system does once `operator` has removed every gold answer: a `percent` for each `part`."""
        return reactions.reactions(*self._under(operator))

    def abstention(self, operator: str | None = None) -> pd.DataFrame:
        """How often each system abstains there, `after` the removal and when `complete`. `delta` is the rise."""
        columns = ["system", "n", "complete", "after", "delta", "ci_low", "ci_high", "p_holm"]
        return reactions.abstention(*self._under(operator))[columns]

    def retrieval(self) -> pd.DataFrame:
        """For systems that say what they retrieved: the `percent` of gold answers found, and lost at each stage."""
        return retrieval.retrieval(self._view)

    def fragility(self) -> pd.DataFrame:
        """For each explained system: of the answers that it gets partly `right`, how many one edge alone breaks.

        `fragility` is that share in percent. It is a lower bound if any are `undecided`, for having untested edges.
        """
        return critical.fragility(self._explained()).drop(columns="note")

    def losses(self) -> pd.DataFrame:
        """The explained systems' `losses` by operator and `kind`, and how many of them come down to `one_edge`."""
        self._explained()
        return self._of_all(critical.loss_kinds)

    def critical_facts(self, by: str = critical.FACT, system: str | None = None) -> pd.DataFrame:
        """What costs most `points` over the benchmark when it is missing, the costliest first.

        Args:
            by: "fact" or "relation".
            system: An explained system. By default, what breaks at least two of those that are no controls.
        """
        view = self._explained()
        if by not in critical.NAMES:
            raise unknown_name("subject", by, critical.NAMES)
        if system is not None and system not in critical.explained_systems(view):
            raise unknown_name("explained system", system, critical.explained_systems(view))
        table = critical.costs(view, by, [system] if system else critical.compared_systems(view))
        return table[[*critical.NAMES[by], "points", "systems", "questions", "evidence", "tested"]]

    def fixes(self, system: str | None = None, operator: str | None = None) -> pd.DataFrame:
        """The facts of an explained snapshot to `add` or `delete`, those that bring back most `points` first.

        `total` is measured, by asking with the fixes so far made, for the first twenty rows or more. Name the `system`
        and the snapshot's `operator` where there are several.
        """
        return fix_lists.chosen_list(self._view, system, operator)

    def figure(self, name: str = "profile", measure: str = LOST) -> Figure:
        """One of the dashboard's plotly figures.

        Args:
            name: profile, curves, operators, outcomes, reactions, slices, causes, checks, retrieval, fragility, losses,
                snapshots or foretold.
            measure: For the first three, as in `profile`.
        """
        if name not in (known := [*_FINDINGS, *all_findings()]):
            raise unknown_name("figure", name, known)
        chart = locate_chart(_FINDINGS.get(name, name), self._view, {}).chart
        if measure != LOST:
            if "measure" not in chart.options:
                raise MissDiagError(f"The figure {name!r} shows only the points lost.")
            chart = locate_chart(_FINDINGS.get(name, name), self._view, {"measure": measure}).chart
        return chart.draw()

    def _of_all(self, table: Callable[[View], pd.DataFrame]) -> pd.DataFrame:
        """Its rows under every set of operators."""
        first, others = table(self._view), [table(view) for view in self._view.others if view.systems]
        return pd.concat([each for each in (first, *others) if len(each)] or [first], ignore_index=True)

    def _under(self, operator: str | None) -> tuple[View, str]:
        operator = operator or self._view.study.usual_operator
        return self._view.under(operator), operator

    def _explained(self) -> View:
        if not critical.explained_systems(self._view):
            raise MissDiagError(why_nothing(self._view))
        return self._view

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
        max_drop: Raise `MissDiagError` if the score falls or the wrong share rises by more points, or if the
            runs are incomplete or unlike. This looks at every instance that both scored, whatever the `cohort`.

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
        for_gate=max_drop is not None,
    )
    if max_drop is not None:
        check_gate(pair, max_drop)
    return comparison.public_table(pair)


def as_list(items: Any) -> list[Any]:
    """One item may stand where a list of them is expected."""
    return list(items) if isinstance(items, list | tuple) else [items]
