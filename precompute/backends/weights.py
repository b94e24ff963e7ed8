"""Finding a model's files, and the hardware to run it on."""

import hashlib
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.hashing import digest
from precompute.backends.hub import fetch

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""The sentence encoder of semantic matching and of the trained networks."""


def model_files(name: str, revision: str | None = None) -> tuple[Path, str]:
    """The model's folder and revision: a commit on the hub, or a hash of a local folder's files."""
    if (folder := Path(name).expanduser()).is_dir():
        files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
        return folder, digest([(file.name, file_hash(file)) for file in files])
    if name.startswith((".", "/", "~")):
        raise MissDiagError(f"{name}: no such folder.")
    folder = fetch(name, revision)
    return folder, folder.name


def files_here(source: str | Path, revision: str) -> Path:
    """This machine's copy of a model that was resolved, perhaps elsewhere, from a hub name or a folder."""
    if isinstance(source, str):
        return fetch(source, revision)
    if not source.is_dir():
        raise MissDiagError(f"{source}: no such folder on {platform.node()}. Every worker needs it at that path.")
    if model_files(str(source))[1] != revision:
        raise MissDiagError(f"{source}: on {platform.node()}, its files are not those that the run began with.")
    return source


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
    """`auto` is the GPU where there is one. `owner` names whose setting it is, for the message.

    `has_gpu` says whether the place where the work will run has a GPU. By default this machine is asked.
    """
    if device == "cpu":
        return device
    if has_cuda() if has_gpu is None else has_gpu:
        return "cuda"
    if device == "cuda":
        lack = "PyTorch finds no GPU here" if has_gpu is None else "the workers have no GPU"
        raise MissDiagError(f"{owner and f'{owner}: '}device is cuda, but {lack}.")
    return "cpu"


def cache_folder() -> Path:
    if chosen := os.environ.get("MISSDIAG_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "missdiag"


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keeps transformers quiet, and turns whatever loading raises into one message."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except MissDiagError:
        raise
    except Exception as error:
        raise MissDiagError(f"{name}: cannot be loaded: {first_line(error)}") from error
