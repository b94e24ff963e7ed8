"""A system is known by what it does: nothing stored is used again unless it still gives it."""

import json
import os
from collections import Counter
from random import Random

import pytest

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import runs
from missdiag_core.findings.provenance import protocol_paragraph
from missdiag_core.stats.study import open_study
from missdiag_core.store import managing
from precompute.sweep.spot_check import Sample, spot_check
from precompute.systems.registry import parse_spec
from tests.support.data import row, write_rows
from tests.support.servers import completion, refusal, serving
from tests.support.studies import all_predictions, query, sweep, view_of

ROWS = {"limit": 20, "severities": (0.3,)}


def verdicts(before, after, trials=200, wording=lambda random: None):
    """How spot checks end if `before` gave the stored answers, and `after` is asked. Each takes a graph's number."""
    found, asks = Counter(), []
    for seed in range(trials):
        random, asked = Random(seed), []

        def sample(system, graph, random=random):
            answer = system(graph, random)
            return Sample(wording(random), (answer,), float(answer == "right"))

        def ask(graphs, asked=asked):
            asked += graphs
            return [sample(after, graph) for graph in graphs]

        found[spot_check([sample(before, graph) for graph in range(30)], ask).verdict] += 1
        asks.append(len(asked))
    return found, asks


def right(share):
    return lambda graph, random: "right" if random.random() < share else f"wrong {random.randrange(3)}"


def test_a_steady_system_is_the_same_and_one_new_answer_is_a_change():
    assert verdicts(right(1), right(1), 1) == ({"same": 1}, [30])
    assert verdicts(right(1), lambda *_: "other", 1) == ({"changed": 1}, [30])
    for odd in (0, 29):
        assert verdicts(right(1), lambda graph, _, odd=odd: "other" if graph == odd else "right", 1)[0] == {
            "changed": 1
        }


def test_wording_alone_may_vary_but_not_change():
    assert verdicts(right(1), right(1), 1, wording=Random.random) == ({"same": 1}, [30])
    stored = [Sample("It is Lima.", ("Lima",))] * 30
    assert spot_check(stored, lambda graphs: [Sample("Lima", ("Lima",))] * len(graphs)).verdict == "changed"


@pytest.mark.parametrize("share", [0.95, 0.9, 0.5])
def test_a_system_that_varies_is_seldom_taken_for_a_changed_one(share):
    found, _ = verdicts(right(share), right(share))
    assert found["changed"] <= 4 and found["varying"] >= 180


def test_a_change_shows_through_variation():
    assert verdicts(right(0.9), right(0.2))[0]["changed"] >= 190


def test_a_new_order_is_a_change_only_if_the_order_meant_something():
    def lists(random, ranked):
        orders = [random.sample("abcd", 4) for _ in range(30)]
        orders = [sorted(order) if ranked else order for order in orders]
        return [Sample(None, tuple(order), 0.4, tuple(name == "a" for name in order)) for order in orders]

    def verdict(seed, was_ranked, is_ranked):
        stored, now = lists(random := Random(seed), was_ranked), lists(random, is_ranked)
        return spot_check(stored, lambda graphs: [now[graph] for graph in graphs]).verdict

    assert Counter(verdict(seed, False, False) for seed in range(100))["same"] >= 97
    assert {verdict(seed, ranked, not ranked) for seed in range(20) for ranked in (True, False)} == {"changed"}


def in_any_order(question, sources, triples):
    return sorted({tail for _, _, tail in triples}, key=lambda name: Random(name + os.environ["WHICH"]).random())


def test_a_function_that_returns_a_set_resumes_in_another_process(db, monkeypatch):
    for seed in "01":
        monkeypatch.setenv("WHICH", seed)
        sweep(db, "atlas:dev", [("mine", in_any_order)], **ROWS)
    assert query(db, "SELECT verdict FROM systems") == [("same",)]


class Server:
    def __init__(self):
        self.requests, self.reply = 0, lambda body: completion("Havana")

    def __call__(self, _, body):
        self.requests += 1
        return self.reply(body)


@pytest.fixture
def server():
    with serving(server := Server()) as address:
        server.system = lambda name, **more: parse_spec(f"{name}=direct:m", {"base_url": address, "retries": 0} | more)
        yield server


def said(db, system):
    return {answer for ((answer,),) in query(db, "SELECT answers FROM predictions WHERE system = ?", system)}


def test_another_model_behind_a_name_gets_none_of_the_old_ones_replies(db, server, caplog):
    sweep(db, "atlas:dev", [server.system("v1")], **ROWS)
    before, server.reply = all_predictions(db), lambda body: completion("Nowhere")
    with pytest.raises(MissDiagError, match=r"'v1' has changed: it answers 15 of 15.*Havana.*Nowhere.*--fresh"):
        sweep(db, "atlas:dev", [server.system("v1")], **ROWS)
    assert all_predictions(db) == before
    assert query(db, "SELECT verdict FROM systems") == [("changed",)]

    sweep(db, "atlas:dev", [server.system("v2")], **ROWS)
    assert "None of its stored calls is used again" in caplog.text
    assert (said(db, "v1"), said(db, "v2")) == ({"Havana"}, {"Nowhere"})
    with pytest.raises(MissDiagError, match="not passed"):
        api.compare(db, "v2", "v1", max_drop=0)
    # The cache now agrees with the server, which says nothing for the answers of v1.
    with pytest.raises(MissDiagError, match="'v1' has changed"):
        sweep(db, "atlas:dev", [server.system("v1")], **ROWS)


def test_the_same_model_is_asked_thirty_calls_and_the_cost_is_told_from_what_was_spent(db, server, caplog):
    sweep(db, "atlas:dev", [server.system("v1")], **ROWS)
    first = server.requests
    sweep(db, "atlas:dev", [server.system("v2")], **ROWS)
    assert server.requests - first == 30
    assert f"v2: this run made 30 calls of its model, and took {first} more from the cache." in caplog.text

    study = open_study(db)
    spent = runs.spending(study).set_index("system")[["calls", "cached_calls", "prompt_tokens"]]
    assert spent.T.to_dict("list") == {"v1": [first, 0, 7 * first], "v2": [30, first, 7 * 30]}
    one, other = runs.cost_per_answer(study).drop(columns="system").to_numpy().tolist()
    assert one == pytest.approx(other) and one[0] > 0 and one[1:] == [1, 7, 2]


def test_a_model_that_samples_does_not_lend_its_replies_to_another_system(db, server):
    random = Random(0)
    server.reply = lambda body: completion(random.choice(["Havana", "Lima"]))
    for name in ("v1", "v2", "v1"):
        sweep(db, "atlas:dev", [server.system(name)], **ROWS)
    assert query(db, "SELECT sum(cached_calls) FROM spending") == [(0,)]
    assert query(db, "SELECT verdict FROM systems WHERE system = 'v1'") == [("varying",)]
    assert "v1 did not always give the same answer" in protocol_paragraph(view_of(db))


def test_a_system_that_cannot_be_asked_does_not_pass_for_the_stored_one(db, server):
    sweep(db, "atlas:dev", [server.system("v1")], **ROWS)
    calls, server.reply = query(db, "FROM calls ORDER BY ALL"), lambda body: refusal(503, "down")
    for name in ("v1", "v2"):
        with pytest.raises(MissDiagError, match=r"now fails where it once answered.*down"):
            sweep(db, "atlas:dev", [server.system(name)], **ROWS)
    assert query(db, "FROM calls ORDER BY ALL") == calls


@pytest.mark.parametrize(("takes_it", "words"), [(True, "(openai, greedy)"), (False, "(openai, sampled, since")])
def test_a_server_that_refuses_a_temperature_is_not_called_greedy(db, server, takes_it, words):
    refused = refusal(400, "Unsupported value: 'temperature'")
    server.reply = lambda body: completion("Havana") if takes_it or "temperature" not in body else refused
    for name in ("first", "from the cache"):
        sweep(db, "atlas:dev", [server.system(name)], limit=2)
        paragraph = protocol_paragraph(view_of(db, name))
        assert words in paragraph and ("greedy" in paragraph) == takes_it


def from_the_environment(question, sources, triples):
    return [triples[int(os.environ["WHICH"])][2]]


def test_a_function_that_changed_out_of_sight_is_refused_until_it_is_back(db, monkeypatch):
    monkeypatch.setenv("WHICH", "0")
    sweep(db, "atlas:dev", [("mine", from_the_environment), "hub"], placebo=True, **ROWS)
    before = all_predictions(db)
    monkeypatch.setenv("WHICH", "-1")
    with pytest.raises(MissDiagError, match="'mine' has changed"):
        sweep(db, "atlas:dev", [("mine", from_the_environment)], draws=2, **ROWS)
    assert all_predictions(db) == before
    with pytest.raises(MissDiagError, match="last run of mine was refused"):
        api.compare(db, "mine", "hub", max_drop=100)
    monkeypatch.setenv("WHICH", "0")
    sweep(db, "atlas:dev", [("mine", from_the_environment)], placebo=True, **ROWS)
    assert runs.work(open_study(db)).set_index("system")["asked_again"].to_dict() == {"mine": "same", "hub": ""}
    api.compare(db, "mine", "hub", max_drop=100)


def test_the_gate_fails_after_any_refusal_and_after_an_unfinished_fresh_run(db, monkeypatch):
    def run(function=from_the_environment, which="0", **more):
        monkeypatch.setenv("WHICH", which)
        sweep(db, "atlas:dev", [("mine", function), "hub"], **{"limit": 4, "severities": (0.3,)} | more)

    run()
    for otherwise in ({"function": in_any_order}, {"which": "no number"}, {"which": "no number", "fresh": True}):
        with pytest.raises(MissDiagError):
            run(**otherwise)
        with pytest.raises(MissDiagError, match="last run of mine was refused, or is an unfinished --fresh"):
            api.compare(db, "mine", "hub", max_drop=100)
        run()
        api.compare(db, "mine", "hub", max_drop=100)
    assert not list(db.parent.glob("*.fresh-*"))


def test_parts_of_a_wrapped_function_that_share_no_answer_are_merged_with_a_word(db, tmp_path, caplog):
    (code := tmp_path / "mine.py").write_text("def answer(question, sources, triples):\n    return sources\n")
    parts = [tmp_path / f"{which}.duckdb" for which in (0, 1)]
    for which, part in enumerate(parts):
        sweep(part, write_rows(tmp_path / "rows.jsonl", [row(which)]), [f"grounded:python:{code}:answer"], context=0)
    managing.merge(db, parts)
    assert caplog.text.count("share no graph") == 1


def test_parts_that_share_no_answer_are_merged_with_a_word_and_checked_by_the_next_run(
    db, tmp_path, monkeypatch, caplog
):
    rows = [row(id=str(n), question=f"Which is number {n}?") for n in range(4)]
    parts = [tmp_path / f"{which}.duckdb" for which in (0, 1)]

    def run(db, rows):
        sweep(db, write_rows(tmp_path / "rows.jsonl", rows), [("mine", from_the_environment), "hub"], context=0)

    for which, part in enumerate(parts):
        monkeypatch.setenv("WHICH", str(which))
        run(part, rows[which::2])
    managing.merge(db, parts)
    assert caplog.text.count("share no graph") == 1 and "the answers of 'mine'" in caplog.text
    with pytest.raises(MissDiagError, match="'mine' has changed"):
        run(db, rows)


ADAPTERS = {
    "at the top": "from mypipeline import pick\ndef answer(question, sources, triples): return pick(triples)",
    "late": "def answer(question, sources, triples):\n import mypipeline\n return mypipeline.pick(triples)",
}


def project(folder, adapter, word):
    (folder / "parts" / "deep").mkdir(parents=True, exist_ok=True)
    (folder / "adapter.py").write_text(adapter)
    (folder / "mypipeline.py").write_text("import json\nfrom parts.deep import last\npick = last.pick")
    (folder / "parts" / "deep" / "last.py").write_text("from . import words\npick = lambda triples: [words.WORD]")
    (folder / "parts" / "deep" / "words.py").write_text(f"WORD = {word!r}")
    return f"python:{folder}/adapter.py:answer"


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_an_edit_of_any_imported_file_is_noticed_and_takes_effect(db, data, tmp_path, adapter):
    spec = f"mine={project(tmp_path, adapter, 'Danube')}"
    sweep(db, data, [spec])
    ((settings,),) = query(db, "SELECT settings FROM systems")
    assert list(json.loads(settings)["imports"]) == ["mypipeline", "parts.deep.last", "parts.deep.words"]
    project(tmp_path, adapter, "Rhine")
    with pytest.raises(MissDiagError, match=r"it imports parts\.deep\.words, edited since"):
        sweep(db, data, [spec], draws=2)
    sweep(db, data, [spec], fresh=True)
    assert said(db, "mine") == {"Rhine"}


def test_two_checkouts_never_run_each_others_modules(db, data, tmp_path):
    specs = [f"{word}={project(tmp_path / word, ADAPTERS['late'], word)}" for word in ("old", "newer")]
    with pytest.raises(MissDiagError, match="two different modules named"):
        sweep(db, data, specs)
    for spec in specs:
        sweep(db, data, [spec])
    assert (said(db, "old"), said(db, "newer")) == ({"old"}, {"newer"})
