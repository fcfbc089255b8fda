import polars as pl
import pytest
from selenium.webdriver.support.ui import Select, WebDriverWait

import htekit
from htekit.pages.numbers import with_error
from htekit.report import sweep_page
from htekit.simulation.report import summaries

MARKUP = "</script><!--<script> <img src=x onerror=\"console.error(1)\"> 'a.b' \\ {{ 7 }} &amp;"
FIGURES = ("boxes", "curves", "shares", "by-benefit", "by-risk")


def page_of(scenarios, results):
    methods = results["method"].unique(maintain_order=True)
    settings = {"methods": methods, "seed": 0, "population": "expected"}
    labels, truth = htekit.scenarios.labels(scenarios), htekit.scenarios.truth(scenarios)
    return sweep_page(results.lazy(), labels, truth, settings)


def settle(browser):
    WebDriverWait(browser, 600, 0.05).until(
        lambda _: browser.execute_script("return document.body.ariaBusy") == "false"
    )


@pytest.fixture
def visit(browser, tmp_path):
    def open_page(scenarios, results):
        path = tmp_path / "report.html"
        path.write_text(page_of(scenarios, results), encoding="utf-8")
        browser.get(path.as_uri())
        settle(browser)

    yield open_page
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def text(browser, selector):
    return browser.find_element("css selector", selector).get_attribute("textContent")


def pick(browser, label, value):
    Select(browser.find_element("xpath", f"//label[text()='{label}']/select")).select_by_value(
        value
    )
    settle(browser)


def shapes(browser):
    paths = "[...document.querySelectorAll(`#${id} .role-mark path`)].map(p => p.getAttribute('d'))"
    return browser.execute_script(f"return arguments[0].map(id => {paths})", FIGURES)


def test_choosing_a_scenario_changes_every_figure_and_the_table(browser, visit, study):
    scenarios, results = study
    visit(scenarios, results)
    before = shapes(browser)
    pick(browser, "Shape", "non-monotonic")
    pick(browser, "Harm", "strong")
    assert all(old and new and old != new for old, new in zip(before, shapes(browser), strict=True))
    chosen = scenarios.filter(shape="non-monotonic", harm_level="strong")["scenario"].item()
    assert text(browser, "#scenario").startswith(f"Scenario {chosen}:")
    median = results.filter(scenario=chosen, method="constant")["rmse"].median()
    shown, error = text(browser, "#medians td:nth-child(2)").strip(")").split(" (")
    assert float(shown) == round(median, len(error) - 2)
    compared = htekit.compare(results.filter(scenario=chosen)).row(0, named=True)
    paired = text(browser, "#paired")
    assert with_error(compared["difference"], compared["se"]) in paired
    assert compared["verdict"] in paired

    pick(browser, "Metric", "eqd")
    assert "Extreme quartile difference" in text(browser, "#boxes")
    pick(browser, "Side by side", "0")
    assert "Constant relative effect" in text(browser, "#boxes")
    browser.find_element("css selector", "#best .mark-text text").click()
    settle(browser)
    assert text(browser, "#scenario").startswith(f"Scenario {scenarios['scenario'][0]}:")


def test_labels_and_methods_stay_text(browser, visit, study):
    scenarios, results = study
    visit(
        scenarios.with_columns(pl.col("harm_level").replace("none", MARKUP)).rename(
            {"shape": "</script>"}
        ),
        results.with_columns(pl.col("method", "selected").replace("constant", MARKUP)),
    )
    assert text(browser, "#scenario").endswith(f"constant </script>, {MARKUP} harm")
    assert text(browser, "#medians td") == MARKUP
    assert "</script>" in text(browser, "#boxes")
    assert not browser.find_elements("tag name", "img")


def test_a_partial_run_with_gaps_and_failures(browser, visit, study):
    scenarios, results = study
    failing = pl.col("method") == "linear"
    visit(
        scenarios,
        results.filter(
            pl.col("scenario").is_in(scenarios["scenario"].gather([0, 3]).to_list()),
            pl.col("method") != "adaptive",
        ).with_columns(
            pl.when(~failing).then(pl.col(pl.Float64)),
            status=pl.when(failing).then(pl.lit("failed")).otherwise(pl.lit("firth")),
        ),
    )
    assert "2 of its 4 scenarios have no results" in text(browser, ".warning")
    assert not browser.find_element("id", "shares").is_displayed()
    rows = [row.text.split() for row in browser.find_elements("css selector", "#medians tr")]
    assert [row[-3:] for row in rows] == [["12", "12", "0"], ["12", "0", "12"]]
    pick(browser, "Harm", "strong")
    assert "non-monotonic benefit, strong harm" in text(browser, "#scenario")


def test_one_replication_of_one_scenario(browser, visit, study):
    scenarios, results = study
    visit(scenarios.head(1), results.head(1))
    assert text(browser, "#scenario") == f"Scenario {scenarios['scenario'][0]}"
    assert "constant" in text(browser, "#best")


def test_the_page_opens_on_a_base_case_and_shows_rejection_rates(browser, visit):
    scenarios = htekit.scenarios.rekkas2023().filter(pl.col("scenario").is_in([1, 218, 217, 289]))
    methods = htekit.methods.control_arm_experiment()
    results = htekit.simulate(scenarios, methods=methods, replications=10)
    p = pl.when(pl.col("replication") < 3).then(0.01).otherwise(0.5)
    visit(scenarios, results.with_columns(interaction_p=p))
    assert text(browser, "#scenario").startswith("Scenario 217:")
    assert "Interaction test rejects" in text(browser, "thead")
    assert "Trend test" not in text(browser, "thead")
    assert "0.3 (0.1)" in text(browser, "#medians")


def test_the_page_shows_the_metrics_that_there_are(browser, visit, study):
    scenarios, results = study
    kept = results.select("scenario", "replication", "method", "status", "selected", "eqd", "rmse")
    visit(scenarios, kept.rename({"rmse": "my.own"}))
    assert text(browser, "#metric").strip() == "Extreme quartile differencemy.own"
    pick(browser, "Metric", "my.own")
    assert "my.own" in text(browser, "#boxes")
    assert not browser.find_element("id", "best").is_displayed()


def test_a_run_with_nothing_saved_says_so(study):
    scenarios, results = study
    assert "No replication has been saved" in page_of(scenarios, results.clear())


def test_the_command_rebuilds_the_page(command, study, tmp_path):
    assert command("report", tmp_path)[0] == 2
    htekit.simulate(study[0].head(1), methods=["linear"], replications=2, out=tmp_path)
    page = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    assert command("report", tmp_path)[0] == 0
    assert (tmp_path / "report.html").read_bytes() == page


def test_a_folder_s_page_is_the_same_in_parts_and_gives_the_threshold(tmp_path, monkeypatch):
    scenarios = htekit.scenarios.grid(n=[400, 200, 300]).reverse()
    options = {
        "metrics": ["default", "regret"],
        "threshold": 0.03,
        "methods": ["overall", "linear"],
    }
    htekit.simulate(scenarios, replications=3, out=tmp_path, **options)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "treated above a benefit of 0.03." in page
    monkeypatch.setattr(summaries, "_MAX_VALUES", 1)
    assert htekit.simulation.write_report(tmp_path).read_text(encoding="utf-8") == page
