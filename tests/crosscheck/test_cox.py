"""The cross-check's own time-to-event fits, against R's survival package and brute force."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from htekit import methods
from htekit.crosscheck import _cox
from htekit.crosscheck._follow_up import FollowUp
from htekit.crosscheck._refit import _sample
from htekit.crosscheck._regression import with_ones
from htekit.crosscheck._risk_based import risk_based


def follow_up(time, status):
    status = np.array(status)
    return FollowUp(np.array(time, float), 1.0 * (status == 1), 1.0 * (status == 2), np.inf)


@pytest.mark.parametrize("name", ["gbsg2", "prostate"])
def test_real_trials_give_what_r_gives(censored_trials, reference_dir, name):
    expected = json.loads((reference_dir / "reference" / "survival.json").read_text())[name]
    sample, risk = _sample(censored_trials[name]), expected["risk_model"]
    fits = {name: risk_based(sample, methods.resolve(name)) for name in expected["aic"]}
    assert {name: fit.aic for name, fit in fits.items()} == pytest.approx(expected["aic"])
    stage_one, *arms = fits["linear"].fits
    assert_allclose(stage_one.table[1:-1].T, [risk["coef"], risk["se"]], rtol=1e-6)
    assert_allclose(np.cumsum(stage_one.coef[[0, -1]]), risk["intercept"], rtol=1e-6)
    for fit, arm in zip(arms, expected["linear"], strict=True):
        assert_allclose(
            fit.table, [[arm["intercept"], np.nan], [arm["coef"], arm["se"]]], atol=1e-7
        )
    for name, test in (("linear", "interaction_p"), ("rcs3", "spline_interaction_p")):
        assert fits[name].tests["interaction_p"]() == pytest.approx(expected[test])
    for arm in (0, 1):
        values = sample.values(sample.z == arm)
        assert values.mean() == pytest.approx(expected["overall"]["risk"][arm])
        assert values.std() / len(values) ** 0.5 == pytest.approx(expected["overall"]["se"][arm])
        weighted = np.average(sample.y, weights=sample.weights * (sample.z == arm))
        assert weighted == pytest.approx(expected["overall"]["risk"][arm])


def test_firths_fit_is_the_known_one():
    design = with_ones(np.repeat([1.0, 0.0], 3))
    patients = follow_up([1, 2, 2, 3, 4, 5], [1, 1, 1, 1, 0, 1])
    fit = _cox.regress(design, patients, None, [0], search=True)
    assert fit.firth and fit.coef[1] == pytest.approx(2.565241, abs=1e-6)


@given(
    st.lists(
        st.tuples(*[st.integers(0, 4), st.integers(0, 2), st.integers(0, 3)]),
        min_size=2,
        max_size=8,
    )
)
def test_a_maximum_is_missing_just_where_every_event_is_extreme_in_its_risk_set(rows):
    time, status, x = np.array(rows, float).T
    gaps = [
        x[i] - x[j]
        for i in np.flatnonzero(status == 1)
        for j in np.flatnonzero((time >= time[i]) | (status == 2))
    ]
    fit = _cox.regress(with_ones(x), follow_up(time, status), None, [0], search=False)
    assert fit.kept[1] == any(gaps)
    if any(gaps):
        assert fit.firth == (min(gaps) >= 0 or max(gaps) <= 0)
