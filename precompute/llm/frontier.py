"""The entities that an agent expands next, and how it got to them."""

from collections.abc import Iterable

from precompute.llm.graph import Graph, Hop, Role

Frontier = dict[str, set[Role]]
"""For each entity, the roles that would only lead back."""


def step_to(graph: Graph, hops: Iterable[Hop]) -> Frontier:
    """The far ends of `hops`. Literals are never expanded."""
    frontier: Frontier = {}
    for hop in hops:
        if not graph.is_literal(hop.far):
            frontier.setdefault(hop.far, set()).add(hop.role.reverse)
    return frontier


def open_roles(graph: Graph, frontier: Frontier, entity: str) -> dict[str, Role]:
    return {name: role for name, role in graph.roles([entity]).items() if role not in frontier[entity]}
