"""A what-if's graph, as an address or a pin writes it: the positions of the edges that are cut or added."""

import re
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np

from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count
from missdiag_core.viewer.case import Case

CUT, CUT_OF = "cut", "cut_of"
"""The parameters: the edges, and a fingerprint of the graph in which they were counted."""
NO_EDIT = dict.fromkeys((CUT, CUT_OF))
_NOTHING, _BITS = "none", "~"
_RUN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_READABLE_CHARACTERS = 200


def edit_parameters(case: Case, edits: Collection[int]) -> dict[str, str]:
    """`3.5-7` for a few edges. Where that gets too long for an address, one bit for each edge."""
    ordered = sorted(edits)
    runs = ([edge for _, edge in run] for _, run in groupby(enumerate(ordered), key=lambda pair: pair[1] - pair[0]))
    text = ".".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs) or _NOTHING
    if len(text) > _READABLE_CHARACTERS:
        bits = np.packbits(np.bincount(ordered)).tobytes()
        text = min(text, _BITS + urlsafe_b64encode(bits).decode(), key=len)
    return {CUT: text, CUT_OF: _fingerprint(case, edits)}


def read_edit(case: Case, cuts: Sequence[str], cut_of: str | None = None) -> frozenset[int] | None:
    """The edges that the values of `CUT` name, or None if there is no edit. Raises if it does not fit the graph."""
    if not any(cuts):
        return None
    if cut_of and cut_of not in (_fingerprint(case, ()), _fingerprint(case, case.additions.edits)):
        raise MissDiagError("The edit was made on another graph than the one that this question has here.")
    edits: set[int] = set()
    editable = len(case.instance.edges) + len(case.additions.added)
    for first, last in (run for text in cuts for run in _runs(text)):
        if last >= editable:
            edges = count(editable, "edge")
            raise MissDiagError(f"The edit cuts edge {last}, but this graph has {edges}, counted from 0.")
        edits.update(range(first, last + 1))
    return frozenset(edits)


def _fingerprint(case: Case, edits: Collection[int]) -> str:
    return (case.instance if case.additions.edits.isdisjoint(edits) else case.graph).input_digest[:8]


def _runs(text: str) -> Iterator[tuple[int, int]]:
    unreadable = MissDiagError(f"The edit “{text[:40]}” cannot be read: it should list edges by position, as in 3.5-7.")
    if text.startswith(_BITS):
        try:
            bits = np.frombuffer(b64decode(text[1:], altchars="-_", validate=True), np.uint8)
        except ValueError:
            raise unreadable from None
        yield from ((edge, edge) for edge in np.flatnonzero(np.unpackbits(bits)).tolist())
    elif text and text != _NOTHING:
        for word in re.split("[.,]", text):
            if not (run := _RUN.fullmatch(word)) or (first := int(run[1])) > (last := int(run[2] or run[1])):
                raise unreadable
            yield first, last
