import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import dashboard

expect.set_options(timeout=40_000)

# With no GPU, drawing the spinners of a page that is loading costs half as much again as the page.
NO_ANIMATION = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::before, ::after { animation: none !important; transition: none !important }");
    document.adoptedStyleSheets.push(sheet);
}"""
# The first has no window around its pages, and so is the fastest.
CHROMIUM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
OUTSIDE = re.compile(r"https?://(?!127\.0\.0\.1)")
FLAGS = [
    "--disable-background-networking",
    "--disable-gpu",
    "--disable-software-rasterizer",
    # The first two are the address bar's menus, which cost more than a second for each new window. The flag replaces
    # Playwright's own, so the others repeat the part of that which bears on these tests.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,"
    "PaintHolding,PreconnectToSearch",
    # So the browser's own services reach no other machine, whichever of them are on.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture(scope="module")
def tab(browser):
    """One for a file's tests, since Streamlit's front end loads twice as fast the second time."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.add_init_script(NO_ANIMATION)
    context.set_default_timeout(60_000)
    yield context.new_page()
    context.close()


@pytest.fixture
def page(tab):
    """A page that fails its test on any script error or outside request."""
    context, faults = tab.context, []
    watchers = {
        # Only watched, since a route would turn the cache off. `FLAGS` see to it that none arrives.
        "request": lambda request: OUTSIDE.match(request.url) and faults.append(request.url),
        "weberror": lambda error: faults.append(str(error.error)),
    }
    for event, watcher in watchers.items():
        context.on(event, watcher)
    context.set_offline(False)
    tab.set_viewport_size({"width": 1280, "height": 1400})
    tab.emulate_media(media="null", color_scheme="light")
    yield tab
    for event, watcher in watchers.items():
        context.remove_listener(event, watcher)
    assert not faults


@pytest.fixture(scope="session")
def served(swept, tmp_path_factory):
    """The address of a dashboard of `swept`, and the file of its pins."""
    pins = tmp_path_factory.mktemp("pins") / "pins.json"
    with dashboard("dashboard", swept, env=os.environ | {"MISSDIAG_PINS": str(pins)}) as (address, _):
        yield address, pins


@pytest.fixture
def address(served):
    address, pins = served
    pins.unlink(missing_ok=True)
    return address
