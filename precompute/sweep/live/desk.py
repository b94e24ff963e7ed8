"""Answering one graph as the sweep would have: by the stored system, through the engine, and under the run's rules."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from missdiag_core.answers import OK, VARYING, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Orders, Question, Reply
from missdiag_core.notices import notify
from missdiag_core.protocol.build import build_instance
from missdiag_core.protocol.conditions import graph_key
from missdiag_core.protocol.instance import Instance, Row
from missdiag_core.store.connection import is_absent
from missdiag_core.store.dossier import Dossier, Result
from missdiag_core.store.reader import Exchange, Reader
from missdiag_core.store.rows import SystemRow
from precompute.contract import Request
from precompute.engine.cache import CallStore
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.llm.pipeline import Pipeline
from precompute.sweep.config import SweepConfig
from precompute.sweep.entrant import Entrant
from precompute.sweep.live.scoring import LiveScorer
from precompute.sweep.readings import only_stale, other_readers, same_readings
from precompute.systems.registry import SystemSpec

_WARM_UP = Row("warm-up", "What is the capital of Peru?", ("Lima",), (("Peru", "capital", "Lima"),))


@dataclass
class _Calls:
    """The stored replies to the system's calls on one instance, and the new ones, which are not stored."""

    dossier: Dossier
    new: dict[str, Exchange] = field(default_factory=dict)

    def replies_of(self, model_key: str) -> dict[str, str]:
        return self.dossier.replies_of(model_key)

    def add_call(self, model_key: str, call_key: str, prompt: str, reply: str, replacing: bool) -> None:
        self.new[call_key] = Exchange.of(prompt, reply)


class Desk:
    def __init__(self, orders: Orders) -> None:
        self._orders, self._config = orders, SweepConfig.parse(orders.config, orders.origin)
        self._path = Path(self._config.db).expanduser()
        self._engine = Engine(reader=ProseReader.named(self._config.reader, self._config.defaults))
        self._scorer = LiveScorer(self._config)
        self._entrants: dict[str, Entrant] = {}
        self._checked: set[tuple[str, str]] = set()

    def prepare(self) -> Reply:
        """Checks and loads the first system, so that the first click need not wait for that."""
        name, *others = self._orders.systems
        try:
            self._warm_up(self._entrant(name))
        except MissDiagError as error:
            if not others:
                raise
            notify(f"{name} is not live. {error}")
        return Reply()

    def answer(self, question: Question) -> Reply:
        """The system's result on the question's graph. Raises unless the stored answers are this system's."""
        entrant, dataset = self._entrant(question.system), question.dataset
        dossier = Dossier(self._reader, dataset, entrant.name, question.instance_id)
        with self._reader.together():
            stored, described = self._reader.systems(dataset).get(entrant.name), self._reader.dataset(dataset)
            instance = self._reader.instances(dataset, [question.instance_id])(question.instance_id)
            stale = only_stale(dossier.answers(), self._engine.reader)
            others = other_readers(self._reader, dataset, self._engine.reader)
        if not (stored and described) or graph_key(instance, question.removed) != question.graph_key:
            raise MissDiagError(f"{self._path} has changed. Press “Show new results”.")
        _require_same(entrant, [stored])
        if others:
            raise MissDiagError(
                f"The stored prose was read by {others[0]}. Name it as `reader` in the dashboard's --config."
            )
        same_readings(self._path, entrant.name, [(instance, stale)], self._engine.reader)
        if entrant.system.is_opaque and stored.verdict != VARYING:
            self._require_same_answer(entrant, instance, dossier)
        answer = self._ask(entrant, instance, question.removed, calls := _Calls(dossier))
        scores, problem = self._scorer.score(instance, answer, described, stored) if answer.status == OK else ({}, "")
        return Reply(Result(answer, scores, calls.new), problem)

    def _require_same_answer(self, entrant: Entrant, instance: Instance, dossier: Dossier) -> None:
        """A what-if is measured against the stored answer on the complete graph, which the system must still give."""
        key = graph_key(instance, ())
        stored = dossier.results([key]).get(key)
        if (entrant.name, key) in self._checked or not stored or stored.answer.status != OK:
            return
        now = self._ask(entrant, instance, (), None)
        if now.status == OK and now.answers != stored.answer.answers:
            raise MissDiagError(
                f"On the complete graph, {entrant.name} said {stored.answer.answers} and now says {now.answers}. It "
                "has changed, or it varies. Run its sweep's command again, which tells the two apart."
            )
        self._checked.add((entrant.name, key))

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._path)

    @cached_property
    def _specs(self) -> dict[str, SystemSpec]:
        specs = self._config.specs(self._orders.origin, self._orders.overrides)
        return {spec.name: spec for spec in specs if spec.name in self._orders.systems}

    def _entrant(self, name: str) -> Entrant:
        if name not in self._entrants:
            self._entrants[name] = Entrant(self._specs[name], has_gpu=None)
        return self._entrants[name]

    def _warm_up(self, entrant: Entrant) -> None:
        datasets = [] if is_absent(self._path) else self._reader.datasets()
        _require_same(entrant, [row for name in datasets if (row := self._reader.systems(name).get(entrant.name))])
        # Nothing is sent to a server or a user's code that no visitor asked for.
        if isinstance(entrant.system, Pipeline) and entrant.system.model.backend != "openai":
            self._ask(entrant, build_instance(_WARM_UP, seed=0), (), None)
        for described in filter(None, (self._reader.dataset(name) for name in datasets)):
            # An answer can do without the judge, and then says why.
            with suppress(MissDiagError):
                self._scorer.warm_up(described)

    def _ask(self, entrant: Entrant, instance: Instance, removed: Sequence[int], calls: CallStore | None) -> Answer:
        batches = self._engine.answer(entrant.system, [Request(instance, removed)], calls)
        (answer,) = (answer for batch in batches for _, answer in batch)
        return answer


def _require_same(entrant: Entrant, stored: Sequence[SystemRow]) -> None:
    """Refuse a system that is none of those stored under its name, if any are."""
    objections = [entrant.objection_to(row) for row in stored]
    if objections and all(objections):
        raise MissDiagError(
            f"The stored system {entrant.name!r} {objections[0]}. Only the same system can answer a what-if: start the "
            "dashboard with the run's own --config or --set, or answer afresh with `missdiag run --fresh`."
        )
