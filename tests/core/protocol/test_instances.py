import pytest

from missdiag_core.protocol.build import Background, build_instance
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.linking import Linker
from missdiag_core.protocol.neighbourhood import EDGES_PER_NODE, KnowledgeGraph
from tests.support.data import DANUBE, QUESTION, conditions_of, instance_of


@pytest.mark.parametrize(
    ("question", "labels", "linked"),
    [
        ("Who leads Guinea-Bissau?", ["Bissau", "Guinea", "Guinea-Bissau"], ["Guinea-Bissau"]),
        ("Is Bissau in Guinea-Bissau?", ["Bissau", "Guinea-Bissau"], ["Bissau", "Guinea-Bissau"]),
        ("where is SAO PAULO", ["São Paulo"], ["São Paulo"]),
        ("Who rules Romania?", ["Oman", "Roman"], []),
        ("Who designed C++?", ["C", "C++"], ["C++"]),
        ("What is new zealand's capital?", ["new_zealand", "?"], ["new_zealand"]),
    ],
)
def test_linking(question, labels, linked):
    assert list(Linker(labels, {}).sources(question, [])) == linked


def test_given_sources_are_used_even_without_an_edge():
    assert instance_of(sources=("austria", "Atlantis")).sources == ("Austria", "Atlantis")


def test_every_node_that_matches_a_gold_answer_is_aligned():
    labels = {"Q1": "Danube", "Q2": "danube", "Q3": "Danube Delta"}
    assert instance_of([("Q1", "r", "Q2"), ("Q2", "r", "Q3")], labels=labels).answer_nodes == ("Q1", "Q2")


def with_context(edges, limit, answers=("Danube",)):
    background = Background({"Vienna", "Budapest"})
    background.add(edges, {})
    return build_instance(
        Row(id="q", question=QUESTION, answers=answers, edges=tuple(DANUBE), labels={}), 0, limit, background
    )


def test_context_edges_take_turns_among_the_sources():
    instance = with_context(
        [(source, "has", f"{source} {n}") for source in ("Vienna", "Budapest") for n in range(5)], 2
    )
    assert sorted(instance.edges[edge][0] for edge in instance.context) == ["Budapest", "Vienna"]
    assert len(instance.edges) == 9


def test_context_never_brings_a_known_node_or_a_gold_answer():
    barred = [("Vienna", "near", "Austria"), ("Vienna", "near", "the_Wien"), ("Paris", "near", "Seine")]
    instance = with_context([*barred, ("Haydn", "died in", "Vienna")], 5, answers=("Danube", "The Wien"))
    assert [instance.edges[edge] for edge in instance.context] == [("Haydn", "died in", "Vienna")]
    assert not with_context([("Vienna", "has", "Prater")], 2, answers=("Vienna",)).context


def test_a_condition_id_changes_with_its_graph():
    def ids(instance):
        return [condition.id for condition in conditions_of(instance, [0.1, 0.3])]

    assert len(set(ids(instance_of()))) == 9
    assert not set(ids(instance_of())) & set(ids(instance_of(DANUBE[:-1])))


def test_a_neighbourhood_is_undirected_capped_and_blind_to_the_answers():
    edges = [("b", "r", "a"), ("b", "r", "c"), ("c", "r", "d"), *((f"x{n}", "likes", "b") for n in range(500))]
    graph = KnowledgeGraph(edges, {})
    near, same = (graph.support(Row(id="q", question="a?", answers=(gold,), edges=(), labels={}), 2) for gold in "cd")
    assert near.edges == same.edges
    assert {("b", "r", "a"), ("b", "r", "c")} <= set(near.edges)
    assert ("c", "r", "d") not in near.edges
    assert len(near.edges) == EDGES_PER_NODE
