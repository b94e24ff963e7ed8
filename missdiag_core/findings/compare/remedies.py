"""Which stored system is a remedy for which, and what one gains and gives up against the other."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from missdiag_core.findings.compare.numbers import share_differences
from missdiag_core.findings.compare.words import where
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.stats.study import Study
from missdiag_core.wording import RIGHT, UNSUPPORTED, WRONG, isolated, points

_ALWAYS_STORED = {"wrappers", "instructions", "argument"}
_CAME_LATER = {"imports", "module", "credentials", "learned"}


@remembered
def treated(study: Study) -> dict[str, str]:
    """For each system with a remedy: the one that is the same without it, or else without more of its remedies."""
    identities = study.systems["settings"].to_dict()
    found = {}
    for name, identity in identities.items():
        plainer = (
            other for bare in _without_remedies(identity) for other, own in identities.items() if _same(bare, own)
        )
        if baseline := next(plainer, None):
            found[name] = baseline
    return found


def _without_remedies(identity: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    wrappers = identity.get("wrappers", [])
    yield from ({**identity, "wrappers": wrappers[dropped:]} for dropped in range(1, len(wrappers) + 1))
    if identity.get("instructions"):
        yield {**identity, "instructions": ""}
        yield {**identity, "instructions": "", "wrappers": []}


def _same(bare: Mapping[str, Any], stored: Mapping[str, Any]) -> bool:
    """An older run lacks what came later. A user's own code stores only the settings that it was given."""
    may_lack = bare.keys() - _ALWAYS_STORED if bare.get("kind") != "python" else _CAME_LATER
    keys = (bare.keys() | stored.keys()) - (may_lack - stored.keys())
    return all((bare.get(key) or None) == (stored.get(key) or None) for key in keys)


def on_trade(pair: Pair) -> list[str]:
    """Where one of the two is a remedy for the other: where it changes most, and then on complete graphs."""
    systems, remedies = [view.chosen[0] for view in pair.views], treated(pair.first.study)
    if pair.across or not (sides := [at for at in (0, 1) if remedies.get(systems[at]) == systems[1 - at]]):
        return []
    pair = Pair(pair.second, pair.first) if sides[0] else pair
    right, wrong, lucky = (share_differences(pair, part).set_index("operator") for part in (RIGHT, WRONG, UNSUPPORTED))
    moved = (right["delta"].abs() + wrong["delta"].abs()).dropna()
    if moved.empty:
        return []
    remedy, baseline = map(isolated, pair.names)
    if moved.max() < ROUNDING:
        return [f"The remedy does not help: {remedy} is right and wrong exactly as often as {baseline}."]
    said: list[str] = []
    for operator in dict.fromkeys([moved[::-1].idxmax(), COMPLETE]):
        place, who = where([operator]), "" if said else f"with {remedy} in place of {baseline}, "
        changes = _change("wrong", wrong.loc[operator], -1), _change("right", right.loc[operator], 1)
        said.append(f"{place[0].upper()}{place[1:]}, {who}{changes[0]}, and {changes[1]}.")
        if abs(lucky.at[operator, "delta"]) > ROUNDING:
            before, after = map(points, lucky.loc[operator, ["second", "first"]])
            said[-1] += f" Right answers without evidence go from {before} to {after}%."
    return said


def _change(kind: str, row: pd.Series, better: int) -> str:
    if abs(row["delta"]) < ROUNDING:
        return f"{kind} answers stay at {points(row['first'])}%"
    significant = "a significant gain" if row["delta"] * better > 0 else "a significant cost"
    verdict = significant if row["distinct"] else "not significant" if pd.notna(row["p"]) else "not tested"
    verb = "rise" if row["delta"] > 0 else "fall"
    return f"{kind} answers {verb} from {points(row['second'])} to {points(row['first'])}% ({verdict})"
