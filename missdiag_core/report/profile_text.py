"""The profile, for a terminal or a pipe."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich.cells import cell_len

from missdiag_core.analysis.profiles import PUBLIC_COLUMNS, profile
from missdiag_core.analysis.study import open_study
from missdiag_core.analysis.view import View, choose_view, default_severity
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.narrative import notices
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.notices import notify
from missdiag_core.report import tables, tabulate
from missdiag_core.report.cells import cell_rows, one_line

FORMATS = ("table", "json", *tables.FORMATS)


def write_profile(view: View, file_format: str = "table") -> str:
    if file_format not in FORMATS:
        raise unknown_name("format", file_format, FORMATS)
    table = profile(view)
    if file_format == "json":
        rows = table[PUBLIC_COLUMNS].to_dict("records")
        return (
            json.dumps(
                [{key: None if pd.isna(value) else value for key, value in row.items()} for row in rows], indent=1
            )
            + "\n"
        )
    if file_format == "csv":
        return tables.to_csv(table[PUBLIC_COLUMNS])
    if table.empty:
        return ""
    if file_format != "table":
        return tables.FORMATS[file_format].write(tabulate.profile_table(table), Stamp.of(view))
    heading = f"{view.study.dataset}: Δ in points of {view.title} at α = {view.severity:g}, {view.cohort} cohort."
    return (
        f"{heading}\nPositive is a loss; paired 95% intervals in brackets.\n\n{_aligned(tabulate.profile_table(table))}"
    )


def _aligned(table: pd.DataFrame) -> str:
    """Never cut or wrapped, however narrow the terminal: half a number is worse than a long line."""
    table = table.drop(columns="Family")
    texts = [[one_line(cell, marked=False) for cell in cells] for cells in cell_rows(table)]
    rows = [[text if text.isprintable() else repr(text) for text in row] for row in [list(table.columns), *texts]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    right = [is_numeric_dtype(kind) for kind in table.dtypes]

    def padded(cell: str, width: int, to_right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if to_right else cell + gap

    return "".join("  ".join(map(padded, row, widths, right)).rstrip() + "\n" for row in rows)


def open_view(
    db: Path, dataset: str | None, systems: Sequence[str], metric: str | None, severity: float | None, cohort: str
) -> View:
    """The view of a user's choices, after telling them what it leaves out and which systems are in doubt."""
    study = open_study(db, dataset)
    if not study.metrics or not study.severities:
        raise MissDiagError(f"{db}: " + "\n  ".join(notices.why_unscored(study)))
    view = choose_view(study, systems, metric, severity, cohort)
    for sentence in [*notices.omissions(view), *(f"Warning: {doubt}" for doubt in notices.doubts(view))]:
        notify(sentence)
    if view.systems and not view.included.any():
        notify("No instance is in this cohort. Try `missdiag profile --cohort feasible`, or fewer systems.")
    return view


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
    for sentence in notices.omissions(view):
        notify(sentence)
    sys.stdout.write(write_profile(view))
