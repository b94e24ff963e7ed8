"""The shapes in which benchmarks are published. All rows are our own."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import missdiag
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from tests.support.data import DANUBE, REPOSITORY, row, write_rows

ASKED = "Where does the great river end?"
"""It names no node, so a source can only come from the row."""
SECRET = "GOLD-QUERY"
GRAPH = [("m.0d", "mouth", "Black Sea"), ("m.0d", "flows through", "Vienna"), ("Vienna", "capital of", "Austria")]
SEA = "http://dbpedia.org/resource/Black_Sea"


def bindings(*values, kind="literal"):
    return [{"head": {"vars": ["x"]}, "results": {"bindings": [{"x": {"type": kind, "value": v}} for v in values]}}]


def in_languages(**texts):
    return [{"language": language, "string": text} for language, text in texts.items()]


PUBLISHED = {
    "GrailQA": {
        "qid": 21,
        "question": ASKED,
        "answer": [{"answer_type": "Entity", "answer_argument": "m.0b", "entity_name": "Black Sea"}],
        "graph_query": {"nodes": [{"node_type": "class", "id": "Austria"}, {"node_type": "entity", "id": "m.0d"}]},
        "sparql_query": SECRET,
        "s_expression": SECRET,
    },
    "WebQSP": {
        "QuestionId": "T-1",
        "RawQuestion": ASKED,
        "Parses": [
            {"Sparql": SECRET, "TopicEntityMid": None, "Answers": []},
            {"TopicEntityMid": "m.0d", "Answers": [{"AnswerArgument": "m.0b", "EntityName": "Black Sea"}]},
        ],
    },
    "CWQ": {
        "ID": "T-1_a",
        "question": ASKED,
        "compositionality_type": "composition",
        "answers": [{"answer": "Euxine", "answer_id": "m.0b", "aliases": ["Black Sea"]}],
        "composition_answer": SECRET,
        "sparql": f"ns:m.0d ns:mouth ?x . ?x ns:type ns:m.0absent {SECRET}",
    },
    "ToG": {"question": ASKED, "answer": {"Q166": "Black Sea"}, "topic_entity": {"m.0d": "Danube"}, "sparql": SECRET},
    "ToG, with ids for two graphs": {
        "question": ASKED,
        "answers": ["Black Sea"],
        "qid_topic_entity": {"m.0d": "Danube"},
        "topic_entity": {"Q1653": "Vienna"},
        "relation": SECRET,
    },
    "ToG, slot filling": {"input": ASKED, "answer": "Pontus", "alias": ["Black Sea"], "topic_entity": {"m.0d": "D"}},
    "QALD": {
        "id": 1,
        "question": in_languages(de="Wo?", en=ASKED),
        "answers": bindings(SEA, kind="uri"),
        "query": {"sparql": f"PREFIX r: <http://x.example/resource/> SELECT ?x {{ ?x ^r:mouth r:m.0d. }} # {SECRET}"},
    },
    "Mintaka": {
        "id": "a1",
        "question": ASKED,
        "questionEntity": [
            {"name": "m.0d", "entityType": "entity", "label": "Danube"},
            {"name": "1999", "entityType": "date"},
        ],
        "answer": {"answer": [{"name": "Q166", "label": {"de": None, "en": "Black Sea"}}], "mention": "Austria"},
    },
    "KQA Pro": {
        "question": ASKED,
        "sparql": SECRET,
        "program": [{"function": "Find", "inputs": ["m.0d"]}, {"function": "Relate", "inputs": ["Vienna"]}],
        "choices": ["Black Sea", "Austria"],
        "answer": "Black Sea",
    },
}


@pytest.fixture
def read(tmp_path):
    """The questions of a text, or of a value saved as JSON, over `GRAPH`."""
    (graph := tmp_path / "graph.tsv").write_text("".join("\t".join(edge) + "\n" for edge in GRAPH))

    def questions(content, **options):
        path = tmp_path / "questions"
        if callable(content):
            content(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return load_dataset(str(path), Protocol(kg=str(graph), hops=1, context=0, **options))

    return questions


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_benchmark_is_read_as_published_and_its_gold_query_goes_nowhere(read, name):
    dataset = read({"Version": "1", "Questions": [PUBLISHED[name]]})
    (instance,) = dataset
    assert dataset.about["layout"].startswith(name.partition(",")[0])
    assert (instance.question, instance.sources, instance.answer_nodes) == (ASKED, ("m.0d",), ("Black Sea",))
    assert len(instance.gold) == 1
    assert SECRET not in repr(instance) + json.dumps(list(dataset.rows(audit=True)))
    frame = pd.DataFrame([PUBLISHED[name]])
    assert list(read(frame.to_parquet)) == list(read(frame.to_csv)) == [instance]


@pytest.mark.parametrize(
    ("answers", "gold"),
    [
        ([{"answer_argument": "m.0b", "entity_name": "Sea"}, {"answer_argument": "4"}], [["Sea", "m.0b"], ["4"]]),
        ([{"id": 12, "name": "Sea", "label": "Place"}], [["Sea"]]),
        ({"Q1": "Sea", "two words": "two words", "Q2": None}, [["Sea", "Q1"], ["two words"]]),
        (
            {"answer": ["A", "B"], "answer_id": ["m.1", "m.2"], "aliases": [["a1"], []]},
            [["A", "m.1", "a1"], ["B", "m.2"]],
        ),
        ([["Sea", "Pontus"], ["Lake"]], [["Sea", "Pontus"], ["Lake"]]),
        ({"de": "Meer", "en-GB": "Sea"}, [["Sea"]]),
        (bindings("http://x.example/resource/AC/DC", kind="uri"), [["http://x.example/resource/AC/DC", "AC/DC"]]),
        ([{"head": {}, "results": {}, "boolean": False}], [["no", "false"]]),
        (
            {"head": {"vars": ["b", "a"]}, "results": {"bindings": [{"a": {"value": "1"}, "b": {"value": "2"}}]}},
            [["2"]],
        ),
    ],
)
def test_answers_that_are_more_than_names(read, answers, gold):
    (instance,) = read([{"id": 1, "question": ASKED, "answers": answers}])
    assert list(map(instance.gold.names_of, range(len(instance.gold)))) == gold


def test_answers_that_are_not_where_answers_usually_are(read):
    mintaka = PUBLISHED["Mintaka"]
    rows = [
        {"utterance": ASKED, "targetValue": r'(list (description "A \"B\" (c)") (description Vienna))'},
        {"ex_id": "1", "sentence": ASKED, "label": "true", "topic_entity": {}, "explanation": SECRET},
        mintaka | {"complexityType": "count", "answer": mintaka["answer"] | {"answerNum": 0}},
        mintaka | {"answer": {"answer": None, "mention": "Eastwards"}},
        mintaka | {"answer": {"answer": [False], "mention": "Nope"}},
    ]
    instances = [next(iter(read([each]))) for each in rows]
    assert [each.answers for each in instances] == [('A "B" (c)', "Vienna"), ("yes",), ("0",), ("Eastwards",), ("no",)]
    assert not instances[0].metadata and not instances[1].metadata


def test_a_dot_reaches_into_a_field(read):
    rows = [{"id": 1, "question": in_languages(de="Wo?", fr="Où ?"), "answer": [{"city": "Vienna", "rank": 1}]}]
    with pytest.raises(MissDiagError, match=r"not given in English \(it has: de, fr\).*question\.de"):
        read(rows)
    with pytest.raises(MissDiagError, match=r"no name or id \(it has: city, rank\)"):
        read(rows, columns={"question": "question.fr"})
    (instance,) = read(rows, columns={"question": "question.fr", "answers": "answer.city"})
    assert (instance.question, instance.answers) == ("Où ?", ("Vienna",))


def test_path_questions(read):
    first, second, third = read(
        " where ?\tSea_(old)(Black Sea/Sea_(old)/)\tm.0d#mouth#Sea_(old)#<end>#Sea_(old)\n"
        "and where ?\tBlack Sea(Black Sea/)\tm.0d#mouth#Black Sea#<end>#Black Sea\n\n"
        "which ?\tVienna\tm.0d#r#Vienna#<end>#Vienna*Austria#s#Vienna#<end>#Vienna\tVienna/\ta#b#c///d#e#f\n"
    )
    assert (first.question, first.answers, first.sources) == ("where ?", ("Black Sea", "Sea_(old)"), ("m.0d",))
    assert (third.answers, third.sources) == (("Vienna",), ("m.0d", "Austria"))
    assert first.group == second.group != third.group
    assert not first.metadata


def test_made_ids_survive_a_new_order_and_a_changed_answer(read, notices):
    rows = [{"question": question, "answer": answer} for question, answer in ("A1", "B1", "B2", "B2", "C1")]
    first, reordered = ({each.id: each for each in read(order)} for order in (rows, rows[::-1]))
    assert first == reordered and len(first) == 5
    assert len({each.group for each in first.values() if each.question == "B"} - {None}) == 1
    assert next(iter(read([{"question": "A", "answer": "other"}]))).id == next(iter(first))
    assert "no id" in notices[0]
    with pytest.raises(MissDiagError, match="row 1: the field 'id' is missing"):
        read([rows[0], rows[1] | {"id": 1}])


def test_an_object_keyed_by_id(read):
    rows = {f"k{number}": {"question": ASKED, "answers": ["Vienna"]} for number in range(3)}
    rows["k2"]["ID"] = "own"
    assert (
        [each.id for each in read(rows)]
        == [each.id for each in read(json.dumps(rows, indent=1))]
        == ["k0", "k1", "own"]
    )


def test_rows_published_without_an_answer_or_a_topic_entity(read, notices):
    whole = PUBLISHED["ToG"]
    rows = [whole | {"answer": {}}, whole | {"question": "Which sea is near Vienna?", "topic_entity": {}}]
    dataset = read(rows)
    assert ([each.sources for each in dataset], dataset.about["skipped"]) == ([("Vienna",)], 1)
    assert re.search(r"no topic entity.*row 2.*Left out 1 question with no gold answer.*row 1", " ".join(notices))
    with pytest.raises(MissDiagError, match="no question has a gold answer"):
        read(rows[:1])
    # In Parquet, a row also has the ids of the others, with no label.
    frame = pd.DataFrame(
        [whole, whole | {"question": "?", "answer": {"Q40": "Austria"}, "topic_entity": {"Q1": "Vienna"}}]
    )
    assert [(*each.sources, *each.answers) for each in read(frame.to_parquet)] == [
        ("m.0d", "Black Sea"),
        ("Vienna", "Austria"),
    ]


@pytest.mark.parametrize("graph", [KnowledgeGraph(GRAPH, {}), None])
def test_topic_entities_are_the_sources_also_where_a_row_has_an_id_and_plain_answers(tmp_path, graph):
    fields = {"ID": 1, "question": ASKED, "answer": "Black Sea", "topic_entity": {"m.0d": "Danube"}, "sparql": SECRET}
    path = write_rows(tmp_path / "cwq.json", [fields | {"triples": GRAPH}])
    (row,) = QuestionReader({}, graph=graph).rows([path])
    assert (row.sources, row.metadata) == (("m.0d",), {})


def test_a_flat_list_of_aliases(notices):
    names = ["Danube River", "Danube", "the Danube", "Donau"]
    (several,) = missdiag.load([row(answers=names)])
    assert len(several.gold) == 4
    assert re.search("look like aliases.*--column aliases=answers", notices.pop())
    (one,) = missdiag.load([row(answers=names)], columns={"aliases": "answers"})
    (beside,) = missdiag.load([row(answers=names[0], aliases=names[1:])])
    assert one == beside and (len(one.gold), one.gold.names_of(0), one.answer_nodes) == (1, names, ("Danube",))
    nodes = [["Danube", "has", name] for name in ("Iron Gate", "Iron Gate II")]
    missdiag.load(
        [row(1, answers=["Vienna", "Budapest"]), row(2, answers=["Iron Gate", "Iron Gate II"], triples=nodes)]
    )
    assert not notices
    with pytest.raises(MissDiagError, match="with several answers"):
        missdiag.load([row(answers=["Vienna", "Budapest"], aliases=["Wien"])])


def test_a_refusal_is_short_and_advises_only_what_leaves_rows(tmp_path):
    def refusal(*rows):
        with pytest.raises(MissDiagError) as caught:
            missdiag.load(write_rows(tmp_path / "d.jsonl", rows))
        assert len(str(caught.value).replace(str(tmp_path), "")) < 500
        return str(caught.value)

    assert "--skip-invalid" in refusal(row(1, answers=[]), row(2))
    assert "--skip-invalid" not in refusal(row(1, answers=[]), row(2, triples=[["a", "", "b" * 5000]]))
    assert "and 4,988 more" in refusal({str(number): number for number in range(5000)})
    assert "empty part" in refusal(row(triples=[["a", "", "b" * 5000]]))
    assert "GrailQA's questions carry no triples" in refusal(PUBLISHED["GrailQA"])
    assert "not in their shape" in refusal(PUBLISHED["WebQSP"] | {"Parses": [1]})


def test_rows_in_memory_are_read_as_a_file_is(tmp_path):
    rows = [row(1, level=2, asked="2020-01-02"), row(2, triples=[["Vienna", "has", "Prater"]], answers=["Prater"])]
    from_file = list(missdiag.load(write_rows(tmp_path / "d.jsonl", rows)))
    frame = pd.DataFrame(rows).assign(asked=lambda table: pd.to_datetime(table.asked))
    frame.to_parquet(tmp_path / "d.parquet")
    numpy = [rows[0] | {"triples": DANUBE, "answers": {"Danube"}, "level": np.int64(2)}, rows[1]]
    for data in rows, numpy, frame, frame.convert_dtypes().set_index("id"), pd.read_parquet(tmp_path / "d.parquet"):
        assert list(missdiag.load(data)) == from_file
    dataset = missdiag.load(rows, operators=["wrong_fact"])
    assert dataset.name == missdiag.load(rows[::-1]).name != missdiag.load(rows[:1]).name
    for data, message in [
        ([row(1), row(1)], "The list, row 2: the id 'q1' is repeated"),
        (frame.drop(columns="question"), "The DataFrame, row 1: the field 'question' is missing"),
        (["a.jsonl"], "row 1: a row must be a dict"),
        ([row(answers=object())], "row 1: each value must be text"),
        ([], "has no rows"),
        (row(), "not dict"),
    ]:
        with pytest.raises(MissDiagError, match=message):
            missdiag.load(data)


def test_rows_must_be_loaded_before_they_are_run(tmp_path):
    with pytest.raises(MissDiagError, match="run: dataset must be a Dataset"):
        missdiag.run([row()], "hub", tmp_path / "r.duckdb")
    results = missdiag.run(missdiag.load([row()], name="mine"), lambda *_, **__: ["Danube"], tmp_path / "r.duckdb")
    assert set(results.predictions().dataset) == {"mine"}


def test_the_recipe_for_crucial_triples(tmp_path, monkeypatch):
    manual = (REPOSITORY / "docs" / "paper.md").read_text(encoding="utf-8")
    (recipe,) = [code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "crucial_triples" in code]
    monkeypatch.chdir(tmp_path)
    published = [{"ID": "q1", "crucial_triples": [DANUBE[0]]}, {"QuestionId": "q2", "crucial_triples": []}]
    (tmp_path / "data_with_ct_0.4.json").write_text(json.dumps(published))
    exec(recipe, {})
    dataset = missdiag.load([row(1), row(2)], operators=["gog=file:gog.jsonl"])
    assert [len(each["triples"]) for each in missdiag.perturb(dataset)] == [7, 6, 7, 7]
