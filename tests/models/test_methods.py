import pickle

import polars as pl
import pytest

import htekit
from htekit import methods

LABELS = {
    "rcs4(risk_model=blinded)": methods.Spline(knots=4, risk_model="blinded"),
    "stratified(risk_model=control, strata=5)": methods.Stratified(strata=5, risk_model="control"),
    "adaptive(candidates=constant+rcs3)": methods.Adaptive(candidates=["rcs3", "constant"]),
    "prespecified(products=age+least(a + b, 120))": methods.Prespecified(
        products=["least(a + b, 120)", "age"]
    ),
    "ridge_1se(folds=5, unpenalized=treatment)": methods.Penalized(
        alpha=0, one_se=True, folds=5, unpenalized="treatment"
    ),
    "elastic_net_0.5": methods.Penalized(alpha=0.5),
    "lasso": methods.Penalized(),
}


@pytest.mark.parametrize(("label", "method"), LABELS.items())
def test_a_label_shows_the_settings_and_gives_the_method_back(label, method):
    assert method.label == label
    assert methods.resolve(label) == method == pickle.loads(pickle.dumps(method))


def test_the_papers_methods():
    assert " ".join(method.label for method in methods.rekkas2023()) == (
        "stratified constant linear rcs3 rcs4 rcs5 adaptive"
    )
    assert " ".join(method.label for method in methods.vanklaveren2019()) == (
        "constant prespecified interactions backward lasso ridge lasso_1se ridge_1se"
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("liner", "Did you mean 'linear'"),
        (3, "not a method"),
        ("linear(risk_model=blind)", "Did you mean 'blinded'"),
        ("lasso(fold=5)", "Did you mean 'folds'"),
        ("stratified(strata=1)", "from 2 to 100"),
        ("adaptive(candidates=stratified)", "no candidate 'stratified'"),
        ("backward(x=1)", "no settings"),
        (["linear", methods.Linear()], "given 2 times"),
    ],
)
def test_bad_methods_are_named(given, message):
    with pytest.raises(htekit.InputError, match=message):
        methods.resolve_all(given)


def test_a_frame_is_not_a_trial():
    with pytest.raises(htekit.InputError, match="load_trial"):
        htekit.fit(pl.DataFrame({"y": [0, 1]}))
