"""Writing a user's output file without ever leaving half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from missdiag_core.errors import MissDiagError, first_line


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A path to write to, whose file takes the place of `path` only once the block has ended well."""
    draft = path.parent / f".{path.name}.{os.getpid()}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MissDiagError(f"{path}: cannot be written: {error.strerror or first_line(error)}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A UTF-8 stream that takes the place of `path` only once it is complete."""
    with drafted(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
        yield stream


def refuse_overwrite(output: Path, *inputs: str | Path | None) -> None:
    """Raise if `output` is one of the command's `inputs`."""
    if any(source is not None and Path(source).resolve() == output.resolve() for source in inputs):
        raise MissDiagError(f"{output}: this is an input of the command. Choose another file for the output.")
