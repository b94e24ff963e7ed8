"""`completed:SPEC`: first add the edges that rules infer from the given ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from pydantic import Field

from missdiag_core.datasets.dataset import ReadBackground
from missdiag_core.notices import count
from missdiag_core.protocol.graph import Edge
from missdiag_core.settings import Settings
from precompute.contract import SystemInput
from precompute.systems.rule_mining import Atom, Rule, mine
from precompute.wrappers import Completer

_RULES_NAMED = 3


class CompletedSettings(Settings):
    min_support: int = Field(5, ge=2)
    min_confidence: float = Field(0.8, gt=0, le=1)


class Completed(Completer[CompletedSettings]):
    settings_type = CompletedSettings
    _by_first_step: Mapping[Atom, list[Rule]] = {}

    def learn(self, background: ReadBackground) -> tuple[list[dict[str, Any]], str]:
        found = _mined(background, self.settings.min_support)
        rules = [rule for rule in found if rule.confidence >= self.settings.min_confidence]
        if rules:
            said = f"mined {count(len(rules), 'rule')}, such as: {'; '.join(map(str, rules[:_RULES_NAMED]))}."
        else:
            best = f" The best that min_confidence rules out: {found[0]}." if found else ""
            said = f"no rule holds often enough in this graph, so it infers nothing.{best}"
        return [rule.as_json() for rule in rules], said

    def recall(self, learned: Any) -> None:
        self._by_first_step = by_first_step = defaultdict(list)
        for rule in map(Rule.from_json, learned):
            by_first_step[rule.body[0]].append(rule)

    def infer(self, task: SystemInput) -> Iterator[tuple[Edge, str]]:
        steps: dict[Atom, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for head, relation, tail in task.edges:
            steps[relation, False][head].append(tail)
            steps[relation, True][tail].append(head)
        for rule in (rule for atom in steps for rule in self._by_first_step.get(atom, ())):
            pairs = {(start, end) for start, ends in steps[rule.body[0]].items() for end in ends}
            for atom in rule.body[1:]:
                onward = steps.get(atom, {})
                pairs = {(start, end) for start, middle in pairs for end in onward.get(middle, ())}
            yield from (((head, rule.head, tail), rule.label) for head, tail in sorted(pairs) if head != tail)


@lru_cache(maxsize=1)
def _mined(background: ReadBackground, min_support: int) -> list[Rule]:
    """Once for all the systems of a run."""
    return mine(*background(), min_support)
