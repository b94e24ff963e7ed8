"""A system of your own, as a plain function and as an object that takes batches."""

from collections.abc import Sequence

from missdiag import SystemInput


def answer(question: str, sources: list[str], triples: list[tuple[str, str, str]]) -> list[str]:
    """The entities on the edges whose relation shares the most word stems with the question."""
    stems = {word[:4] for word in question.lower().split()}
    scored = [
        (sum(word[:4] in stems for word in relation.lower().split()), entity)
        for head, relation, tail in triples
        for entity in (head, tail)
        if entity not in sources
    ]
    best = max((score for score, _ in scored), default=0)
    return [entity for score, entity in scored if score == best]


class Batched:
    batch_size = 64

    def answer_batch(self, inputs: Sequence[SystemInput]) -> list[list[str]]:
        return [answer(task.question, task.sources, task.triples) for task in inputs]
