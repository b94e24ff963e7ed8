"""Scores that were made in different ways are never set side by side: the difference would pass for the systems'."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.scoring.replies import DEFAULT_READER, NO_READER, READER_VERSION
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.stats.study import Study
from missdiag_core.store.differences import differences

READER, MODEL, RULES = "the reply reader", "the model that reads prose", "the rules of semantic matching"
_TODAYS = {READER: READER_VERSION, MODEL: DEFAULT_READER, RULES: RULES_VERSION}


def _versions(study: Study, systems: Sequence[str], metric: str, of: str) -> dict[str, set[Any]]:
    """For each of `systems` whose scores under `metric` depend on `of`: the versions of it behind them."""
    if of != RULES:
        stored: Mapping[str, set[Any]] = study.reader_versions if of == READER else study.readers
        return {system: stored[system] for system in systems if system in stored}
    if not metric_named(metric).semantic:
        return {}
    scored = study.systems.loc[~np.isnan(study.scores(metric).complete).all(1), "rules"]
    return {system: {int(scored[system])} for system in systems if system in scored}


def stale_systems(study: Study, systems: Sequence[str], metric: str) -> dict[str, str]:
    """Those to leave out so that the rest share the newest version they can, each with what it is a version of."""
    stale: dict[str, str] = {}
    for of in _TODAYS:
        versions = _versions(study, [system for system in systems if system not in stale], metric, of)
        newest = max((own for own in versions.values() if len(own) == 1), key=_recency, default=None)
        stale |= {system: of for system, own in versions.items() if own != newest}
    return stale


def _recency(versions: set[Any]) -> tuple[bool, Any]:
    return versions != {NO_READER}, max(versions)


def require_same_scoring(shown: Sequence[tuple[Study, Sequence[str]]], metric: str) -> None:
    """Raises, with the commands that mend it, unless these systems of these data sets were all scored alike."""
    if metric_named(metric).semantic:
        _require_same_judge([study for study, _ in shown])
    for of, todays in _TODAYS.items():
        found = [(study, *each) for study, systems in shown for each in _versions(study, systems, metric, of).items()]
        if len({version for _, _, own in found for version in own}) < 2:
            continue
        # One system for each version says enough.
        examples = {" and ".join(map(str, sorted(own))): (study, system) for study, system, own in reversed(found)}
        which = "; ".join(
            f"{numbers} for {system} on {study.dataset!r} of {study.reader.path}"
            for numbers, (study, system) in sorted(examples.items())
        )
        commands = [rescore_command(study) for study, _, own in found if own != {todays}]
        raise _refusal(
            f"versions of {of} ({which})", [f"{each} --reader default" if of == MODEL else each for each in commands]
        )


def _require_same_judge(studies: Sequence[Study]) -> None:
    first, *others = studies
    for other in others:
        if changed := differences(first.judge, other.judge, "{} is {!r} against {!r}"):
            # Under one name, either may be the judge that is out of date.
            again = [first, other] if first.judge.get("model") == other.judge.get("model") else [other]
            raise _refusal(f"two judges ({changed})", [rescore_command(study, first.judge) for study in again])


def _refusal(mixed: str, commands: Sequence[str]) -> MissDiagError:
    said = f"The figures would mix {mixed}. First score the stored answers again, which asks no system:"
    return MissDiagError("\n  ".join([said, *dict.fromkeys(commands)]))


def rescore_command(study: Study, judge: Mapping[str, Any] | None = None) -> str:
    """What brings a data set's scores up to date, under its own judge unless another is given."""
    words = ["missdiag", "rescore", str(study.reader.path), "--dataset", study.dataset]
    # A language model's scores are renewed only if it is named, and replies are read again only if all scores are.
    if judge or "model" in (judge := study.judge):
        words += ["--judge", str(judge.get("model", "encoder"))]
        words += ["--base-url", str(judge["base_url"])] if judge.get("base_url") else []
    return shlex.join(words)
