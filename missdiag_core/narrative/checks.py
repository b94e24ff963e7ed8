"""What the draws, the placebo and masked names show, in sentences."""

import pandas as pd

from missdiag_core.analysis.checks import Checks
from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.view import View
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points, with_interval
from missdiag_core.notices import count
from missdiag_core.protocol.placebo import REORDER

SPREAD_KEY = "Each draw removes other edges from the same questions. The spread shows how much of a Δ is that choice."
PLACEBO_KEY = (
    "The placebo removes nothing and gives the edges in another order. “Beyond placebo” is an operator's Δ minus the "
    "placebo's, question by question."
)


@remembered
def unused_draws(view: View) -> list[str]:
    """Says so if the file has draws that the view's figures leave out."""
    study = view.study
    at = study.severities.index(view.severity)
    stored = study.draw_removals.planned[:, at].any((1, 2)).sum()
    done = dict(zip(study.systems.index, study.draws_done[at], strict=True))
    behind = [system for system in view.wanted if done.get(system) == view.draws]
    if view.draws >= stored or not (behind or view.draws == view.most_draws):
        return []
    rest = f"Figures at α = {view.severity:g} rest on {view.draws} of {stored} draws, the same for every system"
    if view.draws == view.most_draws:
        return [f"{rest}: what they are compared with has no more."]
    who = f"{listed(behind)} {'has' if len(behind) == 1 else 'have'}"
    ahead = [system for system in view.wanted if done[system] > view.draws]
    instead = f", or choose only {listed(ahead)}" if ahead else ""
    return [f"{rest}: {who} finished no more. Run with --draws {stored} for all{instead}."]


def how_draws_count(view: View) -> list[str]:
    """For wherever instances are counted or sorted by what a removal did."""
    if view.draws == 1:
        return []
    return [
        f"δ is the mean over {view.draws} draws, and points and percentages weigh them alike. An instance is counted "
        "wherever any of its draws belongs, and its evidence state is the gravest of them."
    ]


def protocol_sentences(view: View) -> list[str]:
    """What the protocol's paragraph adds for these options."""
    said, study = [], view.study
    if study.protocol.get("mask_names"):
        left_out = count(study.about.get("not_masked", 0), "row")
        said.append(
            f"Entities' names were replaced with names that mean nothing, which left out {left_out} whose question "
            "does not name its sources."
        )
    if view.draws > 1:
        said.append(f"Each instance's perturbed score is its mean over {view.draws} draws of the removal.")
    return said


def on_spread(checks: Checks) -> list[str]:
    """The widest range between draws, and the cells on which single draws disagree."""
    view = checks.repeated
    if view.draws == 1 or (cells := checks.spread[checks.spread["system"].isin(view.under_test)]).empty:
        return []
    widest = cells.loc[(cells["highest"] - cells["lowest"]).idxmax()]
    if widest["highest"] == widest["lowest"]:
        return [f"All {view.draws} draws give the same Δ in every cell{_scope(view)}."]
    said = [
        f"Over {view.draws} draws, Δ varies most{_scope(view)} for {widest['system']} under "
        f"{title_of(widest['operator'])}: from {points(widest['lowest'])} to {points(widest['highest'])} points."
    ]
    if len(unsure := cells[cells["distinct"].between(1, view.draws - 1)]):
        names = (f"{row.system} under {title_of(row.operator)}" for row in unsure.itertuples())
        said.append(f"One draw alone tells Δ from zero, and another does not, for {listed(names)}.")
    return said


def spread_gaps(checks: Checks) -> list[str]:
    """Says so if the spread is of only some of the view's systems."""
    view, repeated = checks.view, checks.repeated
    if repeated.draws == view.draws:
        return []
    have = "has" if len(repeated.systems) == 1 else "have"
    return [
        f"Only {listed(repeated.systems)} {have} several draws. The spread is over {repeated.draws} of them, while "
        "the profile rests on draw 0 of every system."
    ]


def on_placebo(checks: Checks) -> list[str]:
    """What the order alone changes, and which operators were tested against that and could not be told from it."""
    cells = checks.placebo[checks.placebo["system"].isin(checks.view.under_test)].dropna(subset="delta")
    if cells.empty:
        return []
    own, operators = cells[cells["operator"] == REORDER], cells[cells["operator"] != REORDER]
    moved, said = own[own["answers_changed"] > 0], []
    if len(moved):
        most = moved.sort_values(["scores_changed", "answers_changed"]).iloc[-1]
        among = f", the most of {len(own)} systems" if len(own) > 1 else ""
        said.append(
            f"With nothing removed, another order of the edges changes {points(most['scores_changed'])}% of the scores "
            f"of {most['system']}{among}, and {points(most['answers_changed'])}% of its answers. Its placebo Δ is "
            f"{with_interval(most)}."
        )
        if shifted := moved.loc[moved["distinct"], "system"].tolist():
            said.append(f"The placebo's own Δ can be told from zero for {listed(shifted)}.")
    if blind := own.loc[own["answers_changed"] == 0, "system"].tolist():
        said.append(
            f"The order changed no answer of {listed(blind)}. A system that sorts or indexes the edges never sees it, "
            "so this rules out no other noise."
        )
    return said + _against_placebo(operators[operators["system"].isin(moved["system"])])


def _against_placebo(cells: pd.DataFrame) -> list[str]:
    tested, said = cells.dropna(subset="p_holm"), []
    alike: dict[str, list[str]] = {}
    for operator, rows in tested[~tested["distinct"]].groupby("operator", sort=False):
        alike.setdefault(listed(rows["system"]), []).append(title_of(str(operator)))
    for systems, operators in alike.items():
        said.append(f"For {systems}, the Δ under {listed(operators)} cannot be told from the placebo.")
    if len(tested) < len(cells):
        said.append(f"{count(len(cells) - len(tested), 'cell')} had too few instances for a test against the placebo.")
    elif len(tested) and not alike:
        said.append(f"For {listed(tested['system'].unique())}, every operator's Δ can be told from the placebo's.")
    return said


def placebo_gaps(checks: Checks) -> list[str]:
    """What the placebo's figures leave out of the view."""
    view, said = checks.view, []
    if not view.study.has_placebo or not view.included.any():
        return []
    if lacking := [system for system in view.systems if system not in checks.placebo_systems]:
        said.append(f"The placebo is missing or unfinished for {listed(lacking)}. Run with --placebo to add it.")
    if checks.placebo_systems:
        if checks.placebo_draws < view.draws:
            said.append(
                f"The placebo rests on {checks.placebo_draws} of {view.draws} draws, which all its systems have."
            )
        if (size := checks.placebo["n"].max()) < (cohort := view.included.any(1).sum()):
            said.append(f"The placebo, and each Δ beside it, rests on {size:,} of the {cohort:,} instances.")
    return said


def _scope(view: View) -> str:
    return " (controls aside)" if len(view.under_test) < len(view.systems) else ""
