"""The sentences of Critical facts."""

import shlex
from collections.abc import Sequence

import pandas as pd

from missdiag_core.analysis import critical
from missdiag_core.analysis.explained import BRITTLE, EVIDENCE, LOSS_KINDS
from missdiag_core.analysis.view import View
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import interval, listed, points
from missdiag_core.notices import count
from missdiag_core.scoring.metrics import metric_named

FRAGILITY = (
    "Fragility: of the questions that a system gets at least partly right, the share where removing one edge alone "
    "lowers its score. It is over all explained questions, whatever the severity and the cohort."
)
COSTS = {
    critical.FACT: "A fact's points are what the score over all explained questions falls by if it is missing, gains "
    "included. Protect a fact that is evidence, or give the graph a second route to what it says. One that is no "
    "evidence shows a brittle system, not a gap in the graph.",
    critical.RELATION: "A relation's points are the same, if each question loses its costliest fact of that relation.",
}
RANKING_CAVEAT = (
    "These are exact counts on this benchmark. Their order is not tested, and may differ on other questions."
)
LOSSES = (
    "A loss's culprits are removed edges that suffice for it, none of which can be spared. Other such sets may exist."
)
_NAMED_SYSTEMS = 3


def why_nothing(view: View) -> str:
    """For a view none of whose systems is explained under its metric."""
    if others := set(critical.explained_metrics(view).values()):
        titles = listed(sorted(metric_named(name).title for name in others))
        return f"These systems were explained under {titles}, not under {view.title}. Choose that metric."
    return (
        "None of these systems has been explained. Add --explain to the command that ran them: it keeps what is "
        "stored, and asks only about new graphs."
    )


def explain_command(view: View) -> str:
    return f"missdiag run DATA --system SPEC --db {shlex.quote(str(view.study.reader.path))} --explain"


def findings(view: View, fragility: pd.DataFrame, kinds: pd.DataFrame) -> list[str]:
    """One sentence for each of a few systems; the range, for many."""
    rows = fragility[fragility["system"].isin(critical.compared_systems(view)) & (fragility["right"] > 0)]
    if len(rows) <= _NAMED_SYSTEMS:
        return [
            f"{_of_one(row)}{_losses(view, kinds[kinds['system'] == row['system']], 'its')}"
            for _, row in rows.iterrows()
        ]
    least, most = rows.loc[rows["fragility"].idxmin()], rows.loc[rows["fragility"].idxmax()]
    bound = "at least " if rows["undecided"].any() else ""
    return [
        f"One edge alone breaks {bound}{points(least['fragility'])}% ({least['system']}) to "
        f"{points(most['fragility'])}% ({most['system']}) of the answers that these {len(rows)} systems get at least "
        f"partly right.{_losses(view, kinds[kinds['system'].isin(rows['system'])], 'their')}"
    ]


def _of_one(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"])
    share = f"{points(row['fragility'])}%" + (f", 95% interval {span}" if span else "")
    return (
        f"{row['system']}: one edge alone breaks {'at least ' if row['undecided'] else ''}{row['fragile']:,} of the "
        f"{count(row['right'], 'answer')} that it gets at least partly right ({share})."
    )


def _losses(view: View, kinds: pd.DataFrame, whose: str) -> str:
    if not (total := kinds["losses"].sum()):
        return ""
    first_draw = " in the first draw" if view.most_draws > 1 else ""
    by_kind = kinds.groupby("kind")["losses"].sum()
    return (
        f" Of {whose} losses at α = {view.severity:g}{first_draw}, {by_kind.get(EVIDENCE, 0):,} of {total:,} "
        f"come down to lost evidence, and {by_kind.get(BRITTLE, 0):,} to side facts alone."
    )


def gaps(view: View, fragility: pd.DataFrame) -> list[str]:
    """What the figures leave out."""
    said = []
    if missing := [system for system in view.systems if system not in set(fragility["system"])]:
        said.append(f"Not explained under {view.title}, and so not shown: {listed(missing)}.")
    scored = dict(zip(view.systems, pd.notna(view.complete).sum(1), strict=True))
    for row in fragility.itertuples():
        if row.questions < scored[row.system]:
            said.append(
                f"{row.system} is explained on only {row.questions:,} of its {scored[row.system]:,} questions, which "
                "need not be typical. Run with --explain again to add the rest."
            )
    if partly := fragility.loc[fragility["undecided"] > 0, "system"].tolist():
        said.append(
            f"For {listed(partly)}, some edges were not tested alone: the graph was large, the budget ran out, a "
            "probe failed or the answers varied too much. Fragility is then a lower bound, and facts are ranked by the "
            "tested edges only."
        )
    return said


def on_listed(view: View, which: str) -> str:
    """Completes "Only instances where …", for a list of `critical.members`."""
    if which in LOSS_KINDS:
        return f"a loss is of the kind “{title_of(which)}”"
    if which == critical.FRAGILE:
        return "one edge alone lowers the score"
    if name := critical.name_of(view, which):
        return f"removing “{name}” alone lowers the score"
    return "a fact matters that was not tested in this data set"


def sharers(systems: Sequence[str]) -> str:
    """Those that a shared fact breaks."""
    return listed(systems) if len(systems) == 2 else f"at least two of {len(systems)} systems"


def nothing_costs(systems: Sequence[str]) -> str:
    if len(systems) > 1:
        return "Nothing tested breaks two of these systems. Choose one system to see its own."
    return "No tested edge alone lowers a score of this system."
