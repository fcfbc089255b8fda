"""Logistic regression: by maximum likelihood, and along an elastic-net path."""
