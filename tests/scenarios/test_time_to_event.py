"""Scenarios with a time to event: their truth, their draws and their options."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

import htekit
from htekit import InputError, scenarios

SIZE = 200_000


def draw(**options):
    return htekit.simulate_trial(scenarios.grid(**{"n": SIZE, "hazard_ratio": 0.7} | options))


def test_a_cox_regression_finds_the_hazard_ratio_and_the_coefficients():
    frame = scenarios.grid(n=10_000, hazard_ratio=0.6, normal=2, event_rate=0.4, censoring=0.6)
    trial = htekit.simulate_trial(frame)
    x, time, y = (trial[names].to_numpy() for names in (["z", "x1", "x2"], "time", "y"))
    fit = PHReg(time, x, y).fit()
    wanted = [np.log(0.6), *(covariate["coef"] for covariate in frame["covariates"][0])]
    assert np.abs((fit.params - wanted) / fit.bse).max() < 3


@pytest.mark.parametrize("shape", scenarios.SHAPES)
def test_targets_are_met_and_every_shape_has_the_same_mean_benefit(shape):
    trial = draw(event_rate=0.3, auc=0.8, shape=shape)
    risk = trial["risk_control"].to_numpy()
    assert risk.mean() == pytest.approx(0.3, abs=0.002)
    as_event_and_not = {"y_true": np.repeat([1, 0], SIZE), "sample_weight": np.r_[risk, 1 - risk]}
    assert roc_auc_score(y_score=np.tile(risk, 2), **as_event_and_not) == pytest.approx(
        0.8, abs=0.002
    )
    proportional = 1 - (1 - risk) ** 0.7
    assert trial["risk_treated"].mean() == pytest.approx(proportional.mean(), abs=0.001)
    assert np.allclose(trial["risk_treated"], proportional, atol=1e-12) == (shape == "constant")


@pytest.mark.parametrize(
    ("censoring", "time_shape", "competing"), [(0, 1, 0.3), (0.6, 0.5, 0.2), (0.3, 3, 0.9)]
)
def test_cumulative_incidences_are_those_of_the_truth(censoring, time_shape, competing):
    trial = draw(n=60_000, censoring=censoring, time_shape=time_shape, competing=competing)
    for arm, name, power in ((0, "risk_control", 1), (1, "risk_treated", time_shape)):
        time, y, other, risk = trial.filter(z=arm)["time", "y", "competing", name].to_numpy().T
        curves = CumIncidenceRight(time, (y + 2 * other).astype(int))
        for t in (0.2, 0.6, 1):
            found = [curve[np.searchsorted(curves.times, t, "right") - 1] for curve in curves.cinc]
            wanted = [np.mean(1 - (1 - risk) ** t**power), np.mean(1 - risk) * competing * t]
            np.testing.assert_allclose(found, wanted, atol=0.01)


def test_follow_up_is_uniform_and_ends_at_the_horizon():
    time, y = draw(n=60_000, censoring=0.6)["time", "y"].to_numpy().T
    followed = SurvfuncRight(time, (y == 0) & (time < 1))
    np.testing.assert_allclose(followed.surv_prob, 1 - 0.6 * followed.surv_times, atol=0.01)
    assert 0 < time.min() < time.max() == 1
    assert draw(censoring=0).filter(y=0)["time"].unique().to_list() == [1]


def test_scenarios_that_differ_in_timing_have_the_same_patients_and_fates():
    whole, censored = draw(censoring=0), draw(censoring=0.6, competing=0.2)
    assert whole.drop("y", "time", "competing").equals(censored.drop("y", "time", "competing"))
    assert whole.filter(censored["y"] == 1).equals(censored.filter(y=1))
    keys = [each.key for each in scenarios.checked(scenarios.rekkas2023_censored())]
    assert len(set(keys)) == 12


def test_a_truth_of_ones_own_can_be_censored():
    table = pl.DataFrame({"x": [0, 1], "risk_control": [0.5, 1], "risk_treated": [0.0, 0.5]})
    frame = scenarios.grid(resampled=table, n=20_000, censoring=0)
    trial = htekit.simulate_trial(frame, resampled=table)
    assert trial.filter(x=0, z=1)["y"].sum() == 0
    assert trial.filter(x=1, z=0)["y"].min() == 1
    times = trial.filter(x=0, z=0, y=1)["time"]
    assert stats.kstest(times, lambda t: (1 - 0.5**t) / 0.5).pvalue > 0.01


def test_a_binary_scenario_keeps_its_key_beside_a_time_to_event():
    binary = scenarios.rekkas2023().filter(scenario=217)
    both = pl.concat([binary, scenarios.grid(hazard_ratio=0.8)], how="diagonal")
    assert scenarios.checked(both)[0].key == "7d526b5a3d6c338e6cae5d244d577116"
    assert scenarios.labels(both)["censoring"].to_list() == [None, 0.3]


def test_a_study_file_has_the_options(tmp_path):
    options = {"hazard_ratio": 0.7, "censoring": [0, 0.5], "time_shape": 2, "competing": 0.1}
    (tmp_path / "study.toml").write_text("\n".join(f"{k} = {v}" for k, v in options.items()))
    frame = scenarios.read_study(tmp_path / "study.toml").scenarios
    assert frame.select(*options).rows() == [(0.7, 0, 2, 0.1), (0.7, 0.5, 2, 0.1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hazard_ratio": 0.8, "odds_ratio": 0.8}, "cannot both"),
        ({"odds_ratio": 0.8, "censoring": 0.3}, "hazard_ratio in place of odds_ratio"),
        ({"hazard_ratio": 0}, "hazard_ratio is 0"),
        ({"censoring": 0.95}, "from 0 to 0.9"),
        ({"time_shape": 0}, "time_shape is 0"),
        ({"competing": -0.1}, "competing is -0.1"),
        ({"hazard_ratio": 0.8, "covariates": [{"name": "time"}]}, "named 'time'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        scenarios.checked(scenarios.grid(**options))


def test_a_column_of_censoring_alone_does_not_change_the_link():
    with pytest.raises(InputError, match="time_shape is missing"):
        scenarios.checked(scenarios.grid().with_columns(censoring=0.3))


def load(drawn):
    status = drawn.with_columns(status=pl.col("y") + 2 * pl.col("competing"))
    return htekit.load_trial(
        status,
        outcome="status",
        treatment="z",
        covariates=["x1", "x2"],
        time="time",
        horizon=1,
        event=1,
        no_event=0,
        competing=2 if drawn["competing"].sum() else None,
    )


@pytest.mark.parametrize("population", ["expected", "sampled"])
@pytest.mark.parametrize("competing", [0, 0.2])
def test_a_sweep_scores_what_fit_gives_on_the_same_trial(competing, population):
    methods = ["overall", "stratified", "constant", "linear", "rcs4", "adaptive", "interactions"]
    options = {"n": 1500, "normal": 2, "shape": "non-monotonic", "population_size": 70_000}
    frame = scenarios.grid(hazard_ratio=0.7, competing=competing, **options)
    trial = load(htekit.simulate_trial(frame))

    def refit(name):
        def method(seen):
            assert np.array_equal([seen.time, seen.competing], [trial.time, trial.competing])
            model = htekit.fit(trial, name)
            assert np.allclose(
                htekit.fit(seen, name).predict()["benefit"], model.predict()["benefit"]
            )
            return htekit.fit(seen, name)

        return htekit.simulation.Custom(f"refitted {name}", method)

    results = htekit.simulate(
        frame, methods=[*methods, *map(refit, methods)], replications=1, population=population
    )
    assert results["status"].unique().to_list() == ["ok"]
    values = results.select("rmse", "c_for_benefit", "eqd", "overfit", "trial_eqd").to_numpy()
    np.testing.assert_allclose(*np.split(values, 2), atol=1e-6)


def test_in_a_large_trial_methods_on_either_link_come_close_to_the_truth():
    frame = scenarios.grid(n=100_000, hazard_ratio=0.6, normal=2, censoring=0.6, competing=0.2)
    results = htekit.simulate(frame, methods=["constant", "linear", "ridge"], replications=2)
    # Mean benefit is 0.07, and ignoring the censoring would understate it by about 0.02.
    assert results.filter(pl.col("method") != "ridge")["rmse"].max() < 0.008
    assert results["rmse"].max() < 0.015
    by_risk = results.filter(method="linear")
    for k in (1, 4):
        seen, true = (by_risk[f"{where}_benefit_q{k}"] for where in ("trial", "population"))
        np.testing.assert_allclose(seen, true, atol=0.02)


def test_tiny_trials_give_rows_and_averaged_is_refused():
    frame = scenarios.grid(
        n=[2, 8, 30], hazard_ratio=0.5, normal=2, censoring=0.9, competing=[0, 1]
    )
    methods = ["overall", *htekit.methods.rekkas2023(), "backward", "lasso"]
    results = htekit.simulate(frame, methods=methods, replications=40)
    assert results["rmse"].is_between(0, 2).equals(results["rmse"].is_finite())
    assert results["rmse"].is_null().equals(results["status"] == "failed")
    with pytest.raises(InputError, match="scenario 1 has a time to event"):
        htekit.simulate(frame, methods=["averaged"])


def test_a_trial_gives_back_the_numbers_that_it_was_drawn_with():
    wanted = {
        "hazard_ratio": 0.7,
        "event_rate": 0.3,
        "auc": 0.7,
        "censoring": 0.5,
        "competing": 0.2,
    }
    trial = load(draw(n=100_000, normal=2, **wanted))
    row = scenarios.grid(resampled=trial).row(0, named=True)
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=0.015)
    binary = scenarios.grid(resampled=trial, odds_ratio=0.6)
    assert ("censoring" in binary, binary["auc"].item()) == (False, row["auc"])


def test_a_trials_defaults_are_those_of_statsmodels():
    drawn = draw(n=2000, normal=2, censoring=0.6)
    row = scenarios.grid(resampled=load(drawn)).row(0, named=True)
    time, y, z = drawn["time", "y", "z"].to_numpy().T
    full, arm = (PHReg(time, drawn[x].to_numpy(), y).fit() for x in (["z", "x1", "x2"], ["z"]))
    coefs = [covariate["coef"] for covariate in row["covariates"]]
    np.testing.assert_allclose(coefs, (1 - 1 / (full.llf - arm.llf)) * full.params[1:], rtol=1e-4)
    assert row["hazard_ratio"] == pytest.approx(np.exp(full.params[0]), abs=1e-4)
    control, followed = (
        SurvfuncRight(time[z == 0], y[z == 0]),
        SurvfuncRight(time, (y == 0) & (time < 1)),
    )
    assert row["event_rate"] == pytest.approx(1 - control.surv_prob[-1], abs=1e-5)
    assert row["censoring"] == pytest.approx(1 - followed.surv_prob[-1], abs=1e-4)


def test_a_binary_trial_needs_a_hazard_ratio_to_be_censored():
    trial = htekit.load_trial(
        htekit.simulate_trial(scenarios.grid(normal=2)),
        outcome="y",
        treatment="z",
        covariates=["x1"],
    )
    with pytest.raises(InputError, match="has no hazard_ratio"):
        scenarios.grid(resampled=trial, censoring=0.3)
    timed = scenarios.grid(resampled=trial, hazard_ratio=0.8)
    assert timed["auc"].item() == scenarios.grid(resampled=trial)["auc"].item()


def test_censoring_costs_a_plan_accuracy():
    options = {"n": 1000, "event_rate": 0.3, "auc": 0.75, "hazard_ratio": 0.7, "sizes": []}
    whole, censored = (
        htekit.plan(censoring=share, shape="constant", replications=50, **options)
        for share in (0, 0.9)
    )
    errors = [plan.errors.filter(method="linear")["rmse"].item() for plan in (whole, censored)]
    assert errors[1] > 1.2 * errors[0]
    assert "averaged" not in censored.errors["method"]
    assert "odds" not in str(censored)


def test_the_plan_command_takes_numbers_or_a_censored_file(command, tmp_path):
    quick = ["--shape", "constant", "--methods", "linear", "--replications", 10, "--sizes", 800]
    numbers = ["--n", 800, "--event-rate", 0.2, "--auc", 0.7, "--hazard-ratio", 0.7]
    _, printed, _ = command("plan", *numbers, "--censoring", 0.4, "--competing", 0.15, *quick)
    assert "ratio of 0.7; a 40% chance" in " ".join(printed.split())
    assert "competing event in 15%" in " ".join(printed.split())
    assert "give one share" in command("plan", *numbers, "--competing", "death")[2]

    drawn = draw(n=800, normal=2, competing=0.2)
    drawn.with_columns(status=pl.col("y") + 2 * pl.col("competing")).write_csv(
        tmp_path / "trial.csv"
    )
    roles = "--outcome status --treatment z --covariates x1 x2 --time time --horizon 1 --event 1"
    flags = [*roles.split(), "--no-event", 0, "--competing", 2, *quick]
    _, printed, _ = command("plan", tmp_path / "trial.csv", *flags)
    share = scenarios.grid(resampled=load(drawn))["competing"].item()
    assert f"competing event in {100 * share:.3g}%" in " ".join(printed.split())
