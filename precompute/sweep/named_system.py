"""A system under its name in a sweep, and whether the answers stored under that name are its own."""

import json
from collections.abc import Iterable
from copy import copy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic_core import to_jsonable_python

from missdiag_core.datasets.dataset import Dataset, ReadBackground
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.differences import differences
from missdiag_core.store.rows import SpendingRow, SystemRow
from missdiag_core.wording import listed
from precompute.contract import Answers, Asked
from precompute.engine.cache import CallStore
from precompute.engine.engine import Engine
from precompute.engine.scheduler import Spent
from precompute.engine.service import recover
from precompute.sweep import fingerprint
from precompute.systems.registry import SystemSpec
from precompute.wrappers import Completer

START_AGAIN = (
    "Replace its answers with --fresh (in Python, fresh=True), or keep both by giving it another name "
    "(--system NAME=KIND:ARG)."
)


class NamedSystem:
    def __init__(self, spec: SystemSpec, has_gpu: bool | None) -> None:
        self.spec, self.name, self.system = spec, spec.name, spec.build()
        *wrappers, self.core = self.system.layers
        """`core` is the system inside any wrappers. It is the one that has a model, an index or secrets."""
        self.core.has_gpu, self._kind = has_gpu, spec.layers[-1].kind
        self._opaque: str | None = None
        self._fingerprint = self._take_fingerprint()
        self.spent, self._began = Spent(), datetime.now(UTC).isoformat(timespec="microseconds")
        own, secrets = self.core.identity(), self.core.secrets
        if self.core.is_opaque and not self.core.conceals_own_secrets:
            own = secrets.declared(own)
        self.identity: dict[str, Any] = {"kind": self._kind, "code_revision": self.core.revision} | own
        """All that its answers depend on, as it is stored."""
        if self._fingerprint:
            self.identity["fingerprint"] = self._fingerprint
        if secrets.credentials:
            self.identity["credentials"] = secrets.credentials
        if wrappers:
            self.identity["wrappers"] = layers = [
                {"kind": layer.kind, "code_revision": wrapper.revision} | wrapper.identity()
                for layer, wrapper in zip(spec.layers, wrappers, strict=False)
            ]
            if self.core.by_condition:
                # Its revised answers cannot be checked against the file's, as those of the file alone are.
                layers[-1]["predictions"] = self.core.digest_of_answers()

    def inner(self, depth: int, name: str) -> "NamedSystem":
        """The system inside its first `depth` wrappers, under a name of its own. What that spends counts here."""
        inner = copy(self)
        inner.name, inner.spec, inner.system = name, self.spec.layers[depth], self.system.layers[depth]
        inner.identity = {key: value for key, value in self.identity.items() if key != "wrappers"}
        if wrappers := self.identity["wrappers"][depth:]:
            inner.identity["wrappers"] = wrappers
        return inner

    def recover(self) -> None:
        """Restore what an earlier run left hidden. Call it early: a run may be refused, or have nothing to ask."""
        if self.core.own_index:
            recover(self.core.own_index)

    def learn(self, background: ReadBackground) -> None:
        """Have its wrappers learn from the graph, if any do."""
        learned = [layer.learn(background) for layer in self._completers]
        for _, sentence in learned:
            notify(f"{self.name}: {sentence}")
        self._take([each for each, _ in learned])

    def recall(self, stored: SystemRow) -> None:
        """Go on with what was learned for its stored answers, even if the graph has grown since."""
        self._take(json.loads(stored.settings).get("learned", []))

    def has_learned_as(self, stored: SystemRow) -> bool:
        return json.loads(stored.settings).get("learned") == self.identity.get("learned")

    def _take(self, learned: list[Any]) -> None:
        for layer, each in zip(self._completers, learned, strict=True):
            layer.recall(each)
            self.identity["learned"] = learned

    @property
    def _completers(self) -> list[Completer[Any]]:
        return [layer for layer in self.system.layers if isinstance(layer, Completer)]

    @property
    def takes_additions(self) -> bool:
        """A service does only if it has `add` and `present`."""
        return not self.core.own_index or self.core.own_index.can_add

    def answer(self, engine: Engine, requests: Iterable[Asked], calls: CallStore | None) -> Answers[Asked]:
        """As `Engine.answer`."""
        return engine.answer(self.system, requests, calls, self.spec.build, self.spent)

    def note_spending(self, store: DatasetStore) -> None:
        """Queue what this run has spent on the system so far, if anything."""
        if self.spent.graphs or self.spent.calls:
            store.put_spending(SpendingRow(store.dataset, self.name, self._began, **vars(self.spent)))

    def objection_to(self, stored: SystemRow) -> str | None:
        """Why the answers of `stored` may not be this system's, in words that follow its name; None if they are."""
        before = json.loads(stored.settings)
        if before.get("kind") == self._kind and before.get("code_revision") != self.core.revision:
            return (
                f"was run with revision {before.get('code_revision')} of {self._kind}, and revision "
                f"{self.core.revision} answers differently, so that sweep cannot be resumed. Its stored results can "
                "still be read"
            )
        if self._opaque:
            return (
                f"holds {self._opaque}, which cannot be looked into, so nothing shows that it is the one whose answers "
                "are stored. To let later runs resume, give it an identity() that returns a dict of its settings"
            )
        then, now = before.pop("imports", {}), self.identity.get("imports", {})
        if edited := [module for module in now if then.get(module, now[module]) != now[module]]:
            return f"was run with other code: it imports {listed(edited)}, edited since"
        # Only asking the system can tell a new password from a new setting.
        unchecked = {key: self.identity.get(key) for key in ("imports", "credentials", "learned")}
        before = self.core.secrets.restated(self._assumed() | before, self.identity) | unchecked
        if self._fingerprint and "fingerprint" not in before:
            return (
                "was stored with no fingerprint of its arguments and attributes. If you know that they are the same, "
                "give it an identity() that returns {}"
            )
        if not (changed := differences(before, self.identity)):
            return None
        if before.get("code") != self.identity.get("code") and before.get("object") == self.identity.get("object"):
            return "was run with other code: its own has been edited since"
        if not differences(before | {"fingerprint": self._fingerprint}, self.identity):
            return "was run with other settings: its code, or a value that it holds or refers to, has changed"
        return f"was run with other settings: {changed}"

    def new_credentials(self, stored: SystemRow) -> list[str]:
        """The settings that may hold a password, and are known to have had another value."""
        then = json.loads(stored.settings).get("credentials", {})
        return [name for name, now in self.core.secrets.credentials.items() if then.get(name, now) != now]

    def require_own(self, stored: SystemRow, path: Path) -> None:
        """Refuse to add to the answers of `stored`, in the file `path`, unless they are this system's."""
        if objection := self.objection_to(stored):
            raise MissDiagError(f"{path}: the system {self.name!r} {objection}. {START_AGAIN}")

    def require_fit_for(self, dataset: Dataset) -> None:
        """Refuse a data set that the system cannot be run on."""
        if self.core.own_index and dataset.identity.get("mask_names"):
            raise MissDiagError(
                f"The system {self.name!r} has its own index, which holds the real names, so it cannot be run with "
                "--mask-names."
            )

    def note_run(self) -> None:
        """Call this after a run, in which the system may have changed itself."""
        if self._fingerprint and not self._opaque:
            fingerprint.note_run(self.spec.target, self._fingerprint)

    def _take_fingerprint(self) -> str | None:
        target = self.spec.target
        if target is None or fingerprint.declares_identity(target):
            return None
        try:
            return fingerprint.fingerprint(target)
        except fingerprint.Opaque as error:
            self._opaque = str(error)
            # Equal to no other, so that a merge does not take two such systems for one either.
            return f"unknown {uuid4()}"

    def _assumed(self) -> dict[str, Any]:
        """The values of keys that the stored identity may be too old to have. A new setting was at its default."""
        fields = self.core.settings_type.model_fields
        defaults = {
            name: to_jsonable_python(field.get_default(call_default_factory=True))
            for name, field in fields.items()
            if name in self.identity and not field.is_required()
        }
        return defaults | self._unrecorded()

    def _unrecorded(self) -> dict[str, Any]:
        """The parts of the identity that format 1 files lack, and that are no reason to doubt their answers."""
        keys = ["module"] if self._kind == "python" and not self.core.own_index else []
        if self._fingerprint and not fingerprint.carries_state(self.spec.target):
            keys.append("fingerprint")
        return {key: self.identity[key] for key in keys if key in self.identity}
