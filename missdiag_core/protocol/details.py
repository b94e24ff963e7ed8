"""What an export says beside its triples. Only the wording of generated questions uses it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from missdiag_core.protocol.graph import Edge


@dataclass
class Details:
    descriptions: dict[Edge, str] = field(default_factory=dict)
    keywords: dict[Edge, str] = field(default_factory=dict)
    undirected: set[str] = field(default_factory=set)
    """The relations with an edge whose ends are in no particular order."""
    kinds: dict[str, str] = field(default_factory=dict)
    """A node's type, such as `Person`."""

    def rename(self, names: Mapping[str, str]) -> None:
        self.kinds = {names.get(node, node): kind for node, kind in self.kinds.items()}
        self.descriptions, self.keywords = (
            {(names.get(h, h), r, names.get(t, t)): text for (h, r, t), text in texts.items()}
            for texts in (self.descriptions, self.keywords)
        )
