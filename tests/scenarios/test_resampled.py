import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import htekit
from htekit import InputError, scenarios


def patients(size=1500):
    rng = np.random.default_rng(0)
    age, male, z = rng.gamma(30, 2, size), rng.binomial(1, 0.6, size), rng.binomial(1, 0.6, size)
    logit = -1 + 0.06 * (age - 60) + 0.5 * male - 0.4 * z
    y = rng.binomial(1, 1 / (1 + np.exp(-logit)))
    return pl.DataFrame({"age": age, "male": male, "arm": z, "dead": y})


def load(frame, **options):
    options = {"covariates": ["age", "male"]} | options
    return htekit.load_trial(frame, outcome="dead", treatment="arm", **options)


def test_a_trial_gives_its_design_and_its_shrunken_risk_model():
    data = patients()
    row = scenarios.grid(resampled=load(data)).row(0, named=True)
    full, arm_only = (
        sm.Logit(data["dead"].to_numpy(), sm.add_constant(data[names].to_numpy())).fit(disp=0)
        for names in (["arm", "age", "male"], ["arm"])
    )
    shrinkage = 1 - 2 / (2 * (full.llf - arm_only.llf))
    coefs = [covariate["coef"] for covariate in row["covariates"]]
    np.testing.assert_allclose(coefs, shrinkage * full.params[2:], rtol=1e-4)
    assert row["g0"] == pytest.approx(full.params[1], abs=1e-4)
    assert (row["n"], row["allocation"]) == (1500, pytest.approx(data["arm"].mean(), abs=1e-4))
    risk = 1 / (1 + np.exp(-row["intercept"] - data.select("age", "male").to_numpy() @ coefs))
    assert risk.mean() == pytest.approx(data.filter(arm=0)["dead"].mean(), abs=1e-5)


def test_simulated_patients_are_the_trials_own_in_any_row_order():
    data = patients()
    trial, shuffled = load(data), load(data.sample(fraction=1, shuffle=True, seed=1))
    frame = scenarios.grid(resampled=trial, auc=0.8)
    assert frame.equals(scenarios.grid(resampled=shuffled, auc=0.8))
    drawn = htekit.simulate_trial(frame, resampled=trial)
    assert drawn.equals(htekit.simulate_trial(frame, resampled=shuffled))
    assert set(drawn.select("age", "male").rows()) < set(data.select("age", "male").rows())
    assert drawn["age"].n_unique() == pytest.approx(1500 * (1 - 1 / np.e), rel=0.06)


@pytest.mark.parametrize("size", [40, 40_000])
def test_a_table_of_any_size_meets_its_targets_and_can_be_scored(size):
    table = patients(size).select("age", "male", constant=1)
    frame = scenarios.grid(resampled=table, n=2000, event_rate=0.1, auc=0.8)
    row = frame.row(0, named=True)
    logits = row["intercept"] + table.to_numpy() @ [c["coef"] for c in row["covariates"]]
    assert np.mean(1 / (1 + np.exp(-logits))) == pytest.approx(0.1, abs=1e-4)
    results = htekit.simulate(frame, resampled=table, replications=5, methods=["constant"])
    assert results["rmse"].max() < 0.06
    assert results["c_for_benefit"].is_between(0.4, 0.6).all()


def test_other_patients_or_none_are_refused():
    frame = scenarios.grid(resampled=load(patients()))
    with pytest.raises(InputError, match="not given"):
        scenarios.checked(frame)
    with pytest.raises(InputError, match="other data"):
        scenarios.checked(frame, load(patients().head(1499)))
    with pytest.raises(InputError, match="no scenario resamples"):
        scenarios.checked(scenarios.grid(), load(patients()))


def test_an_interaction_is_given_by_name():
    trial = load(patients())
    frame = scenarios.grid(resampled=trial, covariates=[{"name": "male", "interaction": 0.3}])
    assert [covariate["interaction"] for covariate in frame["covariates"][0]] == [0, 0.3]
    with pytest.raises(InputError, match="Did you mean 'male'"):
        scenarios.grid(resampled=trial, covariates=[{"name": "mail", "interaction": 0.3}])


def test_a_published_score_stands_for_the_covariates():
    data = patients().with_columns(score=1 / (1 + (4.6 - 0.06 * pl.col("age")).exp()))
    (score,) = scenarios.grid(resampled=load(data, risk="score"))["covariates"][0]
    assert (score["name"], score["coef"]) == ("risk_score", pytest.approx(1, abs=0.25))


def test_covariates_that_predict_nothing_need_an_auc():
    # Every patient but one comes once with the event and once without.
    trial = load(pl.concat(patients(100).with_columns(dead=dead) for dead in (0, 1))[1:])
    with pytest.raises(InputError, match="give the auc"):
        scenarios.grid(resampled=trial)
    assert scenarios.grid(resampled=trial, auc=0.7)["auc"].to_list() == [0.7]
