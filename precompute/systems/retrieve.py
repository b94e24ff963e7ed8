"""The usual KG-RAG baseline: the k triples most like the question, and then one call."""

import heapq
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from missdiag_core.protocol.graph import Edge
from precompute.backends.resolve import require_torch
from precompute.backends.weights import ENCODER, model_files
from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Graph
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings

_WINDOW_TOKENS = 256


class RetrieveSettings(PipelineSettings):
    k: int = Field(10, ge=1)
    embedder: str = ENCODER
    embedder_revision: str | None = None


class Retrieve(Pipeline[RetrieveSettings]):
    settings_type = RetrieveSettings
    usual_calls = None
    revision = 1
    default_max_tokens = 128

    def __init__(self, argument: str, settings: RetrieveSettings) -> None:
        super().__init__(argument, settings)
        self._question: str | None = None
        self._similarity: dict[Edge, float] = {}
        """To the latest question. Its graphs come one after another, and share most of their triples."""

    def identity(self) -> dict[str, Any]:
        folder = Path(self.settings.embedder).expanduser()
        name = folder.resolve().name if folder.is_dir() else self.settings.embedder
        return super().identity() | {"embedder": name, "embedder_revision": self._embedder_revision}

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        model.trace.retrieved = best = self._most_similar(graph)
        fields = {"question": graph.question, "facts": graph.facts(best, keep_order=True)}
        return Outcome(await model.answers(shared.ANSWER, fields), "evidence")

    @cached_property
    def _embedder_revision(self) -> str:
        require_torch("retrieve")
        return model_files(self.settings.embedder, self.settings.embedder_revision)[1]

    def _most_similar(self, graph: Graph) -> list[int]:
        """Best first. Ties go by the triples' text, so the order of the edges plays no part."""
        from precompute.backends.encoder import shared_encoder

        if graph.question != self._question:
            self._question, self._similarity = graph.question, {}
        triples, similarity = graph.triples, self._similarity
        if new := [triple for triple in triples if triple not in similarity]:
            encoder = shared_encoder(self.settings.embedder, self.settings.embedder_revision)
            pairs = [(graph.question, _words(triple)) for triple in new]
            similarity.update(zip(new, encoder.similarities(pairs, _WINDOW_TOKENS), strict=True))
        return heapq.nsmallest(
            self.settings.k, range(len(triples)), key=lambda edge: (-similarity[triples[edge]], triples[edge])
        )


def _words(triple: Edge) -> str:
    """`people.person.place_of_birth` is read as the words that it is made of."""
    head, relation, tail = triple
    return f"{head} {relation.replace('.', ' ')} {tail}".replace("_", " ")
