"""Which of a snapshot's facts to fix first. The list follows from the stored repairs, and so is never out of date."""

import heapq
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.version import Version, beyond_reach
from missdiag_core.store import probes
from missdiag_core.store.reader import Reader

DELETE = "delete"
MEASURED_ROWS = 20
"""The total is measured for at least so many, and on to the end of the repair that the last of them is part of."""


class Fix(NamedTuple):
    """What the graph's owner does, in labels."""

    action: str
    """`add` or `delete`."""
    head: str
    relation: str
    tail: str


class Step(NamedTuple):
    fix: Fix
    questions: list[str]
    """The ids of those whose repair it is part of."""
    recovered: float
    """The sum of the losses of the questions whose repair it completes."""


class FixList:
    """Of one system under one snapshot, and under the metric that it was explained by."""

    def __init__(self, reader: Reader, dataset: str, system: str, operator: str, metric: str) -> None:
        self._reader, self._dataset, self._operator = reader, dataset, operator
        described = reader.dataset(dataset)
        self._is_cut = bool(described and json.loads(described.protocol)["hops"])
        rows = probes.snapshot_scores(reader, dataset, system, operator, metric)
        self.n, self.scores = len(rows), {row.instance_id: row.score for row in rows}
        self.lost = sum(row.complete - row.score for row in rows)
        self._edits = {row.instance_id: {edge: Fix(*fix) for edge, *fix in row.edits} for row in rows}
        losing = [row for row in rows if row.score < row.complete]
        self._losses = {row.instance_id: row.complete - row.score for row in losing if row.repair}
        self.unrepaired = len(losing) - len(self._losses)
        self.unverified = sum(bool(row.repair) and not row.verified for row in losing)
        self._repairs = {
            row.instance_id: frozenset(self._edits[row.instance_id][edge] for edge in row.repair)
            for row in losing
            if row.repair
        }
        self.steps = list(_greedy(self._repairs, self._losses))
        ends = (number for number, step in enumerate(self.steps, start=1) if step.recovered and number >= MEASURED_ROWS)
        self.measured_rows = next(ends, len(self.steps))

    def fixed_versions(self) -> Iterator[tuple[int, Version]]:
        """For each measured row, by its position: every graph that it changes, with all the fixes up to it made."""
        rank = {step.fix: position for position, step in enumerate(self.steps[: self.measured_rows])}
        true = self._true_edges(rank) if self._is_cut else {}
        touched = [
            name
            for name, edits in self._edits.items()
            if any(fix in rank or (true and fix.action == DELETE) for fix in edits.values())
        ]
        for version in probes.versions(self._reader, self._dataset, self._operator, touched):
            ranks = {edge: rank.get(fix, len(rank)) for edge, fix in self._edits[version.instance.id].items()}
            beyond = _reachable(version, true)
            for row in sorted({*ranks.values(), *(true[edge][0] for edge in beyond)} - {len(rank)}):
                back = tuple(edge for edge in beyond if true[edge][0] <= row)
                labels = {term: label for edge in back for term, label in zip(edge, true[edge][1], strict=True)}
                fixed = version.with_edits(edge for edge in ranks if ranks[edge] > row)
                yield row, replace(fixed, reached=fixed.reached + back, labels={**labels, **fixed.labels})

    def _true_edges(self, rank: Mapping[Fix, int]) -> dict[Edge, tuple[int, Edge]]:
        """For each of these fixes that adds a fact: its edge in ids, with its row and its labels."""
        homes = [step.questions[0] for step in self.steps if step.fix in rank and step.fix.action != DELETE]
        return {
            version.instance.edges[edge]: (rank[fix], fix[1:])
            for version in probes.versions(self._reader, self._dataset, self._operator, homes)
            for edge, fix in self._edits[version.instance.id].items()
            if fix in rank and fix.action != DELETE
        }


def _reachable(version: Version, edges: Collection[Edge]) -> Sequence[Edge]:
    """Those of some true edges that today's support lacks, and that only an added edge may lead to."""
    if not (version.added and version.instance.reach):
        return []
    own, nodes = set(version.instance.edges), set(version.extended.nodes)
    near = [edge for edge in edges if edge not in own and not nodes.isdisjoint(edge[::2])]
    return beyond_reach(version.instance, near)


def _greedy(repairs: Mapping[str, frozenset[Fix]], losses: Mapping[str, float]) -> Iterator[Step]:
    """Questions that share no fix, however indirectly, are ranked apart and then merged."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and few runs have a snapshot

    groups = DisjointSet(fix for repair in repairs.values() for fix in repair)
    for repair in repairs.values():
        for fix in repair:
            groups.merge(fix, min(repair))
    apart: defaultdict[Fix, dict[str, frozenset[Fix]]] = defaultdict(dict)
    for question, repair in sorted(repairs.items()):
        apart[groups[min(repair)]][question] = repair
    for _, steps in heapq.merge(*(_best_first(each, losses) for each in apart.values()), key=itemgetter(0)):
        yield from steps


def _best_first(repairs: Mapping[str, frozenset[Fix]], losses: Mapping[str, float]) -> Iterator[tuple[Any, list[Step]]]:
    """Again and again, what is left of the repair that brings back most for each of its fixes, with its rank."""
    needing = defaultdict(list)
    for question, repair in repairs.items():
        for fix in repair:
            needing[fix].append(question)
    left = dict(repairs)
    while left:
        worth: defaultdict[frozenset[Fix], float] = defaultdict(float)
        for question, rest in left.items():
            worth[rest] += losses[question]
        # Each part is found through its first fix, so that no two repairs are compared that share nothing.
        parts = defaultdict(list)
        for rest in worth:
            parts[min(rest)].append(rest)
        gains = {rest: sum(worth[part] for fix in rest for part in parts[fix] if part <= rest) for rest in worth}
        rank = min((-round(gain / len(rest), 9), len(rest), sorted(rest)) for rest, gain in gains.items())
        steps = []
        for fix in sorted(rank[-1], key=lambda fix: -worth[frozenset([fix])]):
            waiting = [question for question in needing[fix] if question in left]
            left |= {question: left[question] - {fix} for question in waiting}
            done = [question for question in waiting if not left[question]]
            for question in done:
                del left[question]
            steps.append(Step(fix, needing[fix], sum(losses[question] for question in done)))
        yield rank, steps
