"""Results of several runs in one frame."""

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
