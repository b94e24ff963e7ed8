"""N-Triples, with label statements read as labels and not as edges."""

import re
from pathlib import Path
from urllib.parse import unquote

from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge

_RESOURCE = r"<[^<>\s]*>|_:[^\s<]*[^\s<.]"
STATEMENT = re.compile(
    rf"""\s*(?P<head>{_RESOURCE})\s*(?P<relation><[^<>\s]*>)\s*
    (?:(?P<tail>{_RESOURCE})|"(?P<literal>(?:[^"\\]|\\.)*+)"(?:@(?P<language>[\w-]+)|\^\^<[^<>\s]*>)?)
    \s*\.\s*(?:\#.*)?\s*""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|(.))")
_ESCAPED = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
_LABEL_RELATIONS = ("rdf-schema#label", "skos/core#prefLabel", "schema.org/name", "/type.object.name")


def read_ntriples(path: Path) -> tuple[list[Edge], dict[str, str]]:
    edges: list[Edge] = []
    resources: set[str] = set()
    names: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            if not (parts := STATEMENT.fullmatch(line)):
                raise ValueError
            head, relation = _unescape(parts["head"].strip("<>")), _unescape(parts["relation"].strip("<>"))
            tail = _unescape(parts["tail"].strip("<>") if parts["tail"] else parts["literal"])
        except (ValueError, OverflowError):
            raise MissDiagError(f"{path}, line {number}: this is not a whole N-Triples statement.") from None
        if not parts["tail"] and relation.endswith(_LABEL_RELATIONS):
            language = (parts["language"] or "").lower().partition("-")[0]
            name = {"en": 0, "": 1}.get(language, 2), tail
            names[head] = min(name, names.get(head, name))
        else:
            edges.append((head, relation, tail))
            resources.update((head, relation, tail) if parts["tail"] else (head, relation))

    def label(resource: str) -> str:
        # Wikidata labels the property entity/P31, and states facts with prop/direct/P31.
        name = names.get(resource) or names.get(resource.replace("/prop/direct/", "/entity/"))
        return name[1] if name else unquote(re.split("[/#]", resource.rstrip("/#"))[-1])

    return edges, {resource: label(resource) for resource in resources}


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(lambda m: _ESCAPED.get(m[3], m[3]) if m[3] else chr(int(m[1] or m[2], 16)), text)
    # Older exports write a character as its two UTF-16 halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16")
