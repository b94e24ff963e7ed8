"""RDF in any of its syntaxes, with label statements read as labels and not as edges."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from missdiag_core.datasets.formats.streams import open_text
from missdiag_core.datasets.formats.xml_text import feed, xml_parser
from missdiag_core.datasets.graph_formats.collector import GraphFile
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.rdf_terms import label_rank, labelled_as, literal, local_name

XML, JSON_LD = "rdf", "jsonld"
_LINE_BASED, _TURTLE_LIKE = ("nt", "nq"), ("ttl", "trig", "n3")
_DIRECTIVE = re.compile(r"^\s*(@prefix\s|@base\s|prefix\s+\S*:\s*<|base\s*<)", re.MULTILINE | re.IGNORECASE)
_STATEMENT = re.compile(r"^[ \t]*(<[^<>\n]*>|_:[^\s<]+)\s*(<[^<>\s]*>|a ).*[.;,\[][ \t]*(#.*)?$", re.MULTILINE)
_LABEL_RELATIONS = ("rdf-schema#label", "skos/core#prefLabel", "schema.org/name", "/type.object.name")
_HALVES = re.compile(r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_RANDOM_ID = re.compile("[0-9a-f]{24,32}")
_BASE = "relative:/"
"""Stands in for the file's address, so that a relative IRI does not depend on where the file is."""


def text_syntaxes(path: Path, start: str) -> list[str]:
    """The RDF syntaxes, by their extensions, that a text beginning with `start` may be in."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    is_rdf = _DIRECTIVE.search(start) or _STATEMENT.search(start)
    if extension in _LINE_BASED + _TURTLE_LIKE and (is_rdf or re.search(r"^\s*[<\[_]", start, re.MULTILINE)):
        return [extension]
    return (["trig"] if _DIRECTIVE.search(start) else ["nq", "trig"]) if is_rdf else []


def read_rdf(path: Path, syntaxes: Sequence[str]) -> GraphFile:
    """The graph in the first of `syntaxes` that the file is valid in."""
    import pyoxigraph

    if XML in syntaxes:
        # pyoxigraph would expand entities, so our own parser looks first.
        with xml_parser(path) as parser:
            feed(parser, path)
    for syntax in syntaxes:
        rdf_format = pyoxigraph.RdfFormat.from_extension(syntax)
        assert rdf_format is not None
        name = "RDF" if syntax in ("nq", "trig") else rdf_format.name
        with open_text(path) as stream:
            source: Any = _Utf8(stream, syntax)
            try:
                quads = pyoxigraph.parse(source, rdf_format, base_iri=None if syntax in _LINE_BASED else _BASE)
                return GraphFile(*_graph_of(quads, path, syntax in _LINE_BASED), name, is_rdf=True)
            except SyntaxError as error:
                failure = error
    place = f", line {failure.lineno}" if failure.lineno else ""
    cause = re.sub(r"^Parser error [^:]*: ", "", failure.msg)[:300].rstrip(".")
    if "LoadDocumentCallback" in cause:
        raise MissDiagError(f"{path}: its @context is at an address, and nothing is fetched. Put it in the file.")
    advice = " Turtle allows that: name the file .ttl." if "No scheme found" in cause else ""
    raise MissDiagError(f"{path}{place}: this is not valid {name}: {cause}.{advice}")


def _graph_of(quads: Iterable[Any], path: Path, is_line_based: bool) -> tuple[list[Edge], dict[str, str]]:
    from pyoxigraph import Literal, Triple

    edges: list[Edge] = []
    resources = _Resources(is_line_based)
    names: dict[str, tuple[int, str]] = {}
    quoted = 0
    for quad in quads:
        tail = quad.object
        if type(tail) is Triple:
            quoted += 1
        elif type(tail) is not Literal:
            edges.append((resources[quad.subject], resources[quad.predicate], resources[tail]))
        elif quad.predicate.value.endswith(_LABEL_RELATIONS):
            head = resources.id_of(quad.subject)
            name = label_rank(tail.language or ""), tail.value
            names[head] = min(name, names.get(head, name))
        else:
            value = tail.value if tail.language else literal(tail.value, tail.datatype.value)
            edges.append((resources[quad.subject], resources[quad.predicate], sys.intern(value)))
    if quoted:
        notify(f"{path}: left out {count(quoted, 'statement')} about other statements.")

    def label(resource: str) -> str:
        name = names.get(resource) or names.get(labelled_as(resource))
        return name[1] if name else local_name(resource)

    return edges, {resource: label(resource) for resource in resources.values()}


class _Resources(dict[Any, str]):
    """The id of each IRI and blank node that is part of an edge."""

    def __init__(self, is_line_based: bool) -> None:
        self._is_line_based = is_line_based
        self._anonymous: dict[str, str] = {}

    def __missing__(self, term: Any) -> str:
        self[term] = identifier = self.id_of(term)
        return identifier

    def id_of(self, term: Any) -> str:
        if type(term).__name__ == "NamedNode":
            return term.value.removeprefix(_BASE)
        if type(term).__name__ != "BlankNode":
            raise SyntaxError(f"{term} stands where an IRI must")
        if not self._is_line_based and _RANDOM_ID.fullmatch(term.value):
            # The parser gives [] a random id, which would differ from run to run.
            return self._anonymous.setdefault(term.value, f"_:anonymous{len(self._anonymous) + 1}")
        return f"_:{term.value}"


class _Utf8(io.RawIOBase):
    """A text in any encoding as the UTF-8 that pyoxigraph reads."""

    def __init__(self, text: IO[str], syntax: str) -> None:
        self._text, self._syntax = text, syntax
        self._block = io.BytesIO()
        self._is_first = True

    def read(self, size: int = -1) -> bytes:
        if not (data := self._block.read(size)):
            self._block = io.BytesIO(self._next_text().encode())
            data = self._block.read(size)
        return data

    def _next_text(self) -> str:
        text = self._text.read(2**20) + self._text.readline(2**20)
        if self._syntax == XML:
            # The declaration may name the encoding that the text no longer has.
            text = re.sub(r"\A\s*<\?xml\s[^>]*>", "", text) if self._is_first else text
        elif self._syntax != JSON_LD:
            # Older exports escape a character as its two UTF-16 halves, and joined files keep their byte-order marks.
            text = _HALVES.sub(lambda halves: bytes.fromhex(halves[1] + halves[2]).decode("utf-16-be"), text)
            text = text.replace("\n\ufeff", "\n")
        self._is_first = False
        return text
