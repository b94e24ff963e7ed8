"""Checkpoints whose weights are quantised: which of them can be run, and what that takes."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from missdiag_core.errors import MissDiagError, first_line

# transformers runs these with kernels that it downloads, on some hardware only. Expanded, they need none.
_EXPANDED = ("fp8", "mxfp8", "mxfp4", "metal")
_ONLY_WITH_DOWNLOADED_KERNELS = ("eetq",)
# transformers names one missing package at a time, and for other methods that is left to it.
_PACKAGES = {
    "awq": ["gptqmodel"],
    "bitsandbytes": ["bitsandbytes"],
    "compressed-tensors": ["compressed-tensors"],
    "gptq": ["gptqmodel", "optimum"],
}
_INSTEAD = "Use another copy of the model, or serve this one (with vLLM, say) and give --base-url."


class Quantisation:
    """What a config.json says of it."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

        self._name = name
        # The oldest checkpoints of bitsandbytes name no method.
        by_flag = settings.get("load_in_4bit") or settings.get("load_in_8bit")
        self.method = "bitsandbytes" if by_flag else str(settings.get("quant_method") or "an unnamed method")
        if not by_flag and self.method not in AUTO_QUANTIZER_MAPPING:
            raise MissDiagError(f"{name}: is quantised by {self.method}, which transformers cannot read. {_INSTEAD}")
        if self.method in _ONLY_WITH_DOWNLOADED_KERNELS:
            raise MissDiagError(f"{name}: is quantised by {self.method}, which runs downloaded code. {_INSTEAD}")
        self.is_expanded = self.method in _EXPANDED
        """Whether its weights become ordinary numbers as they are loaded."""
        self.settings = {**settings, **({"dequantize": True} if self.is_expanded else {})}
        """For transformers."""

    def is_revised_on(self, device: str) -> bool:
        """Whether revision 2 of the backends ran it by other arithmetic, if the user had installed what that took."""
        return self.method == "bitsandbytes" or (self.is_expanded and device != "cpu")

    def dtype_here(self, device: str, dtype: str) -> str:
        """The type that it would run in on this machine, if asked for `dtype`. Refuses it if it would not run."""
        import torch
        from transformers.quantizers import AutoHfQuantizer

        if missing := [each for each in _PACKAGES.get(self.method, []) if not find_spec(each.replace("-", "_"))]:
            raise MissDiagError(
                f"{self._name}: is quantised by {self.method}, which needs more packages. "
                f"Run: pip install {' '.join(missing)}"
            )
        try:
            quantiser = AutoHfQuantizer.from_config(dict(self.settings), pre_quantized=True)
            quantiser.validate_environment(device_map={"": torch.device(device)}, weights_only=True)
        except Exception as error:  # each method's library raises its own
            raise MissDiagError(
                f"{self._name}: is quantised by {self.method}, and cannot run here: {first_line(error)}"
            ) from error
        return str(quantiser.update_dtype(getattr(torch, dtype))).removeprefix("torch.")


def quantisation_of(name: str, config: Mapping[str, Any]) -> Quantisation | None:
    settings = config.get("quantization_config") or (config.get("text_config") or {}).get("quantization_config")
    return Quantisation(name, settings) if settings else None
