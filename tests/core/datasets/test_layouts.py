import json

import pytest

from missdiag_core.datasets.load import load_dataset, read_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.summary import summarise
from tests.support.data import row, write_rows

ASKED = "Who founded the operator of Orvale Ferry?"
TRIPLES = [["Orvale Ferry", "operator", "Tessick"], ["Tessick", "founder", "Mirela"]]


def only(path, **protocol):
    dataset = load_dataset(str(path), Protocol(context=0, **protocol))
    (instance,) = dataset
    return dataset.about["layout"], instance


def assert_is_the_ferry(instance):
    assert sorted(map(list, map(instance.triple, instance.edges))) == TRIPLES
    assert [instance.label(node) for node in (*instance.sources, *instance.answer_nodes)] == ["Orvale Ferry", "Mirela"]


@pytest.mark.parametrize(
    ("layout", "fields"),
    [
        ("generic", {"id": 1, "answers": ["Mirela"], "triples": TRIPLES}),
        ("generic, with paths", {"id": 1, "answers": "Mirela", "paths": [[*TRIPLES[0], *TRIPLES[1][1:]]]}),
        (
            "RoG",
            {"id": "W-1", "answer": ["Mirela"], "q_entity": ["Orvale Ferry"], "a_entity": ["Mirela"], "graph": TRIPLES},
        ),
        ("2Wiki", {"_id": "a1", "answer": "Mirela", "evidences": TRIPLES, "context": [["t", ["s"]]], "type": "bridge"}),
        (
            "KGQAGen",
            {
                "id": 1,
                "seed": "Q3",
                "sparql": "SELECT",
                "answer": ["Mirela"],
                "proof": [
                    ["Orvale Ferry (Q1)", "operator (P1)", "Tessick (Q2)"],
                    ["Tessick (Q2)", "founder (P2)", "Mirela (Q3)"],
                ],
            },
        ),
    ],
)
def test_layouts_are_recognised_by_content(tmp_path, layout, fields):
    seen, instance = only(write_rows(tmp_path / "data.txt", [{"question": ASKED} | fields]))
    assert seen.startswith(layout)
    assert_is_the_ferry(instance)
    assert set(instance.metadata) <= {"type"}


def test_columns_can_be_mapped(tmp_path):
    path = write_rows(tmp_path / "own.jsonl", [{"key": 1, "query": ASKED, "gold": "Mirela", "facts": TRIPLES}])
    assert_is_the_ferry(
        only(path, columns={"id": "key", "question": "query", "answers": "gold", "triples": "facts"})[1]
    )


@pytest.mark.parametrize("encode", [lambda number, _: number, lambda _, name: name, lambda _, name: {"text": name}])
def test_nsm_folders(tmp_path, encode):
    entities, relations = ["Orvale Ferry", "Tessick", "Mirela"], ["operator", "founder"]
    (tmp_path / "entities.txt").write_text("\n".join(entities))
    (tmp_path / "relations.txt").write_text("\n".join(relations))
    nodes = [encode(*each) for each in enumerate(entities)]
    tuples = [[nodes[n], encode(n, relations[n]), nodes[n + 1]] for n in range(2)]
    fields = {
        "entities": nodes[:1],
        "answers": [{"kb_id": "Mirela", "text": None}],
        "subgraph": {"entities": nodes, "tuples": tuples},
    }
    write_rows(tmp_path / "dev_simple.json", [{"id": 1, "question": ASKED} | fields])
    assert_is_the_ferry(only(tmp_path)[1])


def test_a_split_of_a_folder_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_rows(tmp_path / "test.jsonl", [{"id": 1, "question": ASKED, "answers": ["Mirela"], "triples": TRIPLES}])
    assert_is_the_ferry(only(f"~/../{tmp_path.name}:test")[1])


N_TRIPLES = """\
<urn:x:1> <urn:x:p> <urn:x:2> .
<urn:x:2> <urn:x:q> <urn:x:3> .
""" + "".join(
    f'<urn:x:{term}> <http://www.w3.org/2000/01/rdf-schema#label> "{label}"@en .\n'
    for term, label in zip("123pq", ["Orvale Ferry", "Tessick", "Mirela", "operator", "founder"], strict=True)
)


@pytest.mark.parametrize("graph", [*("\n".join(map(mark.join, TRIPLES)) for mark in "|\t,"), N_TRIPLES])
def test_metaqa_questions_over_one_graph(tmp_path, graph):
    (tmp_path / "kb.txt").write_text(graph)
    (tmp_path / "qa_dev.txt").write_text("who founded the operator of [Orvale Ferry]\tMirela\n")
    assert_is_the_ferry(only(tmp_path / "qa_dev.txt", kg=str(tmp_path / "kb.txt"), hops=2)[1])


def test_brackets_in_a_label(tmp_path):
    fields = {
        "id": 1,
        "question": "?",
        "answer": ["Mercury (planet)"],
        "proof": [["Mercury (planet) (Q308)", "orbits (P1)", "Sun (Q5)"]],
    }
    instance = only(write_rows(tmp_path / "k.jsonl", [fields]))[1]
    assert (instance.answer_nodes, instance.label("Q308")) == (("Q308",), "Mercury (planet)")


def test_the_limit_does_not_change_the_background(tmp_path):
    path = write_rows(tmp_path / "d.jsonl", [row(1), row(2, triples=[["Vienna", "has", "Prater"]])])
    first, whole = (next(iter(load_dataset(str(path), Protocol(limit=limit)))) for limit in (1, None))
    assert first == whole
    assert len(first.context) == 1


def test_validate_gives_advice_where_feasibility_is_low(tmp_path):
    text = summarise(read_dataset(str(write_rows(tmp_path / "d.jsonl", [row(question="Which?")])), Protocol()))
    assert "source_context    0 of 1" in text
    assert "Give each question `sources`" in text


def test_a_json_array_is_read_like_lines(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([row()], indent=2))
    assert only(tmp_path / "a.json")[1] == only(write_rows(tmp_path / "b.jsonl", [row()]))[1]


@pytest.mark.parametrize(("context", "common"), [(2, 2), (0, 0)])
def test_context_edges_make_a_star_around_the_answer_feasible(tmp_path, context, common):
    """Benchmark proofs often have this shape, in which every edge at a source also touches the answer."""
    star = [["Danube", "flows through", "Vienna"], ["Danube", "flows through", "Budapest"]]
    data = write_rows(tmp_path / "d.jsonl", [row(number, triples=star) for number in (1, 2)])
    background = write_rows(tmp_path / "other.jsonl", [row(3)])
    reading = read_dataset(str(data), Protocol(context=context, background=(str(background),)))
    assert f"(common)      {common} of 2" in summarise(reading)


def test_a_row_lends_its_edges_to_another_with_the_same_source_even_from_beyond_the_limit(tmp_path):
    rows = [row(n, sources=["Vienna"], triples=[["Vienna", "has", f"park {n}"]], answers=[f"park {n}"]) for n in (1, 2)]
    for limit in (1, 2):
        first = next(iter(load_dataset(str(write_rows(tmp_path / "q.jsonl", rows)), Protocol(limit=limit))))
        assert [first.edges[edge] for edge in first.context] == [("Vienna", "has", "park 2")]
