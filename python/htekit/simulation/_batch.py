"""A batch of replications: the one piece of work that threads and executors alike are given.

Nothing here calls Polars, whose threads do not survive the fork that starts some executors.
"""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from htekit import _core
from htekit._arrays import Floats
from htekit.errors import InputError
from htekit.scenarios import Scenario
from htekit.simulation._columns import Columns, stacked
from htekit.simulation._custom import Custom, custom_rows

# A process holds no more populations than this would build at once, nor has a sweep more under way.
POPULATION_BYTES = 300_000_000


@dataclass(frozen=True, eq=False)
class Job:
    """What all the batches of a sweep share."""

    specs: dict[str, Any]
    """The built-in methods, by label."""
    customs: tuple[Custom, ...]
    population: str
    seed: int
    resampled: Floats | None
    numerics_version: int

    def simulator(self, scenario: Scenario) -> _core.simulation.Simulator:
        return _core.simulation.Simulator(
            scenario.parameters,
            population=self.population,
            seed=self.seed,
            resampled=self.resampled if scenario.parameters["resampled_checksum"] else None,
        )


class Task(NamedTuple):
    scenario: Scenario
    replications: range
    shared: bool
    """Whether other tasks need this scenario's population too."""


class Outcome(NamedTuple):
    columns: Columns
    seconds: float


@dataclass(frozen=True, eq=False)
class Batch:
    job: Job
    tasks: tuple[Task, ...]


def run_batch(batch: Batch, stop: _core.simulation.Stop | None = None) -> Outcome:
    """The rows of every task, each with its position in the column `task`."""
    if batch.job.numerics_version != _core.NUMERICS_VERSION:
        raise InputError(
            f"A worker has htekit {_core.VERSION} with numerics version {_core.NUMERICS_VERSION}, "
            f"and this run has numerics version {batch.job.numerics_version}. Install the same "
            "htekit on every worker."
        )
    began = time.perf_counter()
    parts = [
        part | {"task": np.full(len(part["method"]), position)}
        for position, task in enumerate(batch.tasks)
        for part in _run_task(batch.job, task, stop or _core.simulation.Stop())
    ]
    return Outcome(stacked(parts), time.perf_counter() - began)


def _run_task(job: Job, task: Task, stop: _core.simulation.Stop) -> Iterator[Columns]:
    scenario, replications, shared = task
    simulator = POPULATIONS.simulator(job, scenario) if shared else job.simulator(scenario)
    if job.specs:
        rows = simulator.run(list(job.specs.values()), replications.start, replications.stop, stop)
        yield rows | {"method": np.array(list(job.specs), dtype=object)[rows["method"]].tolist()}
    if job.customs:
        wanted = takewhile(lambda _: not stop.requested, replications)
        yield stacked(list(custom_rows(job.customs, simulator, scenario, wanted)))


@dataclass
class _Slot:
    size: float
    lock: threading.Lock = field(default_factory=threading.Lock)
    simulator: _core.simulation.Simulator | None = None


class _Populations:
    """The populations that this process has used last, each built once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slots: OrderedDict[tuple[str, str, int], _Slot] = OrderedDict()

    def simulator(self, job: Job, scenario: Scenario) -> _core.simulation.Simulator:
        name = (scenario.key, job.population, job.seed)
        with self._lock:
            if name not in self._slots:
                size, _ = _core.simulation.memory_needed(scenario.parameters, job.population)
                held = sum(slot.size for slot in self._slots.values())
                while self._slots and held + size > POPULATION_BYTES:
                    held -= self._slots.popitem(last=False)[1].size
                self._slots[name] = _Slot(size)
            self._slots.move_to_end(name)
            slot = self._slots[name]
        with slot.lock:
            if slot.simulator is None:
                slot.simulator = job.simulator(scenario)
            return slot.simulator

    def release(self, job: Job, scenario: Scenario) -> None:
        with self._lock:
            self._slots.pop((scenario.key, job.population, job.seed), None)


POPULATIONS = _Populations()
