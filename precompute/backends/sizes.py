"""How large a model is and how much it can read, from its files and without loading it."""

import json
import math
import re
from pathlib import Path
from typing import Any

# T5's positions are relative, so the 512 tokens of its training are no hard limit. Memory is.
_RELATIVE_POSITION_LIMIT = 2048
_OTHER_SENSES = re.compile(r"vision|visual|audio|multi_modal")
# Quantised checkpoints pack several weights into each number of these types.
_PACKED_BITS = {"U8": 8, "I32": 32, "U32": 32}
_LONGEST_HEADER = 100_000_000


def is_for_text(tensor_name: str) -> bool:
    """False for the parts of a multimodal model that text never passes through."""
    return not _OTHER_SENSES.search(tensor_name)


def parameter_count(folder: Path, config: dict[str, Any]) -> int:
    """The parameters of the language model, with all its experts. It is an estimate for pickled weights."""
    if files := _weight_files(folder, "model.safetensors"):
        bits = _quantised_bits(config)
        return sum(
            math.prod(tensor["shape"]) * (max(1, _PACKED_BITS.get(tensor["dtype"], 0) // bits) if bits else 1)
            for file in files
            for name, tensor in _header(file).items()
            if name != "__metadata__" and is_for_text(name)
        )
    if files := _weight_files(folder, "pytorch_model.bin"):
        width = 2 if "16" in str(config.get("dtype") or config.get("torch_dtype")) else 4
        return sum(file.stat().st_size for file in files) // width
    raise ValueError("it has neither model.safetensors nor pytorch_model.bin, nor an index of either")


def unscaled_weights(folder: Path) -> list[str]:
    """The 8-bit floats that have no scale beside them. transformers would take them as they are."""
    tensors = {
        name: each for file in _weight_files(folder, "model.safetensors") for name, each in _header(file).items()
    }
    scaled = {name.rpartition(".")[0] for name in tensors if "scale" in name and "activation" not in name}
    floats = (name for name, tensor in tensors.items() if tensor.get("dtype", "").startswith("F8_"))
    return sorted(name for name in floats if name.rpartition(".")[0] not in scaled)


def context_limit(folder: Path, config: dict[str, Any]) -> int | None:
    """The most tokens that the model can attend to; None if its configuration names no limit."""
    if "relative_attention_num_buckets" in config:
        return _RELATIVE_POSITION_LIMIT
    limit = config.get("max_position_embeddings", config.get("n_positions"))
    if limit is None and "text_config" in config:
        from transformers import AutoConfig

        # The file may leave out whatever is the architecture's default, as Gemma 3's does.
        return getattr(AutoConfig.from_pretrained(folder).get_text_config(), "max_position_embeddings", None)
    return limit


def _weight_files(folder: Path, name: str) -> list[Path]:
    if (folder / name).exists():
        return [folder / name]
    index = folder / f"{name}.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    return [folder / shard for shard in sorted(set(shards))]


def _header(file: Path) -> dict[str, Any]:
    """A safetensors file begins with the length of a JSON table of its tensors."""
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        if not 0 < length <= _LONGEST_HEADER:
            raise ValueError(f"{file.name} is damaged")
        return json.loads(stream.read(length))


def _quantised_bits(config: dict[str, Any]) -> int | None:
    settings = config.get("quantization_config")
    return int(settings.get("bits") or 4) if settings else None
