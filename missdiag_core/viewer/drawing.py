"""The graph viewer: an instance under several conditions, with every node in the same place in all of them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any

import networkx as nx
import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from pyvis.network import Network

from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.sections import plots
from missdiag_core.stats.statistics import Array
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.excerpt import USUAL_EDGES, excerpt, new_inferred
from missdiag_core.viewer.labels import NODE_COLUMNS, RELATION_COLUMNS, short_names
from missdiag_core.viewer.sentences import metric_title, on_inferred, on_marks, on_removal
from missdiag_core.wording import joined, points, shorten, title_of

_MOST_LONE_NODES = 6
_TOOLTIP_CHARACTERS = 600
_INFERRED = " (inferred by a rule)"
_WHAT_IF_COLOUR = "#8b6ce6"
Link = tuple[int, int]
_ASSETS = files("missdiag_core.viewer") / "assets"
_SCRIPTS = ("layout.js", "marks.js", "panels.js", "editor.js", "viewer.js")


@dataclass
class Drawing:
    """The data that `assets/viewer.js` lays out and draws. An edge's `id` is its position in `Case.graph`."""

    case: Case
    system: str | None = None
    """Whose culprits, reading, inferred edges and probabilities to mark."""
    most_edges: int = USUAL_EDGES
    also: Sequence[int] = ()
    """Edges to draw even if the excerpt lacks them, the most wanted first."""
    base: str = COMPLETE
    """The graph that a what-if starts from."""

    def __post_init__(self) -> None:
        instance = self.case.graph
        self.edges = excerpt(self.case, self.system, self.most_edges, self.also)
        """The positions of those that are drawn."""
        triples = [instance.edges[edge] for edge in self.edges]
        drawn = nodes_of(triples)
        # A gold node whose edges are all left out would look orphaned, so it stands alone only if it has none.
        edgeless = (node for node in instance.answer_nodes if node not in instance.adjacency)
        lone = [node for node in dict.fromkeys([*instance.sources, *edgeless]) if node not in drawn][:_MOST_LONE_NODES]
        self._nodes = {node: index for index, node in enumerate(drawn + lone)}
        self._names = self._node_names()
        self._inferred = new_inferred(self.case, self.system, self._nodes, self.most_edges)
        relations = [instance.label(edge[1]) for edge in triples] + [edge[1] for edge in self._inferred]
        self._relations = short_names(relations, RELATION_COLUMNS, paths=True)
        self._links = tuple((self._nodes[head], self._nodes[tail]) for head, _, tail in triples)
        self._points = spread(len(self._nodes), self._links)

    def data(self, operators: Sequence[str], weighted: bool = False) -> dict[str, Any]:
        """One panel for each of `operators`, among which may be `complete` and `WHAT_IF`.

        If `weighted`, each edge shows what its removal alone costs the system, where the instance was explained.
        """
        instance, explanation = self.case.instance, self.case.explanation(self.system)
        effects = explanation.effects if explanation and weighted else None
        note = "" if instance.edges else "This question's graph has no edges."
        if (edges := sum(edge < len(instance.edges) for edge in self.edges)) < len(instance.edges):
            nodes = len(self._nodes.keys() & instance.nodes)
            note = (
                f"Showing {edges:,} of {len(instance.edges):,} edges and {nodes:,} of "
                f"{len(instance.nodes):,} nodes. The rest is left out of the drawing only."
            )
        stored = [name for name in self.case.conditions if name != WHAT_IF]
        traces = (self.case.trace(self.system, name) for name in stored)
        return {
            "panels": [self._panel(operator, effects) for operator in operators],
            "note": note,
            "system": self.system,
            "additions": self.case.words._asdict(),
            "retrieves": any(self.case.retrieves(self.system, name) for name in operators),
            "weighed_by": metric_title(explanation) if explanation and weighted else None,
            # Labels get room for these in every panel, so that all share one layout.
            "highest_number": len(instance.edges),
            "weighs_edges": explanation is not None,
            "ranks_nodes": any(trace and trace.probabilities for trace in traces),
            "infers_edges": self._infers_edges,
        }

    def state(self, edited: Case) -> dict[str, Any]:
        """What a panel must change to show the graph `WHAT_IF` of `edited`, which is a version of this case."""
        removed, unreached = edited.absent(WHAT_IF), edited.unreached(WHAT_IF)
        return {
            "summary": on_removal(edited, WHAT_IF, self.edges, self._nodes),
            "removed": sorted(removed.intersection(self.edges)),
            "unreached": sorted(unreached.intersection(self.edges)),
            "orphans": [index for node, index in self._nodes.items() if self._is_orphan(node, removed | unreached)],
        }

    @cached_property
    def _infers_edges(self) -> bool:
        """On any stored graph and at any severity, since nodes keep their places through all of those."""
        cases = self.case.at_every_severity() if self.system else []
        traces = (case.trace(self.system, name) for case in cases for name in case.conditions if name != WHAT_IF)
        return any(trace and trace.inferred for trace in traces)

    def _is_orphan(self, node: str, removed: Collection[int]) -> bool:
        return all(edge in removed for _, edge in self.case.graph.adjacency.get(node, ()))

    def _node_names(self) -> dict[str, str]:
        """Nodes that share a label are told apart by their ids."""
        instance = self.case.graph
        labels = {node: instance.label(node) for node in self._nodes}
        uses = Counter(labels.values())
        full = {node: f"{label} ({node})" if uses[label] > 1 else label for node, label in labels.items()}
        short = short_names(full.values(), NODE_COLUMNS)
        marks = {node: "◆" * (node in instance.sources) + "★" * (node in instance.answer_nodes) for node in full}
        return {node: f"{marks[node]} {short[name]}".strip() for node, name in full.items()}

    def _panel(self, operator: str, effects: dict[int, float] | None) -> dict[str, Any]:
        case, condition = self.case, self.case.conditions[operator]
        # A reader's cuts have no order, and so no numbers.
        order: dict[int, int] = dict.fromkeys(case.absent(operator), True)
        if operator != WHAT_IF:
            order |= {edge: number for number, edge in enumerate(condition.version.removed, start=1)}
        network = Network(directed=True)
        hidden = self._hidden(operator)
        self._add_nodes(network, operator, order, hidden)
        self._add_edges(network, operator, order, hidden)
        nodes, edges, *_ = network.get_network_data()
        if effects is not None:
            for edge in (edge for edge in edges if edge["id"] < len(case.instance.edges)):
                effect = effects.get(edge["id"])
                edge["title"] += " (not tested alone)" if effect is None else f" (removed alone: δ {points(effect)})"
                edge.update(effect=effect, weight=_weight(effect))
        culprits = case.culprits(self.system, operator)
        inferred = case.inferred(self.system, operator)
        drawn = [edge for edge, position in inferred.items() if position in self.edges or edge in self._inferred]
        sentences = (
            on_removal(case, operator, self.edges, self._nodes),
            on_inferred(case, self.system, operator, drawn),
            on_marks(case, self.system, operator, self.edges),
        )
        return {
            "operator": operator,
            "title": title_of(operator),
            "colour": _WHAT_IF_COLOUR
            if operator == WHAT_IF
            else plots.mark_of(operator, case.view.study.all_operators)[0],
            "summary": " ".join(filter(None, sentences)),
            "verified": culprits and culprits.verified,
            "feasible": condition.feasible,
            "nodes": nodes,
            "edges": edges,
            # Apart from `edges`, which can be cut. Every panel has them all, and hides those that are not its own.
            "inferred": [self._inferred_edge(edge, hidden=edge not in inferred) for edge in self._inferred],
        }

    def _hidden(self, operator: str) -> set[int]:
        """The drawn edges that neither the instance nor this graph has.

        A what-if keeps those of the graph that it started from, so that one that was taken out can be put back.
        """
        case, graphs = self.case, (operator, self.base) if operator == WHAT_IF else (operator,)
        shown = {edge for name in graphs for edge in case.added(name) | case.reached(name)}
        shown.update(self.also if operator == WHAT_IF else ())
        return {edge for edge in self.edges if edge >= len(case.instance.edges)} - shown

    def _inferred_edge(self, edge: Edge, hidden: bool) -> dict[str, Any]:
        (head, relation, tail), label = edge, self.case.graph.label
        return {
            "id": f"inferred {self._inferred.index(edge)}",
            "from": self._nodes[head],
            "to": self._nodes[tail],
            "label": self._relations[relation],
            "title": _tooltip((label(head), relation, label(tail))) + _INFERRED,
            "inferred": True,
            "hidden": hidden,
        }

    def _add_nodes(self, network: Network, operator: str, removed: dict[int, int], hidden: set[int]) -> None:
        instance = self.case.graph
        trace, withheld = self.case.trace(self.system, operator), self.case.unreached(operator).union(removed)
        stand_ins, words = self.case.stand_ins(self.case.additions.edits), self.case.words
        shown = nodes_of(instance.edges[edge] for edge in self.edges if edge not in hidden)
        absent = self.case.stand_ins(hidden).keys() - shown
        for node, index in self._nodes.items():
            label = instance.label(node)
            title = shorten(label if label == node else f"{label} ({node})", _TOOLTIP_CHARACTERS)
            network.add_node(
                index,
                self._names[node],
                shape="box",
                title=f"{title}: {words.node}" if node in stand_ins else title,
                x=round(float(self._points[index, 0]), 3),
                y=round(float(self._points[index, 1]), 3),
                source=node in instance.sources,
                answer=node in instance.answer_nodes,
                orphan=self._is_orphan(node, withheld),
                hidden=node in absent,
                stand_in=words.node_mark if node in stand_ins else None,
                probability=trace.probabilities.get(node) if trace else None,
            )

    def _add_edges(self, network: Network, operator: str, removed: dict[int, int], hidden: set[int]) -> None:
        case, instance = self.case, self.case.graph
        # Marks on every edge would only be clutter. The heading says it instead.
        read = set() if case.reads_everything(self.system, operator) else case.edges_read(self.system, operator)
        culprits, unreached = case.culprits(self.system, operator), case.unreached(operator)
        inferred = set(case.inferred(self.system, operator).values())
        for edge, (head, tail) in zip(self.edges, self._links, strict=True):
            triple, added = instance.triple(instance.edges[edge]), edge in case.additions.edits
            network.add_edge(
                head,
                tail,
                id=edge,
                label=self._relations[triple[1]],
                title=_tooltip(triple) + f" ({case.words.edge})" * added + _INFERRED * (edge in inferred),
                removed=removed.get(edge),
                culprit=culprits is not None and edge in culprits.edges,
                context=edge in instance.context,
                read=edge in read,
                unreached=edge in unreached,
                inferred=edge in inferred,
                added=case.words.edge_mark if added else None,
                fixed=edge >= len(case.instance.edges) and not added,
                hidden=edge in hidden,
            )


def _tooltip(triple: Edge) -> str:
    return joined(shorten(term, _TOOLTIP_CHARACTERS) for term in triple)


def _weight(effect: float | None) -> str:
    """What an edge's label starts with. It is never 0 for an edge that has an effect, or that was not tested."""
    if not effect:
        return "?" if effect is None else ""
    return ("▼" if effect > 0 else "▲") + (f"{abs(effect):.0f}" if abs(effect) >= 1 else "<1")


@lru_cache(maxsize=64)
def spread(count: int, links: tuple[Link, ...]) -> Array:
    """Points in the unit square, about as far apart as the nodes are in the graph, with its long side level."""
    if count < 2:
        return np.full((count, 2), 0.5)
    points = _by_distance(count, links)
    return 0.5 + (points - (points.min(0) + points.max(0)) / 2) / np.maximum(np.ptp(points, axis=0), 0.5)


def _by_distance(count: int, links: Sequence[Link]) -> Array:
    graph = nx.Graph(links)
    graph.add_nodes_from(range(count))
    hops = nx.floyd_warshall_numpy(graph, range(count))
    hops[np.isinf(hops)] = max(2, hops[np.isfinite(hops)].max())
    weights = 1 / np.maximum(hops, 1) ** 2 * (hops > 0)
    # Stress majorisation (Gansner, Koren and North, 2004), from a few seeded starts at once.
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    tries = np.random.default_rng(0).normal(size=(4, count, 2))
    for _ in range(60):
        lengths = np.linalg.norm(tries[:, :, None] - tries[:, None], axis=3)
        pulls = weights * hops / np.maximum(lengths, 1e-9)
        tries = inverse @ (pulls.sum(2)[..., None] * tries - pulls @ tries)
    points = tries[(weights * (lengths - hops) ** 2).sum((1, 2)).argmin()]
    points -= points.mean(0)
    return points @ np.linalg.svd(points, full_matrices=False)[2].T


# The viewer inside a web page, with everything that it needs inline


@cache
def viewer_script() -> str:
    """Defines `drawViewer`. pyvis's templates fetch scripts from elsewhere, so we take only its vis-network."""
    library = (files("pyvis") / "templates/lib/vis-9.1.2/vis-network.min.js").read_text(encoding="utf-8")
    ours = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    return (
        f"{library.partition('//# sourceMappingURL')[0]};\n(() => {{\n{ours}\nwindow.drawViewer = drawViewer;\n}})();"
    )


@cache
def viewer_styles() -> str:
    """The CSS of every element of the class `viewer`."""
    return (_ASSETS / "viewer.css").read_text(encoding="utf-8")


def viewer_assets() -> str:
    """Once for each page, before its viewers."""
    return f"<style>{viewer_styles()}</style><script>{viewer_script()}</script>"


def viewer_element(data: dict[str, Any]) -> str:
    """A viewer that can be printed, and has buttons that show one panel: at first `data["opened"]`."""
    arguments = htmlsafe_json_dumps(data | {"switchable": True})
    call = f"drawViewer(document.currentScript.previousElementSibling, {arguments})"
    return f'<div class="viewer"></div><script>{call}</script>'
