"""All that a sweep does apart from its systems: planning, scoring and storing. Also the command line's start."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import missdiag
from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.reader import Reader
from precompute.sweep import Sweep
from precompute.systems.registry import parse_spec


def main() -> None:
    scorer = Scorer([name for name, metric in METRICS.items() if not metric.semantic])
    for systems in (1, 13):
        with TemporaryDirectory() as folder:
            db, specs = Path(folder) / "overhead.duckdb", [parse_spec(f"hub {number}=hub") for number in range(systems)]
            started = time.perf_counter()
            Sweep(missdiag.load("atlas:train"), specs, scorer, quiet=True).run(db)
            seconds = time.perf_counter() - started
            ((answers,),) = Reader(db).rows("SELECT count(*) FROM answers")
        print(f"{systems} × hub: {answers:,} conditions in {seconds:.1f} s, {answers / seconds:,.0f} a second")
    print(f"missdiag --help: {median(measure([*MISSDIAG, '--help']).seconds for _ in range(9)):.2f} s")


if __name__ == "__main__":
    main()
