"""`averaged` and the shrunk default against the papers' methods, and more on `averaged`.

    python benches/own_methods.py grids [--replications 80]
    python benches/own_methods.py coverage [--replications 80]
    python benches/own_methods.py speed

`grids` runs all 724 scenarios of Rekkas et al. and all 72 of van Klaveren et al.
"""

import harness  # noqa: I001

import argparse
import time
from functools import partial

import numpy as np
import polars as pl

import htekit
from htekit import _core, methods, scenarios
from htekit.models import native_trial
from htekit.pages.numbers import with_error

OWN = ["averaged", methods.DEFAULT]
RESAMPLES = 200
MOST_TIMES_LINEAR = 4


def standing(errors):
    """Each method's mean RMSE over the grid, and its largest excess over a scenario's least.

    Ratios would mislead here: where there is no benefit, the lasso can have no error at all.
    """
    means = 100 * errors.mean(axis=1)
    return np.array([means.mean(axis=0), (means - means.min(axis=1, keepdims=True)).max(axis=0)])


def print_rows(study, results, labels):
    if results["rmse"].null_count():
        raise SystemExit("Some fits failed, so the methods' means are over different trials.")
    errors = results["rmse"].to_numpy().reshape(results["scenario"].n_unique(), -1, len(labels))
    # Whole trials are resampled within each scenario, which keeps the methods paired.
    random, (count, trials, _) = np.random.default_rng(0), errors.shape
    draws = (random.integers(trials, size=(count, trials, 1)) for _ in range(RESAMPLES))
    se = np.std([standing(np.take_along_axis(errors, rows, 1)) for rows in draws], axis=0, ddof=1)
    figures = standing(errors)
    against = [htekit.compare(results, reference=own) for own in OWN]
    for k in np.argsort(figures[0]):
        cells = [with_error(figures[j, k], se[j, k]) for j in (0, 1)]
        for table in against:
            verdicts = table.filter(method=labels[k])["verdict"].to_list()
            cells.append(f"{verdicts.count('worse')} / {verdicts.count('better')}" * bool(verdicts))
        print(f"| {study} | `{labels[k]}` | {' | '.join(cells)} |")
        study = ""


def print_truths(results, frame, labels):
    """For each kind of truth, `averaged` against the other method that is best over that kind."""
    for kind, group in frame.group_by(labels, maintain_order=True):
        rows = results.join(group, on="scenario", how="semi")
        means = rows.group_by("method").agg(pl.mean("rmse")).sort("rmse")
        rival = means.filter(pl.col("method") != "averaged")["method"][0]
        paired = htekit.compare(rows, reference=rival).filter(method="averaged")
        se = 100 * (paired["se"] ** 2).sum() ** 0.5 / len(paired)
        own = 100 * means.filter(method="averaged")["rmse"].item()
        name = ", ".join(f"{label} {value}" for label, value in zip(labels, kind, strict=True))
        gap = with_error(100 * paired["difference"].mean(), se)
        print(f"| {name} | {len(group)} | {own:.2f} | `{rival}` | {gap} |")


def grids(replications):
    studies = {
        "Rekkas, 724": (scenarios.rekkas2023(), methods.rekkas2023(), ["family", "shape"]),
        "van Klaveren, 72": (
            scenarios.vanklaveren2019(),
            methods.vanklaveren2019(),
            ["interactions", "odds_ratio"],
        ),
    }
    print(
        "| grid | method | mean | worst excess | `averaged` wins / loses | default wins / loses |"
    )
    print("|---|---|--:|--:|--:|--:|")
    finished, notes = [], []
    for study, (frame, papers, label) in studies.items():
        labels = [*OWN, *(method.label for method in papers)]
        results = htekit.simulate(frame, methods=labels, replications=replications)
        print_rows(study, results, labels)
        worst = htekit.compare(results).filter(method="averaged").top_k(1, by="ratio").to_dicts()[0]
        notes.append(
            f"{study}: in scenario {worst['scenario']}, `averaged` has "
            f"{with_error(worst['ratio'], worst['ratio_se'])} times `{worst['reference']}`'s error."
        )
        finished.append((results, frame, label))
    print("\n| truth | scenarios | `averaged` | best other | `averaged` less that |")
    print("|---|--:|--:|---|--:|")
    for arguments in finished:
        print_truths(*arguments)
    print("", *notes, sep="\n")
    print(f"\n{replications} replications took {time.process_time() / 60:.1f} minutes of CPU time.")


def loaded(data):
    covariates = [name for name in data.columns if name.startswith("x")]
    return htekit.load_trial(data, outcome="y", treatment="z", covariates=covariates)


def coverage(replications):
    """How often the 95% interval of `averaged` holds the true benefit of 200 new patients."""
    rekkas, small = scenarios.rekkas2023(), {"n": 600, "normal": 10, "binary": 10}
    truths = {
        "constant odds ratio": rekkas.filter(scenario=217),
        "strong linear deviation": rekkas.filter(scenario=289),
        "strong quadratic deviation": rekkas.filter(scenario=361),
        "non-monotonic": rekkas.filter(scenario=397),
        "strong quadratic deviation, 600 x 20": scenarios.grid(**small, shape="quadratic-strong"),
        "interactions, van Klaveren et al.": scenarios.vanklaveren2019().filter(scenario=5),
    }
    print("| truth | coverage, % | in the worst patient, % |\n|---|--:|--:|")
    for name, scenario in truths.items():
        patients, covered = htekit.simulate_trial(scenario, seed=1).head(200), []
        for replication in range(replications):
            trial = loaded(htekit.simulate_trial(scenario, replication=replication))
            # This is the step of `analyze` that gives a model its intervals.
            resampler = _core.analysis.Resampler(native_trial(trial), replication, 1)
            wanted = {"resamples": 1000, "u": [], "level": 0.95, "kept": 1000}
            (draws,) = resampler.bootstrap([methods.Averaged().spec()], wanted)
            model = htekit.fit(trial, "averaged").with_resamples(draws["predictors"], 0.95)
            lower, upper = model.predict(patients)["benefit_lower", "benefit_upper"]
            covered.append(
                ((lower <= patients["benefit"]) & (patients["benefit"] <= upper)).to_numpy()
            )
        shares = 100 * np.array(covered, dtype=float)
        mean = with_error(shares.mean(), shares.mean(axis=1).std(ddof=1) / replications**0.5)
        print(f"| {name} | {mean} | {shares.mean(axis=0).min():.0f} |", flush=True)


def speed():
    print("| patients x covariates | `linear` | `averaged` | ratio | at most |")
    print("|---|--:|--:|--:|--:|")
    for n, p in [
        (600, 20),
        (600, 60),
        (4250, 8),
        (3600, 12),
        (17_000, 8),
        (5000, 50),
        (200_000, 20),
    ]:
        trial = loaded(htekit.simulate_trial(scenarios.grid(n=n, normal=p // 2, binary=p // 2)))
        linear, averaged = (
            harness.seconds(partial(htekit.fit, trial, method, threads=1))
            for method in ("linear", "averaged")
        )
        missed = " (missed)" * (averaged > MOST_TIMES_LINEAR * linear)
        print(
            f"| {n:,} x {p} | {linear * 1e3:.2f} ms | {averaged * 1e3:.2f} ms "
            f"| {averaged / linear:.1f} | {MOST_TIMES_LINEAR}{missed} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["grids", "coverage", "speed"])
    parser.add_argument("--replications", type=int, default=80)
    options = parser.parse_args()
    if options.part == "speed":
        speed()
    else:
        {"grids": grids, "coverage": coverage}[options.part](options.replications)
