"""The graph viewer: an instance under several conditions, with every node in the same place in all of them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyvis.network import Network

from missdiag_core.analysis.case import Case
from missdiag_core.figures import style
from missdiag_core.figures.excerpt import USUAL_EDGES, excerpt
from missdiag_core.figures.placement import place
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.graph import nodes_of

_NODE_CHARACTERS, _RELATION_CHARACTERS = 17, 16
_MOST_LONE_NODES = 10


def _wrapped(text: str, width: int, most: int) -> str:
    """In at most `most` lines. The tooltip has all of a longer name."""
    lines = [""]
    for word in re.findall(rf"[^ _.-]{{0,{width}}}[ _.-]?", " ".join(text[: 2 * width * most].split())):
        if len((lines[-1] + word).rstrip()) > width and lines[-1]:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.strip() for line in lines[:most]) + "…" * (len(lines) > most)


def _size(label: str, character: float, line: float, padding: float) -> tuple[float, float]:
    lines = label.split("\n")
    return character * max(map(len, lines)) + padding, line * len(lines) + padding


_placed = lru_cache(maxsize=64)(place)


@dataclass
class Drawing:
    """The data that `assets/viewer.js` draws. It chooses the colours that depend on the page's theme."""

    case: Case
    system: str | None = None
    """Whose reading and probabilities to mark."""
    most_edges: int = USUAL_EDGES

    def __post_init__(self) -> None:
        instance = self.case.instance
        self._edges = excerpt(
            instance, [self.case.conditions[name].removed for name in self.case.operators], self.most_edges
        )
        drawn = nodes_of(instance.edges[edge] for edge in self._edges)
        lone = [node for node in (*instance.sources, *instance.answer_nodes) if node not in drawn]
        self._nodes = {node: index for index, node in enumerate(dict.fromkeys(drawn + lone[:_MOST_LONE_NODES]))}
        self._names = [self._name(node) for node in self._nodes]
        relations = (instance.label(instance.edges[edge][1]) for edge in self._edges)
        self._relations = [_wrapped(relation, _RELATION_CHARACTERS, 2) for relation in relations]
        self._links = [
            (self._nodes[instance.edges[edge][0]], self._nodes[instance.edges[edge][2]]) for edge in self._edges
        ]
        boxes = tuple(_size(name, 7.4, 15, 14) for name in self._names)
        self._points = _placed(
            boxes, tuple(self._links), tuple(_size(f"1. {text}", 5.6, 12, 4) for text in self._relations)
        )

    def data(self, operators: Sequence[str]) -> dict[str, Any]:
        instance, note = self.case.instance, ""
        if len(self._edges) < len(instance.edges):
            note = (
                f"Showing {len(self._edges):,} of {len(instance.edges):,} edges and {len(self._nodes):,} of "
                f"{len(instance.nodes):,} nodes: paths from the sources to the answers, and the removed and retained "
                "edges nearest to them. The rest is left out of the drawing only."
            )
        return {"panels": [self._panel(operator) for operator in operators], "note": note, "system": self.system}

    def _name(self, node: str) -> str:
        instance = self.case.instance
        marks = "◆" * (node in instance.sources) + "★" * (node in instance.answer_nodes)
        return _wrapped(f"{marks} {instance.label(node) or '(empty)'}".strip(), _NODE_CHARACTERS, 3)

    def _panel(self, operator: str) -> dict[str, Any]:
        condition, instance = self.case.conditions[operator], self.case.instance
        order = {edge: number for number, edge in enumerate(condition.removed, start=1)}
        network = Network(directed=True)
        self._add_nodes(network, operator, order)
        self._add_edges(network, operator, order)
        if condition.reason:
            summary = f"Infeasible: {REASONS.get(condition.reason, condition.reason)}."
        elif operator == COMPLETE:
            summary = f"{count(len(instance.edges), 'edge')}, before any removal."
        else:
            hidden = len(order.keys() - set(self._edges))
            summary = (
                f"{len(order):,} of {count(len(instance.edges), 'edge')} removed"
                + f" ({hidden:,} not drawn)" * bool(hidden)
            )
            summary += f". Evidence: {condition.evidence} ({EVIDENCE_STATES.get(condition.evidence)})."
        nodes, edges, *_ = network.get_network_data()
        heading = {"operator": operator, "colour": style.mark_of(operator)[0], "summary": summary}
        return heading | {"feasible": condition.feasible, "nodes": nodes, "edges": edges}

    def _add_nodes(self, network: Network, operator: str, removed: dict[int, int]) -> None:
        instance = self.case.instance
        trace = self.case.trace(self.system, operator)
        for node, index in self._nodes.items():
            label = instance.label(node)
            network.add_node(
                index,
                self._names[index],
                shape="box",
                title=label if label == node else f"{label} ({node})",
                x=round(float(self._points[index, 0])),
                y=round(float(self._points[index, 1])),
                source=node in instance.sources,
                answer=node in instance.answer_nodes,
                orphan=all(edge in removed for _, edge in instance.adjacency.get(node, ())),
                probability=trace.probabilities.get(node) if trace else None,
            )

    def _add_edges(self, network: Network, operator: str, removed: dict[int, int]) -> None:
        instance, read = self.case.instance, self.case.edges_read(self.system, operator)
        alongside, drawn = Counter(map(frozenset, self._links)), Counter[frozenset[int]]()
        for edge, (head, tail), relation in zip(self._edges, self._links, self._relations, strict=True):
            pair = frozenset((head, tail))
            # Measured from the lower-numbered end, so that edges in opposite directions bow apart as well.
            bow = (
                drawn[pair] if head == tail else (drawn[pair] - (alongside[pair] - 1) / 2) * (1 if head < tail else -1)
            )
            drawn[pair] += 1
            title = " → ".join(instance.triple(instance.edges[edge]))
            flags = {"removed": removed.get(edge), "context": edge in instance.context, "read": edge in read}
            network.add_edge(head, tail, label=relation, title=title, bow=bow, **flags)
