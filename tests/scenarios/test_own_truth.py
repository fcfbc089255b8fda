"""Scenarios whose patients bring their own true risks."""

import numpy as np
import polars as pl
import pytest

import htekit
from htekit import InputError, scenarios


def world(size=3000, *, discrete=False):
    """Risks that are not logistic, and a benefit that depends on a covariate which is hidden."""
    rng = np.random.default_rng(0)
    age = rng.integers(0, 4, size) / 3 if discrete else rng.uniform(0, 1, size)
    male, responds = rng.binomial(1, 0.5, (2, size))
    control = 0.1 + 0.4 * np.sin(3 * age) ** 2 + 0.1 * male
    treated = control * (1 - 0.6 * responds)
    return pl.DataFrame(
        {"risk_treated": treated, "age": age, "risk_control": control, "male": male}
    )


def test_a_trial_has_the_tables_rows_and_outcomes_that_follow_their_risks():
    table = world(50)
    trial = htekit.simulate_trial(scenarios.grid(resampled=table, n=200_000), resampled=table)
    assert trial.columns == ["age", "male", "z", "y", "risk_control", "risk_treated", "benefit"]
    assert set(trial.select(table.columns).rows()) == set(table.rows())
    risk = pl.when(z=1).then("risk_treated").otherwise("risk_control").first()
    cells = trial.group_by("age", "z").agg(pl.len(), pl.col("y").mean(), risk=risk)
    count, rate, risk = cells.select("len", "y", "risk").to_numpy().T
    assert np.abs(count - 2000).max() < 4 * np.sqrt(2000)
    assert np.abs((rate - risk) / np.sqrt(risk * (1 - risk) / count)).max() < 4


@pytest.mark.parametrize(
    ("size", "discrete", "population", "tolerance"),
    [
        (3000, False, "expected", 1e-12),
        (3000, True, "expected", 1e-12),
        (3000, True, "sampled", 5e-3),
        (100_000, False, "expected", 5e-3),
    ],
)
def test_errors_are_against_each_rows_own_benefit(size, discrete, population, tolerance):
    table = world(size, discrete=discrete)

    def by_age(trial):
        assert trial.names == ("age", "male")
        return lambda x: 0.1 * x[:, 0]

    frame = scenarios.grid(resampled=table, n=300)
    results = htekit.simulate(
        frame, resampled=table, methods=[by_age], replications=1, population=population
    )
    errors = 0.1 * table["age"] - (table["risk_control"] - table["risk_treated"])
    assert results["rmse"].item() == pytest.approx(np.sqrt((errors**2).mean()), rel=tolerance)


@pytest.mark.parametrize("discrete", [False, True])
def test_built_in_methods_agree_with_the_cross_check(discrete):
    table = world(discrete=discrete)
    frame = scenarios.grid(resampled=table, n=1500)
    methods = ["constant", "linear", "interactions"]
    assert htekit.crosscheck.replay(frame, methods=methods, resampled=table).agrees
    results = htekit.simulate(frame, resampled=table, methods=methods, replications=1)
    assert results["true_main_kept"].null_count() == 3


def test_harm_is_added_and_the_truth_is_the_mean_benefit_at_each_risk():
    table = world(16_000)
    frame = scenarios.grid(resampled=table, harm=[0, 0.02])
    trial = htekit.simulate_trial(frame.filter(harm=0.02), resampled=table)
    both = trial.join(table, on="age")
    np.testing.assert_allclose(both["risk_treated"], both["risk_treated_right"] + 0.02)
    curve = scenarios.truth(frame, table).filter(scenario=1)[2:-2]
    np.testing.assert_allclose(curve["benefit"], 0.3 * curve["baseline_risk"], rtol=0.2)


def test_a_file_or_another_order_of_rows_gives_the_same_scenario(tmp_path):
    table = world()
    table.reverse().write_csv(tmp_path / "world.csv")
    (tmp_path / "study.toml").write_text('resampled = "world.csv"\nn = 500')
    study, frame = (
        scenarios.read_study(tmp_path / "study.toml"),
        scenarios.grid(resampled=table, n=500),
    )
    assert study.scenarios.equals(frame)
    trial = htekit.simulate_trial(frame, resampled=table)
    for same in (study.resampled, tmp_path / "world.csv", table.lazy(), table.to_pandas()):
        assert htekit.simulate_trial(frame, resampled=same).equals(trial)


def test_a_spreadsheet_s_spelling_gives_the_same_scenario(tmp_path):
    table = world(50).with_columns(pl.col(pl.Float64).round(4))
    spelt = table.rename({"risk_control": "Risk.Control", "risk_treated": "Risk treated"})
    text = spelt.write_csv(separator=";", decimal_comma=True, line_terminator=";\n")
    (tmp_path / "world.csv").write_text(text)
    for same in (spelt, tmp_path / "world.csv"):
        assert scenarios.grid(resampled=same).equals(scenarios.grid(resampled=table))


def test_a_file_s_stray_cell_is_named(tmp_path):
    table = world(50).cast({"age": pl.String})
    table[3, "age"] = "about 0.5"
    table.write_csv(tmp_path / "world.csv")
    with pytest.raises(InputError, match=r"'about 0\.5' in row 5"):
        scenarios.grid(resampled=tmp_path / "world.csv")


def test_a_file_without_risks_is_not_taken_for_covariates(tmp_path):
    world().select("age", dead="male").write_csv(tmp_path / "trial.csv")
    with pytest.raises(InputError, match="read it with load_trial"):
        scenarios.grid(resampled=tmp_path / "trial.csv")


def test_other_risks_for_the_same_patients_are_refused():
    frame = scenarios.grid(resampled=world())
    for other in (world().with_columns(pl.col("risk_treated") / 2), world().select("age", "male")):
        with pytest.raises(InputError, match="other data"):
            scenarios.checked(frame, other)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (world().drop("risk_treated"), {}, "needs risk_control, risk_treated"),
        (world().drop("age", "male"), {}, "at least one covariate"),
        (world().with_columns(risk_control=20.0), {}, r"risk_control\[0\] is 20.0"),
        (world().with_columns(risk_treated=np.nan), {}, "risk_treated.* is nan"),
        (world().with_columns(sex=pl.lit("f")), {}, "'sex' of resampled does not hold numbers"),
        (world().with_columns(benefit=0.1), {}, "named 'benefit'"),
        (world(), {"auc": 0.7}, "auc cannot change"),
        (world(), {"hazard_ratio": 0.7}, "give censoring"),
        (world(), {"covariates": [{"name": "age", "interaction": 1}]}, "covariates cannot change"),
    ],
)
def test_a_wrong_table_or_option_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        scenarios.grid(resampled=table, **options)


def test_an_edit_that_would_do_nothing_is_refused():
    with pytest.raises(InputError, match="leave g0 null"):
        scenarios.checked(scenarios.grid(resampled=world()).with_columns(g0=-0.5), world())
