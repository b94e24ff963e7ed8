"""What a profile says, in plain sentences computed from it."""

import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.profiles import LOST
from missdiag_core.analysis.statistics import FEWEST_GROUPS, LEVEL, TOO_FEW, estimate_change
from missdiag_core.analysis.view import View
from missdiag_core.narrative import leads
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points
from missdiag_core.notices import count
from missdiag_core.protocol.operators import OPERATORS


def findings(view: View, profile: pd.DataFrame, measure: str = LOST) -> list[str]:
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
        return leads.on_afterwards(view, cells, measure)
    said = [leads.on_worst(view, cells)]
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
        scope = leads.controls_aside(view)
        said.append(f"The evidence is too thin to tell {unclear} of {len(cells)} cells{scope} from zero{where}.")
    return said


@remembered
def warnings(view: View) -> list[str]:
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


def operator_meanings(view: View) -> str:
    return " ".join(f"{title_of(name)} removes {OPERATORS[name].description}." for name in view.study.operators)
