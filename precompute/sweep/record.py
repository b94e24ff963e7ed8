"""Scoring answers and queuing their rows."""

from collections.abc import Sequence

from missdiag_core.answers import OK, Answer, Trace
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.writer import Writer
from precompute.sweep.plan import Work

Place = tuple[str, str, str, str, float]
"""Data set, system, instance id, operator and severity."""


def record_answers(
    writer: Writer, scorer: Scorer, dataset: str, system: str, finished: Sequence[tuple[Work, Answer]]
) -> None:
    placed = [
        ((dataset, system, work.instance.id, condition.operator, condition.severity), work, answer)
        for work, answer in finished
        for condition in work.conditions
    ]
    record_scores(writer, scorer, [(place, work.instance, a.answers) for place, work, a in placed if a.status == OK])
    writer.add(
        "answers", [(*place, work.conditions[0].graph_key, a.status, a.answers, a.error) for place, work, a in placed]
    )
    writer.add(
        "traces",
        [
            (dataset, system, work.instance.id, work.conditions[0].graph_key, *_trace_columns(answer.trace))
            for work, answer in finished
            if answer.trace and answer.status == OK
        ],
    )


def record_scores(writer: Writer, scorer: Scorer, answered: Sequence[tuple[Place, Instance, Sequence[str]]]) -> None:
    scored = list(
        zip(answered, scorer.score([(instance, answers, None) for _, instance, answers in answered]), strict=True)
    )
    writer.add("scores", [(*place, *value) for (place, _, _), scores in scored for value in scores.values.items()])
    writer.add("equivalents", [(*place, *pair) for (place, _, _), scores in scored for pair in scores.equivalent])


def _trace_columns(trace: Trace) -> tuple[object, ...]:
    unparsed = sum(not step.parsed for step in trace.steps)
    return trace.exit, len(trace.steps), trace.prompt_tokens, trace.reply_tokens, unparsed, trace.to_json()
