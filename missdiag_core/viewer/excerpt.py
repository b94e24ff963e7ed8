"""The part of a large graph that is worth drawing. It is the same at every severity and under every operator."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from missdiag_core.protocol.graph import Edge, distances, nodes_of
from missdiag_core.protocol.instance import Instance
from missdiag_core.viewer.case import WHAT_IF, Case

DRAWN_WHOLE = 20
USUAL_EDGES = 14
"""How much is drawn at least of a graph with more edges than `DRAWN_WHOLE`."""
EDITS_DRAWN = 12
"""How many edited edges are added to an excerpt that lacks them."""
_MOST_EDGES, _EFFECTS_DRAWN, _KEPT_FOR_PATHS, _REACHED_DRAWN = 150, 8, 7, 6


def excerpt(case: Case, system: str | None, wanted: int, also: Sequence[int] = ()) -> list[int]:
    """`wanted` edges, or up to `DRAWN_WHOLE` if the system's culprits and reading and the orphaned gold nodes take it.

    After those come paths from sources to answers; then, by turns, the nearest edges of each removal and of the graph.
    `also` comes on top, as far as a drawing can hold it. An edit changes nothing, so that no node moves with it.
    """
    instance, most = case.instance, max(wanted, DRAWN_WHOLE)
    own, added = range(len(instance.edges)), _additions(case)
    if len(own) <= most:
        return sorted({*own, *added, *also[:_MOST_EDGES]})
    nearness = distances(instance.adjacency, [*instance.sources, *instance.answer_nodes])

    def near(position: int) -> int:
        head, _, tail = instance.edges[position]
        return min(nearness.get(head, len(nearness)), nearness.get(tail, len(nearness)))

    graphs = [
        (each, operator) for each in case.at_every_severity() for operator in each.conditions if operator != WHAT_IF
    ]
    removals = [sorted(each.conditions[operator].version.removed, key=near) for each, operator in graphs]
    orphans = [[instance.adjacency[node][0][1] for node in each.orphaned_gold(operator)] for each, operator in graphs]
    chosen: dict[int, None] = {}

    def take(edges: Iterable[int], up_to: int) -> None:
        for edge in edges:
            if len(chosen) >= up_to:
                break
            # An added edge has another position in each of these graphs.
            if edge in own:
                chosen[edge] = None

    if explanation := case.explanation(system):
        # Whole sets, the smallest first. One that is too large to be in every drawing is left to `also`.
        for culprits in sorted(sorted(each.edges for each in explanation.culprits.values()), key=len):
            if len(chosen.keys() | set(culprits)) <= most - _KEPT_FOR_PATHS:
                take(culprits, most)
        take(explanation.weightiest[: max(_EFFECTS_DRAWN, wanted // 2)], most - _KEPT_FOR_PATHS)
    # Every panel gets one of its orphans and one of its removed edges, before any gets more.
    take((edge for edges in orphans for edge in edges[:1]), most)
    take(_paths(instance), len(chosen) + wanted // 3)
    for edges in removals:
        if chosen.keys().isdisjoint(edges):
            take(edges[:1], most)
    take(_by_turns([list(dict.fromkeys(_by_turns(orphans))), _reading(graphs, system)]), most)
    take(_by_turns([*removals, sorted(own, key=near)]), wanted)
    return sorted(list(dict.fromkeys([*chosen, *added, *also]))[:_MOST_EDGES])


def _additions(case: Case) -> list[int]:
    """Some added edges, and some of the true ones beside them that they bring within reach."""
    added, edges = sorted(case.additions.edits)[:EDITS_DRAWN], case.graph.edges
    nodes = set(nodes_of(edges[edge] for edge in added))
    reached = sorted({edge for name in case.operators for edge in case.reached(name)})
    return added + [edge for edge in reached if not nodes.isdisjoint(edges[edge][::2])][:_REACHED_DRAWN]


def new_inferred(case: Case, system: str | None, nodes: Collection[str], most: int) -> list[Edge]:
    """Up to `most` inferred edges between `nodes` that the instance never had, those of the complete graph first.

    A what-if adds none, so that no node moves with it.
    """
    graphs = (case.inferred(system, operator) for operator in case.conditions if operator != WHAT_IF)
    new = dict.fromkeys(edge for inferred in graphs for edge, position in inferred.items() if position is None)
    return [edge for edge in new if edge[0] in nodes and edge[2] in nodes][:most]


def _by_turns(queues: Iterable[Sequence[int]]) -> Iterator[int]:
    return (edge for turn in zip_longest(*queues) for edge in turn if edge is not None)


def _reading(graphs: Sequence[tuple[Case, str]], system: str | None) -> list[int]:
    """The edges that the system picked out, the commonest first; for a network, one at each likeliest node."""
    picked = Counter[int]()
    for case, operator in graphs:
        if not case.reads_everything(system, operator):
            picked.update(sorted(case.edges_read(system, operator)))
        if trace := case.trace(system, operator):
            at_likeliest = (case.instance.adjacency.get(node, ())[:1] for node in islice(trace.probabilities, 1))
            picked.update(edge for _, edge in chain.from_iterable(at_likeliest))
    return [edge for edge, _ in picked.most_common()]


def _paths(instance: Instance) -> Iterator[int]:
    """The edges of one shortest path from each source to each answer."""
    for source in instance.sources:
        hops = distances(instance.adjacency, [source], until=instance.answer_nodes)
        for node in instance.answer_nodes:
            while hops.get(node):
                node, edge = next(step for step in instance.adjacency[node] if hops.get(step[0]) == hops[node] - 1)
                yield edge
