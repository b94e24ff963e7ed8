"""Loading a checkpoint into a transformers network, with every weight in its place or not at all."""

import re
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from missdiag_core.errors import MissDiagError
from precompute.backends.local import is_out_of_memory
from precompute.backends.quantisation import quantisation_of
from precompute.backends.sizes import is_for_text, unscaled_weights

# What a checkpoint may hold that no reply depends on: heads for training and for drafting tokens ahead, masks and
# tables that are now computed, and the scales of activations and caches, which are not quantised here.
_SPARE = re.compile(
    r"(^|\.)(mtp\w*|medusa_head|v_head|value_head|mm_projector|image\w*)(\.|$)"
    r"|\.(masked_bias|causal_mask|inv_freq|position_ids|(k|v|kv|activation)_scale)$"
)
# A checkpoint may choose how attention and experts are computed, and other ways can be kernels on the hub.
_IN_PYTORCH = (None, "eager", "sdpa", "batched_mm", "grouped_mm")
_SHARE_FOR_WEIGHTS = 0.85
"""Of a GPU's free memory, while another GPU has room. The rest is for batches."""


def load_network(kind: Any, name: str, folder: Path, dtype: torch.dtype | None, device: str = "cpu") -> Any:
    """`kind` is a transformers class. Call this within `loading`."""
    config = AutoConfig.from_pretrained(folder)
    for choice in ("_attn_implementation", "_experts_implementation"):
        if getattr(config, choice) not in _IN_PYTORCH:
            setattr(config, choice, None)
    if quantisation := quantisation_of(name, config.to_dict()):
        config.quantization_config = quantisation.settings
        if quantisation.method == "bitsandbytes":
            config.quantization_config["bnb_4bit_compute_dtype"] = dtype
        if quantisation.is_expanded and (bare := unscaled_weights(folder)):
            raise MissDiagError(f"{name}: its files lack the scales of quantised weights, such as {bare[0]}.")
    try:
        network, report = kind.from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            use_kernels=False,
            ignore_mismatched_sizes=True,  # so that they are in the report, by name
            output_loading_info=True,
            **(_placement(device) if quantisation or device != "cpu" else {}),
        )
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise _too_large(name, device) from error
        if "CONVERSION" in str(error):  # it points to a report that is not shown
            raise MissDiagError(
                f"{name}: its weights cannot be put together. Some are missing or misshapen."
            ) from error
        raise
    if "disk" in getattr(network, "hf_device_map", {}).values():
        raise _too_large(name, device)
    _require_every_weight(name, network, report)
    if quantisation:
        _cast_plain_weights(network, dtype)
    return network.eval()


def _cast_plain_weights(network: Any, dtype: torch.dtype | None) -> None:
    """With bitsandbytes, transformers leaves them in the checkpoint's type, in which the model would then run."""
    embeddings = getattr(network.get_input_embeddings(), "weight", None)
    saved_as = getattr(embeddings, "dtype", None)
    if saved_as in (torch.float16, torch.bfloat16, torch.float32):
        for weight in network.parameters():
            if type(weight) is torch.nn.Parameter and weight.dtype == saved_as:
                weight.data = weight.data.to(dtype)


def _placement(device: str) -> dict[str, Any]:
    """A model stays on the first GPU if it fits there, and else goes on to the next ones."""
    if device != "cuda" or (gpus := torch.cuda.device_count()) == 1:
        return {"device_map": device}
    free = [torch.cuda.mem_get_info(gpu)[0] for gpu in range(gpus)]
    room = [int(each * _SHARE_FOR_WEIGHTS) for each in free[:-1]] + free[-1:]
    return {"device_map": "sequential", "max_memory": dict(enumerate(room))}


def _too_large(name: str, device: str) -> MissDiagError:
    more = " A model can span all visible GPUs, but with --workers each copy has one." if device == "cuda" else ""
    return MissDiagError(f"{name}: its weights do not fit in the memory of the {device} device.{more}")


def _require_every_weight(name: str, network: Any, report: dict[str, Any]) -> None:
    """transformers fills a gap with random numbers, drops what it has no place for, and only logs either."""
    missing, unused = report["missing_keys"], [key for key in report["unexpected_keys"] if not _SPARE.search(key)]
    if not network.can_generate():
        # A bare encoder is read at its last states, whatever head it was saved with.
        body = {part for part, _ in network.named_children()} - {"pooler"}
        prefix = f"{network.base_model_prefix}."
        missing, unused = (
            [key for key in keys if key.removeprefix(prefix).split(".")[0] in body] for keys in (missing, unused)
        )
    faults = {
        "its files lack weights that it needs": missing,
        "its files hold weights that transformers would leave out": unused,
        "its files hold weights of other shapes than its config.json gives": [
            key for key, *_ in report["mismatched_keys"]
        ],
    }
    for fault, keys in faults.items():
        if found := sorted(filter(is_for_text, keys)):
            raise MissDiagError(f"{name}: {fault}, such as {found[0]}. It would not give the model's own replies.")
