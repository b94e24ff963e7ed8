"""A service that keeps its own index: here a set of triples, read from a table of head, relation and tail."""

from pathlib import Path
from typing import Any

Triples = list[tuple[str, ...]]


class Service:
    def __init__(self, graph: Path = Path("data/atlas/today.tsv")) -> None:
        self.index = {tuple(line.split("\t")) for line in graph.read_text(encoding="utf-8").splitlines()}

    def hide(self, triples: Triples) -> None:
        self.index -= set(triples)

    def restore(self, triples: Triples) -> None:
        self.index |= set(triples)

    def add(self, triples: Triples) -> None:
        self.index |= set(triples)

    def present(self, triples: Triples) -> Triples:
        return [triple for triple in triples if triple in self.index]

    def ask(self, question: str) -> dict[str, Any]:
        """Matching words stands in for a model: it follows the relation that is most like the question."""
        found = sorted(triple for triple in self.index if triple[0] in question or triple[2] in question)
        ends = [
            (sum(word[:4] in question for word in relation.split()), end)
            for head, relation, tail in found
            for end in (head, tail)
            if end not in question
        ]
        best = max((score for score, _ in ends), default=0)
        return {"answers": [end for score, end in ends if score == best], "retrieved": found}
