"""Adding one file's rows to a draft, unless they clash with what it already holds."""

import json
from typing import Any
from uuid import uuid4

from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.store import codecs
from missdiag_core.store.differences import differences
from missdiag_core.store.drafts import Draft, Source
from missdiag_core.store.rows import TraceRow
from missdiag_core.store.schema import DROP_UNCONFIRMED, SEARCHES, TABLES

CALLS_IN = "(SELECT unnest(trace ->> '$.steps[*].calls[*]') AS call_key FROM {})"
"""The calls that a table of traces shows."""

_WORDING = "{} is {!r} there and {!r} here"
_OTHER_DATASET = "Give one of the two another name with `missdiag results rename --dataset`."
_OTHER_SYSTEM = "Give one of the two another name with `missdiag results rename --system`."
_OTHER_SETTINGS = (
    "If they are one system, with a new password or from an earlier release, resume its run in each file first. "
    "Otherwise, give one of the two another name with `missdiag results rename --system`."
)
_RESCORE = "Run `missdiag rescore` on each file first, which asks no system."
_SEMANTIC = "SEMI JOIN (FROM {}scores WHERE metric = 'semantic_f1') USING (dataset, system)"


def merge_into(draft: Draft, source: Source) -> None:
    """Add all that `source` has and the draft lacks. Raises at the first clash, saying what differs."""
    _refuse_clashes(draft, source)
    _tell_of_unchecked_parts(draft, source)
    _join_shared_rows(draft, source)
    differing = "(ours.reply -> ['text', 'scores']) <> (theirs.reply -> ['text', 'scores'])"
    retire_calls(
        draft, f"SELECT call_key FROM calls ours JOIN {source.table('calls')} theirs USING (call_key) WHERE {differing}"
    )
    # Before the source's repeats arrive, which would seem to confirm the draft's own searches.
    draft.database.execute(DROP_UNCONFIRMED)
    draft.database.execute("CREATE OR REPLACE TEMP TABLE confirmed AS FROM repeats WHERE settled IS NOT NULL")
    for name, table in TABLES.items():
        columns = "*"
        if "position" in table.columns:
            scope = "true" if name == "datasets" else "ours.dataset = theirs.dataset"
            after_ours = f"(SELECT coalesce(max(position) + 1, 0) FROM {name} ours WHERE {scope})"
            within = "" if name == "datasets" else "PARTITION BY dataset"
            columns = f"* REPLACE ({after_ours} + row_number() OVER ({within} ORDER BY position) - 1 AS position)"
        new_rows = f"FROM {source.table(name)} ANTI JOIN {name} USING ({', '.join(table.key)})"
        if name in (*SEARCHES, "repeats"):
            # The explanation of a system that varies rests on its own repeats, so it comes whole from one file.
            new_rows += " ANTI JOIN confirmed USING (dataset, system, instance_id)"
        draft.database.execute(f"INSERT INTO {name} SELECT {columns} FROM ({new_rows}) theirs")
    draft.database.execute(DROP_UNCONFIRMED)
    draft.database.execute(
        "UPDATE systems SET planned = greatest(planned, (SELECT count(*) FROM outcomes "
        "WHERE outcomes.dataset = systems.dataset AND outcomes.system = systems.system))"
    )


def retire_calls(draft: Draft, query: str, *parameters: object) -> None:
    """Take the calls whose keys `query` gives out of the cache, to make way for other replies to the same prompts.

    They get new keys, and so do the traces that show them: a trace always shows the reply that it really got.
    """
    database, suffix = draft.database, f"~{uuid4().hex[:8]}"
    keys = {key for (key,) in database.execute(query, parameters).fetchall()}
    if not keys:
        return
    database.execute(
        "UPDATE calls SET model_key = NULL, call_key = call_key || ? WHERE call_key IN (SELECT unnest(?))",
        [suffix, list(keys)],
    )
    changed = []
    for values in database.execute("FROM traces WHERE calls > 0").fetchall():
        row = TraceRow(*values)
        trace = codecs.unpack_trace(row.trace)
        if any(key in keys for step in trace.steps for key in step.calls):
            for step in trace.steps:
                step.calls = [key + suffix if key in keys else key for key in step.calls]
            changed.append(row._replace(trace=codecs.pack_trace(trace)))
    database.register("changed", codecs.to_arrow(TABLES["traces"], changed))
    database.execute(f"UPDATE traces SET trace = changed.trace FROM changed WHERE {_same_key('traces', 'changed')}")


def _tell_of_unchecked_parts(draft: Draft, source: Source) -> None:
    """Only a shared answer shows that two parts of a run of a user's code or a server came from one system."""
    answers, key = source.table("answers"), ", ".join(TABLES["answers"].key)
    for dataset, system in draft.database.execute(
        f"SELECT dataset, system FROM systems SEMI JOIN answers USING (dataset, system) SEMI JOIN {answers} "
        f"USING (dataset, system) ANTI JOIN (FROM answers SEMI JOIN {answers} USING ({key})) USING (dataset, system) "
        "WHERE (family = 'custom' AND (settings ->> 'kind') <> 'file') OR (settings ->> 'backend') = 'openai' "
        "ORDER BY ALL"
    ).fetchall():
        notify(
            f"Warning: the answers of {system!r} on {dataset!r} in {source.path} share no graph with the others, so "
            "nothing shows that it behaved alike in both. Run it once on the merged file, which spot-checks them all."
        )


def _same_key(table: str, other: str) -> str:
    return " AND ".join(f"{table}.{column} = {other}.{column}" for column in TABLES[table].key)


def _join_shared_rows(draft: Draft, source: Source) -> None:
    """Where both have a row, the draft's stays. These are the exceptions."""

    def theirs(table: str) -> str:
        return f"{source.table(table)} theirs WHERE {_same_key(table, 'theirs')}"

    run = draft.database.execute
    run(f"UPDATE datasets SET judge = coalesce(datasets.judge, theirs.judge) FROM {theirs('datasets')}")
    has_semantic = f"(systems.dataset, systems.system) IN (SELECT dataset, system FROM systems {_SEMANTIC.format('')})"
    verdicts = "list_filter(['changed', 'varying', 'same'], lambda each: each IN (systems.verdict, theirs.verdict))"
    run(
        f"UPDATE systems SET planned = greatest(systems.planned, theirs.planned), verdict = {verdicts}[1], "
        "superseded = systems.superseded OR theirs.superseded, "
        "operators = list_sort(list_distinct(systems.operators || theirs.operators)), "
        f"rules = CASE WHEN {has_semantic} THEN systems.rules ELSE theirs.rules END FROM {theirs('systems')}"
    )
    run(f"DELETE FROM repeats USING {theirs('repeats')} AND repeats.settled IS NULL AND theirs.settled IS NOT NULL")
    for table in ("outcomes", "probes"):
        run(f"DELETE FROM {table} USING {theirs(table)} AND {table}.status <> 'ok' AND theirs.status = 'ok'")


def _refuse_clashes(draft: Draft, source: Source) -> None:
    def differing(table: str, column: str, also: str = "true") -> list[tuple[Any, ...]]:
        """The key of each row whose `column` differs, followed by the two values."""
        key = ", ".join(TABLES[table].key)
        return draft.database.execute(
            f"SELECT {key}, ours.{column}, theirs.{column} FROM {table} ours JOIN {source.table(table)} theirs "
            f"USING ({key}) WHERE ours.{column} IS DISTINCT FROM theirs.{column} AND {also} ORDER BY ALL"
        ).fetchall()

    def unlike(table: str, column: str, key: str, chosen: str = "") -> list[tuple[Any, ...]]:
        """Each `key` that both have, with two values of `column` that must not be pooled. `chosen` may name scores."""
        ours, theirs = (
            f"SELECT DISTINCT {key}, {column} FROM {prefix}{table} {chosen.format(prefix)}"
            for prefix in ("", source.table(""))
        )
        return draft.database.execute(
            f"SELECT {key}, ours.{column}, theirs.{column} FROM ({ours}) ours JOIN ({theirs}) theirs USING ({key}) "
            f"WHERE ours.{column} <> theirs.{column} ORDER BY ALL"
        ).fetchall()

    def clash(what: str, advice: str) -> MissDiagError:
        earlier = ", ".join(str(each.path) for each in draft.sources[: draft.sources.index(source)])
        return MissDiagError(f"{source.path}: clashes with {earlier}: {what}. Nothing was merged. {advice}")

    def in_words(ours: str, theirs: str) -> str:
        return differences(json.loads(ours), json.loads(theirs), _WORDING)

    for dataset, *protocols in differing("datasets", "protocol"):
        if changed := in_words(*protocols):
            raise clash(f"{dataset!r} has another protocol: {changed}", _OTHER_DATASET)
    for dataset, *judges in differing("datasets", "judge", "ours.judge IS NOT NULL AND theirs.judge IS NOT NULL"):
        if changed := in_words(*judges):
            raise clash(
                f"{dataset!r} has another judge: {changed}", "Score both by one, with `missdiag rescore --judge`."
            )
    for dataset, instance_id, *_ in differing("instances", "digest"):
        raise clash(f"the question {instance_id!r} of {dataset!r} differs, or its context edges do", _OTHER_DATASET)
    for dataset, operator, *_ in differing("operators", "has_severity"):
        raise clash(f"{operator!r} of {dataset!r} names two different operators", _OTHER_DATASET)
    for dataset, operator, *_ in differing("operators", "source"):
        raise clash(f"{operator!r} of {dataset!r} is another snapshot", _OTHER_DATASET)
    for column in ("graph_key", "reason"):
        for dataset, instance_id, operator, severity, *_ in differing("conditions", column):
            what = f"{operator} at α = {severity:g} edited other edges of {instance_id!r} of {dataset!r}"
            raise clash(what, _OTHER_DATASET)
    for dataset, system, *settings in differing("systems", "settings"):
        if changed := in_words(*settings):
            raise clash(f"the system {system!r} of {dataset!r} has other settings: {changed}", _OTHER_SETTINGS)
    for dataset, *_ in unlike("answers", "reader_version", "dataset"):
        raise clash(f"the replies of {dataset!r} were read by two versions of the reader", _RESCORE)
    for dataset, *models in unlike("answers", "reader", "dataset"):
        what = f"the prose of {dataset!r} was read by {' and by '.join(models)}"
        raise clash(what, "Run `missdiag rescore` on each file first, with the same --reader.")
    for dataset, *_ in unlike("systems", "rules", "dataset", _SEMANTIC):
        raise clash(f"semantic_f1 of {dataset!r} was scored by two versions of the rules", _RESCORE)
    for dataset, system, *metrics in unlike("searches", "metric", "dataset, system"):
        what = f"the system {system!r} of {dataset!r} is explained under {' and under '.join(metrics)}"
        raise clash(what, "Run it with --explain and the same first --metric for both files; its probes are reused.")
    for dataset, system, instance_id, *_, ours, theirs in differing("answers", "answers"):
        what = f"on one graph of {instance_id!r} in {dataset!r}, {system!r} answered {ours} there and {theirs} here"
        raise clash(what, _OTHER_SYSTEM)
