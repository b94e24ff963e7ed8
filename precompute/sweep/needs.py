"""Whether every system can run here, asked before any weights are downloaded."""

from collections.abc import Sequence

from precompute.backends.resolve import check_needs
from precompute.llm.pipeline import Pipeline
from precompute.systems.registry import SystemSpec


def check_systems(specs: Sequence[SystemSpec], has_gpu: bool | None = None) -> None:
    for spec in specs:
        if spec.family == "custom":
            spec.keywords()  # imports the user's code, but makes no object of it
        elif isinstance(system := spec.build(), Pipeline):
            check_needs(system.argument, system.settings, has_gpu)
