"""`wrong_fact` and `conflicting_fact`: the edges at a gold node, with a stand-in in that node's place."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from missdiag_core.datasets.dataset import LabelledEdges
from missdiag_core.protocol.gold import Alignment
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.masks import Namer
from missdiag_core.protocol.operators.base import Draw, Infeasible, Operator
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.version import Version

WRONG_FACT, CONFLICTING_FACT = "wrong_fact", "conflicting_fact"
_DESCRIPTIONS = {
    WRONG_FACT: "makes the edges at an answer false, by putting a like node in the answer's place",
    CONFLICTING_FACT: "keeps the edges at an answer, and adds false twins with a like node in the answer's place",
}
Role = tuple[str, int]
"""A relation, and which end of it a node holds: 0 or 2."""
_TRIES = 50


class FalseFacts:
    def __init__(self, background: LabelledEdges, namer: Namer) -> None:
        edges, self._labels = background
        self._namer, self._true = namer, set(edges)
        self._holders: defaultdict[Role, set[str]] = defaultdict(set)
        for head, relation, tail in self._true:
            self._holders[relation, 0].add(head)
            self._holders[relation, 2].add(tail)
        self._holding = lru_cache(maxsize=256)(self._holding_all)
        self._swaps = lru_cache(maxsize=1)(self._swaps_of)

    def operator(self, name: str, kind: str) -> Operator:
        def apply(draw: Draw, severity: float) -> Version:
            swaps, labels = self._swaps(draw)
            chosen = list(swaps)[: draw.budget(severity)]
            added = tuple(dict.fromkeys(swaps[edge] for edge in chosen))
            used = {term: labels[term] for edge in added for term in edge if term in labels}
            return Version(draw.instance, tuple(chosen) if kind == WRONG_FACT else (), added, used)

        return Operator(name, _DESCRIPTIONS[kind], apply, kind=kind)

    def _swaps_of(self, draw: Draw) -> tuple[dict[int, Edge], dict[str, str]]:
        """The false twin of each edge at a gold node, in `answer_adjacent`'s order; and the stand-ins' labels."""
        instance = draw.instance
        if not instance.answer_nodes:
            raise Infeasible("no_answer_node")
        gold = [node for node in instance.answer_nodes if node in instance.adjacency and node not in instance.sources]
        if not (order := draw.rising({edge: 0 for node in gold for _, edge in instance.adjacency[node]})):
            raise Infeasible("no_candidates")
        places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for edge, end in ((edge, end) for edge in order for end in (0, 2) if instance.edges[edge][end] in gold):
            places[instance.edges[edge][end]].append((edge, end))
        is_stranger = self._stranger_test(instance)
        real: dict[str, str] = {}
        for node, own in places.items():
            real[instance.unmasked.get(node, node)] = self._stand_in(draw, own, is_stranger, real)
        shown = {node: self._shown(real[instance.unmasked.get(node, node)]) for node in places}
        ids = {node: term for node, (term, _) in shown.items()}
        swaps = {edge: _with(instance.edges[edge], ids) for edge in order}
        return swaps, {term: label for term, label in shown.values() if term != label}

    def _stand_in(
        self, draw: Draw, places: Sequence[tuple[int, int]], is_stranger: Callable[[str], bool], earlier: dict[str, str]
    ) -> str:
        """It holds as many of the gold node's roles as any can, the first ones first, and is no other's if it can."""
        edges = [draw.instance.unmasked_edge(edge) for edge, _ in places]
        gold = edges[0][places[0][1]]

        def fits(node: str) -> bool:
            twins = [_with(edge, earlier | {gold: node}) for edge in edges]
            # A symmetric relation may be stored in one direction only.
            return self._true.isdisjoint([*twins, *(twin[::-1] for twin in twins)]) and is_stranger(node)

        held: tuple[Role, ...] = ()
        found = None
        for role in dict.fromkeys((edge[1], end) for edge, (_, end) in zip(edges, places, strict=True)):
            fitting = filter(fits, _by_hash(self._holding((*held, role)), draw, gold))
            if first := next(fitting, None):
                unused = (node for node in chain([first], fitting) if node not in earlier.values())
                held, found = (*held, role), next(unused, first)
        if found is None:
            raise Infeasible("no_stand_in")
        return found

    def _holding_all(self, roles: tuple[Role, ...]) -> list[str]:
        return sorted(set.intersection(*(self._holders[role] for role in roles)))

    def _stranger_test(self, instance: Instance) -> Callable[[str], bool]:
        """For a node that is no gold answer or alias, by name or by value, and has no namesake in the instance."""
        answers = (name for index in range(len(instance.gold)) for name in instance.gold.names_of(index))
        taken = set(map(name_key, chain(instance.nodes, map(instance.label, instance.nodes), answers)))
        by_value = Alignment(instance.gold, ())

        def is_stranger(node: str) -> bool:
            return not any(name_key(name) in taken or by_value.answers_at(name) for name in self._shown(node))

        return is_stranger

    def _shown(self, node: str) -> tuple[str, str]:
        return self._namer(node, self._labels.get(node))


def _by_hash(nodes: Sequence[str], draw: Draw, gold: str) -> Iterator[str]:
    """A few at random, and then all in turn, so that a million need not be hashed to choose one."""
    tries = range(_TRIES if nodes else 0)
    return chain((nodes[int.from_bytes(draw.tie_breaker("stand-in", gold, str(n))) % len(nodes)] for n in tries), nodes)


def _with(edge: Edge, stand_ins: dict[str, str]) -> Edge:
    head, relation, tail = edge
    return stand_ins.get(head, head), relation, stand_ins.get(tail, tail)
