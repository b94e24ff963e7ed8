"""`missdiag compare`, and the Compare page. The systems lose just what they are told to, so each figure is known."""

import json
import re
import shutil
from functools import cache
from itertools import permutations

import pytest
from scipy import stats
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

import missdiag as api
from missdiag.cli import app
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.compare.words import caveats, on_pair
from missdiag_core.findings.gates import check_gate
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import Pin, Story
from missdiag_core.report.printouts import write_comparison, write_profiles
from missdiag_core.resources import DATABASE_VARIABLE
from missdiag_core.stats.pairing import Pair, mask_twin
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from tests.support.data import DANUBE, QUESTION, REPOSITORY, row, write_rows
from tests.support.processes import missdiag
from tests.support.studies import HOSTILE, altered, matcher, query, sweep


def knowing(before, after):
    """Right on the questions numbered in `before` with a complete graph, and on those in `after` with less."""

    def answer(question, sources, triples):
        right = before if len(triples) == len(DANUBE) else after
        return ["Danube"] if int(question.split()[-1]) in right else ["Rhine"]

    return answer


def failing(question, sources, triples):
    return ["Danube"] if int(question.split()[-1]) >= 5 else 1 / 0


STRONG, STEADY = knowing(range(40), range(24)), knowing([*range(12), 38, 39], [*range(12), 39])


def questions(numbers):
    return [row(number, question=f"{QUESTION} {number}") for number in numbers]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    db = folder / "r.duckdb"

    def add(name, rows, systems, **protocol):
        sweep(db, write_rows(folder / "d.jsonl", rows), systems, name=name, context=0, severities=(0.3,), **protocol)

    add("v1", questions(range(40)), [("strong", STRONG), ("steady", STEADY), ("failing", failing)])
    # In another order, without q0 and q1, and with q2 another question, q3 reworded and q4 on a changed graph.
    changed = [
        row(2, question="Where is Vienna? 2", answers=["Austria"]),
        row(3, question=f"Say: {QUESTION} 3"),
        row(4, question=f"{QUESTION} 4", triples=[*DANUBE[:-1], ["Black Sea", "part of", "World Ocean"]]),
    ]
    add("v2", [*questions(range(39, 4, -1)), *changed], [("strong", STEADY)])
    add("few", questions(range(35, 40)), [("strong", STRONG), ("steady", STEADY)], seed=1)
    add("unrelated", [row(n, question=f"Where is Vienna? {n}", answers=["Austria"]) for n in range(3)], ["hub"])
    add("v1-masked", [row(n, question=f"Tazmel? {QUESTION} {n}") for n in range(38)], [("strong", STEADY)])
    marked = "json_merge_patch(protocol, '{\"mask_names\": true}')"
    altered(db, f"UPDATE datasets SET protocol = {marked} WHERE dataset = 'v1-masked'")
    return db


study_of = cache(open_study)


def across(file, first, second, system="strong"):
    return Pair.of(choose_view(study_of(file, first)), "strong", system, study_of(file, second))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_scores_and_losses_are_both_tested_on_the_pairs_own_instances(file):
    rows = json.loads(command("compare", file, "strong", "steady", "--dataset", "v1", "--format", "json"))
    assert [each["operator"] for each in rows] == [
        "complete",
        "random",
        "source_context",
        "relation",
        "answer_adjacent",
    ]
    assert " ".join(rows[0]) == (
        "operator n score baseline_score difference ci_low ci_high p_holm "
        "delta_difference delta_ci_low delta_ci_high delta_p_holm n_all "
        "right wrong declined right_without_evidence misled baseline_right baseline_wrong baseline_declined "
        "baseline_right_without_evidence baseline_misled wrong_difference wrong_ci_low wrong_ci_high wrong_p_holm"
    )
    assert list(rows[0].values())[1:5] == [40, 100, 35, 65]
    assert rows[0]["delta_difference"] is None
    last = rows[-1]
    assert [last[key] for key in ("n", "score", "baseline_score", "difference", "delta_difference")] == [
        *(40, 60, 32.5, 27.5, 37.5)
    ]
    # Four operators have the same p, so Holm multiplies it by four.
    assert last["p_holm"] == pytest.approx(4 * stats.binomtest(12, 13).pvalue, rel=0.1)
    assert last["delta_p_holm"] == pytest.approx(4 * stats.binomtest(15, 15).pvalue, rel=0.25)
    assert 0 < last["delta_ci_low"] < 37.5 < last["delta_ci_high"]

    pair = Pair.of(choose_view(study_of(file, "v1")), "steady", "strong")
    said = write_comparison(pair)
    assert "more than steady on complete graphs (100.0 against 35.0) and under Random (60.0 against 32.5)" in said
    assert "strong loses significantly more than steady under Random (40.0 against 2.5)" in said
    for form in ("csv", "markdown", "latex"):
        assert "27.5" in write_comparison(pair, form)


def test_a_comparison_equals_the_results_view(swept):
    found = api.compare(swept, "matcher", HOSTILE, severity=0.5, metric="recall").set_index("operator")
    expected = query(
        swept,
        "SELECT operator, count(*), 100 * avg(a.complete_score - a.delta), 100 * avg(b.complete_score - b.delta), "
        "100 * avg(a.delta - b.delta) FROM results a JOIN results b USING (instance_id, operator, severity, metric) "
        "WHERE a.system = 'matcher' AND b.system = ? AND severity = 0.5 AND metric = 'recall' GROUP BY operator",
        HOSTILE,
    )
    assert len(expected) == 4
    for operator, *figures in expected:
        assert found.loc[operator, ["n", "score", "baseline_score", "delta_difference"]].tolist() == pytest.approx(
            figures
        )


def test_questions_that_the_other_never_had_right_are_counted_apart(file):
    pair = Pair.of(choose_view(study_of(file, "v1")), "strong", "steady")
    assert comparison.delta_differences(pair).iloc[0][list(comparison.BREAKS)].tolist() == [1, 1, 14, 0, 0]
    listed = comparison.lone_breaks(pair, 0, "random")
    assert (listed["instance_id"].tolist(), listed["held"].sum()) == ([f"q{n}" for n in (39, *range(24, 38))], 1)


def test_too_few_instances_are_not_said_to_be_alike(file):
    said = write_comparison(across(file, "few", "few", "steady"))
    assert "No test was run: there are 5 questions" in said
    assert "significant" not in said


def test_pairing_across_data_sets_goes_by_id_and_says_what_differs(file, caplog):
    found = api.compare(file, "strong", "strong", dataset="v1", baseline_dataset="v2").iloc[1]
    assert found[["n", "score", "baseline_score"]].tolist() == pytest.approx([37, 2100 / 37, 1000 / 37])
    assert "Left out: 2 questions of strong on v1, with no such id" in caplog.text
    assert "Left out: 1 id under which the two data sets have different questions" in caplog.text
    assert "The 37 paired questions include 1 worded differently; 1 with another graph" in caplog.text
    assert re.search("5 with another graph.*seed is 0 against 1", " ".join(caveats(across(file, "v1", "few"))))
    with pytest.raises(api.MissDiagError, match="3 of those name different questions"):
        caveats(across(file, "v1", "unrelated", "hub"))
    with pytest.raises(api.MissDiagError, match="share no question id"):
        caveats(across(file, "few", "unrelated", "hub"))


def test_the_gate(file, db):
    shutil.copy(file, db)
    assert not api.compare(file, "strong", "strong", dataset="v1", baseline_db=db, max_drop=0)["difference"].any()
    view = choose_view(study_of(file, "v1"))
    check_gate(Pair.of(view, "strong", "steady"), 0)
    check_gate(Pair.of(view, "steady", "strong"), 65)
    for system, baseline, max_drop, message in [
        ("steady", "strong", 64.9, "on complete graphs: 65.00 .* 64.9 are allowed. It scores 35.00 against 100.00"),
        ("steady", "strong", 27, "A lower score under Relation: 27.50 points below"),
        ("failing", "steady", 100, "run of failing is not complete"),
        ("strong", "failing", 100, "run of failing is not complete"),
        ("strong", "strong", 100, "compared with itself"),
        ("strong", "steady", float("nan"), "0 or more"),
    ]:
        with pytest.raises(api.MissDiagError, match=message):
            check_gate(Pair.of(view, system, baseline), max_drop)
    done = missdiag(
        "compare", file, "steady", "strong", "--dataset", "v1", "--max-drop", 5, "--format", "json", expect=1
    )
    assert len(json.loads(done.stdout)) == 5
    assert "The gate is not passed" in done.stderr


def test_the_gate_needs_every_question_of_the_baseline_and_graphs_made_alike(file):
    # It lacks q0 and q1, and has another question as q2.
    with pytest.raises(api.MissDiagError, match="was not asked 3 of the baseline's 40 questions, such as 'q0'"):
        check_gate(across(file, "v2", "v1"), 100)
    with pytest.raises(api.MissDiagError, match="was not asked 1 of the baseline's 38 questions, such as 'q2'"):
        check_gate(across(file, "v1", "v2"), 100)
    with pytest.raises(api.MissDiagError, match=r"made in different ways: seed is 0 against 1\.$"):
        check_gate(across(file, "v1", "few"), 100)
    with pytest.raises(api.MissDiagError, match="mask_names is None against True"):
        check_gate(across(file, "v1", "v1-masked"), 100)


@pytest.fixture(scope="module")
def mostly_small(tmp_path_factory):
    """Of 100 questions, 60 are too small for source_context. `new` gets those wrong."""
    folder = tmp_path_factory.mktemp("small")
    rows = [*questions(range(40)), *(row(n, question=f"{QUESTION} {n}", triples=DANUBE[:3]) for n in range(40, 100))]
    systems = [("new", knowing(range(40), range(40))), ("old", knowing(range(100), range(100)))]
    sweep(folder / "r.duckdb", write_rows(folder / "d.jsonl", rows), systems, context=0, severities=(0.3,))
    return folder / "r.duckdb"


@pytest.mark.parametrize("cohort", ["common", "feasible"])
def test_the_gate_looks_at_every_instance_whatever_the_cohort(mostly_small, cohort, caplog):
    with pytest.raises(api.MissDiagError, match=r"exact F1 at α = 0\.3 on the 100 questions") as error:
        api.compare(mostly_small, "new", "old", cohort=cohort, max_drop=0)
    assert str(error.value).count("below the baseline, and 0 are allowed. It scores 40.00 against 100.00") == 4
    api.compare(mostly_small, "new", "old", cohort=cohort, max_drop=60)
    assert "60 points worse than old. It compared exact F1 at α = 0.3 on the 100 questions" in caplog.text
    assert "Source-context: it scores 100.00 against 100.00, and is wrong on 0.00% against 0.00%, of 40" in caplog.text


def test_every_profile_and_comparison_says_how_much_the_cohort_leaves_out(mostly_small):
    sql = "SELECT 100 * avg(complete_score) FROM results WHERE system = 'new' AND operator = 'random'"
    assert query(mostly_small, sql) == [(pytest.approx(40),)]
    results = api.Results(mostly_small, systems="new")
    for table in (results.profile(), results.profile("left"), results.curves()):
        assert list(table.columns[-2:]) == ["n_all", "complete_all"]
        assert table.loc[0, ["n", "complete", "n_all", "complete_all"]].tolist() == [40, 100, 100, 40]
    assert list(results.profile().columns[-4:-2]) == ["ci_high", "p_holm"]
    view = choose_view(study_of(mostly_small), ["new"])
    for text in (write_report(view), *(write_profiles([view], form) for form in ("table", "markdown", "latex"))):
        assert "N = 40 of 100" in text and "Complete, all" in text
    assert re.search("new +40 of 100 +100.0 +40.0 ", write_profiles([view]))
    assert "40.0" in results.figure().data[-1].text
    said = write_comparison(Pair.of(view, "new", "old"))
    assert "40 of the 100 questions" in said and "of all 100, they score 40.0 against 100.0" in said


def test_the_gate_uses_the_draws_that_both_have(db, caplog):
    sweep(db, "atlas:dev", [("once", matcher)], limit=30, severities=(0.3,))
    sweep(db, "atlas:dev", [("thrice", matcher)], limit=30, severities=(0.3,), draws=3)
    for system, baseline in permutations(["once", "thrice"]):
        assert api.compare(db, system, baseline, max_drop=0)["difference"].any()
    ((score,),) = query(db, "SELECT 100 * avg(score) FROM results WHERE operator = 'random' AND draw = 0")
    assert "over the 1 draw that both have" in caplog.text
    assert f"Random: it scores {score:.2f} against {score:.2f}, and" in caplog.text


@pytest.mark.parametrize(
    ("narrower", "lack"), [({"metrics": ["recall"]}, "no exact_f1 scores"), ({"severities": (0.1,)}, "no severity 0.3")]
)
def test_a_run_does_not_choose_what_the_gate_judges_it_on(db, data, tmp_path, narrower, lack):
    sweep(baseline := tmp_path / "baseline.duckdb", data, ["hub"], ["exact_f1", "recall"])
    sweep(db, data, ["hub"], **narrower)
    assert len(api.compare(db, "hub", "hub", baseline_db=baseline))
    with pytest.raises(api.MissDiagError, match=lack):
        api.compare(db, "hub", "hub", baseline_db=baseline, max_drop=0)


def test_graphs_of_one_edge_are_not_left_to_pass_for_robustness(db, tmp_path, caplog):
    rows = [row(id="whole"), row(id="bare", triples=[["Danube", "flows through", "Vienna"]])]
    sweep(db, write_rows(tmp_path / "rows.jsonl", rows), ["hub", "guess"], context=0)
    api.compare(db, "hub", "guess")
    assert caplog.text.count("The cohort holds 1 graph of a single edge") == 1


def test_the_gate_works_on_an_empty_common_cohort_and_fails_a_system_without_answers(db, tmp_path):
    stars = write_rows(tmp_path / "d.jsonl", [row(n, triples=DANUBE[:3]) for n in range(2)])
    systems = ["oracle", ("wrong", lambda *_: ["Rhine"]), ("broken", lambda *_: 1 / 0)]
    sweep(db, stars, systems, context=0, severities=(0.3,))
    assert not api.compare(db, "oracle", "wrong", max_drop=0)["n"].any()
    for system, message in (("wrong", "0.00 against 100.00, .* of 2 ques"), ("broken", "No question was compared")):
        with pytest.raises(api.MissDiagError, match=message):
            api.compare(db, system, "oracle", max_drop=99)


def test_masked_names_are_compared_with_the_real_ones_on_the_page_and_in_the_report(file, monkeypatch):
    view = choose_view(study_of(file, "v1"))
    assert (mask_twin(view.study), mask_twin(study_of(file, "v1-masked"))) == ("v1-masked", "v1")
    memory = r"Is it memory\? The real names give strong 68.4 points \(95% interval [\d. to]+\), 68% of its score"
    pin = Pin.of("difference", view, first="strong", second="strong", against="v1-masked", measure="left")
    assert len(re.findall(memory, write_report(view, Story(pins=[pin])))) == 2
    assert re.search(memory, write_comparison(across(file, "v1-masked", "v1")))

    monkeypatch.setenv(DATABASE_VARIABLE, str(file))
    page = AppTest.from_file(REPOSITORY / "app.py", default_timeout=120).run().switch_page("pages/compare.py").run()
    assert "against=v1-masked" in page.main.get("page_link")[0].proto.query_string
    # `failing` is among the sidebar's systems, and has finished only 35.
    assert "40 of the 40 questions" in " ".join(each.proto.body for each in page.main.get("html"))
    page.selectbox(key="url_against").set_value("v1-masked").run()
    said = " ".join(each.proto.body for each in page.main.get("html"))
    assert re.search(memory, said)
    assert "another graph" not in said
    assert len(page.get("plotly_chart")) == 1


def test_several_data_sets_make_one_table(file, caplog):
    both = "--dataset", "v1", "--dataset", "v2", "--system", "strong", "--system", "steady"
    rows = json.loads(command("profile", file, *both, "--format", "json"))
    found = {(each["dataset"], each["system"]): (each["n"], each["delta"]) for each in rows}
    assert found == {
        ("v1", "strong"): (40, 40),
        ("v1", "steady"): (40, 2.5),
        ("v2", "strong"): (38, pytest.approx(100 / 38)),
    }
    assert "v2: Left out: steady" in caplog.text
    views = [choose_view(study_of(file, "v1"), ["strong", "steady"]), choose_view(study_of(file, "v2"))]
    lines = [line.split()[:5] for line in write_profiles(views, measure="left").splitlines()]
    assert lines[5:] == [
        ["v1", "strong", "40", "100.0", "60.0"],
        ["v1", "steady", "40", "35.0", "32.5"],
        ["v2", "strong", "38", "28.9", "26.3"],
    ]
    assert write_profiles(views, "latex").count(r"\begin{tabular}") == 1


def test_a_gap_that_the_cohort_hides_is_said_first(mostly_small):
    pair = Pair.of(view := choose_view(open_study(mostly_small)), *view.systems)
    assert on_pair(pair)[0].startswith("The cohort hides a gap.")
    assert "hides" not in on_pair(Pair.of(choose_view(view.study, cohort="feasible"), *view.systems))[0]
