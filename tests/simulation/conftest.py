import math

import pytest

from htekit.simulation import _batch, _executors, _folder
from htekit.simulation._results import KEY


@pytest.fixture
def smallest_batches(monkeypatch):
    """Each batch is one replication, and is saved when it arrives, however fast the machine is."""
    monkeypatch.setattr(_executors, "_LOCAL_SECONDS", 0.0)
    monkeypatch.setattr(_executors, "_MAX_BATCHES_PER_SECOND", math.inf)
    monkeypatch.setattr(_folder, "_PIECE_ROWS", 1)


@pytest.fixture
def computed(monkeypatch):
    """The (scenario key, replication) of all that this process computes, in a list."""
    seen = []
    run_task = _batch._run_task

    def watched(job, task, stop):
        seen.extend((task.scenario.key, replication) for replication in task.replications)
        return run_task(job, task, stop)

    monkeypatch.setattr(_batch, "_run_task", watched)
    return seen


@pytest.fixture
def fitted(monkeypatch):
    """The (scenario key, replication, method) of each row that this process computes."""
    seen = []
    as_rows = _executors.as_rows

    def watched(*arguments):
        rows = as_rows(*arguments)
        seen.extend(rows.select(KEY, "replication", "method").rows())
        return rows

    monkeypatch.setattr(_executors, "as_rows", watched)
    return seen
