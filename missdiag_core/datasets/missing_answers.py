"""Why gold answers are not in their questions' graphs, or cannot be reached there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from missdiag_core.notices import count
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.version import Version

CUT_OFF, TOO_FAR, ABSENT = "cut off", "too far", "absent"
UNKNOWN, NOT_NEAR = "unknown", "not near"
"""At an endpoint, where the cause cannot be told: a support that a limit made smaller, and any other."""
_FEW = 0.5


class Missing(NamedTuple):
    answer: str
    cause: str


class MissingAnswers:
    """Counts over a data set's instances. It looks at the answers, and so only reports: it never changes a graph."""

    def __init__(self, graph: KnowledgeGraph | None, hops: int | None) -> None:
        self.graph, self.hops = graph, hops
        self.questions = self.with_gold_node = self.capped = self.answers = self.beyond_reach = 0
        self.missing: Counter[str] = Counter()
        """With one big graph: the gold answers that are not in their support, by cause."""
        self.examples: dict[str, str] = {}

    def counting(self, instances: Iterable[Instance]) -> Iterator[Instance]:
        for instance in instances:
            # Counting fills the instance's caches, so it comes after the caller has stored it.
            yield instance
            self.questions += 1
            self.with_gold_node += bool(instance.answer_nodes)
            if instance.reach and instance.reach != self.hops:
                self.beyond_reach += bool(Version(instance).out_of_reach)
            if self.graph and self.hops:
                self.answers += len(instance.gold)
                self.capped += instance.id in self.graph.capped
                for answer, cause in _missing(instance, self.graph, self.hops):
                    self.missing[cause] += 1
                    self.examples.setdefault(cause, answer)

    def cap_report(self) -> str | None:
        """What the limits on edges did, if anything."""
        if not (self.graph and self.capped):
            return None
        limits = f"At most {count(self.graph.max_degree, 'edge')} per node and {self.graph.max_edges:,} per question"
        questions = f"{self.capped:,} of {count(self.questions, 'question')}"
        effect = f"{limits} are followed. That made the support of {questions} smaller"
        if unknown := self.missing[UNKNOWN]:
            return (
                f"{effect}, and may have cut off {unknown:,} of {count(self.answers, 'gold answer')}, such as "
                f"{self.examples[UNKNOWN]!r}. Raise --max-degree, or leave bookkeeping out with --skip-relation."
            )
        if not self.missing[CUT_OFF]:
            return f"{effect}, and cut off no gold answer."
        return (
            f"{effect}, and cut off {self.missing[CUT_OFF]:,} of {count(self.answers, 'gold answer')}, such as "
            f"{self.examples[CUT_OFF]!r}. Raise --max-degree."
        )

    def warnings(self) -> list[str]:
        found = [f"Warning: {self.cap_report()}"] if self.missing[CUT_OFF] or self.missing[UNKNOWN] else []
        if self.with_gold_node < _FEW * self.questions:
            found.append(
                f"Warning: few answers align with the graph: some gold answer is a node in "
                f"{self.with_gold_node:,} of {count(self.questions, 'question')}. `missdiag validate` with "
                "the same data options shows how the data was read, and the likely reason."
            )
        if self.beyond_reach:
            found.append(
                f"--reach keeps edges from systems even in the complete graph, in {self.beyond_reach:,} of "
                f"{count(self.questions, 'question')}: they are farther from a source, or the question has none."
            )
        return found


def _missing(instance: Instance, graph: KnowledgeGraph, hops: int) -> Iterator[Missing]:
    aligned = {index for node in instance.answer_nodes for index in instance.alignment.answers_at(node)}
    for index, answer in enumerate(instance.gold.answers):
        if index in aligned:
            continue
        if not graph.is_whole:
            yield Missing(answer, UNKNOWN if instance.id in graph.capped else NOT_NEAR)
        elif not (nodes := [node for name in instance.gold.names_of(index) for node in graph.named(name)]):
            yield Missing(answer, ABSENT)
        elif instance.id in graph.capped and graph.within(hops, instance.sources, nodes):
            yield Missing(answer, CUT_OFF)
        else:
            yield Missing(answer, TOO_FAR)


def look_alikes(graph: KnowledgeGraph) -> dict[str, tuple[str, ...]]:
    """For each node whose label differs from another's only in case, accents or spacing: all those labels."""
    groups = defaultdict(list)
    for node in graph.nodes:
        groups[name_key(graph.labels.get(node, node)).replace(" ", "").replace("-", "")].append(node)
    found: dict[str, tuple[str, ...]] = {}
    for key, nodes in groups.items():
        if len(nodes) > 1 and any(map(str.isalpha, key)):
            labels = tuple(sorted({graph.labels.get(node, node) for node in nodes}))
            found |= dict.fromkeys(nodes if len(labels) > 1 else (), labels)
    return found
