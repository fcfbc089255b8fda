"""Simulate a trial under each plausible truth, at its size and at larger ones."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import polars as pl

from htekit import scenarios
from htekit._arguments import whole_number
from htekit.errors import InputError
from htekit.methods import rekkas2023
from htekit.planning._record import Plan
from htekit.planning._tables import errors, power, truths, worst_cases
from htekit.scenarios._options import MAX_SCENARIOS
from htekit.simulation import simulate

if TYPE_CHECKING:
    from htekit.data import Trial

_SHAPES = ("constant", "linear-moderate", "linear-strong", "quadratic-strong", "non-monotonic")
# Beyond this size, four times as many patients would take most of a plan's time.
_LARGE_TRIAL = 12_000
# The method whose results carry the test for heterogeneity.
_TESTER = "linear"
# By default, as many replications within these bounds as take about this many simulated patients.
_REPLICATIONS = (50, 500)
_PATIENTS = 20_000_000


def plan(
    trial: Trial | None = None,
    *,
    n: int | None = None,
    event_rate: float | None = None,
    auc: float | None = None,
    odds_ratio: float | None = None,
    allocation: float | None = None,
    normal: int | None = None,
    binary: int | None = None,
    prevalence: float | None = None,
    shape: str | Iterable[str] = _SHAPES,
    harm: float | Iterable[float] = 0.0,
    sizes: Iterable[int] | None = None,
    methods: Iterable[Any] | None = None,
    replications: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Plan:
    """Each method's error under each truth, the least worst case, and the power for heterogeneity.

    Args:
        trial: From `load_trial`. Its patients are resampled, and it supplies whichever of the next
            five numbers are left out. Without it, the first four are needed.
        n: Patients in both arms together.
        event_rate: In the control arm.
        auc: The c-statistic of the true risk in the control arm.
        odds_ratio: Of treatment, on average.
        allocation: The share that is treated (0.5).
        normal: Without a trial, how many covariates are normal (4, or 0 beside `binary`).
        binary: How many are binary (4, or 0 beside `normal`).
        prevalence: Of the binary covariates (0.2).
        shape: The truths: how the odds ratio may change with risk, from `scenarios.SHAPES`.
        harm: Risk added to every treated patient. Each value is tried with each shape.
        sizes: Other sizes to try; by default twice `n` and, up to 12,000 patients, four times.
        methods: As for `simulate`; by default the seven risk-based ones.
        replications: For each truth and size; by default from 500 in a small trial down to 50.
        seed: The same seed gives the same plan.
        threads: By default one for each core. Results do not depend on it.
        progress: Show the time left on standard error.
    """
    design: dict[str, Any] = {"event_rate": event_rate, "auc": auc, "odds_ratio": odds_ratio}
    n = _size(trial, n, design)
    design |= {
        "allocation": allocation,
        "normal": normal,
        "binary": binary,
        "prevalence": prevalence,
    }
    for name, value in design.items():
        if isinstance(value, Iterable):
            raise InputError(f"{name} is {value!r}; give one number, and make a plan for each.")
    all_sizes = _sizes(n, sizes)
    frame = scenarios.grid(n=all_sizes, shape=shape, harm=harm, resampled=trial, **design)
    if replications is None:
        fewest, most = _REPLICATIONS
        affordable = _PATIENTS / int(frame["n"].sum())
        replications = min(most, fewest * max(1, round(affordable / fewest)))
    replications = whole_number("replications", replications, low=10)

    chosen = _methods(methods)
    extra = [] if _TESTER in (getattr(m, "label", m) for m in chosen) else [_TESTER]
    results = simulate(
        frame,
        replications=replications,
        methods=[*chosen, *extra],
        seed=seed,
        resampled=trial,
        threads=threads,
        progress=progress,
    )
    cases = frame.select("scenario", "n", truth=_truth_name())
    results = cases.join(results, on="scenario", maintain_order="left_right")
    method_errors = errors(results.filter(~pl.col("method").is_in(extra)))
    return Plan(
        n=n,
        replications=replications,
        scenarios=frame,
        truths=truths(cases.filter(n=n), scenarios.truth(frame.filter(n=n), trial)),
        errors=method_errors,
        worst_case=worst_cases(method_errors, replications),
        power=power(results.filter(method=_TESTER)),
        intake_lines=() if trial is None else tuple(trial.intake.lines()),
    )


def _size(trial: object, n: int | None, numbers: dict[str, Any]) -> int:
    from htekit.data import Trial

    if trial is None:
        if missing := [name for name, value in ({"n": n} | numbers).items() if value is None]:
            raise InputError(f"A plan needs a trial, or else these too: {', '.join(missing)}.")
    elif not isinstance(trial, Trial):
        raise InputError(f"trial is a {type(trial).__name__}; give what load_trial returns.")
    elif n is None:
        n = trial.n
    return whole_number("n", n, low=2)


def _sizes(n: int, sizes: object) -> list[int]:
    if sizes is None:
        return [n, 2 * n] if n > _LARGE_TRIAL else [n, 2 * n, 4 * n]
    # One more than a grid takes is enough for it to refuse them.
    given = islice(sizes, MAX_SCENARIOS + 1) if isinstance(sizes, Iterable) else [sizes]
    return sorted({n, *(whole_number("a size", size, low=2) for size in given)})


def _methods(methods: Any) -> list[Any]:
    if methods is None:
        return list(rekkas2023())
    chosen = [methods] if isinstance(methods, str) or not isinstance(methods, Iterable) else methods
    if not (chosen := list(chosen)):
        raise InputError("methods is empty; name at least one, or leave it out.")
    return chosen


def _truth_name() -> pl.Expr:
    with_harm = pl.format("{}, harm {}", "shape", "harm")
    return pl.when(pl.col("harm") == 0).then("shape").otherwise(with_harm)
