import pytest

import htekit

COVARIATES = ["age", "sex", "systolic_bp", "killip_class", "smoking", "creatinine"]


@pytest.fixture(scope="session")
def patients():
    return htekit.example_trial(n=3000, seed=1)


@pytest.fixture(scope="session")
def load():
    """The example's options, with any of them changed."""

    def load(frame, **changes):
        options = {"outcome": "death", "treatment": "arm", "control": "placebo"}
        return htekit.load_trial(frame, **options | {"covariates": COVARIATES} | changes)

    return load


@pytest.fixture(scope="session")
def quick():
    def quick(trial, **options):
        return htekit.analyze(trial, **{"bootstrap": 40, "repeats": 1} | options)

    return quick


@pytest.fixture(scope="session")
def analysis(patients, load, quick):
    return quick(load(patients, adverse_events=["major_bleed"]), bootstrap=200, repeats=2)
