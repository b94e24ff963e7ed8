"""Scoring stored answers, without asking any system."""

from collections.abc import Collection, Sequence
from itertools import islice

from missdiag_core.answers import CUT_OFF, UNREADABLE
from missdiag_core.errors import missing_extra
from missdiag_core.notices import count, notify
from missdiag_core.scoring.replies import NO_READER
from missdiag_core.scoring.scorer import Scorer, Scores
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store.codecs import key_of
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.probes import ProbeStore
from missdiag_core.store.queries import Queries
from missdiag_core.store.rows import AnswerKey, AnswerRow
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.readings import on_revised, only_stale, other_readers, read_again

_INSTANCES_AT_ONCE = 100


def rescore(store: DatasetStore, scorer: Scorer, reader: ProseReader | None) -> int:
    """Read stale replies again, and replace the data set's scores under the scorer's metrics, all in one commit.

    Without `reader`, the stored readings stay. Returns how many answers were scored.
    """
    if scorer.matcher:
        store.set_judge(scorer.matcher.judge.settings)
    left_out = metrics_left_out(store, scorer)
    scored = 0
    for system in store.systems():
        answers = store.answers(system)
        if reader and (stale := only_stale(answers, reader)):
            if any(row.text is None for row in stale):
                notify(f"Warning: {on_revised(system)}")
            elif left_out:
                # The scores that stay would then be those of other answers.
                names = ", ".join(sorted(left_out))
                notify(f"{system}: its replies are read again only by a rescore that covers {names} too.")
            else:
                answers = _read_again(store, system, answers, reader)
        _replace_scores(store, system, scorer, answers)
        scored += len(answers)
    store.writer.commit()
    return scored


def metrics_left_out(store: DatasetStore, scorer: Scorer) -> set[str]:
    """Those of the data set's stored scores that `scorer` would not renew."""
    return Queries(store.reader, store.dataset).metrics() - {metric.name for metric in scorer.metrics}


def sparing_stored_reader(reader: ProseReader, store: DatasetStore) -> ProseReader | None:
    """`reader`, unless the data set's prose was read by another. As with a judge, only the user chooses what runs."""
    if not (others := other_readers(store.reader, store.dataset, reader)):
        return reader
    notify(
        f"{store.dataset}: its prose was read by {others[0]}, so no reply is read again. For that, name the model "
        "with --reader, or give --reader default."
    )
    return None


def catch_up(store: DatasetStore, system: str, scorer: Scorer) -> None:
    """Score a system's stored answers as its new ones will be: under the same metrics, and by the same rules."""
    judge = scorer.matcher.judge if scorer.matcher else None
    for metric in scorer.metrics:
        alone = Scorer([metric.name], judge)
        if metric.semantic and store.systems()[system].rules != RULES_VERSION:
            notify(f"{system}: scoring {metric.name} again, since the rules of semantic matching have changed.")
            _replace_scores(store, system, alone, store.answers(system))
        else:
            _add_scores(store, alone, store.answers(system, without=metric.name))
    store.writer.commit()


def _read_again(store: DatasetStore, system: str, answers: Sequence[AnswerRow], reader: ProseReader) -> list[AnswerRow]:
    """Queue the new readings. Returns the answers as they then are, less those that turn out to be failures."""
    renewed: dict[AnswerKey, AnswerRow] = {}
    cut_off, changed = [], 0
    for row, now in read_again(store.by_graph(only_stale(answers, reader)), reader, store):
        if now.reading == CUT_OFF:
            cut_off.append(row)
            continue
        changed += now.answers != row.answers
        renewed[key_of(row)] = now
    if any(row.reader == NO_READER for row in renewed.values()):
        # To go on would put zeros in the place of what was stored.
        raise missing_extra(f"Reading the prose of {system!r}", "sweep")
    store.replace_answers(list(renewed.values()))
    store.withdraw_answers(system, cut_off, "the reply was cut off before any answer: raise max_tokens")
    failures = f" {len(cut_off):,} more were cut off before any answer, and now count as failures." if cut_off else ""
    if prose := [row.reading for row in renewed.values() if row.reader]:
        failures += (
            f" {reader.name} read the prose in {len(prose):,}, and found {prose.count(UNREADABLE):,} unreadable."
        )
    notify(f"{system}: read its stored replies again, which changed {changed:,} of {len(renewed):,} answers.{failures}")
    withdrawn = set(map(key_of, cut_off))
    return [renewed.get(key_of(row), row) for row in answers if key_of(row) not in withdrawn]


def _replace_scores(store: DatasetStore, system: str, scorer: Scorer, answers: Sequence[AnswerRow]) -> None:
    store.drop_scores(system, [metric.name for metric in scorer.metrics], with_equivalents=bool(scorer.matcher))
    if scorer.matcher:
        store.set_rules(system, RULES_VERSION)
    probes = ProbeStore(store, system)
    searches = probes.searches()
    new = _add_scores(store, scorer, answers, wanted_of={row.instance_id for row in searches})
    for metric in {row.metric for row in searches} & {metric.name for metric in scorer.metrics}:
        # A culprit was tested against scores, so it goes when any score of its instance changes.
        old = probes.scores(metric)
        changed = {key.instance_id for key in old if key not in new or new[key].values[metric] != old[key]}
        if outdated := changed & {row.instance_id for row in searches}:
            probes.drop_searches(metric, sorted(outdated))
            notify(
                f"{system}: scores have changed in {count(len(outdated), 'explained question')}, whose culprits "
                "are dropped. Run again with --explain to find them; the stored probes are reused."
            )


def _add_scores(
    store: DatasetStore, scorer: Scorer, answers: Sequence[AnswerRow], wanted_of: Collection[str] = ()
) -> dict[AnswerKey, Scores]:
    """Queue the scores of `answers`. Returns those on the instances whose ids are in `wanted_of`."""
    added = {}
    by_graph = store.by_graph(answers)
    while part := [(instance, row) for instance, rows in islice(by_graph, _INSTANCES_AT_ONCE) for row in rows]:
        scored = scorer.score([(instance, row.answers, row.text) for instance, row in part])
        for (_, row), scores in zip(part, scored, strict=True):
            store.add_scores(key_of(row), scores.values, scores.equivalent)
            if row.instance_id in wanted_of:
                added[key_of(row)] = scores
    return added
