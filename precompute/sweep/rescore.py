"""Scoring stored answers, without asking any system."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

from missdiag_core.answers import OK
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.admission import record_judge
from missdiag_core.store.codecs import unpack_instance
from missdiag_core.store.writer import Writer
from precompute.sweep.record import record_scores

_INSTANCES_AT_ONCE = 100


def rescore(writer: Writer, dataset: str, scorer: Scorer) -> int:
    """Replace the data set's scores under the scorer's metrics, all in one commit. Returns how many answers it has."""
    names = [metric.name for metric in scorer.metrics]
    writer.execute("DELETE FROM scores WHERE dataset = ? AND list_contains(?, metric)", dataset, names)
    if scorer.matcher:
        writer.execute("DELETE FROM equivalents WHERE dataset = ?", dataset)
        record_judge(writer, dataset, scorer.matcher.judge.settings)
    answers = writer.query(
        "SELECT dataset, system, instance_id, operator, severity, answers FROM answers "
        "WHERE dataset = ? AND status = ? ORDER BY instance_id",
        dataset,
        OK,
    )
    _score(writer, dataset, scorer, answers)
    writer.commit()
    return len(answers)


def score_missing(writer: Writer, dataset: str, system: str, scorer: Scorer) -> None:
    """Give a system's stored answers the metrics that an earlier, narrower run left out."""
    for metric in scorer.metrics:
        unscored = writer.query(
            "SELECT dataset, system, instance_id, operator, severity, answers FROM answers "
            "ANTI JOIN (SELECT * FROM scores WHERE metric = ?) USING (dataset, system, instance_id, operator, "
            "severity) WHERE dataset = ? AND system = ? AND status = ? ORDER BY instance_id",
            *(metric.name, dataset, system, OK),
        )
        _score(writer, dataset, Scorer([metric.name], scorer.matcher.judge if scorer.matcher else None), unscored)
    writer.commit()


def _score(
    writer: Writer, dataset: str, scorer: Scorer, answers: Sequence[tuple[str, str, str, str, float, list[str]]]
) -> None:
    if not answers:
        return
    packed = dict(writer.query("SELECT instance_id, graph FROM graphs WHERE dataset = ?", dataset))
    by_instance = [list(rows) for _, rows in groupby(answers, key=lambda row: row[2])]
    for start in range(0, len(by_instance), _INSTANCES_AT_ONCE):
        instance = cache(lambda instance_id: unpack_instance(packed[instance_id]))
        rows = [row for rows in by_instance[start : start + _INSTANCES_AT_ONCE] for row in rows]
        record_scores(writer, scorer, [(row[:5], instance(row[2]), row[5]) for row in rows])
