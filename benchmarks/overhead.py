"""All that a sweep does apart from its systems: planning, scoring and storing. Also the command line's start."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import missdiag
from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.reader import Reader
from precompute.sweep.run import Sweep
from precompute.systems.registry import SystemSpec


class Idle:
    """A system that costs nothing, but whose answers vary."""

    def answer_batch(self, inputs: Sequence[missdiag.SystemInput]) -> list[list[str]]:
        return [[task.edges[0][2]] for task in inputs]


def main() -> None:
    scorer = Scorer([name for name, metric in METRICS.items() if not metric.semantic])
    dataset = missdiag.load("atlas:train")
    for systems in (13, 1):
        specs = [SystemSpec(f"idle {number}", "python", "Idle", target=Idle()) for number in range(systems)]
        with TemporaryDirectory() as folder:
            started = time.perf_counter()
            Sweep(dataset, specs, scorer, quiet=True).run(db := Path(folder) / "overhead.duckdb")
            seconds = time.perf_counter() - started
            ((answers,),) = Reader(db).rows("SELECT count(*) FROM outcomes")
        print(f"{systems} idle: {answers:,} conditions in {seconds:.1f} s, {answers / seconds:,.0f} a second")
    print(f"missdiag --help: {median(measure([*MISSDIAG, '--help']).seconds for _ in range(9)):.2f} s")


if __name__ == "__main__":
    main()
