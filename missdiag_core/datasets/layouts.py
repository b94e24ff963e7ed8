"""The benchmarks' layouts: which field holds what."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from missdiag_core.datasets import benchmarks
from missdiag_core.datasets.benchmarks import Fields
from missdiag_core.datasets.entities import has_objects, in_english, inside
from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.detect import METAQA, PATHQUESTION
from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.limits import BadRow, NoAnswer, listed
from missdiag_core.datasets.name_lists import NameLists
from missdiag_core.datasets.terms import GraphBuilder, names_of, split_id, text_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.text import normalise

FIELDS = ("id", "question", "answers", "triples", "sources", "aliases", "group")
_TOPICS = ("topic_entity", "qid_topic_entity")
"""ToG's sources, in Freebase's ids and in Wikidata's."""
_GOLD = ("sparql", "sparql_query", "s_expression", "answer", "answers")
"""Never metadata, unless the layout `is_plain`."""
_FROM_WORDS = "the sources are looked for in the question's words"


@dataclass(frozen=True)
class Layout:
    name: str
    markers: Collection[str]
    """The fields by which the layout is recognised."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Its own names for our `FIELDS`."""
    unread: Collection[str] = ()
    """Fields that give the answer away, or only repeat the question, and so are not even metadata."""
    allow_empty_tail: bool = False
    has_one_answer: bool = False
    """As published. So a list in some copy of it holds aliases."""
    derive: Callable[[Fields], Fields] | None = None
    is_plain: bool = False
    """Whether the row has an id, plain answers and no topic entity, so that its other fields are all metadata."""

    @property
    def is_benchmark(self) -> bool:
        return not self.name.startswith("generic")

    @property
    def lacks_graph(self) -> bool:
        return all(self.name != other.name for other in _WITH_GRAPH)


GENERIC = Layout("generic", ["triples"])
NSM = Layout("NSM / GNN-RAG", ["subgraph"])
_WITH_GRAPH = (
    GENERIC,
    Layout("KGQAGen", ["proof"], {"answers": "answer", "triples": "proof"}, ("seed", "sparql"), allow_empty_tail=True),
    Layout("RoG", ["graph"], {"answers": "answer", "triples": "graph", "sources": "q_entity"}, ("a_entity", "choices")),
    Layout(
        "2WikiMultihopQA",
        ["evidences"],
        {"id": "_id", "answers": "answer", "triples": "evidences"},
        ("context", "supporting_facts", "entity_ids", "evidences_id", "answer_id"),
        has_one_answer=True,
    ),
    NSM,
    Layout("generic, with paths", ["paths"], {"triples": "paths"}),
)
_QALD = Layout("QALD", ["question"], derive=benchmarks.qald)
_WITHOUT_GRAPH = (
    Layout(
        "WebQSP",
        ["rawquestion", "parses"],
        {"id": "questionid", "question": "rawquestion"},
        ("processedquestion",),
        derive=benchmarks.webqsp,
    ),
    Layout(
        "WebQuestions",
        ["utterance", "targetvalue"],
        {"question": "utterance"},
        ("targetvalue",),
        derive=benchmarks.webquestions,
    ),
    Layout(
        "CWQ",
        ["question", "compositionality_type"],
        unread=("composition_answer", "machine_question", "webqsp_question"),
        derive=benchmarks.cwq,
    ),
    Layout("GrailQA", ["question", "graph_query"], {"id": "qid"}, derive=benchmarks.grailqa),
    Layout("KQA Pro", ["question", "program", "choices"], derive=benchmarks.kqa_pro),
    Layout("Mintaka", ["question", "questionentity"], derive=benchmarks.mintaka),
    *(
        layout
        for topic in _TOPICS
        for layout in (
            Layout("ToG", ["question", topic], unread=("relation",)),
            Layout("ToG", ["input", topic], {"question": "input"}, ("relation",), derive=benchmarks.slot_filling),
            Layout(
                "ToG",
                ["sentence", "label", topic],
                {"id": "ex_id", "question": "sentence"},
                ("label", "explanation"),
                derive=benchmarks.creak,
            ),
        )
    ),
)
_OF_FORMAT = {METAQA: Layout("MetaQA", []), PATHQUESTION: Layout("PathQuestion", [])}


def is_published_header(names: Collection[str]) -> bool:
    return _fitting(_WITHOUT_GRAPH, names) is not None


def _fitting(layouts: Collection[Layout], names: Collection[str]) -> Layout | None:
    return next((layout for layout in layouts if all(marker in names for marker in layout.markers)), None)


def recognise(fields: Fields, file_format: str, chosen: Mapping[str, str]) -> Layout:
    """`chosen` is what the user said with `--column`."""
    if file_format in _OF_FORMAT:
        return _OF_FORMAT[file_format]
    layout = _fitting(_WITH_GRAPH, fields) or GENERIC
    columns = columns_of(layout, fields, chosen)
    identifier, question, answers = (fields.get(columns[ours]) for ours in ("id", "question", "answers"))
    is_flat = not any(is_blank(part) or part == [] or has_objects(part) for part in (question, answers))
    if not is_blank(identifier) and (is_flat or layout is NSM) and fields.keys().isdisjoint(_TOPICS):
        return replace(layout, is_plain=True)
    if layout is not GENERIC:
        return layout
    return _fitting(_WITHOUT_GRAPH, fields) or (_QALD if inside(fields, "question.string") else GENERIC)


def columns_of(layout: Layout, names: Collection[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """For each of our fields, the file's name for it."""
    columns = {}
    for ours in FIELDS:
        usual = [layout.columns.get(ours, ours), ours, *(["answer"] if ours == "answers" else [])]
        columns[ours] = chosen.get(ours) or next((name for name in usual if name in names), usual[0])
    return columns


def with_nested(fields: Fields, chosen: Mapping[str, str]) -> Fields:
    """`fields`, and those inside them that the user named with dots."""
    nested = {name: inside(fields, name) for name in chosen.values() if "." in name and name not in fields}
    return {**fields, **{name: value for name, value in nested.items() if value is not None}} if nested else fields


def with_derived(fields: Fields, layout: Layout) -> Fields:
    try:
        return {**layout.derive(fields), **fields} if layout.derive else fields
    except (AttributeError, LookupError, TypeError, ValueError):
        raise BadRow(f"it has the fields of {layout.name} ({listed(layout.markers)}), but not in their shape") from None


def required(fields: Fields, columns: Mapping[str, str], ours: str) -> Any:
    if columns[ours] not in fields:
        hint = {"triples": "give the graph with --kg, or ", "answers": "use a split that has answers, or "}
        raise BadRow(
            f"the field {columns[ours]!r} is missing (the row has: {listed(fields)}); "
            f"{hint.get(ours, '')}name the right one with --column {ours}=NAME"
        )
    return fields[columns[ours]]


def required_text(fields: Fields, columns: Mapping[str, str], ours: str) -> str:
    value, what = required(fields, columns, ours), repr(columns[ours])
    if not (text := text_of(in_english(value, what) if ours == "question" else value, what)):
        raise BadRow(f"the field {what} is empty")
    return text


def row_of(identifier: str, fields: Fields, layout: Layout, columns: Mapping[str, str], lists: NameLists) -> Row:
    """The row that `fields` give. Its own triples are read unless `lists` has one big graph."""
    question, gold = required_text(fields, columns, "question"), required(fields, columns, "answers")
    graph = GraphBuilder(layout.allow_empty_tail)
    edges: Sequence[Edge] = ()
    if lists.whole_graph is None:
        evidence = required(fields, columns, "triples")
        edges = graph.evidence(evidence, repr(columns["triples"]), are_paths="path" in columns["triples"])
    lists.begin_row(edges, graph)
    answers, aliases = _gold(gold, fields.get(columns["aliases"]), columns["aliases"] == columns["answers"], lists)
    sources = [graph.term(name) for name in _sources(fields, layout, columns["sources"], lists)]
    taken = {*columns.values(), *layout.unread, *(() if layout.is_plain else _GOLD)}
    return Row(
        id=identifier,
        question=question,
        answers=tuple(answers),
        edges=edges,
        labels=graph.labels,
        sources=tuple(sources),
        aliases=aliases,
        group=text_of(fields.get(columns["group"]), "the group") or None,
        metadata=_metadata({name: value for name, value in fields.items() if name not in taken}),
    )


def _gold(gold: Any, others: Any, is_one: bool, lists: NameLists) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """The answers, and the aliases of each. `is_one` says that all of `gold` are names of one answer."""
    aliases: dict[str, tuple[str, ...]] = {}
    if not is_one and isinstance(others := unpack(others), dict):
        named = {
            text_of(answer, "an answer"): tuple(names_of(names, "the aliases")) for answer, names in others.items()
        }
        aliases, others = {answer: names for answer, names in named.items() if names}, None
    found = lists.answers(gold, aliases)
    if is_one:
        found, others = found[:1], [name for each in found for name in (each.name, *each.aliases)][1:]
    if not any(normalise(split_id(each.name)[0]) for each in found):
        raise NoAnswer("there is no gold answer")
    if is_blank(others) or others == []:
        in_order: list[Any] = [()] * len(found)
    elif isinstance(others, list) and len(others) == len(found) and all(isinstance(each, list) for each in others):
        in_order = [names_of(each, "the aliases") for each in others]
    elif len(found) == 1:
        in_order = [[each.name for each in lists.answers(others, ())]]
    else:
        raise BadRow("with several answers, the aliases must map each to a list of names, or hold one list for each")

    answers = []
    for (written, _, own), more in zip(found, in_order, strict=True):
        label, node = split_id(written)
        answers.append(label)
        if node:
            aliases[label] = (*aliases.get(label, ()), *aliases.pop(written, ()), node, written)
        if new := [name for name in dict.fromkeys([*own, *more]) if name not in (label, *aliases.get(label, ()))]:
            aliases[label] = (*aliases.get(label, ()), *new)
    return answers, aliases


def _sources(fields: Fields, layout: Layout, column: str, lists: NameLists) -> list[str]:
    """If there are none, they are later looked for in the question."""
    is_unnamed = column == "sources" and column not in fields
    topics = [name for name in _TOPICS if is_unnamed and name in fields]
    if len(topics) > 1:
        topics.sort(key=lambda name: (not lists.knows_an_id(fields[name]), not fields[name]))
    if is_unnamed and not topics and benchmarks.IN_QUERY in fields:
        if not (sources := lists.nodes_among(fields[benchmarks.IN_QUERY])):
            lists.remarks[f"no entity of the gold query is in the graph, so {_FROM_WORDS}"] = ""
        return sources
    column = next(iter(topics), column)
    sources = lists.sources(fields.get(column))
    if not sources and column in fields and (layout.is_benchmark or column in _TOPICS):
        lists.remarks[f"no topic entity is given, so {_FROM_WORDS}"] = ""
    return sources


def _metadata(fields: Fields) -> dict[str, str]:
    """Scalars, all as text, so that a CSV file gives what its JSON twin gives."""
    metadata = {}
    for name, value in fields.items():
        if isinstance(value, list | dict | bytes) or (
            isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}")
        ):
            continue
        if text := text_of(value, repr(name)):
            metadata[text_of(name, "a field's name")] = text.lower() if text.lower() in ("true", "false") else text
    return metadata
