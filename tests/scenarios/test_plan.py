import numpy as np
import polars as pl
import pytest

import htekit
from htekit import InputError

NUMBERS = {"n": 1063, "event_rate": 0.2, "auc": 0.75, "odds_ratio": 0.8}
QUICK = ["--replications", 10, "--shape", "constant", "--methods", "constant"]


@pytest.fixture(scope="module")
def plan():
    return htekit.plan(
        **NUMBERS,
        shape=["constant", "quadratic-strong"],
        sizes=[4250],
        methods=["constant", "linear", "rcs5"],
        replications=100,
    )


def test_errors_are_the_papers_and_favour_the_linear_method(plan):
    rmse = plan.errors.filter(pl.col("method") != "rcs5", n=4250)["rmse"]
    # The paper's medians for constant and linear under each truth; means lie a little higher.
    np.testing.assert_allclose(rmse, [0.009, 0.014, 0.057, 0.020], atol=0.004)
    assert plan.best == "linear"


def test_tables_summarise_the_sweep_of_the_plans_scenarios(plan):
    small = plan.scenarios.filter(n=1063)
    results = htekit.simulate(small, replications=100, methods=["linear", "linear(shrink=true)"])
    rmse = results.filter(method="linear")["rmse"].to_numpy().reshape(2, 100)
    p = results["trend_p"].drop_nulls().to_numpy().reshape(2, 100)
    errors = plan.errors.filter(n=1063, method="linear")
    np.testing.assert_allclose(errors["rmse"], rmse.mean(axis=1))
    np.testing.assert_allclose(errors["se"], rmse.std(axis=1, ddof=1) / 10)
    worst = plan.worst_case.filter(n=1063, method="linear")["rmse"].item()
    assert worst == pytest.approx(rmse.mean(axis=1).max())
    np.testing.assert_allclose(plan.power.filter(n=1063)["power"], (p < 0.05).mean(axis=1))


def test_power_is_the_tests_level_without_heterogeneity_and_grows_with_size(plan):
    assert plan.power.filter(truth="constant")["power"].mean() == pytest.approx(0.05, abs=0.045)
    small, large = plan.power.filter(truth="quadratic-strong")["power"]
    assert small + 0.3 < large


def test_a_large_trial_is_only_doubled_and_sure_power_keeps_an_error():
    plan = htekit.plan(
        **NUMBERS | {"n": 12_001}, shape="quadratic-strong", methods="linear", replications=10
    )
    assert plan.power.select("n", "power").rows() == [(12_001, 1), (24_002, 1)]
    np.testing.assert_allclose(plan.power["se"], np.sqrt(12 / 14 * 2 / 14 / 14))


def test_a_plan_fits_a_terminal_and_shows_in_a_notebook(plan):
    assert "least worst case is linear" in str(plan)
    assert max(map(len, str(plan).splitlines())) <= 88
    assert plan._repr_html_().count("<table>") == 4


def test_harms_are_truths_and_power_needs_no_linear_method():
    plan = htekit.plan(
        **NUMBERS, shape="constant", harm=[0, 0.02], sizes=[], methods=["constant"], replications=10
    )
    assert plan.errors.select("truth", "method").rows() == [
        ("constant", "constant"),
        ("constant, harm 0.02", "constant"),
    ]
    assert len(plan.power) == 2
    without, harmed = plan.truths["benefit"].to_numpy().reshape(2, 3)
    np.testing.assert_allclose(without - harmed, 0.02)


def test_a_small_trial_can_be_too_small_to_individualise():
    weak = {"n": 400, "event_rate": 0.12, "auc": 0.65}
    plan = htekit.plan(**NUMBERS | weak, sizes=[8000], replications=40)
    assert {"overall", "linear(shrink=true)", "averaged"} < {*plan.errors["method"]}
    worst = dict(plan.worst_case.filter(n=400).select("method", "rmse").rows())
    assert worst["overall"] < worst["linear"]
    said = " ".join(str(plan).split())
    assert "too small to individualise" in said
    assert "clearly less with 8,000 patients" in said
    assert plan.too_small == (min(worst, key=worst.get) == "overall")


def test_worst_cases_under_one_truth_are_compared_in_pairs():
    methods = ["constant", "linear", "rcs3"]
    plan = htekit.plan(**NUMBERS, shape="constant", sizes=[], methods=methods, replications=15)
    results = htekit.simulate(plan.scenarios, methods=methods, replications=15)
    paired = htekit.compare(results)["verdict"].to_list()
    assert paired == ["worse", "worse"]
    assert plan.worst_case["verdict"].to_list() == ["least", None, None]
    # Unpaired errors would have called it close.
    (least, second, _), se = plan.worst_case["rmse"], plan.worst_case["se"]
    assert second - least < 2 * np.hypot(se[0], se[1])
    assert not plan.too_small and "individualise" not in str(plan)


@pytest.mark.filterwarnings("ignore:The method .* failed in every replication")
def test_no_method_is_recommended_where_most_trials_have_no_events():
    plan = htekit.plan(**NUMBERS | {"n": 20, "event_rate": 0.002}, sizes=[], replications=10)
    assert plan.best is None
    assert "No method can be fitted" in str(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"auc": None, "odds_ratio": None}, "these too: auc, odds_ratio"),
        ({"auc": [0.7, 0.8]}, "one number"),
        ({"event_rate": 12}, "event_rate is 12"),
        ({"sizes": [0]}, "a size is 0"),
        ({"methods": []}, "methods is empty"),
        ({"methods": ["liner"]}, "Did you mean 'linear'"),
        ({"trial": "trial.csv"}, "load_trial"),
    ],
)
def test_a_wrong_plan_is_named(options, message):
    with pytest.raises(InputError, match=message):
        htekit.plan(**NUMBERS | options)


def test_the_command_plans_from_numbers(command):
    numbers = ["--n", 300, "--event-rate", 0.12, "--auc", 0.72, "--odds-ratio", 0.75]
    code, out, _ = command("plan", *numbers, "--harm", 0, -0.01, *QUICK)
    assert code == 0
    assert "n = 1,200" in out and "constant, harm -0.01" in out


def test_a_plan_from_a_file_begins_with_its_intake_and_keeps_its_text_as_text(command, tmp_path):
    data = htekit.simulate_trial(htekit.scenarios.grid(n=500)).rename({"y": "<b>dead"})
    data.write_csv(path := tmp_path / "trial.csv")
    roles = ["--outcome", "<b>dead", "--treatment", "z", "--covariates", "x1", "x2", "x5"]
    code, out, _ = command("plan", path, *roles, "--odds-ratio", 0.7, *QUICK)
    said = " ".join(out.split())
    assert code == 0
    assert "Assumed: 500 patients" in said
    assert "3 covariates, resampled from the trial; an odds ratio of 0.7." in said

    trial = htekit.load_trial(path, outcome="<b>dead", treatment="z", covariates=["x1", "x2", "x5"])
    assert said.startswith(trial.intake.lines()[0])
    page = htekit.plan(trial, shape="constant", sizes=[], replications=10)._repr_html_()
    assert "&lt;b&gt;dead" in page and "<b>" not in page

    assert command("plan", path)[0] == command("plan", *roles)[0] == 2
