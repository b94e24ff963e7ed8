"""Answering one graph as the sweep would have: by the stored system, through the engine, and under the run's rules."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from missdiag_core.answers import OK, VARYING, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Orders, Question, WorkerReply
from missdiag_core.notices import notify
from missdiag_core.protocol.build import build_instance
from missdiag_core.protocol.instance import Instance, Row
from missdiag_core.protocol.version import Version
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store.connection import is_absent
from missdiag_core.store.differences import differences
from missdiag_core.store.instance_store import InstanceStore, Result
from missdiag_core.store.reader import Exchange, Reader
from missdiag_core.store.rows import AnswerKey, DatasetRow, SystemRow
from precompute.engine.cache import CallStore
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.config import SweepConfig
from precompute.sweep.judges import EncoderJudge, make_scorer
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.readings import only_stale, other_readers, same_readings
from precompute.sweep.session import Answered, Keyed, Session
from precompute.systems.registry import SystemSpec

_WARM_UP = Row("warm-up", "What is the capital of Peru?", ("Lima",), (("Peru", "capital", "Lima"),))


@dataclass
class _Calls:
    """The stored replies to the system's calls on one instance, and the new ones, which are not stored."""

    stored_answers: InstanceStore
    new: dict[str, Exchange] = field(default_factory=dict)

    def replies_of(self, model_key: str) -> dict[str, str]:
        return self.stored_answers.replies_of(model_key)

    def add_call(self, model_key: str, call_key: str, prompt: str, reply: str, replacing: bool) -> None:
        self.new[call_key] = Exchange.of(prompt, reply)


class LiveJudge:
    """Gives semantic scores as the stored ones were given, or not at all.

    The judge is the config's, or else the sentence encoder. One that only the results file names is never asked.
    """

    def __init__(self, config: SweepConfig) -> None:
        self._config = config

    def score(
        self, instance: Instance, answer: Answer, dataset: DatasetRow, system: SystemRow
    ) -> tuple[dict[str, float], str]:
        """The semantic scores by metric; or, if the data set has some and this answer gets none, why."""
        if not dataset.judge:
            return {}, ""
        if system.rules != RULES_VERSION:
            return {}, "The stored scores follow older rules of matching. Renew them with `missdiag rescore`."
        try:
            return self._judged_like(dataset).score([(instance, answer.answers, answer.text)])[0].values, ""
        except MissDiagError as error:
            return {}, str(error)

    def warm_up(self, dataset: DatasetRow) -> None:
        """Loads the sentence encoder, if the data set needs it."""
        matcher = self._judged_like(dataset).matcher if dataset.judge else None
        if matcher and isinstance(matcher.judge, EncoderJudge):
            matcher.judge.equivalent([("Lima", "Peru")])

    def _judged_like(self, dataset: DatasetRow) -> Scorer:
        stored = json.loads(dataset.judge or "{}")
        if not self._config.judge and "encoder" not in stored:
            changed = "a language model"
        else:
            assert self._semantic.matcher
            changed = differences(stored, self._semantic.matcher.judge.settings)
        if changed:
            raise MissDiagError(
                f"The stored scores are by another judge ({changed}). Name it as `judge` in the dashboard's --config."
            )
        return self._semantic

    @cached_property
    def _semantic(self) -> Scorer:
        names = [name for name, metric in METRICS.items() if metric.semantic]
        return make_scorer(names, self._config.judge, self._config.defaults)


class LiveSystems:
    def __init__(self, orders: Orders) -> None:
        self._orders, self._config = orders, SweepConfig.parse(orders.config, orders.origin)
        self._path = Path(self._config.db).expanduser()
        self._engine = Engine(reader=ProseReader.named(self._config.reader, self._config.defaults))
        self._judge = LiveJudge(self._config)
        self._systems: dict[str, NamedSystem] = {}
        self._checked: set[tuple[str, str]] = set()

    def prepare(self) -> WorkerReply:
        """Checks and loads the first system, so that the first click need not wait for that."""
        name, *others = self._orders.systems
        try:
            self._warm_up(self._named(name))
        except MissDiagError as error:
            if not others:
                raise
            notify(f"{name} is not live. {error}")
        return WorkerReply()

    def answer(self, question: Question) -> WorkerReply:
        """The system's result on the question's graph. Raises unless the stored answers are this system's."""
        named, dataset = self._named(question.system), question.dataset
        stored_answers = InstanceStore(self._reader, dataset, named.name, question.instance_id)
        with self._reader.together():
            stored, described = self._reader.systems(dataset).get(named.name), self._reader.dataset(dataset)
            instance = self._reader.instances(dataset, [question.instance_id])(question.instance_id)
            stale = only_stale(stored_answers.answers(), self._engine.reader)
            others = other_readers(self._reader, dataset, self._engine.reader)
        if not (stored and described) or (version := question.version_of(instance)).key != question.graph_key:
            raise MissDiagError(f"{self._path} has changed. Press “Show new results”.")
        _require_same(named, [stored])
        named.recall(stored)
        if others:
            raise MissDiagError(
                f"The stored prose was read by {others[0]}. Name it as `reader` in the dashboard's --config."
            )
        same_readings(
            self._path, named.name, self._reader.with_additions(dataset, [(instance, stale)]), self._engine.reader
        )
        if named.core.is_opaque and stored.verdict != VARYING:
            self._require_same_answer(named, instance, stored_answers)
        result = self._ask(named, version, calls := _Calls(stored_answers))
        if not result.scores:
            return WorkerReply(Result(result.answer, {}, calls.new))
        semantic, problem = self._judge.score(version.extended, result.answer, described, stored)
        return WorkerReply(Result(result.answer, {**result.scores, **semantic}, calls.new), problem)

    def _require_same_answer(self, named: NamedSystem, instance: Instance, stored_answers: InstanceStore) -> None:
        """A what-if is measured against the stored answer on the complete graph, which the system must still give."""
        key = Version(instance).key
        stored = stored_answers.results([key]).get(key)
        if (named.name, key) in self._checked or not stored or stored.answer.status != OK:
            return
        now = self._ask(named, Version(instance), None).answer
        if now.status == OK and now.answers != stored.answer.answers:
            raise MissDiagError(
                f"On the complete graph, {named.name} said {stored.answer.answers} and now says {now.answers}. It "
                "has changed, or it varies. Run its sweep's command again, which tells the two apart."
            )
        self._checked.add((named.name, key))

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._path)

    @cached_property
    def _specs(self) -> dict[str, SystemSpec]:
        specs = self._config.specs(self._orders.origin, self._orders.overrides)
        return {spec.name: spec for spec in specs if spec.name in self._orders.systems}

    def _named(self, name: str) -> NamedSystem:
        if name not in self._systems:
            self._systems[name] = NamedSystem(self._specs[name], has_gpu=None)
            self._systems[name].recover()
        return self._systems[name]

    def _warm_up(self, named: NamedSystem) -> None:
        datasets = [] if is_absent(self._path) else self._reader.datasets()
        _require_same(named, [row for name in datasets if (row := self._reader.systems(name).get(named.name))])
        # Nothing is sent to a server or a user's code that no visitor asked for.
        if named.core.language_model and not named.core.is_opaque:
            self._ask(named, Version(build_instance(_WARM_UP, seed=0)), None)
        for described in filter(None, (self._reader.dataset(name) for name in datasets)):
            # An answer can do without the judge, and then says why.
            with suppress(MissDiagError):
                self._judge.warm_up(described)

    def _ask(self, named: NamedSystem, version: Version, calls: CallStore | None) -> Result:
        """With its scores under the metrics that need no judge."""
        exact = Scorer([name for name, metric in METRICS.items() if not metric.semantic])
        request = Keyed(version, AnswerKey("", named.name, version.instance.id, version.key, ""))
        finished: list[Answered[Keyed]] = []
        Session(named, self._engine, exact).answer([request], finished.extend, calls)
        ((_, answer, scores),) = finished
        assert answer
        return Result(answer, scores)


def _require_same(named: NamedSystem, stored: Sequence[SystemRow]) -> None:
    """Refuse a system that is none of those stored under its name, if any are."""
    objections = [named.objection_to(row) for row in stored]
    if objections and all(objections):
        raise MissDiagError(
            f"The stored system {named.name!r} {objections[0]}. Only the same system can answer a what-if: start the "
            "dashboard with the run's own --config or --set, or answer afresh with `missdiag run --fresh`."
        )
