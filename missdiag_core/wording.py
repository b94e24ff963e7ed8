"""Numbers, lists and identifiers as they are written everywhere."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from unicodedata import bidirectional

import pandas as pd

from missdiag_core.notices import count

LOST, LEFT, KEPT = "lost", "left", "kept"
"""Δ; the score after the removal; and that score as a percentage of the complete one."""
SHARES = RIGHT, WRONG, DECLINED = "right", "wrong", "declined"
"""The parts of an answer, which add up to the whole."""
UNSUPPORTED = "right_without_evidence"
"""Part of `RIGHT`."""
MISLED = "misled"
"""Part of `WRONG`."""
ALPHA_KEY = "α is the share of a question's edges that an operator may change."
PAIRED_INTERVALS = "Intervals are paired 95% Bayesian bootstrap intervals."
SCORE_INTERVALS = "Intervals are 95% Bayesian bootstrap intervals."


class Measure(NamedTuple):
    """The words for one way of showing what a removal did."""

    title: str
    symbol: str
    """Before a figure, or above a column of them."""
    meaning: str
    is_share: bool = False

    def of(self, metric_title: str) -> str:
        """For an axis or a caption."""
        if self.is_share:
            return f"% {self.title.lower()}, {metric_title}"
        return f"{self.symbol} {metric_title}" if self.symbol == "Δ" else f"{metric_title} {self.symbol.lower()}"


MEASURES = {
    LOST: Measure("Points lost", "Δ", "Δ, the points that a system loses to the removal"),
    LEFT: Measure("Score left", "Left", "the score that a system has left after the removal"),
    KEPT: Measure("Share kept", "Kept (%)", "the percentage of its complete score that a system keeps"),
    RIGHT: Measure("Right", "Right (%)", "the percentage of answers that are right after the removal", True),
    WRONG: Measure("Wrong", "Wrong (%)", "the percentage of answers that are wrong after the removal", True),
    DECLINED: Measure("Declined", "Declined (%)", "the percentage of questions declined after the removal", True),
}

_TITLES = {"source_context": "Source-context", "answer_adjacent": "Answer-adjacent"}
_LABELS = {
    # Causes
    "answer_removed": "Answer removed",
    "disconnected": "Answer cut off from the sources",
    "weakened": "Route to the answer weakened",
    "peripheral": "Only side facts removed",
    "added": "Edges added",
    "intact": "Support left whole",
    "unaligned": "Answer not in the graph",
    "matching": "Only the wording changed",
    # Reactions, and kinds of loss
    "abstains": "Declines",
    "invents_a_name": "Names no known node",
    "chance": "Not confirmed",
    # Exits
    "evidence": "From the evidence",
    "dead_end": "Dead end",
    "closed_book": "From memory",
    "parse_failure": "Unreadable reply",
    "budget": "Out of steps",
    "invented": "From invented facts",
    # Feasibility and failures
    "no_sources": "No source entity",
    "no_answer_node": "No gold node",
    "no_stand_in": "No stand-in",
    "no_row": "No row in the file",
    "no_candidates": "No such edge",
}
_NAMED = 3
_RIGHT_TO_LEFT = {"R", "AL", "AN", "RLE", "RLO", "RLI"}


def title_of(operator: str) -> str:
    """What people call an operator. URLs, SQL and JSON keep its name, and so does one that is named after a file."""
    if ":" in operator:
        return operator
    return _TITLES.get(operator) or operator[:1].upper() + operator[1:].replace("_", " ")


def label_of(identifier: str) -> str:
    """What people call a cause, an exit or a status."""
    return _LABELS.get(identifier) or identifier.replace("_", " ").capitalize()


def meanings(of: Mapping[str, str]) -> str:
    """A legend in words: each identifier's title, with what it means."""
    return " ".join(f"{label_of(name)}: {meaning}." for name, meaning in of.items())


def points(value: float) -> str:
    """One decimal, a real minus sign, and no −0.0. A tie rounds alike in whatever order its sum was taken."""
    return "" if pd.isna(value) else f"{round(value, 9):z.1f}".replace("-", "−")


def interval(low: float, high: float) -> str:
    """With more decimals where one would make it look like a single value."""
    if pd.isna(low):
        return ""
    digits = next((digits for digits in range(1, 12) if round(low, digits) != round(high, digits)), 12)
    return f"{low:z.{digits}f} to {high:z.{digits}f}".replace("-", "−")


def with_interval(row: Mapping[str, Any], unit: str = " points") -> str:
    ends = interval(row["ci_low"], row["ci_high"])
    return f"{points(row['delta'])}{unit} ({f'95% interval {ends}' if ends else row['note']})"


def span(counts: Iterable[int]) -> str:
    """The least and the greatest, or the one number that all are."""
    ordered = sorted(counts)
    return " to ".join(dict.fromkeys(f"{number:,}" for number in (ordered[0], ordered[-1])))


def isolated(text: str) -> str:
    """A user's text inside a sentence of ours. Two Arabic or Hebrew names in a row would otherwise swap places."""
    return text if text.isascii() or _RIGHT_TO_LEFT.isdisjoint(map(bidirectional, text)) else f"\u2068{text}\u2069"


def joined(names: Iterable[str], between: str = " → ") -> str:
    """A triple, or with another sign a list of answers, that reads from left to right in any script."""
    return between.join(map(isolated, names))


def listed(names: Iterable[str], most: int = _NAMED) -> str:
    """Past `most` names, the rest are counted, unless there is only one."""
    items = list(map(isolated, names))
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def over_draws(draws: Mapping[str, int], in_full: bool = False) -> str:
    """To follow what is said of the systems' figures; empty if each has one draw. `in_full` shortens no list."""
    fewest, *more = sorted(set(draws.values())) or [1]
    if not more:
        return f", over {fewest} draws" if fewest > 1 else ""

    def who(number: int) -> str:
        names = [system for system, own in draws.items() if own == number]
        if len(names) == 1 or (in_full and number > fewest):
            return listed(names, len(names))
        return "the others" if number == fewest else count(len(names), "system")

    most, *rest = [*reversed(more), fewest]
    parts = [f"{most} draws for {who(most)}", *(f"{number} for {who(number)}" for number in rest)]
    return f", over {'; '.join(parts) if in_full else listed(parts, len(parts))}"


def shorten(text: str, longest: int) -> str:
    """Names differ at their ends as often as at their beginnings, so the middle goes."""
    kept = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:kept]}…{text[-kept:]}"
