import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from htekit import InputError
from htekit.glm import restricted_cubic_spline, spline_knots

HMISC = json.loads((Path(__file__).parents[1] / "fixtures/splines/basis.json").read_bytes())


@pytest.mark.parametrize("case", HMISC["cases"], ids=lambda case: len(case["knots"]))
def test_knots_and_basis_are_those_of_hmisc(case):
    # Hmisc takes sixths exactly, where Harrell's table has four decimals.
    tolerance = 1e-3 if len(case["knots"]) == 7 else 1e-12
    knots = spline_knots(HMISC["x"], count=len(case["knots"]))
    assert_allclose(knots, case["knots"], rtol=tolerance)
    basis = restricted_cubic_spline(HMISC["at"], knots=case["knots"])
    assert_allclose(basis, case["basis"], rtol=1e-10, atol=1e-13)


def test_a_number_of_knots_means_the_values_own():
    x = HMISC["x"]
    placed = restricted_cubic_spline(x, knots=spline_knots(x, count=5))
    assert_array_equal(restricted_cubic_spline(x, knots=5), placed)


def test_tied_knots_leave_a_line():
    x = np.repeat([0.0, 1.0], [70, 30])
    knots = spline_knots(x)
    assert len(knots) == 0
    assert_array_equal(restricted_cubic_spline(x, knots=knots), x[:, None])


@pytest.mark.parametrize("knots", [2, 8, 4.5, None, "abc", [1, 2], [1, 3, 2], [1, 2, np.nan]])
def test_bad_knots_are_refused(knots):
    with pytest.raises(InputError, match="knots"):
        restricted_cubic_spline(HMISC["x"], knots=knots)
