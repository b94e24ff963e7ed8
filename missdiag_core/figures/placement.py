"""Where a graph's nodes go, in pixels: spread like the graph's distances, with no label on top of another."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from missdiag_core.analysis.statistics import Array

_EDGE_PIXELS, _WIDENING, _MARGIN = 108, 1.45, 7
_ROUNDS, _MOST_SPRINGS = 160, 80


def place(
    boxes: Sequence[tuple[float, float]], links: Sequence[tuple[int, int]], tags: Sequence[tuple[float, float]]
) -> Array:
    """`boxes` are the sizes of the nodes' labels, and `tags` those of the labels in the middle of the `links`."""
    if len(boxes) < 2:
        return np.zeros((len(boxes), 2))
    points = _by_distance(len(boxes), links)
    # Parallel edges bow apart, so their labels count as one taller tag.
    merged: dict[tuple[int, int], Array] = {}
    for link, (width, height) in zip(links, tags, strict=True):
        if link[0] != link[1]:
            before = merged.get(pair := (min(link), max(link)), np.zeros(2))
            merged[pair] = np.array([max(before[0], width), before[1] + height])
    # Each label's centre is a mix of nodes: itself, or half of each end.
    mix = np.vstack([np.eye(len(boxes)), *(np.eye(len(boxes))[list(pair)].mean(0) for pair in merged)])
    sizes = np.vstack([boxes, *merged.values()]) + _MARGIN
    needed = (sizes[:, None] + sizes[None]) / 2
    for done in range(_ROUNDS):
        centres = mix @ points
        apart = centres[:, None] - centres[None]
        overlap = needed - abs(apart)
        first, second = np.nonzero((overlap > 0).all(2) & ~np.eye(len(centres), dtype=bool))
        if not len(first):
            break
        along = (overlap[first, second] / (_WIDENING, 1)).argmin(1)
        push = np.zeros_like(centres)
        away = np.sign(apart[first, second, along] + 1e-6 * (first - second))
        np.add.at(push, (first, along), away * np.minimum(overlap[first, second, along] / 2 + 1, 8))
        # Where pushing alone only jostles, the whole graph slowly grows.
        points = (points + mix.T @ push) * (1.006 if done > _ROUNDS // 4 else 1)
    return points


def _by_distance(count: int, links: Sequence[tuple[int, int]]) -> Array:
    graph = nx.Graph(links)
    graph.add_nodes_from(range(count))
    hops = nx.floyd_warshall_numpy(graph, range(count))
    hops[np.isinf(hops)] = max(2, hops[np.isfinite(hops)].max())
    weights = 1 / np.maximum(hops, 1) ** 2 * (hops > 0)
    # Stress majorisation (Gansner, Koren and North, 2004), from a few seeded starts at once.
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    tries = np.random.default_rng(0).normal(size=(6 if count < _MOST_SPRINGS else 1, count, 2))
    for _ in range(60):
        lengths = np.linalg.norm(tries[:, :, None] - tries[:, None], axis=3)
        pulls = weights * hops / np.maximum(lengths, 1e-9)
        tries = inverse @ (pulls.sum(2)[..., None] * tries - pulls @ tries)
    points = tries[(weights * (lengths - hops) ** 2).sum((1, 2)).argmin()]
    points -= points.mean(0)
    return points @ np.linalg.svd(points, full_matrices=False)[2].T * _EDGE_PIXELS * (_WIDENING, 1)
