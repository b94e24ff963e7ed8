"""A model's stored replies, held as DuckDB hands them over and not as millions of Python objects."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from missdiag_core.store.reader import Reader

_ROWS_PER_BATCH = 50_000


class StoredReplies(Mapping[str, str]):
    """Each reply as JSON, by call key. They are read once: opening the file for one takes longer than many a call."""

    def __init__(self, reader: Reader, model_key: str) -> None:
        keys, replies = [np.empty(0, "S")], []
        with reader.together() as database:
            found = database.sql("SELECT encode(call_key), reply FROM calls WHERE model_key = ?", params=[model_key])
            for batch in found.to_arrow_reader(_ROWS_PER_BATCH):
                keys.append(batch[0].to_numpy(zero_copy_only=False).astype("S"))
                replies.append(batch[1])
        self._keys, self._replies = np.concatenate(keys), pa.chunked_array(replies, pa.string())
        self._rows = self._keys.argsort(kind="stable")
        self._keys = self._keys[self._rows]

    def __getitem__(self, call_key: str) -> str:
        place = self._keys.searchsorted(key := call_key.encode(), side="right") - 1
        if place < 0 or self._keys[place] != key:
            raise KeyError(call_key)
        return self._replies[self._rows[place]].as_py()

    def __iter__(self) -> Iterator[str]:
        return (key.decode() for key in self._keys)

    def __len__(self) -> int:
        return len(self._keys)
