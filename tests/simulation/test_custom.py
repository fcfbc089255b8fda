import dataclasses
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import htekit
from htekit import InputError, simulate
from htekit.scenarios import grid
from htekit.simulation import Custom, SimulatedTrial
from simulation.sweep_support import small

pytestmark = pytest.mark.filterwarnings("ignore:The method .* failed in every replication")


def linear_again(trial):
    loaded = htekit.load_trial(trial.frame(), outcome="y", treatment="z", covariates=trial.names)
    model = htekit.fit(loaded, "linear")
    return lambda x: model.predict(pl.DataFrame(x, schema=trial.names, orient="row"))["benefit"]


@pytest.mark.parametrize("population", ["expected", "sampled"])
def test_a_function_is_scored_as_a_built_in_method_is(population):
    results = simulate(
        small(361), replications=2, methods=[linear_again, "linear"], population=population
    )
    assert results["method"].to_list() == ["linear_again", "linear"] * 2
    shared = ["rmse", "c_for_benefit", "ici_for_benefit", "eqd", "overfit", "trial_eqd", "true_eqd"]
    ours, built_in = (part.select(shared) for part in results.partition_by("method"))
    assert_frame_equal(ours, built_in, rel_tol=0, abs_tol=1e-7)


@pytest.mark.parametrize("method", ["linear", "stratified", "linear(shrink=true)", "interactions"])
@pytest.mark.parametrize("censored", [False, True])
def test_fit_takes_the_trial_that_a_method_is_given(method, censored):
    def model(trial):
        return htekit.fit(trial, method)

    def predictor(trial):
        return lambda x: model(trial).predict(x)["benefit"]

    scenario = (
        grid(n=600, hazard_ratio=0.8, censoring=0.3, competing=0.1) if censored else small(361)
    )
    results = simulate(scenario, replications=2, methods=[method, model, predictor])
    assert results["rmse"].null_count() == 0
    built_in, *ours = (part.select("rmse", "eqd") for part in results.partition_by("method"))
    for each in ours:
        assert_frame_equal(each, built_in, rel_tol=0, abs_tol=1e-7)


@pytest.mark.parametrize(
    "design", [{"n": 40, "hazard_ratio": 0.8, "censoring": 0.9}, {"n": 30, "event_rate": 0.05}]
)
def test_fit_fails_on_the_same_trials_as_a_built_in_method(design):
    # Here an arm often ends before the horizon, or has no event, and `load_trial` refuses both.
    def model(trial):
        return htekit.fit(trial, "linear")

    results = simulate(grid(normal=2, **design), replications=20, methods=["linear", model])
    built_in, ours = (part.select("reason", "rmse") for part in results.partition_by("method"))
    assert built_in["rmse"].count() > 10
    assert_frame_equal(ours, built_in, rel_tol=0, abs_tol=1e-7)


@pytest.mark.parametrize("fault", [ModuleNotFoundError("No module named 'grf'"), MemoryError()])
def test_a_fault_of_the_process_stops_the_run_and_saves_no_failure(fault, tmp_path):
    def run(function):
        methods = [Custom("mine", function)]
        return simulate(grid(n=200), replications=3, methods=methods, out=tmp_path, report=False)

    def broken(trial):
        raise fault

    with pytest.raises(InputError, match=f"'mine' cannot run .* {type(fault).__name__}"):
        run(broken)
    assert run(lambda trial: htekit.fit(trial))["status"].to_list() == ["ok"] * 3


@pytest.mark.parametrize("competing", [0.0, 0.3])
def test_a_simulated_trial_keeps_its_times(competing):
    rng = np.random.default_rng(0)
    times = np.minimum(rng.exponential(size=200), 1)
    ends = rng.choice(3, 200, p=[0.4 - competing, 0.6, competing]) * (times < 1)
    x, z = rng.normal(size=(200, 2)), np.arange(200.0) % 2
    given = SimulatedTrial(x, z, 1.0 * (ends == 1), ("a", "b"), times, 1.0 * (ends == 2), 1.0)
    trial = given.loaded()
    for name in ("x", "z", "y", "time", "competing", "horizon"):
        np.testing.assert_array_equal(getattr(trial, name), getattr(given, name))
    assert given.frame().columns == ["a", "b", "z", "y", "time", "competing"]


def test_a_model_of_a_simulated_trial_checks_its_matrix():
    rng = np.random.default_rng(0)
    z, y = rng.integers(0, 2, (2, 200)).astype(float)
    model = htekit.fit(SimulatedTrial(rng.normal(size=(200, 2)), z, y, ("a", "b")))
    with pytest.raises(InputError, match=r"shape \(4, 3\)"):
        model.predict(np.zeros((4, 3)))
    with pytest.raises(InputError, match="is nan"):
        model.predict(np.full((4, 2), np.nan))


def test_a_function_sees_no_truth_and_can_spoil_nothing():
    def vandal(trial):
        seen = [field.name for field in dataclasses.fields(trial)]
        assert seen == ["x", "z", "y", "names", "time", "competing", "horizon"]
        for array in (trial.x, trial.y, trial.z):
            array[:] = 0
        return lambda x: x.fill(0)

    def mean_effect(trial):
        return lambda x: np.tanh(x[:, 0] * trial.y.mean() * trial.z.mean() * trial.x.std())

    alone = simulate(small(217), replications=2, methods=[mean_effect])
    both = simulate(small(217), replications=2, methods=[vandal, mean_effect])
    assert both.filter(method="mean_effect").equals(alone)
    assert "read-only" in both["reason"][0]


def test_seeds_are_fixed_for_a_replication():
    def noise(trial, seed):
        return lambda x: np.random.default_rng(seed).uniform(-1, 1, len(x))

    first = simulate(small(), replications=3, methods=[noise], threads=2)
    again = simulate(small(361), replications=3, methods=["constant", noise], threads=1)
    assert again.filter(method="noise").equals(first.filter(scenario=361))
    assert first["predicted_q1"].n_unique() == 6


def test_a_shared_model_is_not_fitted_by_two_threads_at_once():
    model = {}

    def shared(trial):
        model["slope"] = trial.y.mean()
        time.sleep(0.005)
        return lambda x: np.tanh(model["slope"] * x[:, 0])

    one, four = (simulate(small(), replications=6, methods=[shared], threads=t) for t in (1, 4))
    assert one.equals(four)
    assert set(one["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda trial: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda trial: lambda x: {}["age"], "KeyError: 'age'"),
        (lambda trial: 0.1, "returned a float"),
        (lambda trial: lambda x: [0.1, 0.2], "gave 2 values"),
        (lambda trial: lambda x: x[:, :2], "has the shape"),
        (lambda trial: lambda x: np.full(len(x), np.nan), "benefit[0] is nan"),
        (lambda trial: lambda x: ["high"] * len(x), "must hold numbers"),
        (lambda trial: lambda x: np.full(len(x), 1.001), "outside -1 to 1"),
        (lambda trial: lambda x: -5.0 * (x[:, 0] > 2), "outside -1 to 1"),
    ],
)
def test_a_fault_is_a_failed_row(function, reason):
    results = simulate(small(217), replications=2, methods=["constant", Custom("mine", function)])
    mine = results.filter(method="mine")
    assert mine["status"].to_list() == ["failed", "failed"]
    assert reason in mine["reason"][0]
    assert mine["rmse"].null_count() == 2
    assert results.filter(method="constant")["rmse"].null_count() == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Custom("", linear_again), "label is ''"),
        (lambda: Custom("mine", 3), "cannot be called"),
        (lambda: Custom("mine", lambda x, z, y: None), "cannot be called"),
        (
            lambda: simulate(small(), methods=["linear", Custom("linear", linear_again)]),
            "2 methods",
        ),
    ],
)
def test_a_bad_method_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_method_that_always_fails_is_reported(tmp_path):
    def broken(trial):
        return {}["age"]

    def fragile(trial):
        return broken(trial) if trial.y[0] else lambda x: 0 * x[:, 0]

    for out in (None, tmp_path):
        with pytest.warns(UserWarning, match="'broken' failed in every.*KeyError: 'age'") as seen:
            results = simulate(
                small(217), replications=20, methods=[broken, fragile], out=out, report=False
            )
        assert [warning.filename for warning in seen] == [__file__]
        assert set(results.filter(method="fragile")["status"]) == {"ok", "failed"}
