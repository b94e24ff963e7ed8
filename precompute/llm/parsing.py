"""Reading a model's reply. Nothing here executes it, and None always means that it could not be read."""

import json
import re
from collections.abc import Collection, Sequence

from missdiag_core.protocol.text import normalise

_THINKING = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)
_ANSWER_MARK = re.compile(r"\banswers?[\s*]{0,4}(?::|\b(?:is|are)\b:?)[\s*]*", re.IGNORECASE)
_BRACED = re.compile(r"\{([^{}]*)\}")
_VERDICT = re.compile(r"\W*(yes|no)\b[\s*}\].,:;!-]*", re.IGNORECASE)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_SCORE = re.compile(r"[\s\"'*(\[{}\]=:,-]*(?:score[\s:=]*)?(\d+(?:\.\d+)?|\.\d+)", re.IGNORECASE)
_ABSTENTIONS = ("unknown", "none", "null", "unanswerable", "no answer", "i don't know", "i do not know")


def parse_answers(reply: str, known: Collection[str] = (), cut_off: bool = False) -> list[str] | None:
    """The answers in a reply; an empty list if it declines. `known` holds the normal forms of the names shown.

    A known name is never split. A comma separates answers only if every part is a known name.
    """
    text = _THINKING.sub("", reply).strip()
    if normalise(text) in known:
        return [text]
    items = _from_json(text)
    if items is None:
        text = _answer_part(text)
        items = _from_json(text)
    if items is None:
        items = [item for line in text.splitlines() for item in split_names(line, known)]
        if cut_off and len(items) > 1 and normalise(items[-1]) not in known:
            items.pop()
        if not items:
            return None
    return [item for item in items if normalise(item) in known or normalise(item) not in ("", *_ABSTENTIONS)]


def _answer_part(text: str) -> str:
    if marks := list(_ANSWER_MARK.finditer(text)):
        text = text[marks[-1].end() :]
    spans = _BRACED.findall(text)
    if spans and normalise(spans[0]) in ("yes", "no"):
        # The first span of `{Yes} ... {Lima}` is a verdict on the evidence, not the answer.
        return "\n".join(spans[1:] or spans)
    if spans:
        return "\n".join(spans)
    # A lead-in that ends with a colon is not an answer, and neither is an explanation after a blank line.
    return re.sub(r"\A[^\n]*:\s*\n", "", text).partition("\n\n")[0]


def _from_json(text: str) -> list[str] | None:
    try:
        value = json.loads(re.sub(r"^```\w*|```$", "", text.strip()), parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        value = next(([found] for key, found in value.items() if key.lower() in ("answer", "answers")), None)
        value = value[0] if value and isinstance(value[0], list) else value
    if not isinstance(value, list):
        return None
    return [item.encode(errors="replace").decode().strip() for item in value if isinstance(item, str)]


def split_names(line: str, known: Collection[str]) -> list[str]:
    line = line.strip()
    if normalise(line) not in known:
        line = re.sub(r"^\*\*(.+)\*\*(\.?)$", r"\1\2", _BULLET.sub("", line))
    if normalise(line) not in known and line.startswith("[") and line.rstrip(".").endswith("]"):
        line = line.rstrip(".")[1:-1]
    pieces = re.split(r"([|;])", line)
    names: list[str] = []
    start = 0
    while start < len(pieces):
        # The longest run of pieces that is a known name stays together.
        ends = range(min(len(pieces), start + 9), start, -1)
        end = next(
            (end for end in ends if (end - start) % 2 and normalise("".join(pieces[start:end])) in known), start + 1
        )
        name = "".join(pieces[start:end]).strip()
        parts = re.split(r",\s+(?:and\s+)?|\s+and\s+", name)
        is_list = normalise(name) not in known and all(normalise(part) in known for part in parts)
        names += parts if is_list else [name]
        start = end + 1
    return [name for name in names if name]


def _mentions(text: str, options: Sequence[str]) -> list[tuple[int, int, str]]:
    """Where options occur as whole labels, longest first, so that `country of origin` is not also `country`."""
    found: list[tuple[int, int, str]] = []
    for option in sorted(filter(None, options), key=len, reverse=True):
        has_twin = sum(other.lower() == option.lower() for other in options) > 1
        for match in re.finditer(rf"(?<!\w){re.escape(option)}(?!\w)", text, 0 if has_twin else re.IGNORECASE):
            if all(match.end() <= start or end <= match.start() for start, end, _ in found):
                found.append((match.start(), match.end(), option))
    return sorted(found)


def parse_choices(reply: str, options: Sequence[str]) -> list[str] | None:
    text = _THINKING.sub("", reply)
    if chosen := list(dict.fromkeys(option for *_, option in _mentions(text, options))):
        return chosen
    return [] if normalise(text).strip("[] ") == "none" or text.strip() == "[]" else None


def parse_scores(reply: str, options: Sequence[str]) -> dict[str, float] | None:
    """Each option that is followed by a number, with that number."""
    text = _THINKING.sub("", reply)
    scores: dict[str, float] = {}
    for _, end, option in _mentions(text, options):
        if number := _SCORE.match(text, end):
            scores.setdefault(option, float(number[1]))
    return scores or None


def parse_verdict(reply: str) -> tuple[bool, str] | None:
    """A leading yes or no, and what follows it."""
    text = _THINKING.sub("", reply)
    verdict = _VERDICT.match(text)
    return (verdict[1].lower() == "yes", text[verdict.end() :].strip()) if verdict else None
