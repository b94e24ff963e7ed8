"""What a profile says. Who is first is said only where a test bears it out, and otherwise with those that are level."""

from collections.abc import Callable

import pandas as pd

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
        return ["No question is in this cohort. Try the feasible cohort, or fewer systems."]
    if (cells["note"] == TOO_FEW).all():
        return [
            f"There are too few questions to test anything: {cells['n'].max():,}, where it takes {FEWEST_GROUPS} "
            "independent questions or groups."
        ]
    if measure != LOST:
        return on_afterwards(view, cells, measure)
    said = [on_worst(view, cells), _on_significance(cells), _on_worst_cell(view, cells)]
    if len(helped := cells[cells["distinct"] & (cells["delta"] < 0)].sort_values("delta")):
        gains = (
            f"{row.system} gains {points(-row.delta)} points under {title_of(row.operator)}"
            for row in helped.itertuples()
        )
        said.append(f"A removal can help significantly: {listed(gains)}.")
    return list(filter(None, said))


def _on_significance(cells: pd.DataFrame) -> str:
    """For how many systems each operator's loss is significant."""
    if len(cells) == 1:
        return ""
    losses = cells[cells["distinct"] & (cells["delta"] > 0)]
    if losses.empty:
        return "No single loss is significant: each could be chance."
    systems, by_operator = cells["system"].nunique(), losses["operator"].value_counts()
    if systems == 1:
        said = (
            f"The loss of {losses['system'].iloc[0]} is significant under {listed(map(title_of, by_operator.index))}."
        )
    else:
        parts = [f"{number} under {title_of(str(name))}" for name, number in by_operator.items()]
        most = f"all {systems}" if by_operator.iloc[0] == systems else f"{by_operator.iloc[0]} of the {systems}"
        parts[0] = f"{most} systems under {title_of(by_operator.index[0])}"
        said = f"The loss is significant for {listed(parts, len(parts))}."
    return said + (" Any other loss could be chance." if (~cells["distinct"] & (cells["delta"] > 0)).any() else "")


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
        f"{listed(matched)} {'does' if len(matched) == 1 else 'do'} not score significantly more."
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
    return " (controls not counted)" if len(view.under_test) < len(view.systems) else ""


def rivals_of(lead: Lead[Key], name: Callable[[Key], str]) -> str:
    """Those that the first cannot be told from, each with its figure."""
    notes = dict.fromkeys(lead.untested, ", with too few questions to test")
    return listed(f"{name(key)} ({points(lead.means[key])}{notes.get(key, '')})" for key in lead.rivals)


def others_than(lead: Lead[str]) -> str:
    """The operators that the first was tested against. The data set may have more."""
    return listed(title_of(name) for name in lead.means if name != lead.best)


def on_worst(view: View, cells: pd.DataFrame) -> str:
    """Which operator hurts most. `cells` is the profile of the systems under test."""
    lead, systems = ranking.worst_operator(view), cells["system"].nunique()
    name, alone = title_of(lead.best), len(lead.means) == 1
    if lead.means[lead.best] <= 0:
        return f"{f'{name} does not lower' if alone else 'No operator lowers'} the score on average."
    if systems == 1:
        own = cells.set_index("operator").loc[lead.best]
        # The sentence must agree with the cell's hatching.
        lead, size = lead._replace(above_zero=own["distinct"]), f"{own['system']} loses {with_interval(own)}"
    else:
        size = f"the {systems} systems{controls_aside(view)} lose {points(lead.means[lead.best])} points on average"
    if not lead.tested or not lead.above_zero:
        doubt = "That loss is not significant." if lead.tested else "There are too few questions to test that."
        return f"Under {name}, {size}{'' if alone else ', the most as measured'}. {doubt}"
    if alone:
        return f"Under {name}, {size}. That loss is significant."
    if lead.rivals:
        rivals = rivals_of(lead, title_of)
        return f"Under {name}, {size}. That is significant, but not significantly more than under {rivals}."
    return f"{name} hurts most: {size}, significantly more than under {others_than(lead)}."


def _on_worst_cell(view: View, cells: pd.DataFrame) -> str:
    if cells["system"].nunique() == 1 or not (cells["delta"] > 0).any():
        return ""
    lead = ranking.worst_cell(view)
    said = f"{_cell(lead.best)} loses most: {with_interval(cells.set_index(['system', 'operator']).loc[lead.best])}"
    if not lead.rivals:
        return f"{said}, significantly more than any other{controls_aside(view)}."
    return f"As measured, {said}. That is not significantly more than {listed(map(_cell, lead.rivals), 1)}."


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
        ends = [f"{points(row['delta'])}{unit} ({_cell((row['system'], row['operator']))})" for row in (least, most)]
        aside = f" Too few answers were right to judge {listed(weak)}." if len(weak) else ""
        if len(cells) == 1:
            return [f"The {what} of {_cell((most['system'], most['operator']))} is {with_interval(most, unit)}.{aside}"]
        among = f", among {systems} systems{controls_aside(view)}" if (systems := cells["system"].nunique()) > 1 else ""
        return [f"As measured, the {what} runs from {' to '.join(ends)}{among}.{aside}"]
    said = []
    leads, worst = ranking.best_afterwards(view), ranking.worst_operator(view).best
    for operator, lead in sorted(leads.items(), key=lambda item: item[0] != worst):
        first = f"After {title_of(operator)}, {lead.best} scores {points(lead.means[lead.best])}"
        if not lead.tested:
            said.append(f"{first}. There are too few questions to test that against the others.")
        elif lead.rivals:
            said.append(f"{first}. That is not significantly more than {rivals_of(lead, str)}.")
        else:
            second = list(lead.means)[1]
            said.append(
                f"{first}, significantly more than any other system{controls_aside(view)}. "
                f"Next is {second}, with {points(lead.means[second])}."
            )
    return said
