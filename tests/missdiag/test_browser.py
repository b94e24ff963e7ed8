"""The dashboard and the report in Chromium, against freshly started servers."""

import os
import re
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect

from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.resources import DEMO_RESULTS
from tests.support.browsing import download, parameters, settled
from tests.support.data import row, write_rows
from tests.support.processes import dashboard, missdiag, started
from tests.support.servers import refusal, serving
from tests.support.studies import HOSTILE, sweep, unzipped, view_of

MARKUP = "<img src=x onerror=window.ran=1> see href </script> __a__b $x$"
SLOW_UNTIL_SEEN = """
import pathlib, time

def answer(*_):
    if not pathlib.Path(__file__).with_suffix(".seen").exists():
        time.sleep(0.2)
    return []
"""


def test_from_a_heatmap_cell_to_a_pinned_instance_in_an_offline_report(page, address, swept, tmp_path):
    view = view_of(swept)
    worst = instances_behind(view, Focus(("oracle",), "answer_adjacent")).iloc[0]
    page.goto(address)
    page.locator(".st-key-chart_profiles .barlayer .point").nth(4 * view.systems.index("oracle") + 3).click(force=True)
    expect(page.locator(".said.question").first).to_have_text(worst["question"])
    assert (parameters(page)["system"], parameters(page)["operator"]) == (["oracle"], ["answer_adjacent"])
    expect(page.locator(".viewer canvas")).to_have_count(5)

    page.get_by_role("button", name="Pin to report").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("2 of 60")).to_be_visible()
    page.get_by_role("link", name="Report", exact=True).click()
    download(page, page.get_by_role("button", name="Download the report")).save_as(report := tmp_path / "report.html")
    assert report.stat().st_size < 10e6

    page.context.set_offline(True)
    page.goto(report.as_uri())
    expect(page.locator(".case h3")).to_have_text([worst["question"]])
    expect(page.locator(".js-plotly-plot")).to_have_count(8)
    expect(page.locator("#result-1 .ytick").get_by_text(HOSTILE)).to_have_count(1)
    expect(page.locator(".viewer").first.locator(".canvas canvas")).to_have_count(1)


def test_the_question_stays_under_a_new_severity_and_back_leads_back(page, address):
    page.goto(address)
    page.locator(".st-key-chart_profiles .barlayer .point").first.click(force=True)
    question = page.locator(".said.question").first.inner_text()
    page.get_by_test_id("stSidebar").get_by_text("0.5", exact=True).click()
    expect(page.get_by_text("at α = 0.5.")).to_be_visible()
    settled(page)
    expect(page.locator(".said.question").first).to_have_text(question)
    page.go_back()
    expect(page.get_by_text("at α = 0.3.")).to_be_visible()
    page.go_back()
    expect(page.locator(".st-key-chart_profiles .barlayer .point").first).to_be_attached()
    settled(page)
    assert urlsplit(page.url).path == "/"


def test_a_deep_link_restores_its_view_on_a_fresh_server(page, swept):
    asked = {"systems": "hub", "metric": "recall", "severity": "0.5", "cohort": "feasible"}
    with dashboard("dashboard", swept) as (address, _):
        page.goto(f"{address}/slices?{urlencode(asked | {'by': 'hops'})}")
        expect(page.locator(".ytick").get_by_text("1 hop")).to_be_visible()
        expect(page.get_by_text("recall at α = 0.5")).to_be_visible()
        page.get_by_role("link", name="Causes").click()
        expect(page.get_by_role("heading", name="Causes")).to_be_visible()
        assert parameters(page) == {key: [value] for key, value in (asked | {"by": "hops"}).items()}


def test_labels_are_shown_as_typed(page, db, tmp_path):
    rows = [row(question=MARKUP, answers=[MARKUP], sources=["a"], triples=[["a", MARKUP, MARKUP], ["a", "r", "b"]])]
    sweep(db, write_rows(tmp_path / "d.jsonl", rows), ["oracle"], name=MARKUP)
    missdiag("report", db, "--out", report := tmp_path / "report.html", "--pin", "q1")
    with dashboard("dashboard", db) as (address, _):
        for url, question in ((f"{address}/instance", ".said.question"), (report.as_uri(), ".case h3")):
            page.goto(url)
            expect(page.locator(question).first).to_have_text(MARKUP)
            viewer = page.locator(".viewer").last
            expect(viewer.locator(".canvas canvas").first).to_be_attached()
            titles = "root => root.viewer.panels[0].network.body.data.nodes.map(node => node.title)"
            assert MARKUP in viewer.evaluate(titles)
            assert not any(frame.evaluate("window.ran") for frame in page.frames)


def test_the_dashboard_follows_a_sweep_from_an_empty_start(page, db, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_UNTIL_SEEN)
    page.set_viewport_size({"width": 1366, "height": 657})
    with dashboard("dashboard", db) as (address, _):
        page.goto(address)
        expect(page.get_by_text("There is no file")).to_be_visible()
        systems = "--system", "hub", "--system", f"slow=python:{tmp_path}/slow.py:answer"
        with started("run", "atlas:dev", "--limit", 40, "--metric", "exact_f1", *systems, "--db", db) as running:
            expect(page.get_by_text(re.compile(r"slow: \d+ of 520 conditions"))).to_be_in_viewport()
            expect(page.get_by_text("Left out: slow")).to_be_visible()
            (tmp_path / "slow.seen").touch()
            assert running.wait(timeout=120) == 0
        page.get_by_role("button", name="Show new results").click()
        expect(page.locator(".ytick").get_by_text("slow").first).to_be_visible()


def test_the_demo_carries_on_without_the_model_hub(page, tmp_path):
    ours = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    with (
        serving(lambda *_: refusal(403, "closed")) as hub,
        dashboard("demo", env=ours | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path)}) as (address, demo),
    ):
        assert any("Skipping the live sweep" in line for line in demo.stderr)
        page.goto(address)
        expect(page.get_by_text("template-generated").first).to_be_visible()
        page.get_by_role("link", name="17 systems on atlas:dev").click()
        for family in ("trained", "prompting", "agent", "direct"):
            expect(page.locator(".ytick").get_by_text(family, exact=True).first).to_be_visible()


def test_the_demo_keeps_its_results_where_it_is_told_to_and_overwrites_nothing(db, tmp_path):
    with started("demo", "--no-sweep", "--out", out := tmp_path / "kept" / "demo.duckdb") as demo:
        assert str(out) in next(demo.stderr)
        assert "The dashboard is at" in next(demo.stderr)
        demo.terminate()
        assert "sweep" not in demo.stderr.read()
    assert out.read_bytes() == unzipped(DEMO_RESULTS, tmp_path / "shipped.duckdb").read_bytes()
    sweep(db, "atlas:train", ["hub"], limit=1)
    assert "left as it is" in missdiag("demo", "--out", db, expect=1).stderr
