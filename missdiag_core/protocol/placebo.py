"""The placebo: the complete graph with its edges in another order."""

from dataclasses import replace
from itertools import count

from missdiag_core.protocol.hashing import shuffled
from missdiag_core.protocol.instance import Instance

REORDER = "reorder"


def placebo_order(instance: Instance, draw: int) -> list[int]:
    """The positions of all the edges, in this draw's order. That is never the instance's own, if there is another."""
    own = list(range(len(instance.edges)))
    orders = (shuffled(len(own), REORDER, instance.seed, instance.id, draw, attempt) for attempt in count())
    return next(order for order in orders if order != own or len(own) < 2)


def reordered(instance: Instance, draw: int) -> Instance:
    """A copy of `instance` with its edges in `placebo_order`."""
    order = placebo_order(instance, draw)
    context = frozenset(new for new, old in enumerate(order) if old in instance.context)
    return replace(instance, edges=tuple(instance.edges[old] for old in order), context=context)
