"""What `--operator` names, and how a file's or a function's mistakes are told."""

import json
import re

import pytest

import missdiag
from missdiag import MissDiagError
from tests.support.data import DANUBE, row, write_rows
from tests.support.processes import missdiag as command

FIRST, SECOND = map(list, DANUBE[:2])
NEW = ["Vienna", "lies on", "Rhine"]


def graphs(data, operators, **protocol):
    rows = missdiag.perturb(missdiag.load(data, operators=operators, **{"severities": [0.3]} | protocol))
    return {(each["instance_id"], each["operator"], each["severity"]): sorted(each["triples"]) for each in rows}


def edited(remove=(), add=()):
    return sorted([*(list(edge) for edge in DANUBE if list(edge) not in remove), *add])


def test_exactly_those_named_are_made_and_each_as_it_is_among_the_four(data):
    paper = graphs(data, "paper")
    chosen = graphs(data, ["relation", "random", "random"])
    assert chosen == {key: graph for key, graph in paper.items() if key[1] in ("complete", "random", "relation")}
    assert graphs(data, ["paper", "placebo"]) == graphs(data, ["paper"], placebo=True) != paper


def test_a_file_removes_and_adds_and_says_what_it_could_not_find(data, tmp_path, caplog):
    rows = [
        {"id": "q0", "remove": [FIRST, ["Danube", "mouth", "Red Sea"]], "add": [NEW, SECOND]},
        {"id": "q1", "remove": ["danube -> flows_through -> VIENNA"]},
        {"id": "q7", "remove": []},
    ]
    made = graphs(data, f"file:{write_rows(tmp_path / 'cuts.jsonl', rows)}", draws=2)
    assert {key: graph for key, graph in made.items() if key[1] != "complete"} == {
        ("q0", "file:cuts.jsonl", 0): edited([FIRST], [NEW]),
        ("q1", "file:cuts.jsonl", 0): edited([FIRST]),
    }
    assert "1 of its 3 triples to remove is not in the question's graph" in caplog.text
    assert "'Danube -> mouth -> Red Sea' at line 1" in caplog.text
    assert "1 id not among those read" in caplog.text


def test_a_file_may_use_ids_or_labels_and_serves_masked_names(tmp_path):
    triples = [
        ["Danube (Q1)", "flows through (P1)", "Vienna (Q2)"],
        ["Danube (Q1)", "flows through (P1)", "Budapest (Q3)"],
    ]
    data = write_rows(tmp_path / "ids.jsonl", [row(number, triples=triples) for number in range(3)])
    spellings = [["Q1", "P1", "Q2"], FIRST, triples[0]]
    cuts = write_rows(tmp_path / "cuts.jsonl", [{"id": f"q{n}", "remove": [each]} for n, each in enumerate(spellings)])
    assert [graph for key, graph in graphs(data, f"x=file:{cuts}").items() if key[1] == "x"] == [[SECOND]] * 3
    masked = graphs(data, f"x=file:{cuts}", mask_names=True)
    assert len(masked["q1", "x", 0]) == 1 and "Budapest" not in str(masked)

    write_rows(cuts, [{"id": "q0", "add": [NEW, ["Vienna", "near", "Linz (Q4)"]]}])
    (audited,) = (
        each
        for each in missdiag.perturb(missdiag.load(data, operators=f"file:{cuts}"), audit=True)
        if each["evidence"] == "added"
    )
    assert sorted((each["head"], each["tail"]) for each in audited["edges"] if each["added"]) == [
        ("Q2", "Q4"),
        ("Q2", "Rhine"),
    ]
    assert ["Vienna", "near", "Linz"] in audited["triples"]
    with pytest.raises(MissDiagError, match="line 1: adds an edge, whose names --mask-names cannot mask"):
        graphs(data, f"file:{cuts}", mask_names=True)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"id": "q1", "remove": [["a", "b"]]}', "line 2: triple 1 has 2 parts instead of 3"),
        ('{"id": "q1", "remove": 5}', "line 2: the field 'remove' must be a list of triples"),
        ('{"id": "q1", "removed": []}', "line 2: the field 'remove' is missing"),
        ('{"remove": []}', "line 2: the field 'id' is missing"),
        ('{"id": "q0", "remove": []}', "line 2: the id 'q0' has other edits at line 1"),
        ('{"id": "q1", ', "line 2"),
    ],
)
def test_a_bad_row_is_named(data, tmp_path, second, message):
    (cuts := tmp_path / "cuts.jsonl").write_text(json.dumps({"id": "q0", "remove": [FIRST]}) + f"\n{second}\n")
    with pytest.raises(MissDiagError, match=re.escape(f"cuts.jsonl, {message}")):
        graphs(data, f"file:{cuts}")


def test_a_file_that_would_change_nothing_is_refused(data, tmp_path):
    cuts = write_rows(tmp_path / "cuts.jsonl", [{"id": "0", "remove": [FIRST]}])
    with pytest.raises(MissDiagError, match="none of its ids is a question"):
        graphs(data, f"file:{cuts}")
    write_rows(cuts, [{"id": "q0", "remove": [FIRST[::-1]]}])
    with pytest.raises(MissDiagError, match="none of its triples to remove is in its question's graph"):
        graphs(data, f"file:{cuts}")


def test_a_function_is_called_once_for_each_condition_with_its_own_chance(data):
    calls = []

    def swap(question, sources, answers, triples, budget, rng):
        calls.append((sorted(sources), answers, sorted(triples), budget))
        rng.shuffle(triples)
        return [*triples[budget:], NEW]

    dataset = missdiag.load(data, operators=[swap], severities=[0.3, 0.5], draws=2)
    rows = [each for each in missdiag.perturb(dataset) if each["operator"] == "swap"]
    assert len(calls) == len(rows) == 12
    assert calls[:2] == [(["Budapest", "Vienna"], ["Danube"], sorted(DANUBE), budget) for budget in (2, 4)]
    assert all(NEW in each["triples"] for each in rows) and len({str(sorted(each["triples"])) for each in rows}) > 6
    again = missdiag.load(data, operators={"swap": swap}, severities=[0.3, 0.5], draws=2)
    assert list(missdiag.perturb(again)) == list(missdiag.perturb(dataset))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return triples[99]", "raised IndexError: list index out of range (ops.py, line 2)"),
        ("triples.pop()", "it must return the graph's triples, not NoneType"),
        ("return triples[0]", "which is no triple"),
    ],
)
def test_a_functions_mistake_is_told_before_anything_is_written(data, db, tmp_path, body, message):
    (tmp_path / "ops.py").write_text(f"def cut(question, sources, answers, triples, budget, rng):\n    {body}\n")
    done = command("run", data, "--operator", f"python:{tmp_path}/ops.py:cut", "--system", "hub", "--db", db, expect=1)
    assert "ops.py:cut, on the question 'q0' at α = 0.1: " in done.stderr and message in done.stderr
    assert not db.exists()


@pytest.mark.parametrize(
    ("operators", "message"),
    [
        ("randon", "Did you mean 'random'"),
        ("file", "needs an argument"),
        ("random:3", "takes no argument"),
        ("random=relation", "'random' is taken"),
        ("Random=relation", "'Random' is taken"),
        (["noise=random", "Noise=relation"], "'Noise' is taken"),
        ("complete=random", "'complete' is taken"),
        (["x=random", "x=relation"], "Two operators are named 'x'"),
        ("a/b=random", "has a sign"),
        ("<b>=random", "has a sign"),
    ],
)
def test_a_name_that_would_mislead_is_refused(data, operators, message):
    with pytest.raises(MissDiagError, match=message):
        graphs(data, operators)
