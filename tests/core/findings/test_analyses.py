"""The arrays against plain SQL on the `results` view, which is computed another way."""

import numpy as np
import pytest

import missdiag as api
from missdiag_core.findings import causes, metrics, published, slices
from missdiag_core.findings.instances import Focus, instances_behind, most_telling
from missdiag_core.findings.outcomes import reactions
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.profile.words import on_profile, profile_warnings
from missdiag_core.sections.stamp import omissions
from tests.support.data import DANUBE, row, write_rows
from tests.support.studies import HOSTILE, matcher, query, sweep, view_of

HEADLINE = "FROM results WHERE metric = 'exact_f1' AND severity = 0.3"


@pytest.mark.parametrize("metric", ["exact_f1", "semantic_f1", "recall"])
def test_curves_equal_the_results_view(swept, metric):
    expected = query(
        swept,
        "SELECT system, operator, severity, count(*), 100 * avg(complete_score), 100 * avg(delta) FROM results WHERE "
        "metric = ? GROUP BY ALL",
        metric,
    )
    found = profiles.curves(view_of(swept, metric=metric, cohort="feasible")).set_index(
        ["system", "operator", "severity"]
    )
    assert len(found) == len(expected) == 60
    for each in expected:
        assert found.loc[each[:3], ["n", "complete", "delta"]].tolist() == pytest.approx(each[3:])


def test_causes_add_up_to_delta_and_equal_the_results_view(swept):
    view = view_of(swept)
    parts = causes.causes(view)
    totals = parts.groupby(["system", "operator"])["points"].sum()
    for cell in profiles.profile(view).itertuples():
        assert totals.get((cell.system, cell.operator), 0) == pytest.approx(cell.delta)
    expected = query(swept, f"SELECT system, operator, cause, count(*) {HEADLINE} AND cause IS NOT NULL GROUP BY ALL")
    assert parts.groupby(["system", "operator", "cause"])["instances"].sum().to_dict() == {
        each[:3]: each[3] for each in expected
    }
    assert set(parts.loc[parts["cause"] == "matching", "system"]) == {HOSTILE}


def test_the_instances_behind_a_number_give_that_number(swept):
    view = view_of(swept)
    cell = profiles.profile(view).iloc[3]
    listed = instances_behind(view, Focus((cell["system"],), cell["operator"]))
    assert (len(listed), listed["delta"].mean()) == pytest.approx((cell["n"], cell["delta"]))
    assert listed["delta"].is_monotonic_decreasing
    for part in causes.causes(view).itertuples():
        listed = instances_behind(view, Focus((part.system,), part.operator, part.direction, cause=part.cause))
        assert listed["delta"].sum() / part.n == pytest.approx(part.points)
    assert instances_behind(view, Focus(("hub",), search="CAPITAL cuba"))["instance_id"].tolist() == ["dev-0001"]
    assert len(most_telling(view, 3)) == 3


def test_every_slicing_partitions_the_cohort_and_leads_to_its_instances(swept):
    view, systems = view_of(swept), ("matcher", "hub")
    for by in set(slices.dimensions(view.study)) - {slices.PAPER}:
        table = slices.slice_table(view, slices.Slicing(by), systems)
        deltas = table.pivot(index="slice", columns="operator", values="delta")
        assert deltas["gap"].tolist() == pytest.approx((deltas["answer_adjacent"] - deltas["random"]).tolist())
        assert table.drop_duplicates("slice")["n"].sum() == 60
        for name, delta in deltas["random"].items():
            focus = Focus(systems, "random", slicing=slices.Slicing(by), slice=name)
            assert instances_behind(view, focus)["delta"].mean() == pytest.approx(delta)


def test_size_cuts(swept):
    assert slices.paper_cuts(np.repeat([1, 2, 3, 4, 5, 6], [14, 20, 30, 20, 10, 6])) == (2, 4)
    assert slices.paper_cuts(np.array([3, 3])) == ()
    ((small,),) = query(swept, "SELECT count(*) FROM instances WHERE support_edges <= 6")
    assert [part.sum() for part in slices.members(view_of(swept), slices.Slicing("size", cuts=(6,)), []).values()] == [
        small,
        60 - small,
    ]


def test_the_score_left_and_the_share_kept_equal_the_results_view(swept):
    expected = query(
        swept,
        "SELECT system, operator, severity, 100 * avg(complete_score - delta), "
        "100 * sum(complete_score - delta) / sum(complete_score) FROM results WHERE metric = 'exact_f1' GROUP BY ALL",
    )
    results = api.Results(swept, cohort="feasible")
    for column, measure in enumerate(("left", "kept"), start=3):
        found = results.curves(measure).set_index(["system", "operator", "severity"])
        assert found[measure].to_dict() == pytest.approx({each[:3]: each[column] for each in expected})
        shown = found.dropna(subset="ci_low")
        assert len(shown) > 30
        assert ((shown["ci_low"] >= 0) & (shown["ci_low"] < shown[measure]) & (shown[measure] < shown["ci_high"])).all()
        assert not {"delta", "p_holm"} & set(found)
    assert results.profile("left")["ci_high"].max() <= 100
    with pytest.raises(api.MissDiagError, match="Unknown measure 'lef'"):
        results.figure("profile", "lef")


def test_metrics_side_by_side(swept):
    view = view_of(swept)
    orders = metrics.operator_order(view, metrics.both_metrics(view)).set_index("system")
    assert orders.at["hub", "holds"]
    assert ("answer_adjacent", "random") in orders.at["oracle", "exact_clear"]
    assert not orders["reversed"].any()
    pairs = metrics.disagreements(view)
    assert set(pairs["system"]) == {HOSTILE}
    assert (pairs["predicted"] == "the " + pairs["gold"]).all()


@pytest.fixture
def mixed(tmp_path):
    """Twelve instances that every operator can use, and three that source_context cannot."""
    stars = [row(number, triples=DANUBE[:3]) for number in range(12, 15)]
    return write_rows(tmp_path / "mixed.jsonl", [*map(row, range(12)), *stars])


def test_cohorts(db, mixed):
    sweep(db, mixed, ["hub"], context=0)
    common = profiles.profile(view_of(db))
    assert (common["n"].tolist(), common["n_all"].tolist()) == ([12] * 4, [15] * 4)
    assert profiles.profile(view_of(db, cohort="feasible"))["n"].tolist() == [15, 12, 15, 15]


def test_a_system_with_far_fewer_instances_is_set_apart_unless_chosen(db, mixed):
    sweep(db, mixed, ["hub"], context=0)
    sweep(db, mixed, ["guess"], context=0, limit=4)
    assert "4 of 15" in omissions(view_of(db))[0]
    assert view_of(db).systems == ["hub"]
    both = view_of(db, "hub", "guess")
    assert set(profiles.profile(both)["n"]) == {4}
    assert "too few questions" in on_profile(both, profiles.profile(both))[0]


def test_only_a_system_that_ignores_the_graph_is_right_without_evidence(db, mixed):
    sweep(db, mixed, ["oracle", ("memory", lambda *_: ["Danube"])], context=0)
    rows = reactions.reactions(view_of(db, severity=0.5), "answer_adjacent").query("part == 'still_right'")
    assert dict(zip(rows["system"], rows["percent"], strict=True)) == {"memory": 100, "oracle": 0}


def test_findings_and_warnings(swept, db):
    view = view_of(swept, "oracle")
    assert on_profile(view, profiles.profile(view))[0].startswith("Answer-adjacent hurts most: oracle loses")
    sweep(db, "atlas:dev", ["hub", ("silent", lambda *_: []), ("matcher", matcher)], limit=40)
    assert "silent does not score significantly more" in profile_warnings(view_of(db, "hub", "silent"))[0]


def test_published_tables_are_labelled_and_as_printed():
    table = published.published_profile()
    assert len(table) == 52
    assert table["system"].str.endswith("(published)").all()
    assert table.query("kind == 'nsm'")["delta"].tolist() == [3.0, -24.1, -5.2, 12.1]
    assert published.published_slices().query("operator == 'gap'")["delta"].tolist() == [7.6, 19.9, 14.2, 8.0, 4.5]
