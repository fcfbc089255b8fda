"""Reading a time to event. The expected values are counted by hand, or are R's."""

import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import htekit
from htekit import InputError, load_trial
from htekit.data import Reopened
from htekit.models._origin import Origin

DAYS = [0, 4, 10, 10, 12, 3, 5, 10, 11, 20]
PATIENTS = {
    "arm": [0] * 5 + [1] * 5,
    "days": DAYS,
    "status": [
        "alive",
        "relapse",
        "relapse",
        "alive",
        "relapse",
        "death",
        "alive",
        "death",
        "death",
        "alive",
    ],
}
ROLES = {"outcome": "status", "treatment": "arm", "time": "days", "horizon": 10}
CODES = {"event": "relapse", "competing": "death"}
EXAMPLE = ROLES | {"event": "cardiac death", "competing": "other death", "control": "placebo"}
EXAMPLE |= {"horizon": 1096}


def load(columns=None, **options):
    return load_trial(PATIENTS | (columns or {}), **ROLES | CODES | options)


@pytest.fixture(scope="module")
def example():
    return htekit.example_trial(n=600, censored=True)


def test_follow_up_is_cut_at_the_horizon():
    trial = load()
    assert trial.horizon == 10
    assert trial.time.tolist() == [0, 4, 10, 10, 10, 3, 5, 10, 10, 10]
    assert trial.y.tolist() == [0, 1, 1, 0, 0, 0, 0, 0, 0, 0]
    assert trial.competing.tolist() == [0, 0, 0, 0, 0, 1, 0, 1, 0, 0]
    assert not trial.time.flags.writeable and not trial.competing.flags.writeable
    with pytest.raises(InputError, match="all of time, competing and horizon"):
        replace(trial, horizon=None)


def test_the_intake_tells_how_follow_up_ended():
    intake = load().intake
    assert (intake.time, intake.horizon, intake.competing) == ("days", 10, ("death",))
    assert intake.counts.tail(4).select("step", "control", "treated").rows() == [
        ("events", 2, 0),
        ("competing events", 0, 2),
        ("censored before the horizon", 1, 1),
        ("followed to the horizon", 2, 2),
    ]
    text = str(intake)
    assert "'death' is a competing event; 'alive' means censored" in text
    assert "cut at the horizon of 10. Events by then: 2 (2 control, 0 treated)" in text
    assert "Censored before the horizon: 2 (1 control, 1 treated)" in text
    assert "taken to be complete" not in text
    again = load_trial(PATIENTS, **json.loads(json.dumps(intake.settings)))
    assert again.intake == intake


def test_a_binary_trial_has_no_follow_up():
    trial = load_trial({"y": [1, 0, 0, 1], "z": [0, 0, 1, 1]}, outcome="y", treatment="z")
    assert (trial.time, trial.competing, trial.horizon, trial.intake.time) == (None,) * 4


def test_a_patient_without_a_time_is_left_out_and_counted():
    status = [None, *PATIENTS["status"][1:]]
    intake = load({"days": [None, *DAYS[1:5], None, *DAYS[6:]], "status": status}).intake
    assert (intake.without_outcome, intake.without_time) == ((1, 0, 0), (0, 1, 0))
    assert (intake.unknown_outcomes, intake.analysed) == ((1, 1, 0), (4, 4, 0))
    assert "1 (0 control, 1 treated) without a time" in str(intake)


def test_a_time_that_only_the_dead_have_is_refused(example):
    dead = example.with_columns(days=pl.when(pl.col("status") != "alive").then("days"))
    with pytest.raises(InputError, match=r"missing for (\d+) of the \1 patients without an event"):
        load_trial(dead, **EXAMPLE)


ENTRY = [date(2020, 2, 25) + timedelta(day) for day in range(10)]
LAST = [entry + timedelta(days) for entry, days in zip(ENTRY, DAYS, strict=True)]


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"entry": ENTRY, "last": LAST}, "last - entry"),
        ({"entry": ENTRY, "last": [f"{day:%d%b%Y}" for day in LAST]}, "last - entry"),
        ({"days": [timedelta(days) for days in DAYS]}, "days"),
        ({"days": [f"{24 * days}:00" for days in DAYS]}, "days"),
        ({"days": [f" {days}.0" for days in DAYS]}, "DAYS"),
    ],
)
def test_dates_and_durations_give_days(columns, time):
    assert load(columns, time=time).time.tolist() == load().time.tolist()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"days": [0, -4, *DAYS[2:]]}, {}, "'days' is '-4' in row 2, and a time cannot be neg"),
        ({"a": ENTRY, "b": LAST}, {"time": "a - b"}, "in row 2, and a time cannot be negative"),
        ({"days": [*DAYS[:9], 9999]}, {}, r"in row 10, which looks like a code.*nullif"),
        ({"days": [*map(float, DAYS[:9]), np.inf]}, {}, "in row 10, which is not a finite"),
        ({"days": [*map(str, DAYS[:9]), "20+"]}, {}, r"'20\+' in row 10, which is not a number"),
        ({"a": ENTRY, "b": [*LAST[:9], date.max]}, {"time": "b - a"}, "row 10.*code for no date"),
        ({"days": [None] * 10}, {}, "missing for every patient"),
        ({"days": LAST}, {}, "holds dates. Subtract"),
        ({}, {"time": "days > 5"}, "is true or false"),
        ({}, {"time": "status"}, "outcome and time are both 'status'"),
        ({}, {"horizon": 21}, r"in the arm '1' was followed.*would do is 20,"),
        ({}, {"horizon": 3.5}, "no patient analysed has the event by then. Give a longer"),
        ({}, {"horizon": None}, "time needs horizon"),
        ({}, {"time": None}, "horizon needs time"),
        ({}, {"time": None, "horizon": None}, "competing needs time"),
        ({}, {"favourable": True}, "favourable cannot go with time"),
        ({}, {"follow_up": "complete"}, "Give one of the two"),
        ({}, {"follow_up": "compete"}, "Did you mean 'complete'"),
        ({}, {"competing": None}, r"Assign 'alive' \(4\) and 'death' \(3\) too.*to competing"),
        ({}, {"competing": None, "no_event": "alive"}, r"Assign 'death' \(3\) too"),
        ({}, {"competing": "dead"}, "competing is 'dead', which 'status' never is"),
        ({}, {"competing": "relapse"}, "given as both event and competing"),
        ({}, {"event": None}, "Say with event"),
    ],
)
def test_bad_input(columns, options, message):
    with pytest.raises(InputError, match=message):
        load(columns, **options)


@pytest.mark.parametrize("horizon", [0, -1, np.nan, np.inf, "10", True, [10]])
def test_the_horizon_is_a_positive_number(horizon):
    with pytest.raises(InputError, match=r"horizon is .*; give a number above 0\.$"):
        load(horizon=horizon)


def test_a_long_time_that_is_real():
    assert load({"days": [*DAYS[:9], 9999]}, plausible="days").time[-1] == 10


def test_a_code_for_no_date_may_be_passed_over():
    columns = {"entry": ENTRY, "died": [date.max, *LAST[1:]], "seen": LAST}
    assert load(columns, time="least(died, seen) - entry").time.tolist() == load().time.tolist()


def test_the_intake_gives_the_unit_of_a_duration():
    assert "the horizon are in days" in str(load({"days": list(map(timedelta, DAYS))}))


def test_an_arm_whose_last_patient_has_an_event_reaches_any_horizon():
    assert load(horizon=20).y.sum() == 3
    # At equal times events come first, so a censoring beside that event ends the arm.
    with pytest.raises(InputError, match=r"arm '0' was followed.*would do is 12,"):
        load({"days": [0, 4, 10, 12, 12, *DAYS[5:]]}, horizon=20)


@given(st.lists(st.floats(0.01, 30), min_size=10, max_size=10))
def test_the_longest_horizon_that_would_do_does(days):
    columns = {"days": [0.001, 0.001, *days[2:]], "status": ["relapse"] * 2 + ["alive"] * 8}
    options = {"competing": None, "plausible": "days"}
    with pytest.raises(InputError, match="would do is") as refusal:
        load(columns, **options, horizon=31)
    longest = float(str(refusal.value).split("would do is ")[1].split(",")[0])
    assert longest == min(max(days[2:5]), max(days[5:]))
    assert load(columns, **options, horizon=longest).horizon == longest


def test_everyone_may_have_the_event_in_the_end():
    everyone = {"status": [1] * 10}
    assert load(everyone, event=None, competing=None).y.sum() == 7
    with pytest.raises(InputError, match="every patient analysed has the event by then"):
        load(everyone, event=None, competing=None, horizon=20)


@pytest.mark.parametrize("name", ["cens", "CNSR", "censored", "os_censor"])
def test_a_column_named_for_censoring_needs_event(name):
    columns = {name: [1, 0, 0, 1, 0, 0, 1, 0, 0, 1]}
    options = {"outcome": name, "event": None, "competing": None}
    with pytest.raises(InputError, match="Say with event which value is the event"):
        load(columns, **options)
    for settled in ({"event": 0}, {"no_event": 1}, {"outcome": f"{name} = 0"}):
        assert load(columns, **options | settled).y.tolist() == [0, 1, 1, 0, 0, 1, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("covariate", "role"),
    [
        ("days", "time"),
        ("days > 400", "time"),
        ("months", "time"),
        ("remaining", "time"),
        ("died", "outcome"),
        ("cardiac", "outcome"),
    ],
)
def test_a_covariate_may_not_repeat_the_follow_up(example, covariate, role):
    patients = example.with_columns(
        months=pl.col("days") // 30,
        remaining=(2000 - pl.col("days")).log(),
        died=pl.col("status") != "alive",
        cardiac=pl.col("status") == "cardiac death",
    )
    with pytest.raises(InputError, match=f"repeats the {role}"):
        load_trial(patients, **EXAMPLE, covariates=["age", covariate])


def test_the_date_of_entry_may_give_a_covariate():
    columns, day = {"entry": ENTRY, "last": LAST}, "date_part('day', entry)"
    assert load(columns, time="last - entry", covariates=day).design.columns == [day]


def test_the_origin_picks_the_same_patients_from_a_trial_read_otherwise(example):
    patients = example.with_columns(pl.col("days").replace(500, None))
    timed = load_trial(patients, **EXAMPLE)
    roles = {"outcome": "major_bleed", "treatment": "arm", "control": "placebo"}
    binary = load_trial(patients, **roles)
    assert {"time", "horizon", "competing"}.isdisjoint(Origin.of(binary).selection)
    for own, other in ((timed, binary), (binary, timed)):
        origin = Origin(**json.loads(json.dumps(vars(Origin.of(own)))))
        picked = Reopened(other, ["status", "days", "major_bleed"]).select(origin.selection)
        np.testing.assert_array_equal(picked.y, own.y)


def test_a_frame_whose_times_have_changed_is_noticed():
    patients = {name: list(values) for name, values in PATIENTS.items()}
    trial = load_trial(patients, **ROLES | CODES)
    assert Reopened(trial, []).intake_of(np.arange(10) > 1).censored == (0, 1, 0)
    patients["days"][0] = 1
    with pytest.raises(InputError, match="have changed"):
        Reopened(trial, [])


def test_the_examples_true_benefit_is_that_by_the_horizon():
    patients = htekit.example_trial(n=200_000, censored=True)
    risks = {}
    for (arm,), rows in patients.group_by("arm"):
        days, status = rows["days"].to_numpy(), rows["status"].to_numpy()
        at_risk = len(days) - np.cumsum(np.r_[0, np.bincount(days)[:1096]])
        cardiac, any_death = (
            np.bincount(days, ended)[:1097] / at_risk
            for ended in (status == "cardiac death", status != "alive")
        )
        risks[arm] = cardiac @ np.cumprod(np.r_[1, 1 - any_death[:-1]])
    # The standard error of the difference is 0.0017.
    benefit = risks["placebo"] - risks["drug"]
    assert benefit == pytest.approx(patients["true_benefit"].mean(), abs=0.005)


def test_the_censored_example_is_written_with_its_options(command, tmp_path):
    code, out, _ = command("example", tmp_path / "trial.csv", "--censored", "--n", 50)
    assert code == 0 and '--competing "other death" --time days --horizon 1096' in out
    assert pl.read_csv(tmp_path / "trial.csv").equals(htekit.example_trial(n=50, censored=True))


@pytest.mark.parametrize("name", ["analyze", "evaluate", "plan"])
def test_every_command_reads_the_follow_up(command, tmp_path, name):
    pl.DataFrame(PATIENTS).write_csv(path := tmp_path / "trial.csv")
    options = "--outcome status --event relapse --competing death --treatment arm --time days"
    more = {"analyze": ["--out", tmp_path / "report"], "evaluate": ["--benefit", "arm"], "plan": []}
    code, _, err = command(name, path, *options.split(), "--horizon", 21, *more[name])
    assert code == 2 and "would do is 20" in err
