"""A comparison, for a terminal or a pipe."""

from pathlib import Path

from missdiag_core.analysis import comparison
from missdiag_core.analysis.pairing import Pair
from missdiag_core.analysis.view import choose_view
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.narrative import notices
from missdiag_core.narrative.comparison import caveats, findings, scope, stamp_of
from missdiag_core.notices import notify
from missdiag_core.report import tables
from missdiag_core.report.pair_tables import both_table
from missdiag_core.report.profile_text import FORMATS, RECORDS, aligned, scored_study, shared_choices
from missdiag_core.store.reader import Reader

_KEY = "Differences are the first minus the baseline, in points. A positive Δ difference means that it loses more."


def open_pair(
    db: Path,
    system: str,
    baseline: str,
    *,
    dataset: str | None,
    baseline_db: Path | None,
    baseline_dataset: str | None,
    severity: float | None,
    metric: str | None,
    cohort: str,
    for_gate: bool,
) -> Pair:
    """The pair of a user's choices, after telling them what it leaves out and how its data sets differ."""
    study = other = scored_study(db, dataset)
    if baseline_db or baseline_dataset:
        path = baseline_db or db
        other = scored_study(path, baseline_dataset or _counterpart(path, study.dataset))
    # A run that leaves out the usual metric or severity must not thereby choose what it is judged on.
    deciding = [other] if for_gate else [study, other]
    view = choose_view(study, [system], *shared_choices(deciding, metric, severity), cohort)
    pair = Pair.of(view, system, baseline, other)
    doubts = dict.fromkeys(
        f"Warning: {doubt}" for view in (pair.together, pair.second) for doubt in notices.doubts(view)
    )
    for sentence in [*caveats(pair), *doubts]:
        notify(sentence)
    return pair


def _counterpart(path: Path, dataset: str) -> str | None:
    """The data set of that name in the baseline's file, or else its only one."""
    if dataset in (names := Reader(path).datasets()):
        return dataset
    if len(names) > 1:
        raise MissDiagError(f"{path}: has no {dataset!r}. Choose one with --baseline-dataset: {', '.join(names)}.")
    return None


def write_comparison(pair: Pair, file_format: str = "table") -> str:
    if file_format not in FORMATS:
        raise unknown_name("format", file_format, FORMATS)
    if file_format in RECORDS:
        return RECORDS[file_format](comparison.public_table(pair))
    scores, deltas = comparison.score_differences(pair), comparison.delta_differences(pair)
    table = both_table(scores, deltas)
    if file_format != "table":
        return tables.FORMATS[file_format].write(table, stamp_of(pair, _KEY))
    said = "".join(f"{paragraph}\n" for paragraph in findings(pair, scores, deltas))
    return f"{scope(pair)}\n{_KEY}\n\n{aligned(table)}\n{said}"
