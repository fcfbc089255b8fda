"""Agreement with tightly converged glmnet, on the same folds."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from htekit.glm import elastic_net_cv

FIXTURE = Path(__file__).parents[1] / "fixtures" / "elastic_net" / "glmnet.json"
GLMNET = json.loads(FIXTURE.read_text(encoding="utf-8"))


@pytest.fixture(params=GLMNET["cases"])
def case(request):
    return GLMNET["cases"][request.param]


def fit(case, **options):
    return elastic_net_cv(
        **GLMNET["datasets"][case["data"]],
        alpha=case["alpha"],
        penalty_factors=case["factors"],
        weights=case["weights"],
        **options,
    )


def test_given_penalties(case):
    ours = fit(case, lambdas=case["lambdas"])
    assert_allclose(ours.coef[case["shown"]], case["coef"], rtol=0, atol=1e-5)
    assert_allclose(ours.deviance, case["deviance"], rtol=0, atol=1e-5)
    assert_allclose(ours.deviance_se, case["se"], rtol=0, atol=1e-5)
    assert [ours.index_min, ours.index_1se] == case["choice"]


def test_default_penalties(case):
    ours = fit(case)
    shared = min(len(ours.lambdas), len(case["lambdas"]))
    assert_allclose(ours.lambdas[:shared], case["lambdas"][:shared], rtol=1e-6)
    best, one_se = case["choice"]
    if best == len(case["lambdas"]) - 1:
        assert ours.index_min > best
    else:
        assert [ours.index_min, ours.index_1se] == [best, one_se]
        assert np.array_equal(ours.coef_min != 0, np.abs(case["coef"][0]) > 1e-12)
