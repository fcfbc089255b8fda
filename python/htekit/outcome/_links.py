"""The scales on which models are linear."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from htekit._arrays import Floats


class Link(NamedTuple):
    """The scale on which a model is linear, and the words that go with it."""

    name: str
    """As a saved model has it."""
    scale: str
    """As a sentence has it."""
    ratio: str
    """What the exponential of a coefficient is called."""
    regression: str
    risk: Callable[[Floats], Floats]
    """Turns linear predictors into risks."""
    linear_predictor: Callable[[Floats], Floats]
    """Turns risks into linear predictors."""
    from_logit: Callable[[Floats], Floats]
    """Turns logits, as which a trial holds a published risk, into linear predictors."""

    @property
    def ratio_column(self) -> str:
        """The name of the ratio's column in tables."""
        return self.ratio.replace(" ", "_")


def _expit(u: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -u))


def _logit(risk: Floats) -> Floats:
    return np.log(risk) - np.log1p(-risk)


LOGIT = Link("logit", "logit", "odds ratio", "logistic regression", _expit, _logit, lambda u: u)
CLOGLOG = Link(
    "cloglog",
    "complementary log-log",
    "hazard ratio",
    "Cox regression",
    # Beyond this bound the risk is 1, and a larger exponential could overflow.
    lambda u: -np.expm1(-np.exp(np.minimum(u, 10.0))),
    lambda risk: np.log(-np.log1p(-risk)),
    lambda logit: np.log(np.logaddexp(0.0, logit)),
)
LINKS = {link.name: link for link in (LOGIT, CLOGLOG)}
