from types import SimpleNamespace

import psutil
import pytest

import htekit


def test_a_penalised_fit_counts_its_folds(monkeypatch):
    trial = htekit.load_trial(
        htekit.example_trial(n=200_000),
        outcome="death",
        treatment="arm",
        control="placebo",
        covariates=["age"],
    )
    # A hundred folds' weights alone take 160 MB.
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=150e6))
    with pytest.raises(htekit.InputError, match="needs about"):
        htekit.fit(trial, "lasso(folds=100)")
    assert htekit.fit(trial, "interactions").status == "ok"
