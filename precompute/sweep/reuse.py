"""Whether a system's stored answers, and a served model's stored calls, may be used again: both are spot-checked."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from missdiag_core.answers import CHANGED, OK, SAME, VARYING, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.codecs import answer_of
from missdiag_core.store.dataset_store import DatasetStore
from precompute.backends.base import ModelInfo
from precompute.contract import Request
from precompute.engine.engine import Engine, cache_hits
from precompute.engine.guard import scrubbed
from precompute.sweep.named_system import START_AGAIN, NamedSystem
from precompute.sweep.spot_check import MOST_GRAPHS, Sample, spot_check

_TRIES = 4
_LONGEST_QUOTE = 80


class Changed(MissDiagError):
    """A system no longer gives its stored answers."""


@dataclass(frozen=True)
class _Graph(Request):
    position: int


def check_answers(named: NamedSystem, store: DatasetStore, engine: Engine) -> str | None:
    """`SAME` or `VARYING`; None if nothing is stored. Raises if the system has changed, or cannot be asked."""
    if not (sample := store.sample(named.name, MOST_GRAPHS)):
        return None
    name, path, row = named.name, store.writer.path, store.systems()[named.name]
    graphs = [_Graph(version, at) for at, (version, _) in enumerate(sample)]
    scorer = Scorer(["exact_f1"])

    def described(graph: _Graph, answer: Answer) -> Sample:
        # An earlier release may have stored a secret in it.
        answer = scrubbed(answer, named.core)
        lists = [answer.answers, *([each] for each in answer.answers)]
        score, *alone = (
            each.values["exact_f1"] for each in scorer.score([(graph.version.instance, a, None) for a in lists])
        )
        return Sample(answer.text, tuple(answer.answers), score, tuple(each > 0 for each in alone))

    def answer(positions: Sequence[int]) -> Iterator[tuple[int, Answer]]:
        for finished in named.answer(engine, [graphs[at] for at in positions], calls=None):
            yield from ((graph.position, said) for graph, said in finished)

    def ask(positions: Sequence[int]) -> list[Sample]:
        answers = _all_answered(positions, answer, f"{path}: the system {name!r}", "answers")
        # Format 1 did not store a function's text.
        keeps_text = [sample[at][1].text is not None for at in positions]
        new = (described(graphs[at], said) for at, said in zip(positions, answers, strict=True))
        return [each if kept else each._replace(text=None) for each, kept in zip(new, keeps_text, strict=True)]

    stored = [described(graph, answer_of(said)) for graph, (_, said) in zip(graphs, sample, strict=True)]
    found = spot_check(stored, ask, known_to_vary=row.verdict == VARYING)
    asked, renewed = count(found.asked, "stored graph"), named.new_credentials(row)
    if found.verdict == CHANGED:
        at, now = min(found.differing, key=lambda pair: pair[1].answers == stored[pair[0]].answers)
        why = f" The new value of {' and '.join(renewed)} may be why." if renewed else ""
        raise Changed(
            f"{path}: the system {name!r} has changed: it answers {len(found.differing)} of {asked} otherwise. On "
            f"{graphs[at].version.instance.id!r} it said {_quoted(stored[at], now)}, and now says "
            f"{_quoted(now, stored[at])}.{why} {START_AGAIN}"
        )
    how = "as before" if found.verdict == SAME else "with no sign of a change, but it varies from one ask to the next"
    password = f" So the new value of {' and '.join(renewed)} is taken for a new password." if renewed else ""
    notify(f"{name}: answered {asked} {how}.{password}")
    return found.verdict


def check_calls(
    named: NamedSystem,
    model: ModelInfo,
    store: DatasetStore,
    engine: Engine,
    work: Iterable[Request],
    verdict: str | None,
) -> bool:
    """Whether the call cache may answer a served model's `work`. `verdict` is that on the system's own answers."""
    if not store.has_replies_of(model.key):
        return True
    hits = heapq.nsmallest(MOST_GRAPHS, cache_hits(model, named.system.model_jobs(work), store))
    if not hits:
        return True

    def answer(positions: Sequence[int]) -> Iterator[tuple[int, Answer]]:
        return engine.call_again(model, {at: hits[at][1] for at in positions}, named.spent)

    def ask(positions: Sequence[int]) -> list[Sample]:
        answers = _all_answered(positions, answer, f"{store.writer.path}: the model {model.name!r}", "calls")
        return [Sample(None, tuple(each.answers)) for each in answers]

    found = spot_check([Sample(None, (reply.text,)) for _, _, reply in hits], ask)
    # Another system's replies would make this one its copy, where the two could have differed.
    if found.verdict == SAME or (found.verdict == VARYING and verdict):
        return True
    why = "it has changed" if found.verdict == CHANGED else "it varies from one ask to the next"
    notify(
        f"{named.name}: {model.name} answers {len(found.differing)} of {count(found.asked, 'stored call')} "
        f"otherwise, since {why}. None of its stored calls is used again."
    )
    return False


def _all_answered(
    positions: Sequence[int], answer: Callable[[Sequence[int]], Iterable[tuple[int, Answer]]], who: str, what: str
) -> list[Answer]:
    """A failure may pass, and is tried again. One that stays is a change too, or hides one."""
    answers: dict[int, Answer] = {}
    failed = positions
    for _ in range(_TRIES):
        answers.update(answer(failed))
        failed = [at for at in positions if answers[at].status != OK]
        if not failed:
            return [answers[at] for at in positions]
        if len(failed) == len(positions) > _TRIES:
            break
    raise MissDiagError(
        f"{who} now fails where it once answered ({answers[failed[0]].error}), so nothing shows that its stored {what} "
        "are still its own. Nothing was lost. Mend that and run again, or see the results with `missdiag profile`."
    )


def _quoted(sample: Sample, other: Sample) -> str:
    """The answers, or the text where only that differs."""
    text = repr(list(sample.answers) if sample.answers != other.answers else sample.text)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
