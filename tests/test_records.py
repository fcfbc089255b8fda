"""What crosses into and out of the core has the declared fields, and is checked on the way in."""

import types
import typing

import numpy as np
import pytest

import htekit
from htekit import _core, _records, methods
from htekit.metrics._registry import METRICS, Metric
from htekit.models import native_trial

TRIAL = htekit.load_trial(
    htekit.example_trial(n=600),
    outcome="death",
    treatment="arm",
    control="placebo",
    covariates=["age", "sex"],
)
METHODS = [methods.resolve(name) for name in methods.NAMES if name != "prespecified"]
SPECS = [method.spec() for method in METHODS]


def conforms(value, kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        fields = typing.get_type_hints(kind)
        has_keys = isinstance(value, dict) and kind.__required_keys__ <= set(value) <= set(fields)
        return has_keys and all(conforms(value[name], fields[name]) for name in value)
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list) and all(conforms(each, parts[0]) for each in value)
    if origin is tuple:
        is_sized = isinstance(value, tuple) and len(value) == len(parts)
        return is_sized and all(map(conforms, value, parts))
    return isinstance(value, kind)


def test_a_missing_or_mistyped_field_does_not_conform():
    assert not conforms({"intercept": 0.0}, _records.Linear)
    assert not conforms({"intercept": 0.0, "slopes": ["1"]}, _records.Linear)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.label)
def test_methods_and_their_fits(method):
    assert conforms(method.spec(), _records.Method)
    assert conforms(_core.models.fit(native_trial(TRIAL), method.spec(), 0, 1), _records.Fitted)


def test_scenarios():
    for frame in (htekit.scenarios.grid(correlation=0.3), htekit.scenarios.vanklaveren2019()):
        assert conforms(htekit.scenarios.checked(frame)[0].parameters, _records.Scenario)


def test_resampling():
    resampler = _core.analysis.Resampler(native_trial(TRIAL), 0, 1)
    wanted = _records.Bootstrap(resamples=3, u=[-2.0], level=0.5, kept=2)
    assert conforms(resampler.bootstrap(SPECS, wanted), list[_records.Resamples])
    protocol = _records.Protocol(
        folds=2,
        repeats=1,
        stage_two_only=False,
        drop_surplus=True,
        reference=SPECS[0],
        thresholds=[0.01],
        critical=2.0,
    )
    u = resampler.out_of_fold(None)
    assert conforms(resampler.cross_validate(SPECS, u, protocol), list[_records.Validation])


def test_evaluation_and_the_registry():
    benefit, outcome = np.linspace(0, 0.1, TRIAL.n), _core.models.Outcome.binary(TRIAL.y)
    settings = _records.Settings(critical=2.0, thresholds=[0.01], resamples=10, seed=0)
    found = _core.evaluation.Predictions(benefit, outcome, TRIAL.z, None, None).evaluate(
        settings, 1
    )
    assert conforms(found, _records.Evaluation)
    assert len(METRICS) == len(_core.metrics.registry())
    for metric in METRICS.values():
        assert all(map(conforms, metric, typing.get_type_hints(Metric).values()))
        assert metric.name and metric.label and metric.meaning


def test_every_metric_appears_wherever_it_can_be_computed():
    predicted = htekit.fit(TRIAL).predict()
    risks = {name: predicted[name] for name in ("risk_control", "risk_treated")}
    evaluation = htekit.evaluate(predicted["benefit"], trial=TRIAL, resamples=100, **risks)
    analysis = htekit.analyze(TRIAL, bootstrap=0, repeats=1)
    pages = evaluation._repr_html_(), analysis._repr_html_()
    summary = htekit.summarize(htekit.simulate(htekit.scenarios.grid(n=500), replications=2))
    for name, metric in METRICS.items():
        if metric.needs != "truth":
            assert evaluation.metric(name)["estimate"] is not None
            assert metric.label in pages[0]
        if metric.needs not in ("truth", "risks"):
            assert analysis.validation[name].null_count() == 0
            assert metric.label in pages[1]
        if metric.in_sweeps:
            assert summary[f"{name}_median"].null_count() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0.0, 0.5, 1.0]}, "only 0 and 1"),
        ({"y": [0.0, np.nan, 1.0]}, "only 0 and 1"),
        ({"y": [0.0, 1.0]}, "differ in length"),
        ({"published": [0.0]}, "differ in length"),
        ({"z": [0.0, 2.0, 1.0]}, "arms must be 0"),
        ({"x": [[0.0], [np.inf], [1.0]]}, "missing or infinite"),
        ({"published": [0.0, np.nan, 1.0]}, "missing or infinite"),
        ({"terms": [("age", 0, 2)]}, "each column"),
        ({"terms": []}, "each column"),
    ],
)
def test_the_core_checks_a_trial(change, message):
    parts = dict.fromkeys(("y", "z", "published"), (0.0, 1.0, 1.0)) | {"x": [[1.0], [2.0], [3.0]]}
    parts = parts | {"terms": [("age", 0, 1)]} | change
    x, y, z, published = (np.array(parts[name]) for name in ("x", "y", "z", "published"))
    with pytest.raises(htekit.InputError, match=message):
        _core.models.Trial(x, _core.models.Outcome.binary(y), z, parts["terms"], published, [])
