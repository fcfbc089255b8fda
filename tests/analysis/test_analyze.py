import _thread
import json
import threading

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import htekit
from htekit import _core
from htekit.analysis._settings import default_resamples
from htekit.analysis._summary import RELATIVE_CLAIM
from htekit.models import native_trial


def noise(n, columns, seed=0, rate=0.25):
    """A trial in which nothing predicts anything."""
    draw = np.random.default_rng(seed)
    frame = pl.DataFrame(draw.normal(size=(n, columns)))
    outcomes = frame.with_columns(y=draw.random(n) < rate, z=np.arange(n) % 2)
    return htekit.load_trial(outcomes, outcome="y", treatment="z", covariates=frame.columns)


def test_neither_row_order_nor_threads_change_a_result(patients, load, quick):
    frames = {1: patients, 3: patients.sample(fraction=1, shuffle=True, seed=1)}
    first, second = (
        quick(load(frame, adverse_events=["major_bleed"]), threads=threads, surplus="drop")
        for threads, frame in frames.items()
    )
    for name, table in first.tables.items():
        assert_frame_equal(table, second.tables[name], rel_tol=1e-9, abs_tol=1e-12)
    assert_frame_equal(first.validation, second.validation, check_exact=True)


def test_the_seed_draws_the_resamples(patients, load, quick):
    first, second = (quick(load(patients), seed=seed, repeats=0).curves for seed in (1, 2))
    assert first["benefit"].equals(second["benefit"])
    assert not first["lower"].equals(second["lower"])


@pytest.mark.parametrize(("n", "tolerance"), [(40, 5e-3), (400, 2e-3)])
def test_out_of_fold_risk_has_the_slopes_of_the_model_without_that_patient(n, tolerance):
    trial = noise(n, 3, rate=0.4)
    resampler = _core.analysis.Resampler(native_trial(trial), 0, 1)
    design = np.column_stack([np.ones(n), trial.x, trial.z])
    whole = sm.Logit(trial.y, design).fit(disp=0)
    centre = np.average(trial.x, axis=0, weights=whole.predict() * (1 - whole.predict()))
    expected = []
    for row in resampler.rows():
        fit = sm.Logit(np.delete(trial.y, row), np.delete(design, row, axis=0)).fit(disp=0)
        at_centre = whole.params[0] + centre @ whole.params[1:-1]
        expected.append(at_centre + (trial.x[row] - centre) @ fit.params[1:-1])
    np.testing.assert_allclose(resampler.out_of_fold(None), expected, atol=tolerance)


def test_patients_with_equal_covariates_share_a_stratum(patients, load, quick):
    trial = load(patients, covariates=["diabetes"])
    strata = quick(trial).strata
    assert sorted(strata["patients"]) == sorted(trial.baseline["diabetes"].value_counts()["count"])


def test_strata_and_adverse_events_have_their_own_denominators(patients, load, quick):
    frame = patients.with_columns(bleed=pl.when(pl.col("age") < 70).then("major_bleed"))
    result = quick(load(frame, adverse_events=["bleed"]))
    known = frame.drop_nulls("death")
    assert result.strata["patients"].sum() == known.height
    assert result.strata["patients"].max() - result.strata["patients"].min() <= 1
    everyone, by_stratum = result.adverse_events[0], result.adverse_events[1:]
    assert everyone["patients"].item() == by_stratum["patients"].sum() == known["bleed"].count()
    assert everyone["events_treated"].item() == known.filter(arm="drug")["bleed"].sum()


def test_a_published_score_is_judged_as_it_stands(patients, load, quick):
    frame = patients.with_columns(score=1 / (1 + (7.6 - pl.col("age") / 18).exp()))
    trial = load(frame, covariates=[], risk="score")
    result = quick(trial)
    fit = sm.Logit(trial.y, sm.add_constant(np.column_stack([trial.z, trial.score]))).fit(disp=0)
    slope = result.measure("calibration_slope")
    assert (slope["lower"], slope["upper"]) == pytest.approx(fit.conf_int()[2])
    differences = trial.score[trial.y == 1][:, None] - trial.score[trial.y == 0]
    concordance = (np.sign(differences).mean() + 1) / 2
    assert result.measure("c_statistic")["estimate"] == pytest.approx(concordance)
    assert any("published score is miscalibrated" in line for line in result.cautions)


def test_a_favourable_outcome_mirrors_the_unfavourable_one(patients, load, quick):
    alive = load(patients, outcome="1 - death", favourable=True)
    assert_frame_equal(quick(alive).strata, quick(load(patients)).strata)


def test_a_risk_model_of_noise_is_the_first_finding(quick):
    result = quick(noise(600, 20))
    assert result.summary[0].startswith("The risk model does not validate")
    assert result.interaction_p > 0.05
    text = " ".join(result.summary)
    assert RELATIVE_CLAIM not in text
    assert "does not show it to be constant" in text
    assert "homogen" not in text


def test_the_examples_true_trend_is_found(load, quick):
    result = quick(load(htekit.example_trial(n=20_000)))
    assert not result.cautions
    assert any(RELATIVE_CLAIM in line and "at higher risk" in line for line in result.findings)
    assert result.measure("top_less_bottom")["lower"] > 0
    linear = result.validation.row(0, named=True)
    assert linear["loss"] < 0 < linear["autoc"]
    assert linear["calibration_slope"] == pytest.approx(1, abs=0.2)
    at_zero = result.net_benefit.row(0, named=True)
    assert at_zero["treat_everyone"] == pytest.approx(
        result.overall["risk_difference"][0], abs=0.005
    )


def test_cross_validation_refits_both_stages(quick):
    # With a real effect, a risk model that has seen the held-out outcomes seems to find who gains.
    draw = np.random.default_rng(0)
    frame, z = pl.DataFrame(draw.normal(size=(600, 60))), np.arange(600) % 2
    outcomes = frame.with_columns(y=draw.random(600) < 0.3 - 0.25 * z, z=z)
    trial = htekit.load_trial(outcomes, outcome="y", treatment="z", covariates=frame.columns)
    both, second = (
        quick(trial, method="constant", bootstrap=0, stage_two_only=only).validation[0]
        for only in (False, True)
    )
    assert both["c_for_benefit"].item() < 0.56 < 0.65 < second["c_for_benefit"].item()


def test_a_covariate_from_after_randomisation_is_named(patients, load, quick):
    frame = patients.with_columns(late=pl.col("heart_rate") - 6 * (pl.col("arm") == "drug"))
    result = quick(load(frame, covariates=["age", "killip_class", "late"]))
    assert result.cautions[0].startswith("The arms differ beyond chance in late.")


def test_a_shrunken_model_takes_the_intervals_of_the_full_one(patients, load, quick):
    trial = load(patients.head(800), covariates=["age", "killip_class"])
    lasso, full = (quick(trial, method=name).model.predict() for name in ("lasso", "interactions"))
    assert lasso["benefit"].equals(htekit.fit(trial, "lasso").predict()["benefit"])
    assert (lasso["benefit_lower"] == full["benefit_lower"]).mean() > 0.9


def test_failed_resamples_are_counted_and_told(quick):
    frame = pl.DataFrame({"x": np.arange(30.0), "z": np.arange(30) % 2})
    trial = htekit.load_trial(
        frame.with_columns(y=pl.col("x").is_in([20.0, 27.0])),
        outcome="y",
        treatment="z",
        covariates=["x"],
    )
    result = quick(trial, bootstrap=1000)
    fit = result.fits.row(0, named=True)
    assert fit["resamples_ok"] + fit["resamples_firth"] + fit["resamples_failed"] == 1000
    # Each arm misses its one event with probability (14/15)^15.
    assert fit["resamples_failed"] == pytest.approx(1000 * (14 / 15) ** 30, abs=35)
    assert fit["resamples_firth"] > 300
    assert any("resamples could not be fitted" in line for line in result.cautions)


def test_without_covariates_only_the_overall_effect_is_reported(patients, load, quick):
    result = quick(load(patients, covariates=[]))
    assert result.summary[0].startswith("Only the overall effect")
    assert result.interaction_p is None
    assert set(result.tables) == {"patients", "overall", "fits"}
    predicted = result.model.predict().row(0, named=True)
    assert predicted["benefit"] == pytest.approx(result.overall["risk_difference"].item())
    assert predicted["benefit_lower"] < predicted["benefit"] < predicted["benefit_upper"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bootstrap": 10}, "at least 39"),
        ({"bootstrap": 10**9}, "bootstrap is"),
        ({"level": 95}, "level is 95"),
        ({"strata": 1}, "strata is 1"),
        ({"threshold": 2}, "threshold is 2"),
        ({"method": "liner"}, "Did you mean 'linear'"),
        ({"surplus": "keep"}, "surplus"),
        ({"in_sample_strata": "no"}, "True or False"),
        ({"compare": "lasso", "stage_two_only": True}, "unfair to lasso"),
    ],
)
def test_bad_options(patients, load, options, message):
    with pytest.raises(htekit.InputError, match=message):
        htekit.analyze(load(patients), **options)


def test_ctrl_c_ends_the_bootstrap(patients, load):
    def interrupt(step):
        steps.append(step)
        if "resamples" in step:
            threading.Timer(0.1, _thread.interrupt_main).start()

    steps = []
    with pytest.raises(KeyboardInterrupt):
        htekit.analyze(load(patients), bootstrap=100_000, threads=2, progress=interrupt)
    assert "resamples" in steps[-1]


@pytest.mark.parametrize(("method", "part"), [("interactions", "control"), ("linear", "risk")])
def test_resampled_coefficients_are_centred_on_the_estimates(patients, load, quick, method, part):
    model = quick(load(patients.head(400)), method=method).model
    draws = [resample[part]["slopes"] for resample in json.loads(model.to_json())["resamples"]]
    assert np.mean(draws, axis=0) == pytest.approx(model.predictor[part]["slopes"])
    assert np.std(draws, axis=0).min() > 0


def test_every_risk_based_model_gives_intervals(analysis):
    for model in analysis.models.values():
        predicted = model.predict()
        assert (predicted["benefit_lower"] < predicted["benefit_upper"]).all()


@pytest.mark.parametrize(("level", "resamples"), [(0.95, 200), (0.99, 1000)])
def test_the_default_resamples_fall_with_the_patients(level, resamples):
    assert default_resamples(1_000_000, level) == resamples
    assert default_resamples(100_000, level) == 2000
