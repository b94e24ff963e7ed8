"""OpenKE's folder: triples of numbers in the order head, tail, relation, and a file of names for each kind."""

from collections.abc import Iterator
from pathlib import Path

from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.datasets.graph_formats.collector import GraphCollector, GraphFile
from missdiag_core.errors import MissDiagError

_ENTITIES, _RELATIONS = "entity2id.txt", "relation2id.txt"
_TRIPLES = ("train2id.txt", "valid2id.txt", "test2id.txt", "triple2id.txt")


def files_at(path: Path) -> list[Path]:
    """The files of triples that `path` is or holds, if their names are beside them."""
    files = [path / name for name in _TRIPLES] if path.is_dir() else [path] * (path.name in _TRIPLES)
    return [
        file for file in files if all(file.with_name(name).is_file() for name in (file.name, _ENTITIES, _RELATIONS))
    ]


def read_openke(collector: GraphCollector, files: list[Path]) -> GraphFile:
    entities, relations = (_names(files[0].with_name(name)) for name in (_ENTITIES, _RELATIONS))
    for number, name in entities.items():
        collector.nodes.add(number, {"name": name})
    for file in files:
        for place, line in _lines(file):
            if len(numbers := line.split()) != 3:
                raise MissDiagError(f"{place}: expected the numbers of a head, a tail and a relation: {line[:60]!r}.")
            for number, names in zip(numbers, (entities, entities, relations), strict=True):
                if number not in names:
                    listing = _ENTITIES if names is entities else _RELATIONS
                    raise MissDiagError(
                        f"{place}: {listing} has no {number[:60]!r}. The order is head, tail, relation."
                    )
            collector.terms.add(numbers[0], relations[numbers[2]], numbers[1])
    return collector.finish(f"OpenKE's {', '.join(file.name for file in files)}")


def _names(path: Path) -> dict[str, str]:
    names: dict[str, str] = {}
    for place, line in _lines(path):
        *name, number = line.rsplit(maxsplit=1)
        if not (name and number.isdecimal()) or number in names:
            raise MissDiagError(f"{place}: expected a name, and then a number of its own: {line[:60]!r}.")
        names[number] = name[0]
    return names


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line with its place, but for a first that counts the others."""
    stated, found = None, 0
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if line.isdecimal() and stated is None and not found:
            stated = line
        elif line:
            found += 1
            yield f"{path}, line {number}", line
    if stated is not None and stated != str(found):
        raise MissDiagError(f"{path}: its first line announces {stated[:20]} rows, and {found} follow. Is it cut off?")
