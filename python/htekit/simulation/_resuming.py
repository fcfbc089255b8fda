"""Resuming a run: what its folder lacks, and whether a user's functions are still the same."""

from __future__ import annotations

import random
import warnings
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import TypeAlias

import polars as pl
import polars.selectors as cs

from htekit import _records
from htekit.errors import InputError
from htekit.scenarios import Scenario
from htekit.simulation._batch import Job
from htekit.simulation._executors import Pool, compute
from htekit.simulation._folder import Writer
from htekit.simulation._manifest import is_unversioned
from htekit.simulation._results import KEY
from htekit.simulation._saved import Saved, ranges
from htekit.simulation._schedule import Schedule

_REPLAYS = 8
# Another kind of processor rounds differently, and a smaller change moves no conclusion.
_TOLERANCE = 1e-7
_KINDS_OF_METHOD = set(_records.Method.__annotations__)

_Work: TypeAlias = list[tuple[Scenario, list[range]]]


def schedules(job: Job, scenarios: Iterable[Scenario], count: int, saved: Saved) -> list[Schedule]:
    """A schedule for each set of methods that some of the first `count` replications lack."""
    labels = [*job.specs, *(method.label for method in job.customs)]
    work: defaultdict[tuple[str, ...], _Work] = defaultdict(list)
    for scenario in scenarios:
        for lacking, replications in saved.missing(scenario.key, labels, count).items():
            work[lacking].append((scenario, ranges(replications)))
    return [Schedule(job.only(lacking), missing) for lacking, missing in work.items()]


def require_same_functions(job: Job, listed: list[Scenario], writer: Writer, pool: Pool) -> None:
    """Replay the user's metrics, and methods saved without a version. Refuse any that changed.

    Only running a function can tell, since it may depend on any file, library or variable.
    """
    saved = {label for _, label in writer.saved.held}
    definitions = writer.manifest["definitions"]
    own = [method.label for method in job.customs if method.label in saved]
    replays = [(job, label) for label in own if is_unversioned(definitions[label])]
    if job.metrics.functions and saved:
        # A built-in method cannot have changed, so a difference in its rows is a metric's. It need
        # not be among the command's methods, since the folder has its definition.
        built_in = [
            label for label in sorted(saved) if definitions[label].keys() & _KINDS_OF_METHOD
        ]
        if built_in:
            replays.insert(
                0, (replace(job, specs={built_in[0]: definitions[built_in[0]]}), built_in[0])
            )
        elif own:
            replays = replays or [(job, own[0])]
        else:
            raise InputError(
                f"To check that your metrics are those saved in {writer.saved.folder}, htekit "
                f"needs one of its methods; list {min(saved)!r} too."
            )
    for its_job, label in replays:
        _replay(its_job, label, writer.saved, [*writer.earlier_scenarios(), *listed], pool)


def _replay(job: Job, label: str, saved: Saved, scenarios: list[Scenario], pool: Pool) -> None:
    def run(work: _Work) -> pl.DataFrame:
        parts: list[pl.DataFrame] = []
        compute([Schedule(job.only([label]), work)], pool, parts.extend)
        return pl.concat(parts)

    work = _sample(label, saved, scenarios)
    if not work:
        warnings.warn(
            f"{saved.folder} has rows of the method {label!r} only for other resampled "
            "patients, so htekit cannot check that your functions are still the same.",
            stacklevel=5,
        )
        return
    earlier = pl.concat(saved.read([s.key], one) for s, chosen in work for one in chosen)
    replayed = run(work)
    difference = _difference(earlier.filter(method=label), replayed, job.metrics.functions)
    if difference is None:
        return
    key, replication, column, change = difference
    number = next(scenario.id for scenario, _ in work if scenario.key == key)
    where = f"in replication {replication} of scenario {number}, {change}"
    is_repeatable = _difference(replayed, run(work), job.metrics.functions) is None
    method = next((method for method in job.customs if method.label == label), None)
    if column in job.metrics.functions and (is_repeatable or method is None):
        culprit = f"the metric {column!r}" + f" or the method {label!r}" * (method is not None)
        raise InputError(
            f"{saved.folder} holds a run in which {culprit} was another: {where}. Restore it, or "
            "choose another folder."
            + " A metric must not draw random numbers."
            * (not is_repeatable)
        )
    if is_repeatable or method is None:
        raise InputError(
            f"{saved.folder} holds a run in which the method {label!r} was another: {where}. "
            "Restore the method, give this one another label, or choose another folder."
        )
    if method.version is None:
        raise InputError(
            f"The method {label!r} gives other results each time, so htekit cannot check "
            f"that it is the one saved in {saved.folder}. If it is, give it a version: "
            'Custom(label, function, version="1"). In a new run, let it draw its random numbers '
            "from a parameter named seed."
        )


def _sample(label: str, saved: Saved, scenarios: Iterable[Scenario]) -> _Work:
    """A few saved replications, from as many scenarios as possible, and one that failed."""
    known = {s.key: s for s in scenarios if saved.held.get((s.key, label))}
    if not known:
        return []
    draws = random.Random(0)
    by_size = sorted(known, key=lambda key: known[key].parameters["n"])
    shuffled = draws.sample(list(known), min(len(known), _REPLAYS))
    keys = list(dict.fromkeys([by_size[0], by_size[-1], *shuffled]))
    chosen: dict[str, set[int]] = {}
    for key in (keys * _REPLAYS)[:_REPLAYS]:
        stretch = draws.choice(ranges(saved.held[key, label]))
        chosen.setdefault(key, set()).add(draws.choice(stretch))
    # An edit that mends a rare failure changes no other row.
    failed = saved.scan().filter(pl.col(KEY).is_in(list(known)), method=label, status="failed")
    for key, replication in failed.select(KEY, "replication").head(1).collect().rows():
        chosen.setdefault(key, set()).add(replication)
    return [(known[key], [range(r, r + 1) for r in sorted(each)]) for key, each in chosen.items()]


def _difference(
    earlier: pl.DataFrame, later: pl.DataFrame, own_metrics: Container[str]
) -> tuple[str, int, str, str] | None:
    """The first cell that differs, and how.

    A built-in column may be null in `earlier` because the htekit that saved it lacked that column.
    """
    columns = [KEY, "replication", "status", *later.select(cs.float()).columns]
    rows = (frame.select(columns).sort(KEY, "replication").rows() for frame in (earlier, later))
    for (key, replication, *old), (_, _, *new) in zip(*rows, strict=True):
        for name, was, now in zip(columns[2:], old, new, strict=True):
            is_close = isinstance(now, float) and was is not None and abs(was - now) <= _TOLERANCE
            if (was is not None or name in own_metrics) and was != now and not is_close:
                return key, replication, name, f"{name} was {was!r} and is now {now!r}"
    return None
