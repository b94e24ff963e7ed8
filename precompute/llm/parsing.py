"""Reading the replies that steer a pipeline. Nothing is executed, and None always means that it could not be read."""

import re

from missdiag_core.answers import ABSTAINED, ANSWERED, UNREADABLE
from missdiag_core.scoring.replies import Reading, ReplyReader, without_reasoning, wording
from missdiag_core.scoring.replies.items import BULLET
from precompute.llm.options import Options

_WORD = r"[\s*_#>{\[(\"'`-]{0,8}(?P<word>yes|no|true|false)\b"
_ALONE = r"[*_}\])\"'`]{0,4}(?:[ \t]*(?:[.,:;!(]|[-–—]\s|—|$)|(?<=[*}\]])|(?=\s+answers?\b))"
_LABEL = r"\b(?:answer|verdict|decision|conclusion|enough|sufficient|add)[*\"']{0,2}(?: is:?|[:?=])"
# In order of trust. Within each, the last counts, since what precedes it is reasoning.
_LEADING = re.compile(rf"\A{_WORD}(?:{_ALONE}|(?<=yes)|(?=\s+(?:because|the|it|as|since)\b))", re.I | re.MULTILINE)
_ON_ITS_LINE = re.compile(rf"^{_WORD}{_ALONE}", re.I | re.MULTILINE)
_LABELLED = re.compile(rf"{_LABEL}{_WORD}{_ALONE}", re.I | re.MULTILINE)
_IN_A_LINE = re.compile(
    rf"(?:[.!?:] |\b(?:so|thus|therefore|hence),? |(?=\{{|\*\*)){_WORD}{_ALONE}", re.I | re.MULTILINE
)
_SUFFICES = re.compile(r"\b(?:is|are) (?:\w+ly )?(?:enough|sufficient)\b|\bsuffices?\b", re.IGNORECASE)
_NONE_FIRST = re.compile(r"\W*(?:(?:answer|chosen|choice)\W+)?(?:none|neither|nothing)\b", re.IGNORECASE)

_NUMBER = r"(?P<number>\d{1,4}(?:\.\d+)?|\.\d+)(?:(?P<percent> ?%)|/(?P<scale>[1-9]\d{0,2}))?(?![\w]|\.\d)"
_SCORE_NEXT = re.compile(rf"(?:[ \t\"'*`(\[{{}}\])=:|>→–—-]|\((?:incoming|outgoing)\)){{1,12}}{_NUMBER}(?! [a-z]+s\b)")
_SCORE_LATER = re.compile(rf"(?:\bscored?(?: of| is)?|=)[\s\"'*:=]{{0,6}}{_NUMBER}", re.IGNORECASE)
_SCORE_FIRST = re.compile(rf"[\s*(\[]*{_NUMBER}[\s*)\]=:|–—-]+")
_ONLY_NUMBERS = re.compile(r"(?:scores?:)?[\d\s.,;|\[\]]+", re.IGNORECASE)


def skim(reader: ReplyReader, reply: str, cut_off: bool = False) -> Reading:
    """The reading that steers a search, and so needs no model. Of prose, it takes the names that are not ruled out."""
    reading = reader.read(reply, cut_off)
    if not reading.prose:
        return reading
    names: list[str] = []
    passages = [each[0] for each in reading.prose.parts]
    for passage in passages:
        # After a refusal, only what ends the reply can take it back.
        clauses = [each for each in passage.clauses if not passage.declines or each.end == len(passage.text)]
        spans = [name for name in passage.names if any(start <= name.start < end for start, end in clauses)]
        bold = [name for name in spans if passage.text.endswith("**", 0, name.start)]
        names += [passage.text[slice(*name)] for name in bold or spans]
    declines = any(passage.declines for passage in passages) and not cut_off
    return Reading(list(dict.fromkeys(names)), ANSWERED if names else ABSTAINED if declines else UNREADABLE)


def commits(reader: ReplyReader, reply: str) -> bool:
    """Whether `reply` sets an answer apart or states one, and does not merely mention names."""
    # Of prose that is cut off, only what concludes or takes up the question is read.
    return bool(reader.read(reply).answers or skim(reader, f"{reply}\n...", cut_off=True).answers)


def parse_verdict(reply: str, cut_off: bool = False) -> tuple[bool, str] | None:
    """A yes or a no that stands apart, wherever it is, and what follows it."""
    text = without_reasoning(reply)
    # Reasoning that was cut off says yes and no to questions of its own.
    for pattern in (_LEADING, _ON_ITS_LINE, _LABELLED, *(() if cut_off else (_IN_A_LINE,))):
        if found := list(pattern.finditer(text)):
            rest = text[found[-1].end("word") :]
            return found[-1]["word"].lower() in ("yes", "true"), re.sub(r"\A[*_}\])\"'`]*[\s.,:;!–—-]*", "", rest)
    return None


def parse_sufficiency(reply: str, cut_off: bool, reader: ReplyReader) -> tuple[bool, str] | None:
    """Whether the model finds that it knows enough, and the passage with its answers. To answer is to say yes."""
    if (verdict := parse_verdict(reply, cut_off)) is not None:
        # The answer may have come before the verdict.
        before = reply.rpartition("\n")[0]
        return (True, before) if verdict == (True, "") and commits(reader, before) else verdict
    state = skim(reader, reply, cut_off).state
    if state == ANSWERED and commits(reader, reply):
        return True, reply
    if state == ABSTAINED or (wording.declines(reply) and not cut_off):
        return False, ""
    return (True, reply) if _SUFFICES.search(reply) and not cut_off else None


def parse_choices(reply: str, cut_off: bool, options: Options) -> list[str] | None:
    """The options that a reply picks, in its order, and not those that it only discusses. Empty if it declines."""
    first = options.mentions(reply[:200])[:1]
    if (none := _NONE_FIRST.match(reply)) and not (first and first[0].start < none.end()):
        return []
    reading = skim(options.reader, reply, cut_off)
    chosen = [option for name in reading.answers for option in options.within(name)]
    return list(dict.fromkeys(chosen)) or ([] if reading.state == ABSTAINED else None)


def parse_scores(reply: str, cut_off: bool, options: Options) -> dict[str, float] | None:
    """Each option with the number given to it. Options that are picked with no numbers at all score alike."""
    if cut_off:
        # The last number may lack its decimals.
        reply = reply.rstrip("0123456789.")
    lines = [_without_bullet(line, options) for line in reply.split("\n")]
    text = "\n".join(lines)
    if scores := _scores_after(text, options) or _scores_before(lines, options):
        return scores
    if _ONLY_NUMBERS.fullmatch(text) and not options.mentions(text):
        numbers = [_value(number) for number in re.finditer(_NUMBER, text)]
        return dict(zip(options.all, numbers, strict=True)) if len(numbers) == len(options.all) else None
    chosen = None if cut_off else parse_choices(reply, False, options)
    return None if chosen is None else dict.fromkeys(chosen, 1.0)


def _without_bullet(line: str, options: Options) -> str:
    """A list's "2." is neither a score nor an option."""
    bullet = BULLET.match(line + " ")
    if not bullet or any(each.start == 0 and each.end > bullet.end() for each in options.mentions(line[:200])):
        return line
    return line[bullet.end() :]


def _scores_after(text: str, options: Options) -> dict[str, float]:
    scores: dict[str, float] = {}
    mentions = options.mentions(text)
    read_to = 0
    for mention, following in zip(mentions, [*(each.start for each in mentions[1:]), len(text)], strict=False):
        # Where options are numbers, a score can look like one.
        if mention.start < read_to:
            continue
        if number := _SCORE_NEXT.match(text, mention.end) or _SCORE_LATER.search(text, mention.end, following):
            scores.setdefault(mention.text, _value(number))
            read_to = number.end()
    return scores


def _scores_before(lines: list[str], options: Options) -> dict[str, float]:
    numbered = ((number, line[number.end() :]) for line in lines if (number := _SCORE_FIRST.match(line)))
    return {each.text: _value(number) for number, rest in numbered for each in options.mentions(rest)[:1]}


def _value(number: re.Match[str]) -> float:
    return float(number["number"]) / (100 if number["percent"] else int(number["scale"] or 1))
