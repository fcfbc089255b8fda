import numpy as np
import polars as pl
import pytest

from htekit import scenarios


def field(frame, name):
    values = frame["covariates"].list.eval(pl.element().struct.field(name))
    return np.array(values.to_list())


def test_rekkas_has_every_published_parameter(reference_dir):
    published = pl.read_csv(reference_dir / "published" / "rekkas-2023-scenarios.csv")
    ours = scenarios.rekkas2023()
    for name in ("scenario", "family", "effect", "shape", "n", "auc", "harm_level"):
        assert ours[name].to_list() == published[name].to_list()
    for name in ("harm", "intercept", "g0", "g1", "g2"):
        np.testing.assert_allclose(ours[name], published[name], rtol=0, atol=1e-15)
    assert ours["center"].to_list() == published["c"].to_list()
    assert (field(ours, "coef") == published["slope"].to_numpy()[:, None]).all()
    interactions = np.zeros((724, 8))
    interactions[:, [0, 1, 4, 5]] = published.select("x1", "x2", "x5", "x6")
    assert (field(ours, "interaction") == interactions).all()
    correlated = published["family"] == "correlated"
    assert ours["correlation"].is_not_null().to_list() == correlated.to_list()


@pytest.mark.parametrize(("preset", "size"), [("rekkas2023", 724), ("vanklaveren2019", 72)])
def test_labels_and_keys_tell_a_presets_scenarios_apart(preset, size):
    frame = getattr(scenarios, preset)()
    assert len({scenario.key for scenario in scenarios.checked(frame)}) == size
    assert scenarios.labels(frame).drop("scenario").n_unique() == size


def test_van_klaveren_has_the_papers_odds_ratios():
    frame = scenarios.vanklaveren2019()
    base = frame.filter(n=3600, odds_ratio=0.8, setting="binary")
    assert base["scenario"].to_list() == [1, 5]
    np.testing.assert_allclose(frame["intercept"], -1.86717, atol=5e-6)
    control = [1, 1, 1, 1.2, 1.2, 1.2, 1.5, 1.5, 1.5, 2, 2, 2]
    np.testing.assert_allclose(np.exp(field(base, "coef")), [control, control])
    np.testing.assert_allclose(
        np.exp(field(base, "coef") + field(base, "interaction")),
        [control, [1, 1, 1, 1.4, 1.2, 1, 2, 1.5, 1, 2.5, 2, 1.5]],
    )
    assert frame.filter(pl.col("harm") == 0.025)["setting"].to_list() == ["harm"] * 18


def test_truth_follows_the_formula():
    curve = scenarios.truth(scenarios.rekkas2023().filter(scenario=363))
    risk = curve["baseline_risk"].to_numpy()
    distance = np.log(risk / (1 - risk)) + 5
    treated = 1 / (1 + np.exp(4.42 - distance + 0.05168458 * distance**2)) + 0.0145
    np.testing.assert_allclose(curve["benefit"], risk - treated, atol=1e-12)
    assert len(curve) == 41
    assert curve["baseline_risk"].is_sorted() and curve["benefit_quantile"].is_sorted()


def test_truth_averages_over_patients_who_share_a_risk():
    frame = scenarios.grid(
        covariates=[
            {"prevalence": 0.5, "coef": 1},
            {"prevalence": 0.25, "coef": 0, "interaction": -1},
        ],
        intercept=0,
        g0=0,
    )
    low_risk = scenarios.truth(frame).filter(pl.col("quantile") < 0.45)
    np.testing.assert_allclose(low_risk["benefit"], 0.25 * (0.5 - 1 / (1 + np.e)), atol=1e-4)
