"""How often each cross-validated interval of `htekit.analyze` holds its target, as a table.

Usage: python benches/validation_coverage.py [--trials 500] [--patients 600] [--repeats 20]
    [--fits 20] [--truths NAME ...] [--censoring 0 0.3 0.6] [--competing 0 0.3]

The target is how the method, fitted to four fifths of this trial, does in the population, on
average over the choice of the four fifths. It is worked out from 20 such fits, whose own noise can
only lower the coverage. The truths are those of `evaluate_coverage.py`. Each cell is the worst of
the default methods, and for net benefit of the thresholds, among the intervals that at least half
of the trials have. The last row is how often the summary's AUTOC excludes 0. With
`--censoring` the outcome is a time to event, with the same risks by its horizon.
"""

import harness  # noqa: F401, I001

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import follow_up
import htekit
from evaluate_coverage import (
    FOLDS,
    THRESHOLDS,
    TRUTHS,
    Tally,
    decision_intervals,
    draw,
    mean_over,
    population,
    print_table,
    true_scores,
)
from htekit import _core
from htekit.data import SimulatedTrial
from htekit.models import native_trial

METRICS = ("autoc", "qini", "calibration_mean", "calibration_slope", "loss")


def coverage(truth, followed, options):
    n, trials, repeats = options.patients, options.trials, options.repeats
    (x, true), rng = population(truth), np.random.default_rng([n, list(TRUTHS).index(truth)])
    x, names = np.asfortranarray(x), tuple(pl.DataFrame(x).columns)

    def fields(rows, y, z):
        outcome = followed.draw(rng, true[z, rows], z) if followed else {"y": 1.0 * y}
        return {"x": x[rows], "z": 1.0 * z, **outcome}

    y, z = rng.integers(2, size=(2, len(x)))
    if followed:
        rng = np.random.default_rng([n, list(TRUTHS).index(truth), *followed.seed])
    template = SimulatedTrial(**fields(np.arange(len(x)), y, z), names=names).loaded()

    def trial_of(patients, part=slice(None)):
        arrays = {k: np.asfortranarray(v[part]) for k, v in patients.items() if k != "horizon"}
        return replace(template, **arrays, baseline=pl.DataFrame())

    def performance(method, training):
        fitted = _core.models.fit(training, method.spec(), 0, 1)["model"]
        benefit = _core.models.predict(fitted["predictor"], x, None)[3]
        return true_scores(benefit, true[0] - true[1])

    tallies, excluded = {}, 0
    for trial in range(trials):
        patients = fields(*draw(rng, true, n))
        analysis = htekit.analyze(
            trial_of(patients), bootstrap=0, repeats=repeats, seed=trial, threads=1
        )
        splits = (rng.permutation(n) % FOLDS for _ in range(options.fits // FOLDS))
        parts = (fold != k for fold in splits for k in range(FOLDS))
        training = [native_trial(trial_of(patients, part)) for part in parts]
        for method, row in zip(
            analysis.settings.methods, analysis.validation.to_dicts(), strict=True
        ):
            target = mean_over([performance(method, each) for each in training])
            tally = tallies.setdefault(method.label, Tally(trials))
            tally.add((((m, None), row[f"{m}_lower"], row[f"{m}_upper"]) for m in METRICS), target)
            curve = analysis.net_benefit.filter(method=method.label)
            # The interval for treating everyone only shifts with the threshold, so it is counted at
            # 0. The curve reaches a high threshold only where the trial's effect came out large,
            # and counting there would pick out the trials that missed.
            for threshold in THRESHOLDS[1:]:
                del target["treat_all", threshold]
            tally.add(decision_intervals(curve, ("net_benefit", "treat_everyone", "gain")), target)
        lower, upper = analysis.validation.select("autoc_lower", "autoc_upper").row(0)
        excluded += lower is not None and not lower <= 0 <= upper
    columns = [tally.worst() for tally in tallies.values()]
    worst = {name: min(column.get(name, 1) for column in columns) for name in columns[-1]}
    return worst | {"AUTOC differs from 0": excluded / trials}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--patients", type=int, default=600)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--fits", type=int, default=20, help="for the target; a multiple of 5")
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=TRUTHS)
    follow_up.add_options(parser)
    options = parser.parse_args()
    print_table(
        {
            f"{truth}; {each.name}" if each else truth: coverage(truth, each, options)
            for truth in options.truths
            for each in follow_up.chosen(options)
        }
    )


if __name__ == "__main__":
    main()
