"""Tiny models with random weights and a tokenizer of single bytes, built with no download."""

import json

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    PreTrainedTokenizerFast,
)

from precompute.backends.resolve import ModelSettings, load_backend, resolve_model

SPECIAL = ["<pad>", "<eos>", "<over>", "[THINK]", "[/THINK]"]
SPECIAL += ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "<|return|>"]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 8192,
    "vocab_size": 256 + len(SPECIAL),
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": 1,
}


def template(opening="", end="<eos>", preamble=""):
    """`opening` follows the last turn, and `end` closes each."""
    turns = "{% for m in messages %}{{ m.role }}: {{ m.content }}" + end + "{% endfor %}"
    return preamble + turns + "{% if add_generation_prompt %}assistant: " + opening + "{% endif %}"


def _save_tokenizer(folder, chat_template=None):
    pieces = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(SPECIAL)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>", pad_token="<pad>")
    tokenizer.chat_template = chat_template
    tokenizer.save_pretrained(folder)


def tiny_t5(folder):
    _save_tokenizer(folder)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4, "vocab_size": SIZES["vocab_size"]}
    torch.manual_seed(0)
    config = AutoConfig.for_model("t5", **sizes, decoder_start_token_id=0)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def tiny_model(folder, chat_template=None, architecture="llama", **config):
    """A `text_config` among `config` makes it a multimodal checkpoint."""
    _save_tokenizer(folder, chat_template)
    torch.manual_seed(0)
    if "text_config" in config:
        config["text_config"] = SIZES | config["text_config"]
        network = AutoModelForImageTextToText.from_config(AutoConfig.for_model(architecture, **config))
    else:
        network = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **SIZES | config))
    network.save_pretrained(folder)
    return folder


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


def edit_weights(folder, edit):
    """`edit` changes the checkpoint's table of tensors in place."""
    file = folder / "model.safetensors"
    edit(tensors := {name: tensor.clone() for name, tensor in load_file(file).items()})
    save_file(tensors, file)
    return folder


def resolved(folder, **settings):
    return resolve_model(str(folder), ModelSettings(device="cpu", **settings))


def loaded(folder, **settings):
    return load_backend(resolved(folder, **settings))


def make_it_write(backend, text):
    """Overrides the logits, so that the backend's own decoding loop gives `text` to any one prompt."""
    script = [*backend.vocabulary.tokenizer.encode(text, add_special_tokens=False), backend.vocabulary.ends[0]]
    written = 0

    def steer(_, __, inputs, output):
        nonlocal written
        written = 0 if inputs["input_ids"].shape[1] > 1 else written + 1
        output.logits[..., script[written]] += 1000

    backend.network.register_forward_hook(steer, with_kwargs=True)
    return backend
