"""The reader: which part of a reply gives its answers, and in what state the reply ends."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, UNREADABLE
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import BULLET, Items, without_bullet
from missdiag_core.scoring.replies.layout import ASIDE, Block, first_block, lines_of, sentences_listed
from missdiag_core.scoring.replies.marks import Marked, marked_passages
from missdiag_core.scoring.replies.names import Names, known_names
from missdiag_core.scoring.replies.prose import Prose, plain_answers, prose_in
from missdiag_core.scoring.replies.reasoning import repeats_itself, split_reasoning
from missdiag_core.scoring.replies.structured import keyed_answers, listed_answers

READER_VERSION = 3
"""Raise it when any reply would be read differently, by the rules or by the default models."""
DEFAULT_READER, NO_READER = "deepset/roberta-base-squad2", "no model"
"""What an answer says of who read its prose, unless that was a `--reader`."""

_FENCE = re.compile(r"```(?:[a-z]{0,12}[ \t]*(?=\n)|json)?")
_CITATION = re.compile(
    r" ?(?:\[(?:Data|Sources?|Ref\w*|Citations?): [^\[\]]*\]|【[^【】]*†[^【】]*】"
    r"|(?<=[\w.*] )(?:\[\^?\d{1,2}(?:, ?\d+)*\])+)"
)
_NEXT_QUESTION = re.compile(r"\n[ \t*]*(?:Question|Q|User|Human)\**:")
_VERDICT = re.compile(
    r"[\s*{\[\"]*(yes|no)[*}\]\"]*(?:\s*[,.:;!–—-][*\s]*|\s*\n\s*|(?<=[*}\]])\s+|\s*\Z| (?=it |they ))", re.IGNORECASE
)
_LATER_VERDICT = re.compile(
    r"(?:[,:.—] ?| so )\**(yes|no)\**(?:[,.:;!]| [–—-] |—|\Z)|\A(不是|是|否)的?[，。！]", re.IGNORECASE
)
_DOES_NOT_KNOW = re.compile(r"I (?:do not|don['’]t|cannot|can['’]t) (?:have|know|say|tell|find)|I have no ")
_NOT_A_NAME = re.compile(
    r"(?:\w+ed|\w+ly|drawn|taken|given|found|known|not|in|from|as|on|that|what|correct|right|wrong|true|clear|simple"
    r"|absent|missing|obvious|straightforward|consistent|below|above|unique|(?:any|all|each|either|both|one) of)\b"
)
_SINGLED_OUT = re.compile(r"\b(?:is|are|was|were):? \*\*([^*]+)\*\*\W*\Z")

Found = list[str] | Prose | None
"""Answers, of which none is an abstention; or prose that may hold some; or nothing."""


@dataclass(frozen=True)
class Reading:
    """What a reply was read as."""

    answers: list[str]
    """In the reply's order and spelling. Empty unless the state is `ANSWERED`."""
    state: str
    """`ANSWERED`, `ABSTAINED`, `UNREADABLE` or `CUT_OFF`."""
    prose: Prose | None = None
    """Set where it is unreadable only for want of a model, which `read_prose` then asks."""


def _as_plain_text(text: str) -> str:
    """Without what a terminal or an export adds: colour codes, NULs and spaces that do not break."""
    return re.sub(r"\x1b\[[\d;]*m|\x00", "", text).replace("\xa0", " ").replace("\u202f", " ")


class ReplyReader:
    """Reads the replies to one question, in the same way whichever edges were removed."""

    def __init__(self, question: str, names: Callable[[], Iterable[str]]) -> None:
        """`names` lists the names to know. It is called when the first reply is read."""
        self._names = Names(names)
        self._items = Items(self._names, question)
        self._is_polar = wording.asks_yes_or_no(question) and not re.search(
            r"(?<!yes)(?<!true) or |还是", question.lower()
        )

    @classmethod
    def of(cls, instance: Instance) -> Self:
        """The reader that knows the labels and aliases of the instance's complete graph."""
        return cls(instance.question, partial(known_names, instance))

    def read(self, text: str, cut_off: bool = False) -> Reading:
        """The answers in `text`. `cut_off` says that the token budget ended it, so its last name may be half of one."""
        visible, still_reasoning = split_reasoning(_as_plain_text(text))
        found = self._find(visible, cut_off and not still_reasoning)
        if isinstance(found, Prose):
            plain = plain_answers(found)
            if plain is None and not (still_reasoning or repeats_itself(visible)):
                return Reading([], UNREADABLE, found)
            found = plain if plain or not found.cut_off else None
        if found is None:
            # More tokens would not help a model that is repeating itself.
            too_short = still_reasoning or (cut_off and not repeats_itself(visible))
            return Reading([], CUT_OFF if too_short else UNREADABLE)
        answers = list(filter(self._items.is_answer, found))
        return Reading(list(dict.fromkeys(answers)), ANSWERED if answers else ABSTAINED)

    def _find(self, text: str, cut_off: bool) -> Found:
        if text in self._names:
            return [self._items.unwrap(text)]
        text = _CITATION.sub("", _FENCE.sub("\n", text.replace("\r\n", "\n"))).strip()
        # A model that goes on to set itself another question has finished with ours.
        if (another := _NEXT_QUESTION.search(text)) and (found := self._in_reply(text[: another.start()], False)):
            return found
        return self._in_reply(text, cut_off)

    def _in_reply(self, text: str, cut_off: bool) -> Found:
        if (data := keyed_answers(text)) is not None:
            return self._from_data(data)
        for passage in marked_passages(text, self._names):
            if (found := self._after_mark(passage, cut_off and not passage.closed)) is not None:
                return found if passage.sure else self._as_first_listed(found, text)
        return self._unmarked(text, cut_off)

    def _as_first_listed(self, found: Found, text: str) -> Found:
        """A closing remark that only shortens each item of a list does not replace it."""
        if not isinstance(found, list) or not (block := first_block(lines_of(text, self._items), self._items)):
            return found
        only_shortens = len(found) == len(block.names) and all(map(str.__contains__, block.names, found))
        return block.names if only_shortens and any(name in self._names for name in block.names) else found

    def _unmarked(self, text: str, cut_off: bool) -> Found:
        if (data := listed_answers(text)) is not None:
            return self._from_data(data)
        if (verdict := _VERDICT.match(text)) and not self._items.begins_with_name(text, verdict.end(1)):
            text = text[verdict.end() :]
            if not text or wording.asks_yes_or_no(self._items.question):
                # "No, I have no information on that" is no verdict.
                return [] if verdict[1].lower() == "no" and _DOES_NOT_KNOW.match(text) else [verdict[1]]
        lines = lines_of(text, self._items)
        if not (block := first_block(lines, self._items)) or not (names := self._whole_names(block, cut_off)):
            return self._as_prose(text, cut_off)
        rest = "\n".join(lines[block.end :])
        if self._is_polar and not all(name in self._names or name.lower() in ("true", "false") for name in names):
            prose = self._as_prose(text, cut_off)
            return names if " " not in names[0] and prose is None else prose
        counts = wording.asks_how_many(self._items.question) and wording.NUMBER.search(without_bullet(lines[0]))
        if counts and len(names) > 1 and not wording.NUMBER.match(names[0]):
            return prose_in(lines[:1], self._items, cut_off=False)
        if len(names) > 1 and all(self._items.in_question(name.partition(":")[0]) for name in names) and rest.strip():
            # It has listed the question's candidates, and goes on to choose.
            return prose_in([rest], self._items, cut_off) or names
        if all(name not in self._names and wording.is_no_answer(name) for name in names):
            # "Not in the facts. From memory, it is Oslo."
            goes_on = any(map(str.isalnum, text.partition(names[-1])[2]))
            return prose if goes_on and isinstance(prose := self._as_prose(text, cut_off), Prose) else names
        if rest.strip() and self._may_be_heading(lines[block.end - 1], names):
            return self._under_heading(names[0], rest, cut_off) or names
        return (len(names) > 1 and self._singled_out(rest)) or names

    def _as_prose(self, text: str, cut_off: bool) -> Found:
        if not self._is_polar:
            return prose_in([text], self._items, cut_off)
        if cut_off:
            # Reasoning says yes and no to questions of its own, and doubts what it goes on to find.
            return None
        # Prose answers a yes-or-no question only with one of those words, and not with the names in it.
        if verdict := _LATER_VERDICT.search(text):
            return [verdict[1] or verdict[2]]
        return [] if wording.declines(text) or wording.is_no_answer(text) else None

    def _may_be_heading(self, line: str, names: list[str]) -> bool:
        """Whether a line of its own is bold or wordy, and names no node that the question lacks."""
        name, *others = names
        is_new = name in self._names and not self._items.in_question(name)
        is_wordy = name[0].isupper() and bool(wording.plain_words(name))
        return not others and not is_new and (line.startswith("**") or is_wordy)

    def _under_heading(self, heading: str, text: str, cut_off: bool) -> Found:
        """What `text` gives, if that is plainly a known name, or if the heading only repeats the question."""
        # Marked as a heading, so that a list goes on under the next one.
        found = self._unmarked(f"# {heading}\n{text}" if BULLET.match(text) else text, cut_off)
        if all(self._items.in_question(word) or word.lower() in wording.COMMON for word in heading.split()):
            return found
        names = plain_answers(found) if isinstance(found, Prose) else found
        return names if names and any(name in self._names for name in names) else None

    def _singled_out(self, text: str) -> list[str]:
        """After a list of candidates: what the last line ends by saying, in bold, that something is."""
        found = _SINGLED_OUT.search(text.strip().rpartition("\n")[2])
        return [name for name in (found and self._items.of(found[1])) or () if not self._items.in_question(name)]

    def _after_mark(self, passage: Marked, cut_off: bool) -> Found:
        text = passage.text.strip()
        if text in self._names:
            return [self._items.unwrap(text)]
        if text.startswith(("[", "{")) and (data := listed_answers(text)) is not None:
            return self._from_data(data)
        if (verdict := _VERDICT.match(text)) and wording.asks_yes_or_no(self._items.question):
            return [verdict[1]]
        lines = lines_of(text, self._items)
        block = first_block(lines, self._items, at_once=True)
        if block and (names := self._whole_names(block, cut_off)):
            turn_of_speech = not passage.sure and names[0] not in self._names and _NOT_A_NAME.match(names[0])
            if not turn_of_speech or wording.is_no_answer(names[0]):
                return names
        if passage.announces and (sentences := sentences_listed(lines)):
            return prose_in(sentences, self._items, cut_off and text.endswith(sentences[-1]))
        if passage.sure:
            end = next((number for number, line in enumerate(lines) if number and ASIDE.match(line)), len(lines))
            return self._unmarked("\n".join(lines[:end]), cut_off and end == len(lines))
        return None

    def _from_data(self, strings: list[str]) -> Found:
        """A string in an array is one answer, but a lone one may be a sentence or hold several."""
        if len(strings) != 1 or strings[0] in self._names:
            return strings
        found = self._items.alone_in(strings[0])
        if found is None and (wording.is_sentence(strings[0]) or wording.declines(strings[0])):
            return prose_in(strings, self._items, cut_off=False) or strings
        return found if found and ("|" in strings[0] or all(name in self._names for name in found)) else strings

    def _whole_names(self, block: Block, cut_off: bool) -> list[str]:
        halved = cut_off and block.open_ended and block.names[-1] not in self._names
        return block.names[:-1] if halved else block.names
