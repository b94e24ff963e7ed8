"""The fingerprint by which a stored data set knows its graph files."""

import json
from collections.abc import Mapping, Sequence
from hashlib import blake2b

from missdiag_core.protocol.graph import Edge

_AT_ONCE = 10_000


def graph_digest(edges: Sequence[Edge], labels: Mapping[str, str]) -> str:
    """Equal to `digest(edges, labels)`, without the whole graph as one text in memory."""
    fingerprint = blake2b(b"[[", digest_size=16)
    for start in range(0, len(edges), _AT_ONCE):
        listed = json.dumps(edges[start : start + _AT_ONCE], check_circular=False)
        fingerprint.update((", " * bool(start) + listed[1:-1]).encode())
    fingerprint.update(f"], {json.dumps(dict(labels), sort_keys=True)}]".encode())
    return fingerprint.hexdigest()
