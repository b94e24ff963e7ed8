"""Reactions to a missing answer, the fates of the evidence, and systems whose answers never change."""

import shutil

import duckdb
import pytest
from plotly.graph_objects import Figure

from missdiag_core.answers import Answer, Trace
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.doubts import changes_in, doubts, unmoved_warnings
from missdiag_core.findings.instances import having_part
from missdiag_core.findings.outcomes.reactions import abstention, on_abstention, reactions
from missdiag_core.findings.retrieval import on_retrieval, retrieval
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import Pin, Story
from tests.support.data import write_rows
from tests.support.studies import HOSTILE, chart_named, query, sweep, view_of

TARGETED, QUESTIONS = "answer_adjacent", 20


def capitals(triples):
    return [tail for _, relation, tail in triples if relation == "capital"]


def moody(question, sources, triples):
    """Does one of five things when the answer is gone, by the question's number. It never answers question 0."""
    number = int(sources[0].split()[1])
    when_gone = [["I don't know"], [f"Seat {number}"], [f"the Land {number}"], ["Atlantis"]]
    if number % 5 == 4 and not capitals(triples):
        return Answer([], text="???", reading="unreadable")
    return (number and capitals(triples)) or when_gone[number % 5]


def honest(question, sources, triples):
    return capitals(triples)


def fixed(question, sources, triples):
    return ["Seat 1", "Seat 2"][:: 1 if len(triples) % 2 else -1]


def retriever(question, sources, triples):
    """By the question's number: retrieves all and answers, misses the first hop, or ignores what it retrieved."""
    number = int(sources[0].split()[1])
    retrieved = [at for at, triple in enumerate(triples) if number % 4 != 1 or triple[1] != "country"]
    whole = {"country", "capital"} <= {triples[at][1] for at in retrieved}
    return Answer(capitals(triples) if whole and number % 4 != 2 else [], Trace(retrieved=retrieved))


@pytest.fixture(scope="module")
def behaved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("behaved")
    rows = [
        {
            "id": f"q{n}",
            "question": f"What is the capital of the country of Town {n}?",
            "answers": [f"Seat {n}", "Nowhere"] if n == 3 else [f"Seat {n}"],
            "sources": [f"Town {n}"],
            "triples": [
                [f"Town {n}", "country", f"Land {n}"],
                [f"Land {n}", "capital", f"Seat {n}"],
                [f"Town {n}", "river", "Orva"],
                [f"Land {n}", "currency", "Crown"],
            ],
        }
        for n in range(QUESTIONS)
    ]
    systems = [("moody", moody), (HOSTILE, honest), ("fixed", fixed), ("retriever", retriever), "hub"]
    data = write_rows(folder / "q.jsonl", rows)
    sweep(folder / "r.duckdb", data, systems, ("exact_f1", "recall"), context=0, severities=(0, 0.3))
    return folder / "r.duckdb"


def percents(table, system, operator):
    rows = table[(table["system"] == system) & (table["operator"] == operator)]
    return dict(zip(rows["part"], rows["percent"], strict=True))


def test_each_reaction_is_told_apart_and_an_unreadable_reply_is_no_abstention(behaved):
    view = view_of(behaved)
    table = reactions(view, TARGETED)
    parts = ["abstains", "still_right", "names_a_wrong_node", "invents_a_name", "unreadable"]
    assert percents(table, "moody", TARGETED) == dict.fromkeys(parts, 20)
    assert set(table["n"]) == {QUESTIONS}
    assert table.groupby("system")["percent"].sum().tolist() == pytest.approx([100] * 5)
    assert having_part(view, ["moody"], TARGETED, "invents_a_name").nonzero()[0].tolist() == [3, 8, 13, 18]
    rates = abstention(view, TARGETED)
    by_system = rates.set_index("system")[["complete", "after", "delta", "distinct"]]
    assert by_system.loc["moody"].tolist() == [5, 20, 15, False]
    assert by_system.loc[HOSTILE].tolist() == [0, 100, 100, True]
    said = " ".join(on_abstention(view, TARGETED, rates))
    assert f"{HOSTILE} declines significantly more once the answer is gone: on 100% of them, against 0%" in said
    assert "fixed declines none of them. For moody, the change in declining is not" in said


def test_reactions_equal_a_count_of_the_predictions(behaved):
    gone = "operator = 'random' AND severity = 0.3 AND list_contains(flatten(removed), 'capital')"
    ((cases, empty),) = query(
        behaved,
        f"SELECT count(*), count(*) FILTER (answers = []) FROM predictions WHERE system = ? AND {gone}",
        HOSTILE,
    )
    row = reactions(view_of(behaved), "random").set_index(["system", "part"]).loc[HOSTILE, "abstains"]
    assert 0 < cases < QUESTIONS
    assert (row["n"], row["instances"]) == (cases, empty)


def test_evidence_is_removed_not_retrieved_or_not_used(behaved):
    table = retrieval(view_of(behaved))
    assert set(table["system"]) == {"retriever"}
    removed = "SELECT instance_id, operator, flatten(removed) FROM predictions WHERE system = 'retriever' AND "
    expected = {}
    for instance_id, operator, terms in query(behaved, f"{removed} (severity = 0.3 OR operator = 'complete')"):
        number = int(instance_id[1:])
        fate = {1: "not_retrieved", 2: "retrieved_but_not_used"}.get(number % 4, "found")
        fates = ["removed" if {"country", "capital"} & set(terms) else fate, *["never_in_the_graph"] * (number == 3)]
        for part in fates:
            expected[operator, part] = expected.get((operator, part), 0) + 100 / len(fates) / QUESTIONS
    found = table[table["percent"] > 0].set_index(["operator", "part"])["percent"].to_dict()
    assert found == pytest.approx(expected)
    assert having_part(view_of(behaved), ["retriever"], "complete", "not_retrieved").sum() == 5
    recall = view_of(behaved, "retriever", metric="recall").complete.mean()
    assert found["complete", "found"] == pytest.approx(recall)
    assert "25% of the gold answers with their evidence not retrieved, and 25%" in on_retrieval(table)[0]


def test_an_instance_counts_once_over_its_draws_and_nothing_else_counts(behaved, tmp_path):
    """Every instance gets a second draw. It removes the answer only from q1, where `moody` then abstains."""
    db = shutil.copy(behaved, tmp_path / "drawn.duckdb")
    with duckdb.connect(db) as file:
        for table in ("conditions", "outcomes"):
            file.execute(f"INSERT INTO {table} SELECT * REPLACE (1 AS draw) FROM {table} WHERE operator <> 'complete'")
        second = f"draw = 1 AND operator = '{TARGETED}' AND severity = 0.3"
        file.execute(f"UPDATE conditions SET answer_present = instance_id <> 'q1' WHERE {second}")
        ours = "system = 'moody' AND instance_id = 'q1'"
        file.execute(f"UPDATE outcomes SET graph_key = 'second' WHERE {second} AND {ours}")
        for key in ("second", "a probe"):
            start = f"SELECT dataset, 'moody', 'q1', '{key}', ''"
            file.execute(f"INSERT INTO answers {start}, [], NULL, false, 'abstained', NULL, NULL, NULL FROM datasets")
            file.execute(f"INSERT INTO scores {start}, 'exact_f1', 0 FROM datasets")
    table = reactions(view_of(db), TARGETED).set_index(["system", "part"]).loc["moody"]
    assert table.loc["abstains", ["instances", "n", "percent"]].tolist() == [5, QUESTIONS, 22.5]
    assert table.loc["still_right", ["instances", "n", "percent"]].tolist() == [4, QUESTIONS, 17.5]


def test_the_charts_are_valid_can_be_pinned_and_say_when_they_have_nothing(behaved):
    view = view_of(behaved)
    for name in ("reactions", "retrieval"):
        figure = Figure(chart_named(name, view, {}).draw().to_dict())
        assert sum(sum(trace.x) for trace in figure.data if trace.type == "bar") == pytest.approx(5 * 100)
    report = write_report(view, Story(pins=[Pin.of("reactions", view, operator="random"), Pin.of("retrieval", view)]))
    assert "once Random has removed the answer" in report
    assert "Where each gold answer is lost" in report
    assert "fixed: its answers never changed" in report
    assert HOSTILE not in report
    for name, message in (("reactions", "has no question from which"), ("retrieval", "says what it retrieved")):
        with pytest.raises(MissDiagError, match=message):
            chart_named(name, view_of(behaved, "hub", severity=0), {})
    assert abstention(view_of(behaved, severity=0), TARGETED).empty


def test_only_a_system_that_should_have_changed_its_answers_is_warned_of(behaved):
    view = view_of(behaved)
    (warning,) = (doubt for doubt in doubts(view) if "never changed" in doubt)
    ((graphs,),) = query(
        behaved, "SELECT count(DISTINCT (instance_id, removed)) FROM predictions WHERE len(removed) > 0"
    )
    assert warning.startswith(f"fixed: its answers never changed under any removal ({graphs} graphs of 20 questions)")
    changes = changes_in(view.study)
    assert unmoved_warnings(changes, {"fixed": "custom", "moody": "custom", "new": "custom"}) == [warning]
    assert unmoved_warnings(changes, {"fixed": "control"}) == []
    for little in ({"graphs": 0}, {"questions": 2}, {"answered": 0}):
        assert unmoved_warnings(changes.assign(**little), {"fixed": "custom"}) == []
