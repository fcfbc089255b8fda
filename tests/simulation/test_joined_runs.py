"""Results of several runs in one frame."""

import warnings

import polars as pl
import pytest

import htekit
from htekit import InputError, summarize
from htekit.scenarios import checked, grid


def run(n=300, replications=4, methods=("linear",), **options):
    return htekit.simulate(grid(n=n), replications=replications, methods=methods, **options)


def test_results_carry_their_scenario_s_key():
    keys = {scenario.id: scenario.key for scenario in checked(grid(n=[300, 400]))}
    assert dict(run([300, 400]).select("scenario", "scenario_key").rows()) == keys


@pytest.mark.parametrize("read", [summarize, htekit.report.box_plots])
def test_two_scenarios_with_one_id_are_refused(read):
    joined = pl.concat([run(300), run(400, methods=["constant"])])
    with pytest.raises(InputError, match="scenario 1 stands for different scenarios"):
        read(joined.lazy(), grid(n=300))


def test_scenarios_with_ids_of_their_own_stay_apart():
    joined = pl.concat([run(300), run(400).with_columns(pl.col("scenario") + 1)])
    assert summarize(joined).equals(summarize(run([300, 400])))


def test_a_row_that_two_runs_share_counts_once():
    whole = run(replications=6, methods=["linear", "constant"])
    assert summarize(pl.concat([run(), whole])).equals(summarize(whole))


def test_another_seed_needs_replications_of_its_own():
    first, second = run(), run(seed=1)
    with pytest.raises(InputError, match="2 different rows for scenario 1, replication 0"):
        summarize(pl.concat([first, second]))
    joined = pl.concat([first, second.with_columns(pl.col("replication") + 4)])
    assert summarize(joined)["replications"].to_list() == [8]


@pytest.mark.parametrize("read", [summarize, htekit.compare, htekit.report.line_plot])
def test_labels_of_other_scenarios_are_warned_of(read, tmp_path):
    options = {"methods": ["linear", "constant"], "out": tmp_path, "report": False}
    run([300, 400], **options)
    run([400, 300], **options)  # The folder's two ids change places.
    results = htekit.load_results(tmp_path)
    with pytest.warns(UserWarning, match="scenario 1 has other parameters") as caught:
        read(results, grid(n=[300, 400]))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        read(results, htekit.simulation.open_run(tmp_path).scenarios)
        read(results, grid(n=[400, 300]).with_columns(auc=pl.lit("high")).drop("covariates"))


def test_resampled_scenarios_are_told_apart_without_their_patients():
    world = pl.DataFrame({"age": [0, 1], "risk_control": [0.2, 0.4], "risk_treated": [0.1, 0.4]})
    scenarios = grid(resampled=world, n=100)
    results = htekit.simulate(scenarios, resampled=world, replications=2, methods="overall")
    with warnings.catch_warnings(action="error"):
        summarize(results, scenarios)
    with pytest.warns(UserWarning, match="other parameters"):
        summarize(results, grid(resampled=world.with_columns(risk_treated=0.2), n=100))
