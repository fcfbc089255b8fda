import shutil

import polars as pl
import pytest
from selenium import webdriver

import htekit


@pytest.fixture(scope="session")
def study():
    """Two shapes by two harms, in small trials."""
    chosen = htekit.scenarios.rekkas2023().filter(
        pl.col("shape").is_in(["constant", "non-monotonic"]),
        pl.col("harm_level").is_in(["none", "strong"]),
        family="main",
        effect="moderate",
        n=1063,
        auc=0.75,
    )
    methods = ["constant", "linear", "adaptive"]
    return chosen, htekit.simulate(chosen, methods=methods, replications=12, threads=1)


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, offline."""
    driver_path = shutil.which("chromedriver")
    if driver_path is None:
        pytest.skip("chromedriver is not on the path")
    options = webdriver.ChromeOptions()
    if chromium := shutil.which("chromium"):
        options.binary_location = chromium
    # Chromium's sandbox does not start in a container.
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1300,900"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver
