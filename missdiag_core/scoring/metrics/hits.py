"""Metrics that ask only whether an answer is right."""

import re
import string

from missdiag_core.scoring.matching import Match
from missdiag_core.scoring.metrics.base import Metric
from missdiag_core.scoring.replies import without_reasoning

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def _hits_in_text(match: Match) -> float:
    """The "Hit" of RoG and GNN-RAG: a substring test, without case, punctuation or articles.

    Unlike there, a gold answer of which that leaves nothing is not found in every text.
    """
    texts = match.predicted if match.text is None else [without_reasoning(match.text)]
    # A right answer may have been given by an alias.
    right = [match.predicted[index] for index in match.exact]
    if any(name in text for name in right for text in texts):
        return 1.0
    wanted = [name for name in map(_lenient, match.gold) if name]
    return float(any(name in text for text in map(_lenient, texts) for name in wanted))


def _lenient(text: str) -> str:
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


METRICS = (
    Metric("hits_at_1", "Hits@1", lambda match: float(0 in match.exact)),
    Metric("hits_any", "any hit", lambda match: float(bool(match.exact))),
    Metric("hits_in_text", "hit in text", _hits_in_text),
)
