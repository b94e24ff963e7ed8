"""A list that lives on disk, so that thousands of large graphs need the memory of one."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from missdiag_core.errors import MissDiagError

Item = TypeVar("Item")
_IN_MEMORY_BYTES = 16 * 2**20


class Spool(Generic[Item]):
    """Only this process ever reads the pickles: the file has no name."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        for item in items:
            self._starts.append(self._file.tell())
            try:
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            except OSError as error:
                raise MissDiagError(
                    f"{tempfile.gettempdir()}: cannot hold the working copy of the data: {error.strerror}. "
                    "Free some space there, or set TMPDIR."
                ) from error

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> Item:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))
