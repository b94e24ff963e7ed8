"""Where an endpoint's graph comes from this time: all from the server, or all from one copy, and never from both."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from heapq import nsmallest
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from missdiag_core.datasets.endpoint.address import Address
from missdiag_core.datasets.endpoint.client import Client, Unreachable
from missdiag_core.datasets.endpoint.copies import Copy, NotKept
from missdiag_core.datasets.endpoint.graph import EDGES, LABEL, LABELLED, EndpointGraph, LookUp, ReadRows
from missdiag_core.datasets.endpoint.queries import Queries
from missdiag_core.datasets.options import COPY, Protocol, is_url
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest, hasher

_AT_A_TIME = 3
_BATCH = {EDGES: 100, LABEL: 400, LABELLED: 50}
_ASKED_AGAIN = 1_000
_SECONDS_BETWEEN_NOTICES = 20
Cutter = Callable[[LookUp], EndpointGraph]


class Fetched(NamedTuple):
    graph: EndpointGraph
    about: dict[str, str]
    """For the results file: the host, the time and the copy's name."""


def fetch(protocol: Protocol, read_rows: ReadRows, stored_copy: str | None) -> Fetched:
    """`stored_copy` names the copy that a results file's data set was made from, if a run is going on with one.

    Anything else is asked anew while the server answers, since an old copy would pass for today's graph.
    """
    assert protocol.kg and protocol.hops
    rule = {"max_degree": protocol.most_edges, "skip_relations": sorted(protocol.skip_relations)}
    cut = partial(EndpointGraph, read_rows=read_rows, hops=protocol.hops, max_degree=protocol.most_edges)
    if not is_url(protocol.kg):
        return _from_copy(Path(protocol.kg).expanduser(), rule, cut)
    address = Address(protocol.kg.strip())
    with suppress(NotKept):
        if stored_copy:
            kept = _from_copy(address.folder / Path(stored_copy).name, rule, cut)
            notify(
                f"Going on with the graph as {address.shown} gave it at {kept.about['kg_fetched']}. For today's, give "
                "this run another --name or --db."
            )
            return kept
    with closing(Client(address)) as client:
        try:
            client.greet()
        except Unreachable as error:
            for path in sorted(address.folder.glob(f"*{COPY}"), key=lambda path: -path.stat().st_mtime):
                with suppress(NotKept):
                    kept = _from_copy(path, rule, cut)
                    notify(f"Warning: {error} The graph is as it was fetched at {kept.about['kg_fetched']}.")
                    return kept
            raise
        try:
            return _from_server(address, Queries(client, protocol.most_edges, protocol.skips), rule, cut)
        except OSError as error:
            cause = error.strerror or first_line(error)
            raise MissDiagError(f"{address.folder}: cannot be written: {cause}. Set MISSDIAG_CACHE.") from error


def _from_copy(path: Path, rule: Mapping[str, Any], cut: Cutter) -> Fetched:
    copy = Copy.read(path, rule)
    return Fetched(cut(copy.look_up), _about(copy, path))


def _from_server(address: Address, queries: Queries, rule: Mapping[str, Any], cut: Cutter) -> Fetched:
    unfinished = address.folder / f"{digest(rule)[:12]}.unfinished"
    address.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(f"{unfinished}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notify(f"Waiting for another command, which is fetching from {address.shown}.")
        lock.acquire()
    try:
        # Its threads, unlike an executor's, do not hold up Ctrl-C until a slow query is answered.
        with ThreadPool(_AT_A_TIME) as pool:
            fetcher = _Fetcher(address, queries, pool, unfinished, rule)
            try:
                graph = cut(fetcher.look_up)
            except MissDiagError as error:
                if not fetcher.failed:
                    unfinished.unlink()
                    raise
                raise MissDiagError(f"{error} What was fetched is kept: run the same command again.") from None
        fetcher.copy.write(path := address.folder / fetcher.copy.name)
        unfinished.unlink()
    finally:
        lock.release()
    notify(f"Fetched from {address.shown}. To use this state again without asking, give --kg {path}")
    return Fetched(graph, _about(fetcher.copy, path))


def _about(copy: Copy, path: Path) -> dict[str, str]:
    return {"kg": f"the SPARQL endpoint at {copy.host}", "kg_fetched": copy.fetched, "kg_copy": path.name}


class _Fetcher:
    """Asks in batches, and writes each answer down as it comes."""

    def __init__(
        self, address: Address, queries: Queries, pool: ThreadPool, unfinished: Path, rule: Mapping[str, Any]
    ) -> None:
        self._address, self._pool, self._unfinished = address, pool, unfinished
        self._asks = {EDGES: queries.edges, LABEL: queries.labels, LABELLED: queries.labelled}
        self._told = time.monotonic()
        self.failed = False
        self.copy = self._continued(rule) or Copy(address.host, rule)
        self.copy.write(unfinished)

    def look_up(self, kind: str, keys: Sequence[str]) -> dict[str, Any]:
        new, done = [key for key in keys if (kind, key) not in self.copy.answers], 0
        for answers in self._asked(kind, new):
            self.copy.add(self._unfinished, kind, answers)
            done += len(answers)
            if time.monotonic() - self._told > _SECONDS_BETWEEN_NOTICES:
                self._told = time.monotonic()
                what = "names" if kind == LABELLED else f"nodes' {'edges' if kind == EDGES else 'labels'}"
                notify(f"Fetching from {self._address.shown}: {done:,} of {len(new):,} {what} in this step.")
        return self.copy.look_up(kind, keys)

    def _asked(self, kind: str, keys: Sequence[str]) -> Iterator[Mapping[str, Any]]:
        batches = (keys[start : start + _BATCH[kind]] for start in range(0, len(keys), _BATCH[kind]))
        try:
            yield from self._pool.imap_unordered(self._asks[kind], batches)
        except MissDiagError:
            self.failed = True
            raise

    def _continued(self, rule: Mapping[str, Any]) -> Copy | None:
        """An interrupted fetch, if the server still answers a sample of it in the same way."""
        try:
            copy = Copy.read(self._unfinished, rule, may_break_off=True)
        except NotKept:
            return None
        if not copy.answers:
            return None
        for kind in self._asks:
            sample = nsmallest(_ASKED_AGAIN, (key for own, key in copy.answers if own == kind), key=hasher("again"))
            for answers in self._asked(kind, sample):
                if any(json.dumps(value) != json.dumps(copy.answers[kind, key]) for key, value in answers.items()):
                    notify(f"{self._address.shown} has changed since the fetch of {copy.fetched}, so it starts again.")
                    return None
        notify(f"Going on with the fetch of {copy.fetched}, which has {count(len(copy.answers), 'answer')}.")
        return copy
