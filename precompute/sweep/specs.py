"""A run's system specs together: sharing its settings out among them, and checking that all can run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import notify
from precompute.llm.pipeline import PipelineSettings
from precompute.systems.registry import WRAPS, SystemSpec, kinds


def with_wrapped(specs: Sequence[SystemSpec]) -> list[SystemSpec]:
    """`specs`, where one that wraps another of them by its name has that one's spec and settings."""
    by_name = {spec.name: spec for spec in specs}

    def resolved(spec: SystemSpec, within: Collection[str]) -> SystemSpec:
        wrappers, inner = [], spec.argument
        while inner not in by_name and (kind := kinds().get(inner.partition(":")[0])) and kind.argument == WRAPS:
            wrappers.append(inner.partition(":")[0])
            inner = inner.partition(":")[2]
        if not spec.wraps or inner not in by_name or inner in within:
            return spec
        other = resolved(by_name[inner], {*within, inner})
        argument = ":".join(filter(None, [*wrappers, other.kind, other.argument]))
        return replace(spec, argument=argument, settings={**other.settings, **spec.settings}, target=other.target)

    return [resolved(spec, {spec.name}) for spec in specs]


def with_set(specs: Sequence[SystemSpec], texts: Mapping[str, str]) -> list[SystemSpec]:
    """`specs` with the values of `--set`, which outrank their own."""
    return _shared_out(specs, texts, "--set", as_text=True)


def with_settings(specs: Sequence[SystemSpec], values: Mapping[str, Any]) -> list[SystemSpec]:
    """`specs` with the `settings` of the Python API. A model's setting is no mistake even if none of them has it."""
    return _shared_out(specs, values, "settings", also_known=PipelineSettings.model_fields)


def model_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the Python API's `settings` that every language model has, checked."""
    chosen = {key: value for key, value in values.items() if key in PipelineSettings.model_fields}
    PipelineSettings.parse(chosen, "settings")
    return chosen


def _shared_out(
    specs: Sequence[SystemSpec],
    values: Mapping[str, Any],
    where: str,
    as_text: bool = False,
    also_known: Collection[str] = (),
) -> list[SystemSpec]:
    if not values:
        return list(specs)
    takes = [spec.keywords() for spec in specs]
    settings = [dict(spec.settings) for spec in specs]
    for key, value in values.items():
        names = [each.name_of(key) for each in takes]
        is_named = any(names) or key in also_known
        if not is_named and not any(each.takes_any for each in takes):
            known = dict.fromkeys([*(name for each in takes for name in each.hints), *also_known])
            raise MissDiagError(f"{where}: {unknown_name('setting', key, known)}")
        for spec, keywords, name, own in zip(specs, takes, names, settings, strict=True):
            # `**kwargs` may be a decorator's, whose function would choke on a setting that is meant for others.
            if name or (keywords.takes_any and not is_named):
                own[name or key] = keywords.from_text(name or key, value) if as_text else value
            elif keywords.takes_any:
                notify(f"{where}: {key} does not go to the **keywords of {spec.name}. To get it, name the parameter.")
    return [replace(spec, settings=own) for spec, own in zip(specs, settings, strict=True)]


def check_systems(specs: Sequence[SystemSpec], has_gpu: bool | None = None) -> None:
    """Raises unless every system can run here. No weights are downloaded, and no object is made of a user's code."""
    for spec in specs:
        if spec.family == "custom":
            spec.keywords()
        else:
            spec.build().layers[-1].check_needs(has_gpu)
