"""What a comparison of two systems says, and what it rests on."""

from collections.abc import Collection, Mapping
from itertools import chain

import pandas as pd

from missdiag_core.findings.compare.numbers import delta_differences, score_differences, share_differences
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.sections.stamp import Stamp, omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import FEWEST_GROUPS, LEVEL, estimate_change, mean_over
from missdiag_core.store.differences import differences
from missdiag_core.wording import (
    LEFT,
    LOST,
    WRONG,
    isolated,
    joined,
    listed,
    over_draws,
    points,
    title_of,
    with_interval,
)


def scope(pair: Pair) -> str:
    view = pair.first
    draws = over_draws({name: each.most_draws for name, each in zip(pair.names, pair.views, strict=True)})
    size, finished = pair.included.any(1).sum(), pair.shared.sum()
    said = (
        f"{joined(pair.names, ' against ')}: {view.title}{view.at_severity}{draws}, on the {view.cohort} cohort: "
        f"{size:,} of the {count(finished, 'question')} that both have finished."
    )
    if size == finished:
        return said
    first, second = map(points, mean_over(pair.complete, pair.shared))
    return f"{said} On the complete graphs of all {finished:,}, they score {first} against {second}."


def stamp_of(pair: Pair, figures: str = "") -> Stamp:
    """`figures` says what the numbers of one table are."""
    datasets = " against ".join(dict.fromkeys(view.study.dataset for view in pair.views))
    systems = (*pair.first.chosen, *pair.second.chosen)
    notes = (scope(pair), *caveats(pair))
    return Stamp.of(pair.together, dataset=datasets, systems=systems, figures=figures, notes=notes)


def on_pair(pair: Pair, measure: str = LEFT) -> list[str]:
    """Who scores more, who loses more, and who is wrong more often: first what `measure` says."""
    scores, deltas = score_differences(pair), delta_differences(pair)
    if not (n := scores["n"].max()):
        may_help = pair.first.cohort == "common" and all(view.systems for view in pair.views)
        advice = " The feasible cohort may have some." if may_help else ""
        return [f"The two have no finished question of this cohort in common.{advice}"]
    if scores["p"].isna().all():
        complete, names = scores.iloc[0], list(map(isolated, pair.names))
        return [
            f"No test was run: there {'is' if n == 1 else 'are'} {count(n, 'question')}, and a test needs "
            f"{FEWEST_GROUPS} independent questions or groups. As measured, {names[0]} scores "
            f"{points(complete['first'])} on complete graphs and {names[1]} {points(complete['second'])}."
        ]
    said = {
        LEFT: [*_on_memory(pair, scores, deltas), _verdicts(pair, scores, "scores significantly more")],
        LOST: [_verdicts(pair, deltas, "loses significantly more")],
        WRONG: [_verdicts(pair, share_differences(pair, WRONG), "is wrong significantly more often")],
    }
    return [*_beyond_the_cohort(pair, scores.iloc[0]), *said.pop(measure), *chain(*said.values())]


def _beyond_the_cohort(pair: Pair, complete: pd.Series) -> list[str]:
    """A gap on complete graphs that the cohort hides, as it does a question whose answer one graph has lost."""
    if pair.included.any(1).sum() == pair.shared.sum():
        return []
    first, second = pair.complete[:, pair.shared]
    every = estimate_change((first - second)[None], pair.groups[pair.shared]).iloc[0]
    if not every["p"] < LEVEL or (complete["distinct"] and complete["delta"] * every["delta"] > 0):
        return []
    return [
        f"The cohort hides a gap. On the complete graphs of all {len(first):,} questions, "
        f"{joined(pair.names, ' minus ')} is {with_interval(every)}. What follows is on the cohort only."
    ]


def where(operators: Collection[str], figures: Mapping[str, str] | None = None) -> str:
    """`figures` has what is to follow each operator's name."""
    after = figures or dict.fromkeys(operators, "")
    removals = [title_of(operator) + after[operator] for operator in operators if operator != COMPLETE]
    parts = [f"on complete graphs{after[COMPLETE]}"] if len(removals) < len(operators) else []
    return " and ".join([*parts, *([f"under {listed(removals)}"] if removals else [])])


def _verdicts(pair: Pair, table: pd.DataFrame, more: str) -> str:
    said = []
    for (name, other), ours, theirs in ((pair.names, "first", "second"), (pair.names[::-1], "second", "first")):
        rows = table[table["distinct"] & (table[ours] > table[theirs])].to_dict("records")
        figures = {row["operator"]: f" ({points(row[ours])} against {points(row[theirs])})" for row in rows}
        said += [f"{isolated(name)} {more} than {isolated(other)} {where(figures, figures)}."] if figures else []
    level, untested = table[~table["distinct"] & table["p"].notna()], table[table["p"].isna()]
    if len(level):
        start = "The difference is not significant" if said else f"Neither {more}"
        said.append(f"{start} {where(level['operator']).replace(' and ', ' or ')}.")
    if len(untested):
        who = "" if said else f" who {more.replace(' significantly', '')}"
        said.append(f"There are too few questions to test{who} {where(untested['operator'])}.")
    return " ".join(said)


def _on_memory(pair: Pair, scores: pd.DataFrame, deltas: pd.DataFrame) -> list[str]:
    """What one system owes to the real names: of its score, and of its robustness."""
    if pair.masked is None or pair.first.chosen != pair.second.chosen:
        return []
    system, complete = isolated(pair.first.chosen[0]), _named_minus_masked(pair, scores).iloc[0]
    if complete["distinct"] and complete["delta"] > 0:
        share = complete["delta"] / max(complete["first"], complete["second"])
        said = f"Is it memory? The real names give {system} {with_interval(complete)}, {share:.0%} of its score."
    else:
        said = (
            f"Is it memory? The real names do not significantly raise the score of {system}: {with_interval(complete)}."
        )
    losses = _named_minus_masked(pair, deltas)
    if len(hidden := losses[losses["distinct"] & (losses["delta"] < 0)]):
        spared = listed(f"{points(-row.delta)} points under {title_of(row.operator)}" for row in hidden.itertuples())
        return [f"{said} They also spare it a loss of {spared}: that much of its robustness goes with them."]
    if losses["p"].isna().all():
        return [said]
    return [f"{said} They do not make it significantly more robust."]


def _named_minus_masked(pair: Pair, table: pd.DataFrame) -> pd.DataFrame:
    if pair.masked == 1:
        return table
    return table.assign(delta=-table["delta"], ci_low=-table["ci_high"], ci_high=-table["ci_low"])


def caveats(pair: Pair) -> list[str]:
    """What either run lacks, and all in which two data sets differ besides the systems."""
    if not pair.across:
        return omissions(pair.together)
    said = [f"{name}: {lack}" for name, view in zip(pair.names, pair.views, strict=True) for lack in omissions(view)]
    found, (ours, theirs) = pair.matching, (view.study for view in pair.views)
    paired = len(found.first)
    for name, study in zip(pair.names, (ours, theirs), strict=True):
        if alone := len(study.instances) - paired - found.strangers:
            said.append(f"Left out: {count(alone, 'question')} of {name}, with no such id in the other data set.")
    if found.strangers:
        said.append(f"Left out: {count(found.strangers, 'id')} under which the two data sets have different questions.")
    unlike = {
        "worded differently": found.reworded,
        "with other gold answers": found.other_gold,
        "with another graph, order of edges or removal": found.other_removals,
    }
    if parts := [f"{number:,} {how}" for how, number in unlike.items() if number]:
        said.append(f"The {paired:,} paired questions include {'; '.join(parts)}. That enters the figures too.")
    if ours.protocol.get("kg") != theirs.protocol.get("kg"):
        said.append("The two were not cut from the same graph.")
    wording, told = "{} is {!r} against {!r}", {"mask_names": None, "kg": None}
    if changed := differences(ours.protocol | told, theirs.protocol | told, wording):
        said.append(f"The protocols differ: {changed}.")
    if pair.masked is not None and pair.first.chosen != pair.second.chosen:
        said.append("The systems differ, and only one had masked names. To see memory, choose the same system twice.")
    return said
