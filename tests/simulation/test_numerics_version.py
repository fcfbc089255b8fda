"""A change that moves these results must raise NUMERICS_VERSION, and add the new ones here.

They say nothing of what is right, which other tests do; only that saved runs still match.
"""

import polars as pl
import pytest

import htekit
from htekit import _core

PINNED = {1: [30.536419938, 28.681874849, 115.298599016, 115.569478225]}


def fingerprint():
    """Sums of all the figures of a few replications, in each study and population."""
    studies = [
        (htekit.scenarios.rekkas2023(), [217, 691], htekit.methods.rekkas2023()),
        (htekit.scenarios.vanklaveren2019(), [5, 7], htekit.methods.vanklaveren2019()),
    ]
    for grid, ids, methods in studies:
        scenarios = grid.filter(pl.col("scenario").is_in(ids)).with_columns(population_size=50_000)
        for population in ("expected", "sampled"):
            results = htekit.simulate(
                scenarios, replications=2, methods=methods, population=population
            )
            yield sum(results.select(pl.col(pl.Float64).sum()).row(0))


def test_results_are_those_of_this_numerics_version():
    assert list(fingerprint()) == pytest.approx(PINNED[_core.NUMERICS_VERSION], abs=1e-7)
