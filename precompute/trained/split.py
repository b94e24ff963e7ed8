"""Validation rows taken from a training file."""

from collections.abc import Sequence

from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance

HELD_OUT_SHARE = 0.15


def hold_out(rows: Sequence[Instance], seed: int) -> tuple[list[Instance], list[Instance]]:
    """Training and validation rows. A group stays whole, so that no paraphrase is on both sides."""
    groups = sorted({_group(row) for row in rows}, key=hasher("hold out", seed))
    if len(groups) < 2:
        raise MissDiagError("The training data is too small to hold any of it out. Give validation rows with --dev.")
    held = set(groups[: max(1, round(HELD_OUT_SHARE * len(groups)))])
    return [row for row in rows if _group(row) not in held], [row for row in rows if _group(row) in held]


def _group(row: Instance) -> str:
    return row.group or row.id
