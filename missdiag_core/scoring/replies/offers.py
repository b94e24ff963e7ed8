"""The names that one clause of prose puts forward, and how firmly."""

import re
from typing import NamedTuple

from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import Items
from missdiag_core.scoring.replies.names import Mention

_EMPHASIS = re.compile(
    r"\*\*(?![\s*])([^*\n]{1,200}?)(?<![\s:])\*\*(?!:)|(?<![\w*])(\*|__|`)(?![\s*])([^*`\n]{1,200}?)(?<![\s:])\2(?![\w*:])"
)
_LINK = r"(?:\b(?:is|are|was|were|be|say|guess|called|named)|\b[Ii]t['’]s|是|は):?"
_AFTER_LINK = re.compile(rf"{_LINK}(?: (?:\w+ly|the|both|either|now|still))*[\s*\"“`]*\Z")
_SUBJECT_LINK = r"[*\"”`]* (?:is|are|was|were|would be|seems) (?:\w+ly |both )?(?:the|its|my|a|an)\b"
_BEFORE_LINK = re.compile(_SUBJECT_LINK)
_JOINED = re.compile(r"[\s*\"“”`]*(?:,|,? ?(?:and|or|nor)|、|和)[\s*\"“”`]*")
_DENIED = re.compile(
    r"(?:\b(?:not|neither|nor|unlike|except|rather than|instead of)|n['’]t)(?: be| in| the)*[\s*\"]*\Z", re.IGNORECASE
)
_DENIES = re.compile(r"[*\"]* (?:is|are|was|were)(?: not|n['’]t| no longer)\b")
_OWNED = re.compile(r"\b(?:of|in|for|from|by|with|to|on|at)(?: the)?[\s*\"]*\Z")
_COMPLEMENT = re.compile(rf"{_LINK} (?:\w+ly |the )?[\"“]?(?=[^\W_a-z])")
_SUBJECT = re.compile(rf"\s*([^,:\n]{{1,80}}?){_SUBJECT_LINK}")
_WORD_BEFORE = re.compile(r"([A-Z][^\W\d_]+)[ -]\Z")
_WORD_AFTER = re.compile(r"[ -][A-Z][^\W\d_]+|[ -]\d+\b(?![.,]\d)")
_NEAR = 40
_LONGEST_ENDING = 400


class Offer(NamedTuple):
    name: str
    emphasised: bool
    asserted: bool
    """Whether the clause says that something is it, or that it is something."""


def offers_in(clause: str, items: Items) -> list[Offer]:
    """The names in `clause`, in order, without those that it denies."""
    stressed = _emphasised(clause, items)
    covered = {position for mention in stressed for position in range(mention.start, mention.end)}
    plain = [_whole_name(clause, each) for each in items.names.mentions(clause) if each.start not in covered]
    recalled = [] if stressed else _recalled(clause, items, all(items.in_question(each.text) for each in plain))
    plain = [each for each in plain if not any(other.start <= each.start < other.end for other in recalled[:1])]

    offers: list[Offer] = []
    for run in _runs(clause, sorted([*stressed, *plain, *recalled], key=lambda each: each.start)):
        before, end = clause[max(0, run[0].start - _NEAR) : run[0].start], run[-1].end
        if _DENIED.search(before) or _DENIES.match(clause, end):
            continue
        is_subject = not _OWNED.search(before) and bool(_BEFORE_LINK.match(clause, end))
        asserted = is_subject or (bool(_AFTER_LINK.search(before)) and not clause.startswith(("'s", "’s"), end))
        offers += [Offer(each.text, each.start in covered, asserted) for each in run]
    # In "the capital of Norway is Oslo, which is near Sweden", the other names only say what is meant.
    if any(offer.asserted and not items.in_question(offer.name) for offer in offers):
        return [offer for offer in offers if offer.asserted]
    return offers


def _runs(clause: str, mentions: list[Mention]) -> list[list[Mention]]:
    """The names of "Oslo, Bern and Riga" share their fate."""
    runs: list[list[Mention]] = []
    for mention in mentions:
        end = runs[-1][-1].end if runs else 0
        # In "Unlike Bern, Oslo is the capital", Oslo begins a statement of its own.
        begins_anew = mention.start == end + len(", ") and _BEFORE_LINK.match(clause, mention.end)
        if runs and (mention.start < end or (_JOINED.fullmatch(clause, end, mention.start) and not begins_anew)):
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return runs


def _emphasised(clause: str, items: Items) -> list[Mention]:
    return [
        Mention(*found.span(), name)
        for found in _EMPHASIS.finditer(clause)
        for name in items.of(found[1] or found[3]) or ()
        if name in items.names or (name.lower() not in wording.COMMON and not name.islower())
    ]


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


def _recalled(clause: str, items: Items, nothing_known: bool) -> list[Mention]:
    """Names that the graph lacks, where the clause ends "... is Riga" or begins "Riga is the ..."."""
    for link in _COMPLEMENT.finditer(clause, max(0, len(clause) - _LONGEST_ENDING)):
        names = items.of(clause[link.end() :].strip().rstrip('."”。')) or []
        known = [name in items.names for name in names]
        if names and not all(known) and (nothing_known or any(known)) and all(map(_is_proper, names)):
            return [Mention(link.end(), len(clause), name) for name in names]
    if nothing_known and (subject := _SUBJECT.match(clause)):
        name = subject[1]
        if _is_proper(name) and name.lower() not in wording.COMMON and not items.in_question(name):
            return [Mention(*subject.span(1), name)]
    return []


def _is_proper(name: str) -> bool:
    return name[0].isdigit() or not (name[0].islower() or wording.plain_words(name))
