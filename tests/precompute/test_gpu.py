"""CUDA against the CPU, on tiny random weights. Without a GPU nothing here is collected, since CI fails on a skip."""

import gc
import random
from dataclasses import replace

import pytest
import torch

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.backends.weights import has_cuda
from precompute.trained.batch import Example
from precompute.trained.checkpoint import Checkpoint
from precompute.trained.predict import probabilities
from precompute.trained.settings import SETTINGS
from precompute.trained.training import train
from tests.precompute.backends.test_large_models import ARCHITECTURES, CALLS, assert_alike
from tests.precompute.trained.test_networks import encode, network_of
from tests.support.models import loaded, template, tiny_model, tiny_t5

__test__ = has_cuda()

OTHERS = {"llama": {}, "qwen2": {}, "qwen3": {}, "mistral": {"sliding_window": None}, "gpt2": {}}


def on_gpu(folder, **settings):
    backend = load_backend(resolve_model(str(folder), ModelSettings(**settings)))
    assert backend.network.device.type == "cuda"
    return backend


@pytest.fixture
def allow():
    """Lets PyTorch take only so many more megabytes of the GPU, so that it really runs out."""

    def allow(megabytes):
        gc.collect()
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + megabytes * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield allow
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("architecture", ["t5", *OTHERS, *ARCHITECTURES])
def test_float32_gives_the_cpus_replies_and_half_precision_comes_close(tmp_path, architecture):
    if architecture == "t5":
        tiny_t5(tmp_path)
    else:
        tiny_model(tmp_path, template(), architecture, **(OTHERS | ARCHITECTURES)[architecture])
    expected = loaded(tmp_path)(CALLS)
    assert_alike(on_gpu(tmp_path, dtype="float32")(CALLS), expected)
    for dtype in ("bfloat16", "float16"):
        for reply, exact in zip(on_gpu(tmp_path, dtype=dtype)(CALLS), expected, strict=True):
            assert (reply.status, list(reply.scores)) == ("ok", pytest.approx(list(exact.scores), rel=0.1))


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_batches_shrink_to_the_memory_and_a_prompt_beyond_it_fails_alone(tmp_path, allow, architecture):
    folder = tiny_model(tmp_path, None, architecture, intermediate_size=2**15, initializer_range=0.05)
    backend = on_gpu(folder, dtype="float32")
    calls = [Call("", (f"{number} likes b. " * 8,), 4) for number in range(32)]
    calls += [replace(call, options=("a", "b or a")) for call in calls]
    expected = backend(calls)
    allow(200)
    assert_alike(backend(calls), expected)
    failed, *others = backend([Call("", ("a likes b. " * 400,), 4), *calls])
    assert "out of memory on one prompt of 4,400 tokens" in failed.error
    assert_alike(others, expected)


def test_weights_that_do_not_fit_are_refused(tmp_path, allow):
    tiny_model(tmp_path, intermediate_size=2**19)
    allow(20)
    with pytest.raises(MissDiagError, match="do not fit"):
        on_gpu(tmp_path)


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_network_gives_a_large_graph_the_same_probabilities_each_time(kind):
    draw, network = random.Random(0), network_of(kind)
    edges = sorted({(draw.randrange(40), f"r{draw.randrange(30)}", draw.randrange(400)) for _ in range(5000)})
    graph = [Example("what is it", list(map(str, range(400))), edges, [0, 1], [])]
    (expected,) = probabilities(network, graph, encode, "cpu")
    first, *others = (list(probabilities(network.cuda(), graph, encode, "cuda")[0].items()) for _ in range(20))
    assert dict(first) == pytest.approx(expected, abs=1e-3)
    assert all(other == first for other in others)


@pytest.mark.parametrize("kind", SETTINGS)
def test_training_is_seeded(tmp_path, kind):
    rows = load_dataset("atlas:train", Protocol(limit=120))
    for name in "ab":
        train(kind, SETTINGS[kind](epochs=2, device="cuda"), rows, None, tmp_path / name)
    assert len({Checkpoint.open(tmp_path / name, kind).weights_sha256 for name in "ab"}) == 1
