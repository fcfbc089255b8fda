"""The choice of metrics, against their plain definitions."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import htekit
from htekit import InputError, scenarios

SMALL = scenarios.grid(n=600, shape="non-monotonic", population_size=20_000)
METHODS = ["stratified", "constant", "rcs3", "adaptive", "interactions"]
ROW = ["scenario", "replication", "method", "status", "reason", "selected"]
TESTS = ["interaction_p", "trend_p", "scenario_key"]


def run(frame=SMALL, **options):
    return htekit.simulate(frame, **{"replications": 3, "methods": METHODS} | options)


def world(distinct):
    """A truth of 2,000 rows, of which so many differ. Some are far commoner than others."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=distinct)[(distinct * rng.uniform(size=2000) ** 2).astype(int)]
    risk = 1 / (1 + np.exp(1 - x))
    return pl.DataFrame({"x": x, "risk_control": risk, "risk_treated": 0.05 + 0.7 * risk})


def mean_error(predicted, true):
    return np.abs(predicted - true).mean()


def by_column(trial):
    return lambda x: 0.02 + 0.02 * np.tanh(x[:, 0])


@pytest.mark.parametrize("distinct", [30, 100_000])
@pytest.mark.parametrize("threshold", [0, 0.03])
def test_decision_metrics_are_those_of_refitted_models_on_every_row(distinct, threshold):
    table = world(distinct)
    frame = scenarios.grid(resampled=table, n=600)
    metrics = ["rmse", "bias", "regret", "mistargeted", "calibration_slope", mean_error]
    results = run(frame, resampled=table, metrics=metrics, threshold=threshold, replications=1)
    trial = htekit.load_trial(
        htekit.simulate_trial(frame, resampled=table), outcome="y", treatment="z", covariates=["x"]
    )
    true = (table["risk_control"] - table["risk_treated"]).to_numpy()
    for row in results.iter_rows(named=True):
        predicted = htekit.fit(trial, row["method"]).predict(table)["benefit"].to_numpy()
        wrong = (predicted > threshold) != (true > threshold)
        net_benefit = [
            np.mean((rule > threshold) * (true - threshold)) for rule in (true, predicted)
        ]
        wanted = {
            "rmse": np.sqrt(np.mean((predicted - true) ** 2)),
            "bias": predicted.mean() - true.mean(),
            "regret": net_benefit[0] - net_benefit[1],
            "mistargeted": wrong.mean(),
            "calibration_slope": np.polyfit(predicted, true, 1)[0],
            "mean_error": mean_error(predicted, true),
        }
        assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-7)
    assert results["regret"].max() > 0


@pytest.mark.parametrize("population", ["expected", "sampled"])
@pytest.mark.parametrize("frame", [SMALL, scenarios.grid(n=600, binary=5, population_size=9000)])
def test_a_function_gets_a_value_for_each_patient(frame, population):
    functions = {
        "size": lambda predicted, true: len(true),
        "root": lambda predicted, true: np.sqrt(np.mean((predicted - true) ** 2)),
        "wrong": lambda predicted, true: np.mean((predicted > 0.02) != (true > 0.02)),
    }
    results = run(
        frame,
        methods=[*METHODS, by_column],
        metrics=["rmse", "mistargeted", functions],
        threshold=0.02,
        population=population,
    )
    size = 16_384 if population == "expected" else frame["population_size"].item()
    assert set(results["size"]) == {size}
    np.testing.assert_allclose(results["root"], results["rmse"], rtol=1e-10)
    np.testing.assert_allclose(results["wrong"], results["mistargeted"], rtol=1e-12)


@pytest.mark.parametrize("population", ["expected", "sampled"])
@pytest.mark.parametrize("metric", ["rmse", "c_for_benefit", "ici_for_benefit", "eqd", "overfit"])
def test_a_metric_alone_has_the_value_that_it_has_by_default(metric, population):
    options = {"population": population, "methods": [*METHODS, "linear", by_column]}
    alone = run(metrics=metric, **options)
    assert alone.columns == [*ROW, metric, *TESTS]
    assert_frame_equal(alone, run(**options).select(alone.columns), rel_tol=1e-12, abs_tol=0)


def test_default_stands_for_the_usual_columns():
    usual, more = run(), run(metrics=["default", "regret", "rmse"])
    assert more.drop("regret").equals(usual)
    assert "regret_median" in htekit.summarize(more)


def test_e50_and_e90_are_quantiles_of_the_distance_from_a_calibration_line():
    # Where true benefit is linear in the predictions, the loess reproduces it.
    x = np.linspace(0, 1, 512)
    table = pl.DataFrame({"x": x, "risk_control": 0.5, "risk_treated": 0.5 - 0.1 * x**2})
    results = run(
        scenarios.grid(resampled=table, n=100),
        resampled=table,
        methods=[lambda trial: lambda x: 0.3 * x[:, 0] ** 2],
        metrics=["e50", "e90"],
    )
    assert results["e50", "e90"].row(0) == pytest.approx(np.quantile(0.2 * x**2, [0.5, 0.9]))


def test_failed_rows_and_undefined_values_are_null():
    def sometimes(trial):
        assert trial.y.sum() % 2
        return by_column(trial)

    functions = {"one": lambda p, t: True, "none": lambda p, t: None, "nan": lambda p, t: np.nan}
    tiny = scenarios.grid(n=12, normal=1, event_rate=0.1)
    results = run(tiny, methods=["constant", sometimes], metrics=functions, replications=30)
    assert results.n_unique(["method", pl.col("status") == "failed"]) == 4
    assert results["one"].is_null().equals(results["status"] == "failed")
    assert results["none"].null_count() == results["nan"].null_count() == 60


def test_a_function_may_change_its_arrays_and_run_in_another_process():
    def spoils(predicted, true):
        predicted[:], true[:] = 1, 0
        return 0

    wanted = run(metrics=[mean_error])
    assert run(metrics=[spoils, mean_error]).drop("spoils").equals(wanted)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        assert run(metrics={"dot": np.dot}, executor=pool).equals(run(metrics={"dot": np.dot}))


@pytest.mark.parametrize("method", ["constant", by_column])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": []}, "metrics is empty"),
        ({"metrics": ["regrett"]}, "Did you mean 'regret'"),
        ({"metrics": ["c_statistic"]}, "measures predicted risks"),
        ({"metrics": [lambda p, t: 0, lambda p, t: 1]}, "2 metrics are named 'lambda'"),
        ({"metrics": {"rmse": mean_error}}, "cannot be named 'rmse'"),
        ({"metrics": {"mine": lambda p: 0}}, "cannot be called with two arrays"),
        ({"metrics": {"mine": 3}}, "cannot be called with two arrays"),
        ({"metrics": {"mine": lambda p, t: p - t}}, "returned a ndarray"),
        ({"metrics": {"mine": lambda p, t: 1 / 0}}, "'mine' raised ZeroDivisionError"),
        ({"threshold": 2}, "threshold is 2"),
    ],
)
def test_wrong_metrics_are_refused(method, options, message):
    with pytest.raises(InputError, match=message):
        run(methods=[method], **options)


def test_a_folder_keeps_its_metrics_and_refuses_others(tmp_path):
    options = {"metrics": ["regret", mean_error], "threshold": 0.02}
    saved = {"out": tmp_path, "report": False} | options
    run(replications=2, **saved)
    assert run(**saved).equals(run(**options))
    assert htekit.load_results(tmp_path).equals(run(**options))
    assert "mean_error_median" in pl.read_csv(tmp_path / "summary.csv")
    assert "Regret" in htekit.simulation.write_report(tmp_path).read_text(encoding="utf-8")
    for change, message in (
        ({"metrics": None}, "Give the same metrics"),
        ({"threshold": 0.03}, "Give the same threshold"),
        ({"metrics": ["regret", {"mean_error": lambda p, t: 0.01}]}, "metric 'mean_error' was"),
        ({"metrics": ["regret", {"mean_error": np.dot}], "methods": "linear"}, "was another"),
    ):
        with pytest.raises(InputError, match=message):
            run(replications=4, **saved | change)
    assert run(**saved | {"metrics": [mean_error, "regret"]}).height == 15


def test_a_metric_that_had_no_value_and_now_has_one_is_an_edit(tmp_path):
    options = {"methods": ["linear"], "out": tmp_path, "report": False}
    run(metrics={"mine": lambda predicted, true: None}, **options)
    with pytest.raises(InputError, match=r"the metric 'mine' was another.*was None and is now"):
        run(metrics={"mine": mean_error}, **options)


def test_the_command_and_a_study_file_choose_metrics(command, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('n = 600\nreplications = 3\nmetrics = ["regret"]\nthreshold = 0.02')
    frame = scenarios.grid(n=600)
    for name, flags, options in (
        ("file", [], {"metrics": "regret", "threshold": 0.02}),
        ("flags", ["--metrics", "mistargeted", "--threshold", "0"], {"metrics": "mistargeted"}),
    ):
        status, printed, _ = command(
            "simulate", study, "--out", tmp_path / name, "--no-report", *flags
        )
        assert (status, options["metrics"] in printed, "rmse" in printed) == (0, True, False)
        assert htekit.load_results(tmp_path / name).equals(run(frame, methods=None, **options))
