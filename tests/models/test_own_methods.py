import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep

import htekit
from htekit import InputError, crosscheck

REKKAS, VAN_KLAVEREN = htekit.scenarios.rekkas2023(), htekit.scenarios.vanklaveren2019()
BOTH = pytest.mark.parametrize("method", ["overall", "averaged"])


@pytest.fixture(scope="module")
def reference(reference_dir):
    return runpy.run_path(str(reference_dir / "reference" / "averaged.py"))["fit_averaged"]


def load(data):
    covariates = [name for name in data.columns if name.startswith("x")]
    return htekit.load_trial(data, outcome="y", treatment="z", covariates=covariates)


def benefit(data, method="averaged", **options):
    return htekit.fit(load(data), method, **options).predict()["benefit"].to_numpy()


@pytest.fixture(scope="module")
def data():
    return htekit.simulate_trial(htekit.scenarios.grid(n=1500, shape="linear-strong"))


@pytest.mark.parametrize(
    "scenario",
    [
        *(REKKAS.filter(scenario=number) for number in (217, 361, 397, 660, 700)),
        *(VAN_KLAVEREN.filter(scenario=number) for number in (1, 7)),
        htekit.scenarios.grid(n=150, normal=30, allocation=0.7),
        htekit.scenarios.grid(n=20_000, event_rate=0.01, auc=0.95, shape="linear-strong"),
    ],
)
def test_averaged_is_the_reference_implementation(reference, scenario):
    trial = load(htekit.simulate_trial(scenario))
    found = htekit.fit(trial, "averaged").predict()
    expected = reference(trial.x, trial.z, trial.y)
    np.testing.assert_allclose(found["benefit"], expected.benefit(trial.x), rtol=0, atol=1e-8)
    np.testing.assert_allclose(found["risk_control"], expected.risk(trial.x, 0), rtol=0, atol=1e-8)


def test_averaged_is_the_reference_implementation_on_gusto(reference, reference_dir, gusto_options):
    trial = htekit.load_trial(reference_dir / "data" / "gusto.csv", **gusto_options)
    found = htekit.fit(trial, "averaged").predict()["benefit"]
    expected = reference(trial.x, trial.z, trial.y).benefit(trial.x)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_intervals_are_percentiles_of_the_posterior_with_every_switch_on(reference, data):
    trial = load(data)
    found = htekit.analyze(trial, method="averaged", repeats=0).model.predict().head(200)
    fit, x = reference(trial.x, trial.z, trial.y), trial.x[:200]
    mean, covariance = fit.posterior.means[-1], fit.posterior.covariances[-1]
    draws = np.random.default_rng(0).multivariate_normal(mean, covariance, 20_000)
    control, treated = (1 / (1 + np.exp(-fit.design(x, arm) @ draws.T)) for arm in (0, 1))
    lower, upper = np.quantile(control - treated, [0.025, 0.975], axis=1)
    # A limit from 1,000 draws has a standard error of 2% of the interval's width.
    errors = (found["benefit_lower", "benefit_upper"].to_numpy().T - [lower, upper]) / (
        upper - lower
    )
    assert np.abs(errors).mean() < 0.03
    assert np.abs(errors).max() < 0.12


def test_averaged_depends_on_no_unit_coding_order_or_thread(data):
    expected = benefit(data)
    rescaled = data.with_columns(pl.col("x1") * -1e-6, pl.col("x2") * 50 + 300)
    np.testing.assert_allclose(benefit(rescaled), expected, atol=1e-10)
    for name in ("y", "z"):
        swapped = data.with_columns((1 - pl.col(name)).alias(name))
        np.testing.assert_allclose(benefit(swapped), -expected, atol=1e-6)
    np.testing.assert_array_equal(benefit(data.reverse())[::-1], expected)
    large = htekit.simulate_trial(htekit.scenarios.grid(n=100_000))
    np.testing.assert_array_equal(benefit(large, threads=1), benefit(large, threads=3))


def test_overall_is_the_crude_risk_difference_with_its_interval(data):
    counts = [(arm.sum(), len(arm)) for arm in (data.filter(z=z)["y"] for z in (0, 1))]
    analysis = htekit.analyze(load(data), method="overall", repeats=1)
    (row,) = analysis.model.predict().unique().to_dicts()
    assert row["benefit"] == pytest.approx(np.subtract(*(a / b for a, b in counts)))
    limits = confint_proportions_2indep(*counts[0], *counts[1], method="wald")
    assert (row["benefit_lower"], row["benefit_upper"]) == pytest.approx(limits, abs=0.005)
    assert "no better than one average" not in " ".join(analysis.model.cautions)


@BOTH
def test_a_report_and_its_saved_model(method, data, tmp_path):
    trial = load(data)
    analysis = htekit.analyze(
        trial, method=method, compare=["overall", "averaged"], bootstrap=50, repeats=1
    )
    analysis.write(tmp_path)
    assert "own and is unpublished" in (tmp_path / "report.html").read_text(encoding="utf-8")
    loaded = htekit.load_model(path := tmp_path / "model.json")
    assert loaded.predict(data).equals(analysis.model.predict())
    assert crosscheck.refit(loaded, trial).agrees
    with pytest.raises(InputError, match="no curve"):
        loaded.curve([0.1])
    saved = json.loads(path.read_text(encoding="utf-8"))
    saved["predictor"] |= {"control": 1.5, "knots": [0, 1, 2, 3]}
    path.write_text(json.dumps(saved), encoding="utf-8")
    with pytest.raises(InputError, match="damaged"):
        htekit.load_model(path)


@pytest.mark.parametrize("scenario", [REKKAS.filter(scenario=397), VAN_KLAVEREN.filter(scenario=5)])
def test_a_sweep_agrees_with_the_cross_check(scenario):
    check = crosscheck.replay(scenario, methods=["overall", "averaged"])
    assert check.agrees, check


@BOTH
@given(st.integers(8, 80), st.integers(1, 6), st.integers(2, 6), st.booleans(), st.integers(0, 999))
def test_awkward_trials_agree_with_the_cross_check(method, n, p, levels, separated, seed):
    random = np.random.default_rng(seed)
    x = random.integers(levels, size=(n, p)).astype(float)
    y = x.sum(axis=1) > p / 2 if separated else random.random(n) < 0.3
    x[:2, 0], y[:2] = (0, 1), (False, True)
    data = pl.DataFrame(x, [f"x{j}" for j in range(p)], orient="row")
    try:
        trial = load(data.with_columns(y=y, z=np.arange(n) % 2))
    except InputError:
        reject()
    check = crosscheck.refit(htekit.fit(trial, method))
    assert check.agrees, check


def test_a_sparse_column_gets_no_product_of_its_own(data):
    row, few = pl.int_range(pl.len()).over("z"), 2 + 6 * pl.col("z")
    model = htekit.fit(
        load(data.with_columns(x9=row < few, x10=(row - 20).is_between(1, few))), "averaged"
    )
    assert crosscheck.refit(model).agrees
    # Without a product, the arms' slopes differ only by one multiple of the risk score's.
    control, treated = (np.array(arm["slopes"]) for arm in model.predictor["arms"])
    common, *_, first, second = (treated - control) / model.predictor["risk"]["slopes"]
    assert first == pytest.approx(second, rel=1e-9)
    assert common != pytest.approx(first, rel=1e-3)


@BOTH
def test_a_trial_without_events_fails_as_for_any_method(method):
    scenario = htekit.scenarios.grid(n=10, event_rate=0.001)
    row = htekit.simulate(scenario, methods=[method], replications=1).row(0, named=True)
    assert row["status"] == "failed"
    assert "no patient has the event" in row["reason"]


@pytest.mark.parametrize("name", ["gbsg2", "prostate"])
def test_overall_takes_r_s_risks_at_the_horizon(censored_trials, name):
    figures = Path(__file__).parents[1] / "fixtures/survival/survival.json"
    expected = json.loads(figures.read_text())[name]["overall"]
    model = htekit.fit(censored_trials[name], "overall")
    (found,) = model.predict().select("risk_control", "risk_treated", "benefit").unique().rows()
    assert found == pytest.approx([*expected["risk"], expected["difference"]], abs=1e-9)
    assert model.coefficients["se"].to_list() == pytest.approx(expected["se"], abs=1e-9)
    assert crosscheck.refit(model).agrees


def test_averaged_refuses_a_time_to_event(censored_trials):
    with pytest.raises(InputError, match="averaged is for binary outcomes"):
        htekit.fit(censored_trials["gbsg2"], "averaged")
    with pytest.raises(InputError, match="binary outcomes, and scenario 1 has a time to event"):
        htekit.simulate(htekit.scenarios.rekkas2023_censored(), methods=["averaged"])
