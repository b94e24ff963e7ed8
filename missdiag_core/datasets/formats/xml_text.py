"""Parsing XML without fetching anything, and with no entities but those that abbreviate a namespace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from missdiag_core.datasets.formats.streams import open_text
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError

_NAMESPACE = re.compile(r"[a-zA-Z][\w+.-]{0,20}:[^\s<>&\"]{0,300}")


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise BadRow(f"the XML entity {name!r} is not expanded, for safety. Only one that abbreviates a namespace is")


def _check_entity(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
    if is_parameter or not _NAMESPACE.fullmatch(value or ""):
        _refuse_entity(name)


def _check_ignored(text: str) -> None:
    """Expat passes over an entity that is declared again, or in a comment. The RDF parser would expand it."""
    if "!ENTITY" in text or (text.startswith(('"', "'")) and not _NAMESPACE.fullmatch(text[1:-1])):
        raise BadRow(f"the DOCTYPE holds {text[:60]!r}, which is not expanded, for safety. Remove it")


@contextmanager
def xml_parser(path: Path) -> Iterator[expat.XMLParserType]:
    """A parser whose errors, and whose handlers' `BadRow`s, name `path` and the line."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler, parser.SkippedEntityHandler = _check_entity, _refuse_entity
    parser.StartDoctypeDeclHandler = lambda *_: setattr(parser, "DefaultHandlerExpand", _check_ignored)
    parser.EndDoctypeDeclHandler = lambda: setattr(parser, "DefaultHandlerExpand", None)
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
