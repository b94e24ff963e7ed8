"""Scoring stored answers, without asking any system."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from missdiag_core.notices import notify
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store.codecs import key_of
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import AnswerRow

_INSTANCES_AT_ONCE = 100


def rescore(ledger: Ledger, scorer: Scorer) -> int:
    """Replace the data set's scores under the scorer's metrics, all in one commit. Returns how many answers it has."""
    if scorer.matcher:
        ledger.set_judge(scorer.matcher.judge.settings)
    answers = 0
    for system in ledger.systems():
        rows = ledger.answers(system)
        _replace_scores(ledger, system, scorer, rows)
        answers += len(rows)
    ledger.writer.commit()
    return answers


def catch_up(ledger: Ledger, system: str, scorer: Scorer) -> None:
    """Score a system's stored answers as its new ones will be: under the same metrics, and by the same rules."""
    judge = scorer.matcher.judge if scorer.matcher else None
    for metric in scorer.metrics:
        alone = Scorer([metric.name], judge)
        if metric.semantic and ledger.systems()[system].rules != RULES_VERSION:
            notify(f"{system}: scoring {metric.name} again, since the rules of semantic matching have changed.")
            _replace_scores(ledger, system, alone, ledger.answers(system))
        else:
            _add_scores(ledger, alone, ledger.answers(system, without=metric.name))
    ledger.writer.commit()


def _replace_scores(ledger: Ledger, system: str, scorer: Scorer, answers: Sequence[AnswerRow]) -> None:
    ledger.drop_scores(system, [metric.name for metric in scorer.metrics], with_equivalents=bool(scorer.matcher))
    if scorer.matcher:
        ledger.set_rules(system, RULES_VERSION)
    _add_scores(ledger, scorer, answers)


def _add_scores(ledger: Ledger, scorer: Scorer, answers: Sequence[AnswerRow]) -> None:
    by_instance = _by_instance(ledger, answers)
    while part := [(instance, row) for instance, rows in islice(by_instance, _INSTANCES_AT_ONCE) for row in rows]:
        scored = scorer.score([(instance, row.answers, row.text) for instance, row in part])
        for (_, row), scores in zip(part, scored, strict=True):
            ledger.add_scores(key_of(row), scores.values, scores.equivalent)


def _by_instance(ledger: Ledger, answers: Sequence[AnswerRow]) -> Iterator[tuple[Instance, list[AnswerRow]]]:
    groups = {instance_id: list(rows) for instance_id, rows in groupby(answers, key=lambda row: row.instance_id)}
    return zip(ledger.reader.instances(ledger.dataset, list(groups)), groups.values(), strict=True)
