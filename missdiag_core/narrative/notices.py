"""What is missing from a view or amiss in its runs. Pages, the report and the terminal say it in the same words."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.unmoved import changes_in, unmoved, without_any_delta
from missdiag_core.analysis.versions import rescore_command
from missdiag_core.analysis.view import View
from missdiag_core.narrative.wording import listed
from missdiag_core.notices import count

_TOLERATED_SHARE = 0.1


@remembered
def omissions(view: View) -> list[str]:
    """The systems that a view leaves out, and the work that its own systems have not done, a sentence each."""
    study, done = view.study, view.study.finished(view.metric, view.severity).sum(1)
    planned = study.removals.planned[study.severities.index(view.severity)].any(1)
    said = _on_stale(view)
    for (system, row), finished in zip(study.systems.iterrows(), done, strict=True):
        troubles = _troubles(row)
        has = f"{system} has {finished:,} of {len(study.instances):,} instances at α = {view.severity:g}"
        if system in view.wanted and system not in (*view.systems, *view.stale):
            said.append(f"Left out: {'; '.join([has, *troubles])}.")
        elif system in view.systems and (troubles or finished < planned.sum()):
            said.append(f"Incomplete: {'; '.join([has, *troubles])}.")
    if not planned.all():
        said.append(f"Not run at α = {view.severity:g}: {(~planned).sum():,} of {len(planned):,} instances.")
    if len(view.systems) > 1 and view.shared.sum() < max(done[study.systems.index.isin(view.systems)]):
        said.append(
            f"Figures rest on the {count(view.shared.sum(), 'instance')} that all the systems shown have finished."
        )
    return said


def _on_stale(view: View) -> list[str]:
    return [
        f"Left out: {listed(name for name in view.stale if view.stale[name] == of)}, with scores from another version "
        f"of {of}. To bring them up to date, run `{rescore_command(view.study)}`."
        for of in dict.fromkeys(view.stale.values())
    ]


def without_folders(text: str, path: Path) -> str:
    """A report or a download gets handed on, and need not carry the sender's folders."""
    return text.replace(shlex.quote(str(path)), shlex.quote(path.name)).replace(str(path), path.name)


def _troubles(system: pd.Series) -> list[str]:
    parts = []
    if system["running"]:
        parts.append(f"unfinished, with {system['answered']:,} of {system['planned']:,} conditions answered")
    if system["failed"]:
        parts.append(f"{count(system['failed'], 'condition')} failed")
    if system["too_long"]:
        parts.append(f"{count(system['too_long'], 'instance')} too long")
    return parts


def run_status(view: View) -> list[str]:
    """How many instances are feasible at the view's severity, and whether any system's work is missing."""
    study = view.study
    at = study.severities.index(view.severity)
    common, planned = study.removals.feasible[at].all(1).sum(), study.removals.planned[at].any(1).sum()
    feasible = f"Feasible for every operator at α = {view.severity:g}: {common:,} of {count(planned, 'instance')}."
    missing = omissions(replace(view, chosen=()))
    return [feasible, *(missing or ["Every system has finished, with no failed condition and no prompt too long."])]


def why_unscored(study: Study) -> list[str]:
    """For a data set that has no score yet: whether its sweep is under way, or what went wrong."""
    errors = study.queries.troubles().drop_duplicates("system").set_index("system")["error"]
    said = []
    for system, row in study.systems.iterrows():
        cause = f" The commonest error: {errors[system]}" if system in errors else ""
        said.append(f"{system}: {'; '.join(_troubles(row)) or 'not scored'}.{cause}")
    if study.systems.empty or study.systems["running"].any():
        lead = "has no scores yet: its sweep is starting, or was stopped early. If it was, run it again to resume."
    else:
        lead = "has no scores, because nothing that was tried succeeded. Mend the cause, and run the sweep again."
    return [f"{study.dataset} {lead}", *said]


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
        if row.unread:
            said.append(
                f"{row.Index}: no model has read the prose in {row.unread:,} of its replies, so they score 0. Run "
                '`missdiag rescore` on this file, with --reader or with the `sweep` extra (pip install ".[sweep]").'
            )
        elif row.unreadable > _TOLERATED_SHARE * row.replies:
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


def unmoved_warnings(changes: pd.DataFrame, families: Mapping[str, str]) -> list[str]:
    """For each system that `families` names, if by `behaviour.changes` no removal ever changed its answers."""
    return [
        f"{row.Index}: its answers never changed under any removal ({count(row.graphs, 'graph')} of "
        f"{count(row.questions, 'question')}), so its Δ of 0 need not mean that it is robust. Check that it reads the "
        "graph that it is given, and no cache or index of its own."
        for row in unmoved(changes, families).itertuples()
    ]


@remembered
def doubts(view: View) -> list[str]:
    """The warnings about how the view's own systems replied, and about a Δ of 0 that shows nothing."""
    systems = view.study.systems.loc[view.systems]
    said = reply_warnings(view.study.replies.loc[view.systems], systems["family"])
    if suspects := without_any_delta(view):
        said += unmoved_warnings(changes_in(view.study), {system: view.family(system) for system in suspects})
    return [*said, *single_edges(view)]


def single_edges(view: View) -> list[str]:
    edges = view.study.instances[["support_edges", "context_edges"]].sum(axis=1)
    if not (single := ((edges <= 1) & view.included.any(1)).sum()):
        return []
    return [
        f"The cohort holds {count(single, 'graph')} of a single edge. The last edge is never removed, so each counts "
        "as no loss for any system. Add context edges, or leave those questions out."
    ]
