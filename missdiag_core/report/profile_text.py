"""The profile, for a terminal or a pipe."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.cells import cell_len

from missdiag_core.analysis.profiles import PUBLIC_COLUMNS, profile
from missdiag_core.analysis.study import open_study
from missdiag_core.analysis.view import View, choose_view, default_severity
from missdiag_core.errors import unknown_name
from missdiag_core.narrative import notices
from missdiag_core.notices import notify
from missdiag_core.report import tables, tabulate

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
        return tables.FORMATS[file_format].write(tabulate.profile_table(table))
    heading = f"{view.study.dataset}: Δ in points of {view.title} at α = {view.severity:g}, {view.cohort} cohort."
    return (
        f"{heading}\nPositive is a loss; paired 95% intervals in brackets.\n\n{_aligned(tabulate.profile_table(table))}"
    )


def _aligned(table: pd.DataFrame) -> str:
    """Never cut or wrapped, however narrow the terminal: half a number is worse than a long line."""
    rows = [
        [cell if cell.isprintable() else repr(cell) for cell in row]
        for row in [list(table.columns), *tables.text_rows(table)]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if right else cell + gap

    return "".join("  ".join(map(padded, row, widths, tables.right_aligned(table))).rstrip() + "\n" for row in rows)


def explain_selection(view: View) -> None:
    """Say which systems a view leaves out, which it has doubts about, and why it is empty if it is."""
    for system, sentence in notices.left_out(view.study, view.metric, view.severity).items():
        if system not in view.systems:
            notify(sentence)
    for warning in notices.doubts(view):
        notify(f"Warning: {warning}")
    if view.systems and not view.included.any():
        notify("No instance is in this cohort. Try `missdiag profile --cohort feasible`, or fewer systems.")


def print_profile(
    path: Path, dataset: str, systems: Sequence[str], metrics: Sequence[str], severities: Sequence[float]
) -> None:
    """The profile with which a run ends: of its own systems, under one of its own metrics and severities."""
    study = open_study(path, dataset)
    if metric := next((name for name in study.metrics if name in metrics), None):
        severity = default_severity(severities)
        systems = [system for system in systems if system in study.systems.index]
        apart = notices.left_out(study, metric, severity, systems)
        for sentence in apart.values():
            notify(sentence)
        if chosen := [system for system in systems if system not in apart]:
            view = choose_view(study, chosen, metric, severity)
            sys.stdout.write(
                write_profile(view if view.included.any() else choose_view(study, chosen, metric, severity, "feasible"))
            )
