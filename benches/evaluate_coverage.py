"""How often each interval of `htekit.evaluate` holds the truth, as Markdown tables.

Usage: python benches/evaluate_coverage.py [TABLE ...] [--trials N] [--patients N]

external: The predictions are noisy and exaggerated. The truth is each figure in a population of two
million, worked out from true risks. The core is called directly, to save time.

folds: Each trial is cross-fitted in five folds, by a logistic model or a small random forest for
each arm. The truth is the mean, over the five fitted models, of each figure in the population. The
last rows give how often the summary claims that benefit exists or varies.

censored-external, censored-folds: The same for a time to event, with 600 patients, at 0, 30 and 60%
censoring and with or without competing events. Each has one table with benefit and one with none.
The logistic models of the folds are fitted before censoring, so that the columns can share them.

Every other trial is given its predicted risks. A curve's row gives its worst point among those with
an interval in at least half of the trials. Each evaluation takes the fewest resamples allowed.
"""

import harness  # noqa: F401, I001

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor

import htekit
from follow_up import FollowUp
from htekit import _core
from htekit.outcome import read_outcome
from htekit.outcome import Outcome

DESIGNS = [(600, 1 / 2), (600, 2 / 3), (4250, 1 / 2), (4250, 2 / 3)]
THRESHOLDS = [0.0, 0.02, 0.04, 0.06, 0.08, 0.12, 0.16]
SETTINGS = {"critical": 1.959964, "thresholds": THRESHOLDS, "resamples": 100}
# A truth is the mean benefit, and how far a patient's can lie from it.
TRUTHS = {"no benefit": (0.0, 0.0), "constant": (0.08, 0.0), "varying": (0.08, 0.15)}
POPULATION, COVARIATES, FOLDS = 6000, 8, 5
FOLLOW_UPS = [FollowUp(lost, competing) for competing in (0, 0.25) for lost in (0, 0.3, 0.6)]


def native(benefit, y, z, risks):
    return _core.evaluation.Predictions(benefit, _core.models.Outcome.binary(y), z, risks, None)


def true_scores(benefit, true):
    """The figures that rest on scores, by their plain definitions, from the `true` benefit."""
    _, tie, sizes = np.unique(-benefit, return_inverse=True, return_counts=True)
    b, shared = np.sort(benefit)[::-1], np.repeat(np.bincount(tie, true) / sizes, sizes)
    q = np.arange(1, len(b) + 1) / len(b)
    toc = np.cumsum(shared) / (q * len(b)) - true.mean()
    observed, expected = (v.reshape(4, -1).mean(axis=1)[::-1] for v in (shared, b))
    eqd = observed[3] - observed[0]
    values = {
        "eqd": eqd,
        "overfit": (expected[3] - expected[0] - eqd) / 2,
        "autoc": toc.mean(),
        "qini": (q * toc).mean(),
        "calibration_mean": (true - benefit).mean(),
        "loss": ((true - benefit) ** 2).mean() - true.var(),
        "covariance": ((b - b.mean()) * shared).mean(),
        "variance": b.var(),
    }
    values = {(name, None): value for name, value in values.items()}
    values |= {("quarters", k): value for k, value in enumerate(observed)}
    values |= {("toc", k / 50): toc[k * len(b) // 50 - 1] for k in range(1, 51)}
    for t in THRESHOLDS:
        model, everyone = ((true - t) * (benefit > t)).mean(), true.mean() - t
        values |= {("model", t): model, ("treat_all", t): everyone, ("gain", t): model - everyone}
    return values


def true_values(predicted, true, share):
    """Every figure of a model that has `predicted` both risks of a population."""
    benefit = predicted[0] - predicted[1]
    # Neighbours in rank stand for a matched pair: one under control and the next under treatment.
    order = np.argsort(benefit, kind="stable")
    pairs, arms = (true[0][order], np.roll(true[1][order], 1)), np.arange(len(order)) % 2.0
    c_for_benefit, _ = native(benefit[order], arms, arms, pairs).estimate("model_based_c")
    weights = np.repeat([1 - share, share], len(benefit))
    _, tie = np.unique(np.concatenate(predicted), return_inverse=True)
    risk = np.concatenate(true)
    events, others = (np.bincount(tie, weights * p) for p in (risk, 1 - risk))
    c = events @ (np.cumsum(others) - others / 2) / events.sum() / others.sum()
    concordances = {("c_for_benefit", None): c_for_benefit, ("c_statistic", None): c}
    return true_scores(benefit, true[0] - true[1]) | concordances


def mean_over(models):
    """The mean of each figure. The slope weighs each model by the variance of its predictions."""
    mean = {key: np.mean([values[key] for values in models]) for key in models[0]}
    variance = mean["variance", None] or np.nan
    return mean | {("calibration_slope", None): mean["covariance", None] / variance}


class Tally:
    """Whether each interval held its target, and whether each claim was made, trial by trial."""

    def __init__(self, trials):
        self.trials, self.hits = trials, defaultdict(list)

    def add(self, intervals, true):
        for key, lower, upper in intervals:
            if lower is not None and key in true:
                self.hits[key].append(lower <= true[key] <= upper)

    def worst(self):
        shares = {}
        for (name, _), each in self.hits.items():
            if len(each) >= self.trials // (4 if name == "c_statistic" else 2):
                shares[name] = min(shares.get(name, 1), np.mean(each))
        return shares


def print_table(columns):
    print(f"| interval | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = (f"{column[name]:.1%}" if name in column else "" for column in columns.values())
        print(f"| {name if ' ' in name else f'`{name}`'} | {' | '.join(cells)} |", flush=True)
    print()


class Case(NamedTuple):
    """One trial before any censoring, and what its intervals should hold."""

    predicted: Sequence[np.ndarray]
    y: np.ndarray
    z: np.ndarray
    risk: np.ndarray
    """Each patient's true risk in their own arm."""
    fold: np.ndarray | None
    target: dict


def external_patients(rng, n, share, effect):
    u = rng.normal(-1.6, 1, n)
    noisy = u + rng.normal(0, 0.5, n)
    true, predicted = (expit(u), expit(u - effect)), (expit(noisy), expit(noisy - 0.5))
    z = (rng.random(n) < share) * 1.0
    risk = np.where(z, true[1], true[0])
    return true, predicted, (rng.random(n) < risk) * 1.0, z, risk


def external_cases(n, share, trials, effect=0.4):
    true, predicted, *_ = external_patients(np.random.default_rng(0), 2_000_000, share, effect)
    target = mean_over([true_values(predicted, true, share)])
    rng = np.random.default_rng([n, round(100 * share)])
    for _ in range(trials):
        yield Case(*external_patients(rng, n, share, effect)[1:], None, target)


def core_intervals(found):
    rows = [((row["metric"], None), row) for row in found["metrics"]]
    rows += [(("quarters", k), each["observed"]) for k, each in enumerate(found["quarters"])]
    rows += [(("toc", share), value) for share, value in found["toc"]]
    for each in found["decisions"]:
        rows += [((name, each["threshold"]), each[name]) for name in ("model", "treat_all", "gain")]
    return [(key, value["lower"], value["upper"]) for key, value in rows]


def through_core(case, outcome, trial):
    """The intervals of `evaluate`, without the time that its checks and its frames take."""
    benefit, risks = case.predicted[0] - case.predicted[1], case.predicted if trial % 2 else None
    checked = _core.evaluation.Predictions(benefit, outcome.native(), case.z, risks, case.fold)
    return core_intervals(checked.evaluate(SETTINGS | {"seed": trial}, 1))


def external(n, share, trials):
    tally = Tally(trials)
    for trial, case in enumerate(external_cases(n, share, trials)):
        tally.add(through_core(case, Outcome(case.y), trial), case.target)
    return tally.worst()


def population(truth):
    """Covariates, and the true risks under control and under treatment."""
    x = np.random.default_rng(0).normal(size=(POPULATION, COVARIATES))
    control = 0.24 + 0.45 * expit(x[:, :4] @ [1.2, 1.0, -0.8, 0.5] - 1)
    mean, spread = TRUTHS[truth]
    return x, np.array([control, control - mean - spread * np.tanh(x[:, 0])])


def draw(rng, true, n):
    """A trial's rows in the population, its outcomes and its arms."""
    rows, z = rng.integers(POPULATION, size=n), rng.integers(2, size=n)
    return rows, 1 * (rng.random(n) < true[z, rows]), z


def logistic(x, y, everyone):
    coef = htekit.glm.logistic(x, y, threads=1).coef
    return expit(coef[0] + everyone @ coef[1:])


def forest(x, y, everyone):
    trees = RandomForestRegressor(10, min_samples_leaf=20, max_features=3, random_state=y.sum())
    return trees.fit(x, y).predict(everyone)


def decision_intervals(table, columns):
    """The intervals of a decision curve, whose `columns` hold model, treat_all and gain."""
    return [
        ((name, row["threshold"]), row[f"{column}_lower"], row[f"{column}_upper"])
        for row in table.to_dicts()
        for name, column in zip(("model", "treat_all", "gain"), columns, strict=True)
    ]


def frame_intervals(result):
    for name, _, lower, upper, _ in result.metrics.rows():
        yield (name, None), lower, upper
    for k, (*_, lower, upper) in enumerate(result.quarters.rows()):
        yield ("quarters", k), lower, upper
    for share, _, lower, upper in result.toc.rows():
        yield ("toc", share), lower, upper
    yield from decision_intervals(result.net_benefit, ("model", "treat_all", "gain"))


def claims(intervals, threshold):
    """Whether the intervals on which the summary rests say that benefit exists, or that it varies.

    The threshold is the true mean benefit, so a policy can gain only where benefit varies.
    """
    sides = {key: (lower > 0) - (upper < 0) for key, lower, upper in intervals if lower is not None}
    benefits = [("model", threshold)]
    benefits += [("calibration_mean", None), ("risks", "event")] * (threshold == 0)
    exists = any(sides.get(key) == 1 for key in benefits)
    varies = bool(sides.get(("autoc", None))) or sides.get(("gain", threshold)) == 1
    return {
        "claims a benefit": exists,
        "claims that it varies": varies,
        "a claim": exists or varies,
    }


def cross_fitted_cases(learner, truth, n, trials):
    (x, true), rng = population(truth), np.random.default_rng([n, list(TRUTHS).index(truth)])
    for _ in range(trials):
        (rows, y, z), fold = draw(rng, true, n), np.arange(n) % FOLDS
        risks, models = np.empty((2, n)), []
        for held_out in (fold == k for k in range(FOLDS)):
            training = (~held_out & (z == arm) for arm in (0, 1))
            predicted = np.array([learner(x[rows[each]], y[each], x) for each in training])
            risks[:, held_out] = predicted[:, rows[held_out]]
            models.append(true_values(predicted, true, 1 / 2))
        yield Case(tuple(risks), 1.0 * y, 1.0 * z, true[z, rows], 1.0 * fold, mean_over(models))


def cross_fitted(learner, truth, n, trials):
    tally, claimed, hinted = Tally(trials), 0, 0
    for trial, case in enumerate(cross_fitted_cases(learner, truth, n, trials)):
        control, treated = case.predicted
        result = htekit.evaluate(
            control - treated,
            outcome=case.y,
            treatment=case.z,
            folds=case.fold,
            threshold=TRUTHS[truth][0],
            resamples=100,
            seed=trial,
            threads=1,
            **({"risk_control": control, "risk_treated": treated} if trial % 2 else {}),
        )
        intervals = list(frame_intervals(result))
        tally.add(intervals, case.target)
        claimed += claims(intervals, result.threshold)["a claim"]
        hinted += any("sign" in line for line in result.slips)
    return tally.worst() | {"a claim": claimed / trials, "a hint on the sign": hinted / trials}


def followed(rng, case, follow_up):
    """The trial's outcome as a time to event, in which the same patients have the event."""
    when, rival, leaving = rng.random((3, len(case.y)))
    uniform = case.risk * np.where(case.y, when, 1)
    seen = follow_up.observe(case.risk, case.z, uniform, rival, when, leaving)
    return read_outcome(seen.pop("y"), case.z, **seen)


def ending_intervals(case, outcome):
    """The intervals that only a time to event has: of each kind of event, and by quarter."""
    critical, rows = SETTINGS["critical"], []
    for name, each in outcome.endings().items():
        row = each.risk_contrast(case.z, critical)
        rows.append((("risks", name), row["risk_difference_lower"], row["risk_difference_upper"]))
    if (competing := outcome.of_competing()) is not None:
        benefit = case.predicted[0] - case.predicted[1]
        ranked = _core.evaluation.Predictions(benefit, competing.native(), case.z, None, case.fold)
        for k, each in enumerate(ranked.quarters(critical)):
            rows.append((("competing", k), each["observed"]["lower"], each["observed"]["upper"]))
    return rows


def ending_targets(target, competing):
    """A share of those who are spared the event have the competing one, which offsets benefit."""
    shares = {"event": 1, "competing": -competing, "either": 1 - competing}
    overall = {("risks", name): share * target["treat_all", 0] for name, share in shares.items()}
    return overall | {("competing", k): -competing * target["quarters", k] for k in range(4)}


def censored(cases, trials, *, is_null):
    """A column for each kind of follow-up, all of the same trials."""
    rng, tallies = np.random.default_rng(1), {each: Tally(trials) for each in FOLLOW_UPS}
    claimed = {each: Counter() for each in FOLLOW_UPS}
    for trial, case in enumerate(cases):
        for each, tally in tallies.items():
            outcome = followed(rng, case, each)
            intervals = through_core(case, outcome, trial) + ending_intervals(case, outcome)
            tally.add(intervals, case.target | ending_targets(case.target, each.competing))
            claimed[each].update(claims(intervals, 0) if is_null else {})
    return {
        each.name: tally.worst() | {claim: count / trials for claim, count in claimed[each].items()}
        for each, tally in tallies.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["external", "folds"])
    parser.add_argument("--trials", type=int, help="500 for folds, and 2,000 for the others")
    parser.add_argument("--patients", type=int, default=800, help="in a cross-fitted trial")
    options = parser.parse_args()
    if "external" in options.tables:
        print_table(
            {
                f"{n:,}, {share / (1 - share):.0f}:1": external(n, share, options.trials or 2000)
                for n, share in DESIGNS
            }
        )
    if "folds" in options.tables:
        size = options.patients, options.trials or 500
        print_table(
            {
                f"{learner.__name__}, {truth}": cross_fitted(learner, truth, *size)
                for learner in (logistic, forest)
                for truth in TRUTHS
            }
        )
    trials = options.trials or 2000
    timed = {
        ("censored-external", "varying"): external_cases(600, 1 / 2, trials),
        ("censored-external", "no benefit"): external_cases(600, 1 / 2, trials, effect=0),
        ("censored-folds", "no benefit"): cross_fitted_cases(logistic, "no benefit", 600, trials),
        ("censored-folds", "varying"): cross_fitted_cases(logistic, "varying", 600, trials),
    }
    for (table, truth), cases in timed.items():
        if table in options.tables:
            print(f"{table}, {truth}\n")
            print_table(censored(cases, trials, is_null=truth == "no benefit"))


if __name__ == "__main__":
    main()
