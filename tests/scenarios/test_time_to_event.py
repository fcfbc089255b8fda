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
