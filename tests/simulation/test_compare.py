import numpy as np
import polars as pl
import pytest
from scipy import stats

import htekit
from htekit import InputError, compare
from htekit.pages.numbers import with_error

TRIALS = np.random.default_rng(0).lognormal(size=100)
NOISE = np.random.default_rng(1).normal(size=100)
NOISE -= NOISE.mean()


def results(metric="rmse", **methods):
    return pl.concat(
        pl.DataFrame({metric: pl.Series(values, dtype=float)}).with_columns(
            scenario=1, replication=pl.int_range(pl.len()), method=pl.lit(name), status=pl.lit("ok")
        )
        for name, values in methods.items()
    )


def test_the_error_is_that_of_the_paired_t_test_in_any_order():
    other = TRIALS + 0.05 + 0.1 * NOISE
    frame = results(a=TRIALS, b=[None, np.nan, *other[2:]]).sample(fraction=1, shuffle=True, seed=0)
    (row,) = compare(frame, reference="a").to_dicts()
    a, b = TRIALS[2:], other[2:]
    assert (row["method"], row["reference"], row["pairs"]) == ("b", "a", 98)
    assert row["difference"] == pytest.approx(b.mean() - a.mean())
    assert row["difference"] / row["se"] == pytest.approx(stats.ttest_rel(b, a).statistic)
    assert row["ratio"] == pytest.approx(b.mean() / a.mean())
    assert row["verdict"] == "worse"
    assert stats.ttest_ind(b, a).pvalue > 0.5


def test_errors_are_the_spread_over_runs():
    random = np.random.default_rng(2)
    shared = random.gamma(4, size=(1000, 200))
    frame = results(a=shared.ravel(), b=(shared + random.gamma(2, size=shared.shape)).ravel())
    table = compare(frame.with_columns(scenario=pl.col("replication") // 200), reference="a")
    assert table["se"].mean() == pytest.approx(table["difference"].std(), rel=0.07)
    assert table["ratio_se"].mean() == pytest.approx(table["ratio"].std(), rel=0.07)


@pytest.mark.parametrize(
    ("metric", "a", "b", "better", "verdict"),
    [
        ("rmse", TRIALS, TRIALS - 0.03 + 0.1 * NOISE, None, "better"),
        ("rmse", TRIALS, TRIALS - 0.01 + 0.1 * NOISE, None, "unclear"),
        ("rmse", TRIALS, TRIALS * (1 + 1e-15), None, "unclear"),
        ("rmse", TRIALS[:9], TRIALS[:9] + 1, None, "unclear"),
        ("eqd", TRIALS, TRIALS + 1, None, "better"),
        ("overfit", NOISE + 2, NOISE - 1, None, "better"),
        ("overfit", NOISE + 1, NOISE - 2, None, "worse"),
        ("overfit", NOISE + 1, NOISE - 1.01, None, "unclear"),
        ("mine", TRIALS, TRIALS + 1, None, None),
        ("mine", TRIALS, TRIALS + 1, "highest", "better"),
    ],
)
def test_verdicts(metric, a, b, better, verdict):
    table = compare(results(metric, a=a, b=b), reference="a", metric=metric, better=better)
    assert table["verdict"].item() == verdict


@pytest.mark.parametrize(("failures", "best", "verdict"), [(5, "b", "worse"), (6, "a", "barred")])
def test_a_method_cannot_lead_by_failing(failures, best, verdict):
    frame = results(a=TRIALS, b=[None] * failures + [*TRIALS[failures:] / 2])
    assert compare(frame).select("reference", "verdict").row(0) == (best, verdict)
    if verdict == "barred":
        assert compare(frame, reference="b")["reason"].item() == "b has no value in 6 of 100 trials"


def test_where_every_method_fails_none_is_best():
    table = compare(results(a=[None, 1.0], b=[None, None]))
    assert table.select("reference", "pairs", "verdict").rows() == [(None, 0, "barred")] * 2


def test_predicting_no_benefit_does_not_win_on_overfit():
    def nothing(trial):
        return lambda x: np.zeros(len(x))

    scenarios = htekit.scenarios.grid(n=500)
    frame = htekit.simulate(scenarios, methods=[nothing, "linear"], replications=10)
    (row,) = compare(frame, scenarios, metric="overfit").to_dicts()
    assert (row["n"], row["reference"], row["verdict"]) == (500, "linear", "barred")
    assert row["reason"] == "nothing predicts one benefit for everyone"
    for reference in (nothing, htekit.methods.Linear()):
        assert compare(frame, reference=reference)["reason"].item() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "linaer"}, "Did you mean 'linear'"),
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
        ({"metric": "eqd"}, "no column 'eqd'"),
        ({"metric": "status"}, "no metric 'status'"),
        ({"metric": "mine"}, "give better="),
        ({"better": "low"}, "lowest"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        compare(results(linear=[1.0], b=[2.0]).with_columns(mine=1), **options)


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (0.014237, 0.00031, "0.0142 (0.0003)"),
        (0.014237, 0.00096, "0.014 (0.001)"),
        (-0.0002, 0.004, "0.000 (0.004)"),
        (1234.5, 27, "1,230 (30)"),
        (0.014237, None, "0.01 (\N{EN DASH})"),
        (0.5, 1e-17, "0.500 (0)"),
    ],
)
def test_a_value_has_the_digits_that_its_error_supports(value, se, text):
    assert with_error(value, se) == text


def test_the_command(command, tmp_path):
    scenarios = htekit.scenarios.grid(n=500)
    frame = htekit.simulate(scenarios, replications=10, out=tmp_path, report=False)
    code, output, _ = command("compare", tmp_path, "--reference", "constant")
    gaps = frame.filter(method="rcs5")["rmse"] - frame.filter(method="constant")["rmse"]
    (line,) = (line for line in output.splitlines() if "rcs5" in line)
    assert code == 0
    assert with_error(gaps.mean(), stats.sem(gaps)) in line
    assert command("compare", tmp_path, "--reference", "lasso")[0] == 2
