"""The dashboard and the report in Chromium, against freshly started servers."""

import os
import re
import shutil
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from missdiag_core.analysis.listing import Focus, instances_behind
from missdiag_core.dashboard.navigation import TITLES
from tests.support.data import row, write_rows
from tests.support.processes import dashboard, missdiag, started
from tests.support.servers import refusal, serving
from tests.support.studies import HOSTILE, sweep, view_of

expect.set_options(timeout=40_000)
MARKUP = "<img src=x onerror=window.ran=1> see href </script> __a__b $x$"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """A page that fails its test on any script error or outside request."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 1400}), []
    context.set_default_timeout(60_000)
    outside = re.compile(r"https?://(?!127\.0\.0\.1)")
    context.route(outside, lambda route: (faults.append(route.request.url), route.abort()))
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def address(swept):
    with dashboard("dashboard", swept) as (address, _):
        yield address


def settled(page):
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_visible()
    expect(page.get_by_test_id("stException")).to_have_count(0)


def parameters(page):
    return parse_qs(urlsplit(page.url).query)


def download(page, button):
    with page.expect_download() as arriving:
        button.click()
    return arriving.value


def test_from_a_heatmap_cell_to_a_pinned_instance_in_an_offline_report(page, address, swept, tmp_path):
    view = view_of(swept)
    worst = instances_behind(view, Focus(("oracle",), "answer_adjacent")).iloc[0]
    page.goto(address)
    page.locator(".st-key-chart_profiles .barlayer .point").nth(4 * view.systems.index("oracle") + 3).click(force=True)
    expect(page.locator(".said.question").first).to_have_text(worst["question"])
    assert (parameters(page)["system"], parameters(page)["operator"]) == (["oracle"], ["answer_adjacent"])
    expect(page.frame_locator("iframe").locator("canvas")).to_have_count(4)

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
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    expect(page.locator(".ytick").get_by_text(HOSTILE)).to_be_visible()
    page.get_by_role("button", name="relation", exact=True).click()
    expect(page.locator(".viewer canvas")).to_have_count(1)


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
        expect(page.locator(".xtick").first).to_contain_text("1 hop")
        expect(page.get_by_text("recall at α = 0.5")).to_be_visible()
        page.get_by_role("link", name="Causes").click()
        expect(page.get_by_role("heading", name="Causes")).to_be_visible()
        assert parameters(page) == {key: [value] for key, value in asked.items()}


def test_every_page_opens_and_keeps_a_changed_filter(page, address):
    page.goto(address)
    page.get_by_test_id("stSidebar").get_by_text("0.1", exact=True).click()
    expect(page.get_by_text("at α = 0.1.")).to_be_visible()
    for title in TITLES.values():
        page.get_by_role("link", name=title, exact=True).click()
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
        settled(page)
        assert parameters(page)["severity"] == ["0.1"]


def test_charts_and_tables_download_and_a_table_cell_leads_to_its_instances(page, address):
    page.goto(f"{address}/slices")
    expect(page.locator(".barlayer .point").first).to_be_attached()
    assert "single answer" in download(page, page.get_by_role("button", name="SVG")).path().read_text(encoding="utf-8")
    assert download(page, page.get_by_role("button", name="PNG")).path().read_bytes().startswith(b"\x89PNG")
    assert r"\toprule" in download(page, page.get_by_role("button", name="LaTeX")).path().read_text(encoding="utf-8")
    grid = page.get_by_test_id("stDataFrame")
    grid.hover(position={"x": 30, "y": 50})
    expect(grid.get_by_role("button", name="Search")).to_be_visible()
    expect(grid.get_by_role("button", name="Download as CSV")).to_be_hidden()
    grid.click(position={"x": 40, "y": 50}, delay=200)
    expect(page.get_by_text("the slice is “single answer”")).to_be_visible()


def test_labels_are_shown_as_typed(page, db, tmp_path):
    rows = [row(question=MARKUP, answers=[MARKUP], sources=["a"], triples=[["a", MARKUP, MARKUP], ["a", "r", "b"]])]
    sweep(db, write_rows(tmp_path / "d.jsonl", rows), ["oracle"], name=MARKUP)
    missdiag("report", db, "--out", report := tmp_path / "report.html", "--pin", "q1")
    with dashboard("dashboard", db) as (address, _):
        for url, question in ((f"{address}/instance", ".said.question"), (report.as_uri(), ".case h3")):
            page.goto(url)
            expect(page.locator(question).first).to_have_text(MARKUP)
            viewer = (page.frame_locator("iframe") if "instance" in url else page).locator(".viewer")
            expect(viewer.locator("canvas")).to_have_count(4)
            assert MARKUP in viewer.evaluate("viewer => viewer.networks[0].body.data.nodes.map(node => node.title)")
            assert not any(frame.evaluate("window.ran") for frame in page.frames)


def test_the_dashboard_follows_a_sweep_from_an_empty_start(page, db, tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef answer(*_):\n    time.sleep(0.05)\n    return []\n")
    with dashboard("dashboard", db) as (address, _):
        page.goto(address)
        expect(page.get_by_text("has no results yet")).to_be_visible()
        systems = "--system", "hub", "--system", f"slow=python:{tmp_path}/slow.py:answer"
        with started("run", "atlas:dev", "--limit", 40, "--metric", "exact_f1", *systems, "--db", db) as running:
            expect(page.get_by_text(re.compile(r"slow: \d+ of 520 conditions"))).to_be_visible()
            expect(page.get_by_text("Left out: slow")).to_be_visible()
            assert running.wait(timeout=120) == 0
        page.get_by_role("button", name="Show new results").click()
        expect(page.locator(".ytick").get_by_text("slow")).to_be_visible()


def test_the_demo_carries_on_without_the_model_hub(page, tmp_path):
    ours = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    with (
        serving(lambda *_: refusal(403, "closed")) as hub,
        dashboard("demo", env=ours | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path)}) as (address, demo),
    ):
        assert any("Skipping the live sweep" in line for line in demo.stderr)
        page.goto(address)
        expect(page.get_by_text("template-generated")).to_be_visible()
        for family in ("TRAINED", "PROMPTING", "AGENT", "DIRECT", "CONTROL"):
            expect(page.locator(".ytick").get_by_text(family, exact=True)).to_be_visible()
