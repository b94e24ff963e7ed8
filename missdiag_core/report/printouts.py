"""What `profile`, `compare` and the end of a run print: for a terminal, or for a pipe."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from missdiag_core.errors import unknown_name
from missdiag_core.findings import all_findings, datasets
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.compare.remedies import on_trade
from missdiag_core.findings.compare.sections import both_table, shares_table
from missdiag_core.findings.compare.words import on_pair, scope, stamp_of
from missdiag_core.findings.doubts import single_edges
from missdiag_core.findings.outcomes.sections import SHARES_LAYOUT
from missdiag_core.findings.profile.numbers import public_table
from missdiag_core.findings.profile.sections import left_out_operators, profile_stamp, profile_table, profiles_table
from missdiag_core.findings.provenance import operator_meanings
from missdiag_core.notices import notify
from missdiag_core.render import downloads
from missdiag_core.render.terminal import section_text
from missdiag_core.sections.cells import COMPLETE_ALL, COMPLETE_ALL_KEY, operator_columns
from missdiag_core.sections.section import Options, Section, Table
from missdiag_core.sections.stamp import Stamp, extent, omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import View, default_severity, usual_study
from missdiag_core.wording import LOST, MEASURES

FORMATS = ("table", "json", *downloads.FORMATS)
RECORDS = {"json": downloads.to_json, "csv": downloads.to_csv}
"""The formats for programs, which keep the identifiers."""
_DIFFERENCES_KEY = (
    "Differences are the first minus the baseline, in points. A positive Δ difference means that it loses more."
)


def write_profiles(views: Sequence[View], file_format: str = "table", measure: str = LOST) -> str:
    """The profiles of `views`, which differ in their data sets, under every operator.

    A terminal has the data sets one below the other, and a document side by side.
    """
    if file_format not in FORMATS:
        raise unknown_name("format", file_format, FORMATS)
    if file_format in RECORDS:
        return RECORDS[file_format](public_table(datasets.profiles(views, measure), measure))
    if len(views) > 1 and file_format != "table":
        return _written([Section(exhibits=[datasets.best_table(views, measure)])], file_format)
    sets = datasets.by_operators(views, measure)
    sections = [_profile_section(same, table, measure, file_format) for same, table in sets if len(table)]
    if file_format == "table" and sections and len(views) == 1 and measure == LOST:
        shown = (each for each in all_findings().values() if each.in_terminal)
        findings = (each for each in shown if views[0].included.any() or not each.needs_cohort)
        sections += [section for finding in findings for section in finding.sections(views[0], Options())]
    return _written(sections, file_format)


def _written(sections: Sequence[Section], file_format: str) -> str:
    if file_format == "table":
        return "\n".join(filter(None, map(section_text, sections)))
    tables = (each for section in sections for each in section.exhibits if isinstance(each, Table))
    return "\n".join(downloads.FORMATS[file_format].write(table.frame, table.stamp) for table in tables)


def _profile_section(views: Sequence[View], table: pd.DataFrame, measure: str, file_format: str) -> Section:
    view = views[0]
    if len(views) == 1:
        shown, stamp = profile_table(table, measure), profile_stamp(view, measure)
    else:
        names = ", ".join(each.study.dataset for each in views)
        shown, stamp = profiles_table(table, measure), Stamp.of(view, dataset=names)
    if file_format == "table":
        # In a terminal, operators keep the names that --operator takes.
        shown = shown.rename(columns=operator_columns(view.study.operators, measure))
    what, key = f"Δ in points of {view.title}", "Positive is a loss; paired 95% intervals in brackets."
    if measure != LOST:
        what, key = MEASURES[measure].of(view.title), "95% intervals in brackets."
    heading = f"{stamp.dataset}: {what}{view.at_severity}, {view.cohort} cohort"
    lines = [f"{heading}, {extent(view)}."] if len(views) == 1 else [f"{heading}.", _extents(views)]
    lines += [key] if view.study.is_paper else [f"{operator_meanings([view])} {key}"]
    lines += [COMPLETE_ALL_KEY] if COMPLETE_ALL in shown else []
    return Section(about="\n".join(lines), exhibits=[Table("profile", shown, stamp)])


def _extents(views: Sequence[View]) -> str:
    return " ".join(f"{view.study.dataset}: {extent(view)}." for view in views)


def write_comparison(pair: Pair, file_format: str = "table") -> str:
    """Under every operator that both were run under."""
    if file_format not in FORMATS:
        raise unknown_name("format", file_format, FORMATS)
    if file_format in RECORDS:
        return RECORDS[file_format](comparison.public_table(pair))
    return _written([_comparison_section(each) for each in (pair, *pair.others)], file_format)


def _comparison_section(pair: Pair) -> Section:
    scores, deltas = comparison.score_differences(pair), comparison.delta_differences(pair)
    table = Table("comparison", both_table(scores, deltas), stamp_of(pair, _DIFFERENCES_KEY))
    about, said = f"{scope(pair)}\n{_DIFFERENCES_KEY}\n{SHARES_LAYOUT}", [*on_trade(pair), *on_pair(pair)]
    return Section(about=about, finding=said, exhibits=[table, shares_table(pair)])


def print_profile(
    path: Path, dataset: str, systems: Sequence[str], metrics: Sequence[str], severities: Sequence[float]
) -> None:
    """The profile with which a run ends: of its own systems, under one of its own metrics and severities."""
    study = open_study(path, dataset)
    if not (metric := next((name for name in study.metrics if name in metrics), None)):
        return
    stored = tuple(system for system in systems if system in study.systems.index)
    study = usual_study(study, stored, wanted := default_severity(severities))
    view = View(
        study, (), metric, wanted if wanted in study.severities else default_severity(study.severities), among=stored
    )
    if not (study.is_paper and view.included.any()):
        view = replace(view, cohort="feasible")
    for sentence in [*omissions(view), *left_out_operators(view), *(f"Warning: {each}" for each in single_edges(view))]:
        notify(sentence)
    sys.stdout.write(write_profiles([view]))


def without_scores(path: Path, dataset: str, systems: Sequence[str], metric: str) -> list[str]:
    """Those of a run's systems that have no instance to show."""
    study = open_study(path, dataset)
    if metric not in study.metrics:
        return list(systems)
    scored = study.systems.index[pd.notna(study.scores(metric).complete).any(axis=1)]
    return [system for system in systems if system not in scored]
