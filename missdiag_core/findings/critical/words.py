"""The sentences of Critical facts."""

import shlex
from collections.abc import Sequence

import pandas as pd

from missdiag_core.findings.critical.numbers import (
    ADDED,
    BRITTLE,
    EVIDENCE,
    FACT,
    FRAGILE,
    LOSS_KINDS,
    NAMES,
    RELATION,
    compared_systems,
    explained_metrics,
    name_of,
    partly_tested,
)
from missdiag_core.notices import count
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.stats.view import View
from missdiag_core.wording import interval, isolated, joined, label_of, listed, points

FRAGILITY = (
    "Fragility: of the questions that a system gets at least partly right, the share where removing one edge alone "
    "lowers its score. It is over all explained questions, whatever the severity and the cohort."
)
FRAGILITY_KEY = "Beside a name: the answers that one edge breaks, of those at least partly right."
COSTS = {
    FACT: "A fact's points are what the score over all explained questions falls by if it is missing, gains "
    "included. Protect a fact that is evidence, or give the graph a second route to what it says. One that is no "
    "evidence shows a brittle system, not a gap in the graph.",
    RELATION: "A relation's points are the same, if each question loses its costliest fact of that relation.",
}
RANKING_CAVEAT = "These are counts on this benchmark. Their order is not tested, and may differ on other questions."
LOSSES = (
    "A loss's culprits are removed edges that suffice for it, none of which can be spared. Other such sets may exist."
)
_NAMED_SYSTEMS = 3


def why_nothing(view: View) -> str:
    """For a view none of whose systems is explained under its metric."""
    if others := set(explained_metrics(view).values()):
        titles = listed(sorted(metric_named(name).title for name in others))
        return f"These systems were explained under {titles}, not under {view.title}. Choose that metric."
    return (
        "None of these systems has been explained. Add --explain to the command that ran them: it keeps what is "
        "stored, and asks only about new graphs."
    )


def explain_command(view: View) -> str:
    return f"missdiag run DATA --system SPEC --db {shlex.quote(str(view.study.reader.path))} --explain"


def tested_rows(view: View, fragility: pd.DataFrame) -> pd.DataFrame:
    """Those that the finding is about, the most fragile first."""
    rows = fragility[fragility["system"].isin(compared_systems(view)) & (fragility["right"] > 0)]
    return rows.sort_values("fragility", ascending=False, kind="stable")


def on_fragility(view: View, fragility: pd.DataFrame) -> list[str]:
    """The figure of one system, or the range of several."""
    if (rows := tested_rows(view, fragility)).empty:
        return ["No explained answer is right, even in part, so there is none for an edge to break."]
    most, least = rows.iloc[0], rows.iloc[-1]
    if len(rows) == 1:
        return [_of_one(most)]
    bound = "at least " if rows["undecided"].any() else ""
    return [
        f"One missing edge is enough to break {bound}{points(least['fragility'])}% ({isolated(least['system'])}) to "
        f"{points(most['fragility'])}% ({isolated(most['system'])}) of the answers that these {len(rows)} systems get "
        "at least partly right."
    ]


def on_costs(costs: pd.DataFrame, subject: str, systems: Sequence[str]) -> str:
    """The first row of `costs`."""
    first = costs.iloc[0]
    name, questions = joined(first[NAMES[subject]]), count(first["questions"], "question")
    whose = isolated(systems[0]) if len(systems) == 1 else whom_it_breaks(first["broken"], systems)
    tied = (abs(costs["points"] - first["points"]) < ROUNDING).sum() > 1
    what = f"{subject} that breaks two or more systems" if len(systems) > 1 else subject
    rank = f"No {what} costs more here than “{name}”" if tied else f"The costliest {what} is “{name}”"
    return f"{rank}. Losing {'it' if subject == FACT else 'one such fact'} breaks answers of {whose}, in {questions}."


def whom_it_breaks(broken: Sequence[str], systems: Sequence[str]) -> str:
    """By name, or by the names of those spared if that is shorter."""
    spared = [name for name in systems if name not in broken]
    if len(broken) <= max(_NAMED_SYSTEMS, len(spared)):
        return listed(broken, len(broken))
    return f"all {len(systems)} systems" + (f" but {listed(spared, len(spared))}" if spared else "")


def on_losses(view: View, kinds: pd.DataFrame) -> list[str]:
    """From `loss_kinds`: one sentence for each of a few systems, or one for many together."""
    systems = [system for system in compared_systems(view) if system in set(kinds["system"])]
    groups = (
        {isolated(name): [name] for name in systems}
        if len(systems) <= _NAMED_SYSTEMS
        else {count(len(systems), "system"): systems}
    )
    first_draw, said = " in the first draw" if view.most_draws > 1 else "", []
    for whose, names in groups.items():
        by_kind = kinds[kinds["system"].isin(names)].groupby("kind")["losses"].sum()
        added = f" An added edge is a culprit in {by_kind[ADDED]:,}." if ADDED in by_kind else ""
        said.append(
            f"Of the losses of {whose}{first_draw}, {by_kind.get(EVIDENCE, 0):,} of "
            f"{by_kind.sum():,} come down to lost evidence, and {by_kind.get(BRITTLE, 0):,} to side facts alone.{added}"
        )
    return said


def _of_one(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"])
    share = f"{points(row['fragility'])}%" + (f", 95% interval {span}" if span else "")
    return (
        f"{isolated(row['system'])}: one edge alone breaks {'at least ' if row['undecided'] else ''}{row['fragile']:,} "
        f"of the {count(row['right'], 'answer')} that it gets at least partly right ({share})."
    )


def gaps(view: View, fragility: pd.DataFrame, with_advice: bool = True) -> list[str]:
    """What the figures leave out."""
    said, advice = [], " Run with --explain again to add the rest." * with_advice
    if missing := [system for system in view.systems if system not in set(fragility["system"])]:
        said.append(f"Not explained under {view.title}, and so not shown: {listed(missing)}.")
    scored = dict(zip(view.systems, pd.notna(view.complete).sum(1), strict=True))
    for row in fragility.itertuples():
        if row.questions < scored[row.system]:
            said.append(
                f"{isolated(row.system)} is explained on only {row.questions:,} of its {scored[row.system]:,} "
                f"questions, which need not be typical.{advice}"
            )
    return [*said, *untested(view, fragility["system"].tolist())]


def untested(view: View, systems: Sequence[str]) -> list[str]:
    if not (partly := partly_tested(view, systems)):
        return []
    return [
        f"For {listed(partly)}, some edges were not tested alone: the graph was large, the budget ran out, a probe "
        "failed or the answers varied too much. Fragility is then a lower bound, and a fact may cost more than is "
        "counted, or be missing."
    ]


def on_listed(view: View, which: str) -> str:
    """Completes "Only questions where …", for a list of `members`."""
    if which in LOSS_KINDS:
        return f"a loss is of the kind “{label_of(which)}”"
    if which == FRAGILE:
        return "one edge alone lowers the score"
    if name := name_of(view, which):
        return f"removing “{name}” alone lowers the score"
    return "a fact matters that was not tested in this data set"


def sharers(systems: Sequence[str]) -> str:
    """Those that a shared fact breaks."""
    return listed(systems) if len(systems) == 2 else f"at least two of {len(systems)} systems"


def nothing_costs(systems: Sequence[str]) -> str:
    if len(systems) > 1:
        return "Nothing tested breaks two of these systems. Choose one system to see its own."
    return "No tested edge alone lowers a score of this system."
