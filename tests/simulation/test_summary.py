import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from htekit import InputError, summarize
from simulation.sweep_support import small


def results(**columns):
    frame = pl.DataFrame(columns, schema_overrides={"rmse": pl.Float64})
    defaults = {"scenario": 217, "method": "a", "status": "ok"}
    return frame.with_columns(**{k: pl.lit(v) for k, v in defaults.items() if k not in columns})


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=40), st.randoms())
def test_figures_are_numpy_s_in_any_order(values, random):
    summary = summarize(results(rmse=[*values, None]))
    row = summary.row(0, named=True)
    shares = {"q025": 0.025, "q25": 0.25, "median": 0.5, "q75": 0.75, "q975": 0.975}
    for name, share in shares.items():
        assert row[f"rmse_{name}"] == pytest.approx(np.quantile(values, share), abs=1e-14)
    assert row["rmse_mean"] == pytest.approx(np.mean(values), abs=1e-14)
    assert row["rmse_mean_se"] == pytest.approx(np.std(values, ddof=1) / len(values) ** 0.5)
    random.shuffle(values)
    assert summarize(results(rmse=[None, *values])).equals(summary)


@pytest.mark.parametrize("count", [50, 500])
def test_the_median_s_error_is_its_spread_over_runs(count):
    values = np.random.default_rng(0).lognormal(size=1000 * count)
    summary = summarize(results(rmse=values, scenario=np.arange(len(values)) // count))
    assert summary["rmse_median_se"].mean() == pytest.approx(summary["rmse_median"].std(), rel=0.07)


def test_counts_and_shares():
    frame = results(
        method=["b"] * 5 + ["a"],
        status=["ok", "firth", "ok", "ok", "failed", "failed"],
        rmse=[0.1, 0.2, None, float("nan"), None, None],
        selected=["linear", "constant", "constant", "constant", None, None],
        interaction_p=[0.01, 0.05, 0.5, 0.9, None, None],
    )
    some, none = summarize(frame.lazy()).rows(named=True)
    expected = {
        "method": "b",
        "replications": 5,
        "firth": 1,
        "failed": 1,
        "rmse_undefined": 2,
        "rmse_median": pytest.approx(0.15),
        "selected_constant": 0.75,
        "selected_linear": 0.25,
        "interaction_rejected": 0.25,
        "interaction_rejected_se": pytest.approx((0.25 * 0.75 / 4) ** 0.5),
    }
    assert {name: some[name] for name in expected} == expected
    counted = {"scenario", "method", "replications", "firth", "failed", "rmse_undefined"}
    assert {name for name, value in none.items() if value is not None} == counted


def test_one_replication_has_no_error():
    row = summarize(results(rmse=[0.3])).row(0, named=True)
    assert (row["rmse_median"], row["rmse_median_se"], row["rmse_mean_se"]) == (0.3, None, None)


def test_labels_are_carried():
    scenarios = small().with_columns(method=pl.lit("mine"))
    row = summarize(results(rmse=[0.1]), scenarios).row(0, named=True)
    assert (row["n"], row["shape"]) == (300, "constant")
    assert (row["label_method"], row["method"]) == ("mine", "a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runs/base"], "results is a str"),
        ([small()], "no column 'method'"),
        ([results(rmse=[0.1]), small(361)], "lacks scenario 217"),
        ([results(rmse=[0.1]), pl.concat([small(217)] * 2)], "217 more than once"),
        ([results(rmse=[0.1]), small().select("shape")], "only the columns"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        summarize(*arguments)


def test_columns_that_the_user_added_are_summarised():
    frame = results(rmse=[0.1, 0.2, 0.6], note=["a", "b", "c"], mine=[1.0, 3.0, np.inf])
    row = summarize(frame.with_columns(large=pl.col("rmse") > 0.15)).row(0, named=True)
    assert (row["mine_mean"], row["mine_mean_se"], row["mine_undefined"]) == (2, 1, 1)
    assert row["large_mean"] == pytest.approx(2 / 3)
    assert "note_mean" not in row
