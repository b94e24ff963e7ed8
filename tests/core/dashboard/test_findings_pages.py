"""One file with draws, the placebo, retrieval and explanations, through the pages, the report and the API."""

import io
import json
import re
import shutil
from dataclasses import replace
from html import unescape
from urllib.parse import parse_qs

import pandas as pd
import pytest
import streamlit as st

import missdiag
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.checks import Checks
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import QUESTION, Pin, Story
from missdiag_core.report.printouts import write_profiles
from missdiag_core.store import codecs
from missdiag_core.viewer.case import Case
from tests.support.pages import said
from tests.support.studies import HOSTILE, matcher, query, view_of, wordy


def top_four(question, sources, triples):
    return {"answers": matcher(question, sources, triples[:4]), "retrieved": triples[:4]}


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    db = tmp_path_factory.mktemp("rich") / "r.duckdb"
    dataset = missdiag.load("atlas:dev", limit=30, severities=(0.3,), draws=2, placebo=True)
    missdiag.run(dataset, {"matcher": matcher, HOSTILE: top_four}, db, metrics="exact_f1", explain=True)
    return db


@pytest.fixture(scope="module")
def mixed(rich, tmp_path_factory):
    """Two systems have two draws and the placebo. `slow` has one draw, and only `matcher` a second severity."""
    db = shutil.copy(rich, tmp_path_factory.mktemp("mixed") / "m.duckdb")
    for systems, severity, draws in (({"slow": wordy}, 0.3, 1), ({"matcher": matcher}, 0.5, 2)):
        dataset = missdiag.load("atlas:dev", limit=30, severities=(severity,), draws=draws)
        missdiag.run(dataset, systems, db, metrics="exact_f1")
    return db


def listed(app):
    (rows,) = (each.proto for each in app.main.get("bidi_component") if each.proto.component_name == "missdiag_list")
    return json.loads(rows.json)["rows"]


def links(app, text):
    """The parameters of the tables' links to Instance that hold `text`."""
    addresses = (unescape(address) for address in re.findall(r'href="instance\?([^"]+)"', said(app)))
    return [parse_qs(address) for address in dict.fromkeys(addresses) if text in address]


@pytest.mark.parametrize(("page", "charts"), [("profiles", 4), ("causes", 2), ("critical", 2)])
def test_the_pages_draw_all_that_the_file_has(visit, rich, page, charts):
    app = visit(rich, page, draws="True", placebo="True", losses="True", fates="True")
    assert "said error" not in said(app) and "<b>x</b>" not in said(app)
    assert len(app.get("plotly_chart")) == charts


def test_a_critical_fact_leads_to_the_questions_that_it_breaks_with_its_edge_cut(visit, rich):
    fact = missdiag.Results(rich).critical_facts(system="matcher").iloc[0]
    link = links(visit(rich, "critical", system="matcher"), "cut=")[0]
    app = visit(rich, "instance", **link)
    broken = query(
        rich,
        "SELECT instance_id, round(100 * delta, 1) FROM edge_effects "
        "WHERE system = 'matcher' AND [head, relation, tail] = ? AND delta > 0",
        fact[["head", "relation", "tail"]].tolist(),
    )
    assert {row[0]: float(row[2]) for row in listed(app)} == dict(broken)
    assert len(broken) == fact["questions"]
    assert f"Cut <i>{fact['head']} → {fact['relation']} → {fact['tail']}</i>" in unescape(said(app))


def test_a_part_of_causes_leads_to_as_many_instances_as_it_counts(visit, rich):
    part = missdiag.Results(rich).retrieval().query("operator == 'random' and part == 'not_retrieved'").iloc[0]
    app = visit(rich, "instance", system=HOSTILE, operator="random", part="not_retrieved")
    assert len(listed(app)) == part["instances"] > 0


def test_instance_and_its_pin_show_the_draw_that_is_asked_for(visit, rich):
    view, sql = view_of(rich), "FROM predictions WHERE system = 'matcher' AND operator = 'random'"
    by_draw = query(rich, f"SELECT instance_id, list(answers ORDER BY draw) {sql} GROUP BY ALL ORDER BY ALL")
    instance_id, answers = next(each for each in by_draw if each[1][0] != each[1][1] and all(each[1]))
    options = {"instance": instance_id, "operator": "random", "system": "matcher"}
    for draw in (0, 1):
        after = re.search(
            'class="after">.*?<b[^>]*>(.*?)</b>', said(visit(rich, "instance", **options, draw=str(draw)))
        )
        assert unescape(after[1]) == " | ".join(answers[draw])
    deltas = [Case.of(view, instance_id, draw).delta("matcher", "random") for draw in (0, 1)]
    stored = query(rich, f"SELECT 100 * delta {sql.replace('predictions', 'results')} AND instance_id = ?", instance_id)
    assert sorted(deltas) == pytest.approx(sorted(delta for (delta,) in stored))

    report = write_report(view, Story(pins=[Pin.of(QUESTION, view, **options, draw=draw) for draw in "12"]))
    assert "in draw 1 of the draws 0 to 1" in report and "has draw 2" in report
    for heading in ("Critical facts", "Beside the placebo", "Spread between draws", "Removed, not retrieved"):
        assert f">{heading}" in report
    assert "breaks answers of matcher and &lt;b&gt;" in report and HOSTILE not in report


def test_the_api_and_the_terminal_have_the_same_parts(rich, swept):
    results = missdiag.Results(rich)
    assert "Beside the placebo" in write_profiles([view_of(rich)])
    assert len(results.draws()) == 2 * 4 * 2 and len(results.placebo()) == 2 * 5
    assert results.fragility()["questions"].tolist() == [30, 30]
    assert (
        results.losses()["losses"].sum() == query(rich, "SELECT count(*) FROM searches WHERE len(culprits) > 0")[0][0]
    )
    assert set(results.critical_facts("relation")["systems"]) == {2}
    for name in ("checks", "reactions", "retrieval", "fragility", "losses"):
        assert type(figure := results.figure(name))(figure.to_dict()).data
    with pytest.raises(MissDiagError, match="Add --explain"):
        missdiag.Results(swept).fragility()


def test_systems_with_different_draws_stand_side_by_side_with_no_warning(visit, rich, mixed):
    view = view_of(mixed)
    assert view.draws == {"matcher": 2, HOSTILE: 2, "slow": 1}
    assert Checks(view).spread.equals(Checks(view_of(rich)).spread)
    app = visit(mixed, "profiles")
    for shown in (unescape(said(app)), unescape(write_report(view))):
        assert "over 2 draws for 2 systems and 1 for slow." in shown and "points over its 2 draws" in shown
    assert not [each for each in app.get("html") if "said warning" in each.proto.body and "draw" in each.proto.body]
    assert f"its mean over 2 draws for matcher and {HOSTILE}; 1 for slow." in unescape(write_report(view))
    assert "over 2 draws for matcher and 1 for slow" in said(visit(mixed, "compare", first="matcher", second="slow"))
    for page in ("severity", "slices", "causes", "metrics", "instance"):
        assert "said error" not in said(visit(mixed, page, by="evidence", draw="1", trace="slow"))


@pytest.mark.parametrize(
    "page", ["profiles", "severity", "slices", "causes", "critical", "metrics", "compare", "published", "instance"]
)
def test_every_download_says_what_its_numbers_are(visit, rich, swept, page, monkeypatch):
    saved = {}
    monkeypatch.setattr(st, "download_button", lambda _, write, name, **__: saved.update({name: write()}))
    visit(swept if page == "metrics" else rich, page)
    assert saved
    for name in (name for name in saved if name.endswith(".csv")):
        table = pd.read_csv(io.StringIO(saved[name]))
        assert "Figures" in table, name
        assert not {"Random", "Answer-adjacent"} & set(table), name
        assert table.at[0, "Figures"][:20] in saved[name.removesuffix("csv") + "md"]


def test_fragility_unpacks_no_graph_and_the_facts_unpack_each_once(mixed, monkeypatch):
    unpacked, unpack = [], codecs.unpack_instance
    monkeypatch.setattr(codecs, "unpack_instance", lambda packed: unpacked.append(packed) or unpack(packed))
    view = view_of(mixed)
    assert critical.fragility(view)["fragile"].all() and not unpacked
    for each in (view, replace(view, chosen=("matcher", HOSTILE))):
        assert len(critical.costs(each, critical.FACT, ["matcher"]))
    assert len(unpacked) == len(set(unpacked)) == 30
    unpacked.clear()
    for each in (view, replace(view, chosen=("matcher", HOSTILE))):
        assert len(critical.loss_kinds(each))
    assert 0 < len(unpacked) == len(set(unpacked))
