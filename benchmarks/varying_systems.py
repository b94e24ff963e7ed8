"""How the spot check and `--explain` fare on systems that are right only on a share of their calls."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import duckdb

import missdiag
from missdiag_core.answers import CHANGED, SAME, VARYING
from missdiag_core.notices import LOGGER
from missdiag_core.protocol.graph import Edge, nodes_of
from precompute.sweep.spot_check import MOST_GRAPHS, Sample, spot_check

TRIALS, QUESTIONS = 2000, 100
# No seed of these had a part in choosing the method's levels.
FIRST_SEED = 10_000
SHARES = [(1, 1), (0.99, 0.99), (0.95, 0.95), (0.9, 0.9), (0.5, 0.5), (0.9, 0.7), (0.9, 0.5), (0.9, 0.2)]


def checked(before: float, after: float, seed: int) -> tuple[str, int]:
    """The verdict, and the answers that it took."""
    random, asked = Random(seed), list[int]()

    def sample(share: float) -> Sample:
        is_right = random.random() < share
        return Sample(None, ("right" if is_right else f"wrong {random.randrange(3)}",), float(is_right))

    def ask(graphs: Sequence[int]) -> list[Sample]:
        asked.extend(graphs)
        return [sample(after) for _ in graphs]

    return spot_check([sample(before) for _ in range(MOST_GRAPHS)], ask).verdict, len(asked)


class Slipping:
    """It knows the gold answers. If it `reads` the graph, it gives only those that still have an edge."""

    def __init__(self, dataset: missdiag.Dataset, share: float, reads: bool) -> None:
        self.gold = {each.question: each.answers for each in dataset}
        self.share, self.reads, self.random, self.calls = share, reads, Random(FIRST_SEED), 0

    def __call__(self, question: str, sources: list[str], triples: list[Edge]) -> list[str]:
        self.calls += 1
        known = [name for name in self.gold[question] if not self.reads or name in nodes_of(triples)]
        return known if self.random.random() < self.share else ["Atlantis"]


def explained(dataset: missdiag.Dataset, share: float, reads: bool) -> tuple[set[tuple[str, ...]], str]:
    """The verified culprits, and the other figures in words."""
    system = Slipping(dataset, share, reads)
    with TemporaryDirectory() as folder:
        results = missdiag.run(
            dataset, {"m": system}, db := Path(folder) / "r.duckdb", metrics=["exact_f1"], explain=True
        )
        losses, fragility = results.losses()["losses"].sum(), results.fragility()["fragility"].item()
        with duckdb.connect(db, read_only=True) as file:
            found = file.sql(
                "SELECT instance_id, operator, head, relation, tail FROM culprits WHERE verified"
            ).fetchall()
    return set(found), f"{losses} losses, fragility {fragility:.1f}, {system.calls:,} answers"


def main() -> None:
    LOGGER.setLevel(logging.ERROR)
    for before, after in SHARES:
        verdicts, asks = zip(*(checked(before, after, FIRST_SEED + trial) for trial in range(TRIALS)), strict=True)
        shares = ", ".join(f"{name} {Counter(verdicts)[name] / TRIALS:.1%}" for name in (SAME, VARYING, CHANGED))
        print(f"right {before:.0%}, then {after:.0%}: {shares}; {sum(asks) / TRIALS:.0f} answers")
    dataset = missdiag.load("atlas:dev", limit=QUESTIONS, severities=[0.3])
    true, said = explained(dataset, 1, reads=True)
    print(f"reads the graph, never slips: {len(true)} culprits; {said}")
    for share, reads in [(0.95, True), (0.8, True), (0.9, False), (0.6, False)]:
        found, said = explained(dataset, share, reads)
        kept, verb = (len(found & true), "reads") if reads else (0, "ignores")
        print(f"{verb} the graph, right {share:.0%}: {kept} true, {len(found) - kept} false; {said}")


if __name__ == "__main__":
    main()
