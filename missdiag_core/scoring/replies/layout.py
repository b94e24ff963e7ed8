"""Answers that a reply sets apart by its layout: a list, or lines that hold nothing else."""

import re
from itertools import compress, takewhile
from string import ascii_uppercase
from typing import NamedTuple

from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.asked import is_its_type, is_to_the_point
from missdiag_core.scoring.replies.items import BULLET, Items, without_bullet

_ASIDES = (
    r"(?:please )?(?:notes?|explanation|reason(?:ing|s)?|rationale|justification|evidence|sources?|references?"
    r"|(?:relevant |supporting |known |given )?facts?(?: used)?|chain|tree|steps?|thought|confidence|analysis"
    r"|question|context|candidates?|options)"
)
ASIDE = re.compile(rf"[\s>#*_(\[-]{{0,8}}{_ASIDES}(?: \d+)?[*_]{{0,2}}(?:[:：]|\s*$)", re.IGNORECASE)
"""The label of a line that explains, and does not answer."""
_LEADS_ASIDE = re.compile(
    rf"{wording.SUGGESTS.pattern}"
    r"|\b(?:let me|let's|step|steps|candidates|consider|ruled? out|exclud\w+|other|also|not|we (?:have|know)"
    r"|(?:following|relevant|these) (?:facts|triples)|(?:facts|triples|paths)(?: \w+)? (?:are|say|mention|show))\b",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"\W*(?:step|identify|find|check|determine|look|locate|analy[sz]e|understand|verify|conclude|start|review)\b", re.I
)
_RECOMMENDS = re.compile(
    r"(?:The|An?|Visit|Explore|See|Tour|Take|Walk|Enjoy|Go|Check|Watch|Stay|Was|Is|Be)"
    r"(?: (?:the|an?|in|at|to|out|walk|stroll|tour|trip|of))* "
)
_WHERE = re.compile(r" (?:to|in|on|at|for|from|with|during)(?: [a-z\d]+)+\Z")
_LEADS_TO_NAME = re.compile(r"\b[a-z]{4,} (?:at|of|in|to) (?:the )?\Z")
_RULED_OUT = re.compile(r"[(,-] ?(?:but )?[^()]*\b(?:not (?:a )?(?:valid|correct|relevant)|incorrect|irrelevant)\b")
_RULE = re.compile(r"[\s|:=*_-]*")
_NUMBERED = re.compile(r"(?:^|[,;；]? |(?<=[：；。]))(\d{1,3})[.)] ")
_DASHED, _DASH_AFTER_LEAD_IN = re.compile(r" ([-*•]) "), re.compile(r"(?<=[:：]) +([-*•]) ")
_LETTERED = re.compile(r"\s*([A-Z])[.)] ")
_LONGEST_TITLE = 8
_HEADING = re.compile(r"#{1,6}\s+")


class Block(NamedTuple):
    names: list[str]
    end: int
    """The number of the line after it."""
    open_ended: bool
    """Whether its last name is the last thing in the text, where a cut would have shortened it."""


def lines_of(text: str, items: Items) -> list[str]:
    """The lines of a reply, with each item of a list on its own."""
    lines = [part for line in text.split("\n") for part in _one_item_a_line(line, items)]
    # One capital and a full stop is an initial. Only in the order of the alphabet do they make a list.
    lettered = [(number, found) for number, line in enumerate(lines) if (found := _LETTERED.match(line))]
    if len(lettered) > 1 and ascii_uppercase.startswith("".join(found[1] for _, found in lettered)):
        for number, found in lettered:
            if lines[number].strip() not in items.names:
                lines[number] = f"- {lines[number][found.end() :]}"
    return lines


def _one_item_a_line(line: str, items: Items) -> list[str]:
    """`line`, broken up if it holds a whole list: "1) Oslo 2) Bern", or "They are: - Oslo - Bern"."""
    marks: list[re.Match[str]] = []
    for mark in _NUMBERED.finditer(line):
        if int(mark[1]) == len(marks) + 1 and (marks or _may_begin_list(line[: mark.start()])):
            marks.append(mark)
    if len(marks) < 2 and (first := _DASH_AFTER_LEAD_IN.search(line)):
        marks = [mark for mark in _DASHED.finditer(line, first.start()) if mark[1] == first[1]]
    if len(marks) > 1:
        names = items.names.mentions(line)
        marks = [mark for mark in marks if not any(name.start <= mark.start(1) < name.end for name in names)]
    if len(marks) < 2:
        return [line]
    ends = [*(mark.start() for mark in marks[1:]), len(line)]
    entries = [line[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True)]
    # Where line breaks were turned into spaces, two spaces were the end of a paragraph.
    entries[-1], _, after = entries[-1].partition("  ")
    parts = [line[: marks[0].start()], *(f"- {entry.partition('  ')[0]}" for entry in entries), after.strip()]
    return [part for part in parts if part]


def _may_begin_list(before: str) -> bool:
    return before.rstrip(" *")[-1:] in ("", ":", "：", ".", "!", "。")


def sentences_listed(lines: list[str]) -> list[str]:
    """The items of a list that `lines` begin with."""
    listed = takewhile(BULLET.match, filter(str.strip, lines))
    return [without_bullet(line).strip() for line in listed]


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
            explaining = bool(ASIDE.match(line) or _LEADS_ASIDE.search(_after_refusal(line)))
            if at_once and explaining:
                return None
        number = max(block.end, number + 1)
    return None


def _after_refusal(line: str) -> str:
    """In "That is not given, but from memory:", the "not" does not say that the list is of names to leave out."""
    return line.rpartition(". ")[2].replace("not", "") if wording.declines(line) else line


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
    return items.alone_in(line.removeprefix("> "))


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
            if start and _is_subheading(lines[start - 1]) and _is_subheading(line):
                continue
            break
        if not _RULED_OUT.search(line, bullet.end()):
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
    open_ended = end == len(lines) and _ends_with(lines[-1], names)
    return Block([_recommended(name, items) for name in names], end, open_ended)


def _is_subheading(line: str) -> bool:
    """Whether `line` may head one group of a list's items."""
    is_title = re.fullmatch(r"\s*(?:\*\*[^*]+\*\*:?|#+ .*)\s*", line)
    return bool(is_title and not ASIDE.match(line) and not _LEADS_ASIDE.search(line))


def _recommended(name: str, items: Items) -> str:
    """The known name in "Visit the Old Harbour" or "Sweden to the east"; else `name`."""
    if name in items.names:
        return name
    rest = _WHERE.sub("", name[lead.end() :] if (lead := _RECOMMENDS.match(name)) else name)
    last = [each.text for each in items.names.mentions(rest) if _LEADS_TO_NAME.search(rest, 0, each.start)][-1:]
    return next((each for each in (rest, *last) if each in items.names and rest.endswith(each)), name)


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
    """Of each row, the cell under what is asked for; else the first that is no row number and not from the question."""
    heads = [items.unwrap(cell) for cell in lines[start - 2].strip(" |").split("|")]
    asked = [is_to_the_point(head, items) or is_its_type(head, items.question) for head in heads]
    # The "Founder" of "Where was the founder born?" is a step on the way.
    wanted = asked if any(asked) else [not (head and items.in_question(head)) for head in heads]
    names: list[str] = []
    end = start
    while end < len(lines) and "|" in lines[end]:
        cells = [items.unwrap(cell) for cell in compress(lines[end].strip(" |").split("|"), wanted) if cell.strip()]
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
