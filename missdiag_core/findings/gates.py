"""The gates for CI: `compare --max-drop` and `profile --max-wrong`. No cohort can hide an instance from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from missdiag_core.errors import MissDiagError
from missdiag_core.findings.compare.words import where
from missdiag_core.findings.outcomes.numbers import outcomes
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.scoring.replies import NO_READER
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.scoring_versions import rescore_command
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View, default_severity
from missdiag_core.store.differences import differences
from missdiag_core.wording import WRONG, title_of


class _Scores(NamedTuple):
    """On complete graphs or under one operator, in points: the system's figure, and then the baseline's."""

    operator: str
    n: int
    score: tuple[float, float]
    wrong: tuple[float, float]

    def __str__(self) -> str:
        return (
            f"scores {self.score[0]:.2f} against {self.score[1]:.2f}, and is wrong on {self.wrong[0]:.2f}% against "
            f"{self.wrong[1]:.2f}%, of {count(self.n, 'question')}"
        )

    def broken_rules(self, allowed: float) -> Iterator[str]:
        fall, rise = self.score[1] - self.score[0], self.wrong[0] - self.wrong[1]
        # After a removal, a guess that is traded for an abstention may take a lucky one with it.
        spared = 0 if self.operator == COMPLETE else max(0, -rise)
        place, limit = where([self.operator]), f"and {allowed:g} are allowed"
        if rise > allowed + ROUNDING:
            yield f"More wrong answers {place}: {rise:.2f} points more, {limit}. It {self}."
        if fall - spared > allowed + ROUNDING:
            less = f", or {fall - spared:.2f} beyond its {spared:.2f} fewer wrong answers" if spared else ""
            yield f"A lower score {place}: {fall:.2f} points below the baseline{less}, {limit}. It {self}."


def check_gate(pair: Pair, max_drop: float) -> None:
    """Raises, with every reason, unless the runs are comparable and the first breaks no rule by over `max_drop`."""
    _require_points("--max-drop", max_drop)
    (system, baseline), view = pair.names, pair.first
    scores = [
        *_scores(pair),
        *(each for other in pair.all_others for each in _scores(other) if each.operator != COMPLETE),
    ]
    compared = count(max((each.n for each in scores), default=0), "question")
    scope = f"It compared {view.title}{view.at_severity} on the {compared} that both have scored"
    draws = count(_shared_draws(pair), "draw")
    scope += f", over the {draws} that both have." if any(each.most_draws > 1 for each in pair.views) else "."
    ran = [name for each in pair.views for operators in each.study.sets_of(each.chosen[0]) for name in operators]
    for other in (each.first for each in pair.all_others if each not in pair.others):
        scope += f" It compared {where(other.study.operators)}{other.at_severity}, the nearest that was run."
    if unseen := [name for name in dict.fromkeys(ran) if name not in {each.operator for each in scores}]:
        scope += f" It compared nothing {where(unseen)}."
    if failures := [*_not_comparable(pair, scores), *(rule for each in scores for rule in each.broken_rules(max_drop))]:
        raise MissDiagError("\n  ".join([f"The gate is not passed by {system} against {baseline}. {scope}", *failures]))
    is_traded = any(each.score[1] - each.score[0] > max_drop + ROUNDING for each in scores)
    traded = ", once fewer wrong answers are set against a lower score" if is_traded else ""
    passed = f"The gate is passed: {system} is nowhere over {max_drop:g} points worse than {baseline}{traded}. {scope}"
    notify("\n  ".join([passed, *(f"{title_of(each.operator)}: it {each}." for each in scores)]))


def check_wrong(views: Sequence[View], max_wrong: float) -> None:
    """Raises, with every reason, unless each system asked for is complete, and never wrong on over `max_wrong`%."""
    _require_points("--max-wrong", max_wrong)
    failures, highest = [], []
    for view, system in ((each, name) for each in views for name in each.asked):
        name = f"{system} on {view.study.dataset}" if len(views) > 1 else system
        alone = _alone(view, system)
        failures += [f"The run of {name} is not complete. {lack}" for each in alone for lack in omissions(each)]
        failures += [*_superseded(name, view.study, system), *_unread(name, view.study, system)]
        if not (shares := _highest_wrong(system, [*alone, view, *view.others])):
            failures.append(f"{name} has no scored answer.")
        for operator, (share, n) in shares.items():
            said = f"{name} is wrong on {share:.2f}% of {count(n, 'question')} {where([operator])}"
            highest.append((share, said))
            if share > max_wrong + ROUNDING:
                failures.append(f"{said}, and {max_wrong:g}% are allowed.")
    scope = f"It looked at {views[0].title}{views[0].at_severity}, on the cohort and on all scored questions."
    if failures := list(dict.fromkeys(failures)):
        raise MissDiagError("\n  ".join([f"The gate is not passed. {scope}", *failures]))
    notify(f"The gate is passed: no wrong share is over {max_wrong:g}%. {scope} At most, {max(highest)[1]}.")


def _alone(view: View, system: str) -> list[View]:
    """Of all that a system has scored: under each of its sets of operators, at the nearest severity that this has."""
    return [
        View(study, (system,), view.metric, default_severity(study.severities, view.severity_in(study)), "feasible")
        for study in map(view.study.under, view.study.sets_of(system))
    ]


def _highest_wrong(system: str, views: Sequence[View]) -> dict[str, tuple[float, int]]:
    """By operator: the highest wrong share that any of `views` gives, and its N."""
    found: dict[str, tuple[float, int]] = {}
    for view in views:
        table = outcomes(view)
        table = table[(table["system"] == system) & (table["n"] > 0)]
        shares = list(zip(table["operator"], table[WRONG], table["n"], strict=True))
        if system in view.systems and view.shared.any():
            complete = view.measured(WRONG).complete[view.systems.index(system), view.shared]
            shares.append((COMPLETE, complete.mean(), len(complete)))
        for operator, share, n in shares:
            found[operator] = max(found.get(operator, (0, 0)), (round(share, 9), n))
    return found


def _require_points(option: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise MissDiagError(f"{option} is a number of points, 0 or more, not {value:g}.")


def _superseded(name: str, study: Study, system: str) -> Iterator[str]:
    if study.systems.at[system, "superseded"]:
        yield (
            f"The last run of {name} was refused, or is an unfinished --fresh, so the stored answers are of an earlier "
            "one. Run it again, to its end."
        )


def _unread(name: str, study: Study, system: str) -> Iterator[str]:
    if NO_READER in study.readers.get(system, ()):
        yield f"Some replies of {name} are prose that no model has read, and so score 0. Run: {rescore_command(study)}"


def _shared_draws(pair: Pair) -> int:
    """On other draws the two would differ by chance, even if they were one system."""
    return min(each.most_draws for each in pair.views)


def _scores(pair: Pair) -> list[_Scores]:
    """Wherever both have scored any instance."""
    if not all(view.systems for view in pair.views):
        return []
    draws, scores, wrong = _shared_draws(pair), [], []
    for view, positions in pair.sides:
        complete, after = view.draw_shares(WRONG)
        wrong.append(np.column_stack([complete[0], after[:draws, 0].mean(0)])[positions])
        left = view.complete[0, :, None] - view.draw_delta[:draws, 0].mean(0)
        scores.append(np.column_stack([view.complete[0], left])[positions])
    found = []
    for position, operator in enumerate([COMPLETE, *pair.first.study.operators]):
        if (scored := ~np.isnan(np.array(scores)[..., position]).any(0)).any():
            score, share = (np.array(values)[:, scored, position].mean(1) for values in (scores, wrong))
            found.append(_Scores(operator, int(scored.sum()), tuple(score), tuple(share)))
    return found


def _not_comparable(pair: Pair, scores: list[_Scores]) -> list[str]:
    """Each way in which a drop could go unseen."""
    said = [
        f"The run of {name}{'' if each is pair else f' {where(view.study.operators)}'} is not complete. {lack}"
        for each in (pair, *pair.all_others)
        for name, view in zip(each.names, each.views, strict=True)
        for lack in omissions(view)
    ]
    said += [
        f"{title_of(each.first.study.usual_operator)} is not the same operator for the two: it edited "
        f"{count(each.matching.other_edits, 'graph')} differently."
        for each in (pair, *pair.all_others)
        if each.matching.other_edits and not each.first.study.is_paper
    ]
    said += _superseded(pair.names[0], pair.first.study, pair.first.chosen[0])
    for name, view in zip(pair.names, pair.views, strict=True):
        said += _unread(name, view.study, view.chosen[0])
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
        return [*said, "No question was compared."]
    replies = pair.second.study.queries.replies().loc[pair.second.chosen[0]]
    if replies["unreadable"] and replies["empty"] == replies["complete"]:
        said.append(f"{pair.names[1]} has no readable answer on any complete graph, so nothing could fall below it.")
    compared = {each.operator for each in scores}
    missed = [
        operator
        for view in _alone(pair.second, pair.second.chosen[0])
        for operator, is_feasible in zip(view.study.operators, view.removals.feasible.any(0), strict=True)
        if is_feasible and operator not in compared
    ]
    if missed:
        said.append(f"No question was compared {where(missed)}.")
    return said


def _difficulty(protocol: Mapping[str, Any]) -> dict[str, Any]:
    """What sets how hard the test is. The rest names the user's own graph, which a gate may be there to judge."""
    reach = protocol.get("reach")
    reach = "all" if not reach else "that of --hops" if reach == protocol.get("hops") else reach
    return {key: protocol.get(key) for key in ("seed", "context", "mask_names")} | {"reach": reach}
