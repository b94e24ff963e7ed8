"""The Instance page and the viewer in Chromium: one server for the page, and none for the viewer's geometry."""

import re
from itertools import combinations
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from missdiag_core.answers import Answer, Trace
from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import QUESTION, Pin, Story, read_story
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.drawing import Drawing, viewer_assets, viewer_element
from missdiag_core.wording import points
from tests.support.browsing import cell, open_page, parameters, settled
from tests.support.data import DANUBE, row, write_rows
from tests.support.processes import dashboard, wait_for
from tests.support.studies import families, sweep

MARKUP = "<img src=x onerror=window.ran=1> </script> __a__b $x$"
MEETING = "The annual general meeting of the river pilots and ferrymen of the lower reaches at {}"
HARD = {
    "wide": [("山川製陶所株式会社", f"第{n}工場所在地", f"西海道東山郡南川町大字北原{n}番地") for n in range(7)],
    "dotted": [("m.01", f"sport.professional_team_roster.{end}", end.title()) for end in ("to", "from", "team", "as")],
    "long": [("Guild", "met in", MEETING.format(town)) for town in ("Aldmoor", "Brindle", "Corve")],
    "parallel": [
        *(("Ida", verb, "The Weir") for verb in ("wrote", "directed", "produced", "scored", "acted in")),
        ("The Weir", "is dedicated to", "Ida"),
        *(("Ida", verb, "Ida") for verb in ("is confused with", "is named after", "taught")),
    ],
    "large": [(f"port {n % 3}", f"route {n % 7}", f"ship {n}") for n in range(500)],
    "star": [
        (end, verb, f"Film {n}") for end, verb in (("Studio", "released"), ("1999", "year of")) for n in range(60)
    ],
    "arabic": [("مصر", "عاصمة", "القاهرة"), ("مصر", "عملة", "جنيه"), ("أسوان", "مدينة في", "مصر")],
    "markup": [("a", MARKUP, MARKUP), ("a", "r", "b"), ("b", "r", "c")],
}
# On graphs smaller than any that the sweep gives it, it answers only once the file `go` is there.
SLOW = """
import pathlib, time

def answer(question, sources, triples):
    while len(triples) < 4 and not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.05)
    return [f"one of {len(triples)}"]
"""
# Each label's box on the screen as vis-network drew it, with its text, font size and colour.
LABELS = """viewer => viewer.viewer.panels.map(({ network, canvas }) => {
  network.redraw();
  const scale = network.getScale();
  const labels = Object.values(network.body.nodes).map(({ x, y, shape, options }) => {
    const centre = network.canvasToDOM({ x, y });
    const [wide, high] = [shape.width * scale / 2, shape.height * scale / 2];
    const box = [centre.x - wide, centre.y - high, centre.x + wide, centre.y + high];
    return { box, text: options.label, size: options.font.size * scale, colour: options.font.color };
  });
  return { labels, width: canvas.clientWidth, height: canvas.clientHeight };
})"""
# It ends when the page has been drawn for the link: only then does that say which instance it shows.
FOLLOW = """link => new Promise((resolve) => {
  addEventListener("missdiag:instance", () => resolve(), { once: true });
  history.pushState(null, "", link);
  dispatchEvent(new PopStateEvent("popstate"));
})"""


def slow_spec(db):
    return f"slow=python:{db.with_name('slow.py')}:answer"


def broken(*_):
    raise RuntimeError("the index is gone")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The demo's results, graphs that are hard to draw, and a long list with a failing and an unfinished system."""
    folder = tmp_path_factory.mktemp("instance")
    db = families(folder / "r.duckdb")
    hard = [row(id=name, triples=each, sources=[each[0][0]], answers=[each[0][2]]) for name, each in HARD.items()]
    hard[-1]["question"], hard[-3]["answers"] = MARKUP, [f"Film {n}" for n in range(25)]
    sweep(db, write_rows(folder / "hard.jsonl", hard), ["oracle"], name="hard", context=0)
    (folder / "slow.py").write_text(SLOW)
    data, operators = write_rows(folder / "one.jsonl", [row()]), ("paper", "wrong_fact")
    sweep(db, data, [slow_spec(db), "oracle"], name="one", context=0, severities=(0.3,), operators=operators)
    many = [row(n, question=f"Which river of {n} flows by Vienna?", triples=DANUBE[: 4 + n % 4]) for n in range(1200)]
    data = write_rows(folder / "many.jsonl", [row(id="q7", answers=["Nile"]), *many[8:]])
    settings = {"name": "many", "context": 0, "severities": (0.3,)}
    sweep(db, data, [("few", lambda *_: ["Danube"]), ("broken", broken)], limit=5, **settings)
    sweep(db, data, ["oracle"], **settings)
    return db


@pytest.fixture
def page(page):
    page.set_viewport_size({"width": 1366, "height": 768})
    return page


@pytest.fixture(scope="module")
def address(results):
    with dashboard("dashboard", results, "--live", slow_spec(results)) as (address, _):
        yield address


@pytest.fixture
def visit(page, address):
    def visit(**parameters):
        link = f"{address}/instance?{urlencode(parameters, doseq=True)}"
        if page.url.startswith(f"{address}/instance"):
            # As the dashboard's own links go, which spares loading its front end again.
            page.evaluate(FOLLOW, link)
        else:
            page.goto(link)
        expect(page.locator(".instances .summary")).to_contain_text("question")
        settled(page)

    return visit


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).fill(option)
    page.get_by_role("option", name=option, exact=True).click()


def assert_clear(panel):
    for label in panel["labels"]:
        left, top, right, bottom = label["box"]
        assert 0 <= left < right <= panel["width"], label
        assert 0 <= top < bottom <= panel["height"], label
    for first, second in combinations(panel["labels"], 2):
        a, b = first["box"], second["box"]
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (first, second)


def show_alone(page, results, width, names, edges=14):
    """The viewer as the report has it."""
    view = choose_view(open_study(results, "hard"))
    cases = [Case.of(view, name) for name in names]
    viewers = (viewer_element(Drawing(case, None, edges).data(case.operators)) for case in cases)
    page.goto("about:blank")
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(f"<!doctype html><meta charset=utf-8>{viewer_assets()}<body>{''.join(viewers)}")
    return page.locator(".viewer").all()


@pytest.mark.parametrize("width", [390, 920])
def test_no_label_covers_another_or_leaves_its_panel(page, results, width):
    for name, viewer in zip(HARD, show_alone(page, results, width, HARD), strict=True):
        panels = viewer.evaluate(LABELS)
        for panel in panels:
            assert_clear(panel)
            assert min(label["size"] for label in panel["labels"]) >= 9, name
        texts = [re.sub(r"^\d+\. |\s", "", label["text"]) for label in panels[0]["labels"]]
        if name == "dotted":
            assert {"…to", "…from", "…team", "…as"} <= set(texts)
        if name == "long":
            assert all(any(town in text for text in texts) for town in ("Aldmoor", "Brindle", "Corve"))
        lefts = {panel.bounding_box()["x"] for panel in viewer.locator(".panel").all()}
        assert width > 390 or len(lefts) == 1
    cut = "all => all.filter(each => each.scrollHeight > each.clientHeight || each.scrollWidth > each.clientWidth)"
    assert not page.locator(".heading").evaluate_all(cut)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && !window.ran")


def test_inferred_edges_are_marked_stay_clear_and_cannot_be_cut(page, results):
    case = Case.of(choose_view(open_study(results, "hard")), "markup")
    gone = case.instance.edges[case.conditions["random"].version.removed[0]]
    case.answers["oracle", "random"] = Answer([], Trace(inferred=[("c", MARKUP, "a"), gone]))
    page.goto("about:blank")
    page.set_content(f"<!doctype html><meta charset=utf-8>{viewer_assets()}<body><div class=viewer></div>")
    viewer, drawing = page.locator(".viewer"), Drawing(case, "oracle")
    draw = "(root, data) => drawViewer(root, data, (edge) => (window.cut = edge))"
    viewer.evaluate(draw, drawing.data(["random"]))
    (panel,) = viewer.evaluate(LABELS)
    assert_clear(panel)
    recovered, new = (label for label in panel["labels"] if "∴" in label["text"])
    assert recovered["text"].startswith("1. ∴ ")
    expect(viewer.locator(".legend")).to_contain_text("∴ inferred by a rule")
    expect(viewer.locator("button.edge")).to_have_count(3)
    for label, cuts in ((new, False), (recovered, True)):
        left, top, right, bottom = label["box"]
        viewer.locator(".canvas").click(position={"x": (left + right) / 2, "y": (top + bottom) / 2})
        assert page.evaluate("'cut' in window") == cuts
    viewer.evaluate(draw, drawing.data(["complete"]))
    expect(viewer.locator(".legend")).not_to_contain_text("inferred")
    assert not page.evaluate("window.ran")


def test_eighty_edges_stay_clear_and_print_whole_however_they_were_zoomed(page, results):
    (viewer,) = show_alone(page, results, 920, ["large"], edges=80)
    assert_clear(viewer.evaluate(LABELS)[0])
    pictures = "all => all.map(canvas => canvas.toDataURL())"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    whole = page.locator(".still canvas").evaluate_all(pictures)
    viewer.get_by_role("button", name="Zoom in").first.click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".still canvas").evaluate_all(pictures) == whole
    page.set_viewport_size({"width": 690, "height": 1010})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for panel in viewer.locator(".panel").all():
        expect(panel).to_have_css("break-inside", "avoid")
        expect(panel.locator(".still canvas")).to_be_visible()
        assert panel.bounding_box()["height"] < 1010


def test_the_first_screen_has_the_answers_the_whole_graph_and_the_list(page, visit):
    visit(system="ToG", operator="answer_adjacent", list=True)
    expect(page.locator(".verdict b")).to_have_text(["Havana", "Mantilla", "δ 100.0"])
    expect(page.locator(".leads .heading b")).to_have_text("Answer-adjacent")
    for width, height in ((1440, 900), (1366, 768)):
        page.set_viewport_size({"width": width, "height": height})
        for part in (".said.question", ".verdict", ".viewer.leads", ".leads .legend", ".instances"):
            expect(page.locator(part).first).to_be_in_viewport(ratio=0.999)
        (panel,) = page.locator(".leads").evaluate(LABELS)
        assert_clear(panel)
        assert min(label["size"] for label in panel["labels"]) >= 11

    trace = page.locator(".trace").first
    steps = trace.locator(".step")
    expect(trace).to_contain_text(f"{trace.get_by_text('Prompt:').count()} calls in {steps.count()} steps")
    steps.last.locator("summary").click()
    expect(steps.last.locator("td:first-child")).to_have_text(["yes", "no"])


def test_a_crowded_graph_opens_legibly_on_the_first_screen(page, visit):
    visit(dataset="hard", instance="star")
    expect(page.locator(".leads .canvas")).to_be_in_viewport(ratio=0.999)
    (panel,) = page.locator(".leads").evaluate(LABELS)
    assert_clear(panel)
    assert min(label["size"] for label in panel["labels"]) >= 10
    lefts, _, rights, _ = zip(*(label["box"] for label in panel["labels"]), strict=True)
    assert max(rights) - min(lefts) > 0.75 * panel["width"]


def test_a_list_of_breaks_opens_each_question_on_a_draw_with_the_break(page, visit, results):
    view = choose_view(open_study(results, "atlas:dev"))
    ids = instances_behind(view, Focus(("NSM",), "random", "loss", versus="ReaRev"))["instance_id"].tolist()
    at = next(at for at, name in enumerate(ids) if at and Case.of(view, name).delta("NSM", "random") <= 0)
    visit(system="NSM", operator="random", show="loss", versus="ReaRev", instance=ids[at - 1], draw=0)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".st-key-facts")).to_contain_text([ids[at]])
    expect(page).not_to_have_url(re.compile("draw=0"))
    settled(page)
    expect(page.locator(".verdict .cost b")).to_have_class(["loss"])
    choose(page, "Draw", "Draw 0")
    expect(page.locator(".verdict .cost b:not(.loss)")).to_have_count(1)


def test_an_edit_is_of_the_graph_that_was_clicked_and_is_in_view_and_told_whole(page, visit):
    # Before the server has heard of Next, and then while it draws the next question.
    for wait in ("setTimeout(click, 30)", "addEventListener('missdiag:instance', click, { once: true })"):
        visit(system="ToG", instance="dev-0002")
        page.locator(".leads button.edge").first.evaluate(f"""(edge) => new Promise((resolve) => {{
          const click = () => resolve(edge.click());
          document.querySelector(".instances .foot").lastChild.click();
          {wait};
        }})""")
        expect(page.locator(".st-key-facts")).not_to_contain_text("dev-0002")
        settled(page)
        assert "cut" not in parameters(page)

    visit(dataset="hard", instance="long", graph="effects")
    for number in range(2):
        cell(page, "effects", number, "Relation").get_by_role("link").click()
        expect(page.locator(".changes li")).to_have_count(number + 1)
        for part in (".verdict", ".leads .canvas", ".changes"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.999)
    page.locator(".leads").get_by_role("button", name="Cut Guild").press("Enter")
    expect(page.locator(".because")).to_have_text("The complete graph, with 3 edges cut.")
    clipped = "all => all.filter(each => each.scrollHeight > each.clientHeight + 1)"
    assert not page.locator(".because, .changes, .verdict, .leads .heading").evaluate_all(clipped)


def test_an_arabic_triple_reads_from_head_to_tail(page, visit):
    visit(dataset="hard", instance="arabic", graph="effects", cut=0)
    lefts = """(line, terms) => terms.map((term) => {
      const range = new Range(), at = line.textContent.indexOf(term);
      range.setStart(line.firstChild, at);
      range.setEnd(line.firstChild, at + term.length);
      return range.getBoundingClientRect().left;
    })"""
    head, relation, tail = page.locator(".changes i").evaluate(lefts, HARD["arabic"][0])
    assert head < relation < tail


def test_the_sidebar_has_the_operator_that_the_page_shows(page, visit):
    visit(dataset="one", operator="wrong_fact")
    operators = page.get_by_role("combobox", name="Operators", exact=True)
    expect(operators).to_have_value("Wrong fact")
    steps = page.evaluate("history.length")
    choose(page, "Operator", "Random")
    expect(operators).to_have_value("The paper's four")
    assert page.evaluate("history.length") == steps + 1


def test_on_a_phone_the_answers_come_first_and_a_tap_cuts_an_edge(browser, address):
    with browser.new_context(viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True) as context:
        (page := context.new_page()).goto(f"{address}/instance?dataset=one&system=oracle&graph=effects")
        edge = page.locator(".leads").get_by_role("button", name="Cut Danube → flows through → Vienna")
        expect(edge).to_be_attached()
        settled(page)
        expect(page.locator(".verdict")).to_be_in_viewport(ratio=0.999)
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
        assert min(label["size"] for label in page.locator(".leads").evaluate(LABELS)[0]["labels"]) >= 10
        edge.scroll_into_view_if_needed()
        box = edge.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator(".changes")).to_have_text("Cut Danube → flows through → Vienna")


def test_a_what_if_that_is_pinned_while_it_is_asked_gets_its_answer(page, visit, results):
    # The second waits behind the first, and nobody is there when either is answered.
    for cut in ("0-3", "0-4"):
        visit(dataset="one", system="slow", cut=cut)
        expect(page.locator(".verdict .after b")).to_have_text("asking…")
        page.get_by_role("button", name="Pin to report").click()
        expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    open_page(page, "Report")
    results.with_name("go").touch()
    wait_for(lambda: all(pin.live for pin in read_story(results).pins))
    page.get_by_test_id("stSidebar").get_by_role("link", name="Instance", exact=True).click()
    open_page(page, "Report")
    expect(page.locator('[class*="st-key-pinned_"]')).to_contain_text(["→ one of 3", "→ one of 2"])


def test_a_pinned_question_prints_its_own_operator_and_system_in_half_a_page(page, results, tmp_path):
    view = choose_view(open_study(results, "one"))
    pin = Pin.of(QUESTION, choose_view(open_study(results, "atlas:dev")), instance="dev-0002", operator="relation")
    pin.options["system"] = "PoG"
    (report := tmp_path / "report.html").write_text(write_report(view, Story(pins=[pin])), "utf-8")
    page.goto(report.as_uri())
    case = page.locator(".case").first
    expect(case.locator(".finding")).to_contain_text(re.compile("PoG answers .* Under Relation"))
    expect(case.locator(".whole .panel .heading b")).to_have_text(["Relation"])
    case.locator("summary").click()
    expect(case.locator(".more .viewer .reply")).to_contain_text("PoG: ")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert 200 < case.bounding_box()["height"] < 1017 / 2


def test_every_panel_zooms_in_step_and_follows_the_theme(page, visit):
    visit(dataset="hard", instance="large", edges=40, operator="random")
    expect(page.locator(".viewer canvas")).to_have_count(5)

    def labels():
        return [panel["labels"] for viewer in page.locator(".viewer").all() for panel in viewer.evaluate(LABELS)]

    before = labels()
    page.get_by_role("button", name="Zoom in").last.click()
    assert [now[0]["size"] / was[0]["size"] for now, was in zip(labels(), before, strict=True)] == pytest.approx(
        [1.4] * 5
    )
    page.locator(".leads canvas").click(position={"x": 3, "y": 3})
    page.mouse.wheel(0, -100)
    page.wait_for_function("document.querySelector('.leads').viewer.panels[0].graph.view.zoom > 1.5")
    page.get_by_role("button", name="Show the whole graph").first.click()
    assert [now[0]["size"] for now in labels()] == pytest.approx([was[0]["size"] for was in before])

    page.emulate_media(color_scheme="dark")
    page.wait_for_function("document.querySelector('.leads').viewer.theme.ink === '#fafafa'")
    removed = {label["colour"] for label in labels()[0] if re.match(r"\d+\. ", label["text"])}
    assert removed
    assert all(sum(bytes.fromhex(colour[1:])) > 3 * 150 for colour in removed)


def test_one_control_chooses_the_system_and_nothing_else_changes_it(page, visit, results):
    view = choose_view(open_study(results, "atlas:dev"))

    def summary(*systems):
        return f"100 questions, mean δ {points(instances_behind(view, Focus(systems))['delta'].mean())}"

    visit(system=["ToG", "NSM"], instance="dev-0002")
    expect(page.locator(".instances .summary")).to_have_text(summary("ToG", "NSM"))
    order = "mean of 2 systems, over 3 draws for NSM and 1 for ToG. The answers shown are those of ToG."
    expect(page.locator(".instances .order")).to_contain_text(order)
    choose(page, "System", "PoG")
    expect(page.locator(".instances .summary")).to_have_text(summary("PoG"))
    page.get_by_text("Rank by the mean").click()
    expect(page.locator(".instances .summary")).to_have_text(summary(*view.under_test))
    page.get_by_test_id("stSidebar").get_by_text("0.1", exact=True).click()
    expect(page.locator(".leads .summary")).to_contain_text(["1 of 10 edges removed"])
    settled(page)
    for part in (".verdict .after", ".leads .summary", ".said.question >> nth=-1"):
        expect(page.locator(part)).to_contain_text("PoG")

    choose(page, "Data set", "hard")
    expect(page.locator(".verdict .after")).to_contain_text("oracle")


def test_a_long_list_keeps_its_place_marks_its_row_and_takes_keys(page, visit):
    visit(dataset="many")
    window, current = page.locator(".instances .window"), page.locator(".instances [aria-current]")
    expect(page.locator(".instances .place")).to_have_text("1 of 1,192")
    window.evaluate("list => list.scrollTop = 58000")
    page.wait_for_function("[...document.querySelectorAll('.instances .row')].some(row => row.at === 1002)")
    window.click(position={"x": 60, "y": 140})
    question = current.locator(".question").inner_text()
    expect(page.locator(".said.question").first).to_have_text(question)
    settled(page)
    assert window.evaluate("list => list.scrollTop") == 58000
    assert parse_qs(urlsplit(current.get_attribute("href")).query) == parameters(page)
    assert window.get_by_role("link").count() < 40

    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".instances .place")).to_have_text("1,004 of 1,192")
    expect(page.locator(".said.question").first).to_have_text(current.locator(".question").inner_text())
    page.go_back()
    expect(current.locator(".question")).to_have_text(question)
    assert window.evaluate("list => list.scrollTop") == 58000

    steps = page.evaluate("history.length")
    page.get_by_label("Search").first.fill("q7")
    page.keyboard.press("Enter")
    expect(page.locator(".instances .divider")).to_have_text("1 found outside this list")
    expect(current).to_contain_text("Outside the cohort")
    assert parameters(page)["instance"] == ["q7"]
    # The one new step has replaced the one that Back had left ahead.
    assert page.evaluate("history.length") == steps


def test_a_link_to_a_system_that_is_left_out_shows_that_system(page, visit):
    visit(dataset="many", system="broken", instance="q8", show="everything")
    expect(page.locator(".verdict b")).to_have_text(["failed", "failed"])
    expect(page.get_by_text(re.compile("broken gave no answer on .*the index is gone"))).to_be_in_viewport()
    visit(dataset="many", system="few")
    expect(page.locator(".instances .summary")).to_have_text("4 questions, mean δ 0.0")
    expect(page.get_by_text("The filters leave out few")).to_be_visible()


def test_a_link_to_what_the_file_lacks_shows_nothing_in_its_place(page, visit):
    visit(dataset="hard", instance="gone", system="nobody", by="hops", slice="9 hops")
    for words in ("no question “gone”", "no system “nobody”", "“9 hops”, which does not exist"):
        expect(page.get_by_text(words)).to_be_visible()
    expect(page.locator(".verdict, .instances .row")).to_have_count(0)
    page.get_by_role("button", name="Clear").click()
    page.locator(".instances").get_by_role("link", name=MARKUP).click()
    expect(page.locator(".said.question").first).to_have_text(MARKUP)
    expect(page.locator(".verdict .before b")).to_have_text(MARKUP)
    assert not page.evaluate("window.ran")


def test_the_primer_is_one_clear_row_that_a_filter_does_not_redraw(page, address):
    page.goto(address)
    expect(page.locator(".viewer canvas")).to_have_count(4)
    viewer = page.locator(".viewer")
    assert viewer.bounding_box()["height"] < 245
    assert_clear(viewer.evaluate(LABELS)[0])
    canvas = viewer.locator("canvas").first.element_handle()
    page.get_by_test_id("stSidebar").get_by_text("0.5", exact=True).click()
    expect(page.get_by_text("at α = 0.5").first).to_be_visible()
    settled(page)
    assert canvas.evaluate("canvas => canvas.isConnected")
