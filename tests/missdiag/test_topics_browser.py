"""On the demo: a link from a topic's page shows what it promised, and a sentence claims only what was done."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import cell, download, open_page, parameters, settled
from tests.support.processes import dashboard
from tests.support.studies import families, query


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    db = families(tmp_path_factory.mktemp("topics") / "demo.duckdb")
    with dashboard("dashboard", db, env=os.environ | {"MISSDIAG_PINS": f"{db}.pins.json"}) as (address, _):
        yield address, db


def test_a_link_shows_what_it_promised(page, demo):
    address, db = demo
    loss = page.locator(".verdict .cost b.loss")

    page.goto(f"{address}/critical")
    fact = [cell(page, "facts", 0, name).inner_text() for name in ("Head", "Relation", "Tail")]
    sql = "SELECT DISTINCT system FROM edge_effects WHERE [head, relation, tail] = ? AND delta > 0"
    broken = {system for (system,) in query(db, sql, fact)}
    expect(cell(page, "facts", 0, "Systems broken")).to_have_text("all 12 systems but MindMap")
    cell(page, "facts", 0, "Head").click()
    expect(loss).to_be_visible()
    assert "MindMap" not in broken and len(systems := set(parameters(page)["system"])) == 11 and systems <= broken
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("2 of 2")).to_be_visible()
    settled(page)
    shown = page.locator(".verdict .before small").inner_text().partition(", before")[0]
    assert (shown,) in query(db, f"{sql} AND instance_id = ?", fact, parameters(page)["instance"][0])

    # A part of the mean opens on a system and a draw that lose for that cause.
    open_page(page, "Causes")
    expect(page.locator(".js-plotly-plot")).to_have_count(1)
    page.locator(".barlayer .trace").first.locator(".point").first.click(force=True)
    expect(page.locator(".verdict .cost small")).to_have_text("Answer removed")
    assert parameters(page)["cause"] == ["answer_removed"]
    expect(page.locator(f".verdict .cost b.{parameters(page)['show'][0]}")).to_be_visible()

    open_page(page, "Metrics")
    page.get_by_text("The answers that only semantic F1 accepts").click()
    row = page.locator(".st-key-table_pairs tbody tr").filter(has_not_text="Complete").first
    predicted = row.locator("td").first.inner_text()
    row.get_by_role("link").first.click()
    expect(page.locator(".verdict .after b")).to_contain_text(predicted)
    expect(page.locator(".verdict .after small")).to_contain_text("semantic F1 100.0")


def test_slices_and_published_say_what_they_leave_out(page, demo):
    address, _ = demo
    page.goto(f"{address}/slices?by=metadata:template")
    expect(page.locator(".said.finding")).to_contain_text(re.compile("the 4 slices that were tested .* 8 of the 12"))

    open_page(page, "Published")
    page.get_by_text("System by system").click()
    chart = page.locator(".st-key-chart_published_profiles")
    expect(chart.locator(".ytick").get_by_text("SmolLM3-3B")).to_be_visible()
    names = chart.locator(".ytick").all_text_contents()
    assert names[names.index("ReaRev (published)") + 1] == "ReaRev †"
    for saved in (chart, page.locator(".st-key-chart_published")):
        drawing = download(page, saved.get_by_role("button", name="SVG")).path().read_text("utf-8")
        text = " ".join(re.sub("<[^>]+>", " ", drawing).split())
        assert "Diagnostic Evaluation of" in text and "compare patterns only" in text
