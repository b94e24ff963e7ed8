"""One instance at one severity and draw: its graphs, what each system made of them, and what `--explain` found."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from missdiag_core.answers import Answer, Trace
from missdiag_core.findings.causes import CAUSES, NO_CAUSE, cause_codes
from missdiag_core.protocol.conditions import COMPLETE, Condition, Place
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.version import Version, all_additions, positions_in
from missdiag_core.scoring.matching import match_exactly, misled_by
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store.instance_store import InstanceStore, Result
from missdiag_core.store.reader import Exchange
from missdiag_core.viewer.additions import Words, words_for

WHAT_IF = "what_if"
"""Stands where an operator's name does, for a graph that a reader has edited."""


def is_prediction_file(study: Study, system: str) -> bool:
    """Whether it has no answers for new graphs. Under a wrapper, only the stored settings show that."""
    return "file" in (study.systems.at[system, "kind"], study.systems.at[system, "settings"].get("kind"))


@dataclass(frozen=True)
class Culprits:
    """Edits that alone were shown to cost as much as all of a condition's did."""

    edges: tuple[int, ...]
    verified: bool
    """Whether it was also shown that none of them can be spared."""


@dataclass(frozen=True)
class Explanation:
    metric: str
    """The only one under which it holds."""
    culprits: dict[tuple[str, float], Culprits]
    """By operator and severity, for the losses of draw 0 that were searched."""
    effects: dict[int, float]
    """δ in points of each edge that was tested alone. The others are unknown, and not 0."""
    unconfirmed: frozenset[tuple[str, float]] = frozenset()
    """The operators and severities whose loss could not be told from the system's own variation."""

    @classmethod
    def of(cls, store: InstanceStore) -> Self | None:
        """None if the instance was not explained."""
        with store.reader.together():
            if not (searches := store.searches()):
                return None
            effects = {edge: 100 * delta for edge, delta in store.edge_effects().items()}
        losses = {(row.operator, row.severity): row for row in searches if row.operator != COMPLETE}
        culprits = {place: Culprits(tuple(row.culprits), row.verified) for place, row in losses.items() if row.culprits}
        return cls(searches[0].metric, culprits, effects, frozenset(losses.keys() - culprits.keys()))

    @property
    def weightiest(self) -> list[int]:
        """The edges that have an effect, the largest first, and a loss before an equal gain."""
        effects = self.effects
        return sorted(filter(effects.get, effects), key=lambda edge: (-abs(effects[edge]), -effects[edge], edge))


@dataclass(frozen=True)
class Case:
    view: View
    instance: Instance
    conditions: dict[str, Condition]
    answers: dict[tuple[str, str], Answer]
    """By system and operator, as are `scores`, which are under the view's metric and from 0 to 1."""
    scores: dict[tuple[str, str], float] = field(default_factory=dict)
    draw: int = 0
    _calls: dict[str, Exchange] = field(default_factory=dict)
    _explanations: dict[str, Explanation | None] = field(default_factory=dict)

    @classmethod
    def of(cls, view: View, instance_id: str, draw: int = 0) -> Self:
        """`draw` says which of the removals under each operator is meant."""
        reader = view.study.reader
        with reader.together():
            return cls._read(view, reader.instances(view.study.dataset, [instance_id])(instance_id), draw)

    @classmethod
    def _read(cls, view: View, instance: Instance, draw: int) -> Self:
        study, at = view.study, (view.severity, draw)
        stored = study.reader.conditions(study.dataset, instance, *at)
        conditions = {name: stored[name] for name in (COMPLETE, *study.operators) if name in stored}
        answers = study.reader.answers(study.dataset, instance.id, *at)
        return cls(view, instance, conditions, answers, study.scores_of(instance.id, view.metric, *at), draw)

    @property
    def operators(self) -> list[str]:
        return [name for name in self.view.study.operators if name in self.conditions]

    def at_every_severity(self) -> list["Case"]:
        """This instance at each of the data set's severities, in their order."""
        views = [replace(self.view, severity=severity) for severity in self.view.study.severities]
        with self.view.study.reader.together():
            return [self if view == self.view else Case._read(view, self.instance, self.draw) for view in views]

    @cached_property
    def additions(self) -> Version:
        """Adds every edge that its conditions do. Here an edge is known by its position in this version."""
        return all_additions(self.instance, (each.version for each in self.conditions.values()))

    @property
    def graph(self) -> Instance:
        """The instance with those edges too."""
        return self.additions.extended

    def edits(self, operator: str) -> frozenset[int]:
        """The edges that were removed or added."""
        return frozenset(self._positions(operator, self.conditions[operator].version.edits))

    def absent(self, operator: str) -> frozenset[int]:
        """The edges that were removed, or were not added."""
        return self.edits(operator) ^ self.additions.edits

    def out_of_reach(self, operator: str) -> frozenset[int]:
        """Of the instance's own edges and the added ones."""
        version = self.conditions[operator].version
        editable = len(self.instance.edges) + len(version.added)
        return frozenset(self._positions(operator, (edge for edge in version.out_of_reach if edge < editable)))

    def added(self, operator: str) -> frozenset[int]:
        return self.edits(operator) & self.additions.edits

    def reached(self, operator: str) -> frozenset[int]:
        """The true edges that the instance lacks, and that the added ones brought within reach."""
        version = self.conditions[operator].version
        edges = range(len(self.instance.edges) + len(version.added), len(version.extended.edges))
        return frozenset(self._positions(operator, (edge for edge in edges if edge not in version.out_of_reach)))

    def unreached(self, operator: str) -> frozenset[int]:
        """`out_of_reach`, and the true edges that only another graph reaches."""
        beyond = frozenset(range(len(self.instance.edges) + len(self.additions.added), len(self.graph.edges)))
        return self.out_of_reach(operator) | (beyond - self.reached(operator))

    @property
    def words(self) -> Words:
        """For its added edges. They are all one operator's, since one that can add edges is in a set of its own."""
        kinds = (self.view.study.all_operators[name].kind for name in self.operators)
        return words_for(next(kinds, ""))

    def stand_ins(self, edges: Iterable[int]) -> dict[str, int]:
        """The nodes of some added edges that the instance lacks, each with one of those edges."""
        ends = {node: edge for edge in edges for node in nodes_of([self.graph.edges[edge]])}
        own = set(self.instance.nodes) if ends else ()
        return {node: edge for node, edge in ends.items() if node not in own}

    def misled_by(self, system: str, operator: str) -> dict[str, int]:
        """The answer's wrong names that are those of stand-ins, each with a given edge that brought it in."""
        if not ((answer := self.answers.get((system, operator))) and operator in self.conditions):
            return {}
        if not (version := self.conditions[operator].version).added:
            return {}
        names = misled_by(version, match_exactly(answer.answers, self.instance.gold))
        return dict(zip(names, self._positions(operator, names.values()), strict=True))

    def edited(self, edits: Collection[int], system: str = "", result: Result | None = None) -> Self:
        """With one more graph, `WHAT_IF`, which has just these edits. `result` is the system's on it, if known."""
        graph = Condition.of(Place(WHAT_IF, self.view.severity, 0), self.additions.with_edits(edits))
        case = replace(self, conditions=self.conditions | {WHAT_IF: graph})
        if result is None:
            return case
        answers = self.answers | {(system, WHAT_IF): result.answer}
        scores = self.scores | {(system, WHAT_IF): result.scores.get(self.view.metric, math.nan)}
        return replace(case, answers=answers, scores=scores, _calls={**self._calls, **result.exchanges})

    def stored_results(self, system: str, graphs: Sequence[Collection[int]]) -> list[Result | None]:
        """For each set of edits, what the file holds of the system on the graph that has them."""
        keys = [self.additions.with_edits(edits).key for edits in graphs]
        found = self._store(system).results(keys)
        # Of a prediction file's several answers to one graph, the one that is shown for it elsewhere in this case.
        for name in reversed([COMPLETE, *self.operators]):
            if (system, name) in self.scores:
                scores = {self.view.metric: self.scores[system, name]}
                found[self.conditions[name].version.key] = Result(self.answers[system, name], scores)
        return [found.get(key) for key in keys]

    def identity_of(self, system: str) -> str:
        """A digest of all that the system's stored answers and scores depend on."""
        study = self.view.study
        return digest(study.systems.at[system, "settings"], study.judge)

    def explanation(self, system: str | None) -> Explanation | None:
        """None unless `--explain` has reached this system and instance."""
        if system and system not in self._explanations:
            self._explanations[system] = Explanation.of(self._store(system))
        return self._explanations.get(system or "")

    def culprits(self, system: str | None, operator: str) -> Culprits | None:
        """None unless the operator's removal was a loss under the explanation's metric, and was searched."""
        explanation = self.explanation(system) if self.draw == 0 else None
        return explanation.culprits.get((operator, self.view.severity)) if explanation else None

    def score(self, system: str, operator: str) -> float:
        """In points, for any system of the data set, also one that the view leaves out. NaN where there is none."""
        return 100 * self.scores.get((system, operator), math.nan)

    def delta(self, system: str, operator: str) -> float:
        """δ in points, computed as `View.delta` is, so that the two round alike."""
        return 100 * (self.scores.get((system, COMPLETE), math.nan) - self.scores.get((system, operator), math.nan))

    def orphaned_gold(self, operator: str) -> list[str]:
        """The gold nodes that had edges, and lost them all."""
        removed, adjacency = set(self.conditions[operator].version.removed), self.instance.adjacency
        with_edges = (node for node in self.instance.answer_nodes if node in adjacency)
        return [node for node in with_edges if all(edge in removed for _, edge in adjacency[node])]

    def trace(self, system: str | None, operator: str) -> Trace | None:
        answer = self.answers.get((system or "", operator))
        return answer.trace if answer else None

    def inferred(self, system: str | None, operator: str) -> dict[Edge, int | None]:
        """The edges that the system's rules added, each with its position if the instance has it and withheld it."""
        if not ((trace := self.trace(system, operator)) and trace.inferred):
            return {}
        instance, withheld = self.instance, self.absent(operator) | self.out_of_reach(operator)
        positions = {
            (head, instance.label(relation), tail): edge
            for edge, (head, relation, tail) in enumerate(instance.edges)
            if edge in withheld
        }
        return {edge: positions.get(edge) for edge in trace.inferred}

    def exchanges(self, *traces: Trace | None) -> Mapping[str, Exchange]:
        """The prompts and replies of the traces' calls, by key, among others. The file is read only for new ones."""
        keys = {key for trace in filter(None, traces) for step in trace.steps for key in step.calls}
        if unread := keys - self._calls.keys():
            self._calls.update(self.view.study.reader.exchanges(list(unread)))
        return self._calls

    def retrieves(self, system: str | None, operator: str) -> bool:
        """Whether the system said what it retrieved. That is then what it counts as having read."""
        trace = self.trace(system, operator)
        return trace is not None and trace.retrieved is not None

    def edges_read(self, system: str | None, operator: str) -> set[int]:
        """Those that the system was shown, or retrieved."""
        return set(self.reading_order(system, operator))

    def reading_order(self, system: str | None, operator: str) -> list[int]:
        """`edges_read`, in the trace's order. A trace counts among the given edges, since it knows no others."""
        if not (trace := self.trace(system, operator)):
            return []
        given = self.conditions[operator].version.given
        shown = (edge for step in trace.steps for edge in step.shown) if trace.retrieved is None else trace.retrieved
        return self._positions(operator, (given[edge] for edge in dict.fromkeys(shown)))

    def reads_everything(self, system: str | None, operator: str) -> bool:
        """Whether the system was shown all the given edges, and there were any."""
        return 0 < len(self.edges_read(system, operator)) == len(self.conditions[operator].version.given)

    def outcomes(self, operator: str) -> pd.DataFrame:
        """Each system's complete score, its δ under the operator, and the cause of that."""
        view = self.view
        codes = cause_codes(view, self.draw)[:, self._row, view.study.operators.index(operator)]
        columns = {
            "system": view.systems,
            "complete": [self.score(system, COMPLETE) for system in view.systems],
            "delta": [self.delta(system, operator) for system in view.systems],
            "cause": ["" if code == NO_CAUSE else CAUSES[code] for code in codes],
        }
        return pd.DataFrame(columns)

    def _positions(self, operator: str, edges: Iterable[int]) -> list[int]:
        return positions_in(self.additions, self.conditions[operator].version, edges)

    def _store(self, system: str) -> InstanceStore:
        return InstanceStore(self.view.study.reader, self.view.study.dataset, system, self.instance.id)

    @cached_property
    def _row(self) -> int:
        return int(np.flatnonzero(self.view.study.instances["instance_id"] == self.instance.id)[0])
