"""The brief and the report on paper, and the Report page, in Chromium."""

import re
import shutil

from playwright.sync_api import expect

from missdiag_core.report.document import write_brief, write_report
from missdiag_core.report.pins import Pin, Story, editing_story, read_story
from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from tests.support.briefs import LONG_SYSTEMS, WORDY, sweep_long_names
from tests.support.browsing import download, open_page, parameters, settled
from tests.support.processes import dashboard, missdiag, wait_for
from tests.support.studies import HOSTILE, families, sweep, unzipped, view_of


def printed_pages(page, path, document=None):
    if document:
        path.write_text(document, encoding="utf-8")
    page.goto(path.as_uri())
    expect(page.locator("#brief .barlayer .point").first).to_be_attached()
    return len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))


def assert_fits_paper_and_a_phone(page):
    size = page.viewport_size
    page.emulate_media(media="print")
    heights = page.eval_on_selector_all(".whole", "parts => parts.map(part => part.getBoundingClientRect().height)")
    assert max(heights) < (297 - 2 * 14) / 25.4 * 96
    page.emulate_media(media="null")

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(page.locator(".viewer canvas").last).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size(size)


def test_the_brief_is_one_page_and_opens_a_report_of_ten_at_most(page, db, tmp_path):
    page.set_viewport_size({"width": 1000, "height": 800})
    view, path = view_of(families(db)), tmp_path / "report.html"
    missdiag("report", db, "--brief", "--out", path)
    assert printed_pages(page, path) == 1
    brief = page.locator("body").inner_text()
    assert len(brief.split()) <= 400

    assert 5 < printed_pages(page, path, write_report(view, Story(pins=[Pin.of("causes", view)]))) <= 10
    assert page.locator("#brief").inner_text() == brief
    for link in page.locator("nav a").all():
        expect(page.locator(link.get_attribute("href"))).to_contain_text(link.inner_text())
    assert_fits_paper_and_a_phone(page)
    page.get_by_text("The chart with every system").first.click()
    expect(page.locator("details[open] .main-svg").first).to_be_visible()
    page.get_by_text("As the paper's table").click()
    saved = download(page, page.locator("details[open]").get_by_role("link", name="CSV"))
    assert saved.suggested_filename.endswith(".csv") and "SmolLM3-3B" in saved.path().read_text(encoding="utf-8")

    story = choose_view(open_study(unzipped(DEMO_RESULTS, tmp_path / "story.duckdb"), "geography"))
    assert printed_pages(page, path, write_brief(story)) == 1
    assert len(page.locator("body").inner_text().split()) <= 400
    assert printed_pages(page, path, write_report(story)) <= 10

    sweep_long_names(long := tmp_path / "long.duckdb")
    for systems in ([], LONG_SYSTEMS[:2]):
        view = view_of(long, *systems)
        assert printed_pages(page, path, write_brief(view, [view] * 3, WORDY * 9)) == 1
        assert len(page.locator("body").inner_text().split()) <= 400


def test_a_card_opens_a_note_outlasts_back_and_a_pin_opens_on_its_own_systems(page, swept, db):
    shutil.copy(swept, db)
    with editing_story(db) as story:
        story.add(Pin.of("profiles", view := view_of(db)))
    sweep(db, "atlas:dev", [("later", lambda question, sources, triples: [])], limit=60)
    with dashboard("dashboard", db) as (address, _):
        page.goto(f"{address}/report?card=matcher")
        expect(page.get_by_role("heading", name="How “matcher” copes")).to_be_visible()
        card = download(page, page.get_by_role("button", name="Download the card")).path().read_text(encoding="utf-8")
        assert "<h1>How “matcher” copes" in card and "<nav>" not in card

        page.get_by_role("link", name="The whole report").click()
        note = page.get_by_role("textbox", name="Note")
        expect(note).to_be_visible()
        settled(page)
        note.press_sequentially(HOSTILE)
        page.go_back()
        expect(page.get_by_role("heading", name="How “matcher” copes")).to_be_visible()
        open_page(page, "Report")
        expect(note).to_have_value(HOSTILE)
        wait_for(lambda: read_story(db).pins[0].note == HOSTILE)

        page.get_by_role("link", name="Open").click()
        expect(page.get_by_role("heading", name="Profiles", exact=True)).to_be_visible()
        expect(page.locator(".st-key-chart_profiles").get_by_role("button", name="Unpin")).to_be_visible()
        assert parameters(page)["systems"] == view.systems
