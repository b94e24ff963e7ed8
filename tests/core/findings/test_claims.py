"""Sentences claim only what was tested."""

import pytest
from scipy import stats

from missdiag_core.findings.brief.sections import brief_sections
from missdiag_core.findings.outcomes.reactions import abstention, on_abstention
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.profile.words import on_profile
from missdiag_core.findings.severity import on_severity
from missdiag_core.findings.slices import Slicing, contrasts, members, on_slices
from missdiag_core.stats import ranking
from tests.support.data import DANUBE, FORMAT_1_DEMO, QUESTION, row, write_rows
from tests.support.studies import query, sweep, unzipped, view_of


def first_finding(view, measure="lost"):
    return on_profile(view, profiles.profile(view, measure), measure)[0]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return unzipped(FORMAT_1_DEMO, tmp_path_factory.mktemp("shipped") / "demo.duckdb")


def test_an_operator_hurts_most_only_if_it_beats_every_other(shipped):
    said = first_finding(view_of(shipped, "hub"))
    assert "hurts most" not in said
    assert "hub loses 11.3 points" in said
    assert said.endswith("but not significantly more than under Relation (7.0).")
    said = first_finding(view_of(shipped))
    assert said.startswith("Answer-adjacent hurts most")
    view = view_of(shipped)
    assert "not significantly more than NuTrea" in on_profile(view, profiles.profile(view))[2]
    assert first_finding(view_of(shipped, "closed_book")) == "No operator lowers the score on average."


def test_who_is_best_afterwards_agrees_with_a_permutation_test(shipped):
    view = view_of(shipped, "ReaRev", "flan-t5-small")
    verdicts = ranking.best_afterwards(view)
    for operator, lead in verdicts.items():
        sums = query(
            shipped,
            "SELECT sum((complete_score - delta) * CASE system WHEN 'ReaRev' THEN 1 ELSE -1 END) FROM results "
            "JOIN instances USING (dataset, instance_id) WHERE system IN ('ReaRev', 'flan-t5-small') AND operator = ? "
            "AND severity = 0.3 AND metric = 'exact_f1' GROUP BY instances.group_id ORDER BY 1",
            operator,
        )
        test = stats.permutation_test(
            ([each for (each,) in sums],),
            lambda x, axis: x.sum(axis),
            permutation_type="samples",
            n_resamples=999,
            rng=0,
        )
        assert (lead.best, not lead.rivals) == ("ReaRev", test.pvalue < 0.05)
    assert [bool(lead.rivals) for lead in verdicts.values()] == [False, False, False, True]
    said = " ".join(on_profile(view, profiles.profile(view, "left"), "left"))
    assert "ReaRev scores 71.5, significantly more than any other system. Next is flan-t5-small, with 49.5" in said


def test_growth_with_severity_is_claimed_only_where_it_is_clear(shipped):
    def said(system):
        return " ".join(on_severity(view := view_of(shipped, system), profiles.curves(view)))

    assert "does not grow significantly" in said("SmolLM2-135M")
    assert "from 5.0 to 19.3 points, for hub." in said("hub")
    assert "(14.3) is not significantly steeper than under Relation" in said("hub")


def test_slices_say_who_suffers_more_and_only_if_one_does(db, tmp_path):
    def frail(question, sources, triples):
        return ["Danube"] if len(triples) == 7 or "sturdy" in question else []

    rows = [
        row(n, question=f"{QUESTION} {kind}", kind=kind, half="ab"[n % 2], rare=f"r{n // 59}")
        for n, kind in enumerate(["frail"] * 30 + ["sturdy"] * 30)
    ]
    sweep(db, write_rows(tmp_path / "d.jsonl", rows), [("mine", frail)], context=0, severities=(0.3,))

    def said(column):
        view, slicing = view_of(db), Slicing(f"metadata:{column}")
        return " ".join(on_slices(contrasts(view, slicing, ["mine"]), list(members(view, slicing, ["mine"])), ["mine"]))

    assert "Answer-adjacent, “frail” loses significantly more than “sturdy”: 100.0 against 0.0" in said("kind")
    assert "exceeds Random" not in said("kind")
    assert "no difference between slices is significant" in said("half") and "lose 50.0 and 50.0" in said("half")
    assert said("rare").startswith("No slice was tested against another.")


def test_nothing_is_claimed_of_an_operator_that_has_no_question(tmp_path):
    rows = [row(number, question=f"Which river is number {number}?") for number in range(20)]
    db, operators = tmp_path / "r.duckdb", ["random", "source_context"]
    systems = [("whole", lambda question, sources, triples: ["Danube"] * (len(triples) == len(DANUBE)))]
    sweep(db, write_rows(tmp_path / "rows.jsonl", rows), systems, operators=operators, context=0)
    view = view_of(db, cohort="feasible")
    assert view.included.sum(0).tolist() == [20, 0]
    assert first_finding(view) == "Under Random, whole loses 100.0 points (no variation). That loss is significant."
    said = " ".join(text for section in brief_sections(view) for text in section.finding)
    assert "clearly lowers" in said and "removals" not in said
    (said,) = on_abstention(view, "source_context", abstention(view, "source_context"))
    assert said == "This cohort has no question from which Source-context removed every gold answer."
