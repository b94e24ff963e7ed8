"""Checkpoints as people have them: quantised, incomplete, with Mistral's tokenizers, and on other hardware."""

import base64
import json
import math
import sys

import huggingface_hub
import pytest
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, BertConfig, BertForMaskedLM, PreTrainedModel, PreTrainedTokenizerFast
from transformers.integrations.mistral import tokenizer as tekken_conversion
from transformers.integrations.mxfp4 import FP4_VALUES
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES
from transformers.quantizers import HfQuantizer
from transformers.quantizers.quantizer_awq import AwqQuantizer

from missdiag_core.errors import MissDiagError
from precompute.backends import network, padded, prefix_tree, quantisation, weights
from precompute.backends.base import Call
from precompute.backends.encoder import TextEncoder
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.backends.vocabulary import Vocabulary
from tests.support.models import edit_config, edit_weights, loaded, resolved, template, tiny_model, tiny_t5

PROMPTS = ["Who likes a?", "Who likes b ~ c?", "Who likes c, then?"]
CALLS = [Call("", (prompt,), 4) for prompt in PROMPTS] + [Call("", (each,), options=("a", "bc")) for each in PROMPTS]
LAYER = "model.layers.1.mlp.down_proj"
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [16, 16]}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSDIAG_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def gpus(monkeypatch):
    """Makes PyTorch tell of GPUs with these compute capabilities, and 1,000 free bytes each."""

    def gpus(*capabilities):
        monkeypatch.setattr(weights, "has_cuda", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu=0: capabilities[gpu])
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1000, 2000))

    return gpus


def notices(caplog):
    return [record.message for record in caplog.records if record.name == "missdiag"]


def results(replies):
    return [(reply.status, reply.text, pytest.approx(list(reply.scores), abs=1e-3)) for reply in replies]


def in_fp8(tensors):
    """Quantises the layers in place, and returns the weights that they then stand for."""
    exact = {}
    for name in [name for name in tensors if name.endswith("proj.weight")]:
        tensors[name] = (tensors[name] * 64).to(torch.float8_e4m3fn)
        tensors[f"{name}_scale_inv"] = torch.full([size // 16 for size in tensors[name].shape], 1 / 64)
        exact[name] = tensors[name].float() / 64
    return exact


def in_mxfp4(tensors):
    """As `in_fp8`, for the experts of gpt-oss: two weights to a byte, and a power of two for every 32."""
    exact = {}
    for name in [name for name in tensors if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, inputs, outputs = tensors.pop(name).shape
        codes = torch.randint(16, (experts, outputs, inputs // 32, 32))
        tensors[f"{name}_blocks"] = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8)
        tensors[f"{name}_scales"] = torch.full(codes.shape[:-1], 127 - 3, dtype=torch.uint8)
        exact[name] = (torch.tensor(FP4_VALUES)[codes] / 8).flatten(2).mT.contiguous()
    return exact


@pytest.mark.parametrize(
    ("settings", "quantise", "model"),
    [
        (FP8, in_fp8, {}),
        ({"quant_method": "mxfp4"}, in_mxfp4, {"architecture": "gpt_oss", "num_local_experts": 4}),
    ],
)
def test_fp8_and_mxfp4_answer_as_the_weights_that_they_stand_for(tmp_path, settings, quantise, model):
    exact = {}
    packed = edit_weights(tiny_model(tmp_path / "packed", **model), lambda tensors: exact.update(quantise(tensors)))
    plain = edit_weights(tiny_model(tmp_path / "plain", **model), lambda tensors: tensors.update(exact))
    replies = loaded(edit_config(packed, quantization_config=settings))(CALLS)
    assert [("ok", reply.text, list(reply.scores)) for reply in replies] == results(loaded(plain)(CALLS))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"quantization_config": {"quant_method": "modelopt"}}, "modelopt, which transformers cannot read"),
        ({"text_config": {"quantization_config": {"quant_method": "modelopt"}}}, "modelopt"),
        ({"quantization_config": {"bits": 4, "group_size": 64}}, "an unnamed method"),
        ({"quantization_config": {"quant_method": "eetq"}}, "downloaded code"),
        ({"quantization_config": {"load_in_4bit": True}}, "pip install bitsandbytes$"),
        ({"quantization_config": {"quant_method": "awq"}}, "pip install gptqmodel$"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, "pip install gptqmodel optimum$"),
        ({"quantization_config": {"quant_method": "compressed-tensors"}}, "pip install compressed-tensors$"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "pip install aqlm"),
    ],
)
def test_a_quantisation_that_cannot_run_is_refused_by_its_config_alone(tmp_path, monkeypatch, config, message):
    monkeypatch.setattr(quantisation, "find_spec", lambda _: None)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama"} | config))
    with pytest.raises(MissDiagError, match=message):
        resolved(tmp_path)


@pytest.mark.parametrize("as_with_bitsandbytes", [False, True])
def test_a_quantised_model_runs_in_the_dtype_that_is_stored(tmp_path, monkeypatch, as_with_bitsandbytes):
    edit_weights(tiny_model(tmp_path), lambda tensors: tensors.update({k: v.bfloat16() for k, v in tensors.items()}))
    if as_with_bitsandbytes:
        monkeypatch.setattr(HfQuantizer, "get_new_dtype", lambda *_: None)
    backend = loaded(edit_config(edit_weights(tmp_path, in_fp8), quantization_config=FP8, dtype="bfloat16"))
    assert {weight.dtype for weight in backend.network.parameters()} == {torch.float32}


def test_a_quantised_model_needs_accelerate_and_the_transformers_backend(tmp_path, monkeypatch):
    edit_config(tiny_model(tmp_path), quantization_config=FP8)
    with pytest.raises(MissDiagError, match="needs the transformers backend"):
        resolved(tmp_path, backend="ctranslate2")
    monkeypatch.setitem(sys.modules, "accelerate", None)
    with pytest.raises(MissDiagError, match=r'pip install "\.\[sweep\]"'):
        resolved(tmp_path)


def test_on_a_cluster_it_is_the_worker_that_needs_the_package(tmp_path, monkeypatch):
    monkeypatch.setattr(quantisation, "find_spec", lambda _: None)
    edit_config(tiny_model(tmp_path), quantization_config={"quant_method": "awq"})
    model = resolve_model(str(tmp_path), ModelSettings(), has_gpu=False)
    with pytest.raises(MissDiagError, match="pip install gptqmodel"):
        load_backend(model)


@pytest.mark.parametrize(
    ("settings", "has_gpu", "revision"), [(FP8, False, 1), (FP8, True, 3), ({"load_in_4bit": True}, False, 3)]
)
def test_stored_replies_are_dropped_where_the_arithmetic_is_new(tmp_path, settings, has_gpu, revision):
    edit_config(tiny_model(tmp_path), quantization_config=settings)
    assert resolve_model(str(tmp_path), ModelSettings(), has_gpu).backend_revision == revision


def unscaled(tensors):
    in_fp8(tensors)
    del tensors[f"{LAYER}.weight_scale_inv"]


@pytest.mark.parametrize(
    ("edit", "config", "message"),
    [
        (lambda tensors: tensors.pop(f"{LAYER}.weight"), {}, "lack weights"),
        (lambda tensors: tensors.update({f"{LAYER}.bias": torch.ones(32)}), {}, "leave out.*down_proj.bias"),
        (lambda tensors: tensors.update({"adapter.weight": torch.ones(32)}), {}, "leave out.*adapter"),
        (in_fp8, {}, "leave out.*scale"),
        (unscaled, {"quantization_config": FP8}, "lack the scales"),
        (lambda _: None, {"num_hidden_layers": 1}, "leave out.*layers.1"),
        (lambda _: None, {"intermediate_size": 48}, "other shapes"),
    ],
)
def test_weights_that_are_missing_unused_or_misshapen_are_refused(tmp_path, edit, config, message):
    edit_config(edit_weights(tiny_model(tmp_path), edit), **config)
    for backend in ["transformers", "ctranslate2"][: 1 if "quantization_config" in config else 2]:
        with pytest.raises(MissDiagError, match=message):
            loaded(tmp_path, backend=backend)


def test_an_expert_without_its_scales_is_refused(tmp_path):
    edit_weights(tiny_model(tmp_path, None, "gpt_oss", num_local_experts=4), in_mxfp4)
    edit_weights(tmp_path, lambda tensors: tensors.pop("model.layers.0.mlp.experts.down_proj_scales"))
    with pytest.raises(MissDiagError, match="missing or misshapen"):
        loaded(edit_config(tmp_path, quantization_config={"quant_method": "mxfp4"}))


def test_weights_that_no_reply_depends_on_may_be_unused(tmp_path):
    expected = results(loaded(tiny_model(tmp_path))(CALLS))
    spare = ["mtp.fc.weight", "v_head.summary.weight", "vision_tower.weight", "model.layers.0.self_attn.k_scale"]
    edit_weights(tmp_path, lambda tensors: tensors.update({name: torch.ones(1) for name in spare}))
    assert [(reply.status, reply.text, reply.scores) for reply in loaded(tmp_path)(CALLS)] == expected


def test_an_encoder_may_have_any_head_but_needs_its_body(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertForMaskedLM(BertConfig(**sizes, vocab_size=300)).save_pretrained(tiny_model(tmp_path))
    assert TextEncoder(str(tmp_path)).width == 8
    edit_weights(tmp_path, lambda tensors: tensors.pop("bert.encoder.layer.0.output.dense.weight"))
    with pytest.raises(MissDiagError, match="lack weights"):
        TextEncoder(str(tmp_path))


def test_a_warning_of_transformers_is_shown_once_unless_it_is_dealt_with(tmp_path, caplog):
    loaded(tiny_t5(tmp_path / "t5"))([*CALLS, Call("", ("a" * 600,), 1)])
    assert not notices(caplog)
    rope = {"rope_type": "default", "rope_theta": 1e4, "a_new_stretch": 2}
    loaded(edit_config(tiny_model(tmp_path), rope_parameters=rope))
    assert ["a_new_stretch" in message for message in notices(caplog)] == [True]


TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MISTRALS_SPECIAL = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "<pad>"]


@pytest.mark.parametrize(
    ("fourth_token", "pattern", "words", "revision"),
    [("[INST]", r"'t|'T|\w+", ["'The"], 3), ("[INST]", TEKKEN, ["'The"], 1), ("other", r"'T|\w+", ["'T", "he"], 1)],
    ids=["wrong", "right", "not Tekken"],
)
def test_mistrals_pattern_is_mended_and_only_then_are_old_replies_dropped(
    tmp_path, caplog, fourth_token, pattern, words, revision
):
    edit_config(tiny_model(tmp_path, architecture="mistral"), transformers_version="4.50.0")
    # transformers looks only at vocabularies as large as Tekken's.
    pieces = [*MISTRALS_SPECIAL[:3], fourth_token, "'The", "'T", "he", *map(str, range(100_000))]
    core = Tokenizer(models.WordLevel({piece: number for number, piece in enumerate(pieces)}, "<unk>"))
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    core.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    model = resolved(tmp_path)
    assert (Vocabulary(model).tokenizer.tokenize("'The"), model.backend_revision) == (words, revision)
    assert not notices(caplog)


def with_tekken(folder):
    config = {"pattern": TEKKEN, "num_vocab_tokens": 256, "default_vocab_size": 266, "default_num_special_tokens": 10}
    special = [{"rank": n, "token_str": text, "is_control": True} for n, text in enumerate(MISTRALS_SPECIAL)]
    pieces = [{"rank": n, "token_bytes": base64.b64encode(bytes([n])).decode()} for n in range(256)]
    (folder / "tekken.json").write_text(json.dumps({"config": config, "vocab": pieces, "special_tokens": special}))
    return folder


def test_tekken_beside_the_usual_tokenizer_changes_nothing(tmp_path, monkeypatch):
    expected = loaded(tiny_model(tmp_path, template(), "mistral"))(CALLS)
    # As where mistral-common is installed. It cannot be here, since it needs an older NumPy.
    monkeypatch.setitem(TOKENIZER_MAPPING_NAMES, "mistral", "MistralCommonBackend")
    monkeypatch.setattr(tekken_conversion, "is_mistral_common_available", lambda: True)
    backend = loaded(with_tekken(tmp_path))
    assert (backend(CALLS), backend.model.backend_revision) == (expected, 1)


def test_tekken_alone_is_converted_and_never_run_without_a_template(tmp_path, monkeypatch):
    monkeypatch.setattr(tekken_conversion, "is_mistral_common_available", lambda: False)
    for file in with_tekken(tiny_model(tmp_path, None, "mistral", vocab_size=266, eos_token_id=2)).glob("tokenizer*"):
        file.unlink()
    with pytest.raises(MissDiagError, match=r"pip install .*mistral-common"):
        resolved(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("{{ bos_token }}[INST]{{ messages[0].content }}[/INST]")
    backend = loaded(tmp_path)
    (reply,) = backend([Call("", ("A",), 4)])
    assert (reply.status, backend.vocabulary.ends, backend.model.backend_revision) == ("ok", [2], 3)
    assert backend.vocabulary.encode(reply.prompt) == [1, 3, 10 + ord("A"), 4]


def overflowing(folder, size=1e5):
    """Only `~` has an embedding too large for float16."""
    token = PreTrainedTokenizerFast.from_pretrained(folder).convert_tokens_to_ids("~")

    def edit(tensors):
        tensors.get("model.embed_tokens.weight", tensors.get("shared.weight"))[token] = size

    return edit_weights(folder, edit)


@pytest.mark.parametrize("runner", [prefix_tree, padded])
def test_an_overflow_fails_its_own_calls_and_no_others(tmp_path, runner):
    backend = loaded(overflowing(tiny_model(tmp_path)), dtype="float16")
    backend.runner = runner
    replies = backend(CALLS)
    assert [reply.status for reply in replies] == ["ok", "failed", "ok"] * 2
    assert all("Set dtype to bfloat16 or float32" in reply.error for reply in replies[1::3])
    alone = [backend([call])[0] for call in CALLS[::3]]
    assert (replies[0].text, replies[3].scores) == (alone[0].text, pytest.approx(alone[1].scores, abs=0.05))
    assert {reply.status for reply in loaded(tmp_path)(CALLS)} == {"ok"}
    assert (backend.model.backend_revision, resolved(tmp_path).backend_revision) == (3, 1)


def test_an_infinite_logit_fails_even_where_logits_are_capped(tmp_path):
    tiny_model(tmp_path, None, "gemma2", tie_word_embeddings=False)
    edit_weights(tmp_path, lambda tensors: tensors["lm_head.weight"][5, :1].fill_(1e5))
    assert {reply.status for reply in loaded(tmp_path, dtype="float16")(CALLS)} == {"failed"}


@pytest.mark.parametrize("backend", ["transformers", "ctranslate2"])
@pytest.mark.parametrize("make", [tiny_t5, tiny_model])
def test_nan_fails_in_every_way_of_running(tmp_path, make, backend):
    # CTranslate2 wants these tokens named.
    PreTrainedTokenizerFast.from_pretrained(make(tmp_path), bos_token="<pad>", unk_token="<over>").save_pretrained(
        tmp_path
    )
    replies = loaded(overflowing(tmp_path, math.nan), backend=backend)(CALLS)
    assert [(reply.status, "dtype" in reply.error) for reply in replies[1::3]] == [("failed", True)] * 2


@pytest.mark.parametrize(
    ("capabilities", "dtype"), [([(8, 0)], "bfloat16"), ([(7, 5)], "float16"), ([(9, 0), (7, 0)], "float16")]
)
def test_bfloat16_is_chosen_only_where_every_gpu_has_it(tmp_path, gpus, capabilities, dtype):
    folder = str(tiny_model(tmp_path))
    gpus(*capabilities)
    model = resolve_model(folder, ModelSettings())
    assert (model.device, model.dtype, model.backend) == ("cuda", dtype, "transformers")
    assert resolve_model(folder, ModelSettings(dtype="bfloat16")).dtype == "bfloat16"


def test_the_stored_dtype_is_the_one_that_a_quantisation_imposes(tmp_path, monkeypatch, gpus):
    folder = str(edit_config(tiny_model(tmp_path), quantization_config={"quant_method": "awq"}))
    gpus((8, 0))
    monkeypatch.setattr(quantisation, "find_spec", lambda _: True)
    monkeypatch.setattr(AwqQuantizer, "validate_environment", lambda *_, **__: None)
    assert resolve_model(folder, ModelSettings()).dtype == "float16"
    with pytest.raises(MissDiagError, match="Set dtype to float16"):
        resolve_model(folder, ModelSettings(dtype="bfloat16"))


def test_mps_is_used_on_request(tmp_path, monkeypatch):
    folder = str(tiny_model(tmp_path))
    monkeypatch.setattr(weights, "has_cuda", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(MissDiagError, match="no Apple GPU"):
        resolve_model(folder, ModelSettings(device="mps"))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert resolve_model(folder, ModelSettings()).device == "cpu"
    with pytest.raises(MissDiagError, match="does not run on mps"):
        resolve_model(folder, ModelSettings(device="mps", backend="ctranslate2"))
    assert network._placement("mps") == {"device_map": "mps"}
    monkeypatch.setattr(network, "_placement", lambda _: {"device_map": "cpu"})
    backend = load_backend(resolve_model(folder, ModelSettings(device="mps")))
    assert (backend.model.dtype, {reply.status for reply in backend(CALLS)}) == ("bfloat16", {"ok"})


def test_a_model_goes_on_to_the_next_gpu_and_never_to_the_cpu(gpus):
    gpus((8, 0))
    assert network._placement("cuda") == {"device_map": "cuda"}
    gpus((8, 0), (8, 0), (8, 0))
    assert network._placement("cuda") == {"device_map": "sequential", "max_memory": {0: 850, 1: 850, 2: 1000}}


def test_a_model_that_fits_nowhere_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "_placement", lambda _: {"device_map": "sequential", "max_memory": {"cpu": 100_000}})
    with pytest.raises(MissDiagError, match="do not fit"):
        network.load_network(AutoModelForCausalLM, "m", tiny_model(tmp_path), torch.float32, "cuda")


def test_the_tree_gives_no_tensor_that_would_index_another_gpus_states(tmp_path):
    backend, kept = loaded(tiny_model(tmp_path)), set()
    expected = backend(CALLS)
    backend.network.register_forward_pre_hook(
        lambda *seen: kept.add(type(seen[2].get("logits_to_keep", []))), with_kwargs=True
    )
    for part in (backend.network, *backend.network.model.layers, backend.network.lm_head):
        add_hook_to_module(part, AlignDevicesHook("cpu", io_same_device=part is backend.network))
    assert (backend(CALLS), kept) == (expected, {list})


def test_a_checkpoint_keeps_its_choice_among_pytorchs_own_ways(tmp_path):
    edit_config(tiny_model(tmp_path, None, "gemma2"), attn_implementation="eager")
    assert loaded(tmp_path).network.config._attn_implementation == "eager"


def test_loading_fetches_no_kernel(tmp_path, monkeypatch, gpus):
    kernel = "kernels-community/flash-attn2"
    edit_config(edit_weights(tiny_model(tmp_path), in_fp8), quantization_config=FP8, attn_implementation=kernel)
    # On such a GPU, transformers would keep the weights in FP8 for a kernel of the hub's.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (9, 0))
    set_use_kernels, seen = PreTrainedModel.set_use_kernels, []

    def watched(self, use_kernels, *more):
        seen.append((use_kernels, huggingface_hub.is_offline_mode()))
        set_use_kernels(self, use_kernels, *more)

    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", watched)
    loaded_network = loaded(tmp_path).network
    assert (seen, huggingface_hub.is_offline_mode()) == ([(False, True)], False)
    assert {weight.dtype for weight in loaded_network.parameters()} == {torch.float32}
