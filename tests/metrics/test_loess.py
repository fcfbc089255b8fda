import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from htekit import InputError
from htekit.metrics import loess

CASES = json.loads(
    (Path(__file__).parents[1] / "fixtures" / "loess" / "cases.json").read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", CASES)
def test_fitted_values_are_those_of_r(name):
    case = CASES[name]
    assert_allclose(loess(case["x"], case["y"]), case["fitted"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("size", [9, 49, 1000, 70_001])
@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_agrees_with_the_plain_definition(plain_numpy, size, decimals):
    rng = np.random.default_rng(size)
    x = np.sort(rng.gamma(3, size=size).round(decimals))
    y = np.sin(x) + rng.normal(size=size)
    assert_allclose(loess(x, y), plain_numpy.loess(x, y), rtol=0, atol=1e-8)


@pytest.mark.parametrize("sizes", [(50, 50), (30, 40, 30), (25, 25, 25, 25), (10, 60, 5, 25)])
def test_singular_local_fits_take_the_least_norm_solution(plain_numpy, sizes):
    x = np.repeat([0.01, 0.02, 0.05, 0.06][: len(sizes)], sizes)
    y = np.random.default_rng(0).normal(size=len(x))
    assert_allclose(loess(x, y), plain_numpy.loess(x, y), rtol=0, atol=1e-8)


@pytest.mark.parametrize("tied_at", [-9.0, 0.1, 9.0])
def test_ties_that_fill_a_neighbourhood_take_their_mean(plain_numpy, tied_at):
    rng = np.random.default_rng(1)
    x = np.r_[np.sort(rng.normal(size=50)), np.full(150, tied_at)]
    y = rng.normal(size=200)
    fitted = loess(x, y)
    assert_allclose(fitted[50:], y[50:].mean())
    assert_allclose(fitted[:50], plain_numpy.loess(x[:50], y[:50]), rtol=0, atol=1e-8)


def test_constant_x_gives_the_mean():
    assert_allclose(loess([2, 2, 2, 2], [0, 1, 1, 1]), 0.75)
    assert loess([1], [3]) == 3


def test_neither_row_order_nor_threads_change_a_bit():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=150_000).round(4), rng.normal(size=150_000)
    order = rng.permutation(len(x))
    assert_array_equal(loess(x[order], y[order], threads=2), loess(x, y, threads=1)[order])


@given(st.lists(st.tuples(st.floats(-1e100, 1e100), st.floats(-1, 1)), min_size=1, max_size=80))
def test_any_points_give_finite_values(points):
    assert np.isfinite(loess(*zip(*points, strict=True))).all()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2], [1], "lengths differ"),
        ([1, np.nan], [1, 2], r"x\[1\] is nan"),
        ([1, 2], [1, 1e200], r"y\[1\] is 1e\+200; rescale"),
        ([], [], "one value for each"),
    ],
)
def test_bad_input_is_named(x, y, message):
    with pytest.raises(InputError, match=message):
        loess(x, y)
