"""The places where a reply says that its answer follows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from missdiag_core.scoring.replies.names import Names

_ENCLOSED = re.compile(
    r"<(?:final[_-])?answers?(?:[_-]list)?>(?P<tagged>[^<]*)(?:</|\Z)|\\boxed\{(?P<boxed>(?:[^{}]|\{[^{}]*\}){0,2000})\}"
    r"|\bFinish\[(?P<finished>[^\n]{0,2000})\]",
    re.IGNORECASE,
)
_FINAL = r"(?:final|correct|best|actual|short|direct|most likely)"
_LABEL = re.compile(
    rf"(?:^[ \t>#*_•-]{{0,8}}(?:\d\.\s)?|(?<=[.,:;!?}}] )|(?<=\byes )|(?<=\bis )|(?=final))[*_']{{0,2}}"
    rf"(?:(?:the|my) )?(?P<final>{_FINAL} |最终)?"
    r"(?:answers?|ans|response(?=:)|答案|答え|정답|respuesta|réponse|antwort)"
    r"(?: ?\([^()\n]{1,30}\)| \d{1,2})?[*_']{0,2}"
    r"(?: ?[:：=]|\s[-–—]\s|是[:：]?|[ \t]*$)(?:[*_]{2}(?=\s|$)|')?",
    re.IGNORECASE | re.MULTILINE,
)
_PHRASE = re.compile(
    rf"(?P<pointer>\b(?:this|these|that|those) )?\b(?P<final>{_FINAL} )?answers?(?:\(s\))?"
    r"(?: (?:to|for) (?:[^\n\"“.]{0,40}[\"“][^\n\"”]{1,400}[\"”],?|(?:the|this|your) \w+)| here| therefore| then)?"
    r"[*_]{0,2} (?:is|are|would be|should be|must be|(?:seems|appears) to be)\b[ \t]?:?(?:[*_]{2}(?=\s))?",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"\banswers?\b[^\n]{0,400}[:：][*_]{0,2}[ \t]*$", re.IGNORECASE | re.MULTILINE)
_GROUNDS = re.compile(
    r"\b(?:to|at|for|supports?|supporting|behind) (?:this|that|these|the|my) answers?\b|\bto answer\b", re.I
)
_BRACED = re.compile(r"(?<![\\\w])\{([^{}\n\"]{1,300})\}")
_TRIES = 6


class Marked(NamedTuple):
    text: str
    """From the mark on. The answer is at its start."""
    sure: bool
    """Whether the mark cannot be a turn of speech, as it is in "the answer is based on"."""
    closed: bool = False
    """Whether `text` is the answer and nothing else."""
    announces: bool = False
    """Whether the mark is a line that leads in to the answers."""


def marked_passages(text: str, names: Names) -> Iterator[Marked]:
    """What follows each mark, the mark to be trusted most first."""
    enclosed = [found[found.lastgroup or 0] for found in _ENCLOSED.finditer(text)]
    if enclosed:
        several = text.count("\\boxed", text.rfind("\n", 0, text.rfind("\\boxed")) + 1)
        latex = re.sub(r"\\(?:text\w*|math\w+)\{([^{}]*)\}", r"\1", "\n".join(enclosed[-max(1, several) :]))
        yield Marked(re.sub(r"\\([ &%_#$])", r"\1", latex), sure=True, closed=text.count("<answer") <= text.count("</"))

    labels, phrases = list(_LABEL.finditer(text)), list(_PHRASE.finditer(text))
    if labels or phrases:
        # A title may have a mark in it.
        titles = {at for name in names.mentions(text) if " " in name.text for at in range(name.start, name.end - 1)}
        labels, phrases = ([mark for mark in marks if mark.end() - 2 not in titles] for marks in (labels, phrases))
    for mark in sorted((each for each in labels + phrases if each["final"]), key=lambda each: -each.end())[:_TRIES]:
        yield Marked(text[mark.end() :], sure=mark.re is _LABEL)
    if labels:
        yield Marked(_after_last_run(text, labels), sure=True)
        yield Marked(text[labels[0].end() :], sure=True)

    # A list that is announced as the answer outweighs the closing remark that repeats or garbles it.
    for lead_in in list(_LEAD_IN.finditer(text))[:_TRIES]:
        if not _GROUNDS.search(text[max(0, lead_in.start() - 20) : lead_in.start() + 8]):
            yield Marked(text[lead_in.end() :], sure=False, announces=True)

    spans = _BRACED.findall(text)
    if len(spans) > 1 and spans[0].strip().lower() in ("yes", "no"):
        # The first span of "{Yes} ... {Oslo}" is a verdict on the evidence.
        del spans[0]
    if spans and (len(spans) > 1 or spans[0].strip().lower() not in ("yes", "no")):
        # A span may hold a line break other than \n, and is then on no one line.
        last_line = next((line for line in reversed(text.splitlines()) if _BRACED.search(line)), text)
        yield Marked("\n".join(spans[-len(_BRACED.findall(last_line)) :]), sure=False, closed=True)

    for phrase in reversed(phrases[-_TRIES:]):
        if not phrase["pointer"]:
            yield Marked(text[phrase.end() :], sure=False)


def _after_last_run(text: str, labels: list[re.Match[str]]) -> str:
    """A later label corrects an earlier one, but labels on adjacent lines give one answer each."""
    lines = [text[labels[-1].end() :]]
    for earlier, later in zip(labels[-2::-1], labels[::-1], strict=False):
        between = text[earlier.end() : later.start()]
        if not between.endswith("\n") or "\n" in between.strip():
            break
        lines.append(between.strip())
    return "\n".join(reversed(lines))
