"""The stored answers of a system, lent to one that only revises them, so that nothing is asked twice."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from missdiag_core.answers import Answer
from missdiag_core.notices import notify
from missdiag_core.protocol.version import Version
from missdiag_core.store.codecs import answer_of, key_of, unpack_trace
from missdiag_core.store.dataset_store import DatasetStore
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.readings import only_stale, same_readings
from precompute.sweep.reuse import Changed, check_answers
from precompute.wrappers import Reviser


class Loan:
    def __init__(self, borrower: NamedSystem, lender: NamedSystem, store: DatasetStore, reader: ProseReader) -> None:
        self.lender = lender
        self._revisers = _revisers(borrower)[: len(borrower.system.layers) - len(lender.system.layers)]
        # Format 1 took a reply's whole text for one name, and stored no reading.
        rows = {key_of(row): row for row in store.answers(lender.name) if row.reading}
        stale = store.by_graph(only_stale(rows.values(), reader))
        rows |= {key_of(row): row for row in same_readings(store.writer.path, lender.name, stale, reader)}
        self._rows = {(row.instance_id, row.graph_key): row for row in rows.values()}
        self._traces = store.traces(lender.name)

    def answer(self, version: Version) -> Answer | None:
        """The borrower's answer, if the lender has one for this graph."""
        if not (row := self._rows.get(graph := (version.instance.id, version.key))):
            return None
        answer = replace(answer_of(row), trace=unpack_trace(self._traces[graph]) if graph in self._traces else None)
        for reviser in reversed(self._revisers):
            answer = reviser.revised(version, answer)
        return answer


@dataclass(frozen=True)
class Lenders:
    store: DatasetStore
    together: Collection[str]
    """The systems of this run, which checks their stored answers anyway."""
    fresh: bool
    """Whether only those may lend."""

    def of(self, borrower: NamedSystem) -> NamedSystem | None:
        """The stored system, if any, that is `borrower` less some of its revisers."""
        if borrower.core.by_condition or not _revisers(borrower):
            return None
        stored = [row for row in self.store.systems().values() if row.system in self.together or not self.fresh]
        for depth in range(1, len(_revisers(borrower)) + 1):
            for row in (row for row in stored if not row.superseded):
                inner = borrower.inner(depth, row.system)
                if not inner.objection_to(row) and not inner.new_credentials(row) and inner.has_learned_as(row):
                    return inner
        return None

    def graphs_for(self, borrower: NamedSystem) -> set[tuple[str, str]]:
        """The instance's id and the graph's key, for each answer that it can borrow."""
        lender = self.of(borrower)
        return {(key.instance_id, key.graph_key) for key in self.store.answered(lender.name)} if lender else set()

    def loan(self, borrower: NamedSystem, engine: Engine) -> Loan | None:
        """Answers are lent only if the system still gives them."""
        if not (lender := self.of(borrower)):
            return None
        if lender.core.is_opaque and lender.name not in self.together:
            try:
                check_answers(lender, self.store, engine)
            except Changed:
                notify(f"{borrower.name}: {lender.name} has changed, so none of its stored answers is used.")
                return None
        return Loan(borrower, lender, self.store, engine.reader)


def revises(borrower: NamedSystem, other: NamedSystem) -> bool:
    """Whether `other`, of the same run, will lend it all its answers."""
    depths = range(1, len(_revisers(borrower)) + 1)
    return any(borrower.inner(depth, other.name).identity == other.identity for depth in depths)


def _revisers(named: NamedSystem) -> list[Reviser[Any]]:
    """The outermost ones. Those inside any other wrapper see other graphs."""
    outer = takewhile(lambda layer: isinstance(layer, Reviser), named.system.layers)
    return [layer for layer in outer if isinstance(layer, Reviser)]
