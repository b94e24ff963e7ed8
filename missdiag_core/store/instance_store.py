"""All that a results file holds of one system on one instance, whether a condition or a probe asked for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from missdiag_core.answers import Answer
from missdiag_core.store import codecs
from missdiag_core.store.reader import Exchange, Reader
from missdiag_core.store.rows import AnswerRow, SearchRow
from missdiag_core.store.schema import BY_ANSWER, EDGE_EFFECTS

_OURS = "WHERE dataset = $1 AND system = $2 AND instance_id = $3"
_OF_GRAPHS = f"{_OURS} AND graph_key IN (SELECT unnest($4::VARCHAR[]))"


@dataclass(frozen=True)
class Result:
    """What a system made of one graph."""

    answer: Answer
    scores: Mapping[str, float] = field(default_factory=dict)
    """By metric, from 0 to 1."""
    exchanges: Mapping[str, Exchange] = field(default_factory=dict)
    """The calls of its trace that the file lacks, by key."""


@dataclass(frozen=True)
class InstanceStore:
    reader: Reader
    dataset: str
    system: str
    instance_id: str

    def searches(self) -> list[SearchRow]:
        """Empty unless `--explain` has reached the instance."""
        return self.reader.select("searches", _OURS, *self._names)

    def edge_effects(self) -> dict[int, float]:
        """δ, from −1 to 1, of each edge that was tested alone."""
        return dict(self.reader.rows(f"SELECT edge, delta FROM ({EDGE_EFFECTS}) {_OURS}", *self._names))

    def results(self, graph_keys: Sequence[str]) -> dict[str, Result]:
        """By key, for those of the graphs that the system has answered, or else has failed on."""
        with self.reader.together():
            found = self._answered(graph_keys)
            return found if len(found) == len(set(graph_keys)) else self._failed(graph_keys) | found

    def answers(self) -> list[AnswerRow]:
        return self.reader.select("answers", _OURS, *self._names)

    def replies_of(self, model_key: str) -> dict[str, str]:
        """The model's replies, as JSON by call key, to the calls that its traces name."""
        with self.reader.together():
            packed = self.reader.rows(f"SELECT trace FROM traces {_OURS}", *self._names)
            keys = {key for (trace,) in packed for step in codecs.unpack_trace(trace).steps for key in step.calls}
            query = (
                "SELECT call_key, reply FROM calls WHERE model_key = ? AND call_key IN (SELECT unnest(?::VARCHAR[]))"
            )
            return dict(self.reader.rows(query, model_key, list(keys)))

    @property
    def _names(self) -> tuple[str, str, str]:
        return self.dataset, self.system, self.instance_id

    def _answered(self, graph_keys: Sequence[str]) -> dict[str, Result]:
        # A prediction file may have answered one graph twice. The first variant comes last, and so is the one kept.
        rows = self.reader.rows(
            "SELECT graph_key, answers, text, reading, trace, list(metric), list(score) "
            f"FROM (FROM answers {_OF_GRAPHS}) LEFT JOIN (FROM traces {_OF_GRAPHS}) {BY_ANSWER} "
            f"LEFT JOIN (FROM scores {_OF_GRAPHS}) {BY_ANSWER} "
            "GROUP BY graph_key, variant, answers, text, reading, trace ORDER BY variant DESC",
            *(*self._names, list(graph_keys)),
        )
        return {
            key: Result(
                Answer(answers, codecs.unpack_trace(trace) if trace else None, text=text, reading=reading),
                {metric: score for metric, score in zip(metrics, scores, strict=True) if metric},
            )
            for key, answers, text, reading, trace, metrics, scores in rows
        }

    def _failed(self, graph_keys: Sequence[str]) -> dict[str, Result]:
        query = " UNION ".join(
            f"SELECT graph_key, status, error FROM {table} {_OF_GRAPHS} AND status <> 'ok'"
            for table in ("probes", "outcomes")
        )
        rows = self.reader.rows(query, *self._names, list(graph_keys))
        return {key: Result(Answer([], status=status, error=error)) for key, status, error in rows}
