"""Prose: what of it is plain enough for a rule, and what a model is shown of the rest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

from missdiag_core.protocol.text import fold
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.asked import is_to_the_point, last_step, restates, stems
from missdiag_core.scoring.replies.items import Items
from missdiag_core.scoring.replies.spans import Span, names_at

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[SMDJ][tr])(?<!\bvs)[.!?][\"”*)]{0,3}\s|[。！？\n]")
_CLAUSE_END = re.compile(
    r"[;；，]|\s[-–—]\s|\b(?:but(?! also)|however|although|though|yet|because|since|so|whereas|while)\b"
    r"|(?:,| and)(?= not )|,? and (?=(?:it|I|there) )|, (?=(?:which|who|unlike) )"
    r"|\((?=not )|(?= rather than | instead of )",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not(?! only)|cannot|never|neither|nothing|none|absent|there is no|rather than|instead of|no longer)\b"
    r"|n['’]t\b|不是|并非|没有"
)
_ONLY_MENTIONS = re.compile(r"\b(?:mentions?|mentioned|describes?|(?:is|are) (?:only )?about)\b")
_DISCLAIMS = re.compile(
    r"\b(?:[Aa]s an AI|language model|real-time|up-to-date|cut-?off|since then|personal"
    r"|current (?:events|information))\b"
)
_PROPER = re.compile(r"(?<=\w )(?!I\b|AI\b)[A-Z\d]\w*")
_AS_OF = re.compile(r"\bAs of my [^,.]{0,60}, ")
_VENTURES = re.compile(
    r"\b(?:[Ii]t(?: is|['’]s| was| would be)|answer|believe|think|guess|likely|probably|memory|knowledge)\b"
)
_CONCLUDES = re.compile(r"\W*(?:(?:therefore|thus|hence|so|in (?:conclusion|short))\b|因此|所以)", re.IGNORECASE)
_CORRECTS = re.compile(r"\W*(?:actually|wait|correction)\b", re.IGNORECASE)
_SENTENCES_AT_EACH_END = 25
"""Of a longer reply, the middle is not read."""
_FILLER = wording.words(
    "the a an of is are was were it its s they in at and both answer answers based on according to given provided "
    "facts graph so"
)
_OPPOSITES = [
    (
        "larger|largest|bigger|biggest|greater|higher|highest|longer|longest|taller|tallest|heavier|more|most",
        "smaller|smallest|lower|lowest|shorter|shortest|lighter|fewer|fewest|less|least",
    ),
    (
        "older|oldest|earlier|earliest|first|before|elder",
        "younger|youngest|newer|newest|later|latest|last|after|recent(?:ly)?",
    ),
    ("closer|closest|nearer|nearest", "farther|farthest|further|furthest"),
    ("faster|fastest", "slower|slowest"),
]


class Passage(NamedTuple):
    """All that a model is given. It is the same whichever edges were removed, and has no mark of gold."""

    question: str
    text: str
    sentences: tuple[Span, ...]
    to_the_point: tuple[Span, ...]
    """The sentences that speak of what is asked for."""
    clauses: tuple[Span, ...]
    """Those that may hold an answer: they neither decline nor deny."""
    names: tuple[Span, ...]
    """The known names in it that the question lacks."""
    subjects: tuple[str, ...]
    """The known names in the question."""
    declines: bool
    """Whether some other clause says that something is not known."""
    last_step: str = ""
    """For a question of several hops: the last one, as a question of its own."""


@dataclass(frozen=True)
class Prose:
    """What is left for a model to read."""

    parts: tuple[tuple[Passage, ...], ...]
    """Each part gives its own answers, from the first of its passages that has any."""
    cut_off: bool
    items: Items = field(compare=False)

    def names(self, passage: Passage, spans: Sequence[Span]) -> list[str]:
        """The answers that a model means by these places."""
        return [name for span in spans for name in names_at(passage.text, span, self.items)]


def prose_in(texts: Sequence[str], items: Items, cut_off: bool) -> Prose | None:
    """None if there is nothing to read. Several `texts` are the items of a list."""
    parts = [_passages(text, items, cut_off and number == len(texts)) for number, text in enumerate(texts, start=1)]
    return Prose(tuple(filter(None, parts)), cut_off, items) if any(parts) else None


def _passages(text: str, items: Items, cut_off: bool) -> tuple[Passage, ...]:
    """Its last conclusion or correction, if it has one, and then all of it."""
    sentences = _sentences(_AS_OF.sub("", text), items)
    sentences[1:] = takewhile(lambda each: not wording.SUGGESTS.search(each), sentences[1:])
    if cut_off:
        # This is most often reasoning, whose names are steps on the way.
        sentences = [each for each in sentences[:-1] if _CONCLUDES.match(each) or restates(each, items)]
    sentences = [each for each in sentences if any(map(str.isalnum, each)) and not wording.is_courtesy(each.strip())]
    del sentences[_SENTENCES_AT_EACH_END:-_SENTENCES_AT_EACH_END]
    conclusion = [each for each in sentences[1:] if _CONCLUDES.match(each) or _CORRECTS.match(each)][-1:]
    passages = [_passage(each.strip(), items) for each in (*conclusion, "".join(sentences)) if each]
    return tuple(each for passage in passages for each in (*_at_the_last_step(passage, items), passage))


def _at_the_last_step(passage: Passage, items: Items) -> Iterator[Passage]:
    """A small model answers a question of several hops with the first. So it is asked the last one alone."""
    if not (step := last_step(passage.question)):
        return
    said = {each: passage.text[slice(*each)] for each in passage.clauses}
    clauses = [
        each
        for each in passage.clauses
        if any(start <= each.start < end for start, end in passage.to_the_point)
        # The chain leads away from the question's own names.
        and not any(f"{step[1]} {link} {name}" in said[each] for name in passage.subjects for link in ("of", "for"))
    ]
    if any(is_to_the_point(said[each], items) for each in clauses):
        ends = {each.end for each in clauses}
        rest = _passage("".join(("" if each.start in ends else "\n") + said[each] for each in clauses).strip(), items)
        yield rest._replace(last_step=step[0], declines=passage.declines)


def _passage(text: str, items: Items) -> Passage:
    mentions = items.names.mentions(text)
    # A song may be called "I Don't Know".
    letters = list(text)
    for mention in mentions:
        letters[mention.start : mention.end] = "X" * len(mention.text)
    nameless = "".join(letters)
    clauses = {span: nameless[slice(*span)] for span in _divided(nameless, _CLAUSE_END)}
    declining = {span for span, said in clauses.items() if _declines(said)}
    denying = {
        span for span, said in clauses.items() if _NEGATION.search(said) and not _NEGATION.search(items.question)
    }
    sentences = tuple(_divided(nameless))
    to_the_point = {span for span in (*sentences, *clauses) if is_to_the_point(text[slice(*span)], items)}
    declining |= {span for span, said in clauses.items() if span in to_the_point and re.match(r"\W*but no ", said)}
    # What a chat model says of itself in any reply is no refusal of this question.
    asides = [each for each in sentences if _DISCLAIMS.search(text, *each)]
    caveats = {span for span in declining - to_the_point if any(start <= span.start < end for start, end in asides)}
    # Nor is the remark in "It is Oslo, which is not in the facts".
    caveats |= {span for span in declining - to_the_point if re.match(r", (?:which (?:is|are) )?not ", clauses[span])}
    if declining:
        denying |= {span for span, said in clauses.items() if _ONLY_MENTIONS.search(said)}
    # "Kara is in Togo, but its capital is not given" has a step on the way, and no answer.
    steps = [span for span, said in clauses.items() if not (span in to_the_point or _VENTURES.search(said))]
    turns = {span.start for span in declining - caveats if re.match(r"but (?!th(?:is|at) )", clauses[span])}
    denying |= {span for span in steps if declining & to_the_point or span.end in turns}
    names = tuple(Span(each.start, each.end) for each in mentions if not items.in_question(each.text))
    offers_more = bool(names) or any(_PROPER.search(said) for span, said in clauses.items() if span not in declining)
    # To conclude with a refusal is to refuse.
    refuses = (last := max(clauses)) in declining and bool(_CONCLUDES.match(clauses[last]))
    return Passage(
        items.question,
        text,
        sentences,
        tuple(span for span in sentences if span in to_the_point),
        () if refuses else tuple(span for span in clauses if span not in declining | denying),
        names,
        tuple(each.text for each in items.names.mentions(items.question)),
        bool(declining - caveats) or (bool(caveats) and not offers_more),
    )


def _declines(clause: str) -> bool:
    """Whether it says what is not known, or denies something of the speaker or of the facts."""
    of_knowledge = _NEGATION.search(clause) and wording.speaks_of_knowing(clause)
    return bool(of_knowledge) or wording.declines(clause) or wording.is_no_answer(clause.strip())


def _divided(text: str, *clause_ends: re.Pattern[str]) -> Iterator[Span]:
    """Its sentences, or with `clause_ends` their parts."""
    ends = {found.end() for found in _SENTENCE_END.finditer(text)}
    ends |= {found.start() for pattern in clause_ends for found in pattern.finditer(text)}
    spans = (Span(*pair) for pair in pairwise(sorted({0, *ends, len(text)})))
    return (span for span in spans if any(map(str.isalnum, text[slice(*span)])))


def plain_answers(prose: Prose) -> list[str] | None:
    """The answers of prose that cannot be misread; None for any other.

    That is a refusal and nothing else, or one sentence that adds only known names to the question's own words.
    """
    whole = (next(each for each in passages if not each.last_step) for passages in prose.parts)
    found = [_plain(passage, prose.items) for passage in whole]
    return None if None in found else [name for names in found for name in names or ()]


def _plain(passage: Passage, items: Items) -> list[str] | None:
    text, names = passage.text, passage.names
    if passage.declines:
        others = (text[slice(*span)].strip(" ,，") for span in passage.clauses)
        proper = _PROPER.findall(text)
        return (
            [] if not names and all(map(wording.is_courtesy, others)) and all(map(items.in_question, proper)) else None
        )
    if wording.asks_yes_or_no(items.question) or wording.asks_how_many(items.question) or text.endswith(("?", "？")):
        return None
    if passage.clauses and (other := by_opposite(text[slice(*passage.clauses[0])], items)):
        return [other]
    if not names:
        return None
    before, after = fold(text[: names[0].start]), fold(text[names[-1].end :])
    # In "The language of Greece is Greek", a name in the middle only says what is meant.
    if stems(before) and stems(after):
        return None
    between = " ".join(text[one.end : other.start] for one, other in pairwise(names))
    asked = set(stems(fold(items.question)))
    is_plain = set(re.findall(r"\w+", between)) <= {"and"} and all(
        word in _FILLER or {*stems(word)} & asked for word in re.findall(r"\w+", f"{before} {after}")
    )
    return [text[slice(*name)] for name in names] if is_plain and "." not in between else None


def _sentences(text: str, items: Items) -> list[str]:
    """The last is what follows the last full stop, and may be empty."""
    inside = {position for mention in items.names.mentions(text) for position in range(mention.start, mention.end - 1)}
    ends = [end.end() for end in _SENTENCE_END.finditer(text + " ") if end.start() not in inside]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


# A comparison that is put the other way round: "Bern is smaller than Oslo", to "Which is larger?".


def by_opposite(clause: str, items: Items) -> str | None:
    """The answer, if `clause` is such a comparison of two names from the question. Small models take its subject."""
    compared = [each for each in items.names.mentions(clause) if items.in_question(each.text)]
    if len(compared) != 2:
        return None
    between = clause[compared[0].end : compared[1].start]
    for asked, opposite in (*_OPPOSITES, *(pair[::-1] for pair in _OPPOSITES)):
        is_asked = _has(asked, items.question) and not _has(opposite, items.question)
        if is_asked and _has(opposite, between) and _has("than|before|after", between) and not _has(asked, clause):
            return compared[1].text
    return None


def _has(words: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b(?! recent)", text))
