"""Published trials load as they are, with the counts that their papers give."""

import numpy as np
import pytest

from htekit import InputError, load_trial


def test_gusto(reference_dir, gusto_options):
    trial, from_r = (
        load_trial(reference_dir / "data" / f"gusto.{kind}", **gusto_options)
        for kind in ("csv", "rda")
    )
    assert (trial.n, trial.z.sum(), trial.y.sum(), trial.x.shape[1]) == (30_510, 10_348, 2_128, 10)
    assert from_r.design == trial.design
    for name in "xyz":
        np.testing.assert_array_equal(getattr(from_r, name), getattr(trial, name))


def test_the_stroke_trial(reference_dir):
    trial = load_trial(
        reference_dir / "data" / "IST.csv",
        outcome="OCCODE",
        event=[1, 2],
        no_event=[3, 4],
        missing=[0, 9],
        treatment="RXASP",
        control="N",
        covariates=["AGE", "SEX", "RATRIAL", "STYPE"],
    )
    assert (trial.intake.read.total, trial.intake.without_outcome.total) == (19_435, 150)
    assert "RATRIAL[(missing)]" in trial.design.columns


def test_indomethacin(reference_dir):
    folder, roles = reference_dir / "data", {"outcome": "outcome", "treatment": "rx"}
    text = load_trial(folder / "indo_rct.csv", **roles, event="1_yes", control="0_placebo")
    stata = load_trial(folder / "indo_rct_stata.dta", **roles)
    assert text.intake.events == stata.intake.events == (52, 27, 0)
    # Here code 0 is the drug.
    with pytest.raises(InputError, match="Say with control"):
        load_trial(folder / "indo_rct_stata.dta", outcome="outcome", treatment="group")


def test_streptomycin(reference_dir):
    trial = load_trial(
        reference_dir / "data" / "tb_trial.xlsx",
        outcome="radiologic_6m LIKE '%improvement'",
        favourable=True,
        treatment="arm",
        control="Control",
        covariates=["gender", "baseline_condition"],
    )
    assert (trial.intake.analysed, trial.intake.events) == ((52, 55, 0), (35, 17, 0))


def test_the_cdisc_pilot(reference_dir):
    trial = load_trial(
        reference_dir / "data" / "adsl.xpt",
        outcome="coalesce(DSRAEFL, '') = 'Y'",
        treatment="TRT01P",
        control="Placebo",
        treated="Xanomeline High Dose",
        covariates=["AGE", "SEX", "BMIBL", "TRTSDT - DISONSDT"],
    )
    assert (trial.intake.analysed, trial.intake.events) == ((86, 84, 0), (8, 40, 0))


def test_visits_are_refused_and_patients_are_not(reference_dir):
    path = reference_dir / "data" / "pbc.rda"
    roles = {"outcome": "status = 2", "treatment": "trt", "treated": 1, "covariates": "age"}
    roles |= {"follow_up": "complete"}
    assert load_trial(path, sheet="pbc", **roles).n == 312
    assert load_trial(path, sheet="pbcseq", where="day = 0", **roles).n == 312
    with pytest.raises(InputError, match="'id' has 312 different values in 1,945 rows"):
        load_trial(path, sheet="pbcseq", **roles)


def test_censored_trials_have_the_counts_that_r_gives(censored_trials):
    gbsg2, prostate = (censored_trials[name].intake for name in ("gbsg2", "prostate"))
    assert (gbsg2.analysed, gbsg2.events) == ((440, 246, 0), (199, 86, 0))
    assert (gbsg2.competing_events.total, gbsg2.censored.total) == (0, 278)
    assert (prostate.analysed, prostate.events) == ((127, 125, 0), (35, 26, 0))
    assert (prostate.competing_events.total, prostate.censored.total) == (119, 22)


@pytest.mark.parametrize(
    ("file", "outcome", "treatment", "options"),
    [
        ("gbsg2.csv", "cens", "horTh", {"control": "no"}),
        ("gbsg2.csv", "cens = 1 AND time <= 1826", "horTh", {"control": "no"}),
        ("prostate.csv", "status <> 'alive'", "rx = 'placebo'", {}),
        ("pbc.rda", "status = 2", "trt", {"sheet": "pbc", "control": 2}),
    ],
)
def test_censored_trials_are_not_read_as_binary(reference_dir, file, outcome, treatment, options):
    with pytest.raises(InputError, match="looks censored"):
        load_trial(reference_dir / "data" / file, outcome=outcome, treatment=treatment, **options)


@pytest.mark.parametrize("outcome", ["ID14", "DIED"])
def test_deaths_in_the_stroke_trial_are_read_as_binary(reference_dir, outcome):
    path = reference_dir / "data" / "IST.csv"
    assert load_trial(path, outcome=outcome, treatment="RXASP", control="N").n == 19_435
