"""The answers in plain prose: what it emphasises, or else the known names that it offers."""

import re
from typing import NamedTuple

from missdiag_core.protocol.text import fold
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import Items
from missdiag_core.scoring.replies.layout import ASIDE
from missdiag_core.scoring.replies.names import Mention

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[SMD][tr])[.!?][\"”*)]{0,3}\s|[。！？\n]")
_TURN = re.compile(r";|，|\b(?:but|however|although|though|yet|because|so|whereas|while)\b", re.IGNORECASE)
_CONCLUDES = re.compile(r"\W*(?:therefore|thus|hence|so|in (?:conclusion|summary|short)|conclusion|因此|所以)\b", re.I)
_REMARKS = re.compile(r"\W*(?:(?:please )?note\b|by the way|in contrast|for (?:context|reference)|if you)", re.I)
_EMPHASIS = re.compile(
    r"(?<![\w*])(\*{1,3}|__|`)(?![\s*])([^*`\n]{1,200}?)(?<![\s:])\1(?![A-Za-z*:])|(\*\*)([^*\n:]{1,200})\*\*(?!:)"
)
_LINK = r"(?:\b(?:is|are|was|were|be|say|guess|called|named)|['’]s|是|は):?"
_AFTER_LINK = re.compile(rf"{_LINK}(?: (?:\w+ly|likely|the|both|either|now|still))*[\s*\"“`]*\Z")
_BEFORE_LINK = re.compile(r"[*\"”`]* (?:is|are|was|were|would be|seems) (?:\w+ly )?(?:the|its|my|a|an)\b")
_JOINED = re.compile(r"[\s*\"“”`]*(?:,|,? ?(?:and|or|nor)|、|和)[\s*\"“”`]*")
_DENIED = re.compile(
    r"(?:\b(?:not|neither|nor|unlike|except|rather than|instead of)|n['’]t)(?: be| in| the)*[\s*\"]*\Z", re.I
)
_DENIES = re.compile(r"[*\"]* (?:is|are|was|were)(?: not|n['’]t| no longer)\b")
_OWNED = re.compile(r"\b(?:of|in|for|from|by|with|to|on|at)(?: the)?[\s*\"]*\Z")
_UNKNOWN_NAME = re.compile(rf"{_LINK} (?:\w+ly |the )?[\"“]?((?=[^\W_a-z])[^\n]{{1,200}})")
_WORD_BEFORE = re.compile(r"([A-Z][^\W\d_]+)[ -]\Z")
_WORD_AFTER = re.compile(r"[ -][A-Z][^\W\d_]+|[ -]\d+\b(?![.,]\d)")
_NEAR = 40


class Offer(NamedTuple):
    """A name in the prose, and how the prose treats it."""

    name: str
    sentence: int
    emphasised: bool
    asserted: bool
    """Whether it is what something "is"."""


def prose_answers(text: str, items: Items, cut_off: bool = False) -> list[str] | None:
    """The answers; none if the prose declines; None if it does neither."""
    known = items.names.mentions(text)
    sentences = _sentences(text, known)
    if cut_off:
        # Prose that was cut off is most often reasoning, whose names are steps on the way.
        sentences = [each for each in sentences[:-1] if _CONCLUDES.match(each) or _restates(each, items.question)]
    offers: list[Offer] = []
    declined = False
    for number, sentence in enumerate(sentences):
        if number and (ASIDE.match(sentence) or _REMARKS.match(sentence)) and offers:
            continue
        if wording.is_no_answer(bare := items.unwrap(sentence)) and bare not in items.names:
            declined = True
            continue
        for clause in _TURN.split(sentence) if wording.declines(sentence) else [sentence]:
            if wording.declines(clause) and not any(
                wording.declines(each.text) for each in items.names.mentions(clause)
            ):
                declined = True
            else:
                offers += _offers(clause, number, items)
    if declined or cut_off:
        offers = [offer for offer in offers if offer.asserted or offer.emphasised]
    fresh = [offer for offer in offers if not items.in_question(offer.name)]
    if not fresh and declined:
        return None if cut_off else []
    if not fresh and cut_off:
        return None
    # "Which is larger, Oslo or Bern?" can only be answered with one of its own names.
    offers = fresh or [offer for offer in offers if offer.asserted or offer.emphasised] or offers
    concluding = [offer.sentence for offer in offers if _CONCLUDES.match(sentences[offer.sentence])]
    offers = [offer for offer in offers if not concluding or offer.sentence == concluding[-1]]
    return [offer.name for offer in [offer for offer in offers if offer.emphasised] or offers] or None


def emphasised_conclusion(text: str, items: Items) -> list[str]:
    """The known names emphasised in the last line of `text`, where that line says what something is."""
    offers = _offers(text.strip().rpartition("\n")[2], 0, items)
    return [offer.name for offer in offers if offer.emphasised and offer.asserted and not items.in_question(offer.name)]


def _sentences(text: str, known: list[Mention]) -> list[str]:
    """The last is what follows the last full stop, and may be empty."""
    inside = {position for mention in known for position in range(mention.start, mention.end)}
    ends = [end.end() for end in _SENTENCE_END.finditer(text + " ") if end.start() not in inside]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def _restates(sentence: str, question: str) -> bool:
    asked = set(re.findall(r"\w+", fold(question))) - wording.COMMON
    return len(asked - set(re.findall(r"\w+", fold(sentence)))) <= len(asked) / 4


def _offers(clause: str, sentence: int, items: Items) -> list[Offer]:
    stressed = [
        Mention(*found.span(), name)
        for found in _EMPHASIS.finditer(clause)
        for name in items.of(found[2] or found[4]) or ()
        if name in items.names or (name.lower() not in wording.COMMON and not name.islower())
    ]
    covered = {position for mention in stressed for position in range(mention.start, mention.end)}
    plain = [_whole_name(clause, each) for each in items.names.mentions(clause) if each.start not in covered]
    if not stressed and all(items.in_question(each.text) for each in plain):
        plain += _recalled(clause, items)

    offers: list[tuple[Offer, bool]] = []
    end, asserted, denied = None, False, False
    for mention in sorted([*stressed, *plain], key=lambda each: each.start):
        before = clause[max(0, mention.start - _NEAR) : mention.start]
        # The names of "is Oslo, Bern and Riga" share their fate.
        if end is None or not (mention.start < end or _JOINED.fullmatch(clause, end, mention.start)):
            asserted, denied = bool(_AFTER_LINK.search(before)), bool(_DENIED.search(before))
        end = mention.end
        if not denied and not _DENIES.match(clause, end):
            owned = bool(_OWNED.search(before)) or clause.startswith(("'s", "’s"), end)
            subject = not owned and bool(_BEFORE_LINK.match(clause, end))
            offers.append((Offer(mention.text, sentence, mention.start in covered, asserted or subject), owned))
    # In "the capital of Norway is Oslo", Norway only says which capital is meant.
    if any(offer.asserted and not items.in_question(offer.name) for offer, _ in offers):
        return [offer for offer, owned in offers if offer.asserted or not owned]
    return [offer for offer, _ in offers]


def _whole_name(clause: str, mention: Mention) -> Mention:
    """A known word inside a longer proper name, as Guinea is in Papua New Guinea, stands for that longer name."""
    start, end, text = mention
    if " " in text or not text[0].isupper():
        return mention
    for _ in range(3):
        before = _WORD_BEFORE.search(clause, max(0, start - _NEAR), start)
        if before and before[1].lower() not in wording.COMMON:
            start = before.start()
        if after := _WORD_AFTER.match(clause, end):
            end = after.end()
    return Mention(start, end, clause[start:end])


def _recalled(clause: str, items: Items) -> list[Mention]:
    """The name that ends "... is Quito.", where the graph does not have it."""
    for found in _UNKNOWN_NAME.finditer(clause[-2 * 200 :]):
        names = items.of(found[1].strip().rstrip('."”。')) or []
        if names and not any(wording.plain_words(name) and not name[0].isdigit() for name in names):
            start = clause.rfind(found[1])
            return [Mention(start, start + len(found[1]), name) for name in names]
    return []
