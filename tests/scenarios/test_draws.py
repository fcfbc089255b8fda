import numpy as np
import polars as pl
import pytest

import htekit
from htekit import scenarios

REKKAS = scenarios.rekkas2023()
BASE = REKKAS.filter(scenario=217)


def draw(frame, **options):
    return htekit.simulate_trial(frame, **{"replication": 0, "seed": 0} | options)


def expit(logit):
    return 1 / (1 + np.exp(-logit))


def test_the_first_draws_are_pinned():
    # A change here moves every simulated result, and needs a new numerics version.
    trial = draw(BASE)
    assert trial["x1"][:3].to_list() == pytest.approx(
        [0.3715118641, -0.6223680767, 0.2537286617], abs=1e-9
    )
    assert trial.select("x8", "z", "y").sum().row(0) == (856, 2109, 783)


def test_draws_ignore_ids_labels_names_and_the_size_of_the_population():
    renamed = pl.col("covariates").list.eval(
        pl.element().struct.with_fields(name="new_" + pl.field("name"))
    )
    other = BASE.with_columns(renamed, scenario=1, shape=pl.lit("a"), population_size=1000)
    assert draw(other).rows() == draw(BASE).rows()
    for different in (draw(BASE, seed=1), draw(BASE, replication=1), draw(REKKAS[217])):
        assert abs(np.corrcoef(different["x1"], draw(BASE)["x1"])[0, 1]) < 0.06


def test_a_large_trial_has_the_scenarios_distribution():
    size = 200_001
    frame = scenarios.grid(
        n=size,
        allocation=2 / 3,
        covariates=[
            {"name": "age", "mean": 60, "sd": 10, "coef": 0.05, "interaction": -0.01},
            {"name": "male", "prevalence": 0.7, "coef": -0.5},
        ],
        intercept=-4,
        g0=-1,
        g1=0.8,
        g2=0.1,
        center=-1,
        harm=-0.1,
    )
    trial = draw(frame)
    age, male, z, y = trial.select("age", "male", "z", "y").to_numpy().T
    noise = 4 / np.sqrt(size)
    shares = [np.mean(age < 60 + 10 * score) for score in (-1.959964, 0, 1.281552)]
    np.testing.assert_allclose(shares, [0.025, 0.5, 0.9], atol=noise / 2)
    np.testing.assert_allclose([male.mean(), z.mean()], [0.7, 2 / 3], atol=noise / 2)
    np.testing.assert_allclose(np.corrcoef([age, male, z]), np.eye(3), atol=noise)
    assert max(abs(np.corrcoef(age[lag:], age[:-lag])[0, 1]) for lag in (1, 8)) < noise

    logit = -4 + 0.05 * age - 0.5 * male
    treated = expit(-1 + 0.8 * (logit + 1) + 0.1 * (logit + 1) ** 2 - 0.01 * age) - 0.1
    assert treated.min() < 0
    np.testing.assert_allclose(trial["risk_control"], expit(logit), atol=1e-13)
    np.testing.assert_allclose(trial["risk_treated"], treated.clip(0), atol=1e-13)
    residual = y - np.where(z == 1, treated.clip(0), expit(logit))
    for group in (z == 0, z == 1, age > 65):
        assert abs(residual[group].mean()) < 2 / np.sqrt(group.sum())


def test_rekkas_correlated_covariates_correlate_at_a_half():
    x = draw(REKKAS.filter(scenario=677).with_columns(n=100_000)).select(pl.col(r"^x\d$"))
    np.testing.assert_allclose(np.corrcoef(x.to_numpy().T), (np.eye(8) + 1) / 2, atol=0.02)
    np.testing.assert_allclose(x.mean().row(0), [0] * 4 + [0.2] * 4, atol=0.012)


def test_van_klaveren_has_the_papers_event_rates_by_quarter_of_risk():
    trial = draw(scenarios.vanklaveren2019().head(1).with_columns(n=200_000))
    # Many patients share a risk; those at a quartile belong to the quarter below it.
    risk = trial["risk_control"].round(10).to_numpy()
    quarter = np.searchsorted(np.quantile(risk, [0.25, 0.5, 0.75]), risk)
    quarters = [risk[quarter == k].mean() for k in range(4)]
    np.testing.assert_allclose(quarters, [0.147, 0.212, 0.289, 0.433], atol=0.002)
