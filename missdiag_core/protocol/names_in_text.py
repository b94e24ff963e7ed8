"""Finding entities' names in text: in relations that are descriptions or keywords, and in the questions on them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from missdiag_core.protocol.descriptions import is_description
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import MARKS, UNSPACED, fold, normalise
from missdiag_core.protocol.values import is_quantity

Key = tuple[str, ...]
"""A name's words, folded. Its spellings differ in case, accents and punctuation, and share this."""

_VERDICTS = ("yes", "no", "true", "false")
# In a script without spaces, each letter counts as a word.
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{MARKS}])+(?:\+\+|#)?")
_BEFORE_SENTENCE = re.compile(r"""[.!?;:。"“]""")
_LIST_MARK = re.compile("[,;，；、]")
_GRAMMAR = """a about after all also an and any are as at be before but by can da de der di do does for from had has
have he her his how i if in into is it its la le may me more my new no not of on one or our out over she so than that
the their them then there these they this to under up us van von was we were what when where which who whom whose why
will with you january february march april june july august september october november december"""
_PLAIN_WORDS = frozenset(_GRAMMAR.split())
"""These stand in every text, so that a node called IT or WHO gives no reason to take them for names."""
_MOST_WORDS, _LONGEST_ENDING, _SHORTEST_STEM = 5, 4, 4
_folded = lru_cache(maxsize=2**16)(fold)


def names_nothing(normal: str) -> bool:
    """Numbers, dates, yes and no name no entity."""
    return not normal or normal in _VERDICTS or is_quantity(fold(normal))


class Word(NamedTuple):
    start: int
    end: int
    written: str
    folded: str
    opens_sentence: bool

    @property
    def has_capital(self) -> bool:
        return self.written != self.written.lower()

    @property
    def stands_out(self) -> bool:
        """Whether it has a capital that no word would have in its place."""
        rest = self.written[self.opens_sentence :]
        return rest != rest.lower()


class Mention(NamedTuple):
    start: int
    end: int
    name: str
    form: Callable[[str], str] = str
    """Makes of the name's mask what was written of the name: all of it, one word or the initials."""


class Names:
    """Some names, by their words."""

    def __init__(self, names: Iterable[str]) -> None:
        self.spellings: dict[Key, list[str]] = {}
        self.lengths: defaultdict[str, set[int]] = defaultdict(set)
        """The numbers of words of the names that begin with a word."""
        self.owners: defaultdict[str, set[Key]] = defaultdict(set)
        """The names that a word is part of."""
        for name in sorted(set(names)):
            if not (key := _key(name)):
                continue
            for each in (key, key[1:]) if key[0] == "the" and len(key) > 2 else (key,):
                self.spellings.setdefault(each, []).append(name)
                self.lengths[each[0]].add(len(each))
            for word in key if len(key) <= _MOST_WORDS else ():
                self.owners[word].add(key)


class KnownNames:
    """All the names of a data set and its graphs, and what its relations' texts show. Add everything before asking."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self.ends: dict[str, Collection[str]] = {}
        """For each relation's text that may hold names: the ends that all its edges have."""

    def add(self, edges: Iterable[Edge], labels: Mapping[str, str], other_names: Iterable[str] = ()) -> None:
        label = labels.get
        self._names.update(label(name, name) for name in other_names)
        for head, relation, tail in edges:
            ends = label(head, head), label(tail, tail)
            self._names.update(ends)
            text = label(relation, relation)
            if text not in self.ends:
                # A relation with an id is a term of some schema, such as "Library of Congress authority ID".
                is_term = relation in labels and not text.endswith((".", "。"))
                if not (is_term or _is_identifier(text)):
                    self.ends[text] = ends
            elif shared := self.ends[text]:
                self.ends[text] = tuple(end for end in shared if end in ends)

    @cached_property
    def in_relations(self) -> bool:
        """Whether any relation holds a name."""
        finder = Finder(self, ())
        return any(finder.in_relation(text) or finder.lists_a_name(text) for text in self.ends)

    @cached_property
    def names(self) -> Names:
        return Names(self._names)

    @cached_property
    def descriptions(self) -> set[str]:
        return {text for text, ends in self.ends.items() if is_description(text, *[*ends, "", ""][:2])}

    @cached_property
    def ordinary(self) -> set[str]:
        """The words that relations write in lower case, and at least as often as with a capital that stands out."""
        lower: Counter[str] = Counter()
        named: Counter[str] = Counter()
        for text in self.ends:
            # A description with no capitals does not tell names from other words.
            for word in _words(text) if text not in self.descriptions or not text.islower() else ():
                lower[word.folded] += word.written.islower()
                named[word.folded] += word.stands_out
        return {word for word, times in lower.items() if times >= max(1, named[word])} | _PLAIN_WORDS


class Finder:
    """Finds the names in the texts of one instance. `own` are its nodes' labels, its gold answers and their aliases."""

    def __init__(self, known: KnownNames, own: Iterable[str]) -> None:
        self._known, self._own = known, Names(own)

    def in_relation(self, text: str, ends: Iterable[str] = ()) -> list[Mention]:
        """In order. Positions count in the NFC form of `text`."""
        if text not in self._known.ends:
            return []
        is_prose, shared = text in self._known.descriptions, self._known.ends[text]
        text = unicodedata.normalize("NFC", text)
        if is_prose:
            return self._in_prose(text, Names([*shared, *ends]), {})
        return self._in_phrase(text, Names(shared))

    def in_question(self, question: str, sources: Iterable[str], relations: Iterable[str]) -> list[Mention]:
        """Where the question repeats one of `relations`, which stay as they are, it names nothing but a source."""
        return self._in_prose(question, Names(sources), Names(relations).spellings)

    def lists_a_name(self, text: str) -> bool:
        """Whether `text` is a list of keywords, of which one is a name too."""
        return bool(_LIST_MARK.search(text)) and any(self._whole(text, _words(text), Names(()), lambda *_: True))

    def _in_prose(self, text: str, ends: Names, kept: Collection[Key]) -> list[Mention]:
        words, ordinary = _words(text), self._known.ordinary

        def is_name(run: Sequence[Word], key: Key) -> bool:
            if len(key) == 1 and (key[0] in _PLAIN_WORDS or len(key[0]) == 1):
                is_near = key in ends.spellings or key in self._own.spellings
                return len(key[0]) > 1 and (run[0].written.isupper() or (is_near and run[0].stands_out))
            if key in ends.spellings or key in self._own.spellings:
                return True
            # "Harbour" may be a node of the big graph. Where it is none here, masking the word only hinders reading.
            return any(word.stands_out for word in run) or not ordinary.issuperset(key)

        found = list(self._whole(text, words, ends, is_name, kept))
        # A text names its ends. So if one is called Will, and is not found yet, that is who "Will" is.
        for key in ends.spellings.keys() - {_key(mention.name) for mention in found}:
            name, alike = ends.spellings[key][0], (word for word in _outside(words, found) if (word.folded,) == key)
            found += [Mention(word.start, word.end, name) for word in alike if word.has_capital or word.written == name]
        near = Names([*(names[0] for names in ends.spellings.values()), *(each.name for each in found)])
        found += filter(None, (self._part(word, near, anywhere=True) for word in _outside(words, found)))
        return _in_order(mention for mention in found if mention.name)

    def _in_phrase(self, text: str, ends: Names) -> list[Mention]:
        """A short relation is mostly a term, such as `capital` or `Date of Birth`, whatever the nodes are called."""
        words, is_list = _words(text), bool(_LIST_MARK.search(text))
        capitals_tell = is_list or any(word.written.islower() and word.folded not in _PLAIN_WORDS for word in words)

        def is_name(run: Sequence[Word], key: Key) -> bool:
            if _PLAIN_WORDS.issuperset(key) or len("".join(key)) == 1:
                return False
            if len(run) == len(words):
                return key in ends.spellings and run[0].has_capital
            # A term also stands on edges that do not touch the node of its name.
            if key in ends.spellings and (is_list or not ends.spellings[key][0].islower()):
                return True
            return capitals_tell and any(word.has_capital if is_list else word.stands_out for word in run)

        if not (capitals_tell and not text.islower()) and ends.lengths.keys().isdisjoint(w.folded for w in words):
            return []
        found = list(self._whole(text, words, ends, is_name))
        if capitals_tell:
            found += filter(None, (self._part(word, ends, anywhere=False) for word in _outside(words, found)))
        return _in_order(found)

    def _whole(
        self,
        text: str,
        words: Sequence[Word],
        ends: Names,
        is_name: Callable[[Sequence[Word], Key], bool],
        kept: Collection[Key] = (),
    ) -> Iterator[Mention]:
        """The whole names that `is_name` accepts, the longest first. A phrase of `kept` comes with an empty name."""
        scopes, folded, at = (ends, self._own, self._known.names), tuple(word.folded for word in words), 0
        while at < len(words):
            lengths = {length for scope in scopes for length in scope.lengths.get(folded[at], ())}
            lengths.update(len(key) for key in kept if key[0] == folded[at])
            for length in sorted((each for each in lengths if at + each <= len(words)), reverse=True):
                key, run = folded[at : at + length], words[at : at + length]
                start, end = run[0].start, run[-1].end
                names = next((scope.spellings[key] for scope in scopes if key in scope.spellings), None)
                if key in kept and key not in ends.spellings:
                    yield Mention(start, end, "")
                elif names and is_name(run, key):
                    end += "(" in text[start:end] and text.startswith(")", end)
                    written = normalise(text[start:end])
                    yield Mention(start, end, min(names, key=lambda name: normalise(name) != written))
                else:
                    continue
                at += length - 1
                break
            at += 1

    def _part(self, word: Word, near: Names, anywhere: bool) -> Mention | None:
        """A capitalised word as a part of a name, as its initials, or as a name with an ending, such as Chilean."""
        if not word.has_capital or word.folded in _PLAIN_WORDS or len(word.folded) == 1 or not _key(word.written):
            return None
        if word.written.isupper():
            for key, names in near.spellings.items():
                if word.folded == "".join(each[0] for each in key if each not in _PLAIN_WORDS):
                    return Mention(word.start, word.end, names[0], _initials)
        is_ordinary = word.folded in self._known.ordinary
        if is_ordinary and not word.stands_out:
            return None
        scopes = [near, self._own, self._known.names] if anywhere and not is_ordinary else [near]
        for cut in range(1 if is_ordinary else _LONGEST_ENDING + 1):
            stem = _folded(word.written[: len(word.written) - cut])
            if cut and (len(stem) < _SHORTEST_STEM - (word.folded[-cut:] == "s") or stem in self._known.ordinary):
                break
            for scope in scopes:
                if (stem,) in scope.spellings:
                    return Mention(word.start, word.end - cut, scope.spellings[(stem,)][0])
                # The Roes are Ana Roe's family, but Marketing has nothing to do with Mark Roe.
                if (owners := scope.owners.get(stem)) and (not cut or word.folded == f"{stem}s"):
                    return _part_of(scope, owners, stem, word.start, word.end - cut)
        return None


def _part_of(scope: Names, owners: Collection[Key], word: str, start: int, end: int) -> Mention:
    """A first or last name gets that word of its owner's mask. Any other, or one that is shared, gets its own."""
    if len(owners) == 1:
        (key,) = owners
        if word in (key[key[0] == "the"], key[-1]):
            return Mention(start, end, scope.spellings[key][0], _last_word if word == key[-1] else _first_word)
    return Mention(start, end, word, _first_word)


def _first_word(mask: str) -> str:
    return mask.split()[0]


def _last_word(mask: str) -> str:
    return mask.split()[-1]


def _initials(mask: str) -> str:
    return "".join(word[0] for word in mask.split())


@lru_cache(maxsize=2**13)
def _words(text: str) -> Sequence[Word]:
    words: list[Word] = []
    for match in _WORD.finditer(text):
        opens = not words or bool(_BEFORE_SENTENCE.search(text, words[-1].end, match.start()))
        words.append(Word(match.start(), match.end(), match[0], _folded(match[0]), opens))
    return words


@lru_cache(maxsize=2**16)
def _key(name: str) -> Key:
    """Empty for what names nothing."""
    if names_nothing(normalise(name)):
        return ()
    return tuple(map(_folded, _WORD.findall(unicodedata.normalize("NFC", name))))


def _is_identifier(text: str) -> bool:
    """Such as `film.film.country`, or an address."""
    return text.isascii() and not re.search(r"[\s,;]", text) and bool(re.search(r"\w[./:]+\w", text))


def _outside(words: Iterable[Word], mentions: Sequence[Mention]) -> list[Word]:
    covered = {position for each in mentions for position in range(each.start, each.end)}
    return [word for word in words if word.start not in covered]


def _in_order(mentions: Iterable[Mention]) -> list[Mention]:
    return sorted(mentions, key=lambda mention: mention.start)
