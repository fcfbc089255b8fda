"""A cross-check of every method, on data that htekit makes itself."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from htekit import methods, scenarios
from htekit._fork import require_polars
from htekit.crosscheck._check import Check
from htekit.crosscheck._refit import refit
from htekit.crosscheck._replay import replay
from htekit.data import example_trial, load_trial
from htekit.models import fit


def installation(*, seed: int = 0) -> Check:
    """Refit every method on the example trial, and replay replications of both papers' studies.

    This tests the build, and the vector instructions that it picks on this processor. It is what
    `htekit check` runs, and takes a few seconds.

    Args:
        seed: Another seed checks other trials.

    Returns:
        The comparisons, which are true if all of them were made and agree.

    Raises:
        InputError: If statsmodels is not installed.

    Example:
        >>> import htekit
        >>> htekit.crosscheck.installation().agrees
        True
    """
    require_polars()
    frames = [
        check.differences.with_columns(subject=f"{name}: " + pl.col("subject"))
        for name, check in _checks(seed)
    ]
    return Check(pl.concat(frames))


def _checks(seed: int) -> Iterator[tuple[str, Check]]:
    patients = example_trial(n=2000, seed=seed).with_columns(
        frail=(pl.col("death") == 1).fill_null(False) & (pl.col("age") > 75)
    )
    covariates = ["age", "sex", "systolic_bp", "killip_class", "diabetes"]
    other_risk_models = [methods.Constant(risk_model=name) for name in ("blinded", "control")]
    effect_models = [methods.Prespecified(products=["age"]), *methods.vanklaveren2019()[2:]]
    effect_models += [methods.Overall(), methods.Averaged()]
    for name, columns, chosen in (
        ("example", covariates, [*methods.rekkas2023(), *other_risk_models, *effect_models]),
        ("separated", [*covariates, "frail"], [methods.Constant(), methods.Interactions()]),
    ):
        trial = load_trial(
            patients, outcome="death", treatment="arm", control="placebo", covariates=columns
        )
        for method in chosen:
            yield name, refit(fit(trial, method, seed=seed))

    rekkas = scenarios.rekkas2023().filter(pl.col("scenario") == 397)
    yield "rekkas2023", replay(rekkas, seed=seed)
    smaller = rekkas.with_columns(population_size=20_000)
    yield "rekkas2023, sampled", replay(smaller, population="sampled", seed=seed)
    van_klaveren = scenarios.vanklaveren2019().head(1)
    yield "vanklaveren2019", replay(van_klaveren, methods=methods.vanklaveren2019(), seed=seed)
