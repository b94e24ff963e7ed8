"""Support cut from RDF, by rules that a SPARQL endpoint can follow too."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import md5
from heapq import nsmallest

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph, far_end
from missdiag_core.protocol.rdf_terms import iri_of, is_compound, literal, local_name
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.values import same_value, value_of

MOST_OF_A_RELATION = 100_000
"""A relation with more edges at one node is not followed from it. No server could order the 40 million of a type."""
_CANDIDATES = 500


def hex_md5(text: str) -> str:
    return md5(text.encode(errors="replace"), usedforsecurity=False).hexdigest()


def sample_key(node: str, other: str) -> str:
    """MD5, since SPARQL has that. Each is hashed alone, since Virtuoso garbles what is not ASCII when it joins them."""
    return hex_md5(hex_md5(other) + hex_md5(node))


class RdfGraph(KnowledgeGraph):
    """Every resource is in `labels`, so any other node is a literal."""

    spare = 100

    @property
    def candidates(self) -> int:
        """The most edges of one relation, at one node, among which those to follow are chosen."""
        return max(_CANDIDATES, self.max_degree + self.spare)

    def named(self, name: str) -> list[str]:
        if name not in self.nodes and (iri := iri_of(name)) and iri in self.nodes:
            return [iri]
        # An endpoint is asked for other spellings only where the exact one names nothing.
        alike = super().named(name)
        return [node for node in alike if self.labels.get(node) in (name, name.replace("_", " "))] or alike

    def sources(self, row: Row) -> tuple[str, ...]:
        found = (node for name in row.sources for node in self.named(name) or [name])
        return tuple(dict.fromkeys(found)) or super().sources(row)

    def support(self, row: Row, hops: int) -> Row:
        """An answer is also known by its node and that node's label if it is an id, and by its literal if a value."""
        row = super().support(row, hops)
        literals = {tail for _, _, tail in row.edges if self._is_literal(tail)}
        named = {*literals, *row.labels.values()}
        answers, aliases = [], dict(row.aliases)
        for answer in row.answers:
            names = aliases.pop(answer, ())
            nodes = [node for name in (answer, *names) if (node := self._node_with_id(name, row))]
            if node := self._node_with_id(answer, row):
                answer, names = self.labels[node], (*aliases.get(self.labels[node], ()), answer, *names)
            answers.append(answer)
            # The label also, since a system may know an answer that the support lacks.
            others = {*names, *nodes, *(self.labels[node] for node in nodes)}
            others |= set() if answer in named else _with_value(answer, literals)
            if others := others - {answer}:
                aliases[answer] = (*names, *sorted(others.difference(names)))
        return replace(row, answers=tuple(answers), aliases=aliases)

    def left_out_at(self, source: str) -> list[Edge]:
        """The next edges that would be followed from a source, were the limit higher."""
        return self._edges_out_of(source)[self.max_degree :]

    def _node_with_id(self, name: str, row: Row) -> str | None:
        iri = iri_of(name) or ""
        return iri if iri in row.labels or self.labels.get(iri, local_name(iri)) != local_name(iri) else None

    def _is_literal(self, node: str) -> bool:
        return node not in self.labels

    def _is_compound(self, node: str) -> bool:
        return is_compound(node, self.labels.get(node, ""))

    def _to_choose_from(self, node: str, edges: Iterable[Edge]) -> Sequence[Edge]:
        roles = defaultdict(set)
        for edge in edges:
            roles[edge[1], edge[0] == node].add(edge)
        chosen: list[Edge] = []
        key = partial(sample_key, node)
        for role in roles.values():
            if len(role) > MOST_OF_A_RELATION:
                self._crowded.add(node)
            elif len(role) > self.candidates:
                chosen += nsmallest(self.candidates, role, key=lambda edge: key(far_end(edge, node)))
            else:
                chosen += role
        return chosen


def _with_value(answer: str, literals: set[str]) -> set[str]:
    """A benchmark spells a number or a day as its own server did."""
    spellings = {literal(answer, kind) for kind in ("decimal", "date", "dateTime")}
    values = [key for key in map(name_key, spellings) if value_of(key) is not None]
    if not values:
        return spellings & literals
    return {each for each in literals if any(same_value(name_key(each), value) for value in values)}
