"""An arm with few events, or with none."""

import numpy as np
import pytest

import htekit
from htekit.data import SimulatedTrial


def trial_with(events, arm=1, seed=0):
    """300 censored patients, of whom so many in one arm are seen to have the event."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(300, 2)), np.arange(300) % 2.0
    onset, end = rng.exponential(np.exp(0.7 - x[:, 0])), np.minimum(rng.uniform(0, 2, 300), 1)
    y = onset < end
    y[np.flatnonzero(y & (z == arm))[events:]] = False
    time = np.where(y, onset, end)
    return SimulatedTrial(x, z, 1.0 * y, ("a", "b"), time, np.zeros(300), 1.0).loaded()


@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize("events", [0, 9, 10])
def test_bands_need_ten_events_in_each_arm(events, arm):
    analysis = htekit.analyze(trial_with(events, arm), bootstrap=39, repeats=0)
    curves, has_bands = analysis.curves, events == 10
    assert curves["benefit"].count() == curves.height > 0
    assert curves["lower"].count() == curves["upper"].count() == curves.height * has_bands
    assert any("have no bands" in each for each in analysis.model.cautions) != has_bands
    predicted = analysis.model.with_cautions([]).predict()
    assert (predicted["benefit_lower"] < predicted["benefit_upper"]).all()


@pytest.mark.parametrize("events", [2, 3])
def test_a_spline_is_fitted_to_an_arm_with_two_or_three_events(events):
    for seed in range(100):
        benefit = htekit.fit(trial_with(events, seed=seed), "rcs3").predict()["benefit"]
        assert benefit.is_between(-1, 1).all()


@pytest.mark.parametrize("method", ["lasso", "ridge", "backward"])
def test_selected_models_take_the_full_cox_models_intervals(method):
    trial = trial_with(0)
    own, full = (
        htekit.analyze(trial, method=each, bootstrap=39, repeats=0)
        .model.with_cautions([])
        .predict()
        for each in (method, "interactions")
    )
    assert own["benefit_lower"].equals(np.minimum(full["benefit_lower"], own["benefit"]))
    assert own["benefit_upper"].equals(np.maximum(full["benefit_upper"], own["benefit"]))
