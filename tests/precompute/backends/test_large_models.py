"""What large models and GPUs need, tried on tiny ones and a CPU."""

import json
import shutil
from dataclasses import replace

import huggingface_hub
import pytest
import torch

from missdiag_core.errors import MissDiagError
from precompute.backends import ctranslate2, padded, prefix_tree, weights
from precompute.backends.base import Call
from precompute.backends.local import Failure, Job
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.backends.sizes import parameter_count
from tests.support.models import edit_config, loaded, resolved, template, tiny_model

PROMPTS = ["Facts: " + "a likes b. " * count + "Who?" for count in (1, 9, 4)]
CALLS = [Call("", (prompt,), 6) for prompt in PROMPTS]
CALLS += [Call("", (prompt,), options=("a", "b or a", "b")) for prompt in PROMPTS]
EYES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
ARCHITECTURES = {
    "gemma3": {"text_config": {"sliding_window": 16, "max_position_embeddings": 5000}, "vision_config": EYES},
    "mistral3": {"text_config": {"model_type": "mistral"}, "vision_config": EYES},
    "qwen3_5": {
        "text_config": {"layer_types": ["linear_attention", "full_attention"], **LINEAR},
        "vision_config": {
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_heads": 2,
            "out_hidden_size": 32,
        },
    },
    "gemma2": {},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "mixtral": {"num_local_experts": 4},
}


def assert_alike(replies, others):
    assert [(reply.status, reply.text) for reply in replies] == [("ok", reply.text) for reply in others]
    for reply, other in zip(replies, others, strict=True):
        assert list(reply.scores) == pytest.approx(list(other.scores), abs=1e-3)


def watch(backend):
    """The inputs and the logits of every forward pass."""
    passes = []
    backend.network.register_forward_hook(lambda *seen: passes.append((seen[2], seen[3].logits)), with_kwargs=True)
    return passes


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_multimodal_and_expert_models_are_sized_and_run_as_text_models(tmp_path, architecture):
    backend = loaded(tiny_model(tmp_path, template(), architecture, **ARCHITECTURES[architecture]))
    network = backend.network
    language = {*network.get_decoder().parameters(), *network.get_output_embeddings().parameters()}
    assert parameter_count(tmp_path, {}) == sum(weight.numel() for weight in language)
    assert backend.model.max_prompt_tokens == network.config.get_text_config().max_position_embeddings
    assert_alike(backend(CALLS), [backend([call])[0] for call in CALLS])


@pytest.mark.parametrize(
    ("dtype", "rows", "quantised", "small"),
    [("BF16", 10_000, None, True), ("BF16", 20_000, None, False), ("U8", 10_000, {"quant_method": "mxfp4"}, False)],
)
def test_size_comes_from_every_shard(tmp_path, dtype, rows, quantised, small):
    (tiny_model(tmp_path) / "model.safetensors").unlink()
    shards = {f"experts.{number}": f"model-{number}.safetensors" for number in range(2)}
    for tensor, file in shards.items():
        header = json.dumps({tensor: {"dtype": dtype, "shape": [rows, 100_000]}}).encode()
        (tmp_path / file).write_bytes(len(header).to_bytes(8, "little") + header)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    edit_config(tmp_path, quantization_config=quantised)
    assert resolved(tmp_path).small == small


def test_damaged_weights_are_refused(tmp_path):
    file = tiny_model(tmp_path) / "model.safetensors"
    file.write_text("a pointer to a file that was never fetched")
    with pytest.raises(MissDiagError, match="damaged"):
        resolved(tmp_path)


@pytest.mark.parametrize("runner", [prefix_tree, padded])
def test_masks_and_logits_are_bounded_and_results_stay(tmp_path, monkeypatch, runner):
    backend = loaded(tiny_model(tmp_path))
    expected, passes = backend(CALLS), watch(backend)
    backend.runner = runner
    monkeypatch.setattr(prefix_tree, "_MASK_CELLS", 2000)
    for module in (prefix_tree, padded):
        monkeypatch.setattr(module, "SCORED_TOKENS", 8)
    assert_alike(backend(CALLS), expected)
    assert max(inputs["attention_mask"].numel() for inputs, _ in passes if "attention_mask" in inputs) <= 2000
    assert max(logits.shape[0] * logits.shape[1] for _, logits in passes) <= 8


def test_on_a_cpu_a_piece_of_the_tree_skips_the_other_prompts(tmp_path, monkeypatch):
    monkeypatch.setattr(prefix_tree, "_NARROW_PIECE", 8)
    backend = loaded(tiny_model(tmp_path))
    passes = watch(backend)
    replies = backend([Call("", (f"{name} likes b. " * 9,), options=("a", "b")) for name in "pqrstuvw"])
    longest = max(reply.prompt_tokens for reply in replies)
    assert max(inputs["attention_mask"].shape[-1] for inputs, _ in passes) < 2 * longest


@pytest.mark.parametrize("split", [prefix_tree.batches, padded.batches])
def test_long_replies_make_smaller_batches(split):
    def largest(max_tokens):
        jobs = [Job(Call("", ("",), max_tokens), [number], []) for number in range(256)]
        return max(map(len, split(jobs, 8192)))

    assert (largest(256), largest(4096)) == (256, 32)


def test_cudnn_attention_is_never_chosen(tmp_path):
    backend, allowed = loaded(tiny_model(tmp_path)), set()
    backend.network.register_forward_hook(lambda *_: allowed.add(torch.backends.cuda.cudnn_sdp_enabled()))
    backend(CALLS)
    assert (allowed, torch.backends.cuda.cudnn_sdp_enabled()) == ({False}, True)


@pytest.mark.parametrize("runner", [prefix_tree, padded])
@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_a_prompt_that_does_not_fit_in_memory_fails_alone(tmp_path, runner, error):
    backend = loaded(tiny_model(tmp_path))
    backend.runner, expected = runner, backend(CALLS)

    def cramped(_, __, inputs):
        if inputs["input_ids"].numel() > 100:
            raise error

    backend.network.register_forward_pre_hook(cramped, with_kwargs=True)
    replies = backend(CALLS)
    for index in (4, 1):
        failed, _ = replies.pop(index), expected.pop(index)
        assert (failed.status, "out of memory" in failed.error) == ("failed", True)
    assert_alike(replies, expected)


def test_it_fails_alone_under_ctranslate2_too():
    def cramped(jobs):
        if "long" in jobs:
            raise RuntimeError("CUDA failed with error out of memory")
        return [job.upper() for job in jobs]

    assert ctranslate2._within_memory(cramped, ["a", "long", "b"]) == ["A", Failure.OUT_OF_MEMORY, "B"]


def test_the_device_is_the_workers_and_a_worker_never_falls_back(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "has_cuda", lambda: False)
    model = resolve_model(str(tiny_model(tmp_path)), ModelSettings(), has_gpu=True)
    assert (model.identity["device"], model.identity["dtype"]) == ("cuda", "bfloat16")
    with pytest.raises(MissDiagError, match="no GPU here"):
        load_backend(model)
    monkeypatch.setattr(weights, "has_cuda", lambda: True)
    assert resolve_model(str(tmp_path), ModelSettings(), has_gpu=False).device == "cpu"
    with pytest.raises(MissDiagError, match="workers have no GPU"):
        resolve_model(str(tmp_path), ModelSettings(device="cuda"), has_gpu=False)


def test_a_worker_fetches_the_resolved_revision_itself(tmp_path, monkeypatch):
    folder, asked = tiny_model(tmp_path / "driver" / "c0ffee"), []

    def snapshot(name, revision, **_):
        asked.append((name, revision))
        return folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    model = resolved("some/model")
    folder = shutil.move(folder, tmp_path / "worker")
    assert load_backend(model)(CALLS[:1])[0].status == "ok"
    assert list(dict.fromkeys(asked)) == [("some/model", None), ("some/model", "c0ffee")]


def test_a_worker_refuses_a_folder_that_is_absent_or_different(tmp_path):
    model = resolved(tiny_model(tmp_path))
    with pytest.raises(MissDiagError, match="no such folder on"):
        load_backend(replace(model, source=tmp_path / "elsewhere"))
    tiny_model(tmp_path, num_hidden_layers=1)
    with pytest.raises(MissDiagError, match="not those that the run began with"):
        load_backend(model)
