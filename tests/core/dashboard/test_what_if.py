"""Culprits, edge effects and edits as Instance and the report tell them, from really explained runs."""

import math
import re
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streamlit.testing.v1 import AppTest

from missdiag_core.answers import Answer, Trace
from missdiag_core.dashboard.live_command import live_command
from missdiag_core.dashboard.traces import trace_html
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Orders
from missdiag_core.live.worker import WORKERS, Worker
from missdiag_core.report.pins import QUESTION, LiveAnswer, Pin, editing_story, story_path
from missdiag_core.report.question import describe_pin, pin_parameters, pinned_question
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.edits import edit_parameters, read_edit
from missdiag_core.viewer.sentences import on_culprits, on_effects
from missdiag_core.viewer.tables import edit_table, effect_table
from precompute.sweep.run import Sweep
from precompute.systems.registry import SystemSpec
from tests.support.data import DANUBE, REPOSITORY, instance_of, row, write_rows
from tests.support.processes import wait_for
from tests.support.studies import HOSTILE, view_of

VIENNA, BUDAPEST = DANUBE[:2]
TOWNS = [("Austria", "has", f"town {n}") for n in range(120)]
LARGE = [*DANUBE, *TOWNS]
TARGETED = "answer_adjacent"


def needs_one(triples):
    if BUDAPEST not in triples and len(triples) == len(DANUBE) - 1:
        raise RuntimeError("the index is gone")
    return ["Danube"] if VIENNA in triples else [HOSTILE]


def retrieving(triples):
    found = [triples.index(edge) for edge in (BUDAPEST, VIENNA) if edge in triples]
    return Answer(["Danube"], Trace(retrieved=found, notes=HOSTILE))


# By question: its graph, and how the system answers it. One system for all, since each costs a sweep.
SCRIPTS = {
    "one": (DANUBE, needs_one),
    "one of many": (LARGE, needs_one),
    "either": (DANUBE, lambda triples: ["Danube"] if {VIENNA, BUDAPEST} & {*triples} else "I don't know."),
    "most": (LARGE, lambda triples: ["Danube"] * (len(triples) > 70)),
    "brittle": (LARGE, lambda triples: ["Danube"] if {*TOWNS[60:]} <= {*triples} else ["Rhine"]),
    "distracted": (DANUBE, lambda triples: ["Danube", *["Po", "Elbe"] * (DANUBE[6] in triples)] * (VIENNA in triples)),
    "retrieving": (DANUBE, retrieving),
}


def scripted(question, sources, triples):
    return SCRIPTS[question][1](triples)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """By question. The system `scripted` is explained, and its twin `plain` is not."""
    folder, sources = tmp_path_factory.mktemp("explained"), ["Vienna", "Budapest"]
    rows = [row(id=name, question=name, triples=graph, sources=sources) for name, (graph, _) in SCRIPTS.items()]
    dataset = load_dataset(str(write_rows(folder / "d.jsonl", rows)), Protocol(context=0, severities=(0.5,)))
    for name in ("scripted", "plain"):
        specs, scorer = [SystemSpec(name, "python", "f", target=scripted)], Scorer(["exact_f1", "hits_at_1"])
        Sweep(dataset, specs, scorer, quiet=True, explain=name == "scripted", explain_budget=40).run(
            folder / "r.duckdb"
        )
    view = view_of(folder / "r.duckdb")
    return {name: Case.of(view, name) for name in SCRIPTS}


def test_the_sentence_says_what_was_tested_and_no_more(cases):
    assert on_culprits(cases["one of many"], "scripted", TARGETED) == (
        "Removing <i>Danube → flows through → Vienna</i> alone is enough: the answer becomes "
        "&lt;b&gt;x&lt;/b&gt; __a__b $x$ &lt;/script&gt;."
    )
    several = on_culprits(cases["either"], "scripted", TARGETED).striptags()
    assert all(" → ".join(edge) in several for edge in (VIENNA, BUDAPEST))
    assert "together is enough: the system then declines to answer. With any one of them left in" in several
    unsettled = on_culprits(cases["most"], "scripted", "random")
    assert re.match(r"Removing \d\d edges together is enough: the system then gives no answer. Fewer", unsettled)
    assert on_culprits(cases["brittle"], "scripted", "random").endswith("so the loss is brittle.")
    assert "brittle" not in several
    assert "--explain" in on_culprits(cases["one"], "plain", TARGETED)
    assert not on_culprits(cases["retrieving"], "scripted", TARGETED)

    other = Case.of(replace(cases["either"].view, metric="hits_at_1"), "either")
    for sentence in (on_culprits(other, "scripted", TARGETED), on_effects(other, "scripted")):
        assert sentence.endswith("This was tested under exact F1, and need not hold under Hits@1.")


@pytest.mark.parametrize(("name", "operator"), [("one of many", TARGETED), ("brittle", "random"), ("most", "random")])
def test_culprits_come_first_stand_out_and_are_drawn_however_large_the_graph(cases, name, operator):
    case = cases[name]
    culprits, table = case.culprits("scripted", operator), edit_table(case, operator, "scripted")
    assert set(table.index[: len(culprits.edges)]) == set(culprits.edges)
    assert set(table["culprit"]) - {""} == {"yes" if culprits.verified else "perhaps"}
    (panel,) = Drawing(case, "scripted").data([operator])["panels"]
    if name == "most":
        assert re.search(r"\d+ culprits \(\d+ not drawn\)", panel["summary"])
        (panel,) = Drawing(case, "scripted", also=culprits.edges).data([operator])["panels"]
    assert {edge["id"] for edge in panel["edges"] if edge["culprit"]} == set(culprits.edges)


def test_a_loss_a_gain_no_effect_and_untested_are_four_things(cases):
    def weights(case):
        (panel,) = Drawing(case, "scripted").data(["complete"], weighted=True)["panels"]
        return {case.instance.edges[edge["id"]]: edge["weight"] for edge in panel["edges"] if edge["weight"]}

    assert weights(cases["distracted"]) == {VIENNA: "▼50", DANUBE[6]: "▲50"}
    assert "1 of 7 edges lowers the score" in on_effects(cases["distracted"], "scripted")
    case = cases["one"]
    assert weights(case) == {VIENNA: "▼100", BUDAPEST: "?"}
    assert on_effects(case, "scripted").endswith("1 edge went untested.")
    table = effect_table(case.instance, case.explanation("scripted"))
    assert list(table["removal"]) == ["hurts", *["no effect"] * 5, "untested"]
    assert math.isnan(table.at[case.instance.edges.index(BUDAPEST), "delta"])
    assert set(effect_table(case.instance, case.explanation("plain"))["removal"]) == {"untested"}


def test_a_stored_graph_answers_an_edit_and_no_edit_moves_a_node(cases):
    case, large = cases["one"], cases["brittle"]
    removals = [[case.instance.edges.index(edge)] for edge in (VIENNA, BUDAPEST)]
    removals += [range(7), case.conditions["random"].version.removed]
    cut, failed, unknown, condition = case.stored_results("scripted", removals)
    assert case.edited(removals[0], "scripted", cut).delta("scripted", WHAT_IF) == 100
    assert "the index is gone" in failed.answer.error
    assert unknown is None
    assert condition.answer == case.answers["scripted", "random"]

    def places(case, name):
        return [(node["label"], node["x"], node["y"]) for node in Drawing(case).data([name])["panels"][0]["nodes"]]

    assert places(large.edited(range(100)), WHAT_IF) == places(large, "complete")


def test_a_case_has_the_scores_of_its_own_draw(cases):
    view = cases["one"].view
    assert [case.delta("scripted", TARGETED) for case in cases.values()] == list(view.delta[0, :, -1])
    later = Case.of(view, "one", draw=1)
    assert (list(later.conditions), later.score("scripted", "complete")) == (["complete"], 100)
    assert later.culprits("scripted", TARGETED) is None


def test_what_a_system_retrieved_is_marked_and_its_notes_stay_text(cases):
    case = cases["retrieving"]
    data = Drawing(case, "plain").data(["complete", TARGETED])
    before, after = ({case.instance.edges[each["id"]] for each in p["edges"] if each["read"]} for p in data["panels"])
    assert (data["retrieves"], before, after) == (True, {VIENNA, BUDAPEST}, set())
    assert data["panels"][1]["summary"].endswith("plain retrieved 0 edges.")
    html = trace_html(case, "plain", "complete")
    assert html.index("Budapest") < html.index("Vienna") < html.index("&lt;b&gt;x&lt;/b&gt;")


WIDE = instance_of([("a", "r", f"b{n}") for n in range(3000)])


@settings(max_examples=25)
@given(st.sets(st.integers(0, 2999)) | st.integers(2, 9).map(lambda step: set(range(0, 3000, step))))
def test_an_edit_survives_the_address_and_keeps_it_short(removed):
    written = edit_parameters(case := Case(None, WIDE, {}, {}), removed)
    assert read_edit(case, [written["cut"]], written["cut_of"]) == removed
    assert len(written["cut"]) <= 501


def test_an_edit_that_does_not_fit_is_refused():
    case = Case(None, instance_of(), {}, {})
    assert read_edit(case, ["3", "0,5-6"]) == {0, 3, 5, 6}
    assert read_edit(case, [""]) is None
    for text in ("x", "-1", "4-2", "1..2", "~!", "~é", "9" * 5000):
        with pytest.raises(MissDiagError, match="cannot be read"):
            read_edit(case, [text])
    with pytest.raises(MissDiagError, match="cuts edge 999999999, but this graph has 7 edges"):
        read_edit(case, ["0-999999999"])
    with pytest.raises(MissDiagError, match="another graph"):
        read_edit(case, ["1"], edit_parameters(Case(None, WIDE, {}, {}), [1])["cut_of"])


def live_pin(case, identity, **options):
    pin = Pin.of(QUESTION, case.view, instance="one", operator="random", **options)
    pin.live = LiveAnswer(identity=identity, answers=["Sava"], text=None, reading=None, scores={"exact_f1": 0})
    return pin


def test_a_pin_keeps_a_live_answer_only_while_the_system_is_the_same(cases):
    case = cases["one"]

    def part(identity, **options):
        return pinned_question(case.view, live_pin(case, identity, **options))

    edit, identity = edit_parameters(case, range(6)), case.identity_of("plain")
    assert "plain: Sava (exact F1 0.0)" in part(identity, system="plain", **edit)["viewers"][0]
    assert "Sava" not in str(part("another", system="plain", **edit))
    assert "made on another graph" in part(identity, system="plain", cut="1", cut_of="stale")["problem"]
    assert len(part(identity, system="plain")["viewers"]) == 1
    # A pin that names no system gets the single cuts of all that were explained.
    assert "scripted: Danube (exact F1 100.0)" in part(identity)["viewers"][1]

    edits = [{}, {"graph": "effects"}, *(edit_parameters(case, edges) for edges in (range(6), range(1, 7)))]
    pins = [live_pin(case, identity, system=name, **each) for name in ("plain", "scripted") for each in edits]
    assert len({describe_pin(case.view, pin) for pin in pins}) == len(pins)
    assert pin_parameters(pins[0])["draw"] == 0


def test_a_pinned_answer_is_shown_again_with_no_live_system(cases, visit):
    case, edit = cases["one"], edit_parameters(cases["one"], range(6))
    with editing_story(db := case.view.study.reader.path) as story:
        story.add(live_pin(case, case.identity_of("plain"), system="plain", **edit))
    app = visit(db, "instance", system="plain", instance="one", cut="0-5")
    story_path(db).unlink()
    shown = " ".join(each.proto.body for each in app.get("html"))
    assert ">Sava</b>" in shown
    assert "kept by a pin" in shown


def test_the_command_that_would_give_a_live_system_names_it(cases, monkeypatch):
    study = cases["one"].view.study
    assert live_command(study, "plain").endswith("r.duckdb --live plain=python:FILE.py:f")
    settings = [{"kind": "file", "wrappers": [{"kind": "grounded"}]}] * len(study.systems)
    monkeypatch.setattr(study, "systems", study.systems.assign(kind="grounded", settings=settings))
    assert live_command(study, "plain") is None
    assert on_culprits(cases["one"], "plain", TARGETED).endswith("A prediction file has no answers for other graphs.")


def test_the_page_outlasts_a_worker_that_dies_and_says_so(cases, monkeypatch):
    worker = Worker([sys.executable, "-S", "-c", "raise SystemExit(3)"], Orders(["plain"], {}, {}, "", "", 9))
    wait_for(lambda: not worker.loading)
    monkeypatch.setitem(WORKERS, "plain", worker)
    monkeypatch.setenv("MISSDIAG_DB", str(cases["one"].view.study.reader.path))
    app = AppTest.from_file(str(REPOSITORY / "app.py"), default_timeout=120).run().switch_page("pages/instance.py")
    app.query_params.update(system="plain", instance="one", cut="0-5")
    wait_for(lambda: app.run().exception or "Ask again" in [button.label for button in app.button])
    assert not app.exception
    assert any("Its worker ended with status 3" in each.proto.body for each in app.get("html"))
