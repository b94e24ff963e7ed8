"""A LlamaIndex PropertyGraphIndex as a service. It needs llama-index-core, and no network or API key."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from llama_index.core import PropertyGraphIndex
from llama_index.core.graph_stores import SimplePropertyGraphStore
from llama_index.core.graph_stores.types import Relation
from llama_index.core.indices.property_graph import CustomPGRetriever
from llama_index.core.llms import MockLLM

Triples = list[tuple[str, str, str]]


def relation_of(head: str, relation: str, tail: str) -> Relation:
    return Relation(source_id=head, label=relation, target_id=tail)


class AroundNames(CustomPGRetriever):
    """LlamaIndex's own retrievers ask a model where to start. This starts from the nodes that the question names."""

    def init(self, **settings: Any) -> None:
        self.depth = settings["depth"]

    def custom_retrieve(self, query_str: str) -> list[str]:
        named = [node for node in self.graph_store.get() if node.id.lower() in query_str.lower()]
        found = self.graph_store.get_rel_map(named, depth=self.depth, limit=100_000)
        return [" -> ".join(part.id for part in triplet) for triplet in found]


class Service:
    def __init__(self, store: str = "examples/property_graph_store.json", depth: int = 2) -> None:
        self.digest = sha256(Path(store).read_bytes()).hexdigest()
        self.store = SimplePropertyGraphStore.from_persist_path(store)  # a copy in memory: the file is never written
        self.own_nodes, self.own_triples = set(self.store.graph.nodes), set(self.store.graph.triplets)
        index = PropertyGraphIndex.from_existing(self.store, llm=MockLLM(), embed_kg_nodes=False)
        self.retriever = index.as_retriever([AroundNames(self.store, include_text=False, depth=depth)])

    def identity(self) -> dict[str, str]:
        return {"graph": self.digest}

    def add(self, triples: Triples) -> None:
        self.store.upsert_relations([relation_of(*triple) for triple in triples])  # it makes any node that is new

    def hide(self, triples: Triples) -> None:
        graph = self.store.graph
        graph.triplets -= set(triples)  # store.delete() would take whole nodes, with all their edges
        # What `add` made goes for good. The index's own records stay, for `restore`.
        for triple in set(triples) - self.own_triples:
            graph.delete_relation(relation_of(*triple))
        for name in graph.nodes.keys() - self.own_nodes - {end for triple in graph.triplets for end in triple[::2]}:
            del graph.nodes[name]

    def restore(self, triples: Triples) -> None:
        self.store.graph.triplets |= set(triples)

    def present(self, triples: Triples) -> Triples:
        return [triple for triple in triples if triple in self.store.graph.triplets]

    def ask(self, question: str) -> dict[str, Any]:
        """Matching words stands in for a model. With one, return a query engine's reply as "text"."""
        triples = sorted(node.text.split(" -> ") for node in self.retriever.retrieve(question))
        ends = [end for head, relation, tail in triples if relation[:4].lower() in question for end in (head, tail)]
        return {"answers": list(dict.fromkeys(end for end in ends if end not in question)), "retrieved": triples}
