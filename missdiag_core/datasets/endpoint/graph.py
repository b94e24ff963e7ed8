"""The part of an endpoint's graph that some questions need, cut by the rule for an RDF file."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from missdiag_core.datasets.endpoint.queries import Around
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.rdf_graph import RdfGraph
from missdiag_core.protocol.rdf_terms import iri_of, labelled_as, local_name
from missdiag_core.protocol.text import normalise

EDGES, LABEL, LABELLED = "edges", "label", "labelled"
LookUp = Callable[[str, Sequence[str]], Mapping[str, Any]]
"""From one of those kinds and some keys to what `Queries` gives for each."""
ReadRows = Callable[[RdfGraph], Iterable[Row]]
_WALKS_AT_ONCE = 200


class EndpointGraph(RdfGraph):
    """It looks up all that the rows need as it is made, and nothing afterwards."""

    is_whole = False

    def __init__(self, look_up: LookUp, read_rows: ReadRows, hops: int, max_degree: int) -> None:
        self._labels: dict[str, str] = {}
        super().__init__((), self._labels, max_degree)
        self.skipped: set[str] = set()
        self.beside_blank_nodes: set[str] = set()
        self._named: dict[str, list[str]] = {}
        self._wanted: set[str] = set()
        self._resources: set[str] = set()
        rows = self._rows(look_up, read_rows)
        sources = list(map(self.sources, rows))
        answers = (name for row in rows for name in chain(row.answers, *row.aliases.values()))
        self._label(look_up, filter(None, map(iri_of, answers)))
        # Context edges come from a source's spare edges.
        self._label(look_up, self._terms(set(chain(*sources)), None))
        for start in range(0, len(sources), _WALKS_AT_ONCE):
            walks = [self.walk(own, hops) for own in sources[start : start + _WALKS_AT_ONCE]]
            while steps := [(walk, nodes) for walk in walks if (nodes := next(walk, None))]:
                walks = [walk for walk, _ in steps]
                self._fetch(look_up, (node for _, nodes in steps for node in nodes))

    @cached_property
    def edges(self) -> list[Edge]:
        return sorted({edge for edges in self._followed.values() for edge in edges[: self.max_degree]})

    @cached_property
    def nodes(self) -> Collection[str]:
        return set(nodes_of(self.edges))

    def named(self, name: str) -> list[str]:
        if name not in self._named:
            self._wanted.add(name)
        return self._named.get(name, [])

    def sources(self, row: Row) -> tuple[str, ...]:
        """A question's text is not searched for them: in a graph of this size, nearly every word is a label."""
        return super().sources(row) if row.sources else ()

    def _rows(self, look_up: LookUp, read_rows: ReadRows) -> list[Row]:
        """How a row is read depends on which names are nodes, so the file is read until it asks for no new one."""
        while True:
            self._wanted.clear()
            rows = list(read_rows(self))
            for row in rows:
                self.sources(row)
            if not (names := sorted(self._wanted)):
                break
            # Ids come first, since the label beside one is needed only if the id is no node.
            iris = {name: iri for name in names if (iri := iri_of(name))}
            self._fetch(look_up, iris.values())
            if found := {name: [iri] for name, iri in iris.items() if self._is_node(iri)}:
                self._named |= found
            else:
                self._named |= self._with_labels(look_up, names)
        # A source that is no node has no edges.
        self._followed |= {name: [] for name, nodes in self._named.items() if not nodes and name not in self._followed}
        return rows

    def _with_labels(self, look_up: LookUp, names: Sequence[str]) -> dict[str, list[str]]:
        """The nodes that are shown with each name, and do not just have it in some other language."""
        labelled = look_up(LABELLED, names)
        self._label(look_up, chain(*labelled.values()))
        namesakes = {
            name: [node for node in nodes if normalise(self._labels[node]) == normalise(name)]
            for name, nodes in labelled.items()
        }
        self._fetch(look_up, chain(*namesakes.values()))
        return {name: list(filter(self._is_node, nodes)) for name, nodes in namesakes.items()}

    def _is_node(self, resource: str) -> bool:
        return bool(self._followed[resource]) or resource in self._crowded

    def _fetch(self, look_up: LookUp, nodes: Iterable[str]) -> None:
        new = sorted(set(nodes).difference(self._followed))
        for node, kept in look_up(EDGES, new).items():
            around, edges = Around(*kept), []
            for relation, kind, other in around.edges:
                relation, other = sys.intern(relation), sys.intern(other)
                edges.append((other, relation, node) if kind == "in" else (node, relation, other))
                self._resources.update((node, relation) if kind == "value" else (node, relation, other))
            self._followed[node] = edges
            self.skipped.update(around.skipped)
            if around.is_crowded:
                self._crowded.add(node)
            if around.has_blank_nodes:
                self.beside_blank_nodes.add(node)
        self._label(look_up, self._terms(new, self.max_degree))

    def _terms(self, nodes: Iterable[str], most_edges: int | None) -> set[str]:
        edges = (edge for node in nodes for edge in islice(self._followed[node], most_edges))
        return self._resources.intersection(chain.from_iterable(edges))

    def _label(self, look_up: LookUp, resources: Iterable[str]) -> None:
        new = set(resources).difference(self._labels)
        stated = look_up(LABEL, sorted(new.union(map(labelled_as, new))))
        for resource in new:
            names = stated[resource], stated[labelled_as(resource)], local_name(resource)
            self._labels[resource] = next(name for name in names if name is not None)
