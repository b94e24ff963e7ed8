"""From a model's name and the user's options to the model as it will be run."""

import json
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from missdiag_core.errors import MissDiagError, missing_extra
from missdiag_core.settings import Settings
from precompute.backends.base import Backend, ModelInfo
from precompute.backends.weights import device_named, model_files

_BACKENDS = {
    "transformers": "precompute.backends.transformers:TransformersBackend",
    "ctranslate2": "precompute.backends.ctranslate2:CTranslate2Backend",
    "openai": "precompute.backends.openai:OpenAIBackend",
}
# T5's positions are relative, so the 512 tokens of its training are no hard limit. Memory is.
_RELATIVE_POSITION_LIMIT = 2048
_SMALL_PARAMETERS = 2.5e9


class ModelSettings(Settings):
    backend: Literal["auto", "transformers", "ctranslate2", "openai"] = "auto"
    base_url: str | None = None
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    max_prompt_tokens: int | None = Field(None, ge=1)
    concurrency: int = Field(8, ge=1, le=512)
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=10)


def resolve_model(name: str, settings: ModelSettings) -> ModelInfo:
    if settings.backend == "openai" or (settings.backend == "auto" and settings.base_url):
        return _served(name, settings)
    if settings.base_url:
        raise MissDiagError(f"--base-url is for the openai backend, not for {settings.backend}.")
    require_torch(f"Running {name}")
    folder, revision = model_files(name, settings.revision)
    config = _config_of(name, folder)
    device = device_named(settings.device, name)
    backend: str = settings.backend
    if backend == "auto":
        # For causal models, sharing prefixes in the transformers backend is the faster way (docs/performance.md).
        converts = config.get("model_type") == "t5" and settings.dtype in ("auto", "float32", "int8")
        backend = "ctranslate2" if device == "cpu" and converts and find_spec("ctranslate2") else "transformers"
    if settings.dtype == "int8" and backend != "ctranslate2":
        raise MissDiagError(f"{name}: dtype int8 needs the ctranslate2 backend.")
    relative = "relative_attention_num_buckets" in config
    positions = (
        _RELATIVE_POSITION_LIMIT if relative else config.get("max_position_embeddings", config.get("n_positions"))
    )
    width, depth = config.get("hidden_size", config.get("n_embd", 0)), config.get("num_hidden_layers", 0)
    encoder_decoder = bool(config.get("is_encoder_decoder"))
    return ModelInfo(
        name=folder.resolve().name if Path(name).expanduser().is_dir() else name,
        backend=backend,
        revision=revision,
        dtype=settings.dtype if settings.dtype != "auto" else "bfloat16" if device == "cuda" else "float32",
        device=device,
        max_prompt_tokens=settings.max_prompt_tokens or positions,
        folder=folder,
        encoder_decoder=encoder_decoder,
        small=encoder_decoder or 12 * depth * width**2 < _SMALL_PARAMETERS,
    )


def load_backend(model: ModelInfo) -> Backend:
    module, _, name = _BACKENDS[model.backend].partition(":")
    return getattr(import_module(module), name)(model)


def has_torch() -> bool:
    try:
        return bool(find_spec("torch") and find_spec("transformers"))
    except (ImportError, ValueError):
        return False


def require_torch(purpose: str) -> None:
    if not has_torch():
        raise missing_extra(purpose, "sweep")


def _served(name: str, settings: ModelSettings) -> ModelInfo:
    if not settings.base_url:
        raise MissDiagError(
            "The openai backend needs --base-url, such as http://127.0.0.1:8000/v1. There is no default."
        )
    try:
        url = urlsplit(settings.base_url)
        valid = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        valid = False
    if not valid or url.username or url.password or url.query:
        raise MissDiagError(
            "--base-url must be a plain http(s) address, with no password or query: it is stored with the results. "
            "Put the key in OPENAI_API_KEY."
        )
    return ModelInfo(
        name=name,
        backend="openai",
        revision=settings.revision,
        base_url=settings.base_url.rstrip("/"),
        concurrency=settings.concurrency,
        timeout=settings.timeout,
        retries=settings.retries,
    )


def _config_of(name: str, folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise MissDiagError(f"{name}: is not a transformers model: its config.json is missing or damaged.") from error
