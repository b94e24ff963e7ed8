"""A question's own graph: its proof among some believable distractors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from missdiag_core.protocol.graph import Edge, nodes_of


@dataclass(frozen=True)
class Distractors:
    facts_about: Callable[[str], list[Edge]]
    """The edges that one would retrieve about a node."""
    allows: Callable[[Edge], bool]
    most_triples: int

    def around(
        self, proof: set[Edge], sources: Sequence[str], answers: Sequence[str], final_relation: str, random: Random
    ) -> list[Edge]:
        """The proof, other facts at the sources, and wrong candidates of the answer's own type, shuffled.

        `final_relation` is the one that leads to the answers.
        """
        support = set(proof)
        size = min(self.most_triples, len(proof) + random.randint(2, 9))

        def add_one(edges: list[Edge]) -> None:
            if len(support) < size and (fresh := sorted(filter(self.allows, set(edges) - support))):
                support.add(random.choice(fresh))

        for source in sources:
            add_one([edge for edge in self.facts_about(source) if not set(answers) & {edge[0], edge[2]}])
        for _ in range(4 * self.most_triples):
            wants_look_alike = random.random() < 0.5
            if len(support) < size:
                nearby = [edge for node in nodes_of(sorted(support)) for edge in self.facts_about(node)]
                look_alikes = [edge for edge in nearby if edge[1] == final_relation]
                add_one(look_alikes if wants_look_alike and set(look_alikes) - support else nearby)
        return random.sample(sorted(support), len(support))
