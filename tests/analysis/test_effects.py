import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, score_test_proportions_2indep

from htekit.analysis._baseline import baseline_table
from htekit.outcome import Outcome
from htekit.pages.numbers import number_needed

CRITICAL = stats.norm.ppf(0.975)
arms = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def contrast(control, treated):
    y = np.concatenate([np.arange(n) < events for events, n in (control, treated)])
    z = np.repeat([0.0, 1.0], [control[1], treated[1]])
    return Outcome(y.astype(float)).contrast(z, CRITICAL)


def limits(row, name):
    return row[f"{name}_lower"], row[f"{name}_upper"]


@given(arms, arms)
def test_risk_difference_is_newcombes(control, treated):
    expected = confint_proportions_2indep(*control, *treated, method="newcomb")
    assert limits(contrast(control, treated), "risk_difference") == pytest.approx(
        expected, abs=1e-12
    )


@given(arms, arms)
def test_finite_limits_of_ratios_are_where_the_score_test_rejects(control, treated):
    row = contrast(control, treated)
    for name, compare in {"risk_ratio": "ratio", "odds_ratio": "odds-ratio"}.items():
        lower, upper = limits(row, name)
        if row[name] is None:
            assert (lower, upper) == (0, math.inf)
            continue
        assert lower <= row[name] <= upper
        assert (lower == 0) == (row[name] == 0)
        assert (upper == math.inf) == (row[name] == math.inf)
        # statsmodels divides by zero where an arm's constrained risk is 1.
        if control[0] < control[1] and treated[0] < treated[1]:
            for limit in {lower, upper} - {0, math.inf}:
                test = score_test_proportions_2indep(
                    *treated, *control, value=limit, compare=compare, correction=False
                )
                assert test.pvalue == pytest.approx(0.05, abs=1e-7)


def test_a_ratio_where_everyone_has_the_event():
    # With all of both arms affected, the statistic is n (1 - ratio) / ratio below 1.
    lower, upper = limits(contrast((10, 10), (10, 10)), "risk_ratio")
    assert (lower, upper) == pytest.approx((10 / (10 + CRITICAL**2), (10 + CRITICAL**2) / 10))


@pytest.mark.parametrize(
    ("control", "treated", "text"),
    [
        # Newcombe (1998), examples a and e: 0.0524 to 0.3339, and -0.1611 to 0.2775.
        ((56, 70), (48, 80), "NNT 5.0 (3.0 to 19)"),
        ((48, 80), (56, 70), "NNH 5.0 (3.0 to 19)"),
        ((0, 10), (0, 20), "∞ (NNT 3.6 to ∞ to NNH 6.2)"),
    ],
)
def test_number_needed(control, treated, text):
    assert number_needed(contrast(control, treated)).replace("\xa0", " ") == text


def test_baseline_tests_match_scipy_and_holm():
    draw = np.random.default_rng(0)
    z = (draw.random(400) < 0.6).astype(float)
    skewed, level = draw.poisson(3 + 0.3 * z), draw.choice(list("abc"), 400)
    leaked = draw.normal(z)
    frame = pl.DataFrame({"skewed": skewed * 1.0, "level": level, "leaked": leaked})
    table = baseline_table(frame, z)
    chi_square = stats.chi2_contingency(stats.contingency.crosstab(level, z).count).statistic
    expected = [
        stats.mannwhitneyu(skewed[z == 0], skewed[z == 1], use_continuity=False).pvalue,
        stats.chi2.sf(chi_square * 399 / 400, 2),
        stats.mannwhitneyu(leaked[z == 0], leaked[z == 1], use_continuity=False).pvalue,
    ]
    tested = table.drop_nulls("p")
    np.testing.assert_allclose(tested["p"], expected, rtol=1e-8)
    np.testing.assert_allclose(tested["p_adjusted"], multipletests(expected, method="holm")[1])
    assert table.filter("imbalanced")["covariate"].to_list() == ["leaked"]
    assert table.select("treated", "sd_treated").row(0) == pytest.approx(
        (skewed[z == 1].mean(), skewed[z == 1].std(ddof=1))
    )


def test_a_value_recorded_in_one_arm_only_is_flagged():
    z = np.tile([0.0, 1.0], 50)
    dose = pl.Series("dose", np.where(z == 1, np.arange(100.0), np.nan), nan_to_null=True)
    table = baseline_table(dose.to_frame(), z)
    assert table.select("statistic", "imbalanced").rows() == [("mean", False), ("missing", True)]


def test_many_balanced_covariates_raise_no_flag():
    draw = np.random.default_rng(1)
    table = baseline_table(pl.DataFrame(draw.normal(size=(200, 100))), np.tile([0.0, 1.0], 100))
    assert table["p"].min() < 0.05
    assert not table["imbalanced"].any()
