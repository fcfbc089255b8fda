"""How often each interval that `htekit.analyze` prints covers its target, and how often its summary
claims what is not so, in simulated trials.

    python benches/coverage.py [--trials 2000] [--truths right|small|wrong|sparse] [--all]
        [--method METHOD] [--only REGEX] [--censoring 0 0.3 0.6] [--competing 0 0.3]
        [--time-shape 1]

The `right` and `small` truths are those that the model can fit. The `wrong` ones have a non-linear
risk, an omitted covariate or rare events, and in the `sparse` ones an arm may have no event at all.
With `--censoring` the outcome is a time to event, and the truths hold on the scale of its link.

Trials are drawn from a fixed population, so the targets of tables are known; the target of a band,
a coefficient or a patient's interval is what the method gives in a very large trial. To keep the
run to minutes, an analysis takes 39 resamples, not 2,000, with limits at the ranks that allow for
their number.
"""

import harness  # noqa: F401, I001

import argparse
import multiprocessing
import os
import re
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import follow_up
import htekit
from follow_up import FollowUp
from htekit.analysis._summary import ABSOLUTE_CLAIM, RELATIVE_CLAIM
from htekit.data import SimulatedTrial
from htekit.outcome import outcome_of
from htekit.outcome import CLOGLOG, LOGIT


class Setting(NamedTuple):
    """A trial's size and design, and the truth behind it."""

    name: str
    n: int
    columns: int
    share: float = 1 / 2
    """The share treated."""
    mean: float = -1.65
    spread: float = 1.0
    """The mean and the SD of the control arm's linear predictor."""
    bend: float = 0.0
    """The weight of a square and a product of covariates, which the model lacks."""
    hidden: float = 0.0
    """The weight of a covariate that the model lacks."""
    effect: tuple[float, float] = (-0.8, 0.7)
    """The intercept and slope of the treated arm's linear predictor on the control arm's."""
    follow_up: FollowUp | None = None
    """None for a binary outcome."""


SMALL, LARGE = {"n": 600, "columns": 20}, {"n": 4250, "columns": 8}
SETTINGS = {
    "right": [
        Setting("600 x 20", **SMALL),
        Setting("600 x 20, 2:1", **SMALL, share=2 / 3),
        Setting("600 x 20, weak", **SMALL, spread=0.55, effect=(-1.1, 0.5)),
        Setting("4,250 x 8", **LARGE),
    ],
    "wrong": [
        Setting("non-linear, 600 x 20", **SMALL, bend=0.6),
        Setting("non-linear, 4,250 x 8", **LARGE, bend=0.6),
        Setting("omitted, 600 x 20", **SMALL, hidden=1.0),
        Setting("rare, 1,500 x 8", 1500, 8, mean=-3.8, effect=(-1.3, 0.7)),
        Setting("rare, 4,250 x 8", **LARGE, mean=-4.4, effect=(-1.5, 0.7)),
    ],
    "small": [Setting("400 x 8", 400, 8)],
    "sparse": [
        Setting("1 treated event, 300 x 4", 300, 4, effect=(-3.7, 1.0)),
        Setting("4 treated events, 300 x 4", 300, 4, effect=(-2.3, 1.0)),
    ],
}
NO_BENEFIT, CONSTANT_RATIO = (0.0, 1.0), (-0.5, 1.0)
POPULATION, LARGE_TRIAL, RESAMPLES = 8192, 1_000_000, 39
# These percentiles avoid the quartiles, at which the benefit of `stratified` jumps.
PERCENTILES = (5, 20, 40, 60, 80, 95)
OTHER_METHODS = ("rcs4", "rcs5", "adaptive", "stratified")
MEASURES = ("risk_difference", "risk_ratio", "odds_ratio")
# Integrals over time take Gauss and Legendre's rule in its root, since hazards can peak near 0.
NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
TIMES, SPANS = ((NODES + 1) / 2) ** 2, WEIGHTS * (NODES + 1) / 2


def with_follow_up(settings, followed):
    """Each setting under each kind of follow-up."""
    return [
        setting._replace(follow_up=each, name=f"{setting.name}; {each.name}") if each else setting
        for setting in settings
        for each in followed
    ]


class Population:
    """A population with half its covariates normal and half binary, some of them useless."""

    def __init__(self, setting):
        columns, share, (g0, g1) = setting.columns, setting.share, setting.effect
        self.share, self.draw = share, np.random.default_rng([columns, round(100 * share)])
        shape = (POPULATION, columns // 2)
        self.x = np.hstack([self.draw.normal(size=shape), self.draw.random(shape) < 0.2])
        predictor = self.x @ np.tile(np.linspace(1, -0.3, columns // 2).clip(0), 2)
        first, second = self.x.T[:2]
        predictor += setting.bend * predictor.std() * (first**2 + first * second) / 2
        predictor += setting.hidden * predictor.std() * self.draw.normal(size=POPULATION)
        u = setting.mean + setting.spread * (predictor - predictor.mean()) / predictor.std()
        self.follow_up = setting.follow_up
        self.link = CLOGLOG if self.follow_up else LOGIT
        self.risks = {
            "y": self.link.risk(np.array([u, g0 + g1 * u])),
            "harm": np.array([LOGIT.risk(-3 + u / 2 + 0.6 * arm) for arm in (0, 1)]),
        }
        self.shares = np.array([[1 - share], [share]])
        self.patients = pl.DataFrame(self.x)
        y, z = 1.0 * self.draw.integers(2, size=(2, POPULATION))
        outcome = {"y": y}
        if self.follow_up:
            # A risk of exactly 1 would have an infinite hazard.
            self.risks["y"] = self.risks["y"].clip(max=1 - 1e-12)
            self.draw = np.random.default_rng([columns, setting.n, *self.follow_up.seed])
            outcome = self.outcome(slice(None), z)
            self.free, self.ending, self.lost = self.curves()
        names = tuple(self.patients.columns)
        self.template = SimulatedTrial(x=self.x, z=z, names=names, **outcome).loaded()

    def outcome(self, rows, z):
        """The fields of a trial that hold the outcomes of these patients."""
        risk = np.where(z, *self.risks["y"][::-1, rows])
        if self.follow_up:
            return self.follow_up.draw(self.draw, risk, z)
        return {"y": 1.0 * (self.draw.random(len(z)) < risk)}

    def trial(self, n, *, described=False):
        """Draw a trial. To save time it reads no table, and has a baseline table only if asked."""
        rows, z = self.draw.integers(POPULATION, size=n), self.draw.random(n) < self.share
        outcome = self.outcome(rows, z)
        harm = 1.0 * (self.draw.random(n) < self.risks["harm"][1 * z, rows])
        return replace(
            self.template,
            x=np.asfortranarray(self.x[rows]),
            z=1.0 * z,
            adverse_events={"harm": harm},
            baseline=self.patients[rows] if described else pl.DataFrame(),
            **outcome,
        )

    def curves(self):
        """By arm, time and patient: the chance of no event yet, and that of a seen one about then.

        Last, by arm and patient, comes the time that the event takes away before the horizon.
        """
        shape = np.array([1, self.follow_up.time_shape])[:, None, None]
        times, hazard = TIMES[:, None], -np.log1p(-self.risks["y"])[:, None]
        free = np.exp(-hazard * times**shape)
        seen = (SPANS * (1 - self.follow_up.censoring * TIMES))[:, None]
        return free, seen * free * hazard * shape * times ** (shape - 1), 1 - SPANS @ free

    def effects(self, outcome, members):
        """The true value of each effect in the tables, among these `members` of the population."""
        share = np.zeros(POPULATION)
        share[members] = 1
        share /= share.sum()
        control, treated = self.risks[outcome] @ share
        ratio = treated / control
        odds_ratio = ratio * (1 - control) / (1 - treated)
        effects = dict(zip(MEASURES, (control - treated, ratio, odds_ratio), strict=True))
        if outcome == "harm" or not self.follow_up:
            return effects
        # A Cox regression on the arm alone has one baseline, so the arms are its two patients.
        free, ending = ((self.shares * (each @ share)).T[None] for each in (self.free, self.ending))
        effects["hazard_ratio"] = np.exp(cox_limit(np.arange(2.0), free, ending))
        effects["time_gained"] = (self.lost[0] - self.lost[1]) @ share
        if competing := self.follow_up.competing:
            effects["competing_risk_difference"] = competing * (treated - control)
            effects["either_risk_difference"] = (1 - competing) * (control - treated)
        return effects

    def performance(self, u):
        """The c-statistic and the calibration slope of a risk model in the whole population."""
        shares, risks = self.shares, self.risks["y"]
        events = (shares * risks).sum(axis=0)[np.argsort(u)]
        below = np.cumsum(1 - events) - (1 - events) / 2
        c = events @ below / events.sum() / (1 - events).sum()
        if self.follow_up:
            slope = cox_limit(u - u.mean(), self.free, shares[:, None] * self.ending)
            return {"c_statistic": c, "calibration_slope": slope}
        design = np.array([np.repeat([1, 0], len(u)), np.repeat([0, 1], len(u)), np.tile(u, 2)])
        weights, coef = np.repeat(shares, len(u)), np.array([-0.4, -0.6, 0.7])
        coef[:2] = LOGIT.linear_predictor(risks.mean(axis=1)) - coef[2] * u.mean()
        for _ in range(6):
            p = 1 / (1 + np.exp(-coef @ design))
            information = (design * (weights * p * (1 - p))) @ design.T
            coef += np.linalg.solve(information, design @ (weights * (risks.ravel() - p)))
        return {"c_statistic": c, "calibration_slope": coef[2]}


def cox_limit(x, free, ending):
    """The Cox coefficient of `x` in an endless trial, from chances by baseline, time and patient.

    Censoring thins every risk set evenly, and a competing event takes no one out of it.
    """
    events, observed, slope = ending.sum(axis=2), (ending @ x).sum(), 0.0
    for _ in range(30):
        weights = np.exp(slope * x)
        total, first, second = (free @ (weights * x**power) for power in range(3))
        mean = first / total
        step = (observed - (events * mean).sum()) / (events * (second / total - mean**2)).sum()
        slope += np.clip(step, -1, 1)
        if abs(step) < 1e-3:
            break
    return slope


def table_checks(population, analysis):
    """(interval, member, lower, target, upper), for the targets that the population gives."""
    coef = analysis.coefficients["estimate"].fill_null(0).to_numpy()
    u = coef[0] + population.x @ coef[1:-1]
    strata = np.searchsorted(np.quantile(u, [0.25, 0.5, 0.75]), u) + 1
    rows = [("Overall", "y", row) for row in analysis.overall.rows(named=True)]
    rows += [("Strata", "y", row) for row in analysis.strata.rows(named=True)]
    rows += [("Adverse event", "harm", row) for row in analysis.adverse_events.rows(named=True)]
    differences = {}
    for table, outcome, row in rows:
        stratum = row.get("stratum")
        targets = population.effects(outcome, strata == stratum if stratum else slice(None))
        differences[table, stratum] = targets["risk_difference"]
        for name, target in targets.items():
            lower, upper = row.get(f"{name}_lower"), row.get(f"{name}_upper")
            yield f"{table}: {name}", stratum, lower, target, upper
    top, bottom = (differences["Strata", end] for end in (strata.max(), 1))
    targets = {"top_less_bottom": top - bottom, **population.performance(u)}
    targets["calibration_slope"] /= analysis.shrinkage or 1
    for name, target in targets.items():
        row = analysis.measure(name)
        yield name, None, row["lower"], target, row["upper"]


def limit_checks(analysis, limit, patients):
    """Rows like those of `table_checks`, for the targets that a very large trial gives."""
    if target := limit["adjusted"].get("adjusted_hazard_ratio"):
        lower, upper = analysis.overall.select("^adjusted_hazard_ratio_.*$").row(0)
        yield "Overall: adjusted hazard ratio", None, lower, target, upper
    for row in analysis.modifiers.rows(named=True):
        target = np.exp(limit["terms"][row["method"]][f"treatment:{row['term']}"])
        yield "Modifiers: ratio", row["term"], row["lower"], target, row["upper"]
    for row in analysis.coefficients.drop_nulls().rows(named=True):
        target = limit["coefficients"][row["term"]]
        yield "Risk model: coefficients", row["term"], row["lower"], target, row["upper"]
    for (label,), curve in analysis.curves.group_by("method", maintain_order=True):
        grid, lower, upper = curve.select("baseline_risk", "lower", "upper").to_numpy().T
        for risk, target in zip(limit["risks"], limit[label], strict=True):
            if grid[0] <= risk <= grid[-1]:
                low, high = np.interp(risk, grid, lower), np.interp(risk, grid, upper)
                yield f"Band: {label}", risk, low, target, high
    for label, model in analysis.models.items():
        model = model.with_cautions([])
        # With these as its trial, `predict` uses the stored resamples and encodes no patient again.
        model.trial = patients
        predicted = model.predict(threads=1)
        if "benefit_lower" not in predicted:
            continue
        limits = predicted["benefit_lower"], limit["benefit"][label], predicted["benefit_upper"]
        for patient, each in enumerate(zip(*limits, strict=True)):
            yield f"A patient's benefit: {label}", patient, *each


def large_trial_limit(population, patients, settings):
    trial, methods = population.trial(LARGE_TRIAL), {each.label: each for each in settings.methods}
    if population.follow_up and not isinstance(settings.primary, htekit.methods.RiskBased):
        # A penalised model has the logit link, so its own limit would not be the true benefit.
        methods[settings.primary.label] = settings.interval_method
    models = {label: htekit.fit(trial, method, threads=1) for label, method in methods.items()}
    linear = htekit.fit(trial, "linear", threads=1)
    risks = np.percentile(linear.predict()["baseline_risk"], PERCENTILES)
    limit = {
        label: model.curve(risks)["benefit"]
        for label, model in models.items()
        if "curve" in model.predictor
    }
    coefficients = linear.coefficients.filter(stage="risk").select("term", "estimate")
    benefit = {label: model.predict(patients)["benefit"] for label, model in models.items()}
    return limit | {
        "risks": risks,
        "coefficients": dict(coefficients.rows()),
        "terms": {label: dict(m.coefficients[:, 1:3].rows()) for label, m in models.items()},
        "adjusted": outcome_of(trial).adjusted_effect(trial.x, settings.critical),
        "benefit": benefit,
    }


def coverage(setting, options):
    """The lowest coverage of each kind of interval."""
    population = Population(setting)
    # The table of a modifier's levels needs the covariates as they were before coding.
    draw = partial(population.trial, setting.n, described="prespecified" in options.method)
    analyze = partial(
        htekit.analyze,
        method=options.method,
        compare=OTHER_METHODS if options.all else (),
        bootstrap=RESAMPLES,
        repeats=0,
        threads=1,
    )
    settings = analyze(draw()).settings
    limit = large_trial_limit(population, population.patients.head(20), settings)
    arrays = {k: v for k, v in vars(population.template).items() if isinstance(v, np.ndarray)}
    first = {name: np.asfortranarray(values[:20]) for name, values in arrays.items()}
    patients = replace(population.template, **first)
    covered = defaultdict(lambda: defaultdict(list))
    for seed in range(options.trials):
        analysis = analyze(draw(), seed=seed)
        checks = [*table_checks(population, analysis), *limit_checks(analysis, limit, patients)]
        for interval, member, lower, target, upper in checks:
            is_withheld = lower is None or np.isnan(lower)
            covered[interval][member].append(np.nan if is_withheld else lower <= target <= upper)
    for interval, members in covered.items():
        # An interval that few trials have enough events for is given in their least typical ones.
        shares = [np.nanmean(each) for each in members.values() if np.isnan(each).mean() <= 0.5]
        name = interval.replace("_", " ").replace("(shrink=true)", "")
        if not shares:
            yield name, "withheld"
        else:
            yield name, f"{min(shares):.1%}{'' if min(shares) >= 0.92 else ' (missed)'}"


def false_claims(setting, options):
    """How often the summary asserts what is not so."""
    useless, constant = (
        Population(setting._replace(effect=effect)) for effect in (NO_BENEFIT, CONSTANT_RATIO)
    )
    claims, ratio = defaultdict(list), constant.link.ratio
    sentences = {
        "a benefit": "Overall, treatment lowered",
        "any heterogeneity": (RELATIVE_CLAIM, ABSOLUTE_CLAIM),
    }
    if setting.follow_up and setting.follow_up.competing:
        sentences["an effect on the competing event"] = "The competing event was"
    for _ in range(options.trials):
        trial = replace(useless.trial(setting.n), adverse_events={})
        findings = htekit.analyze(trial, bootstrap=0, repeats=0, threads=1).findings
        for claim, starts in sentences.items():
            claims[f"No benefit: claims {claim}"].append(
                any(f.startswith(starts) for f in findings)
            )
        # The summary claims a trend exactly where `trend_p` is below 0.05.
        model = htekit.fit(constant.trial(setting.n), threads=1)
        claims[f"Constant {ratio}: claims a trend"].append(model.trend_p < 0.05)
        claims[f"Constant {ratio}: `interaction_p` < 0.05"].append(model.interaction_p < 0.05)
    for name, made in claims.items():
        is_missed = "claims" in name and np.mean(made) > 0.07
        yield name, f"{np.mean(made):.1%}{' (missed)' if is_missed else ''}"


def run(setting, options):
    """A column of the table, and the processor time that it took."""
    start = time.process_time()
    column = dict(coverage(setting, options))
    if options.method == htekit.methods.DEFAULT and not options.all and options.truths != "sparse":
        column |= false_claims(setting, options)
    return column, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=" ".join(__doc__.splitlines()[:2]))
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--truths", choices=SETTINGS, default="right")
    parser.add_argument("--method", default=htekit.methods.DEFAULT)
    parser.add_argument("--all", action="store_true", help="compare every risk-based method")
    parser.add_argument("--only", default="", help="the settings whose name matches this pattern")
    parser.add_argument("--processes", type=int, help="by default one for each core")
    follow_up.add_options(parser)
    options = parser.parse_args()
    named = [each for each in SETTINGS[options.truths] if re.search(options.only, each.name)]
    settings = with_follow_up(named, follow_up.chosen(options))
    os.environ["POLARS_MAX_THREADS"] = "1"
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        columns, times = zip(*pool.map(partial(run, options=options), settings), strict=True)
    heads = [setting.name for setting in settings]
    print(f"| 95% interval | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for name in dict.fromkeys(name for column in columns[::-1] for name in column):
        print(f"| {name} | {' | '.join(column.get(name, '') for column in columns)} |")
    print(f"\n{options.trials:,} trials a setting; {sum(times):.0f} s of processor time.")


if __name__ == "__main__":
    main()
