"""Answers that a reply sets apart by its layout: a list, or lines that hold nothing else."""

import re
from typing import NamedTuple

from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import BULLET, Items

_ASIDES = (
    r"(?:please )?(?:notes?|explanation|reason(?:ing|s)?|rationale|justification|evidence|sources?|references?"
    r"|(?:relevant |supporting |known |given )?facts?(?: used)?|chain|tree|steps?|thought|confidence|analysis"
    r"|question|context|candidates?|options)"
)
ASIDE = re.compile(rf"[\s>#*_(\[-]{{0,8}}{_ASIDES}(?: \d+)?[*_]{{0,2}}(?:[:：]|\s*$)", re.IGNORECASE)
"""The label of a line that explains, and does not answer."""
_LEADS_ASIDE = re.compile(
    r"\b(?:let me|let's|step|steps|candidates|consider|ruled? out|exclud\w+|other|also|not|we (?:have|know)"
    r"|(?:following|relevant|these) (?:facts|triples)|(?:facts|triples|paths)(?: \w+)? (?:are|say|mention|show))\b",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"\W*(?:step|identify|find|check|determine|look|locate|analy[sz]e|understand|verify|conclude|start|review)\b", re.I
)
_RULE = re.compile(r"[\s|:=*_-]*")
_NUMBERED = re.compile(r"(?:^|[,;]? )(\d{1,2})[.)] ")
_LONGEST_TITLE = 8
_HEADING = re.compile(r"#{1,6}\s+")


class Block(NamedTuple):
    names: list[str]
    end: int
    """The number of the line after it."""
    open_ended: bool
    """Whether its last name is the last thing in the text, where a cut would have shortened it."""


def lines_of(text: str, items: Items) -> list[str]:
    """The lines of a reply, with each item of a numbered list on its own."""
    return [part for line in text.split("\n") for part in _one_item_a_line(line, items).split("\n")]


def _one_item_a_line(line: str, items: Items) -> str:
    """`line`, broken before each number if it is a whole list: "1) Oslo 2) Bern"."""
    marks = list(_NUMBERED.finditer(line))
    numbers = [int(mark[1]) for mark in marks]
    if len(marks) < 2 or marks[0].start() or numbers != list(range(1, len(marks) + 1)):
        return line
    if any(name.start <= mark.start(1) < name.end for name in items.names.mentions(line) for mark in marks):
        return line
    return _NUMBERED.sub(r"\n\1. ", line).strip()


def first_block(lines: list[str], items: Items, at_once: bool = False) -> Block | None:
    """The first list or run of bare names that is not an explanation. With `at_once`, only if nothing precedes it."""
    number, explaining = 0, False
    while number < len(lines):
        line = lines[number].strip()
        if line not in items.names and _RULE.fullmatch(line):
            number += 1
            continue
        block = _block_at(lines, number, items)
        # An explanation ends after a blank line or a sentence, unless a list follows.
        if explaining and lines[number - 1].strip()[-1:] in ("", ".") and not BULLET.match(line):
            explaining = False
        if block.names and not explaining:
            return block
        leads_in = line.rstrip("*_").endswith((":", "：")) or bool(_HEADING.match(line))
        if at_once and not leads_in:
            return None
        if ASIDE.match(line) or leads_in:
            explaining = bool(ASIDE.match(line) or (_LEADS_ASIDE.search(line) and not wording.declines(line)))
            if at_once and explaining:
                return None
        number = max(block.end, number + 1)
    return None


def _block_at(lines: list[str], start: int, items: Items) -> Block:
    if _is_table(lines, start):
        return _table_at(lines, start + 2, items)
    if _has_bullet(lines[start], items):
        return _list_at(lines, start, items)
    names: list[str] = []
    end = start
    while end < len(lines) and (found := _bare_line(lines, end, items)):
        names += found
        end += 1
    return Block(names, end, end == len(lines) and _ends_with(lines[-1], names))


def _bare_line(lines: list[str], number: int, items: Items) -> list[str] | None:
    line = lines[number].strip()
    if line in items.names:
        return items.of(line)
    if heading := _HEADING.match(line):
        line = line[heading.end() :]
        if len(lines) > 1 and items.unwrap(line) not in items.names:
            return None
    if ASIDE.match(line) or _has_bullet(line, items) or line.startswith("(") or line.rstrip("*_").endswith((":", "：")):
        return None
    found = items.of(line.removeprefix("> "))
    # In "Oslo, which lies on a fjord, is far from Bern", the name only begins a sentence.
    return None if found and re.search(r"^[^.:(]*[,)] (?:is|are|was|were|has|have) ", line) else found


def _list_at(lines: list[str], start: int, items: Items) -> Block:
    """A list counts if most of its items are names. Otherwise it is a list of steps or of facts."""
    indent = _indent(lines[start])
    entries: list[str] = []
    end = start
    for number in range(start, len(lines)):
        line = lines[number]
        if not line.strip() or _indent(line) > indent + 1:
            continue
        if not (bullet := BULLET.match(line)):
            break
        entries.append(line[bullet.end() :].strip())
        end = number + 1
    found = [None if _explains(entry, items) else items.of(entry) for entry in entries]
    if 2 * found.count(None) > len(found) or _are_triples(found, items):
        return Block([], end, open_ended=False)
    names: list[str] = []
    for entry, named in zip(entries, found, strict=True):
        # Among names, a short item that reads like a sentence is a title. Dropping it would flatter precision.
        is_title = len(entry.split()) <= _LONGEST_TITLE and entry[-1:].isalnum() and not _explains(entry, items)
        names += named or ([entry] if is_title and not wording.declines(entry) else [])
    return Block(names, end, end == len(lines) and _ends_with(lines[-1], names))


def _explains(entry: str, items: Items) -> bool:
    opening = ASIDE.match(entry) or _STEP.match(entry)
    return bool(opening and entry not in items.names and not items.begins_with_name(entry, opening.end() - 1))


def _are_triples(entries: list[list[str] | None], items: Items) -> bool:
    """Facts quoted from the prompt: a known name at each end, and a relation between them."""
    return all(
        entry
        and len(entry) == 3
        and [name in items.names for name in entry] == [True, False, True]
        and entry[1].islower()
        for entry in entries
    )


def _is_table(lines: list[str], start: int) -> bool:
    rule = lines[start + 1] if start + 1 < len(lines) else ""
    return "|" in lines[start] and "|" in rule and "-" in rule and bool(_RULE.fullmatch(rule))


def _table_at(lines: list[str], start: int, items: Items) -> Block:
    """Of each row, the first cell that is neither a row number nor from the question."""
    names: list[str] = []
    end = start
    while end < len(lines) and "|" in lines[end]:
        cells = [items.unwrap(cell) for cell in lines[end].split("|") if cell.strip()]
        fresh = [cell for cell in cells if not items.in_question(cell) and cell != str(end - start + 1)]
        names += ([cell for cell in fresh if cell in items.names] or fresh)[:1]
        end += 1
    return Block(names, end, end == len(lines) and not lines[-1].endswith("|"))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _ends_with(line: str, names: list[str]) -> bool:
    return bool(names) and line.rstrip().endswith(names[-1])


def _has_bullet(line: str, items: Items) -> bool:
    bullet = BULLET.match(line)
    return bool(bullet and not items.begins_with_name(line, bullet.end()))
