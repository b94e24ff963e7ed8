"""What the viewer is given to draw. Its geometry is tested in a browser."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.answers import Answer, Step, Trace
from missdiag_core.dashboard.primer import primer_data
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.labels import NODE_COLUMNS, RELATION_COLUMNS, short_names
from tests.support.data import DANUBE, row, write_rows
from tests.support.studies import sweep, view_of

TOWNS = [("Austria", f"r{n % 9}", f"town {n}") for n in range(3000)]


def swept_row(folder, **fields):
    sweep(db := folder / "r.duckdb", write_rows(folder / "d.jsonl", [row(**fields)]), ["hub"], context=0)
    return db


def test_nodes_keep_their_places_and_removals_their_order(tmp_path):
    more = [("Vienna", "on", "Danube"), ("Danube", "names", "Vienna"), ("Austria", "is", "Austria")]
    case = Case.of(view_of(swept_row(tmp_path, triples=[*DANUBE, *more])), "q1")
    data = Drawing(case).data(case.operators)
    assert len({json.dumps([(node["x"], node["y"]) for node in panel["nodes"]]) for panel in data["panels"]}) == 1
    for panel in data["panels"]:
        numbered = sorted((edge["removed"], edge["id"]) for edge in panel["edges"] if edge["removed"])
        assert tuple(edge for _, edge in numbered) == case.conditions[panel["operator"]].version.removed
        assert [edge["title"] for edge in panel["edges"]] == [" → ".join(edge) for edge in case.instance.edges]


def test_a_large_graph_opens_on_the_part_that_matters(tmp_path):
    case = Case.of(view_of(swept_row(tmp_path, triples=[*DANUBE, *TOWNS])), "q1")
    data = Drawing(case).data(case.operators)
    assert data["note"].startswith("Showing 14 of 3,007 edges")
    for panel in data["panels"]:
        assert {"◆ Vienna", "◆ Budapest", "★ Danube"} <= {node["label"] for node in panel["nodes"]}
        assert any(edge["removed"] for edge in panel["edges"])


@pytest.mark.parametrize("gold", [12, 60])
def test_an_excerpt_has_the_orphaned_gold_nodes_and_is_the_same_at_every_severity(tmp_path, gold):
    db = swept_row(tmp_path, triples=TOWNS[:300], sources=["Austria"], answers=[f"town {n}" for n in range(gold)])
    drawn = set()
    for severity in (0.1, 0.3, 0.5):
        case = Case.of(view_of(db, severity=severity), "q1")
        for panel in Drawing(case).data(case.operators)["panels"]:
            drawn.add(tuple(edge["id"] for edge in panel["edges"]))
            orphans = len(case.orphaned_gold(panel["operator"]))
            hidden = orphans - sum(node["answer"] and node["orphan"] for node in panel["nodes"])
            assert hidden < max(1, orphans)
            assert hidden == 0 if gold == 12 else not hidden or f"last edge ({hidden} not drawn)" in panel["summary"]
    assert len(drawn) == 1


def test_an_excerpt_has_what_the_system_read_or_says_how_much_it_lacks(tmp_path):
    case = Case.of(view_of(swept_row(tmp_path, triples=[*DANUBE, *TOWNS[:200]])), "q1")

    def panel_after_reading(edges):
        case.answers["hub", "complete"] = Answer([], Trace([Step("read", [], "", list(edges))]))
        (panel,) = Drawing(case, "hub").data(["complete"])["panels"]
        return {edge["id"] for edge in panel["edges"] if edge["read"]}, panel["summary"]

    assert panel_after_reading(range(100, 108))[0] == set(range(100, 108))
    marked, summary = panel_after_reading(range(100, 200))
    assert summary.endswith(f"hub read 100 edges ({100 - len(marked)} not drawn).")
    assert panel_after_reading(range(207)) == (set(), "207 edges, before any removal. hub read every edge.")


def test_inferred_edges_are_drawn_apart_and_a_recovered_one_stays_removed(tmp_path):
    case = Case.of(view_of(swept_row(tmp_path, triples=DANUBE)), "q1")
    gone = case.conditions["random"].version.removed[0]
    new = [("Austria", "<b>on</b>", "Danube"), ("Budapest", "twinned with", "Vienna")]
    case.answers["hub", "complete"] = Answer([], Trace(inferred=new[:1]))
    case.answers["hub", "random"] = Answer([], Trace(inferred=[*new, case.instance.edges[gone]]))
    complete, random, relation = Drawing(case, "hub").data(["complete", "random", "relation"])["panels"]
    assert complete["summary"] == "7 edges, before any removal. hub inferred 1 edge."
    assert random["summary"].endswith(" hub inferred 3 edges, 1 of them a removed one.")
    assert "inferred" not in relation["summary"]
    hidden = [[edge["hidden"] for edge in panel["inferred"]] for panel in (complete, random, relation)]
    assert hidden == [[False, True], [False, False], [True, True]]
    assert random["inferred"][0]["title"] == "Austria → <b>on</b> → Danube (inferred by a rule)"
    assert [(edge["id"], edge["removed"]) for edge in random["edges"] if edge["inferred"]] == [(gone, 1)]
    assert not Drawing(case).data(["random"])["panels"][0]["inferred"]

    edited = case.edited([gone])
    edited.answers["hub", WHAT_IF] = Answer([], Trace(inferred=[case.instance.edges[gone]]))
    (what_if,) = Drawing(edited, "hub").data([WHAT_IF])["panels"]
    assert what_if["summary"].endswith(" hub inferred 1 edge, a removed one.")
    assert what_if["inferred"] == relation["inferred"]


def test_an_excerpt_draws_a_few_inferred_edges_and_counts_them_all(tmp_path):
    case = Case.of(view_of(swept_row(tmp_path, triples=[*DANUBE, *TOWNS[:200]])), "q1")
    far = [(town, "in", "Austria") for _, _, town in TOWNS[100:200]]
    case.answers["hub", "complete"] = Answer(
        [], Trace(inferred=far + [("Vienna", f"s{n}", "Danube") for n in range(20)])
    )
    (panel,) = Drawing(case, "hub").data(["complete"])["panels"]
    assert len(panel["inferred"]) == 14
    assert panel["summary"].endswith("hub inferred 120 edges (106 not drawn).")


def test_a_short_name_keeps_what_tells_it_apart():
    relations = ["sport.team_roster.player", "sport.team_roster.from", "sport.team_coach.from", "e.g. this", "part of"]
    assert list(short_names(relations, RELATION_COLUMNS, paths=True).values()) == [
        "…player",
        "…team_roster.from",
        "…team_coach.from",
        "e.g. this",
        "part of",
    ]
    places = ("Aldmoor", "Brindle")
    for pattern in ("The annual general meeting of the river pilots' guild at {}", f"{'long ' * 9}{{}}{' tail' * 9}"):
        short = short_names(map(pattern.format, places), NODE_COLUMNS).values()
        assert all(place in name and len(name) <= NODE_COLUMNS for place, name in zip(places, short, strict=True))


@given(st.lists(st.lists(st.sampled_from(["a", "bb ", ".", "/", "://", "__", "東", " ", "x" * 30]), max_size=9)))
def test_different_names_never_get_one_short_name(parts):
    short = short_names(map("".join, parts), RELATION_COLUMNS, paths=True)
    assert len(set(short.values())) == len(short)
    assert all(0 < len(name) <= RELATION_COLUMNS + 5 for name in short.values())


def test_the_primer_is_a_small_graph_that_loses_edges_to_every_operator(swept, tmp_path):
    panels = primer_data(view_of(swept).study)["panels"]
    assert [panel["title"] for panel in panels] == ["Random", "Source-context", "Relation", "Answer-adjacent"]
    assert all(len(panel["edges"]) < 10 and any(edge["removed"] for edge in panel["edges"]) for panel in panels)
    assert primer_data(view_of(swept_row(tmp_path, triples=[*DANUBE, *TOWNS[:40]])).study) is None
