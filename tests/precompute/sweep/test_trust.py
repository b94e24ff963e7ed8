"""Never one system's answers, or one protocol's graphs, under another's name."""

import os
import sqlite3
import subprocess
import sys
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pytest
import torch

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.findings.runs import run_status
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.tables import outcomes_table
from precompute.sweep.fingerprint import fingerprint
from precompute.systems.controls import Hub, SeededSettings
from precompute.systems.registry import parse_spec
from tests.support.data import DANUBE, row, without, write_rows
from tests.support.processes import missdiag
from tests.support.servers import completion, serving
from tests.support.studies import all_predictions, all_results, altered, query, sweep, view_of


def first(question, sources, triples, k=1):
    return [triple[2] for triple in triples[: int(k)]]


class First:
    def __init__(self, k):
        self.k = k

    def __call__(self, question, sources, triples):
        return first(question, sources, triples, self.k)

    def answer(self, question, sources, triples):
        return self(question, sources, triples)


class Batched(api.System):
    def __init__(self, k):
        super().__init__("", self.settings_type())
        self.k = k

    def answer_batch(self, inputs):
        return [first("", (), task.triples, self.k) for task in inputs]


def closure(k):
    return lambda question, sources, triples: first(question, sources, triples, k)


def in_a_notebook(source):
    def make(k):
        exec(source.format(k=k), cell := {"first": first, "api": api, "lru_cache": lru_cache, "__name__": "__cell__"})
        return cell["system"]

    return make


SHAPES = {
    "partial": lambda k: partial(first, k=k),
    "closure": closure,
    "object": First,
    "bound method": lambda k: First(k).answer,
    "a System": Batched,
    "default argument": lambda k: lambda question, sources, triples, k=k: first(question, sources, triples, k),
    "array": lambda k: First(np.array(k)),
    "tensor": lambda k: First(torch.tensor(k)),
    "nested": lambda k: partial(First.answer, First(k)),
    "global": in_a_notebook("K = {k}\ndef system(*task): return first(*task, K)"),
    "helper": in_a_notebook("@lru_cache\ndef size(): return {k}\ndef system(*task): return first(*task, size())"),
    "class attribute": in_a_notebook(
        "class system(api.System):\n k = {k}\n"
        " def answer_batch(self, inputs): return [first('', (), task.triples, self.k) for task in inputs]"
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_another_value_is_another_system_and_an_equal_one_resumes(db, data, shape, caplog):
    sweep(db, data, [("m", SHAPES[shape](1))])
    before = all_predictions(db)
    sweep(db, data, [("m", SHAPES[shape](1))])
    assert "39 of 39 conditions are already stored" in caplog.text
    with pytest.raises(MissDiagError, match=r"'m' was run with other settings.*fresh=True"):
        sweep(db, data, [("m", SHAPES[shape](9))])
    assert all_predictions(db) == before


def test_two_lambdas_on_one_line_differ():
    one, other = (lambda *_: ["a"]), (lambda *_: ["b"])
    assert fingerprint(one) != fingerprint(other)


def test_a_fingerprint_is_the_same_in_every_process():
    program = (
        "import functools, logging, re, threading, pandas, torch\n"
        "from precompute.sweep.fingerprint import fingerprint\n"
        "torch.manual_seed(0)\n"
        "held = [{'a', 'b', 'c'}, re.compile('a'), threading.Lock(), logging.getLogger(), torch.nn.Linear(2, 2),"
        " pandas.DataFrame({'a': ['x']})]\n"
        "held.append(held)\n"
        "print(fingerprint(functools.partial(lambda held: held in {'x', 'y'}, held)))"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(2)]
    (printed,) = {run.communicate()[0] for run in runs}
    assert len(printed.strip()) == 32


def test_what_cannot_be_fingerprinted_runs_once_and_resumes_only_with_an_identity(db, data):
    system = First(1)
    system.connection = sqlite3.connect(":memory:")
    assert sweep(db, data, [("m", system)]) == 0
    with pytest.raises(MissDiagError, match=r"holds sqlite3.Connection.*identity\(\)"):
        sweep(db, data, [("m", system)])
    system.identity = lambda: {"k": system.k}
    sweep(db, data, [("m", system)], fresh=True)
    sweep(db, data, [("m", system)])
    system.k = 9
    with pytest.raises(MissDiagError, match="k was 1 and is now 9"):
        sweep(db, data, [("m", system)])


def test_a_file_that_only_sets_up_code_from_elsewhere_is_tracked_too(db, data, tmp_path):
    source = "from functools import partial\nfrom tests.support.studies import matcher\nanswer = partial(matcher)  # {}"
    (path := tmp_path / "wrapper.py").write_text(source.format(1))
    sweep(db, data, [f"m=python:{path}:answer"])
    path.write_text(source.format(9))
    with pytest.raises(MissDiagError, match="module was"):
        sweep(db, data, [f"m=python:{path}:answer"])


def test_an_identity_from_before_fingerprints_resumes_only_if_it_could_hold_no_state(db, data):
    sweep(db, data, [("plain", first), ("partial", partial(first, k=1))])
    altered(db, """UPDATE systems SET settings = json_merge_patch(settings, '{"fingerprint": null}')""")
    sweep(db, data, [("plain", first)])
    with pytest.raises(MissDiagError, match="no fingerprint"):
        sweep(db, data, [("partial", partial(first, k=9))])


def test_a_new_setting_at_its_default_does_not_block_resuming(db, data, monkeypatch):
    class Later(SeededSettings):
        shy: bool = False

    sweep(db, data, ["hub"])
    monkeypatch.setattr(Hub, "settings_type", Later)
    with pytest.raises(MissDiagError, match="shy was False and is now True"):
        sweep(db, data, [parse_spec("hub", {"shy": True})])
    assert sweep(db, data, ["hub"]) == 0


def test_fresh_gives_what_a_new_file_would_and_leaves_the_others(db, data, tmp_path):
    dataset, options = api.load(data), {"metrics": ["exact_f1"]}
    api.run(dataset, {"m": partial(first, k=1), "other": first}, db, **options)
    api.run(dataset, {"m": partial(first, k=9)}, db, fresh=True, **options)
    api.run(dataset, {"m": partial(first, k=9), "other": first}, new := tmp_path / "new.duckdb", **options)
    assert (all_results(db), all_predictions(db)) == (all_results(new), all_predictions(new))
    assert view_of(db).systems == ["m", "other"]


def test_a_fresh_run_that_fails_replaces_nothing_until_it_is_finished(db, data, monkeypatch):
    def fragile(question, sources, triples):
        return [os.environ["WORD"] if len(triples) < 7 else "whole"]

    sweep(db, data, [("m", first)])
    before = all_predictions(db)
    with pytest.raises(MissDiagError, match=r"old answers of 'm' stay.*36 failed"):
        sweep(db, data, [("m", fragile)], fresh=True)
    assert sweep(db, data, [("m", first)]) == 0
    assert all_predictions(db) == before
    monkeypatch.setenv("WORD", "part")
    assert sweep(db, data, [("m", fragile)]) == 0
    assert query(db, "SELECT DISTINCT answers FROM predictions ORDER BY 1") == [(["part"],), (["whole"],)]


def test_fresh_asks_the_model_again_and_each_trace_keeps_the_reply_that_it_got(db, data):
    reply = "Vienna"
    with serving(lambda *_: completion(reply)) as address:
        one, other = (parse_spec(f"{name}=direct:m", {"base_url": address}) for name in ("one", "other"))
        sweep(db, data, [one, other])
        reply = "Danube"
        with pytest.raises(MissDiagError, match="not covered by this run"):
            sweep(db, data, [one], fresh=True, limit=1)
        # The rows that the fresh run left out must not be answered from the old replies either.
        sweep(db, data, [one])
    said = query(db, "SELECT DISTINCT system, answers FROM predictions ORDER BY 1")
    assert said == [("one", ["Danube"]), ("other", ["Vienna"])]
    case = Case.of(view := view_of(db), "q0")
    for system, (text,) in said:
        (exchange,) = view.study.reader.exchanges(case.trace(system, "complete").steps[0].calls).values()
        assert exchange.text == text


@pytest.mark.parametrize("later", [{}, {"severities": (0.5,)}, {"rows": range(3, 6)}])
def test_a_changed_operator_is_refused_whatever_the_run_adds(db, data, monkeypatch, later):
    sweep(db, data, ["hub"], severities=(0.3,))
    before, relation = all_results(db), OPERATORS["relation"]
    backwards = replace(relation, apply=lambda draw, _: without(draw.instance, [len(draw.instance.edges) - 1]))
    monkeypatch.setitem(OPERATORS, "relation", backwards)
    write_rows(data, map(row, later.get("rows", range(3))))
    with pytest.raises(MissDiagError, match=r"relation at α = 0.3 now gives another graph"):
        sweep(db, data, ["guess"], severities=later.get("severities", (0.3,)))
    assert all_results(db) == before


def test_appended_rows_extend_a_file_that_is_its_own_background(db, data, caplog):
    sweep(db, data, ["hub"])
    before = all_predictions(db)
    more = row(3, triples=[*DANUBE, ["Vienna", "mayor", "Someone"]])
    write_rows(data, [*map(row, range(3)), more])
    assert next(iter(api.load(data))).context
    sweep(db, data, ["hub", "guess"])
    assert "3 questions of" in caplog.text
    assert [each for each in all_predictions(db) if each[1] == "hub" and each[2] != "q3"] == before
    assert query(db, "SELECT count(DISTINCT (instance_id, graph_key)) FROM outcomes") == query(
        db, "SELECT count(DISTINCT (instance_id, graph_key)) FROM conditions"
    )
    assert view_of(db).shared.sum() == 4


def test_a_smaller_run_says_that_the_profile_covers_more(db, data, caplog):
    sweep(db, data, ["hub"])
    assert "This run named" not in caplog.text
    sweep(db, data, ["hub"], limit=1)
    assert "This run named 1 of the 3 questions" in caplog.text


def test_a_severity_that_was_not_run_is_neither_infeasible_nor_filled_from_equal_graphs(db, data):
    sweep(db, data, ["hub"], severities=(0.3, 0.31), limit=1)
    sweep(db, data, ["hub", "guess"], severities=(0.3,))
    assert query(db, "SELECT DISTINCT system, instance_id FROM results WHERE severity = 0.31") == [("hub", "q0")]
    view = view_of(db, severity=0.31)
    assert instances_behind(view, Focus(("hub",), show="infeasible")).empty
    assert list(instances_behind(view, Focus(("hub",), show="everything"))["evidence"][1:]) == ["(not run)"] * 2
    assert list(outcomes_table(Case.of(view, "q1"), "random")["After"]) == ["(not run)"]
    assert run_status(view)[0].endswith("1 of 1 question.")
    assert "Not run at α = 0.31: 2 of 3 questions." in run_status(view)


def test_an_option_given_twice_gets_a_warning(data):
    said = missdiag("validate", data, "--seed", 1, "--seed=2", "--severity", 0.1, "--severity", 0.2).stderr
    assert said == "Warning: --seed takes one value and was given 2. Only the last, 2, is used.\n"
