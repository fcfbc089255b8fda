import re

import numpy as np
import polars as pl
import pytest
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st

import htekit
from htekit import InputError, report
from htekit.simulation.report import summaries
from htekit.simulation.report.grid import Grid

PERCENTS = [2.5, 25, 50, 75, 97.5]


def marks(chart, kind):
    """What the drawn marks of a kind say of themselves."""
    svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
    labels = re.findall(rf'aria-label="([^"]*)"[^>]*aria-roledescription="{kind}"', svg)
    parts = (label.replace("\N{MINUS SIGN}", "-").split("; ") for label in labels)
    return [dict(pair.split(": ", 1) for pair in pairs) for pairs in parts]


def data_of(chart):
    (rows,) = chart.to_dict()["datasets"].values()
    return rows


def rows_of(**values):
    return pl.concat(
        pl.DataFrame(
            {"scenario": 1, "method": name, "status": "ok", "rmse": pl.Series(each, dtype=float)}
        ).with_row_index("replication")
        for name, each in values.items()
    )


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from("ab"), st.none() | st.floats(-1, 1)),
        min_size=1,
        max_size=60,
    ),
    st.sampled_from([7, 1000]),
)
def test_percentiles_are_numpys_in_any_order_and_batch(rows, held):
    schema = {"scenario": pl.Int64, "method": pl.String, "rmse": pl.Float64}
    results = pl.DataFrame(rows, schema, orient="row").with_columns(status=pl.lit("ok"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summaries, "_MAX_VALUES", held)
        found = summaries.percentiles(results.lazy(), ["rmse"], ["a", "b"])
    assert found["replications"].sum() == len(rows)
    for row in found.iter_rows(named=True):
        values = results.filter(scenario=row["scenario"], method=row["method"])["rmse"].drop_nulls()
        expected = pytest.approx(np.percentile(values, PERCENTS), abs=1e-6) if len(values) else None
        assert row["rmse"] == expected


@pytest.mark.parametrize(
    ("shift", "metric", "method", "clear"),
    [
        (0.03, "rmse", "a", True),
        (0.001, "rmse", "a", False),
        (0.5, "eqd", "b", True),
        (-0.3, "overfit", "b", True),
    ],
)
def test_the_best_method_and_whether_its_lead_is_clear(study, shift, metric, method, clear):
    # The methods' own standard errors are 0.03, and that of their difference is 0.001.
    values, noise = np.linspace(0, 1, 100), np.tile([-0.01, 0.01], 50)
    results = rows_of(a=values, b=values + shift + noise, failing=[None] * 6 + [1e-3] * 94)
    scenario = study[0].head(1).with_columns(scenario=1)
    chart = report.best_method_map(results.rename({"rmse": metric}), scenario, metric=metric)
    (cell,) = data_of(chart)
    assert (cell["method"], cell["clear"]) == (method, clear)


def test_a_lead_is_clear_only_over_every_other_method(study):
    values, noise = np.linspace(0, 1, 100), np.tile([-1, 1], 50)
    results = rows_of(a=values, b=values + 0.01, c=values + 0.02 + noise)
    (cell,) = data_of(report.best_method_map(results, study[0].head(1).with_columns(scenario=1)))
    assert (cell["method"], cell["runner_up"], cell["clear"]) == ("a", "b", False)


@pytest.mark.parametrize(("against", "axis"), [("shape", "Shape"), ("size", "Size")])
def test_lines_join_the_means_of_any_column_against_any_label(study, against, axis):
    scenarios, results = study
    scenarios = scenarios.with_columns(size=pl.when(harm_level="none").then(0.5).otherwise(2))
    results = results.with_columns(pl.col("rmse").pow(2).alias("my.mse"))
    chart = report.line_plot(
        results, scenarios.drop("harm_level"), metric="my.mse", against=against
    )
    groups = results.join(scenarios, on="scenario").partition_by("scenario", "method")
    expected = sorted((g["my.mse"].mean(), str(g[against][0]).removesuffix(".0")) for g in groups)
    found = sorted((float(point["my.mse"]), point[axis]) for point in marks(chart, "point"))
    assert sorted(at for _, at in found) == sorted(at for _, at in expected)
    np.testing.assert_allclose([v for v, _ in found], [v for v, _ in expected], rtol=1e-4)
    errors = sorted(g["my.mse"].std() / 12**0.5 for g in groups)
    np.testing.assert_allclose(sorted(row["se"] for row in data_of(chart)), errors, rtol=1e-4)


def test_a_method_has_one_colour_whatever_else_is_drawn(study):
    scenarios, results = study
    results = results.with_columns(pl.col("method").replace("constant", "mine"))

    def fills(chart):
        svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
        return set(re.findall(r'aria-label="[^"]*method: (\w+)[^>]* fill="(#\w+)"', svg))

    together = fills(report.line_plot(results, scenarios))
    assert len(together) == len({colour for _, colour in together}) == 3
    for method, colour in together:
        assert (method, colour) in fills(report.box_plots(results.filter(method=method), scenarios))


def test_headings_are_words_and_a_legend_appears_once(study):
    scenarios, results = study
    for chart in (
        report.box_plots(results, scenarios),
        report.true_benefit(scenarios),
        report.line_plot(results, scenarios, against="shape"),
        report.benefit_by_quarter(results, scenarios),
    ):
        svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
        shown = " ".join(re.findall(r">([^<]+)</text>", svg))
        assert "no harm" in shown.lower()
        assert "=" not in shown
        assert svg.count('aria-roledescription="legend"') == 1


def test_under_interactions_the_truth_has_its_spread():
    scenarios = htekit.scenarios.rekkas2023()
    chosen = scenarios.filter(family="interaction", shape="strong", harm_level="none")
    middle = htekit.scenarios.truth(chosen).filter(quantile=0.5).row(0, named=True)
    patients = htekit.simulate_trial(chosen.with_columns(n=200_000))
    alike = patients.filter((pl.col("risk_control") - middle["baseline_risk"]).abs() < 0.004)
    assert middle["benefit_sd"] == pytest.approx(alike["benefit"].std(), rel=0.05)
    for scenario, has_spread in ((chosen, True), (scenarios.head(1), False)):
        (band,) = marks(report.true_benefit(scenario), "area mark")
        assert (float(band["upper"]) > float(band["True benefit"])) == has_spread


def test_boxes_are_drawn_at_each_scenarios_percentiles(study):
    scenarios, results = study
    drawn = marks(report.box_plots(results, scenarios, truth=False), "bar")
    groups = results.partition_by("scenario", "method")
    found = sorted([float(bar["25%"]), float(bar["Median"]), float(bar["75%"])] for bar in drawn)
    expected = sorted(list(np.percentile(group["rmse"], [25, 50, 75])) for group in groups)
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=6e-5)


def test_true_curves_are_a_harm_apart(study):
    scenarios = study[0].head(2)
    chart = report.true_benefit(scenarios)
    first, second = (float(line["True benefit"]) for line in marks(chart, "line mark"))
    assert first - second == pytest.approx(scenarios["harm"][1], abs=1e-3)


@pytest.mark.parametrize(
    ("figure", "series", "column", "count"),
    [
        (report.benefit_by_quarter, "Predicted", "predicted_q4", 2),
        (report.benefit_by_risk_quarter, "Observed in the trial", "trial_benefit_q4", 1),
    ],
)
def test_quarters(study, figure, series, column, count):
    scenarios, results = study
    drawn = marks(figure(results.filter(pl.col("method") != "adaptive"), scenarios.head(1)), "bar")
    assert len(drawn) == 8 * count
    top = next(bar for bar in drawn if bar["series"] == series and "4" in bar.values())
    expected = results.filter(scenario=scenarios["scenario"][0], method="constant")[column].median()
    assert float(top["Median"]) == pytest.approx(expected, abs=6e-5)


def test_selection_shares(study):
    scenarios, results = study
    drawn = marks(report.selection_shares(results, scenarios.head(1)), "bar")
    selected = results.filter(scenario=scenarios["scenario"][0])["selected"].drop_nulls()
    expected = {name: f"{(selected == name).mean():.1%}" for name in selected}
    assert {bar["candidate"]: bar["share"] for bar in drawn} == expected


def test_the_map_names_the_lowest_mean(study):
    scenarios, results = study
    results = results.filter(pl.col("method") != "adaptive")
    means = results.group_by("scenario", "method").agg(pl.mean("rmse")).sort("scenario", "rmse")
    expected = means.unique("scenario", keep="first", maintain_order=True)["method"].to_list()
    drawn = marks(report.best_method_map(results, scenarios), "text mark")
    assert [cell["Best"] for cell in drawn] == expected


@pytest.mark.parametrize("count", [1, 30, 400])
@pytest.mark.parametrize("distinct", [1, 7, 400])
def test_each_scenario_has_a_cell_of_its_own(count, distinct):
    labels = pl.DataFrame({"scenario": range(count), "n": np.arange(count) % distinct})
    assert Grid(labels).cells().frame.n_unique(["row", "column"]) == count


def test_bad_input_is_named(study):
    scenarios, results = study
    for arguments, options, message in [
        ((results, scenarios), {"metric": "rsme"}, "rmse"),
        ((results, scenarios), {"by": "shap"}, "shape"),
        ((results.drop("rmse"), scenarios), {}, "no column 'rmse'"),
        ((results.clear(), scenarios), {}, "no row of these scenarios"),
        (([], scenarios), {}, "results is a list"),
        ((results, results), {}, "scenarios"),
    ]:
        with pytest.raises(InputError, match=message):
            report.box_plots(*arguments, **options)
    with pytest.raises(InputError, match="adaptive"):
        report.selection_shares(results.filter(method="linear"), scenarios)
