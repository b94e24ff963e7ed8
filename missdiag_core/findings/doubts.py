"""Whether a run's scores mean what they seem to: how its replies ended, and a Δ of 0 that shows nothing."""

from collections.abc import Mapping

import pandas as pd

from missdiag_core.notices import count
from missdiag_core.sections.stamp import troubles_of
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store import behaviour

FEWEST_GRAPHS, FEWEST_QUESTIONS = 20, 5
_TOLERATED_SHARE = 0.1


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
    if not (view.study.is_paper and (single := ((edges <= 1) & view.included.any(1)).sum())):
        return []
    return [
        f"The cohort holds {count(single, 'graph')} of a single edge. The last edge is never removed, so each counts "
        "as no loss for any system. Add context edges, or leave those questions out."
    ]


def why_unscored(study: Study) -> list[str]:
    """For a data set that has no score yet: whether its sweep is under way, or what went wrong."""
    errors = study.queries.troubles().drop_duplicates("system").set_index("system")["error"]
    said = []
    for system, row in study.systems.iterrows():
        cause = f" The commonest error: {errors[system]}" if system in errors else ""
        said.append(f"{system}: {'; '.join(troubles_of(row)) or 'not scored'}.{cause}")
    if study.systems.empty or study.systems["running"].any():
        lead = "has no scores yet: its sweep is starting, or was stopped early. If it was, run it again to resume."
    else:
        lead = "has no scores, because nothing that was tried succeeded. Mend the cause, and run the sweep again."
    return [f"{study.dataset} {lead}", *said]


# Replies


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


# Answers that no removal changes. Their Δ of 0 looks like robustness, and is more likely a wiring fault.


def without_any_delta(view: View) -> list[str]:
    """The systems under test whose scores never move in the view. The others' answers plainly change."""
    return [system for system in view.under_test if not (abs(view.delta[view.systems.index(system)]) > 0).any()]


@remembered
def changes_in(study: Study) -> pd.DataFrame:
    """`behaviour.changes` for the study's data set."""
    return behaviour.changes(study.reader, study.dataset)


def unmoved(changes: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    """The rows of `changes` for those systems of `families` that gave answers, and kept them through enough removals.

    Controls are left out, since they are meant not to read the graph or not to understand it.
    """
    rows = changes.loc[[name for name, family in families.items() if family != "control" and name in changes.index]]
    can_tell = (rows["graphs"] >= FEWEST_GRAPHS) & (rows["questions"] >= FEWEST_QUESTIONS)
    return rows[can_tell & (rows["answered"] > 0) & (rows["changed"] == 0)]


def unmoved_warnings(changes: pd.DataFrame, families: Mapping[str, str]) -> list[str]:
    """For each system that `families` names, if by `behaviour.changes` no removal ever changed its answers."""
    return [
        f"{row.Index}: its answers never changed under any removal ({count(row.graphs, 'graph')} of "
        f"{count(row.questions, 'question')}), so its Δ of 0 need not mean that it is robust. Check that it reads the "
        "graph that it is given, and no cache or index of its own."
        for row in unmoved(changes, families).itertuples()
    ]
