"""The names of the nodes that an export lists apart from its edges."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.parts import bare
from missdiag_core.datasets.terms import GraphBuilder, text_of
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.details import Details
from missdiag_core.protocol.graph import Edge

_NAMES = ("name", "entityname", "displayname", "fullname")
_CAPTIONS = ("label", "title", "id")
"""A name in some tools; in others a kind of node, or a tooltip."""
_KINDS = ("entity_type", "node_type", "type", "kind")
_CODE = re.compile(r"\S*\d\S*")


class NodeNames:
    """A node is known by its name, which stays the same from one export to the next, as its id need not."""

    def __init__(self, terms: GraphBuilder, chosen: str | None, details: Details | None) -> None:
        """`chosen` is the property that the user said holds the names."""
        self._terms, self._chosen, self._details = terms, chosen, details
        self.chunks: set[str] = set()
        """The nodes that are passages of text, and no entities."""
        self.documents: set[str] = set()
        self._listed: set[str] = set()
        self._names: dict[str, str] = {}
        self._captions: dict[str, str] = {}
        self._fallbacks: dict[str, str] = {}
        self._ids_in_rows: dict[str, str] = {}

    def add(self, identifier: Any, properties: Mapping[str, Any], labels: object = None) -> None:
        """`labels` are Neo4j's, as a list or joined in any way."""
        self._listed.add(node := self._terms.term(identifier))
        kinds = re.findall(r"\w+", str(labels)) if labels else []
        if kinds and "__Entity__" not in kinds:
            if "Chunk" in kinds or "__Chunk__" in kinds:
                self.chunks.add(node)
            elif "Document" in kinds or "__Document__" in kinds:
                self.documents.add(node)
        if self._details:
            given = (*kinds, *(properties.get(key) for key in _KINDS))
            if kind := next((kind for kind in given if isinstance(kind, str) and kind[:1] not in "_"), None):
                self._details.kinds[node] = kind
        for key, is_name in _naming_keys(tuple(properties), self._chosen):
            if not is_blank(value := properties[key]) and not isinstance(value, list | dict):
                (self._names if is_name else self._captions)[node] = text_of(value, "a node's name")
                break

    def by_id(self, name: Any, identifier: Any) -> Any:
        """The node that a row gives by both. An id alone may be unique only among the nodes of one type."""
        if is_blank(name) or is_blank(identifier):
            return name
        identifier, name = text_of(identifier, "an id"), text_of(name, "a name")
        node = self._terms.term(f"{identifier}:{name}:")
        self._names[node], self._ids_in_rows[node] = name, f"id:{identifier}"
        return node

    def by_ids_alone(self, ids: dict[str, str]) -> dict[str, str]:
        """The `ids` of `named`. Those of `by_id` lose their names if none needs it, and so outlast a new one."""
        alone = self._ids_in_rows
        if len(set(alone.values())) < len(alone):
            return ids
        return {alone.get(key, key): node for key, node in ids.items()}

    def in_space(self, space: str | None, identifier: str) -> str:
        """The id of a Neo4j node, whose `identifier` is unique only within its id space."""
        if not space or is_blank(identifier):
            return identifier
        self._fallbacks[node := self._terms.term(f"{space}:{identifier.strip()}")] = identifier.strip()
        return node

    def named(self, edges: list[Edge], path: Path) -> tuple[list[Edge], dict[str, str]]:
        """`edges` with names in place of ids, and the node for each id. Nodes that share a name stay apart."""
        if self._chosen and self._listed and not self._names:
            raise MissDiagError(f"{path}: no node has the property {self._chosen!r}.")
        names = self._fallbacks | (self._captions if self._captions_are_names() else {}) | self._names
        if not (names or self._listed):
            return edges, {}
        ends = {edge[0] for edge in edges} | {edge[2] for edge in edges}
        if self._listed and (unlisted := ends - self._listed):
            notify(f"{path}: the list of nodes lacks {count(len(unlisted), 'end')} of edges, as {min(unlisted)!r}.")
        if sum(node.isdigit() for node in ends - names.keys()) > len(ends) / 2:
            notify(f"{path}: most nodes have only a number. Give their names' property with --kg-column name=NAME.")

        terms = {node: self._terms.term(names[node]) if node in names else node for node in ends}
        bearers = Counter(terms.values())
        ids = {}
        for node, term in terms.items():
            if term != node:
                ids[node] = term if bearers[term] == 1 else f"node:{node}"
                if bearers[term] > 1:
                    self._terms.labels[ids[node]] = names[node]
        for position, (head, relation, tail) in enumerate(edges if ids else ()):
            edges[position] = ids.get(head, head), relation, ids.get(tail, tail)
        return edges, ids

    def _captions_are_names(self) -> bool:
        """They are where the ids are codes, or are lower-case keys with a caption each."""
        worded = [node for node in self._captions if not _CODE.fullmatch(node)]
        are_keys = all(node.islower() and " " not in node for node in worded)
        return not worded or (are_keys and len(set(self._captions.values())) >= 0.9 * len(self._captions))


@lru_cache(maxsize=256)
def _naming_keys(keys: tuple[str, ...], chosen: str | None) -> list[tuple[str, bool]]:
    """The properties that may name a node, the best first, each with whether it surely is a name."""
    by_name = {bare(key): key for key in keys}
    names = (bare(chosen),) if chosen else _NAMES
    return [(by_name[name], name in names) for name in (*names, *_CAPTIONS) if name in by_name]
