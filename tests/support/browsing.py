"""Small steps in a browser."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect


def settled(page):
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_visible()
    expect(page.get_by_test_id("stException")).to_have_count(0)


def parameters(page):
    return parse_qs(urlsplit(page.url).query)


def download(page, button):
    with page.expect_download() as arriving:
        button.click()
    return arriving.value


def open_page(page, title):
    page.get_by_test_id("stSidebar").get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    settled(page)


def cell(page, table, row, heading):
    """A cell of one of the dashboard's tables, by its row's number and its column's heading."""
    grid = page.locator(f".st-key-table_{table}")
    expect(grid.locator("th").first).to_be_visible()
    return grid.locator("tbody tr").nth(row).locator("td").nth(grid.locator("th").all_text_contents().index(heading))
