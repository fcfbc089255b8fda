import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import htekit
from htekit import InputError, scenarios


def coefs(frame):
    return np.array([[item["coef"] for item in row] for row in frame["covariates"]])


def large_sample(frame):
    return htekit.simulate_trial(frame.with_columns(n=300_000), replication=0, seed=0)


def logit(risk):
    return np.log(risk / (1 - risk))


def test_the_papers_covariates_give_the_known_coefficients():
    frame = scenarios.grid(event_rate=0.2, auc=[0.65, 0.75, 0.85])
    np.testing.assert_allclose(frame["intercept"], [-1.682, -2.042, -2.716], atol=0.005)
    np.testing.assert_allclose(coefs(frame).T, [[0.258, 0.476, 0.812]] * 8, atol=0.005)


@given(event_rate=st.floats(0.02, 0.98), auc=st.floats(0.52, 0.9))
def test_targets_are_met_by_quadrature(event_rate, auc):
    frame = scenarios.grid(event_rate=event_rate, auc=auc)
    # The sum of four standard normals and four binary covariates, on a fine grid.
    total = np.linspace(-14, 18, 3201)
    mass = sum(stats.binom.pmf(k, 4, 0.2) * stats.norm.pdf(total, k, 2) for k in range(5))
    mass /= mass.sum()
    events = mass / (1 + np.exp(-frame["intercept"][0] - coefs(frame)[0, 0] * total))
    others = mass - events
    concordant = events @ (np.cumsum(others) - others / 2)
    assert events.sum() == pytest.approx(event_rate, abs=5e-4)
    assert concordant / events.sum() / others.sum() == pytest.approx(auc, abs=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"auc": 0.65},
        {"auc": 0.85},
        {"auc": 0.8, "event_rate": 0.05, "correlation": 0.4},
        {"auc": 0.7, "event_rate": 0.6, "binary": 3, "prevalence": 0.3},
        {"auc": 0.7, "covariates": [{"mean": 1.7e9, "sd": 1e7}, {"mean": 0, "sd": 1e-9}]},
    ],
)
def test_a_large_sample_has_the_event_rate_and_the_c_statistic(options):
    control = large_sample(scenarios.grid(**options)).filter(z=0)
    assert control["y"].mean() == pytest.approx(options.get("event_rate", 0.2), abs=0.004)
    auc = roc_auc_score(control["y"], control["risk_control"])
    assert auc == pytest.approx(options["auc"], abs=0.007)


@pytest.mark.parametrize(("event_rate", "odds_ratio"), [(0.03, 0.8), (0.2, 0.5), (0.6, 1.0)])
def test_every_shape_has_the_average_benefit_of_the_constant_odds_ratio(event_rate, odds_ratio):
    frame = scenarios.grid(event_rate=event_rate, odds_ratio=odds_ratio, shape=scenarios.SHAPES)
    terms = {}
    for row in frame.iter_slices(1):
        control, treated = large_sample(row).select("risk_control", "risk_treated").to_numpy().T
        constant = odds_ratio * control / (1 - control + odds_ratio * control)
        assert treated.mean() == pytest.approx(constant.mean(), rel=0.005)
        distance = logit(control[:100]) - logit(event_rate)
        log_ratio = logit(treated[:100]) - logit(control[:100])
        terms[row["shape"][0]] = np.polyfit(distance, log_ratio, 2)
    np.testing.assert_allclose(terms["constant"], [0, 0, np.log(odds_ratio)], atol=1e-6)
    np.testing.assert_allclose(terms["linear-strong"][:2], [0, -0.2], atol=1e-6)
    np.testing.assert_allclose(terms["quadratic-strong"][:2], [-0.052, -0.37], atol=1e-6)


def test_non_monotonic_benefit_rises_and_falls_at_any_event_rate():
    frame = scenarios.grid(
        event_rate=[0.01, 0.2, 0.8], auc=[0.6, 0.85], odds_ratio=[0.5, 1], shape="non-monotonic"
    )
    for curve in scenarios.truth(frame).partition_by("scenario"):
        assert 0 < curve["benefit"].arg_max() < 40


@pytest.mark.parametrize(
    ("shape", "published"),
    list(zip(scenarios.SHAPES, range(217, 398, 36), strict=True)),
)
def test_shapes_are_close_to_the_papers_in_its_base_case(shape, published):
    middle = pl.col("quantile").is_between(0.05, 0.95)
    ours = scenarios.truth(scenarios.grid(shape=shape)).filter(middle)
    theirs = scenarios.truth(scenarios.rekkas2023().filter(scenario=published)).filter(middle)
    np.testing.assert_allclose(ours["benefit"], theirs["benefit"], atol=0.006)


def test_interactions_leave_the_average_benefit_as_asked():
    frame = scenarios.grid(covariates=[{"mean": 60, "sd": 10, "interaction": 0.02}], odds_ratio=1)
    assert large_sample(frame)["benefit"].mean() == pytest.approx(0, abs=5e-4)


def test_coefficients_rebuild_a_published_scenario():
    frame = scenarios.grid(intercept=-2.08, slope=0.49, g0=-4.42, g2=-0.05168458, center=-5)
    (published,) = scenarios.checked(scenarios.rekkas2023().filter(scenario=361))
    assert scenarios.checked(frame)[0].key == published.key


def test_lists_multiply_out_and_a_longer_list_keeps_the_keys():
    options = {
        "covariates": {"few": [{"count": 2}], "many": [{"count": 6}]},
        "correlation": np.array([0, 0.3]),
        "labels": {"family": "mine"},
    }
    short = scenarios.grid(n=range(500, 2000, 500), **options)
    assert short["scenario"].to_list() == list(range(1, 13))
    assert short.n_unique(["n", "covariate_set", "latent_correlation", "family"]) == 12
    longer = scenarios.grid(n=[100, 500, 1000, 1500], auc=[0.6, 0.75], **options)
    assert {s.key for s in scenarios.checked(short)} < {s.key for s in scenarios.checked(longer)}


def test_a_matrix_of_correlations_is_one_value():
    matrix = [[1, -0.6], [-0.6, 1]]
    sample = large_sample(scenarios.grid(normal=2, correlation=matrix))
    assert np.corrcoef(sample["x1"], sample["x2"])[0, 1] == pytest.approx(-0.6, abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event_rat": 0.1}, "Did you mean 'event_rate'"),
        ({"shape": "linear-strng"}, "Did you mean 'linear-strong'"),
        ({"covariates": [{"prevalence": 0.1, "coeff": 1}]}, "Did you mean 'coef'"),
        ({"event_rate": 20}, "event_rate is 20"),
        ({"auc": [0.7, 0.4]}, "auc is 0.4"),
        ({"n": []}, "at least one value"),
        ({"n": [100, 100]}, "none twice"),
        # At best all events are among the exposed, who hold 3 in 8 of the others: 1 - 3/16.
        ({"binary": 1, "prevalence": 0.5, "auc": 0.9}, "no more than 0.812"),
        ({"covariates": [{"coef": 0}], "auc": 0.7}, "same risk"),
        ({"slope": 0, "shape": "non-monotonic"}, "same risk"),
        ({"intercept": -80, "slope": 1}, "event rate of"),
        ({"intercept": -2}, "give a slope"),
        ({"auc": 0.7, "slope": 1}, "auc and slope"),
        ({"shape": "constant", "g1": 0.9}, "shape and g1"),
        ({"correlation": -0.5}, "not positive definite"),
        ({"correlation": [[1, 0.5], [0.5]]}, "correlation must hold numbers"),
        ({"covariates": [{"coef": 1}, {}]}, "to all or to none"),
        ({"covariates": [{"kind": "binary"}]}, "needs one prevalence"),
        ({"covariates": 8}, "use normal and binary"),
        ({"normal": 3, "prevalence": 0.1}, "no covariate is binary"),
        ({"normal": 0}, r"normal \+ binary is 0"),
        ({"labels": {"n": 3}}, "cannot be named 'n'"),
        ({"n": range(2, 1002), "g0": range(1000)}, "1,000,000 scenarios"),
        ({"n": range(2, 10**9)}, "limit is 100,000"),
    ],
)
def test_a_wrong_request_is_named(options, message):
    with pytest.raises(InputError, match=message):
        scenarios.grid(**options)
