"""The folder that `missdiag train` writes: safetensors weights and a JSON description. Nothing in it is code."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.files import replacing
from precompute.backends.weights import file_hash
from precompute.trained.settings import SETTINGS, TrainSettings

FORMAT_VERSION = 1
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


def new_network(kind: str, settings: TrainSettings, text_width: int) -> Any:
    from precompute.trained import nsm, nutrea, rearev

    networks: dict[str, Any] = {"nsm": nsm.NSM, "rearev": rearev.ReaRev, "nutrea": nutrea.NuTrea}
    return networks[kind](settings, text_width)


def check_output(folder: Path) -> None:
    """Before training, so that neither the time nor another checkpoint is lost."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise MissDiagError(f"{folder}: is not empty. Choose another --out, or delete it first.")
    except OSError as error:
        raise MissDiagError(f"{folder}: cannot be made a folder: {error.strerror}.") from error
    if not os.access(folder, os.W_OK):
        raise MissDiagError(f"{folder}: cannot be written to. Choose another --out.")


def save(folder: Path, network: Any, description: dict[str, Any]) -> None:
    """The description is written last, so a folder that has one is whole."""
    from safetensors.torch import save as serialise

    try:
        (folder / _WEIGHTS).write_bytes(
            serialise({name: tensor.cpu() for name, tensor in network.state_dict().items()})
        )
    except OSError as error:
        raise MissDiagError(f"{folder / _WEIGHTS}: cannot be written: {error.strerror}.") from error
    own = {"weights_sha256": file_hash(folder / _WEIGHTS), "statistics": network.statistics()}
    with replacing(folder / _DESCRIPTION) as stream:
        json.dump({"format_version": FORMAT_VERSION} | description | own, stream, indent=1)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    kind: str
    settings: TrainSettings
    encoder: str
    encoder_revision: str
    weights_sha256: str
    statistics: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, kind: str) -> Self:
        """Checks the folder without loading its weights."""
        path = folder / _DESCRIPTION
        try:
            described = json.loads(path.read_bytes())
            if (version := described["format_version"]) != FORMAT_VERSION:
                raise MissDiagError(f"{path}: has format version {version!r}. Upgrade to a newer MissDiag to use it.")
            if described["kind"] != kind:
                raise MissDiagError(f"{folder}: holds a {described['kind']} model, not {kind}.")
            settings = SETTINGS[kind].parse(described["settings"], str(path))
            encoder = str(described["encoder"]), str(described["encoder_revision"])
            found = cls(folder, kind, settings, *encoder, described["weights_sha256"], described["statistics"])
            if file_hash(folder / _WEIGHTS) != found.weights_sha256:
                raise MissDiagError(
                    f"{folder / _WEIGHTS}: is damaged, or is not the file that {_DESCRIPTION} describes."
                )
        except OSError as error:
            raise MissDiagError(
                f"{error.filename}: {error.strerror}. Expected a folder made by: missdiag train {kind} --out {folder} "
                "..."
            ) from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise MissDiagError(f"{path}: is damaged ({type(error).__name__}: {first_line(error)}).") from error
        return found

    def network(self, text_width: int) -> Any:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        network = new_network(self.kind, self.settings, text_width)
        try:
            network.load_state_dict(load_file(self.folder / _WEIGHTS))
            network.restore(self.statistics)
        except (SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise MissDiagError(
                f"{self.folder}: {_WEIGHTS} does not fit the network that {_DESCRIPTION} describes."
            ) from error
        return network.eval()
