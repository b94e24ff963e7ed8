"""A user's graph, walked as its questions are worded: by what names say, whatever their ids and spellings."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse

from missdiag_core.generation.queries import Step, TooWide, World, far_end
from missdiag_core.generation.relations import read_relation
from missdiag_core.protocol import descriptions
from missdiag_core.protocol.descriptions import FAR, NEAR
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import name_key

DESCRIBED = "\ue002"
"""Begins a step that is a sentence of a description. Any other step holds the label of a relation."""
_LONGEST_NAME, _MOST_DESCRIPTIONS = 100, 2000
_MACHINE_MADE = re.compile(r"_:.*|[0-9a-f]{8}-[0-9a-f-]{27}|(\w+-)?[0-9a-f]{30,}")


class LabelledWorld(World):
    def __init__(self, edges: Sequence[Edge], labels: Mapping[str, str]) -> None:
        super().__init__(edges)
        self._labels = labels
        self._name_uses = Counter(_key(self.label(node)) for node in self.touching)
        # Walks meet the same nodes again and again, hubs above all.
        self._sentences = lru_cache(maxsize=20_000)(self._blanked_sentences)
        self._ways_from = lru_cache(maxsize=20_000)(self._ways_by_meaning)

    def label(self, term: str) -> str:
        return self._labels.get(term, term)

    def is_distinct(self, node: str) -> bool:
        """Whether its label means this node alone, and is no other node's id."""
        label = self.label(node)
        key = _key(label)
        return bool(key) and self._name_uses[key] == 1 and (label == node or label not in self.touching)

    def can_be_named(self, node: str) -> bool:
        """Whether a question or an answer can name it: not a namesake, a blank node, a hash or a paragraph."""
        label = self.label(node)
        return len(label) <= _LONGEST_NAME and not _MACHINE_MADE.fullmatch(label) and self.is_distinct(node)

    def step_along(self, node: str, edge: Edge) -> Step | None:
        """The step by which a question can leave `node` along `edge`; None if no wording hides the far end."""
        if not self._is_described(edge):
            relation = self.label(edge[1])
            return relation, edge[0] == node or read_relation(relation).symmetric
        far = self.label(far_end(node, edge))
        discreet = (each for each in self._sentences(node, edge) if not descriptions.hints_at(each, far))
        return next(((DESCRIBED + sentence, True) for sentence in discreet), None)

    def follow(self, node: str, step: Step) -> list[tuple[str, Edge]]:
        if step[0].startswith(DESCRIBED):
            return self._follow_sentence(node, step[0].removeprefix(DESCRIBED))
        return self._ways_from(node).get(meaning_of(step), [])

    def _ways_by_meaning(self, node: str) -> dict[Step, list[tuple[str, Edge]]]:
        ways = defaultdict(list)
        for edge in filterfalse(self._is_described, dict.fromkeys(self.touching[node])):
            for forward, near, far in ((True, edge[0], edge[2]), (False, edge[2], edge[0])):
                if near == node:
                    ways[meaning_of((self.label(edge[1]), forward))].append((far, edge))
        return ways

    def _follow_sentence(self, node: str, sentence: str) -> list[tuple[str, Edge]]:
        """What is said by "Ana works at X" is also said by "Ana works at X as a cook"."""
        if len(edges := self.touching[node]) > _MOST_DESCRIPTIONS:
            raise TooWide
        opening = sentence.rstrip(".!。")
        # Looking for its words first spares blanking every description.
        for word in re.split(f"[ {NEAR}{FAR}]", opening):
            edges = [edge for edge in edges if word in self.label(edge[1])]
        openings = tuple(opening + mark for mark in " ,;.!。")
        return [
            (far_end(node, edge), edge)
            for edge in filter(self._is_described, edges)
            if any(f"{each} ".startswith(openings) for each in self._sentences(node, edge))
        ]

    def _is_described(self, edge: Edge) -> bool:
        return descriptions.is_description(self.label(edge[1]), self.label(edge[0]), self.label(edge[2]))

    def _blanked_sentences(self, node: str, edge: Edge) -> list[str]:
        near, far = self.label(node), self.label(far_end(node, edge))
        return descriptions.sentences(self.label(edge[1]), near, far, self._name_uses.__contains__)


@lru_cache(maxsize=100_000)
def meaning_of(step: Step) -> Step:
    """The same for two steps that ask the same thing in other words."""
    if step[0].startswith(DESCRIBED):
        return step
    relation = read_relation(step[0])
    return relation.meaning, relation.symmetric or step[1] != relation.inverted


_key = lru_cache(maxsize=100_000)(name_key)
