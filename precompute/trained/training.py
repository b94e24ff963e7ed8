"""Training on complete graphs, with the checkpoint chosen by F1 on other rows."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from statistics import mean

import torch
from torch import Tensor

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.version import Version
from missdiag_core.scoring.metrics import DEFAULT_METRIC
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.versions import versions
from precompute.backends.encoder import shared_encoder
from precompute.backends.weights import ENCODER, device_named
from precompute.contract import system_input
from precompute.trained import checkpoint
from precompute.trained.batch import Batch, Encode, Example
from precompute.trained.nsm import Teacher, student_loss
from precompute.trained.parts import Network
from precompute.trained.predict import CachedEncoder, answer_nodes, probabilities, sums_in_order
from precompute.trained.settings import NSMSettings, TrainSettings

_GRADIENT_NORM = 1.0

HELD_OUT_SHARE = 0.15


def hold_out(rows: Sequence[Instance], seed: int) -> tuple[list[Instance], list[Instance]]:
    """Training and validation rows. A group stays whole, so that no paraphrase is on both sides."""
    groups = sorted({_group(row) for row in rows}, key=hasher("hold out", seed))
    if len(groups) < 2:
        raise MissDiagError("The training data is too small to hold any of it out. Give validation data with --dev.")
    held = set(groups[: max(1, round(HELD_OUT_SHARE * len(groups)))])
    return [row for row in rows if _group(row) not in held], [row for row in rows if _group(row) in held]


def _group(row: Instance) -> str:
    return row.group or row.id


class Trainer:
    def __init__(
        self, settings: TrainSettings, training: Sequence[Instance], validation: Sequence[Instance], encode: Encode
    ) -> None:
        self._settings, self._validation, self._encode = settings, validation, encode
        self._device = device_named(settings.device)
        self.examples = [example for example in map(self._example, training) if example.seeds and example.gold]
        self._held_out = list(map(self._example, validation))
        if not self.examples:
            raise MissDiagError("No training question has both a source and a gold node. See `missdiag validate`.")
        if unusable := len(training) - len(self.examples):
            left_out = count(unusable, "training question")
            notify(f"Leaving out {left_out} with no source, or no gold node that could be named.")
        encode([text for example in self.examples + self._held_out for text in example.texts()])

    def _example(self, instance: Instance) -> Example:
        barred = instance.sources if self._settings.mask_sources else ()
        return Example.of(system_input(Version(instance)), set(instance.answer_nodes).difference(barred))

    @sums_in_order()
    def fit(self, network: Network, stage: str, loss: Callable[[Batch], Tensor] | None = None) -> float:
        """Leaves `network` with the weights of its best epoch, and returns that epoch's validation F1."""
        settings = self._settings
        network.prepare(self.examples)
        network.to(self._device)
        optimiser = torch.optim.Adam(network.parameters(), lr=settings.learning_rate, fused=True)
        best_f1, best_epoch, best_weights = -1.0, 0, {}
        for epoch in range(1, settings.epochs + 1):
            started, losses = time.monotonic(), []
            network.train()
            for chosen in torch.randperm(len(self.examples)).split(settings.batch_size):
                batch = Batch.of([self.examples[index] for index in chosen.tolist()], self._encode).to(self._device)
                optimiser.zero_grad()
                (value := (loss or network.loss)(batch)).backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), _GRADIENT_NORM, foreach=True)
                optimiser.step()
                losses.append(value.item())
            if (f1 := self.validate(network)) > best_f1:
                best_f1, best_epoch, best_weights = f1, epoch, deepcopy(network.state_dict())
            notify(
                f"{stage}: epoch {epoch} of at most {settings.epochs}, loss {mean(losses):.3f}, "
                f"validation F1 {f1:.1f} (best {best_f1:.1f}), {time.monotonic() - started:.1f} s"
            )
            if epoch - best_epoch >= settings.patience or best_f1 == 100:
                break
        network.load_state_dict(best_weights)
        return best_f1

    def validate(self, network: Network) -> float:
        size = 4 * self._settings.batch_size
        chosen = [
            answer_nodes(ranked, self._settings.threshold)
            for start in range(0, len(self._held_out), size)
            for ranked in probabilities(network, self._held_out[start : start + size], self._encode, self._device)
        ]
        answered = [
            (each, list(map(each.label, nodes)), None) for each, nodes in zip(self._validation, chosen, strict=True)
        ]
        return 100 * mean(scores.values[DEFAULT_METRIC] for scores in Scorer([DEFAULT_METRIC]).score(answered))


def train(kind: str, settings: TrainSettings, training: Dataset, validation: Dataset | None, folder: Path) -> float:
    """Write a checkpoint to `folder`, and return its validation F1."""
    seed = training.identity["seed"]
    rows, held_out = (list(training), list(validation)) if validation else hold_out(list(training), seed)
    if shared := {row.question for row in rows} & {row.question for row in held_out}:
        notify(f"{count(len(shared), 'question')} in both the training and the validation data: the score flatters.")
    checkpoint.check_output(folder)
    encoder = shared_encoder(ENCODER)
    if long := next((row for row in rows + held_out if not encoder.fits(row.question)), None):
        raise MissDiagError(f"The question {long.id!r} is too long for {ENCODER}.")
    trainer = Trainer(settings, rows, held_out, CachedEncoder(encoder))
    # The graphs are small, so threads only get in each other's way; and one thread adds in one order on any machine.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        torch.manual_seed(seed)
        network = checkpoint.new_network(kind, settings, encoder.width)
        f1 = trainer.fit(network, kind)
        if isinstance(settings, NSMSettings) and settings.teacher:
            trainer.fit(teacher := Teacher(network), "nsm teacher")
            network = checkpoint.new_network(kind, settings, encoder.width)
            f1 = trainer.fit(network, "nsm student", student_loss(network, teacher))
    finally:
        torch.set_num_threads(threads)
    used = {"data": training.name, "protocol": training.identity, "rows": len(trainer.examples)}
    used |= {"validation_data": validation.name if validation else "held out", "validation_rows": len(held_out)}
    description = {"kind": kind, "settings": settings.model_dump(), "training": used | {"validation_f1": f1}}
    description |= {"encoder": ENCODER, "encoder_revision": encoder.revision, "versions": versions()}
    checkpoint.save(folder, network, description)
    return f1
