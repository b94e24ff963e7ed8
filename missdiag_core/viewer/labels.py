"""Names short enough to draw, which keep the part that tells them from the others in the same drawing."""

import re
from collections import Counter
from collections.abc import Iterable
from os.path import commonprefix
from unicodedata import combining, east_asian_width

NODE_COLUMNS, RELATION_COLUMNS = 54, 36
_PLAIN_PATH_COLUMNS = 18
_SEGMENT = re.compile(r"(?<=[./#])(?=[^./#])|(?<=__)(?=[^_])")


def short_names(names: Iterable[str], columns: int, paths: bool = False) -> dict[str, str]:
    """A different short form for each different name, of about `columns` at most. A wide character takes two.

    A URL keeps its last parts. With `paths`, so does a name such as `film.film.directed_by`.
    """
    tidy = {name: " ".join(name.split()) or "(empty)" for name in names}
    texts = list(dict.fromkeys(tidy.values()))
    ends = [_path_end(text, texts) if _is_path(text, paths) else text for text in texts]
    short = {text: _abridged(end, ends, columns) for text, end in zip(texts, ends, strict=True)}
    totals, seen = Counter(short[text] for text in tidy.values()), Counter[str]()
    numbered = {}
    for name, text in tidy.items():
        seen[form := short[text]] += 1
        numbered[name] = form if totals[form] == 1 else f"{form} ({seen[form]})"
    return numbered


def _columns(text: str) -> int:
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _is_path(text: str, paths: bool) -> bool:
    is_dotted = paths and len(text) > _PLAIN_PATH_COLUMNS and len(_SEGMENT.findall(text)) > 1
    return " " not in text and ("://" in text or is_dotted)


def _path_end(text: str, others: list[str]) -> str:
    """The fewest last parts that no other name ends with."""
    parts = _SEGMENT.split(text)
    rivals = [_SEGMENT.split(other) for other in others if other != text]
    for kept in range(1, len(parts)):
        if all(rival[-kept:] != parts[-kept:] for rival in rivals):
            return "…" + "".join(parts[-kept:])
    return text


def _abridged(text: str, others: list[str], columns: int) -> str:
    """The beginning, and then the end, unless what sets the name apart lies between them."""
    if _columns(text[: 4 * columns]) <= columns and len(text) <= 4 * columns:
        return text
    head = _start(text, columns // 2)
    rest = _start(text[::-1], columns - _columns(head) - 1)[::-1]
    differs = max((len(commonprefix([text, other])) for other in others if other != text), default=0)  # noqa: RUF071
    if len(head) <= differs < len(text) - len(rest):
        word = max(differs - 8, len(head), text.rfind(" ", 0, differs) + 1)
        rest = _start(text[word:], columns - _columns(head) - 2)
        rest += "…" * (word + len(rest) < len(text))
    return f"{head.rstrip()}…{rest.lstrip()}"


def _start(text: str, columns: int) -> str:
    """As much as fits, in whole words where that loses little."""
    part = text[:columns]
    while _columns(part) > columns:
        part = part[:-1]
    space = max(text.rfind(mark, 0, len(part) + 1) for mark in " _")
    return part[:space] if space >= 0.3 * len(part) and len(part) < len(text) else part
