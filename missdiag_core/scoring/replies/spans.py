"""From the words that a model points to, to whole names. A model finds the place well, and its edges poorly."""

import re
from typing import NamedTuple

from missdiag_core.protocol.text import fold
from missdiag_core.protocol.values import value_of
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import Items
from missdiag_core.scoring.replies.names import Mention

_CAPITALISED = r"(?:[A-Z]\.|[A-ZÀ-ÖØ-ÞĀ-Ž\d](?:[\w&'’-]|[.,](?=\d))*)"
_PROPER = re.compile(rf"(?<![\w'’-]){_CAPITALISED}(?: (?:(?:of|de|del|van|von|the) ){{0,2}}{_CAPITALISED})*")
_JOINT = re.compile(
    r"[*\"”]*(?: ?\([^()]*\))?(?P<mark>,?[\"”]? (?:and|or|as well as|but also) |,[\"”]? |[、和与及])(?:the )?[*\"“]*"
)
_SEPARATOR = re.compile(
    r",?[\"”]? (?:and|or|as well as|but also) |,? (?:also |now )?known as |,[\"”]? |; | \| |[、，\n]"
)
_EXAMPLES_FOLLOW = re.compile(r"(?:\b(?:including|such as|namely|being)|:) (?:the |in )?[*\"“]*")
_INCLUDING = re.compile(r"\binclud(?:ing|es?|ed) |(?<=[a-z]s): ")
_STATES = re.compile(r"[*\"”]* (?:is|are|was|were|has|have|had|\w+ed)\b")
_ASKS_FOR_A_REGION = re.compile(r"\b(?:wh(?:ich|at)|and) (?:country|state|province|county|region|continent)\b", re.I)
_LINK = re.compile(r" (?:is|are|was|were) ")
_LEAD = re.compile(r"(?:(?:the|an?|in|at|on|from|to|by|as|for|both|either|also|not only) )+")
_ASIDE = re.compile(r" ?[(（][^()（）]*(?:[)）]|\Z)")
_LONGEST_ADDRESS = 3


class Span(NamedTuple):
    start: int
    end: int


def names_at(text: str, span: Span, items: Items) -> list[str]:
    """The answers at `span`, with the rest of the list that it is in. Each is a piece of `text`."""
    known = items.names.mentions(text)
    proper = (Mention(*found.span(), found[0]) for found in _PROPER.finditer(text))
    names = sorted([*known, *(each for each in proper if not any(_overlap(each, name) for name in known))])
    span = _whole_words(text, span, known)
    if wording.asks_how_many(items.question):
        numbers = (found for found in wording.NUMBER.finditer(text, 0, span.end) if not items.in_question(found[0]))
        # It may point at what is counted, which follows the number.
        if count := min(numbers, key=lambda found: abs(found.start() - span.start), default=None):
            return [count[0]]
    span = _examples(text, span, names, known) or span
    said = text[slice(*_whole_list(text, span, names))]
    if (link := _LINK.search(said)) and not any(name.text.count(link[0]) for name in known):
        # It has pointed at a whole statement, of which one side only repeats the question.
        subject, said = said[: link.start()], said[link.end() :]
        words = [word for word in subject.split() if word.lower() not in wording.COMMON]
        said = subject if words and not any(map(items.in_question, words)) else said
    parts = _parts(said, items)
    found = [name for part in parts for name in _names_in(part, items)]
    if _INCLUDING.search(text, max(0, span.start - 20), span.end):
        found += _rest_of_examples(text, span, known)
    elif len(parts) > 1 and not re.search(r"\b(?:and|or|as well as|but also)\b|[;|、和与及\n]", said):
        found = _one_place(said, found, items)
    return [name for name in found if not items.in_question(name)] or found[:1]


def _overlap(one: Mention | Span, other: Mention | Span) -> bool:
    return one.start < other.end and other.start < one.end


def _whole_words(text: str, span: Span, known: list[Mention]) -> Span:
    start, end = span
    if not wording.is_unspaced(text[start:end]):
        start -= len(re.findall(r"\A[\w-]*", text[max(0, start - 40) : start][::-1])[0]) * text[start].isalnum()
        end += len(re.findall(r"\A[\w+#-]*", text[end : end + 40])[0]) * text[end - 1].isalnum()
    touched = [each for each in known if _overlap(each, span)]
    return Span(min([start, *(each.start for each in touched)]), max([end, *(each.end for each in touched)]))


def _examples(text: str, span: Span, names: list[Mention], known: list[Mention]) -> Span | None:
    """For "several cities, including Oslo and Bern": the first of those that are named."""
    lead = _EXAMPLES_FOLLOW.search(text, span.start, span.end + 80)
    if not lead or "." in text[span.end : lead.start()]:
        return None
    first = next((Span(name.start, name.end) for name in names if name.start == lead.end()), None)
    general = Span(span.start, min(span.end, lead.start()))
    is_named = not text[slice(*general)].islower() or any(_overlap(general, each) for each in known)
    return None if is_named or not first else Span(first.start, max(first.end, span.end))


def _rest_of_examples(text: str, span: Span, known: list[Mention]) -> list[str]:
    """After "including" or a colon, each known name in the sentence is one more, unless it is a place or an owner."""
    found = []
    for name in (each for each in known if each.start >= span.end):
        if re.search(r"[a-z]{3}[.!?]\s|[;\n]", text[span.end : name.start]):
            break
        found += [] if re.search(r"\b(?:of|in|at|on|by|from|for|with) (?:the )?\Z", text[: name.start]) else [name.text]
    return found


def _whole_list(text: str, span: Span, names: list[Mention]) -> Span:
    """`span`, with the names that are joined to it by commas, "and" or "or"."""
    start, end = span
    is_number = text[start].isdigit()
    alike = [name for name in names if name.text[0].isdigit() == is_number]
    for name in (each for each in alike if each.start >= span.end):
        # In "it is Oslo, and Bern is far", Bern begins a statement of its own.
        if not (joint := _JOINT.fullmatch(text, end, name.start)) or (
            "," in joint[0] and _STATES.match(text, name.end)
        ):
            break
        end = name.end
    # And so does Oslo in "Unlike Bern, Oslo is the capital".
    for name in (each for each in reversed(alike) if each.end <= span.start):
        joint = _JOINT.fullmatch(text, name.end, start)
        is_subject = (start, end) == span and (name.start == 0 or _STATES.match(text, end))
        if not joint or name.text.lower() in wording.COMMON or (is_subject and joint["mark"] == ", "):
            break
        start = name.start
    return Span(start, end)


def _parts(said: str, items: Items) -> list[str]:
    """The items of a list, less what is said about them: "Ann, a nurse, and Bo"."""
    if said in items.names or value_of(fold(said)) is not None:
        return [said]
    whole: list[Mention | Span] = [
        *items.names.mentions(said),
        *(Span(*aside.span()) for aside in _ASIDE.finditer(said)),
    ]
    cuts = [cut for cut in _SEPARATOR.finditer(said) if not any(_overlap(Span(*cut.span()), each) for each in whole)]
    cuts = [cut for cut in cuts if not wording.goes_on_as_name(said[cut.end() :])]
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(said)]
    first, *others = (said[start:end].strip() for start, end in zip(starts, ends, strict=True))
    is_proper = not _LEAD.sub("", first, count=1)[:1].islower()
    return [first, *(each for each in others if not (is_proper and re.match(r"(?:an?|which|who|where) ", each)))]


def _names_in(part: str, items: Items) -> list[str]:
    """The known names in one item, if it only adds common words to them; else the item without its trimmings."""
    if (bare := items.unwrap(part.strip(" ,;:"))) in items.names:
        return [bare]
    head = _ASIDE.split(bare)[0] or bare
    head = head if "(" in head else head.removesuffix(")")
    head = head[lead.end() :] if (lead := _LEAD.match(head)) else head
    head = items.unwrap(head.strip(' *"“”,;:。'))
    head = head if re.search(r"\b[A-Z][a-z]?\.\Z", head) else head.rstrip(".")
    if head in items.names or items.names.has_value(head):
        return [head]
    if head.removesuffix("s") in items.names:
        return [head.removesuffix("s")]
    # In "Persian (Farsi)", either may be the name that the graph has.
    for where in (head, *(each for each in re.findall(r"[(（]([^()（）]*)", bare) if each in items.names)):
        mentions = [each for each in items.names.mentions(where) if not items.in_question(each.text)]
        if alone := [each.text for each in mentions if _stands_alone(where, each)]:
            return alone
    return [head] if any(map(str.isalnum, head)) else []


def _stands_alone(text: str, mention: Mention) -> bool:
    """Whether a known name is not just a part of another, as Guinea is of Papua New Guinea."""
    before, after = text[: mention.start], text[mention.end :]
    if mention.text[0].islower() or mention.text.isdigit():
        return not (after.startswith("-") or before.endswith("-"))
    owned = before.endswith((" of ", "-")) or after.startswith(("'s", "’s", "-"))
    return not (owned or re.search(r"\b(?!The |An? )[A-Z][\w.]* \Z", before) or re.match(r" (?:of )?[A-Z\d]", after))


def _one_place(said: str, found: list[str], items: Items) -> list[str]:
    """A few names with only commas between them are one place: "Salem, Oregon". A known name stands for it."""
    if len(found) > _LONGEST_ADDRESS or not all(name[0].isupper() for name in found):
        return found
    known = [name for name in found if name in items.names and not items.in_question(name)]
    if known[:1] == found[:1] and not _ASKS_FOR_A_REGION.search(items.question):
        return known[:1]
    return known or [said.strip(" ,.")]
