"""Numbers and lists as they are written everywhere."""

from collections.abc import Iterable

import pandas as pd

_NAMED = 3


def points(value: float) -> str:
    """One decimal, a real minus sign, and no −0.0. A tie rounds alike in whatever order its sum was taken."""
    return "" if pd.isna(value) else f"{round(value, 9):z.1f}".replace("-", "−")


def interval(low: float, high: float) -> str:
    """With more decimals where one would make it look like a single value."""
    if pd.isna(low):
        return ""
    digits = next((digits for digits in range(1, 12) if round(low, digits) != round(high, digits)), 12)
    return f"{low:z.{digits}f} to {high:z.{digits}f}".replace("-", "−")


def with_interval(row: pd.Series, unit: str = " points") -> str:
    ends = interval(row["ci_low"], row["ci_high"])
    return f"{points(row['delta'])}{unit} ({f'95% interval {ends}' if ends else row['note']})"


def span(counts: Iterable[int]) -> str:
    """The least and the greatest, or the one number that all are."""
    ordered = sorted(counts)
    return " to ".join(dict.fromkeys(f"{number:,}" for number in (ordered[0], ordered[-1])))


def listed(names: Iterable[str], most: int = _NAMED) -> str:
    """Past `most` names, the rest are counted, unless there is only one."""
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
