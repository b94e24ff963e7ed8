"""A what-if from the first click to the report, in Chromium, with flan-t5-small stored and live."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import read_story
from missdiag_core.scoring.scorer import Scorer
from precompute.sweep.run import Sweep
from precompute.systems.registry import parse_spec
from tests.support.browsing import parameters, settled
from tests.support.data import row, write_rows
from tests.support.processes import COMMAND, dashboard, wait_for
from tests.support.studies import view_of

SPEC = "t5=direct:google/flan-t5-small"
CAPITAL = "Cuba → capital → Havana"
TOWNS = ["Mantilla", "Las Tunas", "Bayamo"]
PLACES = """viewer => {
  const [{ network, canvas }] = viewer.viewer.panels, { x, y } = canvas.getBoundingClientRect();
  const centres = Object.values(network.body.nodes).map((node) => network.canvasToDOM(node));
  return centres.flatMap((at) => [at.x + x, at.y + y]);
}"""


@pytest.fixture
def explained(db, tmp_path):
    triples = [CAPITAL.split(" → "), *([town, "city in", "Cuba"] for town in TOWNS), ["Cuba", "currency code", "CUP"]]
    cuba = row(question="What is the capital of Cuba?", answers=["Havana"], triples=triples)
    dataset = load_dataset(str(write_rows(tmp_path / "d.jsonl", [cuba])), Protocol(context=0, severities=(0.2,)))
    Sweep(dataset, [parse_spec(SPEC)], Scorer(["exact_f1"]), quiet=True, explain=True, explain_budget=20).run(db)
    return db


def click_edge(viewer, name):
    """With the mouse, on the canvas under the edge's button."""
    button = viewer.get_by_role("button", name=name)
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    viewer.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def children_of(process):
    return [int(pid) for file in Path(f"/proc/{process}/task").glob("*/children") for pid in file.read_text().split()]


def assert_no_torch_and_that_the_worker_ends_with(command):
    (server,) = children_of(command.pid)
    (worker,) = children_of(server)
    assert "libtorch" not in "".join(Path(f"/proc/{pid}/maps").read_text() for pid in (command.pid, server))
    command.kill()
    wait_for(lambda: not Path(f"/proc/{worker}").exists())


def test_a_cut_changes_a_real_models_answer_from_the_file_live_and_in_the_report(page, explained, tmp_path):
    stored = explained.read_bytes()
    graph, card, after = page.locator(".leads"), page.locator(".st-key-what_if"), page.locator(".verdict .after b")
    with dashboard("dashboard", explained, "--live", SPEC, program=COMMAND) as (address, command):
        page.goto(f"{address}/instance?graph=effects&cut=9")
        expect(card).to_contain_text("The edit cuts edge 9, but this graph has 5 edges")
        card.get_by_role("button", name="Undo all").click()
        expect(card).to_have_count(0)
        expect(page.locator(".because")).to_contain_text(f"lowers the score: {CAPITAL} (δ 100.0)")
        settled(page)
        places = graph.evaluate(PLACES)

        click_edge(graph, f"Cut {CAPITAL}")
        expect(card).to_contain_text("From the results file.")
        expect(page.locator(".verdict .cost b")).to_have_text("δ 100.0")
        wrong = after.inner_text()
        assert wrong in TOWNS

        graph.get_by_role("button", name=f"Cut {wrong} → city in").press("Enter")
        expect(card).to_contain_text("Answered live", timeout=120_000)
        settled(page)
        live = after.inner_text()
        assert live not in ("Havana", wrong)
        expect(card.locator("pre").last).to_have_text(live)
        expect(card.locator("pre").first).not_to_contain_text(wrong)
        expect(graph.get_by_role("button", name=f"Restore {wrong}")).to_be_focused()
        assert graph.evaluate(PLACES) == pytest.approx(places, abs=0.5)

        page.get_by_role("button", name="Pin to report").click()
        expect(page.get_by_role("button", name="Unpin")).to_be_visible()
        (pin,) = read_story(explained).pins
        assert [pin.options["cut"]] == parameters(page)["cut"]
        page.go_back()
        expect(after).to_have_text(wrong)

        page.get_by_text("After removal").click()
        culprit = f"Removing {CAPITAL} alone is enough: the answer becomes {wrong}."
        expect(page.locator(".because")).to_have_text(culprit)
        expect(graph).not_to_contain_text("What if")
        click_edge(graph, f"Restore {CAPITAL}")
        expect(after).to_have_text("Havana")
        assert parameters(page)["cut"] == ["none"]

        if sys.platform == "linux":
            assert_no_torch_and_that_the_worker_ends_with(command)
    assert explained.read_bytes() == stored

    (report := tmp_path / "report.html").write_text(write_report(view_of(explained), read_story(explained)), "utf-8")
    page.goto(report.as_uri())
    expect(page.locator(".case .finding")).to_contain_text(f"On the edited one: {live} (exact F1 0.0).")
    offline = page.locator(".case .whole .viewer")
    expect(offline.locator(".reply")).to_have_text(f"t5: {live} (exact F1 0.0), δ 100.0")
    click_edge(offline, "Cut Cuba → currency code")
    expect(offline.locator(".reply")).to_have_text("t5: Havana (exact F1 100.0), δ 0.0")
    click_edge(offline, f"Cut {CAPITAL}")
    expect(offline.locator(".reply")).to_have_text(f"t5: {wrong} (exact F1 0.0), δ 100.0")
    offline.get_by_role("button", name="The pinned edit").click()
    expect(offline.locator(".reply")).to_contain_text(live)
