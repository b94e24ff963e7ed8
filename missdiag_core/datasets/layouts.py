"""The benchmarks' layouts: which field holds what."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.name_lists import NameLists
from missdiag_core.datasets.terms import GraphBuilder, names_of, split_id, text_of
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.text import normalise

FIELDS = ("id", "question", "answers", "triples", "sources", "aliases", "group")


@dataclass(frozen=True)
class Layout:
    name: str
    marker: str
    """The field by which the layout is recognised."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Its own names for our `FIELDS`."""
    unread: Collection[str] = ()
    """Fields that give the answer away, and so are not even metadata."""
    allow_empty_tail: bool = False


GENERIC = Layout("generic", "triples")
NSM = Layout("NSM / GNN-RAG", "subgraph")
_LAYOUTS = (
    GENERIC,
    Layout("KGQAGen", "proof", {"answers": "answer", "triples": "proof"}, ("seed", "sparql"), allow_empty_tail=True),
    Layout("RoG", "graph", {"answers": "answer", "triples": "graph", "sources": "q_entity"}, ("a_entity", "choices")),
    Layout(
        "2WikiMultihopQA",
        "evidences",
        {"id": "_id", "answers": "answer", "triples": "evidences"},
        ("context", "supporting_facts", "entity_ids", "evidences_id", "answer_id"),
    ),
    NSM,
    Layout("generic, with paths", "paths", {"triples": "paths"}),
)


def recognise(names: Collection[str]) -> Layout:
    return next((layout for layout in _LAYOUTS if layout.marker in names), GENERIC)


def columns_of(layout: Layout, names: Collection[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """For each of our fields, the file's name for it. `chosen` is what the user said with `--column`."""
    columns = {}
    for ours in FIELDS:
        usual = [layout.columns.get(ours, ours), ours, *(["answer"] if ours == "answers" else [])]
        columns[ours] = chosen.get(ours) or next((name for name in usual if name in names), usual[0])
    return columns


def row_of(fields: Mapping[str, Any], layout: Layout, columns: Mapping[str, str], lists: NameLists) -> Row:
    """The row that `fields` give. Its own triples are read unless `lists` has one big graph."""

    def required(ours: str) -> Any:
        if columns[ours] not in fields:
            hint = "give the graph with --kg, or " if ours == "triples" else ""
            raise BadRow(
                f"the field {columns[ours]!r} is missing (the row has: {', '.join(fields) or 'none'}); "
                f"{hint}name the right one with --column {ours}=NAME"
            )
        return fields[columns[ours]]

    def required_text(ours: str) -> str:
        if not (text := text_of(required(ours), repr(columns[ours]))):
            raise BadRow(f"the field {columns[ours]!r} is empty")
        return text

    identifier, question = required_text("id"), required_text("question")
    aliases = _aliases(fields.get(columns["aliases"]))
    gold, graph = required("answers"), GraphBuilder(layout.allow_empty_tail)
    if lists.whole_graph is None:
        graph.add_evidence(required("triples"), repr(columns["triples"]), are_paths="path" in columns["triples"])
    edges = graph.edges()
    lists.begin_row(edges, graph)

    answers = []
    for written in lists.answers(gold, aliases):
        label, node = split_id(written)
        answers.append(label)
        if node:
            aliases[label] = (*aliases.get(label, ()), *aliases.pop(written, ()), node, written)
    if not any(map(normalise, answers)):
        raise BadRow("there is no gold answer")

    sources = [graph.term(name) for name in lists.sources(fields.get(columns["sources"]))]
    taken = {*columns.values(), *layout.unread}
    return Row(
        id=identifier,
        question=question,
        answers=tuple(answers),
        edges=tuple(edges),
        labels=graph.labels,
        sources=tuple(sources),
        aliases=aliases,
        group=text_of(fields.get(columns["group"]), "the group") or None,
        metadata=_metadata({name: value for name, value in fields.items() if name not in taken}),
    )


def _aliases(value: Any) -> dict[str, tuple[str, ...]]:
    if is_blank(value) or (value := unpack(value)) == []:
        return {}
    if not isinstance(value, dict):
        raise BadRow("the aliases must map each answer to a list of names")
    named = {text_of(answer, "an answer"): tuple(names_of(names, "the aliases")) for answer, names in value.items()}
    return {answer: names for answer, names in named.items() if names}


def _metadata(fields: Mapping[str, Any]) -> dict[str, str]:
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
