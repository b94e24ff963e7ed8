"""`missdiag.Results` and `missdiag.compare`: a results file, as tables and figures."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag._arguments import checked
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.files import refuse_overwrite, replacing
from missdiag_core.findings import all_findings, causes, checks, datasets, locate_chart, retrieval, slices
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.critical import fixes as fix_lists
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.findings.critical.words import untested, why_nothing
from missdiag_core.findings.gates import check_gate, check_wrong
from missdiag_core.findings.outcomes import numbers as shares
from missdiag_core.findings.outcomes import reactions
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.notices import notify
from missdiag_core.report.choices import open_pair, open_views
from missdiag_core.report.document import write_brief, write_report
from missdiag_core.report.export import question_rows, view_rows
from missdiag_core.report.pins import read_story
from missdiag_core.sections.section import Chart
from missdiag_core.stats.view import View
from missdiag_core.wording import LOST

_FINDINGS = {"profile": "profiles", "curves": "severity"}
"""Where a figure has the name of its method, and not of its finding."""
File = str | os.PathLike[str]
Names = str | Collection[str] | None
Table = Callable[[View], pd.DataFrame]


class Results:
    """A results file under a choice of data sets, systems, metric, severity and cohort. Figures are in points.

    Args:
        db: The results file. It is only read.
        dataset: Needed if the file holds several. With a list of them, every table starts with a column `dataset`.
        systems: By default, all that have finished.
        metric: By default, exact_f1.
        severity: By default 0.3, or the nearest to it.
        cohort: "common" for the questions feasible for every operator, or "feasible" for each operator's own.
    """

    @checked
    def __init__(
        self,
        db: File,
        *,
        dataset: Names = None,
        systems: Names = (),
        metric: str | None = None,
        severity: float | None = None,
        cohort: str = "common",
    ) -> None:
        self._is_list = not isinstance(dataset, str | None)
        if self._is_list and not _names(dataset):
            raise MissDiagError("Results: dataset is an empty list. Name at least one.")
        self._views = open_views(
            Path(db).expanduser(), _names(dataset) or [None], _names(systems), metric, severity, cohort
        )

    def predictions(self) -> pd.DataFrame:
        """A row for each question, system and graph, at every severity and draw: the SQL view `predictions`.

        It also has `complete_score`, `score` and `delta` in points, and `cause`. Those `in_profile` are the rows that
        `profile` takes its means over.
        """
        return self._each(question_rows)

    @checked
    def rows(self, view: str) -> pd.DataFrame:
        """An SQL view as it is, for these data sets and systems: results, culprits, repairs or edge_effects."""
        return self._each(lambda each: view_rows(each, view))

    @checked
    def profile(self, measure: str = LOST) -> pd.DataFrame:
        """One row per system and operator, with the columns of `missdiag profile --format json`, and `p_holm`.

        `complete` is the score on the cohort's `n` questions, and `complete_all` that on all `n_all` finished ones.

        With the `measure` "left" (the score after the removal), "kept" (that score as a percentage of the complete
        one), "right", "wrong" or "declined", a column of that name takes the place of `delta`. The interval is its
        own, and there is no p. Under the last three, `complete` is the same share.

        Holm's correction is over all the data sets, for the paper's operators together and for each other one alone.
        In the other tables it is within each data set.
        """
        tables = [table for _, table in datasets.by_operators(self._views, measure)]
        return profiles.public_table(_joined(tables), measure, "p_holm")

    @checked
    def outcomes(self, max_wrong: float | None = None) -> pd.DataFrame:
        """By system and operator, `complete` too: the percentages `right`, `wrong` and `declined`, with intervals.

        `right_without_evidence` is part of `right`, and `misled` of `wrong`.
        With `max_wrong`, raises as `profile --max-wrong` fails.
        """
        if max_wrong is not None:
            check_wrong(self._views, max_wrong)
        return self._each(lambda view: shares.all_outcomes(view)[shares.PUBLIC_COLUMNS])

    @checked
    def curves(self, measure: str = LOST) -> pd.DataFrame:
        """The profile at every severity, with the share of edges really removed."""
        return self._of_all(
            lambda view: profiles.public_table(profiles.curves(view, measure), measure, "p_holm", "realised")
        )

    @checked
    def slices(self, by: str = slices.PAPER) -> pd.DataFrame:
        """By paper, answers, size, hops, evidence, removed or metadata:COLUMN. The mean of all but the controls."""
        columns = ["slice", "operator", "n", "complete", "delta", "ci_low", "ci_high", "p_holm"]
        return self._each(lambda view: _slices(view, by).reindex(columns=columns))

    def causes(self) -> pd.DataFrame:
        """Losses and gains by cause. For a system and operator, `points` adds up to Δ."""
        return self._of_all(causes.causes)

    def draws(self) -> pd.DataFrame:
        """The profile that each draw alone gives."""
        return self._of_all(lambda view: checks.by_draw(view, view.systems)[checks.DRAW_COLUMNS])

    def placebo(self) -> pd.DataFrame:
        """The placebo (`reorder`) and each operator: Δ, the percentages changed, and the Δ `beyond` the placebo's."""
        return self._each(lambda view: checks.Checks(view).placebo[checks.PLACEBO_COLUMNS])

    @checked
    def reactions(self, operator: str | None = None) -> pd.DataFrame:
        """What each system does once `operator` has removed every gold answer: a `percent` for each `part`."""
        return self._each(lambda view: reactions.reactions(*_under(view, operator)))

    @checked
    def abstention(self, operator: str | None = None) -> pd.DataFrame:
        """How often each system abstains there, `after` the removal and when `complete`. `delta` is the rise."""
        columns = ["system", "n", "complete", "after", "delta", "ci_low", "ci_high", "p_holm"]
        return self._each(lambda view: reactions.abstention(*_under(view, operator))[columns])

    def retrieval(self) -> pd.DataFrame:
        """For systems that say what they retrieved: the `percent` of gold answers found, and lost at each stage."""
        return self._each(retrieval.retrieval)

    def fragility(self) -> pd.DataFrame:
        """For each explained system: of the answers that it gets partly `right`, how many one edge alone breaks.

        `fragility` is that share in percent. It is a lower bound if any are `undecided`, for having untested edges.
        """
        return self._each(lambda view: critical.fragility(_explained(view)).drop(columns="note"))

    def losses(self) -> pd.DataFrame:
        """The explained systems' `losses` by operator and `kind`, and how many of them come down to `one_edge`."""
        return self._each(lambda view: _under_all(_explained(view), critical.loss_kinds))

    @checked
    def critical_facts(self, by: str = critical.FACT, system: str | None = None) -> pd.DataFrame:
        """What costs most `points` over the benchmark when it is missing, the costliest first.

        Args:
            by: "fact" or "relation".
            system: An explained system. By default, what breaks at least two of those that are no controls.
        """
        return self._each(lambda view: _critical_facts(_explained(view), by, system))

    @checked
    def fixes(self, system: str | None = None, operator: str | None = None) -> pd.DataFrame:
        """The facts of an explained snapshot to `add` or `delete`, those that bring back most `points` first.

        `total` is measured, by asking with the fixes so far made, for the first twenty rows or more. Name the `system`
        and the snapshot's `operator` where there are several.
        """
        return self._each(lambda view: fix_lists.chosen_list(view, system, operator))

    @checked
    def figure(self, name: str = "profile", measure: str = LOST) -> Figure:
        """One of the dashboard's plotly figures.

        Args:
            name: profile, curves, operators, outcomes, reactions, slices, causes, checks, retrieval, fragility, losses,
                snapshots or foretold. Of several data sets there is only the first, which has them side by side.
            measure: For the first three, as in `profile`.
        """
        if name not in (known := [*_FINDINGS, *all_findings()]):
            raise unknown_name("figure", name, known)
        view, *others = self._views
        if others and name == "profile":
            return next(
                each for each in datasets.side_by_side(self._views, measure).exhibits if isinstance(each, Chart)
            ).draw()
        if others:
            raise MissDiagError(f"The figure {name!r} shows one data set. Open Results with that one alone.")
        chart = locate_chart(_FINDINGS.get(name, name), view, {}).chart
        if measure != LOST:
            if "measure" not in chart.options:
                raise MissDiagError(f"The figure {name!r} shows only the points lost.")
            chart = locate_chart(_FINDINGS.get(name, name), view, {"measure": measure}).chart
        return chart.draw()

    @checked
    def report(self, out: File, *, brief: bool = False) -> Path:
        """Write what `missdiag report` does, with the file's pins, or its first page alone. Returns the path."""
        (view, *others), out = self._views, Path(out).expanduser()
        refuse_overwrite(out, db := view.study.reader.path)
        document = write_brief(view, others) if brief else write_report(view, read_story(db), others)
        with replacing(out) as stream:
            stream.write(document)
        return out

    def _each(self, table: Table) -> pd.DataFrame:
        """Its rows for each data set. One that has no such table is left out, with the reason, unless none has."""
        tables, refusals = {}, {}
        for view in self._views:
            try:
                tables[view.study.dataset] = table(view)
            except MissDiagError as error:
                refusals[view.study.dataset] = error
        if not tables:
            raise next(iter(refusals.values()))
        for name, refusal in refusals.items():
            notify(f"Left out: {name}. {refusal}")
        if not self._is_list:
            return next(iter(tables.values()))
        rows = _joined([each.assign(dataset=name) for name, each in tables.items()])
        return rows[["dataset", *rows.columns.drop("dataset")]]

    def _of_all(self, table: Table) -> pd.DataFrame:
        return self._each(lambda view: _under_all(view, table))


def _names(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """An empty table would turn the others' numbers into objects."""
    return pd.concat([each for each in tables if len(each)] or tables[:1], ignore_index=True)


def _under_all(view: View, table: Table) -> pd.DataFrame:
    """Its rows under every set of operators."""
    return _joined([table(view), *(table(other) for other in view.others if other.systems)])


def _under(view: View, operator: str | None) -> tuple[View, str]:
    operator = operator or view.study.usual_operator
    return view.under(operator), operator


def _explained(view: View) -> View:
    if not critical.explained_systems(view):
        raise MissDiagError(why_nothing(view))
    return view


def _slices(view: View, by: str) -> pd.DataFrame:
    if by not in (known := slices.dimensions(view.study)):
        raise unknown_name("slice", by, known)
    return slices.slice_table(view, slices.Slicing(by), view.under_test)


def _critical_facts(view: View, by: str, system: str | None) -> pd.DataFrame:
    if by not in critical.NAMES:
        raise unknown_name("subject", by, critical.NAMES)
    if system is not None and system not in critical.explained_systems(view):
        raise unknown_name("explained system", system, critical.explained_systems(view))
    systems = [system] if system else critical.compared_systems(view)
    for sentence in untested(view, systems):
        notify(sentence)
    table = critical.costs(view, by, systems)
    return table[[*critical.NAMES[by], "points", "systems", "questions", "evidence", "tested"]]


@checked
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
    """Test `system` against `baseline`, on the questions that both have finished.

    Args:
        db: The results file. It is only read.
        system: The system to judge.
        baseline: The one to judge it by.
        dataset: Needed if the file holds several.
        baseline_db: The baseline's file, if it is another.
        baseline_dataset: The baseline's data set, if it is another. Questions are paired by id.
        severity: By default 0.3, or the nearest to it.
        metric: By default, exact_f1.
        cohort: "common" or "feasible", as for `Results`.
        max_drop: Raise `MissDiagError` if the score falls or the wrong share rises by more points, or if the
            runs are incomplete or unlike. This looks at every question that both scored, whatever the `cohort`.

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
