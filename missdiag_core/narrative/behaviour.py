"""What the reactions to a missing answer, and the fates of the evidence, come to."""

import pandas as pd

from missdiag_core.analysis.retrieval import NOT_RETRIEVED, REMOVED, UNUSED
from missdiag_core.analysis.view import View
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, span
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE

NO_RETRIEVAL = "None of these systems says what it retrieved. A function can return it as “retrieved”."
_SPELLED_OUT = 3


def no_answer_gone(operator: str) -> str:
    return f"{title_of(operator)} left a gold answer in every graph of this cohort."


def on_abstention(view: View, operator: str, abstention: pd.DataFrame) -> list[str]:
    """From `reactions.abstention`. A system is said to abstain more or less only where the test says so."""
    if abstention.empty:
        return [no_answer_gone(operator)]
    rows = abstention[abstention["system"].isin(view.under_test)]
    cohort = view.included[:, view.study.operators.index(operator)].sum()
    gone = span(abstention["n"])
    said = [f"{title_of(operator)} removed every gold answer from {gone} of {count(cohort, 'instance')}."]
    moved = rows[rows["distinct"]].sort_values("delta", ascending=False)
    said += [
        f"{row.system} abstains {'more' if row.delta > 0 else 'less'} once the answer is gone: on {row.after:.0f}% "
        f"of them, against {row.complete:.0f}% when their graphs are complete."
        for row in moved.head(_SPELLED_OUT).itertuples()
    ]
    if len(moved) > _SPELLED_OUT:
        said.append(f"The rate also changes for {listed(moved['system'].iloc[_SPELLED_OUT:])}.")
    rest = rows[~rows["distinct"]]
    if never := rest.loc[rest["after"] == 0, "system"].tolist():
        said.append(f"{listed(never)} {'abstains' if len(never) == 1 else 'abstain'} on none of them.")
    if others := rest.loc[rest["after"] > 0, "system"].tolist():
        untested = rest["p_holm"].isna().all()
        verdict = "these are too few for a test" if untested else "no change in abstention can be told from chance"
        said.append(f"For {listed(others)}, {verdict}.")
    return said


def on_retrieval(retrieval: pd.DataFrame) -> list[str]:
    """From `retrieval.retrieval`: what each of the first few systems misses, and why."""
    said = []
    for system, rows in list(retrieval.groupby("system", sort=False))[:_SPELLED_OUT]:
        percent, sentences = rows.pivot(index="operator", columns="part", values="percent"), []
        if COMPLETE in percent.index:
            sentences.append(
                f"On complete graphs, {system} misses {percent.at[COMPLETE, NOT_RETRIEVED]:.0f}% of the gold answers "
                f"with their evidence not retrieved, and {percent.at[COMPLETE, UNUSED]:.0f}% with it retrieved."
            )
        if len(removed := percent[REMOVED].drop(COMPLETE, errors="ignore")):
            ends = " to ".join(dict.fromkeys(f"{share:.0f}" for share in (removed.min(), removed.max())))
            sentences.append(f"Under the operators, {system} misses {ends}% with their evidence removed.")
        said.append(" ".join(sentences))
    return said
