"""Which instances are behind a number?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from missdiag_core.findings import retrieval, shares
from missdiag_core.findings.causes import CAUSES, draw_cause_codes, exits_taken
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.findings.critical.fixes import needing
from missdiag_core.findings.critical.numbers import LOSS_KINDS
from missdiag_core.findings.outcomes import numbers as outcomes
from missdiag_core.findings.outcomes import reactions
from missdiag_core.findings.slices import TARGETED, Slicing, members
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.protocol.text import fold
from missdiag_core.stats.memory import briefly_remembered
from missdiag_core.stats.statistics import ROUNDING, Array
from missdiag_core.stats.view import View
from missdiag_core.store.behaviour import Selection
from missdiag_core.wording import UNSUPPORTED

LISTS = {
    "cohort": "All in the cohort",
    "loss": "Losses",
    "gain": "Gains",
    "same": "Unchanged",
    "unsupported": "Right without evidence",
    "feasible": "Feasible, also outside the cohort",
    "infeasible": "Infeasible",
    "everything": "All, also outside the cohort",
}
"""The choices of `Focus.show`."""
PARTS = (*outcomes.PARTS, *reactions.REACTIONS, *retrieval.FATES)


@dataclass(frozen=True)
class Focus:
    systems: tuple[str, ...]
    """Several are averaged."""
    operator: str = TARGETED
    show: str = "cohort"
    search: str = ""
    cause: str | None = None
    slicing: Slicing | None = None
    slice: str | None = None
    versus: str | None = None
    """Keep only the instances that this other system had right, and on which it loses nothing."""
    also: str | None = None
    """Keep only the instances on which this other system loses too."""
    reason: str | None = None
    """Keep only the instances that are infeasible for this reason."""
    exit: str | None = None
    exit_under: str | None = None
    """The operator under which the exit was taken or the part is had, or `complete`."""
    part: str | None = None
    """One of `PARTS`."""
    critical: str | None = None
    """Keep only the instances behind a number of Critical facts: see `critical.members`."""
    fix: str | None = None
    """Keep only the instances whose repair needs the fix with this key."""

    @property
    def by_single_edges(self) -> bool:
        """Whether the list's δ is that of one edge removed alone, and not the operator's."""
        return self.critical is not None and self.critical not in LOSS_KINDS

    @property
    def named(self) -> list[str]:
        """Every system whose scores the list needs."""
        return list(dict.fromkeys(filter(None, [*self.systems, self.versus, self.also])))


def view_for(view: View, focus: Focus) -> View:
    """`view`, unless it leaves out a system that `focus` names: then a view of the named systems alone."""
    return view if set(focus.named) <= set(view.systems) else replace(view, chosen=tuple(focus.named))


@briefly_remembered
def instances_behind(view: View, focus: Focus) -> pd.DataFrame:
    """Largest loss first. The mean of `delta` over the cohort's rows is the Δ that other pages show."""
    study = view.study
    position, keep = study.operators.index(focus.operator), _kept(view, focus)
    complete, delta, included = _figures(view, focus)
    states = np.array(list(EVIDENCE_STATES))[view.removals_of(focus.systems).evidence[:, position]]
    was_run = [view.removals.feasible[:, position], view.removals.planned[:, position]]
    table = study.instances[["instance_id", "question", "gold"]].assign(
        complete=complete,
        score=complete - delta,
        delta=delta,
        evidence=np.select(was_run, [states, "(infeasible)"], "(not run)"),
        in_cohort=included,
    )[keep]
    if focus.by_single_edges:
        alone = critical.worst_effects(view, focus.systems, focus.critical or "")[keep]
        table = table.assign(delta=alone, score=table["complete"] - alone, evidence="(one edge alone)", in_cohort=True)
    if words := fold(focus.search).split():
        texts = (table["instance_id"] + " " + table["question"] + " " + table["gold"]).map(fold)
        table = table.loc[[all(word in text for word in words) for text in texts]]
    return table.sort_values("delta", ascending=focus.show == "gain", kind="stable", ignore_index=True)


def found_outside(view: View, focus: Focus) -> pd.DataFrame:
    """What the search finds in the whole data set besides `instances_behind`, in the same form."""
    listed = instances_behind(view, focus)
    if not focus.search.strip():
        return listed.iloc[:0]
    scored = focus.systems if set(focus.named) <= set(view.systems) else tuple(focus.named)
    found = instances_behind(view, Focus(scored, focus.operator, "everything", focus.search))
    return found[~found["instance_id"].isin(listed["instance_id"])].reset_index(drop=True)


def where_it_shows(view: View, focus: Focus, instance_id: str, system: str) -> tuple[str, int]:
    """The system and draw on which a question shows what its list says of it: `system` and draw 0, if those do.

    A list rests on means over systems and draws, and a page shows one answer.
    """
    rows = np.flatnonzero(view.study.instances["instance_id"] == instance_id)
    if not len(rows) or not {system, *focus.named} <= set(view.systems):
        return system, 0
    if len(focus.systems) > 1 and _kept(view, focus)[rows[0]]:
        names = dict.fromkeys([system, *focus.systems])
        system = next((name for name in names if _kept(view, replace(focus, systems=(name,)))[rows[0]]), system)
    # Culprits, edge effects and repairs are those of draw 0.
    if view.draws[system] == 1 or focus.critical or focus.fix:
        return system, 0
    wishes = np.column_stack(list(_wishes(view, focus, system, int(rows[0]))))
    return system, max(range(len(wishes)), key=lambda draw: tuple(wishes[draw]))


def _wishes(view: View, focus: Focus, system: str, row: int) -> Iterator[Array]:
    """For each thing that the list says of the question in `row`, the weightiest first: which draws have it."""
    draws, position, own = slice(view.draws[system]), view.study.operators.index(focus.operator), view.systems.index
    deltas = view.draw_delta[draws, :, row, position]
    if focus.cause:
        yield draw_cause_codes(view)[draws, own(system), row, position] == CAUSES.index(focus.cause)
    if (focus.exit_under or focus.operator) == focus.operator:
        part = UNSUPPORTED if focus.show == "unsupported" else focus.part
        if part in outcomes.PARTS:
            yield view.draw_shares(part).perturbed[draws, own(system), row, position] > 0
        elif part or focus.exit:
            yield np.diff([0, *_running_totals(view, focus, system, row)]) > ROUNDING
    mean = np.sign(view.delta[own(system), row, position].round(9))
    yield np.sign(deltas[:, own(system)]) == {"loss": 1, "gain": -1}.get(focus.show, mean)
    if focus.slice and focus.slicing and focus.slicing.sorting_operator(view.study) == focus.operator:
        yield view.draw_removals.evidence[draws, row, position] == view.removals_of([system]).evidence[row, position]
    if focus.versus:
        yield deltas[:, own(focus.versus)] <= 0
    if focus.also:
        yield deltas[:, own(focus.also)] > 0


def _running_totals(view: View, focus: Focus, system: str, row: int) -> Iterator[float]:
    """How much of the focus's part or exit a question has in its first draw, in its first two, and so on."""
    study, pairs = view.study, view.included_pairs
    pairs = pairs[
        (pairs["instance_id"] == study.instances.at[row, "instance_id"]) & (pairs["operator"] == focus.operator)
    ]
    for number in range(1, view.draws[system] + 1):
        if focus.part:
            selection = Selection(study.dataset, view.severity, {system: number}, pairs)
            yield _verdicts_on(focus.part)(view, selection)[focus.part].sum()
        else:
            yield (study.queries.exits(view.severity, {system: number}, pairs)["exit"] == focus.exit).sum()


def _figures(view: View, focus: Focus) -> tuple[Array, Array, Array]:
    """For each instance: the complete score and δ, as the mean of the systems, and whether it is in the cohort."""
    position = view.study.operators.index(focus.operator)
    if set(focus.named) <= set(view.systems):
        rows = view.rows_of(focus.systems)
        return view.complete[rows].mean(0), view.delta[rows, :, position].mean(0), view.included[:, position]
    # A system that has finished nothing has no δ and no cohort, but its instances can still be listed.
    unknown = np.full(len(view.study.instances), np.nan)
    return unknown, unknown, np.zeros(len(unknown), bool)


def _kept(view: View, focus: Focus) -> Array:
    """For each instance, whether the list has it before any search."""
    position, (_, delta, included) = view.study.operators.index(focus.operator), _figures(view, focus)
    feasible, moved = view.removals.feasible[:, position], delta[None]
    if focus.cause and included.any():
        # A cause belongs to one answer, and so do the loss and the gain that it is asked for with.
        by_answer = view.draw_delta[..., position][:, view.rows_of(focus.systems)]
        moved = np.where(_has_cause(view, focus), by_answer, np.nan).reshape(-1, len(delta))
    lucky = focus.show == "unsupported" and having_part(view, focus.systems, focus.operator, UNSUPPORTED)
    lists: dict[str, Array] = {
        "cohort": included,
        "loss": included & (moved > 0).any(0),
        "gain": included & (moved < 0).any(0),
        "same": included & (delta == 0),
        "unsupported": included & lucky,
        "feasible": feasible,
        "infeasible": view.removals.planned[:, position] & ~feasible,
        "everything": np.ones_like(included),
    }
    return lists[focus.show] & _narrowed(view, focus)


def _has_cause(view: View, focus: Focus) -> Array:
    """Draws × the focus's systems × instances: whether the δ has its cause."""
    codes = draw_cause_codes(view)[..., view.study.operators.index(focus.operator)]
    return codes[:, view.rows_of(focus.systems)] == CAUSES.index(focus.cause)


def _narrowed(view: View, focus: Focus) -> Array:
    position = view.study.operators.index(focus.operator)
    keep = np.ones(len(view.study.instances), bool)
    if (focus.cause or focus.versus or focus.also) and not set(focus.named) <= set(view.systems):
        return ~keep
    if focus.cause:
        keep &= _has_cause(view, focus).any((0, 1))
    if focus.slice:
        keep &= members(view, focus.slicing, focus.systems).get(focus.slice, False) if focus.slicing else False
    if focus.versus:
        other = view.systems.index(focus.versus)
        keep &= (view.complete[other] > 0) & (view.delta[other, :, position] <= 0)
    if focus.also:
        keep &= view.delta[view.systems.index(focus.also), :, position] > 0
    if focus.reason:
        keep &= ~view.removals.feasible[:, position]
        keep &= view.removals.reason[:, position] == list(REASONS).index(focus.reason)
    if focus.critical:
        keep &= critical.members(view, focus.systems, focus.operator, focus.critical)
    if focus.fix:
        needed = [name for system in focus.systems for name in needing(view.study, system, focus.operator, focus.fix)]
        keep &= view.study.instances["instance_id"].isin(needed).to_numpy()
    if focus.part:
        keep &= having_part(view, focus.systems, focus.exit_under or focus.operator, focus.part)
    if focus.exit:
        taken = exits_taken(view)
        under = taken["operator"] == (focus.exit_under or focus.operator)
        matching = taken[under & taken["system"].isin(focus.systems) & (taken["exit"] == focus.exit)]
        keep &= view.study.instances["instance_id"].isin(matching["instance_id"]).to_numpy()
    return keep


def most_telling(view: View, count: int) -> list[tuple[str, str]]:
    """Instances, each with an operator, where the fewest removed edges cost the systems most. Operators take turns.

    They are chosen on draw 0, whose graphs are the ones shown.
    """
    if not view.systems:
        return []
    loss = np.where(view.included, view.draw_delta[0, view.rows_of(view.under_test)].mean(0), 0)
    per_edge = loss / np.maximum(1, view.removals.support + view.removals.context)
    found: dict[str, str] = {}
    for position in np.resize(np.argsort(-loss.sum(0), kind="stable"), count * len(view.study.operators)):
        if len(found) < count and per_edge[best := per_edge[:, position].argmax(), position] > 0:
            found[view.study.instances.at[best, "instance_id"]] = view.study.operators[position]
            per_edge[best] = 0
    return list(found.items())


def having_part(view: View, systems: Sequence[str], operator: str, part: str) -> Array:
    """For each instance: whether any of `systems` has some of `part` under `operator`, which may be `complete`."""
    if part in outcomes.PARTS:
        complete, after = view.measured(part)
        values = complete if operator == COMPLETE else after[..., view.study.operators.index(operator)]
        return (values[view.rows_of([name for name in systems if name in view.systems])] > 0).any(0)
    rows = shares.by_instance(view, _verdicts_on(part)).reset_index()
    chosen = rows["system"].isin(systems) & (rows["operator"] == operator) & (rows[part] > 0)
    return view.study.instances["instance_id"].isin(rows.loc[chosen, "instance_id"]).to_numpy()


def _verdicts_on(part: str) -> Callable[[View, Selection], pd.DataFrame]:
    return reactions.verdicts if part in reactions.REACTIONS else retrieval.verdicts


def instances_table(listed: pd.DataFrame) -> pd.DataFrame:
    names = {"delta": "δ", "complete": "Complete", "evidence": "Evidence", "question": "Question", "gold": "Gold"}
    return listed[[*names, "instance_id"]].rename(columns=names | {"instance_id": "Id"})
