import hashlib
import json
from statistics import mean

from missdiag_core.resources import DATA
from scripts.atlas import generate, world
from tests.support.studies import query, sweep, view_of


def rows(split):
    return [json.loads(line) for line in (DATA / "atlas" / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()]


def test_the_splits_have_the_stated_shape_and_share_no_question():
    train, dev = rows("train"), rows("dev")
    assert (len(train), len(dev)) == (1500, 300)
    assert len({row["question"] for row in train + dev}) == 1800
    assert all(3 <= len(row["triples"]) <= 15 for row in train + dev)
    assert 0.12 < mean(len(row["answers"]) > 1 for row in dev) < 0.18
    assert {row["query_hops"] for row in dev} == {1, 2, 3}


def test_the_generator_draws_as_it_did_for_the_shipped_files(monkeypatch):
    """A short run of it. If this changes, so would `python -m scripts.atlas`, and results on atlas with it."""
    monkeypatch.setattr(generate, "SIZES", {"train": 60, "dev": 20})
    made = json.dumps(generate.generate(world.load_world()))
    assert hashlib.sha256(made.encode()).hexdigest().startswith("a5bc8026d5fe24a0")


def test_it_is_feasible_and_answerable_but_not_by_degree(db):
    sweep(db, "atlas:dev", ["hub", "oracle"], severities=(0.3,))
    complete = dict(
        query(
            db, "SELECT system, avg(score) FROM outcomes NATURAL JOIN scores WHERE operator = 'complete' GROUP BY ALL"
        )
    )
    assert complete["oracle"] == 1
    assert complete["hub"] < 0.45
    assert view_of(db).included.all(1).mean() >= 0.9
