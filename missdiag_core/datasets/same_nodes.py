"""One export of a graph in the terms of another, whose ids need not be the same."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import product
from operator import itemgetter
from typing import NamedTuple

from missdiag_core.datasets.dataset import LabelledEdges
from missdiag_core.datasets.graph_formats.collector import GraphFile
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import normalise
from missdiag_core.protocol.values import value_of

_FEW_SHARED, _MANY_MOVED = 0.1, 0.02
_MOST_NAMESAKES = 200
_STARTS_A_VALUE = frozenset("+-0123456789")
_ROW_NUMBER = re.compile(r"(.*:|n|node|v)?_?\d+")


class Terms(NamedTuple):
    """The nodes of a graph, or its relations."""

    ids: Collection[str]
    labels: Mapping[str, str]

    def name(self, term: str) -> str:
        """What its spellings share: those of a name, a number or a day, and `worksFor` with `works for`."""
        name = normalise(self.labels.get(term, term))
        value = value_of(name) if name[:1] in _STARTS_A_VALUE else None
        return (
            name.replace(" ", "") if value is None else str(value.normalize() if isinstance(value, Decimal) else value)
        )

    def by_name(self, terms: Iterable[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for term in terms:
            found[self.name(term)].append(term)
        return found


def terms_of(graph: LabelledEdges) -> tuple[Terms, Terms]:
    """Its nodes, and its relations."""
    edges, labels = graph
    nodes = {*map(itemgetter(0), edges), *map(itemgetter(2), edges)}
    return Terms(nodes, labels), Terms(set(map(itemgetter(1), edges)), labels)


def without_renaming(today: LabelledEdges, ids: Mapping[str, str], other: GraphFile) -> LabelledEdges:
    """Where exports know their nodes by name and `ids` last: `other`, with today's names."""
    pairs = (today[1], ids), (other.labels, other.ids)
    ours, theirs = (Terms(own, {key: labels.get(node, node) for key, node in own.items()}) for labels, own in pairs)
    renamed = {node: ids[key] for key, node in other.ids.items() if ids.get(key, node) != node}
    if not (renamed and _ids_last(ours, theirs)):
        return other.edges, other.labels
    return [(renamed.get(head, head), via, renamed.get(tail, tail)) for head, via, tail in other.edges], other.labels


def in_terms_of(today: LabelledEdges, other: LabelledEdges) -> LabelledEdges:
    """`other`, with today's id for each node and relation that today has too."""
    (ours, our_relations), (theirs, their_relations) = terms_of(today), terms_of(other)
    labels = dict(other[1])
    relations = _matched(our_relations, their_relations, labels, (), ())
    nodes = _matched(ours, theirs, labels, today[0], other[0])
    if not (nodes or relations):
        return other
    edges = [(nodes.get(head, head), relations.get(via, via), nodes.get(tail, tail)) for head, via, tail in other[0]]
    return edges, labels


def _matched(
    ours: Terms, theirs: Terms, labels: dict[str, str], our_edges: Sequence[Edge], their_edges: Sequence[Edge]
) -> dict[str, str]:
    """Their terms that become others. The labels of those that are new to us are put into `labels`."""
    trusted = _ids_last(ours, theirs)

    def stays(term: str) -> bool:
        if term in theirs.labels:
            return trusted and not term.startswith("node:")
        return term in ours.ids and term not in ours.labels

    if not (loose := theirs.by_name(sorted(term for term in theirs.ids if not stays(term)))):
        return {}
    named = ours.by_name(ours.ids)
    free = {name: [term for term in named.get(name, ()) if not (term in theirs.ids and stays(term))] for name in loose}
    namesakes = {name for name, terms in loose.items() if len(terms) > 1 or len(free[name]) > 1}
    our_facts = _facts(ours, our_edges, {term for name in namesakes for term in free[name]})
    their_facts = _facts(theirs, their_edges, {term for name in namesakes for term in loose[name]})
    matched: dict[str, str] = {}
    for name, terms in loose.items():
        # Namesakes are told apart by what is said of them.
        pairs = product(terms[:_MOST_NAMESAKES], sorted(free[name])[:_MOST_NAMESAKES])
        taken = set()
        for term, ours_too in sorted(pairs, key=lambda pair: -len(their_facts[pair[0]] & our_facts[pair[1]])):
            if term not in matched and ours_too not in taken:
                matched[term] = ours_too
                taken.add(ours_too)
        for term in (term for term in terms if term not in matched):
            if term in theirs.labels:
                # Its id may be that of another node today.
                matched[term] = f"{term}'" if term in ours.ids else term
                labels[matched[term]] = theirs.labels[term]
            elif name in named:
                matched[term] = min(named[name])
    return {old: new for old, new in matched.items() if old != new}


def _ids_last(ours: Terms, theirs: Terms) -> bool:
    """Whether an id means the same in both. Row numbers do not, and show by their form, or by a name that moved."""
    with_ids = [term for term in theirs.labels if term in theirs.ids]
    shared = [term for term in with_ids if term in ours.ids]
    if len(shared) <= _FEW_SHARED * min(len(with_ids), len(ours.ids)) or all(map(_ROW_NUMBER.fullmatch, shared)):
        return False
    relabelled = [term for term in shared if theirs.labels[term] != ours.labels.get(term, theirs.labels[term])]
    our_names, their_names = (set(map(each.name, each.ids)) if relabelled else set() for each in (ours, theirs))
    moved = [
        term
        for term in relabelled
        if ours.name(term) != theirs.name(term) and (theirs.name(term) in our_names or ours.name(term) in their_names)
    ]
    return len(moved) <= _MANY_MOVED * len(shared)


def _facts(terms: Terms, edges: Iterable[Edge], nodes: Collection[str]) -> defaultdict[str, set[tuple[str, ...]]]:
    """For each of `nodes`, its edges in names."""
    facts = defaultdict(set)
    for edge in (edge for edge in edges if edge[0] in nodes or edge[2] in nodes) if nodes else ():
        for end in edge[::2]:
            facts[end].add(tuple(map(terms.name, edge)))
    return facts
