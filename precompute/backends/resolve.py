"""From a model's name and the user's options to the model as it will be run."""

import json
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from missdiag_core.errors import MissDiagError, first_line, missing_extra
from missdiag_core.notices import notify
from missdiag_core.settings import Settings
from precompute.backends.base import THINKING_TOKENS, Backend, ModelInfo
from precompute.backends.dialect import RESERVED
from precompute.backends.sizes import context_limit, parameter_count
from precompute.backends.vocabulary import Vocabulary
from precompute.backends.weights import device_named, files_here, loading, model_files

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
    device: Literal["auto", "cpu", "cuda"] = "auto"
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


def resolve_model(name: str, settings: ModelSettings, has_gpu: bool | None = None) -> ModelInfo:
    """`has_gpu` says whether the place where the model will run has a GPU. By default this machine is asked."""
    if settings.backend == "openai" or (settings.backend == "auto" and settings.base_url):
        return _served(name, settings)
    if settings.base_url:
        raise MissDiagError(f"--base-url is for the openai backend, not for {settings.backend}.")
    if settings.extra_body:
        raise MissDiagError(f"{name}: extra_body is for a server, and no --base-url is given.")
    require_torch(f"Running {name}")
    model = _local(name, settings, device_named(settings.device, name, has_gpu))
    return _with_chat_format(model)


def load_backend(model: ModelInfo) -> Backend:
    """Loads the model in this process, which may be on another machine than the one that resolved it."""
    if model.backend != "openai":
        require_torch(f"Running {model.name}")
        device_named(str(model.device), model.name)
        model = replace(model, folder=files_here(model.source, str(model.revision)))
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


def _local(name: str, settings: ModelSettings, device: str) -> ModelInfo:
    folder, revision = model_files(name, settings.revision)
    config = _config_of(name, folder)
    backend: str = settings.backend
    keyed_as = None
    if backend == "auto":
        converts = config.get("model_type") == "t5" and device == "cpu" and find_spec("ctranslate2")
        backend = "ctranslate2" if converts and settings.dtype == "int8" else "transformers"
        # Results files of MissDiag 0.1 hold its replies under that name.
        keyed_as = "ctranslate2" if converts and settings.dtype in ("auto", "float32") else None
    if settings.dtype == "int8" and backend != "ctranslate2":
        raise MissDiagError(f"{name}: dtype int8 needs the ctranslate2 backend.")
    encoder_decoder = bool(config.get("is_encoder_decoder"))
    try:
        limit = settings.max_prompt_tokens or context_limit(folder, config)
        small = encoder_decoder or parameter_count(folder, config) < _SMALL_PARAMETERS
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise MissDiagError(f"{name}: cannot be loaded: {first_line(error)}") from error
    is_folder = Path(name).expanduser().is_dir()
    return ModelInfo(
        name=folder.resolve().name if is_folder else name,
        backend=backend,
        revision=revision,
        dtype=settings.dtype if settings.dtype != "auto" else "bfloat16" if device == "cuda" else "float32",
        device=device,
        max_prompt_tokens=limit,
        folder=folder,
        encoder_decoder=encoder_decoder,
        small=small,
        source=folder.absolute() if is_folder else name,
        thinking=settings.thinking,
        thinking_tokens=settings.thinking_tokens,
        keyed_as=keyed_as,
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
    if not (vocabulary and chat):
        return model
    if chat.thinks and not model.thinking:
        notify(f"{model.name} cannot be told not to think, so it gets {model.thinking_tokens:,} tokens for that.")
    # A model that thinks should write, however small it is: ranking would skip its reasoning.
    small = model.small and not chat.thinks
    return replace(model, small=small, backend_revision=2 if vocabulary.needs_revision_2 else 1)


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


def _config_of(name: str, folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise MissDiagError(f"{name}: is not a transformers model: its config.json is missing or damaged.") from error
