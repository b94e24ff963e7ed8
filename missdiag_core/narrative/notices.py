"""What is missing from a view or amiss in its runs. Pages, the report and the terminal say it in the same words."""

from collections.abc import Mapping, Sequence

import pandas as pd

from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View, set_apart
from missdiag_core.notices import count
from missdiag_core.scoring.metrics import metric_named

_TOLERATED_SHARE = 0.1


def left_out(study: Study, metric: str, severity: float, among: Sequence[str] = ()) -> dict[str, str]:
    """For each system that `set_apart` finds: the sentence that says so, with its progress."""
    said = {}
    for system, done in set_apart(study, metric, severity, among).items():
        row = study.systems.loc[system]
        parts = [f"has {done:,} of {len(study.instances):,} instances at α = {severity:g}"]
        if row["running"]:
            parts.append(f"unfinished, with {row['answered']:,} of {row['planned']:,} conditions answered")
        if row["failed"]:
            parts.append(f"{row['failed']:,} conditions failed")
        if row["too_long"]:
            parts.append(f"{row['too_long']:,} too long")
        said[system] = f"Left out: {system} {'; '.join(parts)}."
    return said


def run_status(study: Study, severity: float) -> list[str]:
    """How many instances are feasible at a severity, and which systems are unfinished or had trouble."""
    at = study.severities.index(severity)
    common, planned = study.removals.feasible[at].all(1).sum(), study.removals.planned[at].any(1).sum()
    feasible = [f"{common:,} of {count(planned, 'instance')} are feasible for every operator at α = {severity:g}."]
    if planned < len(study.instances):
        feasible.append(f"Not run at this severity: {count(len(study.instances) - planned, 'more instance')}.")
    systems = study.systems
    troubled = {
        "Unfinished": systems.index[systems["running"]],
        "With failed conditions, which the next run retries": systems.index[systems["failed"] > 0],
        "With instances too long for the model, which are left out whole": systems.index[systems["too_long"] > 0],
    }
    troubles = [f"{wording}: {', '.join(names)}." for wording, names in troubled.items() if len(names)]
    return feasible + (troubles or ["Every system has finished, with no failed condition and no prompt too long."])


def reply_counts(replies: pd.DataFrame) -> list[str]:
    """A line for each system of `Queries.replies`: how its replies ended."""
    return [
        f"{row.Index}: of {row.replies:,} {'reply' if row.replies == 1 else 'replies'}, {row.abstained:,} abstained, "
        f"{row.unreadable:,} {'was' if row.unreadable == 1 else 'were'} unreadable and {row.cut_off:,} cut off."
        for row in replies.itertuples()
    ]


def reply_warnings(replies: pd.DataFrame, families: Mapping[str, str]) -> list[str]:
    """For each system of `Queries.replies` whose scores may tell more of its replies' form than of its knowledge."""
    said = []
    for row in replies.itertuples():
        if row.unreadable > _TOLERATED_SHARE * row.replies:
            said.append(
                f"{row.Index}: {row.unreadable / row.replies:.0%} of its replies were unreadable "
                f"({row.unreadable:,} of {row.replies:,}), so its scores partly measure its way with formats. "
                "The Instance page shows them."
            )
        # A control is meant to have no answer at times.
        if row.empty > _TOLERATED_SHARE * row.complete and families[row.Index] != "control":
            said.append(
                f"{row.Index}: its answer is empty on {row.empty / row.complete:.0%} of the complete graphs "
                f"({row.empty:,} of {row.complete:,}). It has nothing to lose there, which makes its Δ look small."
            )
    return said


def doubts(view: View) -> list[str]:
    """The warnings about how the view's own systems replied and were scored."""
    systems = view.study.systems.loc[view.systems]
    said = reply_warnings(view.study.replies.loc[view.systems], systems["family"])
    if metric_named(view.metric).semantic and systems["rules"].nunique() > 1:
        said.append(
            "These systems were scored by different versions of the rules of semantic matching. `missdiag rescore` "
            "puts them on a par."
        )
    return said
