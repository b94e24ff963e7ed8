"""A comparison that is put the other way round: "Bern is smaller than Oslo", to "Which is larger?"."""

import re

from missdiag_core.scoring.replies.items import Items

_OPPOSITES = [
    (
        "larger|largest|bigger|biggest|greater|higher|highest|longer|longest|taller|tallest|heavier|more|most",
        "smaller|smallest|lower|lowest|shorter|shortest|lighter|fewer|fewest|less|least",
    ),
    (
        "older|oldest|earlier|earliest|first|before|elder",
        "younger|youngest|newer|newest|later|latest|last|after|recent(?:ly)?",
    ),
    ("closer|closest|nearer|nearest", "farther|farthest|further|furthest"),
    ("faster|fastest", "slower|slowest"),
]


def by_opposite(clause: str, items: Items) -> str | None:
    """The answer, if `clause` is such a comparison of two names from the question. Small models take its subject."""
    compared = [each for each in items.names.mentions(clause) if items.in_question(each.text)]
    if len(compared) != 2:
        return None
    between = clause[compared[0].end : compared[1].start]
    for asked, opposite in (*_OPPOSITES, *(pair[::-1] for pair in _OPPOSITES)):
        is_asked = _has(asked, items.question) and not _has(opposite, items.question)
        if is_asked and _has(opposite, between) and _has("than|before|after", between) and not _has(asked, clause):
            return compared[1].text
    return None


def _has(words: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b(?! recent)", text))
