"""What is asked of an endpoint: a node's edges, its label, and the nodes that have a label."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from missdiag_core.datasets.endpoint.client import Client, Rows, Term
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import far_end
from missdiag_core.protocol.rdf_graph import MOST_OF_A_RELATION, RdfGraph, hex_md5, sample_key
from missdiag_core.protocol.rdf_terms import IRI, LABEL_RELATIONS, XSD, label_rank, literal

_ROWS_PER_QUERY = 5_000
_FEW_LABELS = 1_000_000
# Virtuoso writes only six digits of a float, unless it is asked for as text.
_DIGITS = 'BIND(IF(isNumeric(?x), STR(?x), "") AS ?digits)'
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": " "})


class Around(NamedTuple):
    """What is kept of a node's edges."""

    edges: Sequence[tuple[str, str, str]]
    """In the order in which they are followed: the relation, `in`, `out` or `value`, and the far end."""
    skipped: Sequence[str]
    """Its relations that `--skip-relation` names."""
    is_crowded: bool
    has_blank_nodes: bool


class Queries:
    def __init__(self, client: Client, max_degree: int, is_skipped: Callable[[str], bool]) -> None:
        self._client, self._rule, self._is_skipped = client, RdfGraph((), {}, max_degree), is_skipped

    def edges(self, nodes: Sequence[str]) -> dict[str, Around]:
        """The edges are counted first, so that no hub's are fetched whole."""
        found: dict[str, dict[Edge, str]] = {node: {} for node in nodes}
        skipped: dict[str, set[str]] = defaultdict(set)
        crowded, with_blanks = set(), set()
        for is_out in (True, False):
            sizes = self._sizes(nodes, is_out)
            for node, own in sizes.items():
                skipped[node].update(filter(self._is_skipped, own))
                if any(size > MOST_OF_A_RELATION and self._is_fact(relation) for relation, size in own.items()):
                    crowded.add(node)
            for node, relation, other in self._candidates(sizes, is_out):
                if other.kind == "bnode":
                    with_blanks.add(node)
                elif is_out:
                    found[node][node, relation, other.value] = "out" if other.kind == "uri" else "value"
                else:
                    found[node].setdefault((other.value, relation, node), "in")
        return {
            node: Around(
                [(edge[1], kinds[edge], far_end(edge, node)) for edge in self._rule.ranked(node, kinds)],
                sorted(skipped[node]),
                node in crowded,
                node in with_blanks,
            )
            for node, kinds in found.items()
        }

    def labels(self, resources: Sequence[str]) -> dict[str, str | None]:
        """Other languages are asked for only where they are needed: Wikidata has hundreds."""
        best: dict[str, tuple[int, str]] = {}
        for languages in ('FILTER(LANG(?x) IN ("", "mul") || LANGMATCHES(LANG(?x), "en"))', ""):
            unlabelled = [each for each in resources if each not in best and IRI.fullmatch(each)]
            for row in self._select(partial(_labels_of, languages), unlabelled, "n", "x"):
                if row["x"].kind == "literal":
                    name = label_rank(row["x"].language), row["x"].value
                    best[row["n"].value] = min(name, best.get(row["n"].value, name))
        return {each: best[each][1] if each in best else None for each in resources}

    def labelled(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The resources with each name as a label. Only few labels can be searched in every case and language."""
        found = self._by_text(_with_label, names, lambda name: {name, name.replace("_", " ")})
        if (others := [name for name in names if not found[name]]) and self._has_few_labels:
            found |= self._by_text(_with_label_like, others, lambda name: {name.replace("_", " ").lower()})
        return found

    def _by_text(
        self, query: Callable[[Sequence[str]], str], names: Sequence[str], spellings: Callable[[str], set[str]]
    ) -> dict[str, list[str]]:
        nodes = defaultdict(set)
        for row in self._select(query, sorted({text for name in names for text in spellings(name)}), "n", "x"):
            if row["n"].kind == "uri":
                nodes[row["x"].value].add(row["n"].value)
        return {name: sorted({node for text in spellings(name) for node in nodes[text]}) for name in names}

    @cached_property
    def _has_few_labels(self) -> bool:
        return self._client.count(f"SELECT ?n WHERE {{ {_LABEL} }} LIMIT {_FEW_LABELS}") < _FEW_LABELS

    def _is_fact(self, relation: str) -> bool:
        return relation not in LABEL_RELATIONS and not self._is_skipped(relation) and bool(IRI.fullmatch(relation))

    def _sizes(self, nodes: Sequence[str], is_out: bool) -> dict[str, dict[str, int]]:
        sizes: dict[str, dict[str, int]] = defaultdict(dict)
        for row in self._select(partial(_sizes_at, is_out), list(filter(IRI.fullmatch, nodes)), "n", "p", "size"):
            if row["n"].value not in nodes or not row["size"].value.isdecimal():
                raise self._client.error("its answer is not about the nodes that were asked for")
            sizes[row["n"].value][row["p"].value] = int(row["size"].value)
        return sizes

    def _candidates(self, sizes: dict[str, dict[str, int]], is_out: bool) -> Iterator[tuple[str, str, Term]]:
        """Small nodes are asked for together. A hub is asked relation by relation, which a server has indexed."""
        batches: list[list[str]] = [[]]
        rows = 0
        for node, own in sorted(sizes.items()):
            facts = {relation: size for relation, size in sorted(own.items()) if self._is_fact(relation)}
            small = [relation for relation, size in facts.items() if size <= self._rule.candidates]
            if len(small) < len(facts) or sum(own.values()) > _ROWS_PER_QUERY:
                for row in self._select(partial(_edges_of_hub, node, is_out), small, "p", "x"):
                    yield node, row["p"].value, _reached(row)
                for relation, size in facts.items():
                    if self._rule.candidates < size <= MOST_OF_A_RELATION:
                        yield from ((node, relation, other) for other in self._sample(node, relation, is_out))
            elif facts:
                if (rows := rows + sum(facts.values())) > _ROWS_PER_QUERY:
                    batches.append([])
                    rows = sum(facts.values())
                batches[-1].append(node)
        for batch in batches:
            unwanted = sorted({each for node in batch for each in sizes[node] if not self._is_fact(each)})
            for row in self._select(partial(_edges_at, unwanted, is_out), batch, "n", "p", "x"):
                if row["n"].value not in sizes:
                    raise self._client.error("its answer is not about the nodes that were asked for")
                if self._is_fact(row["p"].value):
                    yield row["n"].value, row["p"].value, _reached(row)

    def _sample(self, node: str, relation: str, is_out: bool) -> list[Term]:
        """At least those that `RdfGraph` would choose among. Virtuoso hashes only IRIs as the standard says."""
        triple = _triple(f"<{node}>", f"<{relation}>", is_out)

        def select(query: str) -> Rows:
            return self._select(lambda _: query, [f"{relation} at {node}"], "x")

        key = f'BIND(MD5(CONCAT(MD5(STR(?x)), "{hex_md5(node)}")) AS ?key)'
        pattern = f"{triple} FILTER(isIRI(?x){'' if is_out else f' && ?x != <{node}>'}) {key}"
        rows = select(f"SELECT DISTINCT ?x ?key WHERE {{ {pattern} }} ORDER BY ?key LIMIT {self._rule.candidates}")
        if any("key" not in row or row["key"].value != sample_key(node, row["x"].value) for row in rows):
            rows = select(f"SELECT DISTINCT ?x ?digits WHERE {{ {triple} {_DIGITS} }}")
        elif is_out:
            rows += select(f"SELECT DISTINCT ?x ?digits WHERE {{ {triple} FILTER(isLiteral(?x)) {_DIGITS} }}")
        return list(map(_reached, rows))

    def _select(self, query: Callable[[Sequence[str]], str], items: Sequence[str], *variables: str) -> Rows:
        # Virtuoso gives one row with nothing bound where a GROUP BY finds no group.
        rows = [row for row in self._client.select(query, items) if row.keys() - {"size"}]
        if not all(name in row for row in rows for name in variables):
            raise self._client.error("its answer lacks the variables that were asked for")
        return rows


def _reached(row: dict[str, Term]) -> Term:
    if (term := row["x"]).kind != "literal":
        return term
    text = term.value
    if term.datatype in (f"{XSD}float", f"{XSD}double") and "digits" in row:
        # Of a float's digits, those beyond its 32 bits are noise.
        with suppress(ValueError):
            text = str(np.float32(row["digits"].value)) if term.datatype.endswith("float") else row["digits"].value
    return term._replace(value=literal(text or term.value, term.datatype))


def _text(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _iris(iris: Iterable[str], separator: str = " ") -> str:
    """Any that a query cannot hold is left out."""
    return separator.join(f"<{iri}>" for iri in iris if IRI.fullmatch(iri))


def _triple(node: str, relation: str, is_out: bool) -> str:
    return f"{node} {relation} ?x ." if is_out else f"?x {relation} {node} ."


_LABEL = " UNION ".join(f"{{ ?n <{relation}> ?x }}" for relation in LABEL_RELATIONS)
# With the relations as a second VALUES, Oxigraph and Virtuoso both take many times as long.
_LABEL_OF_GIVEN = f"?n ?p ?x . FILTER(?p IN ({_iris(LABEL_RELATIONS, ', ')}))"


def _sizes_at(is_out: bool, nodes: Sequence[str]) -> str:
    pattern = f"VALUES ?n {{ {_iris(nodes)} }} {_triple('?n', '?p', is_out)}"
    return f"SELECT ?n ?p (COUNT(*) AS ?size) WHERE {{ {pattern} }} GROUP BY ?n ?p"


def _edges_at(unwanted: Sequence[str], is_out: bool, nodes: Sequence[str]) -> str:
    without = f"FILTER(?p NOT IN ({listed}))" if (listed := _iris(unwanted, ", ")) else ""
    pattern = f"VALUES ?n {{ {_iris(nodes)} }} {_triple('?n', '?p', is_out)} {without} {_DIGITS * is_out}"
    return f"SELECT DISTINCT ?n ?p ?x ?digits WHERE {{ {pattern} }}"


def _edges_of_hub(node: str, is_out: bool, relations: Sequence[str]) -> str:
    pattern = f"VALUES ?p {{ {_iris(relations)} }} {_triple(f'<{node}>', '?p', is_out)} {_DIGITS * is_out}"
    return f"SELECT DISTINCT ?p ?x ?digits WHERE {{ {pattern} }}"


def _labels_of(languages: str, resources: Sequence[str]) -> str:
    pattern = f"VALUES ?n {{ {_iris(resources)} }} {_LABEL_OF_GIVEN} {languages}"
    return f"SELECT DISTINCT ?n ?x WHERE {{ {pattern} }}"


def _with_label(texts: Sequence[str]) -> str:
    forms = " ".join(_text(text) + tag for text in texts for tag in ("", "@en", "@mul"))
    return f"SELECT DISTINCT ?n ?x WHERE {{ VALUES ?x {{ {forms} }} {_LABEL_OF_GIVEN} }}"


def _with_label_like(texts: Sequence[str]) -> str:
    lowered = _LABEL.replace("?x", "?label") + " BIND(LCASE(STR(?label)) AS ?x)"
    return f"SELECT DISTINCT ?n ?x WHERE {{ {lowered} FILTER(?x IN ({', '.join(map(_text, texts))})) }}"
