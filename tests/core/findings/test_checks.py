"""Draws and the placebo, from the sweep to the sentences. Each figure is worked out again from the SQL views."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plotly.graph_objects import Figure

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.findings import all_findings, causes, retrieval, runs, slices
from missdiag_core.findings import checks as sentences
from missdiag_core.findings.checks import Checks, by_draw
from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.findings.outcomes import reactions
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.provenance import protocol_paragraph
from missdiag_core.render.html import section_html
from missdiag_core.render.terminal import section_text
from missdiag_core.report.printouts import write_profiles
from missdiag_core.sections.section import Options
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import estimate_change, holm
from missdiag_core.stats.study import draws_reached, mean_score
from missdiag_core.store import managing
from tests.support.data import condition_rows, write_rows
from tests.support.studies import all_results, altered, chart_named, matcher, query, sweep, view_of

PROTOCOL = {"limit": 40, "severities": [0.3], "context": 0}
FIRST = "<b>first</b>"
RESULT_COLUMNS = ["system", "instance_id", "operator", "complete", "score", "delta", "cause"]


def first(question, sources, triples):
    """Goes by the order of the edges."""
    return [end for head, _, tail in triples for end in (head, tail) if end not in sources][:2]


SYSTEMS = [(FIRST, first), ("matcher", matcher)]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    db = tmp_path_factory.mktemp("drawn") / "drawn.duckdb"
    sweep(db, "atlas:dev", SYSTEMS, draws=3, placebo=True, **PROTOCOL)
    return db


def retriever(question, sources, triples):
    return {"answers": matcher(question, sources, triples[:4]), "retrieved": triples[:4]}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Systems with three, two and one draws. Each takes an exit that depends on its answer."""
    db = tmp_path_factory.mktemp("uneven") / "uneven.duckdb"
    for draws, system in enumerate([("matcher", matcher), ("retriever", retriever), (FIRST, first)], start=1):
        sweep(db, "atlas:dev", [system], draws=draws, placebo=True, **PROTOCOL)
    altered(db, "UPDATE traces SET exit = CASE WHEN graph_key < '8' THEN 'evidence' ELSE 'budget' END")
    return db


def in_cohort(view, sql, columns):
    """The rows of a query that belong to the view. The placebo has the instances of any operator."""
    included = pd.DataFrame(view.included, view.study.instances["instance_id"], view.study.operators)
    included["reorder"] = included.any(axis=1)
    rows = pd.DataFrame(query(view.study.reader.path, sql), columns=columns)
    return rows[[included.at[pair] for pair in zip(rows["instance_id"], rows["operator"], strict=True)]]


def results(view):
    sql = "SELECT system, instance_id, operator, 100 * complete_score, 100 * score, 100 * delta, cause FROM results"
    return in_cohort(view, sql, RESULT_COLUMNS)


def by_cell(table, column):
    return pytest.approx(table.set_index(["system", "operator"])[column].to_dict())


@pytest.mark.parametrize("cohort", ["common", "feasible"])
def test_profiles_and_causes_take_the_mean_over_each_systems_own_draws(uneven, cohort):
    view = view_of(uneven, cohort=cohort)
    rows, profile, parts = results(view).query("operator != 'reorder'"), profiles.profile(view), causes.causes(view)
    cells = rows.groupby(["system", "operator"])
    assert view.draws == {"matcher": 1, "retriever": 2, FIRST: 3}
    assert query(uneven, "SELECT system, max(draw) + 1 FROM results GROUP BY 1 ORDER BY 2") == list(view.draws.items())
    assert cells["delta"].mean().to_dict() == by_cell(profile, "delta")
    assert cells["instance_id"].nunique().to_dict() == by_cell(profile, "n")
    assert len(rows) == (profile["system"].map(view.draws) * profile["n"]).sum()
    for part in parts.itertuples():
        own = cells.get_group((part.system, part.operator))
        chosen = own[(own["cause"] == part.cause) & ((own["delta"] > 0) == (part.direction == "loss"))]
        assert part.points == pytest.approx(chosen["delta"].sum() / len(own))
        listed = instances_behind(view, Focus((part.system,), part.operator, part.direction, cause=part.cause))
        assert (part.instances, set(listed["instance_id"])) == (len(listed), set(chosen["instance_id"]))
    assert parts["points"].sum() == pytest.approx(profile["delta"].sum())

    sql = "SELECT instance_id, operator, avg(support_removed) FROM conditions"
    facts = in_cohort(view, f"{sql} WHERE severity > 0 GROUP BY ALL", ["instance_id", "operator", "edges"])
    assert view.removals_of([FIRST]).support[view.included].sum() == pytest.approx(facts["edges"].sum())


def test_no_figure_depends_on_the_draws_of_the_systems_beside_it(uneven):
    view = view_of(uneven, cohort="feasible")
    tables = [
        profiles.profile,
        profiles.curves,
        causes.causes,
        causes.exits,
        retrieval.retrieval,
        lambda each: reactions.reactions(each, "random"),
        lambda each: reactions.abstention(each, "random"),
        lambda each: by_draw(each, each.systems),
        lambda each: Checks(each).spread,
        lambda each: Checks(each).placebo,
    ]
    assert all(len(table(view)) for table in tables)
    assert not omissions(view)
    for system in view.systems:
        alone = replace(view, chosen=(system,))
        for table in tables:
            # Holm's correction is over the cells shown.
            both = (table(each).query("system == @system", local_dict={"system": system}) for each in (view, alone))
            beside, own = (rows.drop(columns=["p_holm", "distinct"], errors="ignore") for rows in both)
            if len(beside) or len(own):
                pd.testing.assert_frame_equal(beside.reset_index(drop=True), own)
        for by in slices.DIMENSIONS:
            slicing = slices.Slicing(by, "random")
            assert slices.slice_table(view, slicing, [system]).equals(slices.slice_table(alone, slicing, [system]))
        for show in ("cohort", "loss", "unsupported"):
            focus = Focus((system,), "random", show)
            pd.testing.assert_frame_equal(instances_behind(view, focus), instances_behind(alone, focus))
    compared = comparison.delta_differences(Pair.of(view, FIRST, "matcher"))
    deltas = profiles.profile(view).groupby("system")["delta"].agg(list)
    assert [*compared["first"], *compared["second"]] == pytest.approx(deltas[FIRST] + deltas["matcher"])


def test_exits_reactions_and_evidence_states_rest_on_a_systems_own_draws(uneven):
    view = view_of(uneven, cohort="feasible")
    sql = """
        SELECT system, instance_id, operator, exit, NOT answer_present AND evidence <> 'unaligned',
               evidence = 'answer_removed'
        FROM outcomes JOIN conditions USING (instance_id, operator, severity, draw, graph_key)
        LEFT JOIN traces USING (system, instance_id, graph_key) WHERE operator = 'random'
    """
    rows = in_cohort(view, sql, ["system", "instance_id", "operator", "exit", "gone", "removed"])
    exits = causes.exits(view).query("operator == 'random'").set_index(["system", "exit"])["percent"]
    assert exits.to_dict() == pytest.approx((100 * rows.groupby("system")["exit"].value_counts(True)).to_dict())
    in_any_draw = rows.groupby(["system", "instance_id"])[["gone", "removed"]].any().groupby("system").sum()
    assert in_any_draw["gone"].nunique() == 3
    assert reactions.abstention(view, "random").set_index("system")["n"].to_dict() == in_any_draw["gone"].to_dict()
    for system, removed in in_any_draw["removed"].items():
        assert slices.members(view, slices.Slicing("evidence", "random"), [system])["answer_removed"].sum() == removed


def test_equal_scores_give_exactly_no_change():
    assert np.full(3, 0.1).mean() != 0.1
    assert mean_score(np.full((3, 1), 0.1), np.array([0.1])) == 0.1
    assert mean_score(np.array([[0.1], [0.2]]), np.array([0.15])) == 0.15


def test_the_spread_is_that_of_the_draws(uneven):
    checks = Checks(view_of(uneven, cohort="feasible"))
    sql = "SELECT system, instance_id, operator, draw, 100 * delta FROM results WHERE severity > 0"
    rows = in_cohort(
        checks.view, f"{sql} AND system <> 'matcher'", ["system", "instance_id", "operator", "draw", "delta"]
    )
    means = rows.groupby(["system", "operator", "draw"])["delta"].mean().groupby(["system", "operator"])
    for column, how in {"delta": "mean", "lowest": "min", "highest": "max", "sd": "std", "draws": "size"}.items():
        assert means.agg(how).to_dict() == by_cell(checks.spread, column)
    single = profiles.profile(replace(checks.view, chosen=("matcher",)))
    assert by_draw(checks.view, ["matcher"])["p_holm"].equals(single["p_holm"])
    system, operator = (means.max() - means.min()).idxmax()
    assert f"varies most for {system} under {operator.capitalize()[:6]}" in sentences.on_spread(checks)[0]


@pytest.mark.parametrize("cohort", ["common", "feasible"])
def test_the_placebo_is_paired_with_each_operator(uneven, cohort):
    checks = Checks(view := view_of(uneven, cohort=cohort))
    rows, table = results(view), checks.placebo
    cells = rows.assign(changed=100 * (rows["delta"] != 0)).groupby(["system", "operator"])
    assert cells["delta"].mean().to_dict() == by_cell(table, "delta")
    assert cells["changed"].mean().to_dict() == by_cell(table, "scores_changed")

    sql = (
        "SELECT system, instance_id, a.operator, 100 * (list_sort(list_distinct(a.answers)) <> list_sort(list_distinct("
    )
    sql += "b.answers)))::INT FROM predictions a JOIN predictions b USING (system, instance_id) "
    sql += "WHERE b.operator = 'complete' AND a.operator <> 'complete'"
    answers = in_cohort(view, sql, ["system", "instance_id", "operator", "changed"])
    assert answers.groupby(["system", "operator"])["changed"].mean().to_dict() == by_cell(table, "answers_changed")

    deltas = rows.pivot_table("delta", ["system", "instance_id"], "operator")
    groups, p_values = view.study.instances.set_index("instance_id")["cluster"], []
    for row in (operators := table.query("operator != 'reorder'")).itertuples():
        beyond = (deltas[row.operator] - deltas["reorder"]).loc[row.system].dropna()
        assert row.beyond == pytest.approx(beyond.mean())
        p_values.append(estimate_change(beyond.to_numpy()[None], groups[beyond.index].to_numpy())["p"].item())
    assert operators["p_holm"].tolist() == pytest.approx(holm(np.array(p_values)).tolist(), nan_ok=True)


def test_the_sentences_claim_only_what_was_tested(drawn):
    checks = Checks(view_of(drawn, cohort="feasible"))
    said = " ".join(sentences.on_placebo(checks))
    assert "The order changed no answer of matcher." in said
    row = checks.placebo.query("system == @FIRST and operator == 'answer_adjacent'").iloc[0]
    claim = f"is {'not ' * bool(row.p_holm >= 0.05)}significantly above the placebo's"
    assert claim in sentences.on_checks(checks)[0]


def test_they_are_laid_out_for_the_report_and_the_terminal(drawn):
    view = view_of(drawn)
    (section,) = all_findings()["checks"].sections(view, Options())
    html = section_html(section)
    assert html.count("<tr>") == (1 + 2 * 4) + (1 + 2 * 5)
    assert FIRST not in html
    assert "Beyond placebo" in section_text(section)
    figure = Figure(chart_named("checks", view, {}).draw().to_dict())
    assert sum(len(trace.y) for trace in figure.data) == 2 * (5 + 4 * 3)


def test_a_draw_counts_once_it_is_done_on_nearly_all_instances():
    done = np.ones((4, 10), bool)
    done[1, :2] = done[2, 2] = False
    assert draws_reached(done, done[0]) == 2
    assert draws_reached(done, np.zeros(10, bool)) == 0


def test_draws_are_added_to_a_finished_run_and_change_no_figure_while_only_begun(drawn, db, caplog):
    sweep(db, "atlas:dev", SYSTEMS, **PROTOCOL)
    before = profiles.profile(view := view_of(db))
    assert "draws" not in write_profiles([view])
    sweep(db, "atlas:dev", SYSTEMS[:1], draws=3, placebo=True, **PROTOCOL)
    sweep(db, "atlas:dev", SYSTEMS[1:], draws=2, **PROTOCOL | {"limit": 10})
    assert "The file holds 3 draws" in caplog.text

    view = view_of(db)
    assert view.draws == {FIRST: 3, "matcher": 1}
    after, columns = profiles.profile(view), ["n", "delta", "ci_low", "realised"]
    pd.testing.assert_frame_equal(after[columns][4:], before[columns][4:])
    pd.testing.assert_frame_equal(after[columns][:4], profiles.profile(view_of(drawn))[columns][:4])
    assert "mean over 3 draws." in protocol_paragraph(view_of(drawn))
    assert "missing or unfinished for matcher" in sentences.placebo_gaps(Checks(view))[0]
    assert runs.work(view.study)[["draws", "placebo_draws"]].to_numpy().tolist() == [[3, 3], [2, 0]]

    managing.merge(merged := db.with_name("merged.duckdb"), [db, drawn])
    assert all_results(merged) == all_results(drawn)
    assert view_of(merged).draws == {FIRST: 3, "matcher": 3}


def test_a_prediction_file_gives_the_same_figures_and_a_missing_placebo_leaves_the_cohort_alone(drawn, db):
    answered = [
        {"condition_id": row["condition_id"], "answers": first(row["question"], row["sources"], row["triples"])}
        for instance in load_dataset("atlas:dev", Protocol(**PROTOCOL))
        for row in condition_rows(instance, [0.3], draws=3, placebo=True)
    ]
    assert "/reorder/0.0/draw2/" in answered.pop()["condition_id"]
    predictions = write_rows(db.with_name("predictions.jsonl"), answered)
    shutil.copy(drawn, db)
    assert sweep(db, "atlas:dev", [f"file=file:{predictions}"], draws=3, placebo=True, **PROTOCOL) == 1
    view = view_of(db, FIRST, "file", cohort="feasible")
    assert np.array_equal(*view.draw_delta.swapaxes(0, 1), equal_nan=True)
    assert view.shared.all()
    assert sentences.placebo_gaps(Checks(view)) == [
        "The placebo, and each Δ beside it, rests on 39 of the 40 questions."
    ]
