"""`htekit compare`."""

from __future__ import annotations

from pathlib import Path


def run(
    folder: Path,
    /,
    *,
    reference: str | None = None,
    metric: str = "rmse",
    better: str | None = None,
) -> None:
    """Set the methods of a simulation run against each other, on the same trials.

    Args:
        folder: The folder that simulate --out wrote, finished or not.
        reference: The method that the others are set against; by default each scenario's best.
        metric: A column of the results.
        better: For a metric of your own: lowest, highest, or nearest to 0.
    """
    from htekit.cli._simulate_tables import print_comparison
    from htekit.simulation import compare, open_run

    saved = open_run(folder)
    table = compare(saved.scan(), reference=reference, metric=metric, better=better)
    print_comparison(table, saved.scenarios, metric)
