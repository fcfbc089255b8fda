"""Methods compared on simulated trials: running a sweep, saving it and summarising it."""

from htekit.data import SimulatedTrial
from htekit.simulation._comparison import compare
from htekit.simulation._custom import Custom
from htekit.simulation._run import Run, load_results, open_run, write_report
from htekit.simulation._summary import summarize
from htekit.simulation._sweep import simulate, simulate_to_folder, simulate_trial

__all__ = [
    "Custom",
    "Run",
    "SimulatedTrial",
    "compare",
    "load_results",
    "open_run",
    "simulate",
    "simulate_to_folder",
    "simulate_trial",
    "summarize",
    "write_report",
]
