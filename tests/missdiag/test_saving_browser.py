"""Charts as files: what a browser saves, read back by poppler."""

import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from plotly.offline import get_plotlyjs

from missdiag import Results
from missdiag_core.render.downloads import FIGURE_SCRIPT, figure_buttons
from missdiag_core.sections import plots
from missdiag_core.sections.section import Chart
from missdiag_core.sections.stamp import Stamp
from tests.support.browsing import download, settled
from tests.support.studies import HOSTILE

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not on PATH")


def poppler(*command):
    done = subprocess.run(command, capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def saved_pdf(page, chart):
    """Its name and text, once it is seen to hold no image and to look like the PNG."""
    pdf, png = (download(page, chart.get_by_role("button", name=kind, exact=True).first) for kind in ("PDF", "PNG"))
    assert len(poppler("pdfimages", "-list", pdf.path()).splitlines()) == 2, "only the list's heading"
    pictures = [Image.open(io.BytesIO(poppler("pdftoppm", "-r", "288", pdf.path()))), Image.open(png.path())]
    ours, browsers = (np.asarray(each.convert("RGB").reduce(24), int) for each in pictures)
    assert abs(ours - browsers).max() < 55, "letters are drawn a little differently"
    return pdf.suggested_filename, " ".join(poppler("pdftotext", "-raw", pdf.path(), "-").decode().split())


def test_a_pdf_has_every_kind_of_mark_and_letter_and_nothing_reaches_into_the_caption(page):
    names = ["Dvořák −1 † é", "東京 (x) \\", "القاهرة", HOSTILE]
    hatched = {"color": "#0072B2", "pattern": {"shape": [".", "/"], "solidity": 0.5, "fgcolor": "white"}}
    traces = [
        {"type": "heatmap", "z": [[1, None], [3, 4]], "xgap": 3, "colorbar": {"lenmode": "pixels", "len": 260}},
        {"type": "bar", "x": [2, 3], "y": [1, 3], "marker": hatched, "error_y": {"array": [1, 1]}},
        {"type": "scatter", "x": [0, 3], "y": [2, 9], "marker": {"size": 30}, "line": {"dash": "dash", "width": 5}},
    ]
    x_axis = plots.labelled_axis([0, 1, 2, 3], [f"<b>{plots.plain(name)}</b>" for name in names])
    figure = plots.figure(traces, 200, xaxis=x_axis, yaxis=plots.axis("Δ F1", range=[-1, 4]), showlegend=False)
    chart = Chart("A title", lambda: figure, Stamp("d", "F1", "0.3", "common", (HOSTILE,)), ["word " * 80])
    spec = figure.to_json(validate=False)
    page.set_content(
        f"<!doctype html><script>{get_plotlyjs()}</script><script>{FIGURE_SCRIPT}</script>"
        f"<div class=figure><div id=plot></div>{figure_buttons(chart)}</div>"
        f"<script>Plotly.newPlot('plot', {spec})</script>"
    )
    _, text = saved_pdf(page, page)
    assert all(part in text for part in (*names[:2], HOSTILE, "Δ F1", "A title. d: F1 at α = 0.3"))
    assert set(names[2]) <= set(text), "readers differ in how they order it"

    page.set_content(download(page, page.get_by_role("button", name="SVG")).path().read_text(encoding="utf-8"))
    bar, caption = page.locator(".cbfill").bounding_box(), page.locator("svg > text").first.bounding_box()
    assert bar["y"] + bar["height"] < caption["y"]


def test_the_report_saves_its_figures_with_no_network(page, swept, tmp_path):
    page.context.set_offline(True)
    page.goto(Results(swept, systems=HOSTILE).report(tmp_path / "report.html").as_uri())
    name, text = saved_pdf(page, page.locator(".figure", has=page.locator(".heatmaplayer image")).first)
    assert "atlas-dev" in name and HOSTILE in text and "95%" in text


def test_a_page_s_downloads_name_the_slicing_and_the_intervals_and_keep_the_order(page, address):
    page.goto(f"{address}/slices?by=size&cuts=4+7&table=True&slices_sort=-2")
    table = page.locator(".st-key-table_slices")
    expect(table.locator("td").first).to_be_visible()
    settled(page)
    name, text = saved_pdf(page, page.locator(".st-key-chart_slices"))
    rows = pd.read_csv(download(page, table.get_by_role("button", name="CSV")).path())
    slicing = rows.at[0, "Slicing"]
    assert all(part in slicing for part in ("size", "4", "7")) and slicing in text
    assert "size" in name and name.endswith(".pdf")
    assert "95%" in text and "95%" in rows.at[0, "Intervals"]
    assert rows["Slice"].tolist() == table.locator("tbody td:first-child").all_text_contents()
    assert rows["N"].is_monotonic_decreasing and not rows["Slice"].is_monotonic_decreasing

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(address)
    expect(page.locator(".st-key-chart_profiles .saving")).to_have_attribute("data-saved", re.compile('"layout"'))
    _, text = saved_pdf(page, page.locator(".st-key-chart_profiles"))
    assert text.count(HOSTILE) > 1, "a phone cuts names short, and its download does not"
