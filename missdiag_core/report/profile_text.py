"""The profile, for a terminal or a pipe."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich.cells import cell_len

from missdiag_core.analysis.profiles import LOST, profile, public_table
from missdiag_core.analysis.statistics import with_holm
from missdiag_core.analysis.study import Study, open_study
from missdiag_core.analysis.versions import require_same_scoring
from missdiag_core.analysis.view import View, choose_view, default_metric, default_severity
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.narrative import notices
from missdiag_core.narrative.checks import over_draws
from missdiag_core.narrative.glossary import COMPLETE_ALL, COMPLETE_ALL_KEY, MEASURES
from missdiag_core.narrative.provenance import size
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.notices import notify
from missdiag_core.report import checks, tables, tabulate
from missdiag_core.report.cells import cell_rows, one_line
from missdiag_core.report.charts import profile_stamp

FORMATS = ("table", "json", *tables.FORMATS)
RECORDS = {"json": tables.to_json, "csv": tables.to_csv}
"""The formats for programs, which keep the identifiers."""


def write_profile(view: View, file_format: str = "table") -> str:
    return write_profiles([view], file_format)


def write_profiles(views: Sequence[View], file_format: str = "table", measure: str = LOST) -> str:
    """One table of all the `views`, which differ in their data sets. Holm's correction is over all its cells."""
    if file_format not in FORMATS:
        raise unknown_name("format", file_format, FORMATS)
    table, view = with_holm(pd.concat([profile(each, measure) for each in views], ignore_index=True)), views[0]
    if file_format in RECORDS:
        return RECORDS[file_format](public_table(table, measure))
    if table.empty:
        return ""
    if len(views) == 1:
        shown, stamp = tabulate.profile_table(table, measure), profile_stamp(view, measure)
    else:
        shown, stamp = tabulate.profiles_table(table, measure), _stamp_of_several(views, measure)
    if file_format != "table":
        return tables.FORMATS[file_format].write(shown, stamp)
    what, key = f"Δ in points of {view.title}", "Positive is a loss; paired 95% intervals in brackets."
    if measure != LOST:
        what, key = MEASURES[measure].of(view.title), "95% intervals in brackets."
    scope = f"{stamp.dataset}: {what} at α = {view.severity:g}, {view.cohort} cohort"
    heading = f"{scope}, {_extent(view)}." if len(views) == 1 else f"{scope}.\n{_extents(views)}"
    of_all = f"{COMPLETE_ALL_KEY}\n" if COMPLETE_ALL in shown else ""
    text = f"{heading}\n{key}\n{of_all}\n{aligned(shown.drop(columns='Family', errors='ignore'))}"
    return text + (checks.terminal_text(view, aligned) if len(views) == 1 and measure == LOST else "")


def _extent(view: View) -> str:
    return size(view) + over_draws(view.draws)


def _extents(views: Sequence[View]) -> str:
    return " ".join(f"{view.study.dataset}: {_extent(view)}." for view in views)


def _stamp_of_several(views: Sequence[View], measure: str) -> Stamp:
    notes = tuple(f"{view.study.dataset}: {note}" for view in views for note in Stamp.of(view).notes)
    names = ", ".join(view.study.dataset for view in views)
    return Stamp.measuring(views[0], measure, dataset=names, systems=(), notes=notes, figures=_extents(views))


def aligned(table: pd.DataFrame) -> str:
    """Never cut or wrapped, however narrow the terminal: half a number is worse than a long line."""
    texts = [[one_line(cell, marked=False) for cell in cells] for cells in cell_rows(table)]
    rows = [[text if text.isprintable() else repr(text) for text in row] for row in [list(table.columns), *texts]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    right = [is_numeric_dtype(kind) for kind in table.dtypes]

    def padded(cell: str, width: int, to_right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if to_right else cell + gap

    return "".join("  ".join(map(padded, row, widths, right)).rstrip() + "\n" for row in rows)


def scored_study(db: Path, dataset: str | None) -> Study:
    """Raises, and says why, if it has no scores."""
    study = open_study(db, dataset)
    if not study.metrics or not study.severities:
        raise MissDiagError(f"{db}: " + "\n  ".join(notices.why_unscored(study)))
    return study


def shared_choices(studies: Sequence[Study], metric: str | None, severity: float | None) -> tuple[str, float]:
    """The user's metric and severity; by default, the usual ones among those that all the `studies` have."""
    first = studies[0]
    metrics = [name for name in (default_metric(first), *first.metrics) if all(name in s.metrics for s in studies)]
    severities = [value for value in first.severities if all(value in study.severities for study in studies)]
    if severity is None:
        severity = default_severity(severities or first.severities)
    return metric or next(iter(metrics), default_metric(first)), severity


def open_view(
    db: Path, dataset: str | None, systems: Sequence[str], metric: str | None, severity: float | None, cohort: str
) -> View:
    """The view of a user's choices, after telling them what it leaves out and which systems are in doubt."""
    return open_views(db, [dataset], systems, metric, severity, cohort)[0]


def open_views(
    db: Path,
    datasets: Sequence[str | None],
    systems: Sequence[str],
    metric: str | None,
    severity: float | None,
    cohort: str,
) -> list[View]:
    """As `open_view`, for each data set, under one metric and severity. A system need not be in them all."""
    studies = [scored_study(db, dataset) for dataset in dict.fromkeys(datasets)]
    known = dict.fromkeys(system for study in studies for system in study.systems.index)
    for system in systems:
        if system not in known:
            raise unknown_name("system", system, known)
    views, choices = [], shared_choices(studies, metric, severity)
    for study in studies:
        own = [system for system in systems if system in study.systems.index]
        said = [f"Left out: {system}, which was not run on it." for system in systems if system not in own]
        if own or not systems:
            views.append(view := choose_view(study, own, *choices, cohort))
            said += [*notices.omissions(view), *(f"Warning: {doubt}" for doubt in notices.doubts(view))]
            if view.systems and not view.included.any():
                said.append(
                    "No instance is in this cohort. Try `missdiag profile --cohort feasible`, or fewer systems."
                )
        for sentence in said:
            notify(f"{study.dataset}: {sentence}" if len(studies) > 1 else sentence)
    require_same_scoring([(view.study, view.systems) for view in views], choices[0])
    return views


def print_profile(
    path: Path, dataset: str, systems: Sequence[str], metrics: Sequence[str], severities: Sequence[float]
) -> None:
    """The profile with which a run ends: of its own systems, under one of its own metrics and severities."""
    study = open_study(path, dataset)
    if not (metric := next((name for name in study.metrics if name in metrics), None)):
        return
    stored = tuple(system for system in systems if system in study.systems.index)
    view = View(study, (), metric, default_severity(severities), among=stored)
    if not view.included.any():
        view = replace(view, cohort="feasible")
    for sentence in [*notices.omissions(view), *(f"Warning: {each}" for each in notices.single_edges(view))]:
        notify(sentence)
    sys.stdout.write(write_profile(view))


def without_scores(path: Path, dataset: str, systems: Sequence[str], metric: str) -> list[str]:
    """Those of a run's systems that have no instance to show."""
    study = open_study(path, dataset)
    if metric not in study.metrics:
        return list(systems)
    scored = study.systems.index[pd.notna(study.scores(metric).complete).any(axis=1)]
    return [system for system in systems if system not in scored]
