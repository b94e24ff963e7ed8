"""The named queries behind the analyses, each over one data set."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import PLACEBO
from missdiag_core.scoring.replies import NO_READER
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import OperatorRow
from missdiag_core.store.schema import BY_ANSWER, DROPS_INSTANCE, SHOWN

_FAILED = "status IN ('failed', 'cut_off')"
_ANSWERED = "FROM outcomes WHERE dataset = $1 AND status = 'ok'"
_GRAPH = "instance_id, graph_key, variant"
_SHOWN_OUTCOMES = f"(FROM outcomes WHERE {SHOWN})"


class Axes(NamedTuple):
    """The names along each axis of a study's arrays."""

    draw: Sequence[int]
    severity: Sequence[float]
    system: Sequence[str]
    instance_id: Sequence[str]
    operator: Sequence[str]
    graph: pd.DataFrame
    """From `Queries.graphs`."""


class Queries:
    def __init__(self, reader: Reader, dataset: str) -> None:
        self._reader, self._dataset = reader, dataset

    def _frame(self, sql: str, *parameters: Any, **tables: pd.DataFrame) -> pd.DataFrame:
        return self._reader.frame(sql, self._dataset, *parameters, **tables)

    def instances(self) -> pd.DataFrame:
        """In their order. `cluster` numbers the groups, and an instance without one is its own."""
        return self._frame(
            "SELECT instance_id, question, array_to_string(answers, ' | ') AS gold, group_id, metadata, answer_count, "
            "support_edges, context_edges, hops, "
            "dense_rank() OVER (ORDER BY group_id, CASE WHEN group_id IS NULL THEN instance_id END) AS cluster "
            "FROM instances WHERE dataset = $1 ORDER BY position"
        )

    def systems(self, families: Sequence[str]) -> pd.DataFrame:
        """Family by family, with how many conditions are `answered` or `failed`, and how many instances `too_long`."""
        return self._frame(
            "SELECT system, kind, family, settings, versions, planned, rules, verdict, superseded, operators, "
            "coalesce(COLUMNS(['answered', 'failed', 'too_long']), 0) FROM systems LEFT JOIN ("
            f"  SELECT system, count(*) FILTER (NOT {_FAILED}) AS answered, count(*) FILTER ({_FAILED}) AS failed, "
            f"  count(DISTINCT instance_id) FILTER ({DROPS_INSTANCE}) AS too_long "
            "  FROM outcomes WHERE dataset = $1 GROUP BY system"
            ") USING (system) WHERE dataset = $1 ORDER BY list_position($2, family), position",
            list(families),
        )

    def replies(self) -> pd.DataFrame:
        """By system, with each graph counted once, and each step of a pipeline as a reply.

        The columns are `replies`, of which `abstained`, `unreadable` and `cut_off`, and `unread` for want of a model;
        and `complete`, the answers on complete graphs, of which `empty`.
        """
        return self._frame(
            f"""
            SELECT system, sum(greatest(1, steps))::BIGINT AS replies,
                   count(*) FILTER (reading = 'abstained') AS abstained,
                   sum(greatest(0, parse_failures, (reading = 'unreadable')::INT))::BIGINT AS unreadable,
                   count(*) FILTER (answers IS NULL) AS cut_off,
                   count(*) FILTER (reader = '{NO_READER}') AS unread,
                   count(answers) FILTER (is_complete) AS complete,
                   count(*) FILTER (is_complete AND len(answers) = 0) AS empty
            FROM (
                SELECT dataset, system, instance_id, graph_key, variant, bool_or(operator = 'complete') AS is_complete
                FROM outcomes WHERE dataset = $1 AND status IN ('ok', 'cut_off') GROUP BY ALL
            ) LEFT JOIN answers said {BY_ANSWER} LEFT JOIN traces {BY_ANSWER} GROUP BY system
            """
        ).set_index("system")

    def reader_versions(self) -> dict[str, set[int]]:
        """For each system that has any answer read from a stored reply: the versions of the reader that read them."""
        query = (
            "SELECT system, list(DISTINCT reader_version) FROM answers "
            "WHERE dataset = ? AND reader_version IS NOT NULL GROUP BY system"
        )
        return {system: set(versions) for system, versions in self._reader.rows(query, self._dataset)}

    def readers(self) -> dict[str, set[str]]:
        """For each system that has replied in prose: the models that read it."""
        query = (
            "SELECT system, list(DISTINCT reader) FROM answers WHERE dataset = ? AND reader IS NOT NULL GROUP BY system"
        )
        return {system: set(models) for system, models in self._reader.rows(query, self._dataset)}

    def slots(self) -> list[tuple[str, float]]:
        """Each operator and severity that any instance has."""
        return self._reader.rows("SELECT DISTINCT operator, severity FROM conditions WHERE dataset = ?", self._dataset)

    def operators(self) -> list[OperatorRow]:
        """In the order in which they were first run."""
        return self._reader.select("operators", "WHERE dataset = ? ORDER BY position", self._dataset)

    def draws(self) -> int:
        """The most draws that any condition has."""
        query = "SELECT coalesce(max(draw), 0) + 1 FROM conditions WHERE dataset = ?"
        return int(self._reader.rows(query, self._dataset)[0][0])

    def coverage(self) -> pd.DataFrame:
        """By system: in how many `draws` it has answered any operator, and in how many any `placebo`."""
        return self._frame(
            "SELECT system, count(DISTINCT draw) FILTER (operator NOT IN ('complete', $2)) AS draws, "
            f"count(DISTINCT draw) FILTER (operator = $2) AS placebo {_ANSWERED} GROUP BY system",
            PLACEBO,
        ).set_index("system")

    def metrics(self) -> set[str]:
        """Those under which anything is scored."""
        return set(self._frame("SELECT DISTINCT metric FROM scores WHERE dataset = $1")["metric"])

    def removals(self, axes: Axes, evidence_states: Sequence[str], reasons: Sequence[str]) -> pd.DataFrame:
        """What each condition removed, by position in draws, severities, instances and operators."""
        return self._by_position(
            axes,
            ["draw", "severity", "instance_id", "operator"],
            "true AS planned, reason IS NULL AS feasible, support_removed AS support, context_removed AS context, "
            "len(added) - reached AS added, "
            "list_position($2, evidence) - 1 AS evidence, "
            "coalesce(list_position($3, reason) - 1, 0)::TINYINT AS reason",
            "FROM conditions WHERE dataset = $1",
            list(evidence_states),
            list(reasons),
        )

    def graphs(self) -> pd.DataFrame:
        """Each graph that any system has answered for a condition, numbered by `at`.

        Outcomes, scores and answers are each read against these numbers. Joining two of them takes six times as long.
        """
        graphs = self._frame(f"SELECT DISTINCT {_GRAPH} {_ANSWERED}").astype("str")
        return graphs.assign(at=np.arange(len(graphs), dtype=np.int32))

    def answered(self, axes: Axes, names: Sequence[str], operators: Sequence[str]) -> pd.DataFrame:
        """The `graph` of each answered condition of `operators`, by position on the axes `names`."""
        source = f"{_ANSWERED} AND operator IN (SELECT unnest($2::VARCHAR[]))"
        return self._by_position(axes, [*names, "graph"], "", source, list(operators))

    def scores(self, axes: Axes, metric: str) -> pd.DataFrame:
        """`score`, by position in systems and graphs."""
        source = "FROM scores WHERE dataset = $1 AND metric = $2"
        return self._by_position(axes, ["system", "graph"], "score", source, metric)

    def changed_answers(self, axes: Axes) -> pd.DataFrame:
        """The positions, in systems and graphs, of the answers that are not those on the complete graph.

        The answers' order and case do not count.
        """
        names = "list_sort(list_distinct(list_transform({}.answers, lambda name: lower(name))))"
        source = (
            f"SELECT after.* FROM (FROM ({_ANSWERED} AND operator = 'complete') JOIN answers {BY_ANSWER}) before "
            "JOIN answers after USING (dataset, system, instance_id) WHERE CASE WHEN after.answers = before.answers "
            f"THEN false ELSE {names.format('after')} <> {names.format('before')} END"
        )
        return self._by_position(axes, ["system", "graph"], "true AS changed", source)

    def partly_scored(self, metric: str) -> list[str]:
        """The systems that have an answer with no score under `metric`."""
        query = """
            SELECT system FROM (SELECT system, count(*) AS given FROM answers WHERE dataset = $1 GROUP BY system)
            LEFT JOIN (SELECT system, count(*) AS scored FROM scores WHERE dataset = $1 AND metric = $2 GROUP BY system)
            USING (system) WHERE given > coalesce(scored, 0)
        """
        return self._frame(query, metric)["system"].tolist()

    def empty_answers(self, axes: Axes) -> pd.DataFrame:
        """The positions, in systems and graphs, of the answers that name nothing, and are not unreadable.

        An empty text is a way to decline for a user's own code, and from a model a reply that cannot be read.
        """
        source = (
            "FROM answers said WHERE dataset = $1 AND coalesce(trim(array_to_string(said.answers, '')), '') = '' "
            "AND (reading IS DISTINCT FROM 'unreadable' OR regexp_full_match(text, '\\s*') "
            "AND system IN (SELECT system FROM systems WHERE dataset = $1 AND family = 'custom'))"
        )
        return self._by_position(axes, ["system", "graph"], "true AS empty", source)

    def first_unread_names(self) -> list[str]:
        """Each name with which an answer begins that no reader has seen."""
        query = "SELECT DISTINCT said.answers[1] AS name FROM answers said WHERE dataset = ? AND reader_version IS NULL"
        return [name for (name,) in self._reader.rows(query, self._dataset) if name]

    def answers_in_doubt(
        self, axes: Axes, systems: Sequence[str], names: Sequence[str], semantic: bool
    ) -> pd.DataFrame:
        """By position: the answers of `systems`, those that begin with one of `names`, and with `semantic` those that
        have `equivalents`. The other columns are the instance's `id`, `answers` and `is_unread`.
        """
        source = f"""
            SELECT * FROM answers said LEFT JOIN (
                SELECT dataset, system, {_GRAPH}, count(*) AS pairs FROM equivalents WHERE dataset = $1 GROUP BY ALL
            ) {BY_ANSWER} WHERE dataset = $1 AND (
                list_contains($2::VARCHAR[], system) OR said.answers[1] IN (SELECT unnest($3::VARCHAR[]))
                OR ($4 AND pairs > 0)
            )
        """
        columns = "instance_id AS id, answers, coalesce(pairs, 0) AS equivalents, reader_version IS NULL AS is_unread"
        return self._by_position(axes, ["system", "graph"], columns, source, list(systems), list(names), semantic)

    def answers_beside_additions(self, axes: Axes) -> pd.DataFrame:
        """By position: the `answers` on graphs with added edges, with the instance's `id` and the version's columns."""
        source = (
            "SELECT * FROM answers said JOIN (SELECT DISTINCT ON (instance_id, graph_key) * FROM conditions WHERE "
            "dataset = $1 AND len(added) > 0 ORDER BY operator) USING (dataset, instance_id, graph_key)"
        )
        columns = "instance_id AS id, answers, removed, added, added_ids, reached"
        return self._by_position(axes, ["system", "graph"], columns, source)

    def unpacker(self, instance_ids: Sequence[str]) -> Callable[[str], Instance]:
        return self._reader.instances(self._dataset, instance_ids)

    def too_long(self, axes: Axes) -> pd.DataFrame:
        """The positions of each system and instance that is dropped for a prompt that did not fit."""
        source = f"FROM outcomes WHERE dataset = $1 AND {DROPS_INSTANCE}"
        return self._by_position(axes, ["system", "instance_id"], "status", source)

    def _by_position(self, axes: Axes, names: Sequence[str], columns: str, source: str, *values: Any) -> pd.DataFrame:
        """Rows of `source`, with each of `names` replaced by its position on that axis.

        A running sweep may have added rows since the axes were read. The joins leave those out.
        """
        tables = {f"{name}_axis": axes.graph if name == "graph" else _axis(name, getattr(axes, name)) for name in names}
        positions = ", ".join(f"{name}_axis.at AS {name}" for name in names)
        joins = " ".join(f"JOIN {name}_axis USING ({_GRAPH if name == 'graph' else name})" for name in names)
        return self._frame(f"SELECT {positions}, {columns} FROM ({source}) {joins}", *values, **tables)

    def exits(self, severity: float, draws: Mapping[str, int], included: pd.DataFrame) -> pd.DataFrame:
        """The `exit` of each system in each of its `draws`, on each `instance_id` and `operator` included."""
        return self._frame(
            f"SELECT system, operator, instance_id, exit FROM {_SHOWN_OUTCOMES} JOIN traces {BY_ANSWER} "
            "JOIN included USING (instance_id, operator) WHERE exit IS NOT NULL",
            *(severity, list(draws), list(draws.values())),
            included=included,
        )

    def equivalents(self, severity: float, draws: Mapping[str, int], included: pd.DataFrame) -> pd.DataFrame:
        """The pairs that only semantic matching accepts, among the answers that `exits` looks at.

        `draw` is the first that has the pair.
        """
        return self._frame(
            "SELECT predicted, gold, system, instance_id, operator, min(draw) AS draw "
            f"FROM {_SHOWN_OUTCOMES} JOIN equivalents {BY_ANSWER} JOIN included USING (instance_id, operator) "
            "GROUP BY ALL ORDER BY ALL",
            *(severity, list(draws), list(draws.values())),
            included=included,
        )

    def feasibility(self, severity: float, operators: Sequence[str]) -> pd.DataFrame:
        """How many `instances` each operator has in each `status`: feasible, or the reason why not."""
        return self._frame(
            "SELECT operator, coalesce(reason, 'feasible') AS status, count(*) AS instances FROM conditions "
            "WHERE dataset = $1 AND severity = $2 AND draw = 0 AND list_contains($3, operator) "
            "GROUP BY operator, reason ORDER BY list_position($3, operator), status",
            *(severity, list(operators)),
        )

    def marks(self, severity: float, operators: Sequence[str]) -> pd.DataFrame:
        """By instance id, to tell whether two data sets did the same to it: the key of the `complete` graph, those of
        the operators' `graphs`, and the positions `removed`. Later draws follow from the seed, as draw 0 does.
        """
        return self._frame(
            "SELECT instance_id, string_agg(graph_key, ' ' ORDER BY operator) AS graphs, "
            "any_value(complete) AS complete, "
            "md5(string_agg(list_sort(removed)::VARCHAR, ' ' ORDER BY operator)) AS removed FROM conditions JOIN ("
            "  SELECT dataset, instance_id, graph_key AS complete FROM conditions WHERE operator = 'complete'"
            ") USING (dataset, instance_id) "
            "WHERE dataset = $1 AND severity = $2 AND draw = 0 AND list_contains($3, operator) GROUP BY instance_id",
            *(severity, list(operators)),
        ).set_index("instance_id")

    def costs(self) -> pd.DataFrame:
        """By system, the mean `seconds`, `calls` and tokens of an answer to a condition; null where any is unknown.

        A call counts at what it first cost, for every answer that rests on it.
        """
        return self._frame(
            f"""
            SELECT system, CASE WHEN count(seconds) = count(*) THEN avg(seconds) END AS seconds,
                   avg(coalesce(calls, 0)) AS calls,
                   CASE WHEN NOT bool_or(calls > 0 AND prompt_tokens = 0) IS TRUE
                        THEN avg(coalesce(COLUMNS(['prompt_tokens', 'reply_tokens']), 0)) END
            FROM answers SEMI JOIN outcomes {BY_ANSWER} LEFT JOIN traces {BY_ANSWER} WHERE dataset = $1 GROUP BY system
            """
        ).set_index("system")

    def spending(self) -> pd.DataFrame:
        """The rows of `SpendingRow`, the latest first."""
        return self._frame("SELECT * EXCLUDE (dataset) FROM spending WHERE dataset = $1 ORDER BY run DESC, system")

    def sampled(self) -> dict[str, bool | None]:
        """By system: whether a server sampled any reply. None if none is known to be, and some are unknown."""
        query = (
            "SELECT system, CASE WHEN bool_or(sampled) THEN true WHEN count(sampled) = count(*) THEN false END "
            "FROM traces WHERE dataset = ? GROUP BY system"
        )
        return dict(self._reader.rows(query, self._dataset))

    def troubles(self) -> pd.DataFrame:
        """Each system's errors, the commonest first, with one condition that each befell."""
        return self._frame(
            "SELECT system, status, error, count(*) AS conditions, "
            "unnest(min({'draw': draw, 'instance_id': instance_id, 'operator': operator, 'severity': severity})) "
            "FROM outcomes "
            "WHERE dataset = $1 AND status <> 'ok' GROUP BY system, status, error "
            "ORDER BY conditions DESC, system, error"
        )


def _axis(name: str, values: Sequence[Any]) -> pd.DataFrame:
    kind = {"severity": "float64", "draw": "int64"}.get(name, "str")
    positions = np.arange(len(values), dtype=np.min_scalar_type(len(values)))
    return pd.DataFrame({name: pd.Series(list(values), dtype=kind), "at": positions})
