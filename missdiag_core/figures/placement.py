"""Where a graph's nodes start. The browser, which can measure their labels, moves them on from there."""

from collections.abc import Sequence
from functools import lru_cache

import networkx as nx
import numpy as np

from missdiag_core.analysis.statistics import Array

Link = tuple[int, int]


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
