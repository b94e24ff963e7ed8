"""Keeping findings, and handing them over, in Chromium."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.support.browsing import cell, download, open_page, parameters, settled
from tests.support.processes import dashboard
from tests.support.studies import HOSTILE, sweep


def click_and_wait(page, name, then):
    page.get_by_role("button", name=name).first.click()
    expect(page.get_by_role("button", name=then).first).to_be_visible()
    settled(page)


def test_pins_outlast_back_another_data_set_and_a_restart_and_open_the_report(page, db, tmp_path):
    sweep(db, "atlas:dev", ["oracle", "guess"], limit=30)
    sweep(db, "atlas:train", ["hub"], limit=3)
    with dashboard("dashboard", db) as (address, _):
        page.goto(f"{address}/compare?questions=True&severity=0.5")
        questions = []
        for row in range(3):
            questions.append((link := cell(page, "only_one_breaks_1", row, "Question")).inner_text())
            link.click()
            expect(page.get_by_role("heading", name="Instance", exact=True)).to_be_visible()
            click_and_wait(page, "Pin to report", then="Unpin")
            page.go_back()
            expect(page.get_by_role("heading", name="Compare")).to_be_visible()
            settled(page)
        click_and_wait(page, "Pin chart", then="Unpin")

    with dashboard("dashboard", db) as (address, _):
        page.goto(f"{address}/report?dataset=atlas:train&metric=exact_f1&severity=0.1")
        pins = page.locator('[class*="st-key-pinned_"]')
        expect(pins).to_have_count(4)
        pins.last.get_by_role("button", name="Up").click()
        expect(pins.nth(2)).to_contain_text("oracle against guess")
        settled(page)

        pins.first.get_by_role("link", name="Open").click()
        expect(page.get_by_role("button", name="Unpin")).to_be_visible()
        assert parameters(page)["severity"] == ["0.5"]
        open_page(page, "Report")
        assert (parameters(page)["severity"], parameters(page)["dataset"]) == (["0.1"], ["atlas:train"])

        page.get_by_role("textbox", name="Title").fill(HOSTILE)
        pins.nth(2).get_by_role("textbox").fill("The oracle has more to lose.")
        saved = download(page, page.get_by_role("button", name="Download the report"))
        assert saved.suggested_filename == "report_atlas-train_exact-F1_alpha-0.1_common_hub.html"
        saved.save_as(report := tmp_path / "report.html")
    page.goto(report.as_uri())
    expect(page.locator("h1").first).to_have_text(HOSTILE)
    expect(page.locator(".pin h3")).to_have_text([*questions[:2], "oracle against guess", questions[2]])
    expect(page.locator(".pin").nth(2)).to_contain_text("The oracle has more to lose.")


def test_an_old_link_with_pins_still_fills_the_report(page, address, tmp_path):
    page.goto(f"{address}/?pin=dev-0003/random/0.3&pin=dev-0004")
    open_page(page, "Report")
    expect(page.get_by_role("button", name="Keep")).to_have_count(2)
    text = download(page, page.get_by_role("button", name="Download the report")).path().read_text(encoding="utf-8")
    assert re.findall(r"(dev-\d+): exact F1", text) == ["dev-0003", "dev-0004"]


def test_a_header_sorts_by_number_and_only_following_a_link_leaves_the_page(page, address):
    page.goto(f"{address}/?table=True")
    page.evaluate("window.unreloaded = true")
    page.locator(".st-key-table_profile th").get_by_text("Random").click()
    expect(page.locator('th[aria-sort="descending"]')).to_have_text("Δ Random")
    settled(page)
    values = [
        float(re.match(r"−?[\d.]+", text)[0].replace("−", "-"))
        for text in page.locator("td:nth-child(5)").all_inner_texts()
    ]
    assert values == sorted(values, reverse=True) != sorted(values, key=str, reverse=True)

    cell(page, "profile", 0, "System").locator("a").focus()
    for _ in ("Complete", "Random", "Source context", "Relation"):
        page.keyboard.press("Tab")
    assert urlsplit(page.url).path == "/"
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Instance", exact=True)).to_be_visible()
    assert (parameters(page)["system"], parameters(page)["operator"]) == (["oracle"], ["relation"])
    assert page.evaluate("window.unreloaded")


def test_a_copied_link_names_the_question_that_a_search_found(page, address):
    page.goto(f"{address}/instance?search=dev-0007&severity=0.50")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = urlsplit(page.evaluate("navigator.clipboard.readText()"))
    named = parse_qs(link.query)
    assert (link.path, named["instance"], named["severity"], named["metric"]) == (
        "/instance",
        ["dev-0007"],
        ["0.5"],
        ["exact_f1"],
    )


def test_a_saved_chart_has_one_size_and_says_what_it_is_of(page, address):
    page.set_viewport_size({"width": 960, "height": 1000})
    page.goto(f"{address}/compare?first=hub&second=oracle&table=True")
    expect(page.locator(".barlayer .point").first).to_be_attached()
    saved = download(page, page.get_by_role("button", name="SVG"))
    assert saved.suggested_filename == "difference_atlas-dev_exact-F1_alpha-0.3_common_hub_oracle.svg"
    drawing = saved.path().read_text(encoding="utf-8")
    assert 'width="1000"' in drawing[:300]
    assert "atlas:dev: exact F1 at α = 0.3, common cohort. Systems: hub, oracle." in drawing
    (picture := page.context.new_page()).set_content(f'<body style="margin: 0">{drawing}')
    assert (
        max(picture.eval_on_selector_all("text", "all => all.map(each => each.getBoundingClientRect().right)")) < 1000
    )
    assert download(page, page.get_by_role("button", name="PNG")).path().read_bytes().startswith(b"\x89PNG")
    button = page.locator(".st-key-table_difference").get_by_role("button", name="CSV")
    table = download(page, button).path().read_text(encoding="utf-8-sig")
    assert table.startswith("Operator,N,Δ of hub,Δ of oracle,Difference,Difference low,")
