"""A call in a forked child works, or fails at once."""

import multiprocessing
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import htekit
from htekit import InputError, scenarios, simulation

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and the names of threads"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
# Seconds after which a wait counts as a hang.
PATIENCE = 120
ROLES = {"outcome": "death", "treatment": "arm", "control": "placebo", "covariates": ["age", "sex"]}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """What a parent has made before it forks, by name."""
    folder = tmp_path_factory.mktemp("fork")
    frame = htekit.example_trial()
    trial = htekit.load_trial(frame, **ROLES)
    model, grid = htekit.fit(trial, "linear"), scenarios.grid(n=[300, 400])
    model.save(folder / "model.json")
    (folder / "study.toml").write_text("n = 300", encoding="utf-8")
    benefit = model.predict()["benefit"].to_numpy()
    observed = {"outcome": trial.y, "treatment": trial.z}
    analysis = htekit.analyze(trial, bootstrap=100, repeats=0)
    evaluation = htekit.evaluate(benefit, **observed, resamples=100)
    results = htekit.simulate(grid, replications=2, out=folder / "run", report=False)
    run = simulation.open_run(folder / "run")
    plan = htekit.plan(
        n=300,
        event_rate=0.2,
        auc=0.7,
        odds_ratio=0.8,
        replications=10,
        methods=["linear", "constant"],
    )
    times = np.arange(1.0, trial.n + 1)
    numbers = pl.DataFrame(trial.x)
    return {name: getattr(htekit, name) for name in htekit.__all__} | globals() | locals()


WORK = [
    "analysis.model.predict()",
    "htekit.fit(trial).predict()",
    "htekit.fit(trial, 'lasso').save(folder / 'lasso.json')",
    "htekit.load_model(folder / 'model.json').curve([0.1, 0.2])",
    "glm.logistic(trial.x, trial.y).predict(trial.x)",
    "glm.elastic_net_cv(trial.x, trial.y).lambda_min",
    "glm.cox(trial.x, times, trial.y).coef",
    "metrics.c_for_benefit(benefit, **observed)",
    "metrics.ici_for_benefit(pl.Series(benefit), **observed)",
    "metrics.benefit_by_quarter(benefit, **observed)",
    "metrics.score_metrics(benefit, **observed)",
    "metrics.match(benefit, **observed)",
    "metrics.slices(benefit, outcome=trial.y, count=4)",
    "glm.logistic(trial.x, trial.y).coefficients",
]
NEED_POLARS = [
    "htekit.example_trial()",
    "htekit.load_trial(frame, **ROLES)",
    "model.predict(frame)",
    "htekit.analyze(trial)",
    "analysis.write(folder / 'analysis')",
    "analysis.summary",
    "analysis.methods_paragraph",
    "analysis.charts",
    "repr(analysis)",
    "analysis._repr_html_()",
    "htekit.evaluate(benefit, **observed)",
    "evaluation.write(folder / 'evaluation')",
    "evaluation.charts",
    "evaluation.findings",
    "evaluation.cautions",
    "repr(evaluation)",
    "crosscheck.refit(model)",
    "crosscheck.replay(grid.head(1))",
    "crosscheck.installation()",
    "glm.logistic(numbers, trial.y)",
    "scenarios.grid(n=[300, 400])",
    "scenarios.rekkas2023()",
    "scenarios.vanklaveren2019()",
    "scenarios.read_study(folder / 'study.toml')",
    "scenarios.labels(grid)",
    "scenarios.truth(grid)",
    "htekit.simulate(grid)",
    "htekit.simulate_trial(grid)",
    "htekit.summarize(results)",
    "htekit.compare(results)",
    "htekit.load_results(folder / 'run')",
    "run.load()",
    "list(run.summaries())",
    "run.truth",
    "run.write_report()",
    "report.box_plots(results, grid)",
    "report.true_benefit(grid)",
    "htekit.plan(trial)",
    "htekit.plan(n=300, event_rate=0.2, auc=0.7, odds_ratio=0.8)",
    "plan.best",
    "str(plan)",
]


def in_a_child(call, names):
    def attempt():
        try:
            eval(call, names)
        except InputError as error:
            sys.exit(2 if "spawn" in str(error) else 3)

    child = multiprocessing.get_context("fork").Process(target=attempt)
    child.start()
    child.join(PATIENCE)
    child.kill()
    return {0: "works", 2: "is refused", None: "hangs"}.get(child.exitcode, "breaks")


@pytest.mark.parametrize("call", WORK)
def test_what_needs_no_threads_of_polars_works(made, call):
    assert in_a_child(call, made) == "works"


@pytest.mark.parametrize("call", NEED_POLARS)
def test_nothing_else_hangs(made, call):
    assert in_a_child(call, made) in ("works", "is refused")


IN_A_POOL = f"""
import multiprocessing
import polars as pl
{{}}

def job(_):
    import htekit
    trial = htekit.load_trial(htekit.example_trial(n=800), **{ROLES!r})
    htekit.analyze(trial, bootstrap=0, repeats=0)

with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(job, [0])
"""


@pytest.mark.parametrize(
    ("before", "is_refused"),
    [
        ("import htekit", False),
        ("import htekit; htekit.example_trial()", True),
        ("pl.DataFrame([range(99_999)]).sort(pl.all())", True),
    ],
)
def test_a_pool_is_refused_only_if_its_parent_may_have_used_polars(before, is_refused):
    script = IN_A_POOL.replace("{}", before, 1)
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=PATIENCE
    )
    assert (ended.returncode != 0, "spawn" in ended.stderr) == (is_refused, is_refused)
