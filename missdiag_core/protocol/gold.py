"""Which names count as which gold answer. Alignment and scoring share this, so they cannot disagree."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from missdiag_core.protocol.text import fold, name_key, normalise
from missdiag_core.protocol.values import same_value, value_of


class Gold:
    """A question's distinct gold answers, with every name that counts as one of them.

    An answer is known by its position in `answers`. Names are compared by their `key`.
    """

    def __init__(self, answers: Sequence[str], aliases: Mapping[str, Sequence[str]], labels: Mapping[str, str]) -> None:
        """`labels` gives the label of each node that has an id."""
        self._label_of_id = _labels_by_id(labels)
        self.answers: list[str] = []
        self._own_keys: list[str] = []
        self._answers_by_key: dict[str, list[int]] = {}
        self._aliases = [name for names in aliases.values() for name in names]

        alias_keys = self._alias_keys(aliases)
        spellings = self._distinct(answers)
        # Answers that have aliases come first, so that an alias listed as an answer too is not counted twice.
        for key in sorted(spellings, key=lambda key: not alias_keys.get(key)):
            self._add(key, spellings[key], alias_keys.get(key, []))
        # An answer's own name means that answer, even where it is also another's alias.
        for index, key in enumerate(self._own_keys):
            self._answers_by_key[key] = [index]
        self._answers_by_key.pop("", None)

    def __len__(self) -> int:
        return len(self.answers)

    def label(self, name: str) -> str:
        """`name`, or the label of the node whose id it is."""
        return self._label_of_id.get(normalise(name), name)

    def key(self, name: str) -> str:
        """What two spellings of one answer have in common."""
        key = normalise(name)
        return normalise(self._label_of_id[key]) if key in self._label_of_id else key

    def named_by(self, name: str) -> Sequence[int]:
        """The gold answers that `name` can stand for: several only if they share it as an alias."""
        return self._answers_by_key.get(self.key(name), ())

    def names_of(self, index: int) -> list[str]:
        """An answer's own name, and then its aliases."""
        return list(dict.fromkeys([self.answers[index], *self._aliases_by_answer.get(index, ())]))

    @cached_property
    def _aliases_by_answer(self) -> dict[int, list[str]]:
        aliases: dict[int, list[str]] = {}
        for name in self._aliases:
            for index in self.named_by(name):
                aliases.setdefault(index, []).append(self.label(name))
        return aliases

    def unnamed(self, nodes: Iterable[str]) -> list[int]:
        """The answers that none of `nodes` names exactly."""
        named = {index for node in nodes for index in self.named_by(node)}
        return [index for index in range(len(self)) if index not in named]

    def _alias_keys(self, aliases: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for answer, names in aliases.items():
            keys.setdefault(self.key(answer), []).extend(map(self.key, names))
        return keys

    def _distinct(self, answers: Sequence[str]) -> dict[str, str]:
        """The first spelling of each answer by its key, at the place of its last mention."""
        spellings: dict[str, str] = {}
        for answer in answers:
            key = self.key(answer)
            spellings[key] = spellings.pop(key, answer)
        return spellings

    def _add(self, key: str, spelling: str, alias_keys: Sequence[str]) -> None:
        index = self._earlier_mention(key, alias_keys)
        if index is None:
            index = len(self.answers)
            self.answers.append(self.label(spelling))
            self._own_keys.append(key)
        for alias in alias_keys:
            sharing = self._answers_by_key.setdefault(alias, [])
            if index not in sharing:
                sharing.append(index)

    def _earlier_mention(self, key: str, alias_keys: Sequence[str]) -> int | None:
        """The answer of which this one is only an alias. One with aliases of its own must name the other back."""
        for index in self._answers_by_key.get(key, ()):
            if not alias_keys or self._own_keys[index] in alias_keys:
                return index
        return None


class Alignment:
    """Which gold answers a node stands for, in a graph with the given nodes.

    A node stands for the answers that it names. An answer that no node names is also found by its value, if it is a
    number or a day: `10` in `+10`.
    """

    def __init__(self, gold: Gold, nodes: Iterable[str]) -> None:
        self._gold = gold
        names = [(index, name_key(name)) for index in gold.unnamed(nodes) for name in gold.names_of(index)]
        self._values = [(index, name) for index, name in names if value_of(name) is not None]

    @property
    def seeks_values(self) -> bool:
        """Whether a node can stand for an answer that it does not name."""
        return bool(self._values)

    def answers_at(self, node: str) -> Sequence[int]:
        """Positions in `Gold.answers`. `node` is an id or a label."""
        named = self._gold.named_by(node)
        if named or not self._values:
            return named
        label = fold(self._gold.key(node))
        return sorted({index for index, name in self._values if same_value(label, name)})


def _labels_by_id(labels: Mapping[str, str]) -> dict[str, str]:
    by_id = {normalise(node): label for node, label in labels.items()}
    # A text that is one node's label and another's id is read as the label.
    for label in labels.values():
        by_id.pop(normalise(label), None)
    return by_id
