import json
import random
import re
from itertools import islice

import pytest
from typer.testing import CliRunner

from missdiag.cli import app
from missdiag_core.datasets.generated import credit_of
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.errors import MissDiagError
from missdiag_core.generation.benchmark import generate
from missdiag_core.generation.queries import Query
from missdiag_core.generation.wording import question_for


def asked(edges, labels=None, hops=1):
    """All the questions of a small graph, with their answers."""
    return {row["question"]: row["answers"] for row in generate(edges, labels or {}, hops, 0)}


def random_graph(nodes=40, edges=130):
    draw = random.Random(1)
    names = [f"N{number}n" for number in range(nodes)]
    return sorted({(draw.choice(names), draw.choice(["owns", "visits"]), draw.choice(names)) for _ in range(edges)})


@pytest.mark.parametrize(
    ("relation", "forward", "backward"),
    [
        ("WORKS_AT", "What does Ana work at?", "Who or what works at Ana?"),
        ("ACTED_IN", "Ana acted in what?", "Who or what acted in Ana?"),
        ("basedIn", "What is Ana based in?", "Who or what is based in Ana?"),
        ("directed_by", "Who or what was Ana directed by?", "Who or what was directed by Ana?"),
        ("people.person.place_of_birth", "What is the place of birth of Ana?", "Whose place of birth is Ana?"),
        ("has_genre", "What is the genre of Ana?", "Whose genre is Ana?"),
        ("parents", "Who are the parents of Ana?", "Whose parents include Ana?"),
        ("member of sports team", "Which sports team is Ana member of?", "Who or what is member of sports team Ana?"),
        ("P19", "What does Ana have the link “P19” to?", "Who or what has the link “P19” to Ana?"),
        ("sponsors", "What does Ana have the link “sponsors” to?", "Who or what has the link “sponsors” to Ana?"),
    ],
)
def test_a_relation_is_worded_in_both_directions(relation, forward, backward):
    assert [question_for(Query((((relation, way),),), ()), ["Ana"]) for way in (True, False)] == [forward, backward]


def test_no_relative_clause_can_swallow_the_other_branch():
    query = Query(((("country", False), ("spouse", True)), (("owns", False),)), (("father", True),))
    assert question_for(query, ["Peru", "X"]) == (
        "Y has the country Peru. Z is the spouse of Y and owns X. Who is the father of Z?"
    )


def answers_as_worded(question, edges):
    """Reads a question over `random_graph` back into constraints, and solves those by trying every node."""
    text = re.sub(r"Who or what does (\w+) (own|visit)\?", r"\1 \2s Q.", question)
    text = re.sub(r"[Aa]n entity that (\w+) (\w+)(\W)", lambda found: f"E {found[1]} {found[2]}{found[3]}", text)
    text = re.sub(r"(\w+) (\w+s) E (\w+s) (\w+)", r"\1 \2 E. E \3 \4", text.replace("Who or what ", "Q "))
    text = re.sub(r"E (\w+s) (\w+) (\w+s) (\w+)", r"E \1 \2. E \3 \4", text)
    text = re.sub(r"(\w+) (\w+s) (\w+) and ", r"\1 \2 \3. \1 ", text)
    sought = found[1] if (found := re.search(r"Q is (\w)\?", text)) else "Q"
    solutions = [{}]
    for head, relation, tail in re.findall(r"(\w+) (owns|visits) (\w+)", text):
        solutions = [
            bound | {head: edge[0], tail: edge[2]}
            for bound in solutions
            for edge in edges
            if edge[1] == relation
            and all(bound.get(end, end if len(end) > 1 else at) == at for end, at in ((head, edge[0]), (tail, edge[2])))
        ]
    return sorted({bound[sought] for bound in solutions})


def test_gold_answers_are_what_the_wording_asks_of_the_whole_graph_and_of_the_rows_own():
    edges = random_graph()
    rows = list(islice(generate(edges, {}, 2, 0), 120))
    assert {(row["shape"], row["query_hops"]) for row in rows} == {
        (shape, hops) for shape in ("chain", "intersection") for hops in (1, 2)
    }
    assert len({row["id"] for row in rows}) == 120
    for row in rows:
        assert answers_as_worded(row["question"], edges) == row["answers"], row["question"]
        assert answers_as_worded(row["question"], row["triples"]) == row["answers"]
        assert set(re.findall(r"N\d+n", row["question"])) == set(row["sources"])
        assert set(map(tuple, row["triples"])) <= set(edges)
    assert list(islice(generate(edges[::-1], {}, 2, 0), 30)) == rows[:30]
    assert list(islice(generate(edges, {}, 2, 1), 30)) != rows[:30]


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
    (children,) = (
        answers for text, answers in questions.items() if re.search("children of Ana|parents include Ana", text)
    )
    assert children == ["Bo", "Cy"]
    assert questions["Who is the spouse of Ana?"] == ["Di"]
    assert ["Halm", "Orva"] in questions.values()
    assert questions["What is the cause of Ana?"] == ["Love"]


def test_namesakes_hubs_and_names_that_give_the_answer_away_are_not_asked_about():
    edges = [("Q1", "country", "France"), ("Q2", "country", "USA"), ("Kuwait", "capital", "Kuwait City")]
    edges += [(f"Person {number}", "gender", "female") for number in range(6)]
    edges += [("_:b0", "colour", "red")]
    assert asked(edges, {"Q1": "Paris", "Q2": "PARIS"}, hops=2) == {
        f"What is the gender of Person {number}?": ["female"] for number in range(6)
    }


def test_a_description_becomes_a_sentence_with_the_answer_blanked():
    questions = asked(
        [
            ("ANA ROE", "Ana Roe works at Tessick. She joined in 2011.", "TESSICK"),
            ("CY MOSS", "A keen sailor.<SEP>Moss works at Tessick as a cook.", "TESSICK"),
            ("PORT AUTHORITY", "The Port Authority (PA) fined Tessick.", "TESSICK"),
            ("SEA RESCUE", "The SR once towed a ship for Tessick.", "TESSICK"),
            ("CY MOSS", "A long rivalry over engines.", "BO LIND"),
        ],
        hops=2,
    )
    assert questions["ANA ROE works at X. Who or what is X?"] == ["TESSICK"]
    assert questions["X works at TESSICK. Who or what is X?"] == ["ANA ROE", "CY MOSS"]
    assert questions["CY MOSS works at X as a cook. Y fined X. Who or what is Y?"] == ["PORT AUTHORITY"]
    assert questions["CY MOSS is linked to X by “A long rivalry over engines.” Who or what is X?"] == ["BO LIND"]
    assert ["SEA RESCUE"] not in questions.values()
    for question, answers in questions.items():
        assert not set(" ".join(answers).lower().split()) & set(re.findall(r"\w+", question.lower()))


def test_the_file_loads_alone_and_with_its_graph_even_past_a_hub(tmp_path, caplog):
    graph, out = tmp_path / "graph.tsv", tmp_path / "questions.jsonl"
    edges = [("Hub", f"P{number}", f"Leaf {number}") for number in range(110)]
    graph.write_text("".join("\t".join(edge) + "\n" for edge in [*edges, ("Paris (Q90)", "owns", "Hub")]))
    command = ["questions", "--kg", str(graph), "--out", str(out), "--hops", "1", "--count", "1000"]
    assert CliRunner().invoke(app, command).exit_code == 0
    written = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
    assert f"Wrote {len(written)} template-generated questions" in caplog.text
    assert "fewer than the 1,000 asked for" in caplog.text
    assert ["Paris"] in [row["sources"] for row in written]
    for protocol in (Protocol(), Protocol(kg=str(graph), hops=1)):
        assert [instance.hops for instance in load_dataset(str(out), protocol)] == [1] * len(written)
    assert credit_of(next(QuestionReader({}).rows([out]))) == "template-generated questions over the facts of graph.tsv"

    graph.write_text("Kuwait\tcapital\tKuwait City\n")
    for refused, message in ((command, "no question can be made"), ([*command, "--out", str(graph)], "is an input")):
        with pytest.raises(MissDiagError, match=message):
            CliRunner().invoke(app, refused, catch_exceptions=False)
    assert len(out.read_text(encoding="utf-8").splitlines()) == len(written)
