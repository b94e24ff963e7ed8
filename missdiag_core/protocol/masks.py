"""Replacing the names in an instance with ones that mean nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.linking import mentions
from missdiag_core.protocol.names_in_text import Finder, KnownNames, Mention, names_nothing
from missdiag_core.protocol.rdf_terms import is_compound
from missdiag_core.protocol.text import fold, normalise

# The pairs of consonants are rare in real names, so that a mask is seldom one by chance.
_MIDDLES = ("vr", "zl", "zm", "vn", "lz", "zr", "vl", "mz", "zd", "kv", "zv", "dv", "gv", "sv")
_SOUNDS = ("bdfgklmnprstvz", "aeiou", _MIDDLES, "aeiou", "klmnrs")
_WITH_ID = re.compile(r"(.+) \((\S+)\)")
_LONGEST_CODE = 4
Namer = Callable[[str, str | None], tuple[str, str]]
"""From a node, and its label if it has an id, to the id and the label under which systems see it."""


def real_name(node: str, label: str | None) -> tuple[str, str]:
    return node, node if label is None else label


class Masks:
    """The masks of one data set. Names that score alike share a mask, and no others do."""

    def __init__(self, seed: int, known: KnownNames) -> None:
        """`known` has the names of the whole data set."""
        self._seed, self._known = seed, known
        self._masks: dict[str, str] = {}
        self._taken: set[str] = set()
        self._first_labels: dict[str, str] = {}

    def masked(self, instance: Instance) -> Instance | None:
        """`instance` with the same graph under other names; None if its question does not name all its sources."""
        masks = self._of_labels(instance)
        if self._known.in_relations:
            question, texts = self._question_and_relations(instance, masks)
        else:
            question, texts = self._question(instance, masks), {}
        if question is None:
            return None
        names = {node: masks.get(normalise(label := instance.label(node)), label) for node in instance.nodes}
        # Two nodes that differ only in case share a mask, and stay two nodes by getting ids.
        uses = Counter(names.values())
        ids = {node: self._id(node) for node, name in names.items() if node in instance.labels or uses[name] > 1}
        nodes = names | ids
        kept = {relation for _, relation, _ in instance.edges} - texts.keys()
        labels = {term: label for term, label in instance.labels.items() if term in kept}
        # Likewise two descriptions that differ only in how they write a name.
        uses.update(texts.values())
        text_ids = {old: self._id(f"relation {old}") for old in texts if old in instance.labels or uses[texts[old]] > 1}
        relations = texts | text_ids
        labels |= {text_ids[relation]: texts[relation] for relation in text_ids}
        known = {normalise(node): ids[node] for node in ids if node in instance.labels} | masks

        def gold(name: str) -> str:
            """A gold answer or alias is a name, a node's id, or both."""
            if normalise(name) not in known and (parts := _WITH_ID.fullmatch(name)) and parts[2] in ids:
                return f"{gold(parts[1])} ({ids[parts[2]]})"
            return known.get(normalise(name)) or self._of(name)

        aliases: dict[str, tuple[str, ...]] = {}
        for answer, others in instance.aliases.items():
            aliases[gold(answer)] = (*aliases.get(gold(answer), ()), *map(gold, others))
        return replace(
            instance,
            question=question,
            answers=tuple(map(gold, instance.answers)),
            aliases=aliases,
            edges=tuple((nodes[head], relations.get(via, via), nodes[tail]) for head, via, tail in instance.edges),
            labels=labels | {ids[node]: names[node] for node in ids},
            sources=tuple(nodes[node] for node in instance.sources),
            answer_nodes=tuple(sorted(nodes[node] for node in instance.answer_nodes)),
            unmasked={new: old for old, new in (*nodes.items(), *relations.items()) if new != old},
        )

    def node(self, node: str, label: str | None) -> tuple[str, str]:
        """A `Namer`, for a node that is added to a masked instance."""
        name = label if label and is_compound(node, label) else self._of(node if label is None else label)
        return name if label is None else self._id(node), name

    def _of_labels(self, instance: Instance) -> dict[str, str]:
        """The mask of each node's label that does not stay, by its normal form."""
        named = (node for node in instance.nodes if not is_compound(node, instance.label(node)))
        labels = {node: normalise(instance.label(node)) for node in named}
        named_after = {label: label for label in labels.values() if not names_nothing(label)}
        in_use = set(named_after)
        for node, label in labels.items():
            # Rows may label one id differently. It keeps its first mask, unless another node here has that.
            if node in instance.labels and label in named_after:
                first = self._first_labels.setdefault(node, label)
                if first not in in_use:
                    named_after[label] = first
                    in_use.add(first)
        return {label: self._of(name) for label, name in named_after.items()}

    def _question(self, instance: Instance, masks: dict[str, str]) -> str | None:
        gold, question = instance.gold, unicodedata.normalize("NFC", instance.question)
        sources = {fold(label): label for label in map(instance.label, instance.sources)}
        # Each name that the question may use, with the name whose mask stands for it. Later ones win, and a
        # word that is also a relation stays, unless it is a source.
        meant = {fold(alias): name for index, name in enumerate(gold.answers) for alias in gold.names_of(index)}
        meant |= {fold(label): label for label in map(instance.label, instance.nodes)}
        relations = {fold(instance.label(relation)) for relation in {edge[1] for edge in instance.edges}}
        meant = {key: name for key, name in meant.items() if key not in relations} | sources
        found = mentions(meant, question)
        missing = {key for key in sources if not names_nothing(key)} - {key for _, _, key in found}
        if missing or not sources:
            return None
        for start, end, key in reversed(found):
            name = meant[key]
            # The word "all" is not the code ALL, though a source may be written either way.
            is_code = name.isupper() and len(name) <= _LONGEST_CODE and (key not in sources or name in question)
            if not names_nothing(normalise(name)) and not (is_code and not question[start:end].isupper()):
                question = question[:start] + (masks.get(normalise(name)) or self._of(name)) + question[end:]
        return question

    def _question_and_relations(self, instance: Instance, masks: dict[str, str]) -> tuple[str | None, dict[str, str]]:
        """Where relations hold names: the question, and the new text of each relation that changes.

        Both are masked by one set of rules, so that the words which they shared are still shared.
        """
        gold, sources = instance.gold, list(map(instance.label, instance.sources))
        meant = {alias: name for index, name in enumerate(gold.answers) for alias in gold.names_of(index)}
        meant |= {label: label for label in map(instance.label, instance.nodes)}
        finder = Finder(self._known, meant)

        def mask_of(name: str) -> str:
            name = meant.get(name, name)
            return masks.get(normalise(name)) or self._of(name)

        ends: dict[str, set[str]] = {}
        for head, relation, tail in instance.edges:
            ends.setdefault(relation, set()).update((instance.label(head), instance.label(tail)))
        texts = {
            relation: _replaced(instance.label(relation), found, mask_of)
            for relation in ends
            if (found := finder.in_relation(instance.label(relation), ends[relation]))
        }
        question = unicodedata.normalize("NFC", instance.question)
        found = finder.in_question(question, sources, map(instance.label, ends.keys() - texts.keys()))
        named = {fold(mention.name) for mention in found if mention.form is str}
        if not sources or any(fold(name) not in named and not names_nothing(normalise(name)) for name in sources):
            return None, texts
        return _replaced(question, found, mask_of), texts

    def _of(self, name: str) -> str:
        if names_nothing(key := normalise(name)):
            return name
        if key not in self._masks:
            offers = (_pronounceable(int(digest("mask", self._seed, key, attempt), 16)) for attempt in count())
            self._masks[key] = next(mask for mask in offers if mask not in self._taken)
            self._taken.add(self._masks[key])
        return self._masks[key]

    def _id(self, node: str) -> str:
        return f"n{digest('masked id', self._seed, node)[:20]}"


def _replaced(text: str, found: Sequence[Mention], mask_of: Callable[[str], str]) -> str:
    text = unicodedata.normalize("NFC", text)
    for start, end, name, form in reversed(found):
        text = text[:start] + form(mask_of(name)) + text[end:]
    return text


def _pronounceable(number: int) -> str:
    """Two words, such as Tazmel Kovrin."""
    letters = []
    for choices in (*_SOUNDS, " ", *_SOUNDS):
        number, choice = divmod(number, len(choices))
        letters.append(choices[choice])
    return "".join(letters).title()
