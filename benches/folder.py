"""The size and speed of a run's folder as large as the first study's, against htekit 0.1.0.

python benches/folder.py OLD   # OLD is the folder `python` of a built checkout of 0.1.0

The old version writes the folder, and this one migrates a copy of it. Only two replications of each
scenario are simulated. The others are those times a random factor, which gives every number random
digits and keeps equal the numbers that are equal in real rows.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE = """
import numpy as np
from htekit.simulation import _batch

simulated, real = _batch._run_task, {}

def imitated(job, task, stop):
    key = task.scenario.key
    if key not in real:
        [real[key]] = simulated(job, task._replace(replications=range(2), shared=False), stop)
    count = len(job.specs)
    replication = np.repeat(task.replications, count)
    source = replication % 2 * count + np.arange(len(replication)) % count
    draws = np.random.default_rng([task.scenario.id, task.replications.start])
    factor = np.repeat(draws.uniform(0.7, 1.3, len(task.replications)), count)
    rows = {}
    for name, values in real[key].items():
        if isinstance(values, list):
            rows[name] = [values[row] for row in source]
        else:
            rows[name] = values[source] * (1 if name == "true_eqd" else factor)
    yield rows | {"replication": replication}

_batch._run_task = imitated
"""
RESUME = "simulate_to_folder(scenarios, folder, report=False)"
JOBS = {
    "`load_results`": ("assert load_results(folder).height == 724 * 500 * 7", 3),
    "a resume with nothing to do, `report=False`": (RESUME, 1),
    "the same with the page": ("simulate_to_folder(scenarios, folder)", 1),
}
TIMED = """
import sys, time
import htekit
from htekit.simulation import load_results, simulate_to_folder
scenarios, folder = htekit.scenarios.rekkas2023(), sys.argv[1]
{before}
times = []
for _ in range({repeats}):
    start = time.perf_counter()
    {job}
    times.append(time.perf_counter() - start)
print(sorted(times)[len(times) // 2])
"""


def python(environment, *arguments):
    ended = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    return ended.stdout if ended.returncode == 0 else sys.exit(ended.stderr)


def seconds(environment, folder, job, repeats=1, before=""):
    script = TIMED.format(job=job, repeats=repeats, before=before)
    return float(python(environment, "-c", script, folder))


def command_seconds(environment, folder):
    start = time.perf_counter()
    python(environment, "-m", "htekit", "simulate", "rekkas2023", "--out", folder)
    return time.perf_counter() - start


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def print_times(job, old, new):
    missed = "" if new <= old / 3 else " (missed)"
    print(f"| {job} | {old:.2f} s | {new:.2f} s | {old / 3:.2f} s{missed} |", flush=True)


def main(old_python, scratch):
    old = os.environ | {"PYTHONPATH": old_python}, scratch / "old"
    new = os.environ, scratch / "new"
    seconds(*old, RESUME, before=WRITE)
    shutil.copytree(old[1], new[1])
    migration = seconds(*new, "simulate_to_folder(scenarios, folder)")
    print("| job | 0.1.0 | now | target |\n|---|--:|--:|--:|")
    print(f"| migrating from format 1, and writing the page | | {migration:.1f} s | |")
    for name, job in JOBS.items():
        print_times(name, seconds(*old, *job), seconds(*new, *job))
    print_times(
        "the same as a command, with its tables", command_seconds(*old), command_seconds(*new)
    )
    size = megabytes(new[1])
    missed = "" if size <= 320 else " (missed)"
    print(f"| the folder's size | {megabytes(old[1]):.0f} MB | {size:.0f} MB | 320 MB{missed} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="htekit-") as temporary:
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__), Path(temporary))
