"""A censored outcome is not taken for a binary one, and a binary one is not taken for censored."""

import numpy as np
import pytest

from htekit import InputError, load_trial

N = 600
draw = np.random.default_rng(0)
EVENT_DAY, LAST_DAY = np.ceil(draw.exponential(600, N)), np.ceil(draw.uniform(200, 1200, N))
SEEN, DAYS = (EVENT_DAY <= LAST_DAY).astype(int), np.minimum(EVENT_DAY, LAST_DAY)
BY_A_YEAR = (EVENT_DAY <= 365).astype(int)
NOISE = np.ceil(draw.uniform(0, 300, N))


def load(columns, outcome, **options):
    return load_trial(
        {"arm": np.arange(N) % 2, **columns}, outcome=outcome, treatment="arm", **options
    )


@pytest.mark.parametrize(
    ("time", "status"),
    [
        ("time", "status"),
        ("days", "cens"),
        ("futime", "fustat"),
        ("dtime", "death"),
        ("time", "DEATH_EVENT"),
        ("Follow-up (months)", "Died"),
        ("duration", "event"),
        ("os_months", "os_event"),
        ("PFS.time", "PFS"),
        ("rfstime", "status"),
        ("OS_MONTHS", "death"),
        ("time_to_stroke", "stroke"),
        ("DEATHDAY", "DEATH"),
        ("t_primary", "event_primary"),
        ("time", "relapse"),
        ("days", "y"),
    ],
)
def test_a_censored_outcome_is_refused_with_both_remedies(time, status):
    columns = {time: DAYS, status: SEEN}
    early = (DAYS[SEEN == 0] < DAYS[SEEN == 1].max()).sum()
    with pytest.raises(InputError, match=f"{early} patients without.*time=.*follow_up=") as refusal:
        load(columns, status)
    assert repr(time) in str(refusal.value)
    assert load(columns, status, follow_up="complete").y.sum() == SEEN.sum()
    assert (
        load(columns, status, event=1, time=time, horizon=150).y.sum() == (EVENT_DAY <= 150).sum()
    )


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("CNSR", {}),
        ("CNSR", {"event": 0}),
        ("CNSR", {"favourable": True}),
        ("CNSR = 0 AND AVAL <= 700", {}),
        ("CNSR = 0 AND AVAL <= 700", {"where": "CNSR = 0 OR AVAL >= 700"}),
        ("CASE WHEN AVAL > 700 THEN 0 WHEN CNSR = 0 THEN 1 END", {}),
    ],
)
def test_the_usual_workarounds_are_refused(outcome, options):
    with pytest.raises(InputError, match="looks censored: by the column 'AVAL'"):
        load({"AVAL": DAYS, "CNSR": 1 - SEEN}, outcome, **options)


@pytest.mark.parametrize(
    ("columns", "outcome", "options"),
    [
        # Everyone without the event is followed to the end, give or take a visit's window.
        ({"time": np.minimum(EVENT_DAY, 365), "status": BY_A_YEAR}, "status", {}),
        ({"time": np.where(BY_A_YEAR, EVENT_DAY, 358 + NOISE % 15), "dead": BY_A_YEAR}, "dead", {}),
        (
            {"time": np.minimum(EVENT_DAY, 365), "alive": 1 - BY_A_YEAR},
            "alive",
            {"favourable": True},
        ),
        ({"time": DAYS, "status": SEEN}, "status = 1 AND time <= 200", {}),
        # Only those with the event have its day.
        ({"death_day": np.where(SEEN, DAYS, np.nan), "death": SEEN}, "death", {}),
        ({"death_day": SEEN * DAYS, "death": SEEN}, "death", {}),
        # The time is another outcome's, or was measured at baseline, or is no number.
        ({"time": DAYS, "status": SEEN, "toxicity": SEEN}, "toxicity", {}),
        ({"os_months": DAYS, "os_event": SEEN, "response": SEEN}, "response", {}),
        ({"time": NOISE, "nausea": SEEN}, "nausea", {}),
        ({"time": NOISE, "death": SEEN}, "death", {"covariates": "time"}),
        ({"time_to_needle": NOISE, "year": 2000 + NOISE % 9, "status": SEEN}, "status", {}),
        ({"time": ["early", "late"] * (N // 2), "status": SEEN}, "status", {}),
        ({"AVAL": SEEN}, "AVAL", {}),
    ],
)
def test_a_binary_outcome_beside_a_time_is_read(columns, outcome, options):
    assert load(columns, outcome, **options).n == N


def test_the_command_offers_both_remedies(command, tmp_path):
    path = tmp_path / "trial.csv"
    command("example", path, "--censored", "--n", 500)
    options = [
        "--outcome",
        "status = 'cardiac death'",
        "--treatment",
        "arm",
        "--control",
        "placebo",
    ]
    options += ["--benefit", "predicted_benefit"]
    code, _, err = command("evaluate", path, *options)
    assert code == 2 and "--horizon" in err and "--follow-up complete" in err
    code, out, _ = command("evaluate", path, *options, "--follow-up", "complete")
    assert code == 0 and "Follow-up is taken to be complete" in out
