"""The three shares and the gates, each worked out another way."""

import json
from collections import defaultdict

import pytest

import missdiag
from missdiag import MissDiagError, Results
from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.report.printouts import write_profiles
from tests.support.data import FORMAT_1_DEMO, row, write_rows
from tests.support.processes import missdiag as command
from tests.support.studies import altered, matcher, query, sweep, unzipped, view_of

PARTS = ["right", "wrong", "declined", "right_without_evidence"]


def moody(question, sources, triples):
    return [matcher(question, sources, triples), [], ["I don't know"], "", ["Atlantis", *sources]][len(triples) % 5]


def counted(db):
    """From the stored names, in plain Python: by system and operator, each part's mean over instances and draws."""
    rows = query(
        db,
        "SELECT system, operator, instance_id, a.answers, i.answers, evidence FROM outcomes "
        "JOIN answers a USING (dataset, system, instance_id, graph_key, variant) "
        "JOIN instances i USING (dataset, instance_id) "
        "JOIN conditions USING (dataset, instance_id, operator, severity, draw)",
    )
    found = defaultdict(list)
    for system, operator, _, names, gold, evidence in rows:
        names = set(names) - {"I don't know"}
        right = len(names & set(gold)) / max(1, len(names))
        declined = not names
        lucky = right * (evidence in ("answer_removed", "disconnected"))
        found[system, operator].append((right, 1 - right - declined, declined, lucky))
    return {key: [100 * sum(part) / len(part) for part in zip(*values, strict=True)] for key, values in found.items()}


@pytest.mark.parametrize("metrics", [("exact_f1", "precision"), ("hits_at_1",)], ids=["stored", "matched again"])
def test_each_share_equals_a_count_of_the_stored_names(db, metrics):
    sweep(db, "atlas:dev", [("moody", moody), "oracle", "hub"], metrics, limit=25, severities=(0.3,), draws=2)
    results, expected = Results(db, cohort="feasible"), counted(db)
    table = results.outcomes().set_index(["system", "operator"])
    assert len(table) == len(expected) == 15 and (table.loc["moody", PARTS] > 0).any().all()
    for key, shares in expected.items():
        assert table.loc[key, PARTS].tolist() == pytest.approx(shares), key
    for part in PARTS[:3]:
        for cell in results.profile(part).to_dict("records"):
            own, complete = (table.loc[cell["system"], name] for name in (cell["operator"], "complete"))
            assert [cell[part], cell["complete"]] == pytest.approx([own[part], complete[part]])
            assert cell["ci_low"] == pytest.approx(own[f"{part}_ci_low"], nan_ok=True)
    view = view_of(db, cohort="feasible")
    lucky = instances_behind(view, Focus(("oracle",), "random", "unsupported"))
    assert 0 < len(lucky) == len(instances_behind(view, Focus(("oracle",), "random", part=PARTS[3]))) < 25


@pytest.mark.parametrize(
    ("reply", "metric", "shares"),
    [
        (["Danube", "danube", "Inn", "Sava", "Drava"], "exact_f1", [25, 75, 0]),
        (["The Danube", "Inn"], "exact_f1", [0, 100, 0]),
        (["The Danube", "Inn"], "semantic_f1", [50, 50, 0]),
        ([" "], "exact_f1", [0, 0, 100]),
        (["unknown"], "exact_f1", [0, 0, 100]),
        (["unknown", "Inn"], "exact_f1", [0, 100, 0]),
        (["No Idea"], "exact_f1", [0, 100, 0]),
        ("I cannot tell from the facts.", "exact_f1", [0, 0, 100]),
        (" \n", "exact_f1", [0, 0, 100]),
        ("?!", "exact_f1", [0, 100, 0]),
    ],
)
def test_what_each_kind_of_answer_counts_as(db, tmp_path, reply, metric, shares):
    data = write_rows(tmp_path / "q.jsonl", [row(triples=[*row()["triples"], ["Vienna", "band", "No Idea"]])])
    sweep(db, data, [("s", lambda *_: reply)], ("exact_f1", "semantic_f1", "precision"), severities=(0.3,))
    assert Results(db, metric=metric, cohort="feasible").outcomes().loc[0, PARTS[:3]].tolist() == shares


def test_a_file_of_the_first_release_has_shares_and_is_left_as_it_was(db):
    before = unzipped(FORMAT_1_DEMO, db).read_bytes()
    table = Results(db).outcomes().query("operator == 'answer_adjacent'").set_index("system")
    precision = Results(db, metric="precision").profile("left").query("operator == 'answer_adjacent'")
    assert table["right"].tolist() == pytest.approx(precision["left"].tolist())
    assert table.at["oracle", "wrong"] == 0 < table.at["oracle", "declined"] and table.at["hub", "wrong"] > 50
    assert "right (without evidence) / wrong (misled) / declined" in write_profiles([view_of(db)])
    assert db.read_bytes() == before


# The gates. A system here gives so many right and wrong answers of 20, and declines the rest.


def scripted(complete, after):
    def answer(question, sources, triples):
        right, wrong = complete if len(triples) == 7 else after
        number = int(question.split()[0])
        return ["Danube"] if number < right else ["Inn"] if number < right + wrong else []

    return answer


@pytest.fixture
def run(db, tmp_path):
    data = write_rows(tmp_path / "q.jsonl", [row(n, question=f"{n} {row()['question']}") for n in range(20)])

    def swept(**systems):
        named = [(name, scripted(*counts)) for name, counts in systems.items()]
        sweep(db, data, named, severities=(0.3,), operators=("random",), context=0)

    return swept


@pytest.mark.parametrize(
    ("new", "old", "failure"),
    [
        ([(16, 4), (4, 2)], [(16, 4), (10, 10)], None),
        ([(16, 4), (10, 10)], [(16, 4), (4, 2)], r"More wrong answers under Random: 40\.00 .*50\.00% against 10\.00%"),
        (
            [(16, 4), (9, 9)],
            [(16, 2), (9, 9)],
            r"More wrong answers on complete graphs: 10\.00 .*20\.00% against 10\.00%",
        ),
        ([(14, 0), (9, 9)], [(16, 4), (9, 9)], r"A lower score on complete graphs: 10\.00 .*70\.00 against 80\.00"),
        (
            [(16, 4), (2, 4)],
            [(16, 4), (10, 10)],
            r"A lower score under Random: 40\.00 .* 10\.00 beyond its 30\.00 fewer",
        ),
        ([(16, 4), (8, 4)], [(16, 4), (10, 4)], r"A lower score under Random: 10\.00 points below the baseline, and 5"),
        ([(15, 5), (9, 11)], [(16, 4), (10, 10)], None),
    ],
)
def test_each_branch_of_the_gate(run, db, new, old, failure):
    run(new=new, old=old)
    if failure:
        with pytest.raises(MissDiagError, match=failure) as refusal:
            missdiag.compare(db, "new", "old", max_drop=5)
        assert len(str(refusal.value).splitlines()) == 2
    else:
        table = missdiag.compare(db, "new", "old", max_drop=5).set_index("operator")
        assert table.loc["random", ["wrong", "baseline_wrong"]].tolist() == [5 * new[1][1], 5 * old[1][1]]


def test_max_wrong_needs_no_baseline_and_no_run_may_be_incomplete(run, db):
    run(careful=[(16, 1), (4, 2)], bold=[(16, 4), (10, 10)])
    passed = command("profile", db, "--system", "careful", "--max-wrong", 10, "--measure", "wrong", "--format", "json")
    assert [(each["complete"], each["wrong"]) for each in json.loads(passed.stdout)] == [(5, 10)]
    failed = command("profile", db, "--max-wrong", 10, expect=1).stderr
    assert "bold is wrong on 20.00% of 20 questions on complete graphs" in failed and "50.00%" in failed
    assert "careful is" not in failed
    altered(db, "UPDATE outcomes SET status = 'failed' WHERE system = 'careful' AND instance_id = 'q5'")
    with pytest.raises(MissDiagError, match="The run of careful is not complete"):
        Results(db).outcomes(max_wrong=100)
    with pytest.raises(MissDiagError, match="0 or more, not nan"):
        Results(db).outcomes(max_wrong=float("nan"))
