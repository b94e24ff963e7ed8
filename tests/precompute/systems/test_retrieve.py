"""`retrieve:MODEL`, with the real embedder."""

from dataclasses import replace

import pytest

from precompute.backends.encoder import TextEncoder, shared_encoder
from precompute.backends.weights import ENCODER
from precompute.contract import system_input
from precompute.systems.registry import parse_spec
from tests.support.asking import answers_of
from tests.support.data import DANUBE, instance_of, without
from tests.support.servers import completion, serving

FILLER = [(f"Town {number}", "location.town.twinned_with", f"Port {number}") for number in range(20)]
GRAPH = instance_of([*DANUBE, *FILLER], "Into which sea does the Danube flow, at its mouth?", ["Black Sea"])
MOUTH = GRAPH.edges.index(("Danube", "mouth", "Black Sea"))


def test_the_best_retained_triples_make_the_prompt_and_each_is_embedded_once(monkeypatch):
    embedded, embed = [], TextEncoder.token_states
    monkeypatch.setattr(
        TextEncoder, "token_states", lambda self, texts: embedded.extend({*texts}) or embed(self, texts)
    )
    shared_encoder.cache_clear()
    prompts, backwards = [], replace(GRAPH, edges=GRAPH.edges[::-1])

    def retrieved(k, removed, instance=GRAPH):
        (answer,) = answers_of(parse_spec("retrieve:m", {"base_url": address, "k": k}).build(), [removed], instance)
        return [system_input(without(instance, removed)).edges[position] for position in answer.trace.retrieved]

    with serving(lambda _, body: prompts.append(body["messages"][-1]["content"]) or completion("Black Sea")) as address:
        best = retrieved(4, ())
        assert best[0] == GRAPH.edges[MOUTH]
        assert retrieved(3, (MOUTH,)) == best[1:]
        assert retrieved(4, (), backwards) == best
        assert retrieved(4, range(len(GRAPH.edges))) == []
    assert [line for line in prompts[0].splitlines() if " -> " in line] == list(map(" -> ".join, best))
    assert "mouth -> Black Sea" not in prompts[1]
    assert len(embedded) == len(set(embedded)) == len(GRAPH.edges) + 1


def test_a_similarity_does_not_depend_on_the_other_texts_and_a_long_text_is_read_to_its_end():
    pairs = [("Which port?", " ".join(triple)) for triple in FILLER[:9]]
    together = TextEncoder(ENCODER).similarities(pairs)
    apart = TextEncoder(ENCODER)
    assert [apart.similarities([pairs[index]])[0] for index in (8, 3)] == [together[8], together[3]]
    port, moon = apart.similarities([("Which port?", "a " * 520 + ending) for ending in ("harbour port", "full moon")])
    assert port > moon


@pytest.mark.parametrize("key", ["k", "embedder", "embedder_revision"])
def test_the_identity_has_the_retriever(key):
    assert parse_spec("retrieve:m", {"base_url": "http://127.0.0.1:1"}).build().identity()[key]
