"""The file in which a user says how each relation is worded."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.files import replacing
from missdiag_core.generation.labelled import LabelledWorld
from missdiag_core.generation.relations import HEAD, TAIL, Relation, swapped
from missdiag_core.notices import count, notify

_GUIDE = """\
# How `missdiag questions` words each relation. Correct a sentence, or leave it empty to ask nothing about the relation.
#   A sentence is best begun with one end and its verb:  "{head} is treated with the drug {tail}"
#   Relations that are given the same sentence share their answers.
#   Both orders make a relation run both ways:           ["{head} knows {tail}", "{tail} knows {head}"]
#   A question, in any language, asks for the other end: ["{head} was born in {tail}", "Where was {head} born?"]
"""


def draft_wording(path: Path, world: LabelledWorld) -> None:
    """The commonest relations come first, each under an example."""
    with replacing(path) as stream:
        stream.write(_GUIDE)
        for name, edges in world.named_edges():
            relation = world.relation(name)
            sentence = relation.sentences[0].replace(HEAD, "{head}").replace(TAIL, "{tail}") if relation else ""
            head, tail = (_quoted(world.label(end)[:80]) for end in edges[0][::2])
            stream.write(f"\n# {count(len(edges), 'edge')}, such as head = {head}, tail = {tail}\n")
            stream.write(f"{_quoted(name)} = {_quoted(sentence)}\n")


def read_wording(text: str, path: Path, world: LabelledWorld) -> dict[str, Relation | None]:
    """The `text` of the file at `path`, by the relations' labels. None leaves one out."""
    try:
        entries = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise MissDiagError(f"{path}: this is not valid TOML: {error}.") from None
    own = {name: world.relation(name) for name, _ in world.named_edges()}
    if strangers := [name for name in entries if name not in world.edges_of]:
        cause = str(unknown_name("relation", strangers[0], list(own)[:20]))
        notify(f"Warning: {path}: the graph lacks {count(len(strangers), 'relation')} of this file. {cause}")
    # A sentence that the command drafted keeps all that was known of its relation.
    drafted = {each.sentences[0]: each for read in filter(None, own.values()) for each in (read.reversed(), read)}
    chosen: dict[str, Relation | None] = {}
    for name, value in entries.items():
        sentences = tuple(_sentences(value, f"{path}, {_quoted(name)}"))
        statements = [each for each in sentences if HEAD in each and TAIL in each] or [f"{HEAD} {name} {TAIL}"]
        read = own.get(name)
        if not read or read.sentences[0] != statements[0]:
            in_order = min(statements[0], swapped(statements[0]))
            read = drafted.get(statements[0], Relation((), in_order.lower(), in_order != statements[0]))
        both = tuple(dict.fromkeys((*sentences, *read.sentences)))
        symmetric = read.symmetric or swapped(statements[0]) in statements
        chosen[name] = replace(read, sentences=both, symmetric=symmetric) if sentences else None
    return chosen


def _sentences(value: object, place: str) -> Iterator[str]:
    for text in value if isinstance(value, list) else [value]:
        if not isinstance(text, str):
            raise MissDiagError(f"{place}: write a sentence or a list of them. A name with a dot needs quotes.")
        if not (text := " ".join(text.split())):
            continue
        blanks, is_question = sorted(re.findall(r"\{[^{}]*\}", text)), text.endswith(("?", "？", "؟"))
        if blanks not in ((["{head}"], ["{tail}"]) if is_question else (["{head}", "{tail}"],)):
            raise MissDiagError(
                f"{place}: {text[:80]!r} must have {{head}} and {{tail}} once each, or be a question with one of them."
            )
        yield text.removesuffix(".").replace("{head}", HEAD).replace("{tail}", TAIL)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
