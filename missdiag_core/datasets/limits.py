"""Sizes past which input is refused. A WebQSP row has some thousands of edges and is under 2 MB."""

from collections.abc import Collection

MAX_ROW_CHARACTERS = 32 * 2**20
MAX_NESTING = 16
MAX_EDGES = 200_000


class BadRow(Exception):
    """What is wrong with one row. The reader adds the file and the place."""


class NoAnswer(BadRow):
    """Benchmarks publish such rows on purpose."""


def listed(names: Collection[object], most: int = 12) -> str:
    """Names from a file, few and short enough for a message."""
    shown = [str(name)[:30] for name, _ in zip(names, range(most), strict=False)]
    return ", ".join([*shown, *[f"and {len(names) - most:,} more"] * (len(names) > most)]) or "none"


TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_CHARACTERS // 2**20} MB"
TOO_DEEP = f"lists or objects are nested deeper than the limit of {MAX_NESTING} levels"
