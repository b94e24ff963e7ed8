"""Critical facts, against SQL on the public views and against asking the system."""

from dataclasses import replace

import pytest

import missdiag
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.findings.critical import words as sentences
from missdiag_core.protocol.evidence import evidence_edges
from tests.support.data import row, write_rows
from tests.support.studies import HOSTILE, matcher, query, view_of, wordy


@pytest.fixture(scope="module")
def atlas():
    return missdiag.load("atlas:dev", limit=40, severities=(0.3,))


@pytest.fixture(scope="module")
def explained(atlas, tmp_path_factory):
    db = tmp_path_factory.mktemp("critical") / "r.duckdb"
    missdiag.run(
        atlas, {"matcher": matcher, HOSTILE: wordy, "hub": "hub"}, db, metrics=["exact_f1", "recall"], explain=True
    )
    return db


def test_fragility_is_what_sql_counts(explained):
    table = critical.fragility(view_of(explained)).set_index("system")
    counted = query(
        explained,
        """
        SELECT system, count(*), count(*) FILTER (worst > 0)
        FROM (SELECT DISTINCT system, instance_id FROM results WHERE metric = 'exact_f1' AND complete_score > 0)
        JOIN (SELECT system, instance_id, max(delta) AS worst FROM edge_effects GROUP BY ALL)
        USING (system, instance_id)
        GROUP BY system
        """,
    )
    assert len(counted) == 3
    for system, right, fragile in counted:
        assert table.loc[system, ["right", "fragile"]].tolist() == [right, fragile]
        assert table.at[system, "fragility"] == pytest.approx(100 * fragile / right)
        assert critical.members(view_of(explained), [system], "random", critical.FRAGILE).sum() == fragile
    assert 0 <= table.at["matcher", "ci_low"] < table.at["matcher", "fragility"] < table.at["matcher", "ci_high"] <= 100


def test_every_loss_has_the_kind_that_its_culprits_give_it(explained, atlas):
    view = view_of(explained, cohort="feasible")
    evidence = {each.id: {each.triple(each.edges[edge]) for edge in evidence_edges(each)} for each in atlas}
    expected = {}
    for system, operator, instance_id, edges in query(
        explained, "SELECT system, operator, instance_id, list([head, relation, tail]) FROM culprits GROUP BY ALL"
    ):
        kind = "evidence_lost" if evidence[instance_id] & set(map(tuple, edges)) else "brittle"
        expected.setdefault((system, operator, kind), []).append(len(edges))
    table = critical.loss_kinds(view)
    assert {tuple(each[:3]): tuple(each[3:]) for each in table.to_numpy()} == {
        key: (len(sizes), sizes.count(1)) for key, sizes in expected.items()
    }
    assert set(table["kind"]) == {"evidence_lost", "brittle"}
    assert table["losses"].sum() == (view.delta[:, view.included] > 0).sum()
    for each in table.itertuples():
        assert critical.members(view, [each.system], each.operator, each.kind).sum() == each.losses


@pytest.mark.parametrize(("subject", "columns"), [("fact", "head, relation, tail"), ("relation", "relation")])
@pytest.mark.parametrize("systems", [["matcher"], ["matcher", HOSTILE]])
def test_costs_are_what_sql_sums(explained, subject, columns, systems):
    view = view_of(explained)
    summed = query(
        explained,
        f"""
        SELECT [{columns}], 100 * sum(delta) / 40 / len($1), count(DISTINCT instance_id) FILTER (delta > 0)
        FROM (SELECT system, instance_id, {columns}, max(delta) AS delta FROM edge_effects GROUP BY ALL)
        WHERE list_contains($1, system) GROUP BY ALL HAVING count(DISTINCT system) FILTER (delta > 0) >= len($1)
        """,
        systems,
    )
    table = critical.costs(view, subject, systems)
    names = list(map(tuple, table[columns.split(", ")].to_numpy()))
    assert dict(zip(names, table["points"], strict=True)) == pytest.approx(
        {tuple(name): cost for name, cost, _ in summed}
    )
    assert dict(zip(names, table["questions"], strict=True)) == {tuple(name): count for name, _, count in summed}
    assert summed and table["points"].round(9).is_monotonic_decreasing
    assert critical.members(view, systems, "random", table["key"][0]).sum() == table["questions"][0]
    assert critical.name_of(view, table["key"][0]) == " → ".join(names[0])


def test_another_metric_says_which_one_was_explained(explained):
    view = replace(view_of(explained), metric="recall")
    assert critical.fragility(view).empty and critical.loss_kinds(view).empty
    assert "explained under exact F1, not under recall" in sentences.why_nothing(view)


def test_untested_edges_make_fragility_a_lower_bound_and_no_gold_node_makes_no_loss_brittle(db, tmp_path):
    padding = [["Vienna", "district", f"number {n}"] for n in range(60)]
    rows = [row(1, triples=row()["triples"] + padding), row(2, answers=["Donau"])]

    def needs_most(question, sources, triples):
        return ["Danube", "Donau"] if len(triples) in (7, 66, 67) else []

    dataset = missdiag.load(write_rows(tmp_path / "q.jsonl", rows), severities=(0.3,), context=0)
    missdiag.run(dataset, needs_most, db, metrics="exact_f1", explain=True, explain_budget=12)
    view = view_of(db, cohort="feasible")
    fragility, kinds = critical.fragility(view), critical.loss_kinds(view)
    assert fragility[["right", "fragile", "undecided"]].to_numpy().tolist() == [[2, 1, 1]]
    assert "at least 1 of the 2" in sentences.on_fragility(view, fragility)[0]
    assert "lower bound" in sentences.gaps(view, fragility)[0]
    assert critical.members(view, ["needs_most"], "random", "unaligned").tolist() == [False, True]
    assert "unsettled" in set(kinds["kind"])


def test_facts_of_a_search_that_was_cut_short_say_so_even_if_every_answer_is_fragile(db, data, caplog):
    def needs_all(question, sources, triples):
        return ["Danube"] * (len(triples) == 7)

    dataset = missdiag.load(data, severities=(0.3,), context=0)
    for budget, is_short in ((3, True), (20, False)):
        results = missdiag.run(dataset, needs_all, db, metrics="exact_f1", explain=True, explain_budget=budget)
        caplog.clear()
        assert not results.fragility()["undecided"].any()
        assert (results.critical_facts()["points"].sum() < 699) == is_short
        assert ("a fact may cost more" in caplog.text) == is_short
        assert (
            any("a fact may cost more" in each for each in sentences.untested(view_of(db), ["needs_all"])) == is_short
        )


def test_the_costliest_of_the_shared_facts_is_not_called_the_costliest_of_all(explained):
    view, systems = view_of(explained), ["matcher", HOSTILE]
    for chosen in (systems, systems[:1]):
        said = sentences.on_costs(critical.costs(view, critical.FACT, chosen), critical.FACT, chosen)
        assert ("fact that breaks two or more systems" in said) == (len(chosen) > 1)
