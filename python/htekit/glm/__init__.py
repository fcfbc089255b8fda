"""Logistic regression: by maximum likelihood, and along an elastic-net path."""

from htekit.glm._logistic import Logistic, logistic

__all__ = ["Logistic", "logistic"]
