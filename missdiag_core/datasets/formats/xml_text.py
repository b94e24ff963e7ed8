"""Parsing XML without expanding entities or fetching anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from missdiag_core.datasets.formats.streams import open_text
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise BadRow(f"the XML entity {name!r} is not expanded, for safety. Export the file without entities")


@contextmanager
def xml_parser(path: Path) -> Iterator[expat.XMLParserType]:
    """A parser whose errors, and whose handlers' `BadRow`s, name `path` and the line."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity
    try:
        yield parser
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise MissDiagError(f"{path}, line {error.lineno}: the XML is cut off or not valid ({cause}).") from error
    except BadRow as problem:
        raise MissDiagError(f"{path}, line {parser.CurrentLineNumber}: {problem}.") from None


def feed(parser: expat.XMLParserType, path: Path) -> None:
    with open_text(path) as stream:
        parser.Parse(stream.read(2**20).lstrip(), False)
        while block := stream.read(2**20):
            parser.Parse(block, False)
    parser.Parse("", True)
