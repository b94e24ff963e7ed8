"""From a click to the redrawn page, in Chromium: a severity or a metric on Profiles, Next, and Critical facts."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import typer
from playwright.async_api import Page, async_playwright

from benchmarks.large_results import PAPER_QUESTIONS, SYSTEMS, build
from benchmarks.serving import dashboard

_FILES = {"plain": [], "rich": ["--draws", "3", "--placebo", "--explain"]}
# Each of several visitors reads for 3 seconds between clicks. One alone need only let the page come to rest.
_PAUSE_ALONE, _PAUSE = 0.5, 3
# Two questions in a row may read alike, but their ids differ.
_HEATMAP, _ABOUT = ".js-plotly-plot .scatterlayer", ".st-key-stage .said.note"
_AT_REST = '[data-test-script-state="notRunning"]'
# Runs in the page. It notes the first frame after the watched text has changed, and the first after the script's end.
_REDRAW = """async ({among, label, watched, atRest}) => {
  const text = () => document.querySelector(watched)?.textContent;
  const target = [...document.querySelectorAll(among)].find((each) => each.textContent.endsWith(label));
  const before = text(), started = performance.now();
  const secondsUntil = async (done) => {
    while (!done()) await new Promise((resolve) => setTimeout(resolve, 10));
    await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
  };
  target.click();
  const shown = await secondsUntil(() => text() && text() !== before);
  return [shown, await secondsUntil(() => document.querySelector(atRest))];
}"""


class Click(NamedTuple):
    shown: float
    """Seconds until the heatmap, or the next question, is on the screen."""
    whole: float
    """Seconds until the rest of the page is."""


async def click(page: Page, among: str, label: str, watched: str, pause: float) -> Click:
    await asyncio.sleep(pause)
    choices = {"among": among, "label": label, "watched": watched, "atRest": _AT_REST}
    return Click(*await asyncio.wait_for(page.evaluate(_REDRAW, choices), 180))


async def filter_profiles(page: Page, pause: float) -> list[Click]:
    """Severities, and metrics that the server has not loaded yet."""
    clicks = []
    for metric in ("precision", "recall"):
        for label in ("0.1", "0.5"):
            clicks.append(await click(page, "[data-testid=stSidebar] button", label, _HEATMAP, pause))
        await page.get_by_role("combobox", name="Metric").click()
        await page.get_by_role("option", name=metric).wait_for()
        clicks.append(await click(page, "[role=option]", metric, _HEATMAP, pause))
    return clicks


async def step_through_instances(page: Page, pause: float) -> list[Click]:
    return [await click(page, ".instances .foot button", "Next", _ABOUT, pause) for _ in range(4)]


async def open_critical_facts(page: Page, pause: float) -> list[Click]:
    """One click, since the server keeps what it has worked out."""
    return [await click(page, "[data-testid=stSidebar] a", "Critical facts", ".said.finding", pause)]


_STEPS: dict[str, Callable[[Page, float], Awaitable[list[Click]]]] = {
    "Profiles": filter_profiles,
    "Instance": step_through_instances,
    "Critical": open_critical_facts,
}


async def prepare(page: Page, step: str, address: str) -> None:
    if step == "Profiles":
        await page.goto(address)
    elif step == "Instance":
        await page.get_by_role("link", name=step, exact=True).click()
    for ready in (f"{_HEATMAP} text" if step == "Profiles" else _ABOUT, _AT_REST):
        await page.locator(ready).first.wait_for()


async def visit(address: str, visitors: int) -> dict[str, list[Click]]:
    """Every visitor's clicks, by page. The visitors start evenly spread over one pause."""
    pause, clicks = _PAUSE if visitors > 1 else _PAUSE_ALONE, {}

    async def browse(title: str, page: Page, number: int) -> list[Click]:
        await asyncio.sleep(pause * number / visitors)
        return await _STEPS[title](page, pause)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        pages = [await browser.new_page(viewport={"width": 1280, "height": 900}) for _ in range(visitors)]
        for title in _STEPS:
            for page in pages:
                page.set_default_timeout(180_000)
                await prepare(page, title, address)
            each = await asyncio.gather(*(browse(title, page, number) for number, page in enumerate(pages)))
            clicks[title] = [one for visitor in each for one in visitor]
    return clicks


def main(
    questions: int = PAPER_QUESTIONS,
    keep: Annotated[Path | None, typer.Option(help="A folder in which the files are kept, and used again.")] = None,
    files: Annotated[list[str] | None, typer.Option(help="plain, or rich: three draws, placebo and probes.")] = None,
    visitors: Annotated[list[int] | None, typer.Option(help="Default: 1 and 5.")] = None,
) -> None:
    """Prints a row for each file, number of visitors and page. Each file and number has a fresh server."""
    print(f"{questions:,} questions, {SYSTEMS} systems. Seconds until the page is shown, and until it is whole.")
    print("file   visitors  page      clicks  median  slowest  whole: median  slowest  server's peak")
    with TemporaryDirectory() as scratch:
        (folder := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for kind in files or _FILES:
            if not (db := folder / f"{kind}-{questions}.duckdb").exists():
                build(db, questions, _FILES[kind])
            for number in visitors or (1, 5):
                with dashboard(db) as server:
                    clicks, peak = asyncio.run(visit(server.address, number)), server.peak_megabytes()
                for title, each in clicks.items():
                    shown, whole = zip(*each, strict=True)
                    print(
                        f"{kind:6} {number:8}  {title:9} {len(each):6} {median(shown):7.2f} {max(shown):8.2f} "
                        f"{median(whole):14.2f} {max(whole):8.2f} {peak:11,.0f} MB",
                        flush=True,
                    )


if __name__ == "__main__":
    typer.run(main)
