"""Times `load_trial` on CSV files that are long, wide, quoted and full of levels.

Run: python benches/loading.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import htekit

ROLES = {"outcome": "death", "treatment": "arm", "control": "placebo"}
USUAL = ["age", "sex", "least(systolic_bp, 120)", "heart_rate", "killip_class", "creatinine"]


def cases():
    """Each case's name, frame, covariates and options of `write_csv`."""
    draw = np.random.default_rng(0)
    for n in (4_000, 40_000, 1_000_000):
        trial = htekit.example_trial(n=n)
        yield f"{n:,} patients", trial, USUAL, {}
    yield "the same, text quoted", trial, USUAL, {"quote_style": "non_numeric"}
    yield "the same, decimal commas", trial, USUAL, {"separator": ";", "decimal_comma": True}
    trial = htekit.example_trial(n=5_000)
    wide = trial.hstack(pl.DataFrame(draw.normal(size=(5_000, 2_000)).round(3)))
    yield "5,000 x 2,000, 6 covariates", wide, USUAL, {}
    yield "5,000 x 2,000, all covariates", wide, wide.columns[-2_000:], {}
    sites = pl.Series([f"site {number}" for number in draw.integers(500, size=40_000)])
    yield (
        "40,000, 500 levels",
        htekit.example_trial(n=40_000).with_columns(site=sites),
        ["site"],
        {},
    )


def peak_megabytes():
    memory = psutil.Process().memory_info()
    if hasattr(memory, "peak_wset"):
        return memory.peak_wset / 1e6
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return float("nan")


def measure(path, covariates):
    """In a process of its own, so that the peak is this file's."""
    load_trial = htekit.load_trial
    start = time.process_time()
    load_trial(path, **ROLES, covariates=covariates)
    print(f"{time.process_time() - start:.2f} s | {peak_megabytes():,.0f} MB |")


def main():
    print("| file | size | CPU time | peak memory |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trial.csv"
        for name, frame, covariates, options in cases():
            frame.write_csv(path, **options)
            print(f"| {name} | {path.stat().st_size / 1e6:,.1f} MB | ", end="", flush=True)
            subprocess.run([sys.executable, __file__, path, *covariates], check=True)


if __name__ == "__main__":
    measure(sys.argv[1], sys.argv[2:]) if sys.argv[1:] else main()
