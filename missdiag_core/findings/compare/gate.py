"""The gate of `compare --max-drop`. It looks at every instance that both systems scored, whatever the cohort."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from missdiag_core.errors import MissDiagError
from missdiag_core.findings.compare.words import where
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.scoring.replies import NO_READER
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.scoring_versions import rescore_command
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.store.differences import differences
from missdiag_core.wording import title_of


class _Scores(NamedTuple):
    """On complete graphs or under one operator, in points."""

    operator: str
    n: int
    system: float
    baseline: float

    def __str__(self) -> str:
        return f"{self.system:.2f} against {self.baseline:.2f}, on {count(self.n, 'instance')}"


def check_gate(pair: Pair, max_drop: float) -> None:
    """Raises, with every reason, unless the runs are comparable and the first is never over `max_drop` points below."""
    if not 0 <= max_drop < math.inf:
        raise MissDiagError(f"--max-drop is a number of points, 0 or more, not {max_drop:g}.")
    (system, baseline), view = pair.names, pair.first
    scores = [*_scores(pair), *(each for other in pair.others for each in _scores(other) if each.operator != COMPLETE)]
    drops = [
        f"{system} is {each.baseline - each.system:.2f} points below {baseline} {where([each.operator])}, "
        f"and {max_drop:g} are allowed: {each}."
        for each in scores
        if each.baseline - each.system > max_drop + ROUNDING
    ]
    compared = count(max((each.n for each in scores), default=0), "instance")
    scope = f"It compared {view.title}{view.at_severity} on the {compared} that both have scored"
    draws = count(_shared_draws(pair), "draw")
    scope += f", over the {draws} that both have." if any(each.most_draws > 1 for each in pair.views) else "."
    ran = [name for each in pair.views for operators in each.study.sets_of(each.chosen[0]) for name in operators]
    if unseen := [name for name in dict.fromkeys(ran) if name not in {each.operator for each in scores}]:
        scope += f" It compared nothing {where(unseen)}."
    if failures := [*_not_comparable(pair, scores), *drops]:
        raise MissDiagError("\n  ".join([f"The gate is not passed. {scope}", *failures]))
    passed = f"The gate is passed: {system} is nowhere more than {max_drop:g} points below {baseline}. {scope}"
    notify("\n  ".join([passed, *(f"{title_of(each.operator)}: {each}." for each in scores)]))


def _shared_draws(pair: Pair) -> int:
    """On other draws the two would differ by chance, even if they were one system."""
    return min(each.most_draws for each in pair.views)


def _scores(pair: Pair) -> list[_Scores]:
    """Wherever both have scored any instance."""
    if not all(view.systems for view in pair.views):
        return []
    lost = np.array([view.draw_delta[: _shared_draws(pair), 0].mean(0)[positions] for view, positions in pair.sides])
    after = np.moveaxis(pair.complete[..., None] - lost, -1, 0)
    found = []
    for operator, values in zip([COMPLETE, *pair.first.study.operators], [pair.complete, *after], strict=True):
        if (scored := ~np.isnan(values).any(0)).any():
            found.append(_Scores(operator, int(scored.sum()), *values[:, scored].mean(1)))
    return found


def _not_comparable(pair: Pair, scores: list[_Scores]) -> list[str]:
    """Each way in which a drop could go unseen."""
    said = [
        f"The run of {name}{'' if each is pair else f' {where(view.study.operators)}'} is not complete. {lack}"
        for each in (pair, *pair.others)
        for name, view in zip(each.names, each.views, strict=True)
        for lack in omissions(view)
    ]
    said += [
        f"{title_of(each.first.study.usual_operator)} is not the same operator for the two: it edited "
        f"{count(each.matching.other_edits, 'graph')} differently."
        for each in (pair, *pair.others)
        if each.matching.other_edits and not each.first.study.is_paper
    ]
    if pair.first.study.systems.at[pair.first.chosen[0], "superseded"]:
        said.append(
            f"The last run of {pair.names[0]} was refused, or is an unfinished --fresh, so the stored answers are of "
            "an earlier one. Run it again, to its end."
        )
    said += [
        f"Some replies of {name} are prose that no model has read, and so score 0. Run: {rescore_command(view.study)}"
        for name, view in zip(pair.names, pair.views, strict=True)
        if NO_READER in view.study.readers.get(view.chosen[0], ())
    ]
    ours, theirs = (_difficulty(view.study.protocol) for view in pair.views)
    if changed := differences(ours, theirs, "{} is {!r} against {!r}"):
        said.append(f"The two were given graphs that were made in different ways: {changed}.")
    asked = pair.second.study.instances["instance_id"]
    if len(lacking := asked.drop(asked.index[pair.matching.second])):
        said.append(
            f"{pair.names[0]} was not asked {len(lacking):,} of the baseline's {count(len(asked), 'question')}, such "
            f"as {lacking.iloc[0]!r}: the id is missing from its data set, or names another question there."
        )
    if not scores:
        return [*said, "No instance was compared."]
    replies = pair.second.study.queries.replies().loc[pair.second.chosen[0]]
    if replies["unreadable"] and replies["empty"] == replies["complete"]:
        said.append(f"{pair.names[1]} has no readable answer on any complete graph, so nothing could fall below it.")
    feasible = {
        operator: is_feasible
        for view in (pair.second, *pair.second.others)
        for operator, is_feasible in zip(view.study.operators, view.removals.feasible.any(0), strict=True)
    }
    compared = {each.operator for each in scores}
    if missed := [operator for operator in feasible if feasible[operator] and operator not in compared]:
        said.append(f"No instance was compared {where(missed)}.")
    return said


def _difficulty(protocol: Mapping[str, Any]) -> dict[str, Any]:
    """What sets how hard the test is. The rest names the user's own graph, which a gate may be there to judge."""
    reach = protocol.get("reach")
    reach = "all" if not reach else "that of --hops" if reach == protocol.get("hops") else reach
    return {key: protocol.get(key) for key in ("seed", "context", "mask_names")} | {"reach": reach}
