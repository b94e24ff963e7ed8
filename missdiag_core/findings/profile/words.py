"""What a profile says. Who is first is said only where a test bears it out, and otherwise with those that are level."""

from collections.abc import Callable

import pandas as pd

from missdiag_core.notices import count
from missdiag_core.stats import ranking
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.ranking import Key, Lead
from missdiag_core.stats.statistics import FEWEST_GROUPS, LEVEL, NOTHING_RIGHT, TOO_FEW, estimate_change
from missdiag_core.stats.view import View
from missdiag_core.wording import KEPT, LEFT, LOST, listed, points, title_of, with_interval


def on_profile(view: View, profile: pd.DataFrame, measure: str = LOST) -> list[str]:
    """From the `profile` of a view in that `measure`."""
    cells = profile[profile["system"].isin(view.under_test) & (profile["n"] > 0)]
    if cells.empty:
        return ["No instance is in this cohort. Try the feasible cohort, or fewer systems."]
    if (cells["note"] == TOO_FEW).all():
        return [
            f"The evidence is too thin to say anything: {count(cells['n'].max(), 'instance')}, where an interval needs "
            f"{FEWEST_GROUPS} independent instances or groups."
        ]
    if measure != LOST:
        return on_afterwards(view, cells, measure)
    said = [on_worst(view, cells)]
    helped = cells[cells["distinct"] & (cells["delta"] < 0)].sort_values("delta")
    if len(helped):
        gains = (
            f"{row.system} gains {points(-row.delta)} under {title_of(row.operator)}" for row in helped.itertuples()
        )
        said.append(f"A removal can help: {listed(gains)}.")
    elif (best := cells.loc[cells["delta"].idxmin()])["delta"] < 0:
        said.append(
            f"No removal clearly helps. The largest gain, {points(-best['delta'])} points for {best['system']} under "
            f"{title_of(best['operator'])}, may be chance."
        )
    if unclear := (~cells["distinct"]).sum():
        silent = [name for name, rows in cells.groupby("operator", sort=False) if not rows["distinct"].any()]
        where = f", among them all under {listed(map(title_of, silent))}" if silent and unclear < len(cells) else ""
        scope = controls_aside(view)
        said.append(f"The evidence is too thin to tell {unclear} of {len(cells)} cells{scope} from zero{where}.")
    return said


@remembered
def profile_warnings(view: View) -> list[str]:
    return [warning for warning in (_strong_control(view), _mostly_context(view)) if warning]


def _strong_control(view: View) -> str | None:
    """A control does as well as a system unless the system's lead passes the test."""
    rows = view.included.any(1)
    real = [system for system in view.systems if view.family(system) != "control"]
    controls = [name for name in view.systems if name not in real and view.study.systems.at[name, "kind"] != "oracle"]
    if not (real and controls and rows.any()):
        return None
    scores = dict(zip(view.systems, view.complete[:, rows], strict=True))
    control = max(controls, key=lambda name: scores[name].mean())
    ahead = estimate_change(view.complete[view.rows_of(real)][:, rows] - scores[control], view.groups[rows])
    matched = [name for name, lead in zip(real, ahead.itertuples(), strict=True) if lead.delta <= 0 or lead.p >= LEVEL]
    if not matched:
        return None
    lacks = (
        "seeing the graph" if view.study.systems.at[control, "kind"] == "closed_book" else "understanding the question"
    )
    return (
        f"The control {control} scores {points(scores[control].mean())} {view.title} without {lacks}. "
        f"{listed(matched)} {'does' if len(matched) == 1 else 'do'} not clearly score more."
    )


def _mostly_context(view: View) -> str | None:
    if "source_context" not in view.study.operators:
        return None
    position = view.study.operators.index("source_context")
    rows = view.included[:, position]
    removals = view.removals_of(view.systems)
    added, own = removals.context[rows, position].sum(), removals.support[rows, position].sum()
    if added <= own:
        return None
    return (
        f"{added / (added + own):.0%} of the edges that Source-context removed are context edges that MissDiag added, "
        "so a small Δ there is no surprise. On Slices, split by whether a support edge was removed."
    )


def controls_aside(view: View) -> str:
    """To follow a claim about the systems under test, if others are shown too."""
    return " (controls aside)" if len(view.under_test) < len(view.systems) else ""


def rivals_of(lead: Lead[Key], name: Callable[[Key], str]) -> str:
    """Those that the first cannot be told from, each with its figure."""
    notes = dict.fromkeys(lead.untested, ", with too few instances to test")
    return listed(f"{name(key)} ({points(lead.means[key])}{notes.get(key, '')})" for key in lead.rivals)


def on_worst(view: View, cells: pd.DataFrame) -> str:
    """Which operator hurts most, and whom. `cells` is the profile of the systems under test."""
    lead, systems = ranking.worst_operator(view), cells["system"].nunique()
    if lead.means[lead.best] <= 0:
        alone = len(view.study.operators) == 1
        return f"{f'{title_of(lead.best)} does not lower' if alone else 'No operator lowers'} the score on average."
    by_cell = cells.set_index(["system", "operator"])
    if systems == 1:
        own = by_cell.loc[view.under_test[0], lead.best]
        # The sentence must agree with the cell's hatching.
        lead, size = lead._replace(above_zero=own["distinct"]), f"{view.under_test[0]} loses {with_interval(own)}"
    else:
        size = f"{points(lead.means[lead.best])} points on average over {systems} systems"
    if len(view.study.operators) == 1:
        doubt = "" if lead.above_zero else " That cannot be told from zero." if lead.tested else " That is untested."
        said = f"Under {title_of(lead.best)}, {'Δ is ' if systems > 1 else ''}{size}.{doubt}"
    elif lead.above_zero and not lead.rivals:
        said = f"{title_of(lead.best)} hurts most: {size}."
    elif not lead.tested:
        said = f"{title_of(lead.best)} has the largest Δ as measured, on too few instances to test: {size}."
    else:
        level = rivals_of(lead, title_of) if lead.above_zero else "zero"
        said = f"{title_of(lead.best)} has the largest Δ: {size}. It cannot be told from {level}."
    if systems == 1:
        return said
    cell = ranking.worst_cell(view)
    said += f" The largest loss measured is that of {_cell(cell.best)}: {with_interval(by_cell.loc[cell.best])}"
    if not cell.rivals:
        return f"{said}, clearly more than any other{controls_aside(view)}."
    more = f" and {len(cell.rivals) - 1} more" if len(cell.rivals) > 1 else ""
    return f"{said}, which cannot be told from that of {_cell(cell.rivals[0])}{more}."


def _cell(key: tuple[str, str]) -> str:
    return f"{key[0]} under {title_of(key[1])}"


def on_afterwards(view: View, cells: pd.DataFrame, measure: str) -> list[str]:
    """What a profile in any measure but Δ says. `cells` are as for `on_worst`."""
    # A share of next to nothing would be the extreme, and mean least.
    too_few = (cells["note"] == NOTHING_RIGHT) | cells["delta"].isna()
    weak, cells = cells.loc[too_few, "system"].unique(), cells[~too_few]
    if cells.empty:
        return ["No system has enough right on the complete graphs for its share kept to mean much."]
    if measure != LEFT or len(view.under_test) == 1:
        least, most = (cells.loc[index] for index in (cells["delta"].idxmin(), cells["delta"].idxmax()))
        what, unit = {KEPT: ("share kept", "%"), LEFT: ("score left", " points")}.get(
            measure, (f"{measure} share", "%")
        )
        ends = (f"{with_interval(row, unit)} for {_cell((row['system'], row['operator']))}" for row in (least, most))
        aside = f" Too few answers were right to judge {listed(weak)}." if len(weak) else ""
        return [f"As measured, the {what} runs from {' to '.join(ends)}.{aside}"]
    said = []
    for operator, lead in ranking.best_afterwards(view).items():
        first = f"After {title_of(operator)}, {lead.best} scores {points(lead.means[lead.best])}"
        if not lead.tested:
            said.append(f"{first}. There are too few instances to test that against the others.")
        elif lead.rivals:
            said.append(f"{first}, which cannot be told from {rivals_of(lead, str)}.")
        else:
            second = list(lead.means)[1]
            said.append(
                f"{first}, clearly the most{controls_aside(view)}. Next is {second}, with {points(lead.means[second])}."
            )
    return said
