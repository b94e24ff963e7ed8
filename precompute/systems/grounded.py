"""`grounded:SPEC`: decline what the given edges do not support."""

from missdiag_core.protocol.graph import adjacency_of, distances
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.values import NUMBER_WORDS, value_of
from missdiag_core.scoring.replies.wording import asks_how_many
from missdiag_core.settings import Settings
from precompute.contract import SystemInput
from precompute.wrappers import Reviser

_YES_OR_NO = ("yes", "no", "true", "false")
_LARGEST_PLAIN_COUNT = 99


class Grounded(Reviser[Settings]):
    def revise(self, task: SystemInput, answers: list[str]) -> list[str]:
        names = {name_key(name) for node in joined_to_sources(task) for name in (node, task.label(node))}
        return [answer for answer in answers if _is_supported(name_key(answer), names, task.question)]


def joined_to_sources(task: SystemInput) -> set[str]:
    """The nodes that a path of given edges, in either direction, joins to every source."""
    adjacency = adjacency_of(task.edges)
    reached = distances(adjacency, task.source_ids[:1]) if task.source_ids else adjacency
    return {node for node in reached if node in adjacency} if all(map(reached.__contains__, task.source_ids)) else set()


def _is_supported(answer: str, names: set[str], question: str) -> bool:
    if answer in names or answer in _YES_OR_NO or _is_count(answer, question):
        return True
    value = value_of(answer)
    return value is not None and value in map(value_of, names)


def _is_count(answer: str, question: str) -> bool:
    """A larger number may be a year or a population, which the graph would have to hold."""
    digits = answer.replace(",", "")
    if not (digits.isascii() and digits.isdigit()):
        return answer in NUMBER_WORDS
    return asks_how_many(question) or int(digits[:9]) <= _LARGEST_PLAIN_COUNT
