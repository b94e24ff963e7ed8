"""Batches spread over Ray actors, each with its own copy of the model. Only the driver writes results."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any

from missdiag_core.errors import MissDiagError, first_line, missing_extra
from precompute.backends.base import RESUME
from precompute.engine.pool import Factory

try:
    import ray

    from precompute.engine.local_ray import start_local_ray
except ImportError:
    raise missing_extra("--workers", "ray") from None

_RESTARTS = 3


def connect(address: str | None) -> None:
    """Join the cluster at `address`, or start Ray on this machine, unless this process already has."""
    if ray.is_initialized():
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if address:
            ray.init(address, logging_level="ERROR", log_to_driver=False)
        else:
            start_local_ray()
    except (AttributeError, ConnectionError, ValueError, RuntimeError) as error:
        raise MissDiagError(f"Ray cannot be started or reached: {first_line(error)}") from error


def count_gpus(address: str) -> float:
    """How many GPUs the cluster at `address` has."""
    connect(address)
    return ray.cluster_resources().get("GPU", 0)


class _Worker:
    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self._work: Callable[[Any], Any] | None = None

    def run(self, batch: Any) -> Any:
        self._work = self._work or self._factory()
        return self._work(batch)


class RayPool:
    def __init__(self, factory: Factory, count: int, address: str | None, uses_gpu: bool) -> None:
        self._factory, self._count, self._address, self._uses_gpu = factory, count, address, uses_gpu
        self._actors: list[Any] = []

    def map(self, batches: Iterable[Any]) -> Generator[Any]:
        running: deque[Any] = deque()
        for number, batch in enumerate(batches):
            self._actors = self._actors or self._start()
            running.append(self._actors[number % self._count].run.remote(batch))
            if len(running) > self._count:
                yield _result(running.popleft())
        while running:
            yield _result(running.popleft())

    def close(self) -> None:
        while self._actors:
            ray.kill(self._actors.pop())

    def _start(self) -> list[Any]:
        connect(self._address)
        resources = ray.cluster_resources()
        if self._uses_gpu and resources.get("GPU", 0) < self._count:
            raise MissDiagError(f"--workers {self._count} needs as many GPUs, and Ray has {resources.get('GPU', 0):g}.")
        nodes = [node["Resources"].get("CPU", 1) for node in ray.nodes() if node["Alive"]]
        threads = max(1, int(min(resources.get("CPU", 1) // self._count, max(nodes))))
        # No cores are reserved, so that asking for more workers than cores cannot hang.
        actor = ray.remote(_Worker).options(
            num_cpus=0,
            num_gpus=int(self._uses_gpu),
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )
        return [actor.remote(self._factory) for _ in range(self._count)]


def _result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise MissDiagError(f"A Ray worker died {_RESTARTS + 1} times ({first_line(error)}). {RESUME}") from error
