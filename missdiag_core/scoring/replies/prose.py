"""The answers in plain prose: which of its sentences answer, and which explain or decline."""

import re
from typing import NamedTuple

from missdiag_core.protocol.text import fold
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import Items
from missdiag_core.scoring.replies.layout import ASIDE
from missdiag_core.scoring.replies.offers import Offer, offers_in

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[SMD][tr])[.!?][\"”*)]{0,3}\s|[。！？\n]")
_TURN = re.compile(r";|，|\b(?:but|however|although|though|yet|because|so|whereas|while)\b", re.IGNORECASE)
_CONCLUDES = re.compile(
    r"\W*(?:(?:therefore|thus|hence|so|in (?:conclusion|summary|short)|conclusion)\b|因此|所以)", re.I
)
_REMARKS = re.compile(
    r"\W*(?:(?:please )?note\b|by the way|in contrast|for (?:context|reference)|here.s (?:why|how))", re.I
)
_ADDS = re.compile(r"\b(?:also|too|another|as well|additionally|in addition)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\bnot\b|n['’]t\b")
_RESTATED_SHARE = 0.6


class Sentence(NamedTuple):
    text: str
    offers: list[Offer]


def prose_answers(text: str, items: Items, stated_only: bool = False) -> list[str] | None:
    """The answers; none if the prose declines; None if it does neither.

    With `stated_only`, only a finished sentence that concludes, or that takes up the question, counts. Prose that was
    cut off is most often reasoning, whose names are steps on the way.
    """
    texts = _sentences(text, items)
    if stated_only:
        texts = [each for each in texts[:-1] if _CONCLUDES.match(each) or _restates(each, items.question)]
    sentences, declined = _with_offers(texts, items)
    if declined or stated_only:
        sentences = _keeping_firm(sentences)
    fresh = [
        Sentence(each.text, offers)
        for each in sentences
        if (offers := [offer for offer in each.offers if not items.in_question(offer.name)])
    ]
    if not fresh and (declined or stated_only):
        return None if stated_only else []
    # "Which is larger, Oslo or Bern?" can only be answered with one of its own names.
    offers = [
        offer for each in _answering(fresh or _keeping_firm(sentences) or sentences, items) for offer in each.offers
    ]
    return [offer.name for offer in [offer for offer in offers if offer.emphasised] or offers] or None


def emphasised_conclusion(text: str, items: Items) -> list[str]:
    """The names that the last line of `text` both emphasises and says something to be."""
    offers = offers_in(text.strip().rpartition("\n")[2], items)
    return [offer.name for offer in offers if offer.emphasised and offer.asserted and not items.in_question(offer.name)]


def _sentences(text: str, items: Items) -> list[str]:
    """The last is what follows the last full stop, and may be empty."""
    inside = {position for mention in items.names.mentions(text) for position in range(mention.start, mention.end - 1)}
    ends = [end.end() for end in _SENTENCE_END.finditer(text + " ") if end.start() not in inside]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def _with_offers(texts: list[str], items: Items) -> tuple[list[Sentence], bool]:
    """The sentences that offer a name, and whether any declines. Remarks on an answer already given are left out."""
    sentences: list[Sentence] = []
    declined = remarking = False
    for text in texts:
        remarking = remarking or bool(sentences and (ASIDE.match(text) or _REMARKS.match(text)))
        if remarking and not _CONCLUDES.match(text):
            continue
        offers: list[Offer] = []
        for clause in _TURN.split(text) if wording.declines(text) else [text]:
            if _declines(clause, items):
                declined = True
            else:
                offers += offers_in(clause, items)
        if offers:
            sentences.append(Sentence(text, offers))
    return sentences, declined


def _declines(clause: str, items: Items) -> bool:
    if wording.is_no_answer(bare := items.unwrap(clause)):
        return bare not in items.names
    # A song may be called "I Don't Know".
    return wording.declines(clause) and not any(wording.declines(each.text) for each in items.names.mentions(clause))


def _keeping_firm(sentences: list[Sentence]) -> list[Sentence]:
    firm = (Sentence(text, [each for each in offers if each.asserted or each.emphasised]) for text, offers in sentences)
    return [each for each in firm if each.offers]


def _answering(sentences: list[Sentence], items: Items) -> list[Sentence]:
    """The last that concludes; else those that take up the question, and those that add to them; else all."""
    if concluding := [each for each in sentences if _CONCLUDES.match(each.text)]:
        return concluding[-1:]
    direct: list[Sentence] = []
    for each in sentences:
        states = any(offer.asserted for offer in each.offers) and _restates(each.text, items.question)
        if states or (direct and _ADDS.search(each.text) and not _NEGATION.search(each.text)):
            direct.append(each)
    return direct or sentences


def _restates(sentence: str, question: str) -> bool:
    """Whether `sentence` has most of the question's words, and the one that says what is asked for.

    "The country that Kara is in is Togo" has most of those of "What is the capital of the country that Kara is in?".
    """
    # An answer need not repeat the "city" of "Which city".
    asked = _stems(re.sub(r"\b(?:which|what) (?!is |are |was |were )\w+", "", fold(question), count=1))
    said = set(_stems(fold(sentence)))
    return bool(asked) and asked[0] in said and len(said.intersection(asked)) >= _RESTATED_SHARE * len(set(asked))


def _stems(text: str) -> list[str]:
    return [word[:5] for word in re.findall(r"\w\w+", text) if word not in wording.COMMON]
