"""Finding a model's files, and the hardware to run it on."""

import hashlib
import json
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import RLock
from typing import Any

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.notices import notify
from missdiag_core.protocol.hashing import digest
from precompute.backends.hub import fetch, fetch_config

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""The sentence encoder of semantic matching and of the trained networks."""
# Warnings of transformers about what is checked or mended here, or changes no reply.
_DEALT_WITH = re.compile(
    "LOAD REPORT|incorrect regex pattern|tied weights mapping|longer than the specified maximum sequence length"
    "|right-padding was detected|generation flags are not valid|is deprecated|correct but much slower"
)
_LOADING = RLock()


def model_files(name: str, revision: str | None = None) -> tuple[Path, str]:
    """The model's folder and revision: a commit on the hub, or a hash of a local folder's files."""
    if folder := _folder_named(name):
        files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
        return folder, digest([(file.name, file_hash(file)) for file in files])
    folder = fetch(name, revision)
    return folder, folder.name


def model_config(name: str, revision: str | None = None) -> dict[str, Any]:
    """The model's config.json. Nothing else is downloaded."""
    folder = _folder_named(name) or fetch_config(name, revision)
    try:
        return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise MissDiagError(f"{name}: is not a transformers model: its config.json is missing or damaged.") from error


def _folder_named(name: str) -> Path | None:
    """None for a name on the hub."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if name.startswith((".", "/", "~")):
        raise MissDiagError(f"{name}: no such folder.")
    return None


def require_same_files(folder: Path, revision: str) -> None:
    """For a model that was resolved from a folder, perhaps on another machine."""
    if not folder.is_dir():
        raise MissDiagError(f"{folder}: no such folder on {platform.node()}. Every worker needs it at that path.")
    if model_files(str(folder))[1] != revision:
        raise MissDiagError(f"{folder}: on {platform.node()}, its files are not those that the run began with.")


def file_hash(path: Path) -> str:
    status = path.stat()
    return _content_hash(path.resolve(), status.st_size, status.st_mtime_ns)


@cache
def _content_hash(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def has_cuda() -> bool:
    # A CPU build says so in its version, which saves the seconds that importing torch takes.
    if version("torch").endswith("+cpu"):
        return False
    import torch

    return torch.cuda.is_available()


def device_named(device: str, owner: str = "", has_gpu: bool | None = None) -> str:
    """`auto` is a CUDA GPU where there is one. `owner` names whose setting it is, for the message.

    `has_gpu` says whether the place where the work will run has a GPU. By default this machine is asked.
    """
    if device == "cpu":
        return device
    if device == "mps":
        import torch

        if has_gpu is None and not torch.backends.mps.is_available():
            raise MissDiagError(f"{owner and f'{owner}: '}device is mps, but PyTorch finds no Apple GPU here.")
        return device
    if has_cuda() if has_gpu is None else has_gpu:
        return "cuda"
    if device == "cuda":
        lack = "PyTorch finds no GPU here" if has_gpu is None else "the workers have no GPU"
        raise MissDiagError(f"{owner and f'{owner}: '}device is cuda, but {lack}.")
    return "cpu"


def usual_dtype(device: str, is_here: bool) -> str:
    """Another machine's GPUs cannot be asked, and are taken to be recent."""
    if device == "cpu":
        return "float32"
    if device == "cuda" and is_here:
        import torch

        # Before Ampere, bfloat16 is emulated at best, which `is_bf16_supported` counts as support.
        if any(torch.cuda.get_device_capability(gpu) < (8, 0) for gpu in range(torch.cuda.device_count())):
            return "float16"
    return "bfloat16"


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns whatever loading raises into one message. The files are at hand, so the hub is out of reach meanwhile."""
    from huggingface_hub import constants

    _pass_on_warnings()
    with _LOADING:
        # The libraries of quantisation would fetch kernels from it, some as they are imported.
        was_offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
        try:
            yield
        except MissDiagError:
            raise
        except Exception as error:
            raise MissDiagError(f"{name}: cannot be loaded: {first_line(error)}") from error
        finally:
            constants.HF_HUB_OFFLINE = was_offline


class _Warnings(logging.Handler):
    """Shows each once. One that we do not know may mean wrong replies."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = record.getMessage()
        except TypeError:  # some are given a category in place of an argument
            message = str(record.msg)
        if message not in self._shown and not _DEALT_WITH.search(message):
            self._shown.add(message)
            notify(f"Warning from transformers: {message}")


@cache
def _pass_on_warnings() -> None:
    from transformers.utils import logging as theirs

    theirs.disable_progress_bar()
    theirs.disable_default_handler()
    theirs.disable_propagation()
    theirs.add_handler(_Warnings())
