"""Where the topics' links lead, and what their sentences leave out."""

import json
from dataclasses import replace

import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.findings import all_findings, causes, metrics, published, runs
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.sections.section import Folded, Options, Table
from missdiag_core.stats.pairing import Pair
from missdiag_core.store import locks
from missdiag_core.store.reader import Reader
from missdiag_core.store.writer import Writer
from tests.support.studies import chart_named, matcher, query, sweep, view_of, wordy


def table_named(name, finding, view, **options):
    def tables(sections):
        for exhibit in (each for section in sections for each in section.exhibits):
            yield from tables(exhibit.sections()) if isinstance(exhibit, Folded) else [exhibit]

    found = tables(all_findings()[finding].sections(view, Options(options)))
    return next(each for each in found if isinstance(each, Table) and each.name == name)


def test_the_parts_of_the_mean_add_up_to_the_mean_loss(swept):
    view = view_of(swept)
    *parts, net = chart_named("causes", view, {}).draw().to_dict()["data"]
    totals = dict.fromkeys(view.study.operators, 0)
    for trace in parts:
        for points, (keys,) in zip(trace["x"], trace["customdata"], strict=True):
            totals[json.loads(keys)["operator"]] += points
    means = profile(view).query("system in @view.under_test").groupby("operator", sort=False)["delta"].mean()
    assert list(totals.values()) == pytest.approx(means.tolist()) == net["x"]
    assert "that hub loses" in causes.on_causes(causes.causes(view), ["hub"])


def test_a_bar_of_compare_leads_to_the_system_that_it_shows_to_be_worse(swept):
    view, pair = view_of(swept), {"first": "oracle", "second": "guess"}
    scores, losses = (
        make(Pair.of(view, *pair.values())).set_index("operator").at["random", "delta"]
        for make in (comparison.score_differences, comparison.delta_differences)
    )
    assert scores > 0 and losses > 0
    for measure, worse in (("lost", "oracle"), ("left", "guess")):
        chart = chart_named("difference", view, pair | {"measure": measure})
        assert chart.leads_to({"operator": "random"})["system"] == worse
    assert chart.leads_to({"operator": "complete"}) == {"operator": None, "system": "guess"}


def test_a_differing_answer_and_a_failure_lead_to_their_own_draw(db):
    def choosy(question, sources, triples):
        if len(triples) < 5 and len("".join(map("".join, triples))) % 7 == 0:
            raise ValueError("".join(map("".join, triples)))
        return matcher(question, sources, triples)

    def by_content(question, sources, triples):
        return wordy(question, sources, triples[: len(triples) - len(str(triples)) % 2])

    systems = [("wordy", by_content), ("choosy", choosy)]
    sweep(db, "atlas:dev", systems, ("exact_f1", "semantic_f1"), limit=8, severities=(0.5,), draws=3)
    view, where = view_of(db, "wordy"), "system = ? AND instance_id = ? AND operator = ? AND draw = ?"
    for name, finding, column in (("pairs", "metrics", "Predicted"), ("troubles", "feasibility", "Error")):
        table, draws = table_named(name, finding, view), set()
        for row, text in enumerate(table.frame[column]):
            if (link := table.leads_to(row, column)).get("operator"):
                place = [link[key] for key in ("system", "instance", "operator", "draw")]
                ((answers, status),) = query(db, f"SELECT answers, status FROM predictions WHERE {where}", *place)
                assert status == "failed" if name == "troubles" else text in answers and link["metric"] == "semantic_f1"
                draws.add(link["draw"])
        assert max(draws) > 0

    # Eight questions are too few to test the order of the operators.
    orders = metrics.operator_order(view, metrics.both_metrics(view))
    assert "≈" not in (order := metrics.order_table(orders).at[0, "Exact"]) and "?" in order
    assert "untested" in metrics.on_operator_order(orders.assign(holds=False))


def test_published_names_every_system_that_it_cannot_show(db):
    sweep(db, "atlas:dev", [("late", matcher)], limit=12, severities=(0.5,))
    assert "not run at α = 0.3" in published.Beside.of(view_of(db)).left_out[0]
    sweep(db, "atlas:dev", [("mine", wordy), "hub"], limit=12, severities=(0.3,))
    beside = published.Beside.of(replace(view_of(db), severity=0.5))
    assert beside.left_out[0].endswith(": late.") and beside.stamp.systems == ("mine",)
    assert beside.leads_to({"system": "mine"})["severity"] == 0.3
    assert beside.leads_to({"system": "NSM (published)"}) is None


def test_a_stopped_run_is_not_taken_for_a_running_or_a_finished_one(db):
    sweep(db, "atlas:dev", ["hub"], limit=20, severities=(0.3,))

    def failing(*_):
        raise MissDiagError("Stopped.")

    # Under an operator that the view does not have.
    with pytest.raises(MissDiagError):
        sweep(db, "atlas:dev", [("mine", failing)], limit=20, severities=(0.3,), operators=("wrong_fact",))
    status, stopped, *_ = runs.run_status(view_of(db, "hub"))
    assert status.startswith("1 of 2 systems has") and "Stopped: mine" in stopped and "To resume" in stopped
    with Writer(db) as writer:
        assert not Reader(db).unfinished()
        writer.announce("atlas:dev", "mine")
        assert [each.system for each in Reader(db).unfinished()] == ["mine"]
        assert runs.run_status(view_of(db, "hub"))[1] == "Running: mine."
    # As a killed sweep leaves it.
    locks.list_as_running(db, [("atlas:dev", "mine")])
    assert not locks.running(db)
