"""`grounded`, `completed` and `instructions`."""

import json
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import product
from random import Random

import pytest

import missdiag
from missdiag import MissDiagError
from missdiag_core.findings.compare.remedies import on_trade, treated
from missdiag_core.live.messages import Question
from missdiag_core.protocol.version import Version
from missdiag_core.report.document import write_report
from missdiag_core.stats.pairing import Pair
from missdiag_core.store.codecs import unpack_trace
from precompute.contract import Request, SystemInput
from precompute.engine.engine import Engine
from precompute.sweep.live.answering import LiveSystems
from precompute.sweep.live.orders import orders_from
from precompute.systems.registry import SystemSpec, parse_spec
from precompute.systems.rule_mining import Rule, mine
from tests.support.data import instance_of, write_rows
from tests.support.processes import missdiag as command
from tests.support.servers import completion, serving
from tests.support.studies import altered, query, view_of

EDGES = (("Q1", "capital", "Q2"), ("Q2", "founded", "+1535"), ("Chile", "capital", "Santiago"))
ASKED = []


@pytest.mark.parametrize(
    ("question", "sources", "answers", "kept"),
    [
        ("Which?", ["Q1"], ["Santiago", "lima.", "Cusco", "Q2", "Perú"], ["lima.", "Q2", "Perú"]),
        ("Which?", ["Q1", "Chile"], ["Lima", "Santiago"], []),
        ("Which?", ["Bolivia"], ["Bolivia"], []),
        ("Which?", [], ["Santiago", "Cusco"], ["Santiago"]),
        ("When?", ["Q1"], ["1535", "1536"], ["1535"]),
        ("Is it?", ["Bolivia"], ["Yes", "no"], ["Yes", "no"]),
        ("Count them.", ["Q1"], ["3", "three", "300"], ["3", "three"]),
        ("How many?", ["Q1"], ["1,300"], ["1,300"]),
    ],
)
def test_grounded_keeps_what_the_given_edges_join_to_every_source(question, sources, answers, kept):
    task = SystemInput(question, tuple(sources), EDGES, {"Q1": "Peru", "Q2": "Lima"})
    assert parse_spec("grounded:hub").build().revise(task, answers) == kept


def reader(question, sources, triples):
    """Follows only `parent`, and else guesses."""
    ASKED.append(triples)
    found = [tail for head, relation, tail in triples if head in sources and relation == "parent"]
    return {"answers": found or ["Adam"], "retrieved": triples}


def family(n):
    return [(f"kid{n}", "parent", f"mum{n}"), (f"mum{n}", "child", f"kid{n}"), (f"kid{n}", "pet", f"cat{n}")]


def load(folder, facts=None, **protocol):
    """Twelve questions, each of which loses its `parent` edge."""
    facts = facts or [edge for n in range(12) for edge in family(n)]
    (folder / "kg.tsv").write_text("".join("\t".join(edge) + "\n" for edge in facts))
    rows = [{"id": f"q{n}", "question": f"Who bore kid{n}?", "answers": [f"mum{n}"]} for n in range(12)]
    cuts = write_rows(folder / "cuts.jsonl", [{"id": f"q{n}", "remove": family(n)[:1]} for n in range(12)])
    data = write_rows(folder / "q.jsonl", [each | {"sources": [f"kid{n}"]} for n, each in enumerate(rows)])
    options = {"kg": folder / "kg.tsv", "hops": 1, "context": 0, "operators": f"cuts=file:{cuts}"}
    return missdiag.load(data, **options | protocol)


def run(dataset, systems, db, **options):
    ASKED.clear()
    results = missdiag.run(dataset, systems, db, metrics=["exact_f1"], **options)
    table = results.outcomes().query("operator == 'cuts'").set_index("system")
    return {name: tuple(row) for name, row in table[["right", "wrong", "declined"]].iterrows()}


@pytest.fixture(autouse=True)
def _one_identity(monkeypatch):
    monkeypatch.setattr(reader, "identity", dict, raising=False)


def test_remedies_nest_explain_and_are_compared_with_what_they_wrap(db, tmp_path):
    systems = {"both": "grounded:filled", "plain": reader, "safe": "grounded:plain", "filled": "completed:plain"}
    shares = run(load(tmp_path), systems, db, explain=True)
    assert shares == {"both": (100, 0, 0), "plain": (0, 100, 0), "safe": (0, 0, 100), "filled": (100, 0, 0)}
    assert query(db, "SELECT DISTINCT system FROM culprits ORDER BY ALL") == [("plain",), ("safe",)]
    view = view_of(db)
    assert treated(view.study) == {"both": "filled", "safe": "plain", "filled": "plain"}
    for order in (("safe", "plain"), ("plain", "safe")):
        said = on_trade(Pair.of(view, *order))[0]
        assert "wrong answers fall from 100.0 to 0.0% (a significant gain), and right answers stay at 0.0%" in said
    assert "does not help" in on_trade(Pair.of(view, "both", "filled"))[0]
    assert write_report(view).count(" in place of plain, ") == 2

    stored = "SELECT trace FROM traces JOIN outcomes USING (system, instance_id, graph_key) WHERE system = 'filled' "
    trace = unpack_trace(query(db, f"{stored} AND instance_id = 'q3' AND operator = 'cuts'")[0][0])
    assert trace.inferred == [family(3)[0]] and sorted(trace.retrieved) == [0, 1]


def test_grounded_asks_nothing_that_the_file_has_and_never_mixes_two_systems(db, tmp_path, monkeypatch, caplog):
    run(load(tmp_path, limit=6), {"plain": reader, "safe": "grounded:plain"}, db)
    assert len(ASKED) == 12
    (tmp_path / "mine.py").write_text("import os\ndef f(q, s, t):\n    return [os.environ['SAYS'], 'mum0']\n")
    monkeypatch.setenv("SAYS", "kid0")
    spec, said = (
        f"python:{tmp_path}/mine.py:f",
        "SELECT DISTINCT answers FROM predictions WHERE instance_id = 'q0' AND ",
    )
    run(load(tmp_path, limit=6), {"theirs": spec}, db)
    run(load(tmp_path, limit=6), {"lent": f"grounded:{spec}"}, db)
    assert "lent: revises the stored answers of theirs" in caplog.text
    monkeypatch.setenv("SAYS", "cat0")
    run(load(tmp_path, limit=6), {"alone": f"grounded:{spec}"}, db)
    run(load(tmp_path, limit=6), {"anew": f"grounded:{spec}"}, db, fresh=True)
    run(load(tmp_path), {"more": f"grounded:{spec}"}, db)
    assert query(db, f"{said} system IN ('alone', 'anew', 'more')") == [(["cat0", "mum0"],)]
    assert "theirs has changed, so none of its stored answers is used" in caplog.text


def test_a_remedy_is_paired_only_with_the_same_settings(db, tmp_path):
    def first(question, sources, triples, k=1):
        return sorted(tail for *_, tail in triples)[:k]

    run(dataset := load(tmp_path), {"none": first}, db, settings={"k": 0})
    run(dataset, {"one": first, "safe": "grounded:one"}, db)
    assert treated(view_of(db).study) == {"safe": "one"}
    run(dataset, {"one": first}, db, settings={"k": 3}, fresh=True)
    assert treated(view_of(db).study) == {}


def test_a_server_is_only_spot_checked_where_the_file_has_all_its_answers(db, tmp_path):
    sent = []
    with serving(lambda _, body: sent.append(body) or completion("Adam")) as url:
        run(dataset := load(tmp_path), ["direct:m"], db, settings={"base_url": url})
        swept = len(sent)
        assert run(dataset, {"safe": "grounded:direct:m"}, db, settings={"base_url": url})["safe"] == (0, 0, 100)
    assert len(sent) - swept == 24
    assert query(db, "SELECT DISTINCT status FROM predictions WHERE system = 'safe'") == [("abstained",)]


def test_a_revised_answer_is_never_read_again_as_if_it_were_a_reply(db, tmp_path):
    systems = {"plain": lambda *_: "Answer: Adam", "safe": "grounded:plain"}
    run(dataset := load(tmp_path), systems, db)
    altered(db, "UPDATE answers SET reader_version = 1")
    assert "cannot be read again" in command("rescore", db, "--metric", "exact_f1").stderr
    assert query(db, "SELECT DISTINCT answers FROM predictions WHERE system = 'safe'") == [([],)]
    with pytest.raises(MissDiagError, match="Remove it with"):
        run(dataset, systems, db)


def test_a_prediction_file_can_be_grounded_but_not_completed(db, tmp_path):
    dataset, file = load(tmp_path), tmp_path / "said.jsonl"
    rows = [{"condition_id": each["condition_id"], "answers": ["mum0"]} for each in missdiag.perturb(dataset)]
    for _ in range(2):
        shares = run(dataset, {"safe": f"grounded:file:{write_rows(file, rows)}"}, db)
        assert shares["safe"] == pytest.approx((100 / 12, 0, 1100 / 12))
    with pytest.raises(MissDiagError, match="other settings"):
        run(dataset, {"safe": f"grounded:file:{write_rows(file, [each | {'answers': []} for each in rows])}"}, db)
    with pytest.raises(MissDiagError, match="a prediction file has no answers for new graphs"):
        run(dataset, [f"completed:grounded:file:{file}"], db)


def test_a_service_cannot_be_completed(db, tmp_path):
    class Index:
        def hide(self, triples): ...
        def restore(self, triples): ...
        def ask(self, question): ...

    with pytest.raises(MissDiagError, match="a service has its own"):
        run(load(tmp_path), {"index": Index(), "filled": "completed:index"}, db)
    assert not db.exists()


@pytest.mark.parametrize("reach", [1, "all"])
def test_completed_cannot_look_the_removed_fact_up(tmp_path, reach):
    """In one world kid0's parent is mum0, and in the other she is someone else. Without that edge they look alike."""
    given = []
    for world, mother in enumerate(["mum0", "stranger"]):
        (folder := tmp_path / str(world)).mkdir()
        facts = [("kid0", "parent", mother), family(0)[2], *(edge for n in range(1, 12) for edge in family(n))]

        def lose_parents(question, sources, answers, triples, budget, rng):
            return [triple for triple in triples if triple[1] != "parent"]

        dataset = load(folder, facts, operators={"cuts": lose_parents}, severities=[0.3], reach=reach)
        run(dataset, {"plain": reader, "filled": "completed:plain"}, db := folder / "r.duckdb")
        answers = "SELECT answers FROM predictions WHERE system = 'filled' AND operator = 'cuts' AND instance_id = ?"
        assert query(db, answers, "q0") == [(["Adam"],)] and query(db, answers, "q1") == [(["mum1"],)]
        learned = json.loads(query(db, "SELECT settings FROM systems WHERE system = 'filled'")[0][0])["learned"]
        assert not any(node in json.dumps(learned) for node in ("kid", "mum", "stranger"))
        given.append((learned, [triples for triples in ASKED if len(triples) == 1]))
    assert given[0] == given[1] and given[0][1] == [[family(0)[2]]] * 2


def test_completed_leaves_a_false_edge_in_its_place_when_it_only_restores_a_removed_one():
    system = SystemSpec("filled", "completed", "python:reader", target=reader).build()
    system.recall([Rule((("child", True),), "parent", "parent", "", 9, 1).as_json()])
    instance = instance_of([*family(0), *((f"cat{n}", "pet", f"flea{n}") for n in range(9))], "kid0?", ["mum0"])
    false = Version(instance, added=(("kid0", "parent", "stranger"),))
    assert false.edges[-1] != false.added[0]
    request = Request(replace(false, removed=(instance.edges.index(family(0)[0]),)))
    with closing(Engine()) as engine:
        assert [answer.status for batch in engine.answer(system, [request]) for _, answer in batch] == ["ok"]
    assert ASKED[-1] == list(false.edges)


def test_completed_keeps_its_rules_when_the_data_grow(db, tmp_path, caplog):
    def rows(numbers, edges):
        return [
            {"id": f"q{n}", "question": f"Who bore kid{n}?", "answers": [f"mum{n}"], "triples": family(n)[edges]}
            for n in numbers
        ]

    first, systems = rows(range(6), slice(3)), {"plain": reader, "filled": "completed:plain"}
    for data in (first, first + rows(range(6, 30), slice(1, 3))):
        missdiag.run(missdiag.load(write_rows(tmp_path / "q.jsonl", data), context=0), systems, db, metrics="exact_f1")
    assert caplog.text.count("mined 2 rules") == 1
    complete = "SELECT DISTINCT complete_score FROM results WHERE system = 'filled'"
    assert query(db, complete) == [(1,)]


def counted_rules(edges, min_support):
    pairs = defaultdict(set)
    for head, relation, tail in (edge for edge in edges if edge[0] != edge[2]):
        pairs[relation, False].add((head, tail))
        pairs[relation, True].add((tail, head))
    bodies = {(atom,): each for atom, each in pairs.items()}
    for first, second in product(pairs, pairs):
        bodies[first, second] = {(x, y) for x, z in pairs[first] for w, y in pairs[second] if z == w and x != y}
    return {
        (body, head): (support, support / len(joined))
        for (body, joined), (head, backwards) in product(bodies.items(), pairs)
        if not backwards and body != ((head, False),) and (support := len(joined & pairs[head, False])) >= min_support
    }


@pytest.mark.parametrize("seed", range(5))
def test_mining_finds_what_trying_every_rule_finds(seed):
    random = Random(seed)
    edges = [(f"n{random.randrange(14)}", random.choice("aabbbcd"), f"n{random.randrange(14)}") for _ in range(90)]
    found = mine(edges, {}, 3)
    assert {(rule.body, rule.head): (rule.support, rule.confidence) for rule in found} == counted_rules(edges, 3)
    assert Counter(len(rule.body) for rule in found).keys() == {1, 2} and mine(edges[::-1], {}, 3) == found


def test_a_hub_neither_hides_a_chain_nor_makes_one():
    people = range(3000)
    edges = [(f"p{n}", "gender", "female") for n in people] + [(f"p{n}", "spouse", f"p{n + 1}") for n in people[::2]]
    edges += [(f"p{n}", "born in", f"t{n % 50}") for n in people] + [(f"t{n}", "in", f"c{n % 5}") for n in range(50)]
    edges += [(f"p{n}", "citizen of", f"c{n % 5}") for n in people]
    confident = {rule.text for rule in mine(edges, {}, 5) if rule.confidence >= 0.8}
    assert "born in(x, z) and in(z, y) → citizen of(x, y)" in confident
    assert not any(text.endswith("spouse(x, y)") for text in confident)


@pytest.mark.parametrize("kind", ["direct", "retrieve", "tog", "pog", "gog", "structgpt", "kggpt", "mindmap"])
def test_instructions_reach_the_prompt_that_gives_the_answer(db, tmp_path, kind):
    prompts, told = [], "Say {nothing} if unsure."

    def respond(_, body):
        prompts.append(body["messages"][0]["content"])
        return completion("I don't know" if told in prompts[-1] else "Adam")

    dataset = load(tmp_path, limit=1)
    with serving(respond) as url:
        for name, settings in {"plain": {}, "told": {"instructions": told}}.items():
            shares = run(dataset, {name: f"{kind}:m"}, db, settings={"base_url": url} | settings)
            assert (told in prompts[-1]) == (name == "told")
    assert shares["told"] == (0, 0, 100) and treated(view_of(db).study) == {"told": "plain"}
    assert "instructions" not in query(db, "SELECT settings FROM systems WHERE system = 'plain'")[0][0]


def test_a_remedy_is_live_with_its_stored_rules(db, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def f(q, s, t):\n    return [c for a, b, c in t if b == 'parent'] or ['Adam']\n")
    specs = [f"plain=python:{tmp_path}/mine.py:f", "both=grounded:completed:plain"]
    run(dataset := load(tmp_path), specs, db)
    (config := tmp_path / "sweep.toml").write_text("".join(f"[[system]]\nspec = '{spec}'\n" for spec in specs))
    (orders,) = orders_from(db, ["both"], config, {}, 60)
    live, instance = LiveSystems(orders), dataset.instances[0]
    for gone, answers in [(family(0)[:1], ["mum0"]), (family(0)[:2], [])]:
        version = Version(instance, tuple(map(instance.edges.index, gone)))
        assert live.answer(Question.about(version, dataset.name, "both", "")).result.answer.answers == answers
