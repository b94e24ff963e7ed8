"""Operators per data set, added edges and reach, from a run to its figures and its gate."""

import json
from pathlib import Path

import pandas as pd
import pytest

import missdiag
from missdiag import MissDiagError, Results
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import Pin, Story
from missdiag_core.report.printouts import write_profiles
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import managing
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.writer import Writer
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.drawing import Drawing
from precompute.sweep.rescore import rescore
from precompute.sweep.run import Sweep
from tests.support.data import row, write_rows
from tests.support.processes import missdiag as command
from tests.support.studies import altered, query, spec_of, view_of

TOWNS = range(14)
PAPER = ["random", "source_context", "relation", "answer_adjacent"]


def facts(n):
    return [
        [f"P{n}", "lives in", f"T{n}"],
        [f"T{n}", "lies in", f"C{n}"],
        [f"P{n}", "likes", f"F{n}"],
        [f"F{n}", "grows in", f"G{n}"],
    ]


def question(n, **fields):
    return (
        row(n, question=f"In which country does P{n} live?", answers=[f"C{n}"], sources=[f"P{n}"], triples=facts(n))
        | fields
    )


def guesser(question, sources, triples):
    """Names every country that it sees, whether or not a path leads there."""
    return sorted(tail for _, relation, tail in triples if relation == "lies in")


def careful(question, sources, triples):
    return [name for name in guesser(question, sources, triples) if name != "Narnia"]


def rumour(question, sources, answers, triples, budget, rng):
    return [*triples, (sources[0], "lies in", "Narnia"), (sources[0], "fears", "dogs")]


@pytest.fixture
def towns(tmp_path):
    return write_rows(tmp_path / "towns.jsonl", map(question, TOWNS))


@pytest.fixture
def cuts(tmp_path):
    """The first ten questions lose the answer's edge, and the next two a side fact."""
    rows = [{"id": f"q{n}", "remove": [facts(n)[1 if n < 10 else 3]]} for n in range(12)]
    return f"cuts=file:{write_rows(tmp_path / 'cuts.jsonl', rows)}"


def run(db, data, systems=(guesser,), explain=None, **protocol):
    dataset = missdiag.load(data, **{"severities": [0.3], "context": 0} | protocol)
    return missdiag.run(dataset, list(systems), db, metrics=["exact_f1"], explain=explain)


def cells(db, **choices):
    return Results(db, **choices).profile().set_index(["system", "operator"])


def test_adding_operators_evicts_no_system_and_changes_no_figure(db, towns, cuts, caplog):
    before = run(db, towns, [guesser, careful], explain=True, severities=[0.3, 0.5], draws=2)
    figures = [before.profile(), before.curves(), before.causes(), before.losses(), before.fragility(), before.slices()]
    run(db, towns, [guesser], explain=True, operators=["paper", cuts, rumour], severities=[0.3, 0.5], draws=2)
    caplog.clear()
    after = Results(db)
    now = [after.profile(), after.curves(), after.causes(), after.losses(), after.fragility(), after.slices()]
    for old, new in zip(figures, now, strict=True):
        pd.testing.assert_frame_equal(old, new[: len(old)])
    assert "Left out" not in caplog.text and "Not run under Cuts: careful" in caplog.text

    for severity in (0.3, 0.5):
        own = cells(db, severity=severity).loc["guesser"]
        assert own.loc["cuts", ["n", "n_all", "delta"]].tolist() == [12, 14, pytest.approx(1000 / 12)]
        assert own.loc["rumour", ["n", "delta"]].tolist() == [14, pytest.approx(100 / 3)]
    in_sql = query(db, "SELECT operator, count(*), 100 * avg(delta) FROM results WHERE severity = 0 GROUP BY ALL")
    assert in_sql == [("cuts", 12, pytest.approx(1000 / 12))]
    with pytest.raises(MissDiagError, match=r"has no severity 0\.7"):
        Results(db, severity=0.7)


def test_a_system_that_has_only_some_of_the_papers_operators_keeps_its_figures(db, towns, tmp_path):
    whole = run(tmp_path / "whole.duckdb", towns, [guesser, careful]).profile().set_index(["system", "operator"])
    assert run(db, towns, [guesser, careful], operators="random").profile()["operator"].tolist() == ["random"] * 2
    run(db, towns, [guesser])
    now = cells(db)
    assert now.index.tolist() == [*(("guesser", name) for name in PAPER), ("careful", "random")]
    assert now["delta"].tolist() == whole.loc[now.index, "delta"].tolist()
    assert cells(db, systems=["careful"]).index.tolist() == [("careful", "random")]
    assert missdiag.compare(db, "guesser", "careful", max_drop=0)["operator"].tolist() == ["complete", "random"]
    with pytest.raises(MissDiagError, match="No question was compared under Source-context, Relation and Answer-adj"):
        missdiag.compare(db, "careful", "guesser", max_drop=0)


def test_no_run_of_some_of_the_papers_operators_moves_another_figure(db, towns):
    before = run(db, towns, [guesser, careful], operators=PAPER[:3]).profile()
    for ragged in (
        {"operators": PAPER[3], "limit": 10},
        {"operators": "random", "draws": 2},
        {"operators": "random", "severities": [0.7]},
    ):
        with pytest.raises(MissDiagError, match="they share one cohort"):
            run(db, towns, **ragged)
    missdiag.run(missdiag.load(towns, context=0, severities=[0.3], operators=PAPER[3], limit=10), "hub", db)
    pd.testing.assert_frame_equal(Results(db, systems=["guesser", "careful"]).profile(), before)
    assert missdiag.compare(db, "guesser", "careful", max_drop=0)["n"].tolist() == [14] * 4


def test_the_gate_finds_an_operator_at_another_severity_or_with_none(db, towns, cuts, tmp_path):
    run(db, towns, [guesser, careful])
    run(db, towns, [careful], operators=[rumour], severities=[0.5])
    with pytest.raises(MissDiagError, match="No question was compared under Rumour"):
        missdiag.compare(db, "guesser", "careful", max_drop=5)
    run(db, towns, [guesser], operators=[rumour, cuts], severities=[0.5])
    with pytest.raises(MissDiagError, match=r"(?s)under Rumour at α = 0\.5.*A lower score under Rumour"):
        missdiag.compare(db, "guesser", "careful", max_drop=5)
    with pytest.raises(MissDiagError, match=r"guesser is wrong on 50\.00% of 14 questions under Rumour"):
        Results(db).outcomes(max_wrong=10)
    run(other := tmp_path / "other.duckdb", towns, operators=cuts)
    assert len(missdiag.compare(db, "guesser", "guesser", baseline_db=other, max_drop=0)) == 2


def test_the_gate_looks_under_every_operator(db, towns, cuts, tmp_path):
    run(db, towns, [guesser, careful], operators=["paper", rumour, cuts])
    assert missdiag.compare(db, "careful", "guesser", max_drop=0)["operator"].tolist()[-2:] == ["rumour", "cuts"]
    with pytest.raises(MissDiagError, match=r"A lower score under Rumour: 33\.33 points below"):
        missdiag.compare(db, "guesser", "careful", max_drop=5)

    write_rows(Path(cuts.partition(":")[2]), [{"id": f"q{n}", "remove": [facts(n)[3]]} for n in range(12)])
    with pytest.raises(MissDiagError, match="cuts now gives another graph for 'q0'"):
        run(db, towns, operators=cuts)
    run(other := tmp_path / "other.duckdb", towns, operators=["paper", cuts])
    with pytest.raises(
        MissDiagError, match=r"(?s)Cuts is not the same operator.*No question was compared under Rumour"
    ):
        missdiag.compare(other, "guesser", "guesser", baseline_db=db, max_drop=5)
    with pytest.raises(MissDiagError, match="edited other edges"):
        managing.merge(other, [db])


def test_an_operator_with_no_severity_can_be_all_there_is(db, towns, cuts):
    results = run(db, towns, [guesser, careful], operators=cuts)
    assert results.profile()["n"].tolist() == Results(db, severity=0.3).profile()["n"].tolist() == [12, 12]
    printed = write_profiles([view := view_of(db)])
    assert "α" not in printed and "Cuts removes edges as cuts.jsonl says" in printed
    assert "has no severity" not in write_report(view)


def test_an_added_edge_is_blamed_drawn_pinned_and_merged(db, towns, tmp_path):
    run(db, towns, explain=True, operators=["paper", rumour])
    managing.merge(merged := tmp_path / "merged.duckdb", [db])
    culprits = query(
        merged, "SELECT relation, tail, edit, verified, count(*) FROM culprits WHERE operator = 'rumour' GROUP BY ALL"
    )
    assert culprits == [("lies in", "Narnia", "added", True, 14)]
    ((added,),) = query(merged, "SELECT added FROM predictions WHERE operator = 'rumour' AND instance_id = 'q0'")
    assert added == [["P0", "fears", "dogs"], ["P0", "lies in", "Narnia"]]
    assert Results(merged).losses().query("operator == 'rumour'")["kind"].tolist() == ["added"]

    case = Case.of(view := view_of(merged).under("rumour"), "q0")
    complete, edited = Drawing(case, "guesser").data(["complete", "rumour"])["panels"]
    assert [each["id"] for each in complete["edges"] if each["hidden"]] == [4, 5]
    assert [(each["id"], each["culprit"]) for each in edited["edges"] if each["added"]] == [(4, False), (5, True)]
    assert case.stored_results("guesser", [[5]])[0].answer.answers == ["C0", "Narnia"]
    pin = Pin.of("question", view, instance="q0", operator="rumour", system="guesser")
    report = write_report(view_of(merged), Story(pins=[pin, Pin.of("causes", view)]))
    assert "Adding <i>P0 → lies in → Narnia</i> alone is enough" in report and "A pin cannot be shown" not in report


def test_a_reply_that_names_an_added_node_is_read_alike_when_it_is_read_again(db, towns):
    def add(question, sources, answers, triples, budget, rng):
        return [*triples, (sources[0], "lies in", "Narnia, Old and New")]

    def talker(question, sources, triples):
        return ", ".join(guesser(question, sources, triples))

    run(db, towns, [talker], operators=[add], limit=1)
    said = "SELECT answers FROM predictions WHERE operator = 'add'"
    assert query(db, said) == [(["C0", "Narnia, Old and New"],)]
    altered(db, "UPDATE answers SET reader_version = 1")
    command("rescore", db, "--metric", "exact_f1")
    assert query(db, said) == [(["C0", "Narnia, Old and New"],)]


class Service:
    def __init__(self):
        self.triples = {tuple(fact) for n in TOWNS for fact in facts(n)}

    def identity(self):
        return {}

    def hide(self, triples):
        self.triples -= set(triples)

    def restore(self, triples):
        self.triples |= set(triples)

    def ask(self, question):
        return [tail for head, _, tail in self.triples if head == "T" + question.split()[-2][1:]]


def test_a_service_that_cannot_add_is_refused_if_any_graph_gains_an_edge_and_passes_no_gate(db, towns, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(db.parent))
    run(db, towns, [Service(), guesser], operators=["paper"])
    missdiag.compare(db, "Service", "guesser", max_drop=100)
    rows = [{"id": f"q{n}", "add": [[f"P{n}", "lies in", "Narnia"]] * (n == 0)} for n in TOWNS]
    few = f"few=file:{write_rows(db.with_name('few.jsonl'), rows)}"
    with pytest.raises(MissDiagError, match="Service: cannot be given the edges that few would add"):
        run(db, towns, [Service(), guesser], operators=["paper", few])
    assert not query(db, "FROM outcomes WHERE operator = 'few'")
    with pytest.raises(MissDiagError, match="last run of Service was refused"):
        missdiag.compare(db, "Service", "guesser", max_drop=100)


# Reach


def test_edges_that_are_added_out_of_reach_are_warned_of(from_kg, caplog):
    missdiag.load(**from_kg, operators={"far": lambda _, __, ___, triples, *____: [*triples, ("X", "near", "Y")]})
    assert "14 of its 14 added edges are out of reach" in caplog.text and "changed no graph" in caplog.text


@pytest.fixture
def from_kg(tmp_path):
    (kg := tmp_path / "kg.tsv").write_text("".join("\t".join(fact) + "\n" for n in TOWNS for fact in facts(n)))
    rows = [{key: value for key, value in question(n).items() if key != "triples"} for n in TOWNS]
    return {
        "data": write_rows(tmp_path / "asked.jsonl", rows),
        "kg": kg,
        "hops": 2,
        "severities": [0.5],
        "name": "asked",
    }


def test_under_kg_a_guess_from_facts_out_of_reach_no_longer_passes_for_robustness(db, from_kg):
    run(db, **from_kg)
    run(db, **from_kg | {"reach": "all", "name": "old"})
    lost = [cells(db, dataset=name).at[("guesser", "source_context"), "delta"] for name in ("asked", "old")]
    assert lost == [100, 0]
    with pytest.raises(MissDiagError, match="reach is 'all' against 'that of --hops'"):
        missdiag.compare(db, "guesser", "guesser", dataset="old", baseline_dataset="asked", max_drop=50)


def test_a_stored_data_set_keeps_its_reach(db, from_kg, caplog):
    run(db, **from_kg, reach="all", limit=12)
    assert "reach" not in json.loads(query(db, "SELECT protocol FROM datasets")[0][0])
    profile = run(db, systems=[guesser, careful], **from_kg).profile()
    assert profile.query("operator == 'source_context'")[["n", "delta"]].to_numpy().tolist() == [[14, 0]] * 2
    assert "keeps the reach that it was stored with (--reach all)" in caplog.text
    with pytest.raises(MissDiagError, match="reach was 'all' and is now 2"):
        run(db, **from_kg, reach=2)


def test_every_edge_has_its_effect_and_none_out_of_reach_is_a_culprit(db, from_kg):
    run(db, explain=True, **from_kg, draws=3)
    effects = query(db, "SELECT relation, min(delta), max(delta), count(*) FROM edge_effects GROUP BY ALL ORDER BY ALL")
    assert effects == [("grows in", 0, 0, 14), ("lies in", 1, 1, 14), ("likes", 0, 0, 14), ("lives in", 1, 1, 14)]
    assert query(db, "SELECT DISTINCT relation FROM culprits WHERE operator = 'source_context'") == [("lives in",)]
    assert query(db, "SELECT count(*) = count(DISTINCT (instance_id, graph_key)) FROM answers") == [(True,)]
    (panel,) = Drawing(Case.of(view_of(db), "q0")).data(["source_context"])["panels"]
    assert sorted(each["label"] for each in panel["edges"] if each["unreached"]) == ["grows in", "lies in"]
    assert "2 of 4 edges removed. 2 are out of reach." in panel["summary"]


def test_a_false_fact_that_reads_like_the_answer_is_no_paraphrase_of_it(db, tmp_path):
    class Lenient:
        settings = {}

        def equivalent(self, pairs):
            return [True] * len(pairs)

    def winner(question, sources, triples):
        return [tail for _, relation, tail in triples if relation == "winner"]

    def scores():
        return query(db, "SELECT complete_score, score FROM results WHERE metric = 'semantic_f1'")

    rows = [
        {
            "id": cup,
            "question": f"{cup}?",
            "answers": [won],
            "triples": [[cup, "winner", won], [cup, "is", "x"]],
        }
        for cup, won in (("Ash Cup", "Miami University"), ("Elm Cup", "University of Miami"))
    ]
    dataset = missdiag.load(rows, operators=["wrong_fact"], severities=[0.5], context=0)
    scorer = Scorer(["semantic_f1"], Lenient())
    Sweep(dataset, [spec_of(("winner", winner))], scorer, quiet=True).run(db)
    assert scores() == [(1, 0)] * 2
    with Writer(db) as writer:
        rescore(DatasetStore(writer, dataset.name), scorer, None)
    assert scores() == [(1, 0)] * 2
