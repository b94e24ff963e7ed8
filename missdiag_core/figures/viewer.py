"""The graph viewer: an instance under several conditions, with every node in the same place in all of them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pyvis.network import Network

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.figures import captions, style
from missdiag_core.figures.excerpt import USUAL_EDGES, excerpt
from missdiag_core.figures.labels import NODE_COLUMNS, RELATION_COLUMNS, short_names
from missdiag_core.figures.placement import spread
from missdiag_core.narrative.culprits import metric_title
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import points
from missdiag_core.protocol.graph import nodes_of

_MOST_LONE_NODES = 6
_TOOLTIP_CHARACTERS = 600
_WHAT_IF_COLOUR = "#8b6ce6"


@dataclass
class Drawing:
    """The data that `assets/viewer.js` lays out and draws. An edge's `id` is its position in the instance."""

    case: Case
    system: str | None = None
    """Whose culprits, reading and probabilities to mark."""
    most_edges: int = USUAL_EDGES
    also: Sequence[int] = ()
    """Edges to draw even if the excerpt lacks them, the most wanted first."""

    def __post_init__(self) -> None:
        instance = self.case.instance
        self.edges = excerpt(self.case, self.system, self.most_edges, self.also)
        """The positions of those that are drawn."""
        triples = [instance.edges[edge] for edge in self.edges]
        drawn = nodes_of(triples)
        # A gold node whose edges are all left out would look orphaned, so it stands alone only if it has none.
        edgeless = (node for node in instance.answer_nodes if node not in instance.adjacency)
        lone = [node for node in dict.fromkeys([*instance.sources, *edgeless]) if node not in drawn][:_MOST_LONE_NODES]
        self._nodes = {node: index for index, node in enumerate(drawn + lone)}
        self._names = self._node_names()
        self._relations = short_names((instance.label(edge[1]) for edge in triples), RELATION_COLUMNS, paths=True)
        self._links = tuple((self._nodes[head], self._nodes[tail]) for head, _, tail in triples)
        self._points = spread(len(self._nodes), self._links)

    def data(self, operators: Sequence[str], weighted: bool = False) -> dict[str, Any]:
        """One panel for each of `operators`, among which may be `complete` and `WHAT_IF`.

        If `weighted`, each edge shows what its removal alone costs the system, where the instance was explained.
        """
        instance, explanation = self.case.instance, self.case.explanation(self.system)
        effects = explanation.effects if explanation and weighted else None
        note = "" if instance.edges else "This question's graph has no edges."
        if len(self.edges) < len(instance.edges):
            note = (
                f"Showing {len(self.edges):,} of {len(instance.edges):,} edges and {len(self._nodes):,} of "
                f"{len(instance.nodes):,} nodes. The rest is left out of the drawing only."
            )
        stored = [name for name in self.case.conditions if name != WHAT_IF]
        traces = (self.case.trace(self.system, name) for name in stored)
        return {
            "panels": [self._panel(operator, effects) for operator in operators],
            "note": note,
            "system": self.system,
            "retrieves": any(self.case.retrieves(self.system, name) for name in operators),
            "weighed_by": metric_title(explanation) if explanation and weighted else None,
            # Labels get room for these in every panel, so that all share one layout.
            "highest_number": len(instance.edges),
            "weighs_edges": explanation is not None,
            "ranks_nodes": any(trace and trace.probabilities for trace in traces),
        }

    def state(self, edited: Case) -> dict[str, Any]:
        """What a panel must change to show the graph `WHAT_IF` of `edited`, which is a version of this case."""
        removed = set(edited.conditions[WHAT_IF].removed)
        return {
            "summary": captions.on_removal(edited, WHAT_IF, self.edges, self._nodes),
            "removed": sorted(removed.intersection(self.edges)),
            "orphans": [index for node, index in self._nodes.items() if self._is_orphan(node, removed)],
        }

    def _is_orphan(self, node: str, removed: Collection[int]) -> bool:
        return all(edge in removed for _, edge in self.case.instance.adjacency.get(node, ()))

    def _node_names(self) -> dict[str, str]:
        """Nodes that share a label are told apart by their ids."""
        instance = self.case.instance
        labels = {node: instance.label(node) for node in self._nodes}
        uses = Counter(labels.values())
        full = {node: f"{label} ({node})" if uses[label] > 1 else label for node, label in labels.items()}
        short = short_names(full.values(), NODE_COLUMNS)
        marks = {node: "◆" * (node in instance.sources) + "★" * (node in instance.answer_nodes) for node in full}
        return {node: f"{marks[node]} {short[name]}".strip() for node, name in full.items()}

    def _panel(self, operator: str, effects: dict[int, float] | None) -> dict[str, Any]:
        case, condition = self.case, self.case.conditions[operator]
        # A reader's cuts have no order, and so no numbers.
        order = {edge: operator == WHAT_IF or number for number, edge in enumerate(condition.removed, start=1)}
        network = Network(directed=True)
        self._add_nodes(network, operator, order)
        self._add_edges(network, operator, order)
        nodes, edges, *_ = network.get_network_data()
        if effects is not None:
            for edge in edges:
                effect = effects.get(edge["id"])
                edge["title"] += " (not tested alone)" if effect is None else f" (removed alone: δ {points(effect)})"
                edge.update(effect=effect, weight=_weight(effect))
        culprits = case.culprits(self.system, operator)
        removal = captions.on_removal(case, operator, self.edges, self._nodes)
        return {
            "operator": operator,
            "title": title_of(operator),
            "colour": _WHAT_IF_COLOUR if operator == WHAT_IF else style.mark_of(operator)[0],
            "summary": f"{removal} {captions.on_marks(case, self.system, operator, self.edges)}".strip(),
            "verified": culprits and culprits.verified,
            "feasible": condition.feasible,
            "nodes": nodes,
            "edges": edges,
        }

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
                orphan=self._is_orphan(node, removed),
                probability=trace.probabilities.get(node) if trace else None,
            )

    def _add_edges(self, network: Network, operator: str, removed: dict[int, int]) -> None:
        case, instance = self.case, self.case.instance
        # Marks on every edge would only be clutter. The heading says it instead.
        read = set() if case.reads_everything(self.system, operator) else case.edges_read(self.system, operator)
        culprits = case.culprits(self.system, operator)
        for edge, (head, tail) in zip(self.edges, self._links, strict=True):
            triple = instance.triple(instance.edges[edge])
            network.add_edge(
                head,
                tail,
                id=edge,
                label=self._relations[triple[1]],
                title=" → ".join(style.shorten(term, _TOOLTIP_CHARACTERS) for term in triple),
                removed=removed.get(edge),
                culprit=culprits is not None and edge in culprits.edges,
                context=edge in instance.context,
                read=edge in read,
            )


def _weight(effect: float | None) -> str:
    """What an edge's label starts with. It is never 0 for an edge that has an effect, or that was not tested."""
    if not effect:
        return "?" if effect is None else ""
    return ("▼" if effect > 0 else "▲") + (f"{abs(effect):.0f}" if abs(effect) >= 1 else "<1")
