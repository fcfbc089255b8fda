"""A resume with a user's method, which may have been edited since."""

import numpy as np
import polars as pl
import pytest

import htekit
from htekit import InputError, simulate
from htekit.scenarios import grid
from htekit.simulation import Custom
from simulation.sweep_support import contents

SIZES = list(range(200, 400, 10))


def run(function, out, replications=2, n=200, version=None):
    methods = [Custom("mine", function, version=version)]
    return simulate(grid(n=n), replications=replications, methods=methods, out=out, report=False)


def scaled(factor):
    return lambda trial: lambda x: np.tanh(factor * trial.y.mean() * x[:, 0])


def test_the_same_results_resume_whatever_the_code(tmp_path, fitted):
    def rewritten(trial):
        slope = trial.y.sum() / 10 / len(trial.y)  # This rounds differently.
        return lambda x: np.tanh(x[:, 0] * slope)

    run(scaled(0.1), tmp_path, 30)
    fitted.clear()
    assert run(rewritten, tmp_path, 32).height == 32
    replayed = [replication for _, replication, _ in fitted if replication < 30]
    assert 1 < len(replayed) <= 8
    assert len(fitted) == len(replayed) + 2
    assert htekit.load_results(tmp_path).height == 32


def from_a_file(folder):
    def edit(factor):
        (folder / "factor.txt").write_text(str(factor), encoding="utf-8")
        return lambda trial: scaled(float((folder / "factor.txt").read_bytes()))(trial)

    return edit


def where(applies):
    return lambda _: lambda factor: lambda trial: scaled(factor if applies(trial) else 0.1)(trial)


EDITS = {
    "a value": lambda _: scaled,
    "a file": from_a_file,
    "in the largest trials": where(lambda trial: len(trial.y) == max(SIZES)),
    "in the smallest trials": where(lambda trial: len(trial.y) == min(SIZES)),
    "in half of the scenarios": where(lambda trial: 250 <= len(trial.y) < 350),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("replications", [2, 3])
def test_an_edit_is_refused_and_changes_nothing(tmp_path, edit, replications):
    method, out = EDITS[edit](tmp_path), tmp_path / "run"
    run(method(0.1), out, n=SIZES)
    before = contents(out)
    with pytest.raises(InputError, match=r"'mine' was another: in replication \d of .* rmse was"):
        run(method(0.101), out, replications, n=SIZES)
    assert contents(out) == before


def test_an_edit_is_refused_in_scenarios_that_are_new(tmp_path):
    run(scaled(0.1), tmp_path, n=200)
    with pytest.raises(InputError, match="'mine' was another"):
        run(scaled(0.2), tmp_path, n=300)


def test_mending_a_rare_failure_is_an_edit(tmp_path):
    unlucky = htekit.simulate_trial(grid(n=200), replication=77)["x1"][0]

    def fragile(trial):
        assert trial.x[0, 0] != unlucky
        return scaled(0.1)(trial)

    assert run(fragile, tmp_path, 100).filter(status="failed").height == 1
    run(fragile, tmp_path, 101)
    with pytest.raises(InputError, match=r"replication 77 .* status was 'failed' and is now 'ok'"):
        run(scaled(0.1), tmp_path, 101)


def test_a_version_stands_for_the_function(tmp_path, fitted):
    run(scaled(0.1), tmp_path, version="1")
    run(scaled(0.2), tmp_path, 3, version="1")
    assert len(fitted) == 3
    for version in ("2", None):
        with pytest.raises(InputError, match="had another version"):
            run(scaled(0.1), tmp_path, version=version)


def test_a_first_version_does_not_hide_an_edit(tmp_path):
    run(scaled(0.1), tmp_path)
    with pytest.raises(InputError, match="'mine' was another"):
        run(scaled(0.2), tmp_path, version="2")
    assert run(scaled(0.1), tmp_path, 3, version="1").height == 3


def test_an_unseeded_method_resumes_once_it_has_a_version(tmp_path):
    draws = np.random.default_rng(0)

    def unseeded(trial):
        return scaled(draws.uniform())(trial)

    earlier = run(unseeded, tmp_path)
    with pytest.raises(InputError, match=r"other results each time.*version="):
        run(unseeded, tmp_path, 3)
    assert run(unseeded, tmp_path, 3, version="1").head(2).equals(earlier)


def test_other_resampled_patients_cannot_be_replayed(tmp_path):
    def on(seed):
        patients = pl.DataFrame(np.random.default_rng(seed).normal(size=(200, 2)), ["a", "b"])
        options = {"replications": 2, "resampled": patients, "out": tmp_path, "report": False}
        simulate(grid(n=200, resampled=patients), methods=[scaled(0.1)], **options)

    on(0)
    with pytest.warns(UserWarning, match="cannot check that your functions are still the same"):
        on(1)
