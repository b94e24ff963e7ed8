"""The pins of a results file, with their notes, their order and a title. They are kept in a small file of their own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.files import replacing
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.resources import PINS_VARIABLE, user_folder
from missdiag_core.sections.section import noun_of
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View, choose_view
from missdiag_core.wording import LOST, listed

MOST_PINS = 40
QUESTION = "question"
EFFECTS = "effects"
"""The value of a question's `graph`, where that is the complete graph and not the operator's."""


class LiveAnswer(BaseModel):
    """What a live system said of a pinned edit. The results file does not have it, so the pin must."""

    identity: str
    """A digest of the system's stored identity, so that the answer is not taken for a later system's."""
    answers: list[str]
    text: str | None
    reading: str | None
    scores: dict[str, float]


class Pin(BaseModel):
    """A chart or a question, under the filters that it was seen with. Its figures are worked out anew each time."""

    what: str
    """`QUESTION`, or the name of a chart."""
    dataset: str
    metric: str
    severity: float
    cohort: str
    systems: list[str]
    """Empty for the default choice."""
    options: dict[str, str | list[str]]
    """The chart's own choices; or a question's `instance` and `operator`, and any `system`, `draw`, `graph` or edit."""
    operators: list[str] = Field(default_factory=list)
    """Empty for the paper's four."""
    among: list[str] = Field(default_factory=list)
    """What the default choice came to when a chart was pinned, so that no later sweep adds to it."""
    note: str = ""
    live: LiveAnswer | None = None

    @classmethod
    def of(cls, what: str, view: View, **options: str | list[str] | None) -> "Pin":
        return cls(
            what=what,
            dataset=view.study.dataset,
            metric=view.metric,
            severity=view.severity,
            cohort=view.cohort,
            systems=list(view.chosen),
            operators=[] if tuple(view.study.operators) == PAPER_OPERATORS else view.study.operators,
            among=[] if view.chosen or what == QUESTION else systems_shown(view),
            # No default is named, so that one chart is always the same pin.
            options={name: value for name, value in options.items() if value and (name, value) != ("measure", LOST)},
        )

    @property
    def key(self) -> str:
        """The same for two pins of one thing, whatever their notes."""
        systems = sorted(self.systems or self.among)
        return digest(self.model_dump(exclude={"note", "live", "among"}) | {"systems": systems})

    @property
    def draw(self) -> int:
        """Of a question."""
        return int(text) if (text := str(self.options.get("draw", ""))).isdecimal() else 0

    def view_in(self, study: Study) -> View:
        """Raises if the data set no longer has what the pin names."""
        operators = tuple(self.operators) or PAPER_OPERATORS
        if lacking := [name for name in operators if name not in study.all_operators]:
            raise MissDiagError(f"{self.dataset!r} was not run under {listed(lacking)}.")
        view = choose_view(study, self.systems, self.metric, self.severity, self.cohort, operators)
        if self.among:
            if not (kept := tuple(name for name in self.among if name in study.systems.index)):
                raise MissDiagError(f"{self.dataset!r} no longer has {listed(self.among)}.")
            view = replace(view, among=kept)
        if self.what == QUESTION:
            instance_id, operator = self.options.get("instance"), self.options.get("operator")
            if operator not in operators or not (study.instances["instance_id"] == instance_id).any():
                raise MissDiagError(f"{self.dataset!r} has no question {instance_id!r} under {operator}.")
            if self.draw >= view.most_draws:
                raise MissDiagError(f"None of these systems of {self.dataset!r} has draw {self.draw}.")
        return view

    def lacking_in(self, study: Study) -> list[str]:
        """A warning, if some of the systems that it was pinned with have been removed."""
        gone = [name for name in self.among if name not in study.systems.index]
        return [f"Removed from the file since this was pinned: {listed(gone)}."] if gone else []

    def rename(self, dataset: str, system: str | None, new: str) -> None:
        """Follow a system of a data set, or with no `system` the data set itself, to its `new` name."""
        noun, old = ("system", system) if system else ("data set", dataset)

        def renamed(names: list[str]) -> list[str]:
            return [new if name == old else name for name in names]

        for key, value in self.options.items():
            # The second of a comparison may be of another data set.
            home = self.options.get("against", self.dataset) if key == "second" else self.dataset
            if noun_of(key) == noun and (home == dataset or not system):
                self.options[key] = renamed(value) if isinstance(value, list) else renamed([value])[0]
        if self.dataset == dataset and system:
            self.systems, self.among = renamed(self.systems), renamed(self.among)
        elif self.dataset == dataset:
            self.dataset = new


def systems_shown(view: View) -> list[str]:
    """Those that a chart of the view can hold: at any severity, and under any operators."""
    views = [*(replace(view, severity=severity) for severity in view.study.severities), *view.others]
    return [name for name in view.asked if any(name in each.systems for each in views)]


class Story(BaseModel):
    format_version: Literal[1] = 1
    title: str = ""
    pins: list[Pin] = Field(default_factory=list)

    def position(self, pin: Pin) -> int | None:
        # An older file has no `among`.
        keys = pin.key, pin.model_copy(update={"among": []}).key
        return next((position for position, each in enumerate(self.pins) if each.key in keys), None)

    def add(self, pin: Pin) -> None:
        """At the end, unless it is there already or there is no room."""
        if self.position(pin) is None and len(self.pins) < MOST_PINS:
            self.pins.append(pin)

    def remove(self, pin: Pin) -> None:
        if (position := self.position(pin)) is not None:
            del self.pins[position]

    def move(self, pin: Pin, steps: int) -> None:
        if (position := self.position(pin)) is not None:
            self.pins.insert(max(0, position + steps), self.pins.pop(position))

    def name(self, title: str) -> None:
        self.title = title

    def annotate(self, pin: Pin, note: str) -> None:
        if (position := self.position(pin)) is not None:
            self.pins[position].note = note


def story_path(db: Path) -> Path:
    """Beside the results file; or in the user's own folder, if nothing can be written there."""
    if chosen := os.environ.get(PINS_VARIABLE):
        return Path(chosen)
    db = db.resolve()
    beside, apart = db.with_name(f"{db.name}.pins.json"), user_folder() / f"{db.stem}-{digest(str(db))[:8]}.pins.json"
    return beside if os.access(db.parent, os.W_OK) and (beside.exists() or not apart.exists()) else apart


def read_story(db: Path) -> Story:
    """The story of the results file `db`; an empty one if nothing has been pinned."""
    # Pins that came with a read-only file are the start of one's own.
    for path in (story_path(db), db.resolve().with_name(f"{db.resolve().name}.pins.json")):
        if path.exists():
            try:
                return Story.model_validate_json(path.read_bytes())
            except (OSError, ValidationError) as error:
                raise MissDiagError(
                    f"{path}: the pins cannot be read, and were left as they are ({first_line(error)}). The file may "
                    "be damaged, or from a newer MissDiag. Mend or move it."
                ) from error
    return Story()


@contextmanager
def editing_story(db: Path) -> Iterator[Story]:
    """The story as it is now, to change; it is saved when the block ends. Two tabs lose none of each other's pins."""
    path = story_path(db)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=10):
            yield (story := read_story(db))
            with replacing(path) as stream:
                stream.write(story.model_dump_json(indent=1))
    except OSError as error:
        raise MissDiagError(f"{path}: the pins cannot be saved: {first_line(error)}") from error


def question_pin(view: View, text: str) -> Pin | None:
    """From `ID/OPERATOR/SEVERITY` or an id alone, as `--pin` and `pin=` give it. None if the data set lacks it."""
    study, ids = view.study, view.study.instances["instance_id"]
    if (ids == text).any():
        losses = pd.Series(view.draw_delta[0, view.rows_of(view.under_test)][:, (ids == text).to_numpy()].mean((0, 1)))
        return Pin.of(QUESTION, view, instance=text, operator=study.operators[int(losses.fillna(-101).argmax())])
    instance_id, operator, alpha = (["", "", *text.rsplit("/", 2)])[-3:]
    severity = pd.to_numeric(alpha, errors="coerce")
    if operator in study.all_operators and not study.all_operators[operator].has_severity and pd.notna(severity):
        severity = 0
    if severity not in study.severities_of([operator]) or not (ids == instance_id).any():
        return None
    if not (sets := [each for each in study.operator_sets if operator in each]):
        return None
    view = choose_view(study, view.chosen, view.metric, float(severity), view.cohort, sets[0])
    return Pin.of(QUESTION, view, instance=instance_id, operator=operator)
