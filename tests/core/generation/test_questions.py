import json
import random
import re
from itertools import islice

import networkx as nx
import pytest
from typer.testing import CliRunner

from missdiag.cli import app
from missdiag_core.datasets.generated import credit_of
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.errors import MissDiagError
from missdiag_core.generation import benchmark
from missdiag_core.generation.benchmark import generate
from missdiag_core.generation.labelled import LabelledWorld
from missdiag_core.generation.relations import read_relation
from missdiag_core.generation.wording import question_for
from missdiag_core.protocol.rdf_terms import FREEBASE


def asked(edges, labels=None, hops=1):
    """All the questions of a small graph, with their answers."""
    return {row["question"]: row["answers"] for row in generate(LabelledWorld(edges, labels or {}), hops, 0)}


def asked_by_command(graph, *options):
    out = graph.with_name("questions.jsonl")
    CliRunner().invoke(app, ["questions", "--kg", str(graph), "--out", str(out), *options], catch_exceptions=False)
    return {row["question"]: row["answers"] for row in map(json.loads, out.read_text(encoding="utf-8").splitlines())}


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    """These graphs are used up after a few walks."""
    monkeypatch.setattr(benchmark, "_PATIENCE", 5)


def random_graph(nodes=40, edges=130):
    draw = random.Random(1)
    names = [f"N{number}n" for number in range(nodes)]
    return sorted({(draw.choice(names), draw.choice(["owns", "visits"]), draw.choice(names)) for _ in range(edges)})


@pytest.mark.parametrize(
    ("relation", "forward", "backward"),
    [
        ("WORKS_AT", "Where does Ana work?", "Who works at Bo?"),
        ("ACTED_IN", "What did Ana act in?", "Who acted in Bo?"),
        ("STORES_DATA_IN", "What does Ana store data in?", "What stores data in Bo?"),
        ("basedIn", "Where is Ana based?", "Who or what is based in Bo?"),
        ("directed_by", "Who or what was Ana directed by?", "Who or what was directed by Bo?"),
        ("people.person.place_of_birth", "What is the place of birth of Ana?", "Who has Bo as their place of birth?"),
        ("has_genre", "What is the genre of Ana?", "Who or what has Bo as its genre?"),
        (
            "member of sports team",
            "Which sports team is Ana a member of?",
            "Who or what is a member of the sports team Bo?",
        ),
        ("need_medication", "Which medication does Ana need?", "Who or what needs the medication Bo?"),
        ("can_check_disease", "Which disease can Ana check?", "What can check the disease Bo?"),
        ("INCREASES_RISK_OF", "Who or what does Ana increase the risk of?", "Who or what increases the risk of Bo?"),
        ("location", "Where is Ana located?", "Who or what is located in Bo?"),
        ("upregulates", "What does Ana upregulate?", "What upregulates Bo?"),
        ("used_to_treat", "Who or what is Ana used to treat?", "Who or what is used to treat Bo?"),
    ],
)
def test_a_relation_is_worded_in_both_directions(relation, forward, backward):
    assert asked([("Ana", relation, "Bo")]) == {forward: ["Bo"], backward: ["Ana"]}


@pytest.mark.parametrize(
    "name", ["P19", "出生地", "cause", "drug_protein", "reads/writes", "joy,reflection", "motherof", "is"]
)
def test_an_unclear_name_is_not_read(name):
    assert read_relation(name) is None


def test_a_verb_agrees_with_a_plural_name():
    assert asked([("beta blockers", "REDUCES_RISK", "stroke"), ("stroke", "SUBTYPE_OF", "infarct")], hops=2).keys() >= {
        "What do beta blockers reduce the risk of?",
        "Beta blockers reduce the risk of a certain entity. Who or what is that entity a subtype of?",
    }


def test_no_relative_clause_can_swallow_the_other_branch():
    world = LabelledWorld([("a", "country", "b"), ("a", "spouse", "c"), ("c", "owns", "d"), ("c", "father", "e")], {})
    steps = [("country", False, "a"), ("spouse", True, "c"), ("owns", False, "c"), ("father", True, "e")]
    country, spouse, owns, father = (world.leg((name, way), [reached]) for name, way, reached in steps)
    assert question_for([("Peru", [country, spouse]), ("Halm", [owns])], [father]) == (
        "A certain person has Peru as their country. A second person owns Halm and is the spouse of that person. "
        "Who is the father of that second person?"
    )


def answers_as_worded(question, edges):
    """Reads a question over `random_graph` back into constraints, and solves those by trying every node."""
    text = question
    for pattern, plain in [
        (r"(?i)a certain entity|that entity|this entity|the same entity", "E"),
        (r"(?i)a second entity|that second entity", "F"),
        (r"Of the entities that (\w+ \w+),", r"\1 Q."),
        (r"(?:Who or what|which) does (\w+) (own|visit)( too)?\?", r"\1 \2s Q."),
        (r"Who or what |which ", "Q "),
        (r"(?:the|an) entity that (\w+s) (\w+)", r"E. E \1 \2"),
        (r"(?:the|an) entity that (\w+) (\w+s)", r"E. \1 \2 E"),
        (r"(\w+s) both (\w+) and ", r"\1 \2 and \1 "),
        (r"(\w+) (\w+s) (\w+) and ", r"\1 \2 \3. \1 "),
    ]:
        text = re.sub(pattern, plain, text)
    solutions = [{}]
    for head, relation, tail in re.findall(r"(\w+) (owns|visits) (\w+)", text):
        solutions = [
            bound | {head: edge[0], tail: edge[2]}
            for bound in solutions
            for edge in edges
            if edge[1] == relation
            and all(bound.get(end, end if len(end) > 1 else at) == at for end, at in ((head, edge[0]), (tail, edge[2])))
        ]
    return sorted({bound["Q"] for bound in solutions})


def test_gold_answers_are_what_the_wording_asks_of_the_whole_graph_and_of_the_rows_own():
    edges = random_graph()
    rows = list(islice(generate(LabelledWorld(edges, {}), 2, 0), 120))
    assert {(row["shape"], row["query_hops"]) for row in rows} == {
        (shape, hops) for shape in ("chain", "intersection") for hops in (1, 2)
    }
    assert len({row["id"] for row in rows}) == 120
    for row in rows:
        assert answers_as_worded(row["question"], edges) == row["answers"], row["question"]
        assert answers_as_worded(row["question"], row["triples"]) == row["answers"]
        assert set(re.findall(r"N\d+n", row["question"])) == set(row["sources"])
        assert set(map(tuple, row["triples"])) <= set(edges)
    assert list(islice(generate(LabelledWorld(edges[::-1], {}), 2, 0), 30)) == rows[:30]
    assert list(islice(generate(LabelledWorld(edges, {}), 2, 1), 30)) != rows[:30]


def test_relations_that_say_the_same_share_their_answers():
    questions = asked(
        [
            ("Ana", "children", "Bo"),
            ("Cy", "parents", "Ana"),
            ("Di", "spouse", "Ana"),
            ("Ana", "owns", "Halm"),
            ("Orva", "OWNED_BY", "Ana"),
            ("Ana", "causes", "Envy"),
            ("Ana", "has cause", "Love"),
        ]
    )
    (children,) = (answers for text, answers in questions.items() if re.search("child of Ana|Ana as a parent", text))
    assert children == ["Bo", "Cy"]
    assert questions["Who is the spouse of Ana?"] == ["Di"]
    assert ["Halm", "Orva"] in questions.values()
    assert questions["What is the cause of Ana?"] == ["Love"]


@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (["employs", "employee"], ["employed_by", "employer", "works_for"]),
        (["treated_by", "treatment"], ["treats"]),
        ([], ["BORN_IN", "place_of_birth"]),
        (["director", "directed_by"], ["directed"]),
        (["cousin_of"], ["cousin_of"]),
        (["near"], ["next_to"]),
        (["spouse"], ["married_to"]),
    ],
)
def test_synonyms_and_converses_share_their_answers(forward, backward):
    names = iter(["Ana", "Bo", "Cy", "Dara", "Eli"])
    edges = [("Hub", each, next(names)) for each in forward] + [(next(names), each, "Hub") for each in backward]
    found = [row["answers"] for row in generate(LabelledWorld(edges, {}), 1, 0) if row["sources"] == ["Hub"]]
    assert [len(answers) for answers in found] == [len(edges)]


def test_no_question_names_a_nameless_freebase_node():
    ada, marriage, spouse = (f"{FREEBASE}{name}" for name in ("m.0a", "m.0w1", "people.marriage.spouse"))
    world = LabelledWorld([(marriage, spouse, ada)], {ada: "Ada", marriage: "m.0w1", spouse: "people.marriage.spouse"})
    assert list(generate(world, 1, 0, is_rdf=True)) == []


def test_namesakes_hubs_and_names_that_give_the_answer_away_are_not_asked_about():
    edges = [("Q1", "country", "France"), ("Q2", "country", "USA"), ("Kuwait", "capital", "Kuwait City")]
    edges += [(f"Person {number}", "gender", "female") for number in range(6)]
    edges += [("_:b0", "colour", "red")]
    assert asked(edges, {"Q1": "Paris", "Q2": "PARIS"}, hops=2) == {
        f"What is the gender of Person {number}?": ["female"] for number in range(6)
    }


def test_a_description_becomes_a_question_unless_another_neighbour_may_fit_it():
    questions = asked(
        [
            ("ANA ROE", "Ana Roe works at Tessick. She joined in 2011.", "TESSICK"),
            ("CY MOSS", "A keen sailor.; Moss works at Tessick as a cook, showing his skill.", "TESSICK"),
            ("PORT AUTHORITY", "The Port Authority (PA) fined Tessick.", "TESSICK"),
            ("SEA RESCUE", "The SR once towed a ship for Tessick.", "TESSICK"),
            ("CY MOSS", "A long rivalry over engines.", "BO LIND"),
            ("DI FALK", "Di Falk repairs engines for Borvik.", "BORVIK"),
            ("ED HOL", "The engines of Borvik are repaired by Ed Hol.", "BORVIK"),
        ],
        hops=2,
    )
    assert questions["Where does ANA ROE work?"] == ["TESSICK"]
    assert questions["Who or what works at TESSICK?"] == ["ANA ROE", "CY MOSS"]
    assert questions["CY MOSS works at a certain entity. Who or what fined that entity?"] == ["PORT AUTHORITY"]
    assert questions["Who or what does DI FALK repair engines for?"] == ["BORVIK"]
    assert {"SEA RESCUE", "BO LIND", "DI FALK"}.isdisjoint(name for answers in questions.values() for name in answers)
    for question, answers in questions.items():
        assert not set(" ".join(answers).lower().split()) & set(re.findall(r"\w+", question.lower()))


def test_undirected_edges_give_whole_answers_and_descriptions_give_the_words(tmp_path, caplog):
    graph, path = nx.Graph(), tmp_path / "graph.graphml"
    graph.add_edge("Ilo", "Runa", keywords="kinship, trust", description="Ilo and Runa are cousins.")
    graph.add_edge("Runa", "Oda", keywords="trust,kinship", description="Oda confides in Runa.")
    graph.add_edge("Oda", "Skiff", keywords="boats", description="Oda built the Skiff.")
    nx.set_node_attributes(graph, {"Ilo": "person", "Runa": "person", "Oda": "PERSON", "Skiff": "boat"}, "entity_type")
    nx.write_graphml(graph, path)
    assert asked_by_command(path, "--hops", "1") == {
        "Who is connected to Runa through kinship and trust?": ["Ilo", "Oda"],
        "Who does Oda confide in?": ["Runa"],
        "Who built the Skiff?": ["Oda"],
        "Which boat did Oda build?": ["Skiff"],
    }
    graph = nx.path_graph(["Ilo", "Runa", "Oda"])
    nx.set_edge_attributes(graph, "sails with", "relation")
    graph.add_edge("Ansa", "Oda", relation="lives in")
    nx.write_graphml(graph, path)
    questions = asked_by_command(path, "--hops", "1")
    assert questions["Who or what sails with Runa?"] == ["Ilo", "Oda"] and "live" not in "".join(questions)
    assert "Left out 1 relation with no clear wording or direction: 'lives in'" in caplog.text


def test_a_wording_file_is_drafted_and_then_obeyed(tmp_path, caplog):
    graph, wording = tmp_path / "graph.tsv", tmp_path / "wording.toml"
    graph.write_text(
        'Ilo\tWORKS_AT\tHalm\nOda\tP108\tHalm\nOda\t出生地\tAnsa\nIlo\ta.b "c"\tRuna\nIlo\tage\t41\n', "utf-8"
    )
    options = ("--hops", "1", "--wording", str(wording))
    default = asked_by_command(graph, "--hops", "1")
    assert default["Who works at Halm?"] == ["Ilo"] and "Left out 3 relations" in caplog.text
    assert asked_by_command(graph, *options) == asked_by_command(graph, *options) == default
    entries = wording.read_text(encoding="utf-8")
    for drafted, mine in [
        ('"P108" = ""', '"P108" = "{head} works at {tail}."'),
        ('"出生地" = ""', '"出生地" = "{head}的出生地是哪里？"'),
        ('c\\"" = ""', 'c\\"" = ["{head} rows against {tail}", "{tail} rows against {head}"]'),
        ('"age" = "{tail} is the age of {head}"', 'age = ""\nagee = ""'),
    ]:
        assert drafted in entries
        entries = entries.replace(drafted, mine)
    wording.write_text(entries, encoding="utf-8")
    assert asked_by_command(graph, *options) == {
        "Who works at Halm?": ["Ilo", "Oda"],
        "Where does Ilo work?": ["Halm"],
        "Where does Oda work?": ["Halm"],
        "Oda的出生地是哪里？": ["Ansa"],
        "Who or what rows against Ilo?": ["Runa"],
        "Who rows against Runa?": ["Ilo"],
    }
    assert "the graph lacks 1 relation of this file" in caplog.text
    for entry, message in (('age = "{head} is old"', "once each"), ("a.b = 1", "needs quotes"), ("age =", "line 1")):
        wording.write_text(entry + "\n")
        with pytest.raises(MissDiagError, match=message):
            asked_by_command(graph, *options)


def test_no_question_on_rdf_passes_through_a_literal_or_asks_about_owl(tmp_path):
    (graph := tmp_path / "graph.ttl").write_text(
        "@prefix : <http://x.test/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .\n"
        ':Ilo a owl:NamedIndividual ; :nickname "Gull" . :Skiff :name_plate "Gull" .'
    )
    assert sorted(asked_by_command(graph).values()) == [["Gull"], ["Gull"], ["Ilo"], ["Skiff"]]


def test_the_file_loads_alone_and_with_its_graph_even_past_a_hub(tmp_path, caplog, monkeypatch):
    monkeypatch.undo()
    graph, out = tmp_path / "graph.tsv", tmp_path / "questions.jsonl"
    edges = [("Hub", f"P{number}", f"Leaf {number}") for number in range(110)]
    graph.write_text("".join("\t".join(edge) + "\n" for edge in [*edges, ("Paris (Q90)", "P127", "Hub")]))
    command = ["questions", "--kg", str(graph), "--out", str(out), "--hops", "1", "--count", "1000"]
    assert CliRunner().invoke(app, command).exit_code == 0
    written = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
    assert f"Wrote {len(written)} template-generated questions" in caplog.text
    assert "fewer than the 1,000 asked for" in caplog.text and "so these quote the graph's own words" in caplog.text
    assert ["Paris"] in [row["sources"] for row in written]
    for protocol in (Protocol(), Protocol(kg=str(graph), hops=1)):
        assert [instance.hops for instance in load_dataset(str(out), protocol)] == [1] * len(written)
    assert credit_of(next(QuestionReader({}).rows([out]))) == "template-generated questions over the facts of graph.tsv"

    graph.write_text("Kuwait\tcapital\tKuwait City\n")
    for refused, message in ((command, "no question can be made"), ([*command, "--out", str(graph)], "is an input")):
        with pytest.raises(MissDiagError, match=message):
            CliRunner().invoke(app, refused, catch_exceptions=False)
    assert len(out.read_text(encoding="utf-8").splitlines()) == len(written)
