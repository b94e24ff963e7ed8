"""Real weights: flan-t5-small, and small random networks with SmolLM2's tokenizer."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, T5Config, T5ForConditionalGeneration

from precompute.backends import narrow_attention, onednn, packed_t5, padded, prefix_tree
from precompute.backends.base import Call
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from tests.support.models import SIZES

T5, CHAT = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
FACTS = ["Danube flows through Vienna.", "Vienna capital of Austria.", "Danube mouth Black Sea."]
PROMPTS = ["\n".join([*FACTS[:count], "Question: Which river flows through Vienna?"]) for count in (1, 3, 2)]
GENERATING = [Call("", (prompt,), 12) for prompt in PROMPTS]
RANKING = [Call("", (prompt,), options=("Danube", "Black Sea", "Black")) for prompt in PROMPTS]


def backend(name, **settings):
    return load_backend(resolve_model(str(name), ModelSettings(device="cpu", **settings)))


def texts(replies):
    return [reply.text for reply in replies]


def scores(replies):
    return [score for reply in replies for score in reply.scores]


def random_model(folder, architecture="llama", template=None):
    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    tokenizer.chat_template = template or tokenizer.chat_template
    config = SIZES | {"bos_token_id": 1, "eos_token_id": 2, "vocab_size": len(tokenizer), "sliding_window": None}
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **config))
    network.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=3.0)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_both_backends_give_flan_t5_the_same_text_and_likelihoods():
    packed, converted = backend(T5), backend(T5, backend="ctranslate2")
    assert (packed.model.backend, packed.model.dtype, packed.runner) == ("transformers", "float32", packed_t5)
    assert texts(packed(GENERATING)) == texts(converted(GENERATING))
    assert packed(GENERATING)[0].text.lower() == "danube"
    assert scores(packed(RANKING)) == pytest.approx(scores(converted(RANKING)), abs=1e-3)


@pytest.mark.parametrize("feed_forward, tied", [("gated-gelu", False), ("relu", True)])
def test_packing_changes_nothing_for_either_kind_of_t5(tmp_path, monkeypatch, feed_forward, tied):
    sizes = {"d_model": 32, "d_kv": 4, "d_ff": 64, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 4}
    config = T5Config(**sizes, feed_forward_proj=feed_forward, tie_word_embeddings=tied, decoder_start_token_id=0)
    torch.manual_seed(0)
    T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(T5).save_pretrained(tmp_path)
    monkeypatch.setattr(packed_t5, "SCORED_TOKENS", 4)
    model = backend(tmp_path)
    assert model.runner is packed_t5
    packed = model(GENERATING + RANKING)
    model.runner = padded
    alone = [model([call])[0] for call in GENERATING + RANKING]
    assert texts(packed) == texts(alone)
    assert scores(packed) == pytest.approx(scores(alone), abs=1e-3)


@pytest.mark.parametrize("architecture", ["t5", "llama", "qwen2"])
def test_onednn_changes_nothing(tmp_path, monkeypatch, architecture):
    """Qwen's layers have a bias, and a piece of a tree may want no logits."""
    name, replies = T5 if architecture == "t5" else random_model(tmp_path, architecture), {}
    monkeypatch.setattr(prefix_tree, "_NARROW_PIECE", 8)
    for pays in (False, True):
        monkeypatch.setattr(onednn, "_pays", lambda pays=pays: pays)
        model = backend(name)
        assert model.network.lm_head.weight.is_mkldnn == pays
        replies[pays] = model(GENERATING + RANKING)
    assert texts(replies[True]) == texts(replies[False])
    assert scores(replies[True]) == pytest.approx(scores(replies[False]), abs=1e-3)


def test_ranking_encodes_a_prompt_once():
    model, encoded = backend(T5), []
    model.network.encoder.embed_tokens.register_forward_hook(lambda _, tokens, __: encoded.append(tokens[0].numel()))
    (reply,) = model(RANKING[:1])
    assert [count for count in encoded if count > len(RANKING[0].options)] == [reply.prompt_tokens]


def test_a_long_prompt_is_never_cut():
    long = Call("", ("Rhine flows through Basel. " * 170 + PROMPTS[0],), 8)
    (reply,) = backend(T5)([long])
    assert (reply.status, reply.text) == ("ok", backend(T5, backend="ctranslate2")([long])[0].text)
    assert reply.prompt_tokens > 1024
    assert [reply.status for reply in backend(T5, max_prompt_tokens=100)([long, GENERATING[0]])] == ["too_long", "ok"]


@pytest.mark.parametrize("architecture", ["llama", "mistral", "qwen2", "qwen3"])
def test_sharing_prefixes_changes_nothing(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(prefix_tree, "_NARROW_PIECE", 16)
    model = backend(random_model(tmp_path, architecture))
    assert model.runner is prefix_tree and narrow_attention.is_installed(model.network)
    shared = model(GENERATING + RANKING)
    model.network.set_attn_implementation("sdpa")
    as_on_a_gpu = model(GENERATING + RANKING)
    model.runner = padded
    for others in (as_on_a_gpu, model(GENERATING + RANKING), [model([call])[0] for call in GENERATING + RANKING]):
        assert texts(shared) == texts(others)
        assert scores(shared) == pytest.approx(scores(others), abs=1e-3)


def test_a_chat_model_answers_alike_on_both_backends():
    plain, converted = backend(CHAT), backend(CHAT, backend="ctranslate2")
    assert "Danube" in plain(GENERATING)[0].text
    assert texts(plain(GENERATING)) == texts(converted(GENERATING))
    assert scores(plain(RANKING)) == pytest.approx(scores(converted(RANKING)), abs=1e-2)


def test_instructions_move_into_the_user_turn_if_the_template_has_no_system_role(tmp_path):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') "
        "}}{% endif %}[{{ m.content }}]{% endfor %}"
    )
    (reply,) = backend(random_model(tmp_path, template=template))([Call("Be brief.", ("Why?",), 2)])
    assert reply.prompt == "[Be brief.\n\nWhy?]"


def test_batches_are_halved_when_memory_runs_out(tmp_path, monkeypatch):
    model, generate = backend(random_model(tmp_path)), prefix_tree.generate
    expected = texts(model(GENERATING))

    def cramped(network, jobs, *more):
        if len(jobs) > 1:
            raise torch.OutOfMemoryError
        return generate(network, jobs, *more)

    monkeypatch.setattr(prefix_tree, "generate", cramped)
    assert texts(model(GENERATING)) == expected
