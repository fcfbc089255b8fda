import json
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from statsmodels.duration.hazard_regression import PHReg

import htekit
from htekit import InputError, crosscheck, methods
from htekit.crosscheck import _regression

OPTIONS = {"outcome": "death", "treatment": "arm", "control": "placebo"}
COVARIATES = ["age", "sex", "killip_class", "smoking"]


@pytest.fixture(scope="module")
def patients():
    return htekit.example_trial(n=900, seed=3).with_columns(
        score=(pl.col("age") / 130) ** 2,
        born=1.7e9 - pl.col("age") * 3.15e7,
        protected=(pl.col("death") == 0).fill_null(False) & (pl.col("heart_rate") < 55),
    )


@pytest.fixture(scope="module")
def trial(patients):
    return htekit.load_trial(patients, **OPTIONS, covariates=COVARIATES, risk="score")


@pytest.mark.parametrize("risk_model", methods.RISK_MODELS)
@pytest.mark.parametrize("name", ["stratified", "constant", "linear", "rcs7", "adaptive"])
def test_risk_based_methods_agree(trial, name, risk_model):
    check = crosscheck.refit(htekit.fit(trial, f"{name}(risk_model={risk_model})"))
    assert check.agrees, check
    assert {"coefficients", "standard errors", "predictions"} <= set(check.differences["quantity"])


@pytest.mark.parametrize(
    "method",
    [
        methods.Prespecified(products=["killip_class"]),
        "interactions",
        "backward",
        "lasso(unpenalized=treatment)",
        "ridge_1se(unpenalized=main_effects)",
        methods.Penalized(alpha=0.3),
    ],
    ids=str,
)
def test_effect_models_agree(trial, method):
    assert crosscheck.refit(htekit.fit(trial, method))


@pytest.mark.parametrize("method", ["constant", "rcs4", "interactions", "backward"])
def test_separated_and_aliased_columns_agree(patients, method):
    trial = htekit.load_trial(patients, **OPTIONS, covariates=["born", "age", "protected"])
    assert htekit.fit(trial, "interactions").status == "firth"
    assert crosscheck.refit(htekit.fit(trial, method))


@pytest.mark.parametrize("method", ["adaptive", "backward", "lasso"])
def test_gusto_agrees(reference_dir, gusto_options, method):
    trial = htekit.load_trial(reference_dir / "data" / "gusto.csv", **gusto_options)
    assert crosscheck.refit(htekit.fit(trial, method))


@pytest.fixture(scope="module")
def timed():
    """Loads a trial with tied times, in which other deaths compete or count as censored."""
    patients = htekit.example_trial(n=500, seed=3, censored=True).with_columns(
        months=pl.col("days") // 30,
        score=(pl.col("age") / 130) ** 2,
        born=1.7e9 - pl.col("age") * 3.15e7,
        protected=(pl.col("status") == "alive") & (pl.col("heart_rate") < 60),
    )
    roles = OPTIONS | {"outcome": "status", "event": "cardiac death", "time": "months"}

    def load(*, competes=True, covariates=("age", "killip_class"), **options):
        others = (
            {"competing": "other death"} if competes else {"no_event": ["alive", "other death"]}
        )
        return htekit.load_trial(
            patients, **roles, **others, **options, horizon=36, covariates=covariates
        )

    return load


@pytest.mark.parametrize("competes", [False, True])
@pytest.mark.parametrize(
    "method",
    [
        "stratified",
        "constant",
        "constant(risk_model=blinded, shrink=true)",
        "linear(risk_model=adjusted, shrink=true)",
        "rcs4(risk_model=control)",
        "adaptive(risk_model=adjusted)",
        "backward",
        "lasso",
        "ridge(unpenalized=treatment)",
        "overall",
    ],
)
def test_times_to_event_agree(timed, method, competes):
    check = crosscheck.refit(htekit.fit(timed(competes=competes, risk="score"), method))
    assert check.agrees, check


@pytest.mark.parametrize("method", ["constant", "rcs3", "interactions"])
@pytest.mark.parametrize(
    "options",
    [
        {"covariates": ["born", "age", "protected"]},
        {"where": "arm = 'placebo' OR status <> 'cardiac death'"},
    ],
    ids=["separated and aliased", "an arm without events"],
)
def test_times_to_event_without_a_maximum_agree(timed, method, options):
    model = htekit.fit(timed(**options), method)
    assert model.status == "firth"
    assert crosscheck.refit(model)


@pytest.mark.parametrize("name", ["gbsg2", "prostate"])
@pytest.mark.parametrize("method", ["linear(shrink=true)", "backward", "lasso"])
def test_real_censored_trials_agree(censored_trials, name, method):
    assert crosscheck.refit(htekit.fit(censored_trials[name], method))


@pytest.mark.parametrize("method", ["linear", "stratified", "lasso", "overall"])
def test_a_fit_that_treats_competing_events_as_censoring_disagrees(timed, method):
    assert crosscheck.refit(htekit.fit(timed(competes=False), method), timed()).disagrees


def test_cox_regressions_are_statsmodels_own(timed, monkeypatch):
    model = htekit.fit(timed(competes=False), "interactions")
    right = PHReg.efron_gradient
    monkeypatch.setattr(PHReg, "efron_gradient", lambda *arguments: right(*arguments) + 1e-3)
    assert crosscheck.refit(model).disagrees


def altered(model, path, change):
    document = json.loads(model.to_json())
    change(document)
    path.write_text(json.dumps(document), encoding="utf-8")
    return htekit.load_model(path)


def nudge(*keys, by=1e-6):
    def change(place):
        for key in keys[:-1]:
            place = place[key]
        place[keys[-1]] += by

    return change


@pytest.mark.parametrize(
    ("method", "change", "quantity"),
    [
        ("linear", nudge("coefficients", 1, "estimate"), "coefficients"),
        ("linear", nudge("coefficients", 1, "se"), "standard errors"),
        ("linear", nudge("aic", by=1e-3), "aic"),
        ("linear", nudge("interaction_p", by=1e-4), "interaction_p"),
        ("linear", lambda model: model.update(status="firth"), "status"),
        ("linear", lambda model: model["coefficients"][0].update(se=None), "standard errors"),
        ("adaptive", lambda model: model.update(selected="rcs7"), "selected"),
        ("backward", lambda model: model["kept"].pop(), "kept"),
        ("backward", nudge("predictor", "treated", "intercept"), "predictions"),
        ("lasso", nudge("penalty"), "optimality conditions"),
    ],
)
def test_a_small_fault_is_found_and_named(trial, tmp_path, method, change, quantity):
    check = crosscheck.refit(altered(htekit.fit(trial, method), tmp_path / "m.json", change), trial)
    assert not check
    assert check.differences.filter(~pl.col("agrees"))["quantity"].to_list() == [quantity]
    assert check.largest["quantity"].to_list() == [quantity]
    assert check.verdict.startswith("DISAGREES in 1 of")


@pytest.fixture(scope="module")
def separated(patients):
    return htekit.load_trial(patients, **OPTIONS, covariates=["age", "protected"])


@pytest.mark.parametrize(
    ("change", "quantity"),
    [
        (nudge("coefficients", 1, "estimate", by=1e-4), "coefficients"),
        (lambda model: model.update(status="ok"), "status"),
    ],
)
def test_a_fault_in_a_firth_fit_is_found(separated, tmp_path, change, quantity):
    model = altered(htekit.fit(separated, "interactions"), tmp_path / "m.json", change)
    check = crosscheck.refit(model, separated)
    assert check.disagrees
    assert check.differences.filter(~pl.col("agrees"))["quantity"].to_list() == [quantity]


@pytest.mark.parametrize("method", ["interactions", "rcs3", "lasso"])
def test_the_core_fits_nothing_for_the_check(separated, monkeypatch, method):
    model = htekit.fit(separated, method)
    monkeypatch.delattr(htekit._core.logistic, "fit")
    monkeypatch.delattr(htekit._core.models, "fit")
    assert crosscheck.refit(model)


@pytest.mark.parametrize("status", ["ok", "firth"])
def test_separation_that_cannot_be_decided_is_not_checked(separated, tmp_path, monkeypatch, status):
    model = htekit.fit(separated, "interactions")
    model = altered(model, tmp_path / "m.json", lambda model: model.update(status=status))
    monkeypatch.setattr("scipy.optimize.linprog", lambda *_, **__: SimpleNamespace(success=False))
    check = crosscheck.refit(model, separated)
    assert not check
    assert not check.disagrees
    assert check.differences["agrees"].to_list() == [None]
    assert check.verdict.startswith("NOT CHECKED: 1 of 1")
    assert "too close to separation" in check.verdict


def test_a_fit_that_statsmodels_cannot_reach_is_not_checked(trial, monkeypatch):
    monkeypatch.setattr(_regression, "_maximum_likelihood", lambda model: None)
    check = crosscheck.refit(htekit.fit(trial, "interactions"))
    assert not check
    assert "statsmodels does not converge" in check.differences["not_checked"].item()


def test_firths_fit_to_a_table_adds_a_half_to_each_cell():
    x, y = np.repeat([0.0, 0, 1], [30, 10, 20]), np.repeat([0.0, 1, 0], [30, 10, 20])
    fit = _regression.regress(_regression.with_ones(x), y, None, search=True)
    assert fit.firth
    assert np.cumsum(fit.coef) == pytest.approx(np.log([10.5 / 30.5, 0.5 / 20.5]), abs=1e-9)


def test_a_loaded_model_needs_its_own_trial(patients, trial, tmp_path):
    htekit.fit(trial).save(tmp_path / "model.json")
    model = htekit.load_model(tmp_path / "model.json")
    assert crosscheck.refit(model, trial)
    with pytest.raises(InputError, match="holds no patients"):
        crosscheck.refit(model)
    with pytest.raises(InputError, match="not coded as the model's"):
        crosscheck.refit(model, htekit.load_trial(patients, **OPTIONS, covariates=["age"]))
    with pytest.raises(InputError, match="load_trial"):
        crosscheck.refit(model, patients)
    with pytest.raises(InputError, match="The model is a Trial"):
        crosscheck.refit(trial)


def test_without_statsmodels_the_error_says_how_to_install_it(trial, monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels.discrete.discrete_model", None)
    with pytest.raises(InputError, match=r"needs statsmodels.*\[check\]"):
        crosscheck.refit(htekit.fit(trial))
