"""The trained graph networks as systems."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import ClassVar, Literal

from missdiag_core.answers import TOO_LONG, Answer, Trace
from missdiag_core.protocol.hashing import digest
from missdiag_core.settings import Settings
from precompute.backends.encoder import TextEncoder, shared_encoder
from precompute.backends.weights import device_named
from precompute.contract import System, SystemInput
from precompute.trained.batch import Example
from precompute.trained.checkpoint import Checkpoint
from precompute.trained.parts import Network
from precompute.trained.predict import CachedEncoder, answer_nodes, probabilities

_PROBABILITIES_KEPT = 50


class TrainedSettings(Settings):
    keep_orphans: bool = True
    """Whether a node that has lost all its edges can still be the answer."""
    device: Literal["auto", "cpu", "cuda"] = "cpu"
    """Graphs go through one at a time, which a GPU speeds up only if they are large."""


class Trained(System[TrainedSettings]):
    settings_type = TrainedSettings
    kind: ClassVar[str]

    def __init__(self, argument: str, settings: TrainedSettings) -> None:
        super().__init__(argument, settings)
        self._checkpoint = Checkpoint.open(Path(argument).expanduser(), self.kind)
        self.wants_nodes = settings.keep_orphans

    @cached_property
    def _device(self) -> str:
        return device_named(self.settings.device, self.argument, self.has_gpu)

    @property
    def uses_gpu(self) -> bool:  # type: ignore[override]
        return self._device == "cuda"

    def identity(self) -> dict[str, object]:
        saved = self._checkpoint
        files = {"weights": saved.weights_sha256, "statistics": digest(saved.statistics), "encoder": saved.encoder}
        return saved.settings.model_dump() | files | {"keeps_orphans": self.wants_nodes, "device": self._device}

    @cached_property
    def _loaded(self) -> tuple[TextEncoder, CachedEncoder, Network]:
        encoder = shared_encoder(self._checkpoint.encoder, self._checkpoint.encoder_revision)
        return encoder, CachedEncoder(encoder, alone=True), self._checkpoint.network(encoder.width).to(self._device)

    def answer_batch(self, inputs: Sequence[SystemInput]) -> list[Answer]:
        # One at a time: in a batch, rounding would depend on the companions, and could tip a node over the threshold.
        return [self._answer(task) for task in inputs]

    def _answer(self, task: SystemInput) -> Answer:
        encoder, encode, network = self._loaded
        if not encoder.fits(task.question):
            return Answer([], status=TOO_LONG, error="the question is too long for the sentence encoder")
        (ranked,) = probabilities(network, [Example.of(task)], encode, self._device)
        nodes = answer_nodes(ranked, self._checkpoint.settings.threshold)
        likeliest = dict(islice(ranked.items(), _PROBABILITIES_KEPT))
        return Answer(list(map(task.label, nodes)), Trace(probabilities=likeliest))


class NSM(Trained):
    kind = "nsm"


class ReaRev(Trained):
    kind = "rearev"


class NuTrea(Trained):
    kind = "nutrea"
