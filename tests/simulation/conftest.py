import pytest

from htekit.simulation import _batch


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
