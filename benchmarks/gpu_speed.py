"""A chat model on a GPU, beside transformers' own batched `generate`: time, memory, and how many replies agree."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import torch
import transformers
import typer
from torch.nn.attention import sdpa_kernel

import missdiag
from missdiag_core.protocol.conditions import conditions_at
from missdiag_core.scoring.replies import ReplyReader
from precompute.backends.base import Call, ModelInfo
from precompute.backends.prefix_tree import shared_length
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.backends.transformers import ATTENTION_KERNELS
from precompute.backends.vocabulary import Vocabulary
from precompute.contract import system_input
from precompute.engine.pool import LocalPool
from precompute.engine.scheduler import dispatcher_for
from precompute.llm.pipeline import Pipeline
from precompute.systems.registry import parse_spec

_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_QWEN_7B = {
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
}
# Prompts, the most tokens in a reply, and the baseline's batch sizes. Random weights use all their tokens.
_TIMED = [(1024, 16, (64, 256)), (256, 128, (256,))]
_COMPARED, _COMPARED_BATCHES = (128, 16), (64, 24)

Answerer = Callable[[Sequence[Call]], list[str]]


def save_random_model(folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(_TOKENIZER)
    config = transformers.Qwen2Config(**_QWEN_7B, eos_token_id=tokenizer.eos_token_id)
    torch.manual_seed(0)
    with torch.device("cuda"):
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    # They cost as much as before, but no reply holds a token that the smaller tokenizer cannot show.
    network.lm_head.weight.data[len(tokenizer) :] = 0
    network.save_pretrained(folder, max_shard_size="4GB")
    tokenizer.save_pretrained(folder)


def direct_calls(name: str, data: str) -> list[Call]:
    """The distinct calls of a sweep of `direct`, question by question."""
    system, dataset = parse_spec(f"direct:{name}", {"mode": "generate"}).build(), missdiag.load(data)
    assert isinstance(system, Pipeline)
    calls = (
        system.answer(system_input(condition.version), ReplyReader.of(instance)).send(None)
        for instance in dataset
        for condition in conditions_at(instance, dataset.places, dataset.operators)
        if condition.feasible
    )
    return list(dict.fromkeys(calls))


def ours(model: ModelInfo) -> Answerer:
    """In the batches that a sweep makes."""
    backend = load_backend(model)

    def answer(calls: Sequence[Call]) -> list[str]:
        keyed = {model.call_key(call): call for call in calls}
        batches = dispatcher_for(model, LocalPool(lambda: backend)).answer(keyed)
        replies = dict(each for batch in batches for each in batch)
        if error := next((reply.error for reply in replies.values() if reply.error), None):
            raise SystemExit(error)
        return [replies[key].text for key in keyed]

    return answer


def plain(network: Any, vocabulary: Vocabulary, size: int, calls: Sequence[Call]) -> list[str]:
    """With prompts of like length together, and our choice of attention kernels, both of which favour it."""
    tokenizer, texts = vocabulary.tokenizer, {}
    prompts = tokenizer(list(map(vocabulary.render, calls)), add_special_tokens=not vocabulary.chat)["input_ids"]
    order = sorted(range(len(calls)), key=lambda at: len(prompts[at]))
    for batch in (order[start : start + size] for start in range(0, len(order), size)):
        given = tokenizer.pad({"input_ids": [prompts[at] for at in batch]}, padding_side="left", return_tensors="pt")
        with sdpa_kernel(ATTENTION_KERNELS):
            output = network.generate(
                **given.to(network.device), max_new_tokens=calls[0].max_tokens, do_sample=False, repetition_penalty=1.0
            )
        for at, tokens in zip(batch, output[:, given["input_ids"].shape[1] :].tolist(), strict=True):
            texts[at] = calls[at].before_stop(vocabulary.read(tokens).answer)
    return [texts[at] for at in range(len(calls))]


def timed(label: str, answer: Answerer, calls: Sequence[Call]) -> None:
    torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    answer(calls)
    seconds, peak = time.perf_counter() - started, torch.cuda.max_memory_allocated() / 1e9
    print(f"{len(calls):,} replies of up to {calls[0].max_tokens} tokens, {label}: {seconds:.1f} s, {peak:.1f} GB")


def race(name: str, calls: Sequence[Call], dtype: str) -> dict[str, list[str]]:
    """Each side's replies to the calls that are compared. In bfloat16, each is then timed."""

    def some(count: int, tokens: int) -> list[Call]:
        return [replace(call, max_tokens=tokens) for call in calls[:count]]

    model = resolve_model(name, ModelSettings.parse({"device": "cuda", "dtype": dtype}, name))
    workloads = _TIMED if dtype == "bfloat16" else []
    _free_memory()
    answer = ours(model)
    replies = {f"MissDiag in {dtype}": answer(some(*_COMPARED))}
    for count, tokens, _ in workloads:
        timed("MissDiag", answer, some(count, tokens))
    del answer
    _free_memory()
    network = transformers.AutoModelForCausalLM.from_pretrained(model.folder, dtype=dtype, device_map="cuda")
    generate = partial(plain, network, Vocabulary(model))
    for size in _COMPARED_BATCHES:
        replies[f"generate in {dtype}, {size} at a time"] = generate(size, some(*_COMPARED))
    for count, tokens, sizes in workloads:
        for size in sizes:
            timed(f"generate, {size} at a time", partial(generate, size), some(count, tokens))
    return replies


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def main(
    model: Annotated[str | None, typer.Option(help="By default, random weights in the shape of Qwen2.5-7B.")] = None,
    data: str = "atlas:dev",
    float32: Annotated[bool, typer.Option(help="Compare in float32 too, which takes twice the memory.")] = True,
) -> None:
    """The random weights take 15 GB in the temporary folder."""
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU here.")
    transformers.logging.disable_progress_bar()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}")
    with TemporaryDirectory() as folder:
        if not model:
            save_random_model(Path(folder))
        calls = direct_calls(model or folder, data)
        replies: dict[str, list[str]] = {}
        for dtype in ("bfloat16", "float32") if float32 else ("bfloat16",):
            replies |= race(model or folder, calls, dtype)
    for reference in [label for label in replies if label.endswith(f"{_COMPARED_BATCHES[0]} at a time")]:
        expected = replies[reference]
        print(f"Against {reference} ({len(expected)} replies, {len(set(expected))} distinct):")
        # Neighbours are versions of one question. If their replies agreed, agreement would show nothing.
        for label, texts in (replies | {"its reply to the next prompt": expected[1:] + expected[:1]}).items():
            same = sum(text == other for text, other in zip(texts, expected, strict=True))
            begun = sum(map(shared_length, texts, expected))
            print(f"  {label}: {same} the same; {begun / sum(map(len, expected)):.0%} of the text before they part")


if __name__ == "__main__":
    typer.run(main)
