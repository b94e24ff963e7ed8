"""From a click on a filter to the redrawn heatmap, in Chromium, on a synthetic results file."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
import typer
from playwright.async_api import Page, async_playwright

from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.resources import DATA

_SYSTEMS = 13
# Runs in the page. It ends at the first frame after the heatmap's text has changed.
_REDRAW = """async (click) => {
  const text = () => document.querySelector(".js-plotly-plot .scatterlayer")?.textContent;
  const frame = () => new Promise(requestAnimationFrame);
  const target = [...document.querySelectorAll(click.among)].find((each) => each.textContent === click.label);
  const before = text(), started = performance.now();
  target.click();
  while (!text() || text() === before) await new Promise((resolve) => setTimeout(resolve, 10));
  await frame();
  return (performance.now() - started) / 1000;
}"""


def build(folder: Path, questions: int) -> Path:
    """A real sweep of `hub`, copied to thirteen systems under all metrics, with made-up scores."""
    rows = [json.loads(line) for line in (DATA / "atlas" / "train.jsonl").read_text(encoding="utf-8").splitlines()]
    data, db = folder / "many.jsonl", folder / "many.duckdb"
    data.write_text(
        "".join(json.dumps(rows[n % len(rows)] | {"id": n, "group": None}) + "\n" for n in range(questions))
    )
    measure([*MISSDIAG, "run", data, "--system", "hub", "--db", db])
    with duckdb.connect(db) as connection:
        for number in range(1, _SYSTEMS):
            made_up = f", hash(instance_id, graph_key, metric, {number}) % 3 / 2 AS score"
            changes = {"systems": f", 'direct' AS family, {number} AS position", "scores": made_up}
            for table in ("systems", "outcomes", "answers", "scores"):
                more = changes.get(table, "")
                connection.execute(
                    f"INSERT INTO {table} SELECT * REPLACE ('system {number}' AS system{more}) FROM {table} WHERE "
                    "system = 'hub'"
                )
    return db


async def browse(page: Page, visitor: int) -> list[float]:
    """Severities, and metrics that the server has not loaded yet, with a reader's pause between clicks."""
    seconds = []
    await asyncio.sleep(0.6 * visitor)
    for metric in ("precision", "recall", "Hits@1", "any hit"):
        for label in ("0.1", "0.5"):
            seconds.append(await page.evaluate(_REDRAW, {"among": "[data-testid=stSidebar] button", "label": label}))
            await asyncio.sleep(3)
        await page.get_by_role("combobox", name="Metric").click()
        await page.get_by_role("option", name=metric).wait_for()
        seconds.append(await page.evaluate(_REDRAW, {"among": "[role=option]", "label": metric}))
        await asyncio.sleep(3)
    return seconds


async def visit(address: str, visitors: int) -> list[float]:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        pages = [await browser.new_page(viewport={"width": 1280, "height": 900}) for _ in range(visitors)]
        for page in pages:
            await page.goto(address)
            await page.locator(".js-plotly-plot .scatterlayer text").first.wait_for(timeout=120_000)
        return [each for seconds in await asyncio.gather(*map(browse, pages, range(visitors))) for each in seconds]


def peak_megabytes(parent: int) -> float:
    child = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0]
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[0]) / 1024


def main(questions: int = 1079) -> None:
    with TemporaryDirectory() as folder:
        db = build(Path(folder), questions)
        for visitors in (1, 5):
            with subprocess.Popen([*MISSDIAG, "dashboard", str(db)], stderr=subprocess.PIPE, text=True) as server:
                try:
                    address = next(
                        found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line))
                    )
                    seconds = asyncio.run(visit(address, visitors))
                    print(
                        f"{questions * 13 * _SYSTEMS:,} answers, {visitors} visiting: median {median(seconds):.2f} s, "
                        f"slowest {max(seconds):.2f} s of {len(seconds)}; server peak "
                        f"{peak_megabytes(server.pid):,.0f} MB"
                    )
                finally:
                    server.terminate()


if __name__ == "__main__":
    typer.run(main)
