"""A user's graph, walked as its questions are worded: by what names say, whatever their ids and spellings."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from missdiag_core.generation import prose
from missdiag_core.generation.queries import Step, TooWide, World
from missdiag_core.generation.relations import (
    NUMBER,
    PERSON,
    THING,
    Relation,
    are_things,
    kind_of,
    quoted,
    read_relation,
    swapped,
)
from missdiag_core.generation.wording import Leg
from missdiag_core.protocol import descriptions
from missdiag_core.protocol.descriptions import FAR, NEAR
from missdiag_core.protocol.details import Details
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import far_end
from missdiag_core.protocol.rdf_terms import is_compound
from missdiag_core.protocol.text import name_key

DESCRIBED, KEYWORDS = "\ue002", "\ue003"
"""These begin a step that is a sentence of a description, or keywords. Any other holds the label of a relation."""
_LONGEST_NAME, _MOST_DESCRIPTIONS, _EDGES_FOR_KIND = 100, 2000, 50
_MACHINE_MADE = re.compile(r"_:.*|[0-9a-f]{8}-[0-9a-f-]{27}|(\w+-)?[0-9a-f]{30,}")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d.*)|[\d.,]+")
_SCHEMA = ("http://www.w3.org/2002/07/owl#", "http://www.w3.org/2000/01/rdf-schema#")


class LabelledWorld(World):
    def __init__(self, edges: Iterable[Edge], labels: Mapping[str, str], details: Details | None = None) -> None:
        self.edges, self.labels = sorted(set(edges)), labels
        # That X is an owl:NamedIndividual is nothing to ask about.
        facts = [edge for edge in self.edges if not edge[2].startswith(_SCHEMA)]
        super().__init__(facts)
        self.details = details or Details()
        self.edges_of: dict[str, list[Edge]] = defaultdict(list)
        """By the label of their relation."""
        for edge in facts:
            self.edges_of[self.label(edge[1])].append(edge)
        self._name_uses = Counter(_key(self.label(node)) for node in self.touching)
        # A model that may choose among only a few types calls many things an organization.
        has_few_types = self.details.descriptions and len(set(self.details.kinds.values())) < 8
        self._catch_all = "organization" if has_few_types else ""
        self._marks_people = PERSON in map(kind_of, set(self.details.kinds.values()))
        self.word_by({})

    def word_by(self, wording: Mapping[str, Relation | None], quotes: bool = False) -> None:
        """`wording` is the user's. With `quotes`, what cannot be put into English is quoted, and not left out."""
        self.wording, self.quotes = wording, quotes
        # Walks meet the same nodes again and again, hubs above all.
        self.relation = lru_cache(maxsize=None)(self._relation)
        self._is_many = lru_cache(maxsize=None)(self._often_reaches_several)
        self._sentences = lru_cache(maxsize=20_000)(self._blanked_sentences)
        self._ways_from = lru_cache(maxsize=20_000)(self._ways_by_meaning)
        self._kinds = lru_cache(maxsize=20_000)(self._kinds_of)

    def label(self, term: str) -> str:
        return self.labels.get(term, term)

    def is_distinct(self, node: str) -> bool:
        """Whether its label means this node alone, and is no other node's id."""
        label = self.label(node)
        key = _key(label)
        return bool(key) and self._name_uses[key] == 1 and (label == node or label not in self.touching)

    def can_be_named(self, node: str) -> bool:
        """Whether a question or an answer can name it: not a namesake, a blank node, a hash, a list or a text."""
        label = self.label(node)
        is_text = len(label) > _LONGEST_NAME or (label.islower() and (", " in label or label.count(" ") > 5))
        is_nameless = _MACHINE_MADE.fullmatch(label) or is_compound(node, label)
        return not (is_text or "\n" in label or is_nameless) and self.is_distinct(node)

    def named_edges(self) -> list[tuple[str, list[Edge]]]:
        """Each relation that is asked about by its name, with its edges. The commonest come first."""
        named = [(name, edges) for name, edges in self.edges_of.items() if self._goes_by_name(edges[0])]
        return sorted(named, key=lambda pair: (-len(pair[1]), pair[0]))

    def left_out(self) -> list[str]:
        """The relations that nothing is asked about, though the user did not say so."""
        return [name for name, _ in self.named_edges() if not (name in self.wording or self.relation(name))]

    def step_along(self, node: str, edge: Edge) -> Step | None:
        """The step by which a question can leave `node` along `edge`; None if there is no good wording."""
        if self._goes_by_name(edge):
            relation = self.relation(name := self.label(edge[1]))
            if not relation or (relation.is_value and edge[0] != node):
                return None
            return name, edge[0] == node or relation.symmetric
        far = self.label(far_end(edge, node))
        discreet = (each for each in self._sentences(node, edge) if not descriptions.hints_at(each, far))
        sentence = next(filter(None, discreet if self.quotes else map(prose.askable, discreet)), None)
        if keywords := ",".join(self._keywords(edge)):
            # A system may be given only the keywords, so a question must not tell apart edges that they do not.
            alike = [each for _, each in self._follow_keywords(node, keywords)]
            if not (sentence and all(self._says(node, each, sentence) for each in alike)):
                # Other keywords may mean the same, unless there are no others.
                is_sure = len(alike) == len(self.touching[node]) > 1 or not self._description(edge)
                return (KEYWORDS + keywords, True) if (is_sure and keywords.isascii()) or self.quotes else None
        return (DESCRIBED + sentence, True) if sentence else None

    def follow(self, node: str, step: Step) -> list[tuple[str, Edge]]:
        if step[0].startswith(DESCRIBED):
            return self._follow_sentence(node, step[0][1:])
        if step[0].startswith(KEYWORDS):
            return self._follow_keywords(node, step[0][1:])
        return self._ways_from(node).get(self.meaning_of(step), [])

    def meaning_of(self, step: Step) -> Step:
        """The same for two steps that ask the same thing in other words."""
        if step[0].startswith((DESCRIBED, KEYWORDS)) or not (relation := self.relation(step[0])):
            return step
        return relation.meaning, relation.symmetric or step[1] != relation.inverted

    def leg(self, step: Step, reached: Collection[str]) -> Leg:
        """The words for a step that leads to `reached`."""
        kinds = set.intersection(*map(self._kinds, reached))
        kind, text = min(kinds, key=lambda kind: (kind == THING, kind != PERSON, kind), default=""), step[0][1:]
        if step[0].startswith(KEYWORDS):
            *others, last = text.split(",")
            listed = f"{', '.join(others)} and {last}" if others else last
            return Leg((f"{FAR} is connected to {NEAR} through {listed}",), kind, is_prose=True)
        if step[0].startswith(DESCRIBED):
            whole = text if NEAR in text and FAR in text else f"{NEAR} is linked to {FAR} by “{text}”."
            return Leg((whole,), kind, is_prose=True)
        relation = self.relation(step[0])
        assert relation
        ways = (True, False) if relation.symmetric else (step[1],)
        sentences = (each if forward else swapped(each) for forward in ways for each in relation.sentences)
        return Leg(tuple(each for each in sentences if NEAR in each), kind, self._is_many(step), len(reached) == 1)

    def _relation(self, name: str) -> Relation | None:
        relation = self.wording[name] if name in self.wording else read_relation(name, self._is_many((name, True)))
        edges = self.edges_of[name]
        if relation:
            ends = ({self.label(edge[at]) for edge in edges[:: 1 + len(edges) // _EDGES_FOR_KIND]} for at in (0, 2))
            # Departments too have parents, and report to others.
            head, tail = (
                THING if (not kind or relation.meaning in ("parent", "to report to")) and are_things(names) else kind
                for kind, names in zip(relation.kinds, ends, strict=True)
            )
            relation = replace(relation, kinds=(head, tail))
        if edges[0][1] not in self.details.undirected:
            return relation or (quoted(name) if self.quotes else None)
        # Either end may have been written first, so "works at" could be said of the wrong one.
        if name not in self.wording and not (
            relation and (relation.symmetric or relation.meaning.endswith((" with", "to know")))
        ):
            relation = quoted(name) if self.quotes else None
        return relation and replace(relation, symmetric=True, kinds=("", ""))

    def _often_reaches_several(self, step: Step) -> bool:
        edges = self.edges_of[step[0]]
        return len(edges) >= 10 and len({edge[0 if step[1] else 2] for edge in edges}) < 0.7 * len(edges)

    def _kinds_of(self, node: str) -> set[str]:
        """Its type in the export, or else what its relations tell of it."""
        if time := _TIME.fullmatch(self.label(node)):
            return {"date" if time[1] else NUMBER}
        kinds = {kind_of(self.details.kinds.get(node, ""))} - {"", self._catch_all}
        for edge in () if kinds else self.touching[node][:: 1 + len(self.touching[node]) // _EDGES_FOR_KIND]:
            if not self._is_prose(edge) and (relation := self.relation(self.label(edge[1]))):
                kinds.add(relation.kinds[edge[0] != node])
        kinds.discard("")
        if self._marks_people and kind_of(self.details.kinds.get(node, PERSON)) != PERSON:
            kinds.discard(PERSON)
        return {PERSON} if PERSON in kinds else kinds and kinds | {THING}

    def _ways_by_meaning(self, node: str) -> dict[Step, list[tuple[str, Edge]]]:
        ways = defaultdict(list)
        for edge in dict.fromkeys(self.touching[node]):
            if self._is_prose(edge) or not (relation := self.relation(name := self.label(edge[1]))):
                continue
            for forward, near, far in ((True, edge[0], edge[2]), (False, edge[2], edge[0])):
                if near == node:
                    meaning, direction = self.meaning_of((name, forward))
                    for each in filter(None, (meaning, relation.implies)):
                        ways[each, direction].append((far, edge))
        return ways

    def _follow_sentence(self, node: str, sentence: str) -> list[tuple[str, Edge]]:
        """Raises `TooWide` if another neighbour may fit it in other words, since the gold would then lack an answer."""
        edges, content = self.touching[node], prose.content_of(sentence)
        if len(edges) > _MOST_DESCRIPTIONS or (not self.quotes and len(edges) > 5 ** len(content)):
            raise TooWide
        ways, rivals = [], set()
        for edge in edges:
            # Looking at its words first spares blanking every description.
            shared = content & prose.content_of(self._description(edge))
            if (self.quotes or shared == content) and self._says(node, edge, sentence):
                ways.append((far_end(edge, node), edge))
            elif 2 * len(shared) >= len(content) and prose.may_say_the_same(content, self._sentences(node, edge)):
                rivals.add(far_end(edge, node))
        if rivals - {far for far, _ in ways} and not self.quotes:
            raise TooWide
        return ways

    def _says(self, node: str, edge: Edge, sentence: str) -> bool:
        """What is said by "Ana works at X" is also said by "Ana works at X as a cook"."""
        openings, said = tuple(sentence.rstrip(".!。") + mark for mark in " ,;.!。"), self._sentences(node, edge)
        return any(f"{each} ".startswith(openings) for each in chain(said, filter(None, map(prose.askable, said))))

    def _follow_keywords(self, node: str, keywords: str) -> list[tuple[str, Edge]]:
        wanted = set(keywords.split(","))
        return [(far_end(edge, node), edge) for edge in self.touching[node] if wanted.issubset(self._keywords(edge))]

    def _goes_by_name(self, edge: Edge) -> bool:
        """A name gives whole answers more surely than a description does, unless it is unclear or says nothing."""
        if self._is_prose(edge):
            return False
        relation = self.relation(name := self.label(edge[1]))
        is_telling = relation is not None and relation.meaning != "relate to" and not self.quotes
        return is_telling or name in self.wording or edge not in self.details.descriptions

    def _is_prose(self, edge: Edge) -> bool:
        return edge in self.details.keywords or self._description(edge) == self.label(edge[1])

    def _description(self, edge: Edge) -> str:
        head, relation, tail = map(self.label, edge)
        if edge in self.details.descriptions:
            return self.details.descriptions[edge]
        return relation if descriptions.is_description(relation, head, tail) else ""

    def _keywords(self, edge: Edge) -> list[str]:
        return _split_keywords(self.details.keywords.get(edge, ""))

    def _blanked_sentences(self, node: str, edge: Edge) -> list[str]:
        near, far = self.label(node), self.label(far_end(edge, node))
        # The readers join the descriptions of one edge with a semicolon.
        text = re.sub(r"(?<=[.!。]); ", "<SEP>", self._description(edge))
        return descriptions.sentences(text, near, far, self._name_uses.__contains__)


@lru_cache(maxsize=100_000)
def _split_keywords(text: str) -> list[str]:
    words = (word.strip(' "').replace("_", " ") for word in re.split("[,;，]", text))
    return sorted({word for word in words if re.search(r"[^\W\d]", word)})


_key = lru_cache(maxsize=100_000)(name_key)
