"""What each page shows first, on a laptop and on a phone, and what goes along from page to page."""

import os
import re
from contextlib import suppress
from itertools import combinations

import pytest
from playwright.sync_api import expect

from missdiag_core.dashboard.navigation import TITLES
from missdiag_core.resources import DEMO_RESULTS
from tests.support.browsing import cell, open_page, parameters, settled
from tests.support.processes import dashboard, started
from tests.support.studies import families, unzipped

SLOW = "import time\n\ndef answer(*_):\n    time.sleep(0.2)\n    return []\n"
DISPUTED = re.compile("Israel|Jerusalem|Palestin|Kosovo|Pristina|Sahara|Aaiun|Taiwan")
BOXES = """texts => texts.filter(text => text.textContent).map(text => {
    const { left, right, top, bottom } = text.getBoundingClientRect();
    return { text: text.textContent, left, right, top, bottom };
})"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screens")
    env = os.environ | {"MISSDIAG_PINS": str(folder / "pins.json")}
    with dashboard("dashboard", families(folder / "demo.duckdb"), env=env) as (address, _):
        yield address


def overprinted(plot):
    """The pairs of a chart's texts that lie over each other. A line's box is a little taller than its letters."""
    return [
        (one["text"], other["text"])
        for one, other in combinations(plot.locator("text").evaluate_all(BOXES), 2)
        if min(one["right"], other["right"]) - max(one["left"], other["left"]) > 1
        and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 5
    ]


def test_the_demo_opens_on_its_whole_story_and_on_no_disputed_place(page, db):
    page.set_viewport_size({"width": 1366, "height": 768})
    with dashboard("dashboard", unzipped(DEMO_RESULTS, db)) as (address, _):
        page.goto(address)
        for text in ("clearly lowers its score", "answers are wrong", "With “grounded”", "Fix first", "Prefer"):
            expect(page.get_by_text(text).first, text).to_be_in_viewport(ratio=1)
        expect(page.locator(".js-plotly-plot").first).to_be_in_viewport(ratio=1)
        expect(page.get_by_role("link", name="17 systems on atlas:dev")).to_be_in_viewport()
        expect(page.get_by_text(DISPUTED)).to_have_count(0)
        open_page(page, "Instance")
        expect(page.locator(".said.question").first).not_to_contain_text(DISPUTED)


def test_every_page_has_its_finding_and_its_chart_on_the_first_screen_and_keeps_the_choices(page, demo):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{demo}/slices?by=size&cuts=5+9&severity=0.3")
    open_page(page, "Profiles")
    expect(page.locator(".viewer canvas")).to_have_count(4)
    expect(page.locator(".viewer")).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_text("the 13 systems (controls not counted) lose").first).to_be_in_viewport()
    expect(page.get_by_text(re.compile("Hatched: not significant.* † marks .* Drawn: 6 of 17"))).to_be_in_viewport()

    scope = page.locator(".said.note").first
    expect(scope.get_by_text("α is the share")).to_be_in_viewport()
    closed = scope.bounding_box()["height"]
    scope.click()
    assert closed < 25 < scope.bounding_box()["height"]

    page.get_by_text("Score left", exact=True).click()
    expect(page.get_by_text(re.compile("^After Answer-adjacent"))).to_be_visible()
    for title in TITLES.values():
        open_page(page, title)
        if title != "Report":
            expect(page.locator(".said.finding, .said.question").first, title).to_be_in_viewport(ratio=1)
            expect(page.locator(".js-plotly-plot, .viewer canvas").first, title).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("The link names")).to_have_count(0)
        kept = {"measure": ["left"], "by": ["size"], "cuts": ["5 9"], "severity": ["0.3"]}
        assert parameters(page).items() >= kept.items()
    open_page(page, "Slices")
    expect(page.get_by_role("textbox", name="Cuts")).to_have_value("5 9")


def test_the_other_systems_open_and_a_name_leads_to_its_card(page, demo):
    page.goto(f"{demo}/?table=True")
    names = page.locator(".st-key-chart_profiles .ytick")
    expect(names).to_have_count(6)
    settled(page)
    # On a busy machine, a click just after loading can reach the URL and not the page.
    for _ in range(3):
        page.get_by_text("All 17", exact=True).click()
        with suppress(AssertionError):
            expect(names.get_by_text("closed_book")).to_be_visible(timeout=10_000)
            break
    expect(names.get_by_text("closed_book")).to_be_visible()
    settled(page)
    expect(cell(page, "profile", 1, "System").get_by_role("link")).to_have_attribute("href", re.compile("card=ReaRev"))
    names.get_by_text("ReaRev").click()
    expect(page.get_by_role("heading", name="ReaRev")).to_be_visible()
    assert parameters(page)["card"] == ["ReaRev"]


def test_no_chart_overprints_on_a_phone(page, demo):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(demo)
    expect(page.locator(".xtick").get_by_text("Com-")).to_be_visible()
    for name in [name for name in TITLES if name not in ("instance", "report")]:
        if name != "profiles":
            page.evaluate(
                "name => { history.pushState(null, '', name); dispatchEvent(new PopStateEvent('popstate')) }", name
            )
            expect(page.get_by_role("heading", name=TITLES[name], exact=True)).to_be_visible()
        settled(page)
        plot = page.locator(".js-plotly-plot").first
        expect(plot.locator(".ytick").first).to_be_attached()
        assert not overprinted(plot), name
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390, name


def test_a_stopped_run_is_told_from_a_running_one(page, db, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)

    def run(*systems):
        named = (f"--system={name}=python:{tmp_path}/slow.py:answer" for name in systems)
        return started("run", "atlas:dev", "--limit", 40, "--metric", "exact_f1", "--system=hub", *named, "--db", db)

    bar = page.locator(".running")
    with dashboard("dashboard", db) as (address, _):
        with run("first") as sweep:
            page.goto(address)
            expect(bar).to_contain_text(re.compile(r"first: [1-9]\d* of 520 conditions"))
            expect(page.get_by_text("was stopped")).to_have_count(0)
            sweep.kill()
        expect(bar).to_contain_text(re.compile(r"first stopped at \d+ of 520\. To resume"))
        with run("second") as sweep:
            expect(bar).to_have_text(re.compile(r"^second: \d+ of 520 conditions$"))
            page.get_by_role("button", name="Show new results").click()
            expect(page.get_by_text("The run of first was stopped. To resume")).to_be_visible()
            sweep.kill()
