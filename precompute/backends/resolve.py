"""From a model's name and the user's options to the model as it will be run."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from missdiag_core.errors import MissDiagError, first_line, missing_extra
from missdiag_core.notices import notify
from missdiag_core.settings import Settings
from precompute.backends.base import THINKING_TOKENS, Backend, ModelInfo
from precompute.backends.dialect import RESERVED
from precompute.backends.quantisation import quantisation_of
from precompute.backends.sizes import context_limit, parameter_count
from precompute.backends.vocabulary import Vocabulary
from precompute.backends.weights import (
    device_named,
    loading,
    model_config,
    model_files,
    require_same_files,
    usual_dtype,
)

_BACKENDS = {
    "transformers": "precompute.backends.transformers:TransformersBackend",
    "ctranslate2": "precompute.backends.ctranslate2:CTranslate2Backend",
    "openai": "precompute.backends.openai:OpenAIBackend",
}
_SMALL_PARAMETERS = 2.5e9


class ModelSettings(Settings):
    backend: Literal["auto", "transformers", "ctranslate2", "openai"] = "auto"
    base_url: str | None = None
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    max_prompt_tokens: int | None = Field(None, ge=1)
    thinking: bool = False
    thinking_tokens: int = Field(THINKING_TOKENS, ge=1)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    concurrency: int = Field(8, ge=1, le=512)
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=10)

    @field_validator("extra_body", mode="before")
    @classmethod
    def _table_or_json(cls, given: Any) -> Any:
        body = json.loads(given) if isinstance(given, str) else given
        if isinstance(body, dict) and (taken := [key for key in RESERVED if key in body]):
            raise ValueError(f"MissDiag sets {taken[0]!r} itself")
        return body


class _Way(NamedTuple):
    """How a local model is run."""

    backend: str
    device: str
    dtype: str


def scoring_settings(defaults: Mapping[str, Any], owner: str) -> ModelSettings:
    """For a judge or a reader: those of the systems' `defaults` that are a model's. It is never told to think."""
    applicable = {key: value for key, value in defaults.items() if key in ModelSettings.model_fields}
    return ModelSettings.parse(applicable | {"thinking": False}, owner)


def check_needs(name: str, settings: ModelSettings, has_gpu: bool | None = None) -> None:
    """Refuses a model that `resolve_model` would refuse for its settings or config.json, and downloads only that."""
    if _is_served(settings):
        _served(name, settings)
    else:
        _way_to_run(name, settings, has_gpu)


def resolve_model(name: str, settings: ModelSettings, has_gpu: bool | None = None) -> ModelInfo:
    """`has_gpu` says whether the place where the model will run has a GPU. By default this machine is asked."""
    if _is_served(settings):
        return _served(name, settings)
    return _with_chat_format(_local(name, settings, _way_to_run(name, settings, has_gpu)))


def load_backend(model: ModelInfo) -> Backend:
    """Loads the model in this process, which may be on another machine than the one that resolved it."""
    if model.backend != "openai":
        settings = ModelSettings(**{name: getattr(model, name) for name in (*_Way._fields, "revision")})
        if isinstance(model.source, Path):
            require_same_files(model.source, str(model.revision))
        check_needs(str(model.source), settings)
        model = replace(model, folder=model_files(str(model.source), model.revision)[0])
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


def _is_served(settings: ModelSettings) -> bool:
    return settings.backend == "openai" or (settings.backend == "auto" and bool(settings.base_url))


def _way_to_run(name: str, settings: ModelSettings, has_gpu: bool | None) -> _Way:
    """What only other machines can tell is left to them, as they load the model."""
    if settings.base_url:
        raise MissDiagError(f"--base-url is for the openai backend, not for {settings.backend}.")
    if settings.extra_body:
        raise MissDiagError(f"{name}: extra_body is for a server, and no --base-url is given.")
    require_torch(f"Running {name}")
    is_here = has_gpu is None
    device = device_named(settings.device, name, has_gpu)
    config = model_config(name, settings.revision)
    _require_known_architecture(name, config)

    backend: str = settings.backend
    if backend == "auto":
        backend = "ctranslate2" if _converts(config, device) and settings.dtype == "int8" else "transformers"
    if settings.dtype == "int8" and backend != "ctranslate2":
        raise MissDiagError(f"{name}: dtype int8 needs the ctranslate2 backend.")
    if backend == "ctranslate2" and is_here and not find_spec("ctranslate2"):
        raise missing_extra("The ctranslate2 backend", "sweep")
    if backend == "ctranslate2" and device == "mps":
        raise MissDiagError(f"{name}: the ctranslate2 backend does not run on mps.")

    dtype = usual_dtype(device, is_here) if settings.dtype == "auto" else settings.dtype
    quantisation = quantisation_of(name, config)
    if quantisation and backend == "ctranslate2":
        raise MissDiagError(f"{name}: is quantised by {quantisation.method}, which needs the transformers backend.")
    if backend == "transformers" and (quantisation or device != "cpu") and is_here and not find_spec("accelerate"):
        raise missing_extra(f"Running {name}", "sweep")
    if quantisation and is_here:
        with loading(name):
            dtype = quantisation.dtype_here(device, dtype)
        if settings.dtype not in ("auto", dtype):
            raise MissDiagError(
                f"{name}: {quantisation.method} does not run in {settings.dtype}. Set dtype to {dtype}."
            )
    return _Way(backend, device, dtype)


def _require_known_architecture(name: str, config: dict[str, Any]) -> None:
    kind = config.get("model_type")
    # T5 is resolved without the seconds that importing transformers takes. A folder may bring its own code.
    if kind == "t5" or ("auto_map" in config and Path(name).expanduser().is_dir()):
        return
    from transformers import CONFIG_MAPPING

    if kind not in CONFIG_MAPPING:
        raise MissDiagError(
            f"{name}: transformers does not know its model_type, {kind!r}. If it is new, run: "
            "pip install --upgrade transformers"
        )


def _converts(config: dict[str, Any], device: str) -> bool:
    return config.get("model_type") == "t5" and device == "cpu" and bool(find_spec("ctranslate2"))


def _local(name: str, settings: ModelSettings, way: _Way) -> ModelInfo:
    folder, revision = model_files(name, settings.revision)
    config = model_config(str(folder))
    # Results files of MissDiag 0.1 hold its replies under the name of ctranslate2.
    was_converted = settings.backend == "auto" and way.dtype == "float32" and _converts(config, way.device)
    quantisation = quantisation_of(name, config)
    # Before revision 3, float16 could overflow unseen.
    revised = way.dtype == "float16" or bool(quantisation and quantisation.is_revised_on(way.device))
    encoder_decoder = bool(config.get("is_encoder_decoder"))
    try:
        limit = settings.max_prompt_tokens or context_limit(folder, config)
        small = encoder_decoder or parameter_count(folder, config) < _SMALL_PARAMETERS
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise MissDiagError(f"{name}: cannot be loaded: {first_line(error)}") from error
    is_folder = Path(name).expanduser().is_dir()
    return ModelInfo(
        name=folder.resolve().name if is_folder else name,
        backend=way.backend,
        revision=revision,
        dtype=way.dtype,
        device=way.device,
        max_prompt_tokens=limit,
        folder=folder,
        encoder_decoder=encoder_decoder,
        small=small,
        source=folder.absolute() if is_folder else name,
        thinking=settings.thinking,
        thinking_tokens=settings.thinking_tokens,
        backend_revision=3 if revised else 1,
        keyed_as="ctranslate2" if was_converted else None,
    )


def _with_chat_format(model: ModelInfo) -> ModelInfo:
    """The model with what its chat template says about it."""
    vocabulary = None
    if not model.encoder_decoder:
        with loading(model.name):
            vocabulary = Vocabulary(model)
    chat = vocabulary.chat if vocabulary else None
    if model.thinking and not (chat and chat.can_think):
        raise MissDiagError(f"{model.name}: thinking is on, but its chat template marks no reasoning that we know.")
    if not vocabulary:
        return model
    thinks = bool(chat and chat.thinks)
    if thinks and not model.thinking:
        notify(f"{model.name} cannot be told not to think, so it gets {model.thinking_tokens:,} tokens for that.")
    # A model that thinks should write, however small it is: ranking would skip its reasoning.
    small = model.small and not thinks
    return replace(model, small=small, backend_revision=max(model.backend_revision, vocabulary.backend_revision))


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
        max_prompt_tokens=settings.max_prompt_tokens,
        concurrency=settings.concurrency,
        timeout=settings.timeout,
        retries=settings.retries,
        thinking=settings.thinking,
        thinking_tokens=settings.thinking_tokens,
        extra_body=json.dumps(settings.extra_body, sort_keys=True),
        # Revision 1 left thinking and penalties to the server, and its replies do not show what the server chose.
        backend_revision=2,
    )
