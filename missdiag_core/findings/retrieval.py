"""Where does a system that retrieves lose each gold answer: to the removal, in its retrieval, or after it?"""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings import bars, shares
from missdiag_core.findings.causes import marked_name, to_condition
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import gold_with_an_edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.matching import match_exactly
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.sections.plots import orphans_key
from missdiag_core.sections.section import Chart, Finding, Options, Section, detail
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.view import View
from missdiag_core.store import behaviour
from missdiag_core.store.codecs import version_of
from missdiag_core.wording import isolated, title_of

FOUND, UNUSED, NOT_RETRIEVED, REMOVED = "found", "retrieved_but_not_used", "not_retrieved", "removed"
ABSENT = "never_in_the_graph"
FATES = {
    FOUND: "the system gave this gold answer",
    UNUSED: "it retrieved the evidence, and still missed the answer",
    NOT_RETRIEVED: "the evidence was in the graph, and it did not retrieve all of it",
    REMOVED: "the removal took some of the evidence",
    ABSENT: "no edge of the complete graph names the answer",
}
_COLOURS = dict(zip(FATES, ("#44AA99", "#DDCC77", "#6F5FC9", "#882255", "#AAAAAA"), strict=True))
_SPELLED_OUT = 3


# Numbers


@remembered
def retrieval(view: View) -> pd.DataFrame:
    """The `shares.summarised` of `FATES`, on complete graphs and under each operator.

    Only the answers that say what was retrieved count, so the table is empty if none does.
    """
    return shares.summarised(view, shares.by_instance(view, verdicts), [COMPLETE, *view.study.operators])


def verdicts(view: View, selection: behaviour.Selection) -> pd.DataFrame:
    """For `shares.by_instance`: each answer's share of gold answers with each fate."""
    rows = behaviour.retrievals(view.study.reader, selection)
    unpack = view.study.reader.instances(selection.dataset, list(rows["instance_id"].unique()))
    is_semantic, judged = metric_named(view.metric).semantic, []
    for instance_id, answers in rows.groupby("instance_id"):
        instance = unpack(instance_id)
        for row in answers.itertuples():
            fates = _fates(instance, row, set(row.equivalent) if is_semantic else set())
            judged.append((row.system, row.operator, instance_id, *(fates[fate] / fates.total() for fate in FATES)))
    return pd.DataFrame(judged, columns=[*shares.KEYS, *FATES])


def _fates(instance: Instance, row: Any, equivalent: Collection[str]) -> Counter[str]:
    """How many gold answers had each fate, in one row of `behaviour.retrievals`."""
    gold = instance.gold
    found = set(match_exactly(list(row.answers), gold).exact.values())
    missed = {index for index, answer in enumerate(gold.answers) if index not in found and answer not in equivalent}
    fates = Counter({FOUND: len(gold) - len(missed)})
    version = version_of(
        instance, row.removed, row.added, row.added_ids, None if pd.isna(row.shuffle) else int(row.shuffle)
    )
    own, retrieved = frozenset(range(len(instance.edges))), {version.given[place] for place in row.retrieved}
    removed, unseen = own & version.withheld, own - retrieved
    for fate, without in ((ABSENT, frozenset[int]()), (REMOVED, removed), (NOT_RETRIEVED, unseen)):
        lost = missed - _with_evidence(instance, without) if missed else set()
        fates[fate], missed = len(lost), missed - lost
    fates[UNUSED] = len(missed)
    return fates


def _with_evidence(instance: Instance, without: frozenset[int]) -> set[int]:
    """The gold answers that an edge still names, and that are as near to each source as in the complete graph."""
    before = instance.source_to_gold
    after = instance.gold_distances(without) if without else before
    return {
        index
        for node in gold_with_an_edge(instance, without)
        if all(after[source].get(node) == reached.get(node) for source, reached in before.items())
        for index in instance.alignment.answers_at(node)
    }


# Words


def on_retrieval(retrieval: pd.DataFrame) -> list[str]:
    """From `retrieval`: what each of the first few systems misses, and why."""
    said = []
    for system, rows in list(retrieval.groupby("system", sort=False))[:_SPELLED_OUT]:
        percent, sentences = rows.pivot(index="operator", columns="part", values="percent"), []
        if COMPLETE in percent.index:
            sentences.append(
                f"On complete graphs, {isolated(system)} misses {percent.at[COMPLETE, NOT_RETRIEVED]:.0f}% of the gold "
                f"answers with their evidence not retrieved, and {percent.at[COMPLETE, UNUSED]:.0f}% with it retrieved."
            )
        if len(removed := percent[REMOVED].drop(COMPLETE, errors="ignore")):
            ends = " to ".join(dict.fromkeys(f"{share:.0f}" for share in (removed.min(), removed.max())))
            sentences.append(f"After a removal, {isolated(system)} misses {ends}% whose evidence is gone.")
        said.append(" ".join(sentences))
    return said


# Figure


def retrieval_bars(table: pd.DataFrame) -> Figure:
    """For each system, a bar for the complete graphs and one for each operator."""
    hover = [f"{FATES[row.part]}<br>{shares.in_words(row)}" for row in table.itertuples()]
    headings = [marked_name(row) for row in table.itertuples()]
    rows = table.assign(heading=headings, label=table["operator"].map(title_of), hover=hover)
    return bars.stacked_bars(rows, "part", "percent", _COLOURS, ["system", "operator", "part"], "% of gold answers")


# Sections


def _retrieval(view: View, _: Options) -> Iterator[Section]:
    if len(table := retrieval(view)):
        yield detail("Removed, not retrieved, or not used?", "fates", lambda: [_fates_section(view, table)])


def _fates_section(view: View, table: pd.DataFrame) -> Section:
    # Of the view's metric, these figures take only the way of matching.
    matching = "semantic" if metric_named(view.metric).semantic else "exact"
    stamp = Stamp.of(view, metric=f"{matching} recall", systems=tuple(table["system"].unique()))
    evidence = "An answer's evidence is a shortest path to it from each source."
    others = ["The other systems do not say what they retrieved."] * (len(stamp.systems) < len(view.systems))
    key = [shares.drawn_meanings(FATES, table), evidence, *others, *orphans_key(table)]
    figures = stamp.saying("The percentages are of a question's gold answers, as the mean over N questions.")
    chart = Chart("Where each gold answer is lost", partial(retrieval_bars, table), stamp, key, leads_to=to_condition)
    return Section(
        finding=on_retrieval(table), exhibits=[chart, shares.shares_table("fates", table, "Gold answer", figures)]
    )


FINDINGS = (
    Finding(
        "retrieval",
        "causes",
        _retrieval,
        why_nothing="None of these systems says what it retrieved. A function can return it as “retrieved”.",
    ),
)
