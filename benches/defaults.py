"""What the defaults do in a small trial: shrinkage against plain `linear`, and the strata's luck.

    python benches/defaults.py [--trials 300] [--censoring 0 0.6] [--competing 0.3]

The populations are those of `coverage.py`.
"""

import harness  # noqa: F401, I001

import argparse
from dataclasses import replace

import numpy as np
from coverage import CONSTANT_RATIO, NO_BENEFIT, SMALL, Population, Setting, with_follow_up

import follow_up
import htekit

SHRINKAGE = [
    Setting("no benefit", **SMALL, effect=NO_BENEFIT),
    Setting("constant ratio", **SMALL, effect=CONSTANT_RATIO),
    Setting("a trend", **SMALL),
    Setting("a trend, 2:1", **SMALL, share=2 / 3),
    Setting("a trend, weak risk model", **SMALL, spread=0.55, effect=(-1.1, 0.5)),
    Setting("a trend, strong risk model", **SMALL, spread=1.6),
    Setting("a trend, non-linear risk", **SMALL, bend=0.6),
    Setting("a trend, omitted covariate", **SMALL, hidden=1.0),
    Setting("a trend, 6% events", **SMALL, mean=-3.1, effect=(-1.2, 0.7)),
]
STRATA = [
    Setting(f"{n} x 6, {name}", n, 6, mean=-0.7, spread=spread, effect=(-0.7, 1.0))
    for n in (100, 250)
    for name, spread in [("no risk to find", 1e-6), ("strong risk", 1.0)]
]


def shrinkage(setting, trials):
    """The population's calibration slope of risk (median), and the RMSE of benefit (mean)."""
    population, rows = Population(setting), []
    truth = population.risks["y"][0] - population.risks["y"][1]
    for _ in range(trials):
        trial, row = population.trial(setting.n), []
        for method in ("linear", htekit.methods.DEFAULT):
            model = htekit.fit(trial, method, threads=1)
            model.trial = population.template
            predicted = model.predict()
            if method == "linear":
                risk = model.predictor["risk"]
                u = risk["intercept"] + population.x @ risk["slopes"]
                slope = population.performance(u)["calibration_slope"]
            # A model that is shrunk to nothing has no slope, and counts as an infinite one.
            factor = 1 if model.shrinkage is None else model.shrinkage
            error = np.sqrt(np.mean((predicted["benefit"].to_numpy() - truth) ** 2))
            row += [slope / factor if factor else np.inf, error]
        rows.append(row)
    slopes, errors = np.array(rows).T[::2], np.array(rows).T[1::2]
    se = np.std(errors[1] - errors[0]) / trials**0.5
    plain, shrunk = np.median(slopes, axis=1)
    change = f"{errors[0].mean():.4f} | {errors[1].mean():.4f} | {se:.4f}"
    print(f"| {setting.name} | {plain:.2f} | {shrunk:.2f} | {change} |", flush=True)


def strata(setting, trials):
    """How far the top less the bottom stratum moves with the seed and the order of covariates."""
    population, errors, spreads = Population(setting), [], []

    def extremes(trial, seed):
        analysis = htekit.analyze(trial, bootstrap=0, repeats=0, seed=seed, threads=1)
        return analysis, analysis.measure("top_less_bottom")["estimate"]

    for number in range(trials):
        trial = replace(population.trial(setting.n), adverse_events={})
        analysis, estimate = extremes(trial, 0)
        u = population.x @ analysis.coefficients["estimate"].fill_null(0).to_numpy()[1:-1]
        low, high = np.quantile(u, [0.25, 0.75])
        top, bottom = (population.effects("y", rows) for rows in (u > high, u <= low))
        errors.append(estimate - (top["risk_difference"] - bottom["risk_difference"]))
        if number < 20:
            orders = (population.draw.permutation(setting.columns) for _ in range(5))
            shuffled = (replace(trial, x=np.asfortranarray(trial.x[:, order])) for order in orders)
            spreads.append(np.std([extremes(each, seed)[1] for seed, each in enumerate(shuffled)]))
    se, bias = np.std(errors), np.mean(errors)
    print(
        f"| {setting.name} | {100 * se:.1f} | {100 * max(spreads):.1f} "
        f"| {100 * bias:.1f} ({100 * se / trials**0.5:.1f}) |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=300)
    follow_up.add_options(parser)
    options = parser.parse_args()
    count, followed = options.trials, follow_up.chosen(options)
    print("| truth | slope, plain | shrunk | RMSE, plain | shrunk | SE of their difference |")
    print("|---|--:|--:|--:|--:|--:|")
    for each in with_follow_up(SHRINKAGE, followed):
        shrinkage(each, count)
    print("\n| trial | standard error | largest SD over seeds and orders | bias (SE) |")
    print("|---|--:|--:|--:|")
    for each in with_follow_up(STRATA, followed):
        strata(each, count)
