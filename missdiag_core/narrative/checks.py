"""What the draws, the placebo and masked names show, in sentences."""

from collections.abc import Mapping

import pandas as pd

from missdiag_core.analysis.checks import Checks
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


def over_draws(draws: Mapping[str, int], in_full: bool = False) -> str:
    """To follow what is said of the systems' figures; empty if each has one draw. `in_full` shortens no list."""
    fewest, *more = sorted(set(draws.values())) or [1]
    if not more:
        return f", over {fewest} draws" if fewest > 1 else ""

    def who(number: int) -> str:
        names = [system for system, own in draws.items() if own == number]
        if len(names) == 1 or (in_full and number > fewest):
            return listed(names, len(names))
        return "the others" if number == fewest else count(len(names), "system")

    most, *rest = [*reversed(more), fewest]
    parts = [f"{most} draws for {who(most)}", *(f"{number} for {who(number)}" for number in rest)]
    return f", over {'; '.join(parts) if in_full else listed(parts, len(parts))}"


def how_draws_count(view: View) -> list[str]:
    """For wherever instances are counted or sorted by what a removal did."""
    if view.most_draws == 1:
        return []
    return [
        "A system's δ is the mean over its draws, and points and percentages weigh them alike. An instance is counted "
        "wherever any of those draws belongs, and its evidence state is the gravest of them."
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
    if draws := over_draws(view.draws, in_full=True):
        said.append(f"Each instance's perturbed score is its mean{draws.removeprefix(',')}.")
    return said


def on_spread(checks: Checks) -> list[str]:
    """The widest range between draws, and the cells on which single draws disagree."""
    view = checks.view
    if not checks.repeated or (cells := checks.spread[checks.spread["system"].isin(view.under_test)]).empty:
        return []
    widest = cells.loc[(cells["highest"] - cells["lowest"]).idxmax()]
    if widest["highest"] == widest["lowest"]:
        return [f"All draws give the same Δ in every cell{_scope(view)}."]
    said = [
        f"Δ varies most{_scope(view)} for {widest['system']} under {title_of(widest['operator'])}: from "
        f"{points(widest['lowest'])} to {points(widest['highest'])} points over its {widest['draws']} draws."
    ]
    if len(unsure := cells[cells["distinct"].between(1, cells["draws"] - 1)]):
        names = (f"{row.system} under {title_of(row.operator)}" for row in unsure.itertuples())
        said.append(f"One draw alone tells Δ from zero, and another does not, for {listed(names)}.")
    return said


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
    if lacking := [system for system in view.systems if system not in checks.placebo_draws]:
        said.append(f"The placebo is missing or unfinished for {listed(lacking)}. Run with --placebo to add it.")
    if checks.placebo_draws:
        if fewer := [system for system, orders in checks.placebo_draws.items() if orders < view.draws[system]]:
            said.append(f"The placebo has fewer draws than the operators for {listed(fewer)}.")
        if (size := checks.placebo["n"].max()) < (cohort := view.included.any(1).sum()):
            said.append(f"The placebo, and each Δ beside it, rests on {size:,} of the {cohort:,} instances.")
    return said


def _scope(view: View) -> str:
    return " (controls aside)" if len(view.under_test) < len(view.systems) else ""
