"""A dry run foretells what a real one asks."""

import json

import pytest

import missdiag
from missdiag import MissDiagError
from tests.support.processes import missdiag as command
from tests.support.servers import completion, serving
from tests.support.studies import query


@pytest.fixture
def served():
    def respond(_, body):
        asked.append(body)
        return completion("Havana")

    asked = []
    with serving(respond) as url:
        yield {"settings": {"base_url": url}, "metrics": ["exact_f1"]}, asked


def costs(dataset, systems, db, **options):
    return missdiag.run(dataset, systems, db, dry_run=True, **options).set_index("system")


def spent(db):
    return dict(query(db, "SELECT system, sum(calls)::INT FROM spending GROUP BY ALL"))


def test_one_call_systems_are_counted_exactly_with_nothing_sent_or_written(db, served):
    options, asked = served
    systems = {"safe": "grounded:plain", "plain": "direct:m", "twin": "direct:m", "blind": "closed_book:m"}
    systems |= {"filled": "completed:direct:m"}
    few, more = (missdiag.load("atlas:dev", limit=limit, severities=[0.3]) for limit in (4, 9))
    foretold = costs(few, systems, db, **options)
    assert not asked and not list(db.parent.iterdir()) and "calls_low" not in foretold
    missdiag.run(few, systems, db, **options)
    assert foretold["calls"].to_dict() == spent(db) | {"safe": 0} and foretold["calls"].sum() == len(asked)
    assert foretold.loc[["twin", "blind"], "calls"].tolist() == [0, 4]

    before, _ = {path: path.read_bytes() for path in db.parent.iterdir()}, asked.clear()
    later = costs(more, systems, db, **options)
    assert not asked and before == {path: path.read_bytes() for path in db.parent.iterdir()}
    assert later["stored"].tolist() == foretold["graphs"].tolist()
    afresh = costs(few, systems, db, fresh=True, **options)["calls"].sum()
    missdiag.run(few, systems, db, fresh=True, **options)
    assert afresh == len(asked)
    missdiag.run(more, systems, whole := db.with_name("whole.duckdb"), **options)
    assert (foretold["calls"] + later["calls"]).to_dict() == spent(whole) | {"safe": 0}
    with pytest.raises(MissDiagError, match="other settings"):
        costs(few, {"plain": "direct:other"}, db, **options)


@pytest.mark.parametrize(("spec", "explain"), [("tog:m", False), ("mindmap:m", False), ("direct:m", True)])
def test_a_range_holds_what_is_then_asked(db, served, spec, explain):
    options, asked = served
    dataset = missdiag.load("atlas:dev", limit=4, severities=[0.3])
    cost = costs(dataset, [spec], db, explain=explain, **options).loc[spec]
    missdiag.run(dataset, [spec], db, explain=explain, **options)
    distinct = len({json.dumps(body) for body in asked})
    assert 0 < cost["calls_low"] <= distinct <= cost["calls_high"] and cost["calls_low"] <= cost["calls"]
    assert costs(dataset, [spec], db, explain=explain, **options).at[spec, "calls"] == 0


def test_the_command_prints_a_table_or_json(db, data):
    run = ["run", data, "--system", "hub", "--db", db, "--metric", "exact_f1"]
    (cost,) = json.loads(command(*run, "--dry-run", "--format", "json").stdout)
    assert "Nothing was asked or written" in command(*run, "--dry-run").stdout and not db.exists()
    assert "--format is for --dry-run" in command(*run, "--format", "json", expect=1).stderr
    assert "add --dry-run" in command(*run).stderr
    ((graphs,),) = query(db, "SELECT count(*) FROM answers")
    assert cost == {"system": "hub", "graphs": graphs, "stored": 0, "calls": graphs, "prompt_tokens": 0}


def test_a_local_models_prompt_tokens_are_exact(db):
    dataset, spec = missdiag.load("atlas:dev", limit=2, severities=[0.3]), "direct:google/flan-t5-small"
    options = {"metrics": ["exact_f1"], "settings": {"instructions": "Say {so} if you can't tell."}}
    cost = costs(dataset, [spec], db, **options).loc[spec]
    missdiag.run(dataset, [spec], db, **options)
    assert query(db, "SELECT calls, prompt_tokens FROM spending") == [(cost["calls"], cost["prompt_tokens"])]
    assert query(db, "SELECT bool_and(prompt LIKE 'Say {so} if%') FROM calls") == [(True,)]
