"""What a replication computes, against the plain definitions and the published study."""

import importlib.util

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import htekit
from htekit import _core

REKKAS = htekit.scenarios.rekkas2023()


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize("scenario", [217, 399, 689])
def test_a_sampled_replication_is_the_plain_one(scenario, plain_numpy):
    row = REKKAS.filter(scenario=scenario).with_columns(population_size=40_000)
    (checked,) = htekit.scenarios.checked(row)
    simulator = _core.simulation.Simulator(checked.parameters, population="sampled", seed=3)
    drawn, contents = simulator.trial(1), simulator.population_contents()
    trial = plain_numpy.Patients(with_ones(drawn["x"]), drawn["z"], drawn["y"], None)
    population = plain_numpy.Patients(
        with_ones(simulator.population_x()),
        contents["patients"][1],
        sum(contents["events"]),
        contents["true_benefit"],
    )
    results = htekit.simulate(row, replications=2, population="sampled", seed=3)
    ours = results.filter(replication=1).select(
        "method", "rmse", "c_for_benefit", "ici_for_benefit"
    )
    expected = plain_numpy.replicate(trial, population)
    for method, *scores in ours.rows():
        assert scores == pytest.approx(expected[method], abs=1e-8)


def test_the_trials_own_quarters(plain_numpy):
    row = REKKAS.filter(scenario=397)
    (result,) = htekit.simulate(row, replications=1, methods=["linear"]).to_dicts()
    frame = htekit.simulate_trial(row, replication=0)
    x, y, z = frame.select("^x.$").to_numpy(), frame["y"].to_numpy() * 1.0, frame["z"].to_numpy()
    u = with_ones(x) @ plain_numpy.logistic(np.column_stack([with_ones(x), z]), y)[0][:-1]

    def by_quarter(ranking):
        control, treated = (plain_numpy.slices(ranking[z == a], y[z == a], 4)[1] for a in (0, 1))
        return control - treated

    seen = by_quarter(plain_numpy.risk_based_curves(u, y, z)["linear"].benefit(u))
    assert result["trial_eqd"] == pytest.approx(seen[3] - seen[0], abs=1e-12)
    assert [result[f"trial_benefit_q{k}"] for k in range(1, 5)] == pytest.approx(by_quarter(u))


def test_the_base_case_is_within_monte_carlo_error_of_the_published_study(reference_dir):
    folder = reference_dir / "published"
    spec = importlib.util.spec_from_file_location("compare", folder / "compare.py")
    compare = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(compare)
    scenarios = REKKAS.filter(pl.col("scenario").is_in([217, 289, 361, 397]))
    published = pl.read_csv(folder / "rekkas-2023-medians.csv", infer_schema_length=None)
    assert compare.agrees(htekit.simulate(scenarios, replications=500), published)


def test_splines_that_the_authors_could_not_fit_are_usable():
    results = htekit.simulate(REKKAS.filter(pl.col("scenario").is_in([636, 648])), replications=40)
    assert "failed" not in results["status"]
    assert results.select(pl.col("rmse", "c_for_benefit").is_finite().sum()).row(0) == (560, 560)


def test_a_method_gives_the_same_bits_alone_and_among_others():
    row = htekit.scenarios.vanklaveren2019().filter(scenario=6).with_columns(n=500)
    everything = [*htekit.methods.rekkas2023(), *htekit.methods.vanklaveren2019()[1:]]
    together = htekit.simulate(row, replications=2, methods=everything[::-1])
    for method in everything:
        alone = htekit.simulate(row, replications=2, methods=[method])
        among = together.filter(method=method.label)
        assert_frame_equal(alone.drop("method"), among.drop("method"), check_exact=True)


def test_an_unfittable_trial_is_a_failed_row_with_a_reason():
    results = htekit.simulate(REKKAS.head(1).with_columns(n=30, intercept=-30.0), replications=2)
    assert set(results["status"]) == {"failed"}
    assert results["reason"].cast(pl.String).str.contains("no patient has the event").all()
    assert results["rmse"].null_count() == results.height
