"""The graph viewer: an instance under several conditions, with every node in the same place in all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyvis.network import Network

from missdiag_core.analysis.case import Case
from missdiag_core.figures import style
from missdiag_core.figures.excerpt import USUAL_EDGES, excerpt
from missdiag_core.figures.labels import NODE_COLUMNS, RELATION_COLUMNS, short_names
from missdiag_core.figures.placement import spread
from missdiag_core.narrative.glossary import title_of
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.graph import nodes_of

_MOST_LONE_NODES = 6
_TOOLTIP_CHARACTERS = 600


@dataclass
class Drawing:
    """The data that `assets/viewer.js` lays out and draws. An edge's `id` is its position in the instance."""

    case: Case
    system: str | None = None
    """Whose reading and probabilities to mark."""
    most_edges: int = USUAL_EDGES

    def __post_init__(self) -> None:
        instance = self.case.instance
        self._edges = excerpt(self.case, self.system, self.most_edges)
        triples = [instance.edges[edge] for edge in self._edges]
        drawn = nodes_of(triples)
        # A gold node whose edges are all left out would look orphaned, so it stands alone only if it has none.
        edgeless = (node for node in instance.answer_nodes if node not in instance.adjacency)
        lone = [node for node in dict.fromkeys([*instance.sources, *edgeless]) if node not in drawn][:_MOST_LONE_NODES]
        self._nodes = {node: index for index, node in enumerate(drawn + lone)}
        self._names = self._node_names()
        self._relations = short_names((instance.label(edge[1]) for edge in triples), RELATION_COLUMNS, paths=True)
        self._links = tuple((self._nodes[head], self._nodes[tail]) for head, _, tail in triples)
        self._points = spread(len(self._nodes), self._links)

    def data(self, operators: Sequence[str]) -> dict[str, Any]:
        """One panel for each of `operators`, among which may be `complete`."""
        instance = self.case.instance
        note = "" if instance.edges else "This question's graph has no edges."
        if len(self._edges) < len(instance.edges):
            note = (
                f"Showing {len(self._edges):,} of {len(instance.edges):,} edges and {len(self._nodes):,} of "
                f"{len(instance.nodes):,} nodes. The rest is left out of the drawing only."
            )
        traces = (self.case.trace(self.system, name) for name in self.case.conditions)
        return {
            "panels": [self._panel(operator) for operator in operators],
            "note": note,
            "system": self.system,
            # Labels get room for these in every panel, so that all share one layout.
            "highest_number": len(instance.edges),
            "ranks_nodes": any(trace and trace.probabilities for trace in traces),
        }

    def _node_names(self) -> dict[str, str]:
        """Nodes that share a label are told apart by their ids."""
        instance = self.case.instance
        labels = {node: instance.label(node) for node in self._nodes}
        uses = Counter(labels.values())
        full = {node: f"{label} ({node})" if uses[label] > 1 else label for node, label in labels.items()}
        short = short_names(full.values(), NODE_COLUMNS)
        marks = {node: "◆" * (node in instance.sources) + "★" * (node in instance.answer_nodes) for node in full}
        return {node: f"{marks[node]} {short[name]}".strip() for node, name in full.items()}

    def _panel(self, operator: str) -> dict[str, Any]:
        condition = self.case.conditions[operator]
        order = {edge: number for number, edge in enumerate(condition.removed, start=1)}
        network = Network(directed=True)
        self._add_nodes(network, operator, order)
        self._add_edges(network, operator, order)
        nodes, edges, *_ = network.get_network_data()
        return {
            "operator": operator,
            "title": title_of(operator),
            "colour": style.mark_of(operator)[0],
            "summary": " ".join(filter(None, [self._removal(operator), self._reading(operator)])),
            "feasible": condition.feasible,
            "nodes": nodes,
            "edges": edges,
        }

    def _removal(self, operator: str) -> str:
        condition, edges = self.case.conditions[operator], count(len(self.case.instance.edges), "edge")
        if condition.reason:
            return f"Infeasible: {REASONS.get(condition.reason, condition.reason)}."
        if operator == COMPLETE:
            return f"{edges}, before any removal."
        meaning = EVIDENCE_STATES.get(condition.evidence)
        if orphans := self.case.orphaned_gold(operator):
            lost = "a gold node lost its" if len(orphans) == 1 else f"{len(orphans):,} gold nodes lost their"
            meaning = f"{lost} last edge{_not_drawn(set(orphans) - self._nodes.keys())}"
        hidden = _not_drawn(set(condition.removed).difference(self._edges))
        return f"{len(condition.removed):,} of {edges} removed{hidden}. {title_of(condition.evidence)}: {meaning}."

    def _reading(self, operator: str) -> str:
        if self.case.reads_everything(self.system, operator):
            return f"{self.system} read every edge{'' if operator == COMPLETE else ' that was left'}."
        read = self.case.edges_read(self.system, operator)
        hidden = _not_drawn(read.difference(self._edges))
        return f"{self.system} read {count(len(read), 'edge')}{hidden}." if read else ""

    def _add_nodes(self, network: Network, operator: str, removed: dict[int, int]) -> None:
        instance = self.case.instance
        trace = self.case.trace(self.system, operator)
        for node, index in self._nodes.items():
            label = instance.label(node)
            network.add_node(
                index,
                self._names[node],
                shape="box",
                title=style.shorten(label if label == node else f"{label} ({node})", _TOOLTIP_CHARACTERS),
                x=round(float(self._points[index, 0]), 3),
                y=round(float(self._points[index, 1]), 3),
                source=node in instance.sources,
                answer=node in instance.answer_nodes,
                orphan=all(edge in removed for _, edge in instance.adjacency.get(node, ())),
                probability=trace.probabilities.get(node) if trace else None,
            )

    def _add_edges(self, network: Network, operator: str, removed: dict[int, int]) -> None:
        case, instance = self.case, self.case.instance
        # Marks on every edge would only be clutter. The heading says it instead.
        read = set() if case.reads_everything(self.system, operator) else case.edges_read(self.system, operator)
        for edge, (head, tail) in zip(self._edges, self._links, strict=True):
            triple = instance.triple(instance.edges[edge])
            network.add_edge(
                head,
                tail,
                id=edge,
                label=self._relations[triple[1]],
                title=" → ".join(style.shorten(term, _TOOLTIP_CHARACTERS) for term in triple),
                removed=removed.get(edge),
                context=edge in instance.context,
                read=edge in read,
            )


def _not_drawn(hidden: set[Any]) -> str:
    return f" ({len(hidden):,} not drawn)" if hidden else ""
