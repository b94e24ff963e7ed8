"""Fetching a model from the Hugging Face hub, or from a mirror of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from missdiag_core.errors import MissDiagError, first_line

_WANTED = ["*.json", "*.model", "*.txt", "*.jinja", "model*.safetensors"]


def fetch(name: str, revision: str | None) -> Path:
    """The model's folder in the hub's cache, which is named after its commit."""
    if folder := _cached(name, revision):
        return folder
    with _asking_the_hub(name):
        folder = _all_at_once(name, revision) or _file_by_file(name, revision)
    if not _is_whole(folder):
        raise MissDiagError(f"{name}: the hub has no safetensors weights for it. Download it, and pass its folder.")
    return folder


def fetch_config(name: str, revision: str | None) -> Path:
    """The same folder, which may hold only config.json."""
    from huggingface_hub import hf_hub_download

    with _asking_the_hub(name):
        return _cached(name, revision) or Path(hf_hub_download(name, "config.json", revision=revision)).parent


def _cached(name: str, revision: str | None) -> Path | None:
    """A cached copy comes first: it needs no network, and a sweep that resumes keeps its revision."""
    from huggingface_hub import snapshot_download

    with suppress(Exception):
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_WANTED, local_files_only=True))
        if _is_whole(folder):
            return folder
    return None


@contextmanager
def _asking_the_hub(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client's errors and its HTTP library's share no base class
        if _has_status(error, 401, 403):
            raise MissDiagError(
                f"{name}: the Hugging Face hub refuses access. If the name is right, the model is gated or private: "
                f"accept its terms at https://huggingface.co/{name}, and log in with `hf auth login` or set HF_TOKEN."
            ) from error
        raise MissDiagError(
            f"{name}: cannot be fetched from the Hugging Face hub ({first_line(error)}). "
            "Check the name and the connection, or pass a folder that holds the model."
        ) from error


def _all_at_once(name: str, revision: str | None) -> Path | None:
    """Downloads in parallel, but needs the listing of a commit's tree, which a mirror may lack."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_WANTED))
    except Exception as error:
        if _has_status(error, 404):
            return None
        raise
    # Without the listing, the client hands back whatever part of the model is cached.
    return folder if _is_whole(folder) else None


def _file_by_file(name: str, revision: str | None) -> Path:
    """For mirrors with no listing, on which `snapshot_download` fails. transformers too asks for files by name."""
    from huggingface_hub import HfApi, hf_hub_download

    hub = HfApi()
    commit = hub.resolve_revision(name, revision=revision)
    files = [file.rfilename for file in hub.model_info(name, revision=revision).siblings or ()]
    wanted = [file for file in files if any(fnmatchcase(file, pattern) for pattern in _WANTED)]
    # The weights come last, so that a download that was interrupted never looks whole.
    for file in sorted(wanted, key=lambda file: file.endswith(".safetensors")):
        hf_hub_download(name, file, revision=commit)
    return Path(hf_hub_download(name, "config.json", revision=commit)).parent


def _has_status(error: BaseException | None, *statuses: int) -> bool:
    """The hub's client may wrap an HTTP error in one about the connection."""
    if error is None:
        return False
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status in statuses or _has_status(error.__cause__, *statuses)


def _is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
    has_tokenizer = any(
        any(folder.glob(pattern)) for pattern in ("tokenizer.json", "tekken.json", "*.model", "vocab.*")
    )
    return has_tokenizer and all((folder / file).exists() for file in ("config.json", *shards))
