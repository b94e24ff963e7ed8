"""The words for an added edge, and for a node that only such an edge brings in, by the operator's kind."""

from typing import NamedTuple

from missdiag_core.datasets.false_facts import CONFLICTING_FACT, WRONG_FACT
from missdiag_core.protocol.operators.base import SNAPSHOT


class Words(NamedTuple):
    edge_mark: str
    """What the edge's label starts with."""
    edge: str
    """What the edge is."""
    node_mark: str
    """The last line of the node's label."""
    node: str
    """What the node is."""


ADDED = Words("NEW", "added", "NEW NODE", "brought in by an added edge")
FALSE = Words("FALSE", "false", "STAND-IN", "a false stand-in for a gold node")
OUTDATED = Words("SNAPSHOT", "only in the snapshot", "VIA SNAPSHOT", "brought in by a fact only in the snapshot")


def words_for(kind: str) -> Words:
    return {WRONG_FACT: FALSE, CONFLICTING_FACT: FALSE, SNAPSHOT: OUTDATED}.get(kind, ADDED)
