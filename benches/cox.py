"""Cox regression against the faster of R's and PyPI's survival, and `analyze` on a time to event
against the same trial as a binary one: `python benches/cox.py`.
"""

import harness  # isort: skip

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from survival.regression import coxph_fit_raw

import htekit
from htekit import _core
from htekit.methods import resolve
from htekit.models import native_trial

SIZES = [(4250, 10), (30_000, 12), (1_000_000, 21)]
RESAMPLES = 100


def draw(rows, count, *, is_cut=True):
    """Half the covariates normal and half binary, with no two times of an event tied.

    Cut at 1, a fifth are at risk of the event and 30% of losing follow-up. Uncut, 40% have it.
    """
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [rng.normal(size=(rows, count // 2)), rng.random((rows, count - count // 2)) < 0.2]
    )
    z = 1.0 * (rng.random(rows) < 0.5)
    u = (x - x.mean(axis=0)).sum(axis=1) * 1.1 / np.sqrt(count) - 1.7 - 0.2 * z
    event = rng.exponential(np.exp(-u))
    end = np.minimum(rng.uniform(0, 1 / 0.3, rows), 1) if is_cut else rng.uniform(0, 6, rows)
    return x, np.minimum(event, end), 1.0 * (event <= end), z


def in_r(job, x, time, event, z):
    """The seconds of a job in R, and its coefficients."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trial.bin"
        np.column_stack([time, event, z, x]).T.tofile(path)
        seconds, *coef = map(float, harness.run_r("cox.R", job, path, len(z)).split())
    return seconds, np.array(coef)


def compare_fits(rows, count, is_cut):
    x, time, event, z = draw(rows, count, is_cut=is_cut)
    pypi = partial(coxph_fit_raw, time, event.astype(np.int32), x, resid=False)
    peers = {
        "R": in_r("fit", x, time, event, z),
        "PyPI": (harness.seconds(pypi, budget=0.5), pypi().coefficients),
    }
    fastest = min(peers, key=lambda name: peers[name][0])
    fits = [partial(htekit.glm.cox, a, time, event, threads=1) for a in (x, np.asfortranarray(x))]
    for _, coef in peers.values():
        np.testing.assert_allclose(fits[0]().coef, coef, atol=1e-6)
    for order, fit in zip(("row", "column"), fits, strict=True):
        job = f"Cox fit, {rows:,} x {count}, {event.mean():.0%} events, stored by {order}"
        ours = harness.seconds(fit, budget=0.5)
        harness.print_ratio(job, ours, f"survival ({fastest})", peers[fastest][0], 4)


def load(x, time, event, z, /, **options):
    frame = pl.DataFrame(x)
    table = frame.with_columns(t=time, y=event, z=z)
    roles = {"outcome": "y", "treatment": "z", "covariates": frame.columns}
    return htekit.load_trial(table, **roles, **options)


def compare_resamples():
    data = draw(30_000, 12)
    resampler = _core.analysis.Resampler(native_trial(load(*data, time="t", horizon=1)), 0, 1)
    wanted = {"resamples": RESAMPLES, "u": [], "level": 0.95, "kept": 0}
    ours = harness.seconds(lambda: resampler.bootstrap([resolve("linear").spec()], wanted))
    theirs, _ = in_r("resample", *data)
    job = "one resample of `linear`, 30,000 x 12"
    harness.print_ratio(job, ours / RESAMPLES, "survival (R)", theirs, 8)


def compare_analyses(rows, count):
    data = draw(rows, count)
    trials = load(*data, follow_up="complete"), load(*data, time="t", horizon=1)
    binary, timed = (harness.seconds(partial(htekit.analyze, each, threads=1)) for each in trials)
    print(f"| {rows:,} x {count} | {binary:.2f} s | {timed:.2f} s | {timed / binary:.2f} |")


if __name__ == "__main__":
    harness.print_header()
    for size in SIZES:
        for is_cut in (True, False):
            compare_fits(*size, is_cut)
    compare_resamples()
    print(
        "\n| a default `analyze` | binary | time to event | ratio (target 2) |\n|---|--:|--:|--:|"
    )
    for size in [(600, 10), *SIZES[:2]]:
        compare_analyses(*size)
