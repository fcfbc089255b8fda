"""c-for-benefit, the ICI and loess against their peers, on one core: python benches/metrics.py"""

import harness  # isort: skip

import tempfile
from pathlib import Path

import numpy as np

from htekit import metrics

PATIENTS = 500_000
POINTS = 250_000


def paired_metrics(plain, benefit, y, z, label):
    for name in ("c_for_benefit", "ici_for_benefit"):
        ours, theirs = getattr(metrics, name), getattr(plain, name)
        jobs = (
            lambda metric=ours: metric(benefit, outcome=y, treatment=z, threads=1),
            lambda metric=theirs: metric(plain.match(benefit, y, z)),
        )
        assert abs(jobs[0]() - jobs[1]()) < 1e-9
        times = [harness.seconds(job) for job in jobs]
        job = f"`{name}`, {PATIENTS:,} unsorted patients, {label}"
        harness.print_ratio(job, times[0], "plain NumPy", times[1], 4)


def smoother(x, y, label):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.bin")
        np.r_[x, y].tofile(path)
        theirs = float(harness.run_r("metrics.R", path, len(x)))
    ours = harness.seconds(lambda: metrics.loess(x, y, threads=1))
    harness.print_ratio(f"`loess`, {len(x):,} {label} points", ours, "R's `loess`", theirs, 10)


def main():
    plain, rng = harness.plain_numpy(), np.random.default_rng(0)
    _, z, y, benefit = plain.base_case(PATIENTS, rng)
    harness.print_header()
    paired_metrics(plain, benefit, y, z * 1.0, "equal arms")
    paired_metrics(plain, benefit, y, (rng.random(PATIENTS) < 1 / 3) * 1.0, "arms of 2 to 1")
    pairs = plain.match(benefit, y, z)
    observed, order = pairs.control - pairs.treated, rng.permutation(POINTS)
    smoother(pairs.benefit, observed, "sorted")
    smoother(pairs.benefit[order], observed[order], "unsorted")


if __name__ == "__main__":
    main()
