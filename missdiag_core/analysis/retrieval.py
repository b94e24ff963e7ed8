"""Where a system that retrieves loses each gold answer: to the removal, in its retrieval, or after it."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import pandas as pd

from missdiag_core.analysis import shares
from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import gold_with_an_edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.matching import match_exactly
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.store import behaviour

FOUND, UNUSED, NOT_RETRIEVED, REMOVED = "found", "retrieved_but_not_used", "not_retrieved", "removed"
ABSENT = "never_in_the_graph"
FATES = {
    FOUND: "the system gave this gold answer",
    UNUSED: "it retrieved the evidence, and still missed the answer",
    NOT_RETRIEVED: "the evidence was in the graph, and it did not retrieve all of it",
    REMOVED: "the removal took some of the evidence",
    ABSENT: "no edge of the complete graph names the answer",
}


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
    removed = frozenset(row.removed.tolist())
    retained = [position for position in range(len(instance.edges)) if position not in removed]
    retrieved = set(row.retrieved)
    unseen = removed | {position for number, position in enumerate(retained) if number not in retrieved}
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
