"""Which names count as which gold answer. Alignment and scoring share this, so they cannot disagree."""

from collections.abc import Mapping, Sequence

from missdiag_core.protocol.text import normalise


class Gold:
    """A question's distinct gold answers, with every name that counts as one of them."""

    def __init__(self, answers: Sequence[str], aliases: Mapping[str, Sequence[str]], labels: Mapping[str, str]) -> None:
        """`labels` gives the label of each node that has an id."""
        self._label_of_id = {normalise(node): label for node, label in labels.items()}
        # A text that is one node's label and another's id is read as the label.
        for label in labels.values():
            self._label_of_id.pop(normalise(label), None)
        other_names: dict[str, list[str]] = {}
        for answer, names in aliases.items():
            other_names.setdefault(self.key(answer), []).extend(self.key(name) for name in names)

        self.answers: list[str] = []
        keys: list[str] = []
        self._by_name: dict[str, list[int]] = {}
        # Answers that have aliases come first, so that an alias listed as an answer too is not counted twice.
        distinct = {self.key(answer): answer for answer in reversed(answers)}
        in_order = list(reversed(distinct))
        for key in sorted(in_order, key=lambda key: not other_names.get(key)):
            names = other_names.get(key, [])
            index = next((i for i in self._by_name.get(key, ()) if not names or keys[i] in names), len(keys))
            if index == len(keys):
                keys.append(key)
                self.answers.append(self.label(distinct[key]))
            for name in names:
                if index not in self._by_name.setdefault(name, []):
                    self._by_name[name].append(index)
        self._by_name |= {key: [index] for index, key in enumerate(keys)}
        self._by_name.pop("", None)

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
        return self._by_name.get(self.key(name), ())
