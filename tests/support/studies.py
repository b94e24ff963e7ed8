"""Real sweeps with systems that need no model."""

import gzip
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.findings import locate_chart
from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.store.managing import remove
from precompute.sweep.run import Sweep
from precompute.systems.registry import SystemSpec, parse_spec

HOSTILE = "<b>x</b> __a__b $x$ </script>"


class NeverJudge:
    settings = {"model": "never"}

    def equivalent(self, pairs):
        return [False] * len(pairs)


_ATLAS = {}


def _load_atlas(name, protocol):
    """Once for each protocol, since reading its background takes longer than most sweeps here."""
    if (key := (name, repr(protocol))) not in _ATLAS:
        _ATLAS[key] = load_dataset(name, protocol)
    return _ATLAS[key]


def spec_of(system):
    if isinstance(system, tuple):
        name, target = system
        return SystemSpec(name, "python", "f", target=target)
    return parse_spec(system) if isinstance(system, str) else system


def sweep(db, data, systems, metrics=("exact_f1",), fresh=False, **protocol):
    """`systems` holds specs, or pairs of a name and a function. Returns how many conditions failed."""
    specs = list(map(spec_of, systems))
    load = _load_atlas if str(data).startswith("atlas:") else load_dataset
    dataset = load(str(data), Protocol(**protocol))
    return Sweep(dataset, specs, Scorer(metrics, NeverJudge()), fresh=fresh, quiet=True).run(db)


def matcher(question, sources, triples):
    """The ends of the edges whose relation the question mentions."""
    wanted = [triple for triple in triples if triple[1].split()[0] in question.lower()] or triples
    return sorted({end for head, _, tail in wanted for end in (head, tail) if end not in sources})[:2]


def wordy(question, sources, triples):
    """Changes its wording, but not its meaning, with the size of the graph."""
    return [f"the {name}" if len(triples) % 2 else name for name in matcher(question, sources, triples)]


def sweep_atlas(db):
    sweep(db, "atlas:dev", [("matcher", matcher), (HOSTILE, wordy), "hub", "guess", "oracle"], list(METRICS), limit=60)
    return db


def view_of(db, *systems, **choices):
    return choose_view(open_study(db), systems, **choices)


def altered(db, sql):
    with duckdb.connect(db) as connection:
        connection.execute(sql)


@cache
def _engine():
    return duckdb.connect(config={"threads": 1})


def query(db, sql, *parameters):
    """Apart from the product's own connections. One engine serves all files, since starting one is slow."""
    quoted = str(db).replace("'", "''")
    with _engine().cursor() as connection:
        connection.execute(f"ATTACH '{quoted}' AS queried (READ_ONLY)")
        try:
            return connection.execute("USE queried").execute(sql, parameters).fetchall()
        finally:
            connection.execute("USE memory; DETACH queried")


def all_results(db):
    """The view in a file of format 1 lacks the last column, `draw`, which is 0 there."""
    return [(*row, 0)[:11] for row in query(db, "SELECT * FROM results ORDER BY ALL")]


def all_predictions(db):
    """The view in a file of format 2 lacks the last column, `added`, which is empty there."""
    return [(*row, [])[:13] for row in query(db, "SELECT * FROM predictions ORDER BY ALL")]


def unzipped(packed, db):
    db.write_bytes(gzip.decompress(packed.read_bytes()))
    return db


def format_of(db):
    return query(db, "SELECT format_version FROM missdiag")[0][0]


def chart_named(name, view, options):
    return locate_chart(name, view, options).chart


@cache
def _families():
    with TemporaryDirectory() as folder:
        remove(db := unzipped(DEMO_RESULTS, Path(folder) / "demo.duckdb"), "geography", None)
        return db.read_bytes()


def families(db):
    """The shipped results at `db`, with only the data set that has the paper's families."""
    db.write_bytes(_families())
    return db
