"""Exact, one-to-one matching of a prediction with the gold answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from missdiag_core.protocol.gold import Gold
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.version import Version


@dataclass(frozen=True)
class Match:
    predicted: tuple[str, ...]
    """The distinct predictions, in the system's order."""
    gold: tuple[str, ...]
    exact: dict[int, int]
    """For each prediction that is right, the gold answer that it names."""
    equivalent: dict[int, int] | None = None
    """Further pairs that mean the same; None until semantic matching has run."""
    text: str | None = None
    """The reply that gave the predictions, where there was one."""


def match_exactly(answers: Sequence[str], gold: Gold) -> Match:
    predicted: list[str] = []
    options: dict[int, Sequence[int]] = {}
    seen: set[str | int] = set()
    for answer in answers:
        named = gold.named_by(answer)
        identity = named[0] if len(named) == 1 else gold.key(answer)
        if answer.strip() and identity not in seen:
            seen.add(identity)
            if named:
                options[len(predicted)] = named
            predicted.append(gold.label(answer))
    return Match(tuple(predicted), tuple(gold.answers), pair_off(options))


def misled_by(version: Version, match: Match) -> dict[str, int]:
    """The wrong names that only added edges brought in, or within reach, each with an edge that has it."""
    graph = version.extended
    own = {name_key(name) for node in version.instance.nodes for name in (node, graph.label(node))}
    given = (edge for edge in range(len(version.instance.edges), len(graph.edges)) if edge not in version.out_of_reach)
    ends = ((node, edge) for edge in reversed(list(given)) for node in graph.edges[edge][::2])
    brought = {name_key(name): edge for node, edge in ends for name in (node, graph.label(node))}
    wrong = (name for index, name in enumerate(match.predicted) if index not in match.exact)
    return {name: brought[key] for name in wrong if (key := name_key(name)) in brought and key not in own}


def pair_off(options: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """As many one-to-one pairs as `options` allows (Kuhn's algorithm). An earlier prediction never loses its match."""
    holder: dict[int, int] = {}

    def place(prediction: int, tried: set[int]) -> bool:
        for answer in sorted(options[prediction], key=holder.__contains__):
            if answer not in tried:
                tried.add(answer)
                if answer not in holder or place(holder[answer], tried):
                    holder[answer] = prediction
                    return True
        return False

    for prediction in options:
        place(prediction, set())
    return {prediction: answer for answer, prediction in holder.items()}
