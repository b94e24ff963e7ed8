"""Where a graph's nodes go, in pixels: in a frame small enough to read, with no label on top of another."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from missdiag_core.analysis.statistics import Array

Size = tuple[float, float]
Link = tuple[int, int]

_PANEL = np.array([440.0, 290.0])
_ROOM = 2.3
"""The frame's area, as a multiple of the labels'."""
_MARGIN, _TRIES, _PASSES, _MOST_MOVES = 10, 32, 14, 330
_ALONG_EDGES = (0.15, 0.27, 0.39, 0.61, 0.73, 0.85)
# Costs, in square pixels of two labels' overlap.
_CROSSING, _LINE_THROUGH_LABEL, _TOUCHING, _SQUARED_LENGTH = 400, 260, 300, 0.004


def place(boxes: Sequence[Size], links: Sequence[Link], tags: Sequence[Size]) -> Array:
    """`boxes` are the sizes of the nodes' labels, and `tags` those of the labels in the middle of the `links`.

    Nodes start spread like the graph's distances. Then each in turn moves to the best of a few random places.
    """
    if len(boxes) < 2:
        return np.zeros((len(boxes), 2))
    scene, random = _Scene(boxes, links, tags), np.random.default_rng(0)
    frame = _PANEL * max(1, np.sqrt(_ROOM * scene.sizes.prod(1).sum() / _PANEL.prod()))
    reach = np.maximum(1, frame - scene.sizes[: len(boxes)]) / 2
    points = _by_distance(len(boxes), links)
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-6) * 2 * reach - reach
    for stride in np.geomspace(0.3, 0.02, min(_PASSES, max(3, _MOST_MOVES // len(boxes)))):
        for node in range(len(boxes)):
            steps = np.vstack([[0, 0], random.normal(size=(_TRIES, 2)) * stride * frame])
            tries = np.repeat(points[None], len(steps), 0)
            tries[:, node] = np.clip(points[node] + steps, -reach[node], reach[node])
            points = tries[scene.cost(tries, node).argmin()]
    return points * scene.growth_needed(points)


class _Scene:
    """Nodes' labels, edges' labels and dots along the edges. Each is a box whose centre is a mix of nodes."""

    def __init__(self, boxes: Sequence[Size], links: Sequence[Link], tags: Sequence[Size]) -> None:
        sizes, own = np.array(boxes, float), np.eye(len(boxes))
        merged: dict[Link, Size] = {}
        for (head, tail), (width, height) in zip(links, tags, strict=True):
            if head == tail:
                sizes[head] = np.add(boxes[head], 70)
            else:
                # Parallel edges bow apart, so their labels count as one larger tag.
                wide, high = merged.get(pair := (min(head, tail), max(head, tail)), (0, 0))
                merged[pair] = max(1.4 * wide, width + _MARGIN), high + height + _MARGIN
        self._ends = np.array(list(merged), int).reshape(-1, 2)
        self._labels = len(boxes) + len(merged)
        first, second = own[self._ends.T]
        self._mix = np.vstack([own, *(first * share + second * (1 - share) for share in (0.5, *_ALONG_EDGES))])
        self.sizes = np.vstack([sizes, *merged.values()]) + _MARGIN
        every = np.vstack([self.sizes, np.zeros((len(self._mix) - self._labels, 2))])
        self._needed = (every[:, None] + every[None]) / 2

        is_label, touches = np.arange(len(every)) < self._labels, (self._mix > 0).astype(int)
        self._both_labels = np.outer(is_label, is_label) & ~np.eye(len(every), dtype=bool)
        # A line may run through its own label and its own ends.
        its_own = touches @ touches.T == np.minimum.outer(touches.sum(1), touches.sum(1))
        self._penalty = _TOUCHING * self._both_labels + _LINE_THROUGH_LABEL * (
            (is_label[:, None] ^ is_label) & ~its_own
        )

    def cost(self, tries: Array, node: int) -> Array:
        """For each layout, the part of its cost that depends on where `node` is."""
        centres, moving = np.moveaxis(self._mix @ tries, 2, 0).copy(), np.flatnonzero(self._mix[:, node])
        wide, high = (
            np.maximum(0, self._needed[moving, :, axis] - abs(along[:, moving, None] - along[:, None]))
            for axis, along in enumerate(centres)
        )
        area = wide * high
        cost = (area * self._both_labels[moving] + (area > 0) * self._penalty[moving]).sum((1, 2))

        plane = tries[..., 0] + 1j * tries[..., 1]
        starts, ends = plane[:, None, self._ends[:, 0]], plane[:, None, self._ends[:, 1]]
        here, far = (plane[:, side, None] for side in self._ends[(self._ends == node).any(1)].T)
        crossings = _separates(here, far, starts, ends) & _separates(starts, ends, here, far)
        return cost + _CROSSING * crossings.sum((1, 2)) + _SQUARED_LENGTH * (abs(far - here) ** 2).sum((1, 2))

    def growth_needed(self, points: Array) -> float:
        """By how much to spread the nodes for the last labels to come apart."""
        centres = self._mix[: self._labels] @ points
        apart = np.maximum(abs(centres[:, None] - centres[None]), 1e-6)
        factors = ((self._needed[: self._labels, : self._labels] - _MARGIN) / apart).min(2)
        return float(np.clip(factors[~np.eye(self._labels, dtype=bool)].max(), 1, 1.6))


def _separates(start: Array, end: Array, first: Array, second: Array) -> Array:
    """Whether two points, as complex numbers, lie on opposite sides of a line."""
    direction = np.conj(end - start)
    return (direction * (first - start)).imag * (direction * (second - start)).imag < -1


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
