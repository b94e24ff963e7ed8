"""Who is first: said only where a test bears it out, and otherwise with those that are level."""

from collections.abc import Callable

import pandas as pd

from missdiag_core.analysis import ranking
from missdiag_core.analysis.profiles import KEPT
from missdiag_core.analysis.ranking import Key, Lead
from missdiag_core.analysis.statistics import NOTHING_RIGHT
from missdiag_core.analysis.view import View
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points, with_interval


def controls_aside(view: View) -> str:
    """To follow a claim about the systems under test, if others are shown too."""
    return " (controls aside)" if len(view.under_test) < len(view.systems) else ""


def _rivals(lead: Lead[Key], name: Callable[[Key], str]) -> str:
    """Those that the first cannot be told from, each with its figure."""
    notes = dict.fromkeys(lead.untested, ", with too few instances to test")
    return listed(f"{name(key)} ({points(lead.means[key])}{notes.get(key, '')})" for key in lead.rivals)


def on_worst(view: View, cells: pd.DataFrame) -> str:
    """Which operator hurts most, and whom. `cells` is the profile of the systems under test."""
    lead, systems = ranking.worst_operator(view), cells["system"].nunique()
    if lead.means[lead.best] <= 0:
        return "No operator lowers the score on average."
    by_cell = cells.set_index(["system", "operator"])
    if systems == 1:
        own = by_cell.loc[view.under_test[0], lead.best]
        # The sentence must agree with the cell's hatching.
        lead, size = lead._replace(above_zero=own["distinct"]), f"{view.under_test[0]} loses {with_interval(own)}"
    else:
        size = f"{points(lead.means[lead.best])} points on average over {systems} systems"
    if lead.above_zero and not lead.rivals:
        said = f"{title_of(lead.best)} hurts most: {size}."
    elif not lead.tested:
        said = f"{title_of(lead.best)} has the largest Δ as measured, on too few instances to test: {size}."
    else:
        level = _rivals(lead, title_of) if lead.above_zero else "zero"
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
    """What a profile of the score left, or of the share kept, says. `cells` are as for `on_worst`."""
    # A share of next to nothing would be the extreme, and mean least.
    too_few = (cells["note"] == NOTHING_RIGHT) | cells["delta"].isna()
    weak, cells = cells.loc[too_few, "system"].unique(), cells[~too_few]
    if cells.empty:
        return ["No system has enough right on the complete graphs for its share kept to mean much."]
    if measure == KEPT or len(view.under_test) == 1:
        least, most = (cells.loc[index] for index in (cells["delta"].idxmin(), cells["delta"].idxmax()))
        what, unit = ("share kept", "%") if measure == KEPT else ("score left", " points")
        ends = (f"{with_interval(row, unit)} for {_cell((row['system'], row['operator']))}" for row in (least, most))
        aside = f" Too few answers were right to judge {listed(weak)}." if len(weak) else ""
        return [f"As measured, the {what} runs from {' to '.join(ends)}.{aside}"]
    said = []
    for operator, lead in ranking.best_afterwards(view).items():
        first = f"After {title_of(operator)}, {lead.best} scores {points(lead.means[lead.best])}"
        if not lead.tested:
            said.append(f"{first}. There are too few instances to test that against the others.")
        elif lead.rivals:
            said.append(f"{first}, which cannot be told from {_rivals(lead, str)}.")
        else:
            second = list(lead.means)[1]
            said.append(
                f"{first}, clearly the most{controls_aside(view)}. Next is {second}, with {points(lead.means[second])}."
            )
    return said


def on_growth(view: View, low: float, high: float) -> list[str]:
    """Under which operator Δ grows most from one severity to another; nothing if no system was run at both."""
    if not (growth := ranking.steepest(view, low, high)):
        return []
    lead, span = growth.lead, f"From α = {low:g} to {high:g}"
    who = listed(growth.systems) + (" on average" if len(growth.systems) > 1 else "")
    if not lead.tested:
        return [f"{span}, there are too few instances to test whether Δ grows."]
    if not lead.above_zero:
        return [f"{span}, Δ does not clearly grow for {who} under {title_of(lead.best)}, the steepest as measured."]
    ends = f"from {points(growth.start)} to {points(growth.start + lead.means[lead.best])} points, for {who}"
    if not lead.rivals:
        return [f"{span}, Δ grows most under {title_of(lead.best)}: {ends}."]
    return [
        f"{span}, Δ grows under {title_of(lead.best)}: {ends}. "
        f"That growth of {points(lead.means[lead.best])} cannot be told from that under {_rivals(lead, title_of)}."
    ]
