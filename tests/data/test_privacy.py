"""A model or a report holds nothing that belongs to fewer than five patients."""

import re

import numpy as np
import polars as pl
import pyreadstat
import pytest

import htekit
from htekit import InputError

N = 300
DRAW = np.random.default_rng(4)
PATIENTS = pl.DataFrame(
    {"y": DRAW.integers(0, 2, N), "z": DRAW.integers(0, 2, N), "age": DRAW.integers(40, 80, N)}
)


def with_first(rare, common):
    return PATIENTS.with_columns(x=pl.Series([*rare, *common * N][:N], strict=False))


def load(source, covariate="x", **options):
    roles = {"outcome": "y", "treatment": "z", "covariates": ["age", covariate]}
    return htekit.load_trial(source, **roles | options)


@pytest.mark.parametrize(
    ("rare", "columns", "pool"),
    [
        (["p", "q", "q", "r"], ["x[south]"], "north"),
        (["p", "q", "q", "r", "r"], ["x[south]", "x[(other)]"], "(other)"),
        ([*"ppppp", "q", None], ["x[p]", "x[south]"], "north"),
    ],
)
def test_rare_levels_are_pooled(rare, columns, pool):
    trial = load(with_first(rare, ["north", "south", "north"]))
    assert trial.design.columns[1:] == columns
    assert f"count as {pool!r}" in str(trial)
    x = trial.design.encode({"age": [50] * 3, "x": ["q", "never seen", pool]}).x
    assert (x == x[0]).all()
    assert (
        "2 of 2, counted as" in trial.design.describe_missing({"age": [1, 2], "x": ["q", "s"]})[0]
    )


def test_without_rare_levels_a_new_one_is_an_error():
    with pytest.raises(InputError, match="no patient in the trial had the level 'east'"):
        load(with_first([], ["north", "south"])).design.encode({"age": 50, "x": "east"})


@pytest.mark.parametrize(
    ("rare", "common", "covariate"),
    [
        (["lone"], ["north", "south"], "x"),
        ([None], ["north", "south"], "x"),
        (["lone"], ["north", "south"], "x = 'lone'"),
        ([1], [0], "x"),
        ([2.5, 3.5], [0.0], "x"),
        ([2.5, 3.5], [None], "x"),
    ],
)
def test_no_prediction_gives_away_an_outcome(rare, common, covariate):
    frame = with_first(rare, common)
    risks = [
        htekit.fit(
            load(frame.with_columns(y=frame["y"].clone().scatter(0, y)), covariate), "linear"
        )
        .predict(frame.head(1))["baseline_risk"]
        .item()
        for y in (0, 1)
    ]
    assert abs(risks[1] - risks[0]) < 0.03


def test_no_file_has_a_rare_value(tmp_path):
    secrets = [f"secret {word}" for word in "abcdefg"]
    frame = with_first(secrets, ["none", "stroke"]).with_columns(
        site=pl.Series(["secret site", *["n", "s", "s"] * 99, "n", "n"]),
        dose=pl.Series([None, 73.519, *[None] * (N - 2)]),
        z=PATIENTS["z"].cast(str).scatter(N - 1, "secret arm"),
    )
    trial = load(frame, covariates=["age", "x = 'stroke'", "site", "dose"], control=0, treated=1)
    analysis = htekit.analyze(trial, bootstrap=40, repeats=1)
    analysis.write(tmp_path)
    texts = [
        p.read_text("utf-8") for p in tmp_path.rglob("*") if p.suffix in (".csv", ".json", ".html")
    ]
    assert len(texts) > 5
    assert not [text for text in texts if "secret" in text or "73.519" in text]
    with pytest.raises(InputError, match="never 'strok'") as refusal:
        load(frame, "x = 'strok'", control=0, treated=1)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("covariate", ["x", "x = 'stroke'", "x = 1", "x + 0"])
def test_a_rare_label_is_not_saved(tmp_path, covariate):
    labels = {1: "stroke", 2: "none", 3: "secret note", 4: "secret of someone left out"}
    frame = with_first([3], [1, 2]).cast(pl.Float64)
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={"x": labels})
    model = htekit.fit(load(tmp_path / "t.sav", covariate), "linear")
    assert "secret" not in model.to_json()
    assert model.predict(tmp_path / "t.sav").equals(model.predict())
    by_label, by_code = (model.predict({"age": 50, "x": x}) for x in ("Stroke", 1))
    assert by_label.equals(by_code)


@pytest.mark.parametrize(
    "options",
    [
        {"outcome": "x"},
        {"outcome": "x", "event": "stroke"},
        {"treatment": "x"},
        {"adverse_events": "x"},
        {"where": "x = 'secret note'"},
    ],
)
def test_no_error_lists_free_text(options):
    frame = with_first([f"Secret note {number}" for number in range(40)], ["none", "stroke"])
    with pytest.raises(InputError) as refusal:
        load(frame, "age * 2", **options)
    assert "Secret" not in str(refusal.value)


def test_no_patients_time_is_in_a_model_or_a_report(tmp_path):
    # Each time is an odd number of five digits, unlike any count or point of a grid.
    days = 10_001 + 10 * np.random.default_rng(0).permutation(4000)[:N]
    trial = load(PATIENTS.with_columns(days=days), covariates="age", time="days", horizon=40_000)
    htekit.analyze(trial, bootstrap=40, repeats=1).write(tmp_path / "report")
    files = [
        path for path in tmp_path.rglob("*") if path.suffix in (".html", ".json", ".csv", ".svg")
    ]
    assert {"model.json", "report.html"} <= {path.name for path in files}
    for path in files:
        numbers = re.findall(
            r"(?<![\w.+/#])\d\d,?\d{3}(?![\w+/])", path.read_text(encoding="utf-8")
        )
        assert not {int(number.replace(",", "")) for number in numbers} & {*days}, path.name
