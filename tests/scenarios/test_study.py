import numpy as np
import polars as pl
import pytest

import htekit
from htekit import InputError, scenarios

STUDY = """\
# Größe of the trial
replications = 50
methods = ["constant", "linear"]
n = [1_000, 4000]
event_rate = 0.1
shape = ["constant", "non-monotonic"]

[[covariates]]
name = "age"
mean = 60
sd = 10

[[covariates]]
prevalence = 0.3
count = 2
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return scenarios.read_study(tmp_path / "study.toml")

    return read


@pytest.mark.parametrize("text", [STUDY, "\ufeff" + STUDY.replace("\n", "\r\n")])
def test_a_study_is_a_grid_and_settings(read, text):
    study = read(text)
    same = scenarios.grid(
        n=[1000, 4000],
        event_rate=0.1,
        shape=["constant", "non-monotonic"],
        covariates=[{"name": "age", "mean": 60, "sd": 10}, {"prevalence": 0.3, "count": 2}],
    )
    assert study.scenarios.equals(same) and len(same) == 4
    assert (study.replications, study.methods) == (50, ("constant", "linear"))
    assert study.seed is study.population is study.resampled is None


def test_grids_follow_each_other_on_top_of_the_shared_keys(read):
    study = read("""
        n = 500
        labels.study = "mine"
        [[grid]]
        auc = [0.6, 0.7]
        labels.family = "solved"
        [[grid]]
        n = 900
        intercept = -2
        slope = 0.5
    """)
    assert study.scenarios.select("scenario", "n", "auc", "study", "family").rows() == [
        (1, 500, 0.6, "mine", "solved"),
        (2, 500, 0.7, "mine", "solved"),
        (3, 900, None, "mine", None),
    ]


def test_a_trials_file_is_found_beside_the_study(read, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(40, 90, 400)
    data = pl.DataFrame(
        {"age": age, "arm": ["old", "new"] * 200, "dead": rng.binomial(1, age / 150)}
    )
    data.write_csv(tmp_path / "trial.csv")
    study = read("""
        auc = 0.7
        [resampled]
        file = "trial.csv"
        outcome = "dead"
        treatment = "arm"
        control = "old"
        covariates = ["age"]
    """)
    drawn = htekit.simulate_trial(study.scenarios, resampled=study.resampled)
    assert len(drawn) == 400 and set(drawn["age"]) <= set(age)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "replicatons = 5",
            "study.toml: There is no key 'replicatons'. Did you mean 'replications'",
        ),
        ("[[grid]]\nn = 9\n[[grid]]\nacu = 0.7", "grid 2: .* Did you mean 'auc'"),
        ("[[grid]]\nseed = 1", "move it above"),
        ("[labels]\nseed = 1", "move it above"),
        ("[labels]\nauc = 0.7", "cannot be named 'auc'"),
        ("[[covariates]]\nsd = 2\nauc = 0.7", "no key of a normal covariate 'auc'"),
        ("auc = 0,75", "line 1"),
        ('auc = "0.75"', "auc is '0.75'"),
        ("n = true", "n is True"),
        ("n = 2024-01-01", "n is datetime"),
        ("g0 = nan", "g0 is nan"),
        ("g0 = 1" + "0" * 400, "g0 is"),
        ("g0 = 1" + "0" * 5000, "not valid TOML"),
        ("binary = 1\nprevalence = 0.5\nauc = 0.95", "reach no more than"),
        ("methods = [1]", "methods is"),
        ("replications = [5, 6]", "replications is"),
        ('population = "sample"', "Did you mean 'sampled'"),
        ("version = 2", "reads version 1"),
        ("grid = 3", r"\[\[grid\]\]"),
        ("resampled = 3", "must be a table"),
        ('[resampled]\nfile = "a.csv"\noutcom = "y"', "Did you mean 'outcome'"),
        ('[resampled]\nfile = "a.csv"\noutcome = "y"\ntreatment = "z"', "a.csv"),
        ("# nothing", "empty"),
    ],
)
def test_a_wrong_study_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_another_encoding_or_no_file_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(STUDY, "utf-16")
    with pytest.raises(InputError, match="check the path"):
        scenarios.read_study(tmp_path)


def test_methods_may_be_labels_with_settings(tmp_path, command):
    path = tmp_path / "study.toml"
    path.write_text('n = 300\nmethods = ["linear(risk_model=blinded)"]', encoding="utf-8")
    code, out, _ = command("simulate", path, "--replications", 2)
    assert code == 0 and "linear(risk_model=blinded)" in out
