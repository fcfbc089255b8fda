"""The base cases against the figures of van Klaveren et al., J Clin Epidemiol 2019;114:72-83."""

import polars as pl
import pytest

import htekit

REPLICATIONS = 150
# By whether there are true interactions, and by method.
PUBLISHED = {
    False: {
        "constant": {"rmse": 0.013, "eqd": 0.027},
        "prespecified": {"rmse": 0.024},
        "interactions": {"rmse": 0.053, "overfit": 0.061, "eqd": 0.006},
        "backward": {"overfit": 0.038},
        "lasso": {"rmse": 0.029, "overfit": 0.025, "eqd": 0.008},
    },
    True: {
        "constant": {"rmse": 0.053, "overfit": 0.009, "eqd": 0.017},
        "prespecified": {"overfit": 0.010},
        "interactions": {"rmse": 0.052, "overfit": 0.044, "eqd": 0.090},
        "backward": {"overfit": 0.035, "eqd": 0.081},
        "lasso": {"rmse": 0.043, "overfit": 0.015, "eqd": 0.086},
    },
}
SHARES = ["true_main_kept", "true_products_kept", "null_main_kept", "null_products_kept"]


@pytest.fixture(scope="module")
def results():
    base = htekit.scenarios.vanklaveren2019().filter(setting="binary", n=3600, odds_ratio=0.8)
    return {
        truth: htekit.simulate(
            base.filter(interactions=truth), replications=REPLICATIONS, methods=list(methods)
        )
        for truth, methods in PUBLISHED.items()
    }


@pytest.mark.parametrize(
    ("truth", "method"), [(truth, method) for truth in PUBLISHED for method in PUBLISHED[truth]]
)
def test_mean_figures(results, truth, method):
    rows = results[truth].filter(method=method)
    for metric, published in PUBLISHED[truth][method].items():
        allowed = 0.004 + 3 * rows[metric].std() / REPLICATIONS**0.5
        assert rows[metric].mean() == pytest.approx(published, abs=allowed), metric


@pytest.mark.parametrize(
    ("method", "published"),
    [("backward", (0.90, 0.48, 0.29, 0.17)), ("lasso", (0.95, 0.75, 0.55, 0.54))],
)
def test_shares_of_terms_kept(results, method, published):
    shares = results[True].filter(method=method).select(SHARES).mean().row(0)
    assert shares == pytest.approx(published, abs=0.06)


def test_backward_selection_keeps_a_false_product_in_most_trials(results):
    keeps = results[False].filter(method="backward").select(pl.col("null_products_kept") > 0)
    error = (0.87 * 0.13 / REPLICATIONS) ** 0.5
    assert keeps.mean().item() == pytest.approx(0.87, abs=3 * error)
