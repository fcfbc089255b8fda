import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit, logit

from htekit.glm import logistic


def is_separated(design, y):
    """By linear programming: some direction has no row on its wrong side."""
    rows = np.linalg.qr(design)[0] * (2 * y - 1)[:, None]
    best = linprog(-rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(y)), bounds=(-1, 1))
    return -best.fun > 0.5


def deviance(logits, y):
    return -2 * log_expit(np.where(y == 1, logits, -logits)).sum()


COVARIATES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rare": lambda rng, shape: (rng.random(shape) < 0.15).astype(float),
    "tied": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape),
}


@settings(max_examples=300)
@given(
    rows=st.sampled_from([3, 8, 15, 30, 60, 120]),
    cols=st.integers(1, 10),
    kind=st.sampled_from(list(COVARIATES)),
    strength=st.sampled_from([0, 0.5, 3]),
    spread=st.sampled_from([0, 5]),
    seed=st.integers(0, 10_000),
)
def test_status_follows_a_linear_program_and_the_score_is_zero(
    rows, cols, kind, strength, spread, seed
):
    rng = np.random.default_rng(seed)
    x = COVARIATES[kind](rng, (rows, cols))
    y = (rng.random(rows) < expit(x @ rng.normal(size=cols) * strength - 0.5)).astype(float)
    weights, offset = rng.integers(0, 4, rows), rng.normal(size=rows) * spread
    assume(len(set(y[weights > 0])) == 2)
    fit = logistic(x, y, weights=weights, offset=offset)

    patients = np.repeat(np.arange(rows), weights)
    design, y = np.column_stack([np.ones(rows), x])[patients], y[patients]
    logits = design @ fit.coef + offset[patients]
    assert len(fit.dropped) == cols + 1 - np.linalg.matrix_rank(design)
    design = design[:, ~np.isnan(fit.se)]
    assert (fit.status == "firth") == is_separated(design, y)

    residuals = y - expit(logits)
    if fit.status == "firth":
        roots = np.sqrt(expit(logits) * expit(-logits))
        leverages = (np.linalg.qr(design * roots[:, None])[0] ** 2).sum(axis=1)
        residuals += leverages * (0.5 - expit(logits))
    assert_allclose(np.linalg.qr(design)[0].T @ residuals, 0, atol=1e-7)
    assert_allclose(fit.deviance, deviance(logits, y), rtol=1e-8)


@pytest.mark.parametrize("empty", [0, 1, 2])
def test_a_level_without_events_gains_half_an_event_as_do_the_others(empty):
    patients, events = np.array([40, 25, 3000]), np.array([9, 12, 700])
    events[empty] = 0
    x = np.tile(np.eye(3)[:, 1:], (2, 1))
    fit = logistic(x, np.repeat([1, 0], 3), weights=np.r_[events, patients - events])
    risks = (events + 0.5) / (patients + 1)
    assert fit.status == "firth"
    assert_allclose(fit.predict(x[:3]), risks, rtol=1e-8)
    assert_allclose(fit.se[0], (patients[0] * risks[0] * (1 - risks[0])) ** -0.5, rtol=1e-8)


def test_firth_maximises_the_penalised_likelihood():
    x = np.random.default_rng(0).normal(size=(40, 2))
    y = (x.sum(axis=1) > 0.3).astype(float)
    design = np.column_stack([np.ones(40), x])

    def objective(coef):
        risks = expit(design @ coef)
        information = design.T * (risks * (1 - risks)) @ design
        return deviance(design @ coef, y) - np.linalg.slogdet(information)[1]

    best = minimize(objective, np.zeros(3), jac="3-point", tol=1e-9)
    assert_allclose(logistic(x, y).coef, best.x, rtol=1e-6)


def test_more_columns_than_rows_gives_each_patient_half_an_event():
    x, y = np.random.default_rng(0).normal(size=(12, 40)), np.arange(12) % 2
    fit = logistic(x, y)
    assert (fit.status, fit.dropped) == ("firth", tuple(f"x{j}" for j in range(12, 41)))
    assert_allclose(logit(fit.predict(x)), logit((y + 0.5) / 2), atol=1e-8)


@pytest.mark.parametrize("overlap", [1e-2, 1e-5, 1e-8])
def test_huge_logits_at_a_true_maximum_are_not_separation(overlap):
    x = np.r_[np.linspace(-100, -1, 20), overlap, -overlap, np.linspace(1, 100, 20)]
    y = np.repeat([0.0, 1.0], 21)
    fit = logistic(x, y)
    logits = fit.coef[0] + fit.coef[1] * x
    assert fit.status == "ok"
    assert logits.max() > 500
    assert abs(x @ (y - expit(logits))) < 1e-6 * overlap
    assert_allclose(fit.deviance, deviance(logits, y), rtol=1e-10)
    assert logistic(np.where(abs(x) < 1, 0, x), y).status == "firth"


def test_one_separated_patient_is_found_among_many():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40_000, 2)), rng.random(40_000) < 0.3
    copy = x[:, 0] + (np.arange(40_000) == 17)
    assert logistic(np.column_stack([x, copy]), y).status == "firth"
