"""What a comparison of two systems says, and what it rests on."""

from collections.abc import Collection

import pandas as pd

from missdiag_core.findings.compare.numbers import delta_differences, score_differences, share_differences
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.sections.stamp import Stamp, omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import FEWEST_GROUPS, mean_over
from missdiag_core.store.differences import differences
from missdiag_core.wording import WRONG, listed, over_draws, points, title_of, with_interval


def scope(pair: Pair) -> str:
    view = pair.first
    draws = over_draws({name: each.most_draws for name, each in zip(pair.names, pair.views, strict=True)})
    size, finished = pair.included.any(1).sum(), pair.shared.sum()
    said = (
        f"{' against '.join(pair.names)}: {view.title}{view.at_severity}{draws}, on the {view.cohort} cohort: "
        f"{size:,} of the {count(finished, 'instance')} that both have finished."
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


def on_pair(pair: Pair) -> list[str]:
    """Who scores more, who loses more, and who is wrong more often."""
    scores, deltas = score_differences(pair), delta_differences(pair)
    if not (n := scores["n"].max()):
        may_help = pair.first.cohort == "common" and all(view.systems for view in pair.views)
        advice = " The feasible cohort may have some." if may_help else ""
        return [f"The two have no finished instance of this cohort in common.{advice}"]
    if scores["p"].isna().all():
        complete = scores.iloc[0]
        return [
            f"No test was run: there {'is' if n == 1 else 'are'} {count(n, 'instance')}, and a test needs "
            f"{FEWEST_GROUPS} independent instances or groups. As measured, {pair.names[0]} scores "
            f"{points(complete['first'])} on complete graphs and {pair.names[1]} {points(complete['second'])}."
        ]
    return [
        *_on_memory(pair, scores, deltas),
        _verdicts(pair, scores, "scores more", "The scores"),
        _verdicts(pair, deltas, "loses more", "The losses"),
        _verdicts(pair, share_differences(pair, WRONG), "is wrong more often", "The wrong shares"),
    ]


def where(operators: Collection[str]) -> str:
    removals = [title_of(operator) for operator in operators if operator != COMPLETE]
    parts = ["on complete graphs"] if len(removals) < len(operators) else []
    return " and ".join([*parts, *([f"under {listed(removals)}"] if removals else [])])


def _verdicts(pair: Pair, table: pd.DataFrame, more: str, what: str) -> str:
    said = []
    for name, ours, theirs in ((pair.names[0], "first", "second"), (pair.names[1], "second", "first")):
        rows = table[table["distinct"] & (table[ours] > table[theirs])]
        places = [
            f"{where([row['operator']])} ({points(row[ours])} against {points(row[theirs])})"
            for _, row in rows.iterrows()
        ]
        said += [f"{name} {more} {listed(places, most=len(table))}."] if places else []
    if len(level := table[~table["distinct"] & table["p"].notna()]):
        said.append(f"{what} cannot be told apart {where(level['operator'])}.")
    if len(untested := table[table["p"].isna()]):
        said.append(f"{what} were not tested {where(untested['operator'])}: there are too few instances.")
    return " ".join(said)


def _on_memory(pair: Pair, scores: pd.DataFrame, deltas: pd.DataFrame) -> list[str]:
    """What one system owes to the real names: of its score, and of its robustness."""
    if pair.masked is None or pair.first.chosen != pair.second.chosen:
        return []
    system, complete = pair.first.chosen[0], _named_minus_masked(pair, scores).iloc[0]
    if complete["distinct"] and complete["delta"] > 0:
        share = complete["delta"] / max(complete["first"], complete["second"])
        said = f"Is it memory? The real names give {system} {with_interval(complete)}, {share:.0%} of its score."
    else:
        said = f"Is it memory? The real names do not clearly raise the score of {system}: {with_interval(complete)}."
    losses = _named_minus_masked(pair, deltas)
    if len(hidden := losses[losses["distinct"] & (losses["delta"] < 0)]):
        spared = listed(f"{points(-row.delta)} points under {title_of(row.operator)}" for row in hidden.itertuples())
        return [f"{said} They also spare it a loss of {spared}: that much of its robustness goes with them."]
    return [f"{said} They do not clearly make it more robust."]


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
            said.append(f"Left out: {count(alone, 'instance')} of {name}, with no such id in the other data set.")
    if found.strangers:
        said.append(f"Left out: {count(found.strangers, 'id')} under which the two data sets have different questions.")
    unlike = {
        "worded differently": found.reworded,
        "with other gold answers": found.other_gold,
        "with another graph, order of edges or removal": found.other_removals,
    }
    if parts := [f"{number:,} {how}" for how, number in unlike.items() if number]:
        said.append(
            f"Of the {paired:,} paired instances, {'; '.join(parts)}. The figures mix that with what the systems do."
        )
    wording, unmasked = "{} is {!r} against {!r}", {"mask_names": None}
    if changed := differences(ours.protocol | unmasked, theirs.protocol | unmasked, wording):
        said.append(f"The protocols differ: {changed}.")
    if pair.masked is not None and pair.first.chosen != pair.second.chosen:
        said.append("The systems differ, and only one had masked names. To see memory, choose the same system twice.")
    return said
