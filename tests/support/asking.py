"""Asking a system through the engine, with no results file."""

from contextlib import closing

from precompute.contract import Request
from precompute.engine.engine import Engine
from precompute.systems.registry import SystemSpec
from tests.support.data import instance_of, without

RIVER = instance_of()


def system_of(target, name="mine", **settings):
    return SystemSpec(name, "python", name, settings, target=target).build()


def answers_of(system, removals=((),), instance=RIVER, workers=None):
    """One answer for each tuple of removed positions, in their order."""
    requests = [Request(without(instance, removed)) for removed in removals]
    with closing(Engine(workers)) as engine:
        found = {id(request): answer for batch in engine.answer(system, requests) for request, answer in batch}
    return [found[id(request)] for request in requests]
