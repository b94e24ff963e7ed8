"""From a click on an edge to the new answer, in Chromium: for graphs that are stored, and with flan-t5-small live."""

import re
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer
from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import MISSDIAG, measure
from benchmarks.serving import dashboard
from missdiag.demo import working_copy

_SPEC = "timed=direct:google/flan-t5-small"
_TARGETS = {"From the results file": 0.7, "Answered live": 2.0}
# Runs in the page, from the press of the mouse to the first frame that has the new graph and its score.
_WATCH = """() => {
  const text = (selector) => document.querySelector(selector)?.textContent;
  const before = text(".because");
  const done = () => text(".because") !== before && text(".verdict .cost") && !document.querySelector(".leads.waiting");
  window.timed = new Promise((resolve) => {
    const follow = async () => {
      const started = performance.now();
      while (!done()) await new Promise((go) => setTimeout(go, 5));
      await new Promise(requestAnimationFrame);
      resolve((performance.now() - started) / 1000);
    };
    addEventListener("pointerdown", follow, { once: true, capture: true });
  });
}"""


def cut(page: Page) -> tuple[str, float]:
    """Cuts the first edge that is left. Gives where the answer came from, and the seconds that it took."""
    page.wait_for_timeout(1000)
    box = page.locator(".leads").get_by_role("button", name=re.compile("^Cut ")).first.bounding_box()
    assert box
    page.evaluate(_WATCH)
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    seconds = page.evaluate("window.timed")
    page.locator('[data-test-script-state="notRunning"]').wait_for()
    card = page.locator(".st-key-what_if").inner_text()
    return next(source for source in _TARGETS if source in card), seconds


def browse(address: str, questions: int) -> dict[str, list[float]]:
    """Three cuts of each question: the first is stored, and the others seldom are."""
    seconds = defaultdict(list)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(180_000)
        for number in range(1, questions + 2):
            page.goto(f"{address}/instance?dataset=atlas:dev&system=timed&graph=effects&instance=dev-{number:04}")
            page.locator(".copying button").wait_for()
            for source, took in [cut(page) for _ in range(3)]:
                # The first question waits for the model to load.
                if number > 1:
                    seconds[source].append(took)
    return seconds


def main(questions: int = 10, rows: int = 100) -> None:
    """Times `questions` of them, in a copy of the shipped results to which `rows` explained ones are added."""
    with TemporaryDirectory() as folder, working_copy(Path(folder) / "demo.duckdb") as db:
        measure([*MISSDIAG, "run", "atlas:dev", "--limit", rows, "--system", _SPEC, "--explain", "--db", db])
        with dashboard(db, "--live", _SPEC) as server:
            seconds = browse(server.address, questions)
    for source, target in _TARGETS.items():
        times = seconds[source]
        print(f"{source}: median {median(times):.2f} s, slowest {max(times):.2f} s of {len(times)}; target {target} s")


if __name__ == "__main__":
    typer.run(main)
