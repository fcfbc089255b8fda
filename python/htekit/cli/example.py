"""`htekit example`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from htekit.cli._output import print_lines


def run(
    out: Path = Path("example.csv"),
    *,
    n: int = 6000,
    seed: int = 0,
    censored: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write a simulated trial of a drug against placebo after a heart attack.

    Args:
        out: The .csv, .tsv or .parquet file to write.
        n: The number of patients.
        seed: The same seed gives the same trial.
        censored: Give it times to cardiac death, with censoring, and other deaths that compete.
    """
    from htekit.data import example_trial
    from htekit.data._example import HORIZON
    from htekit.data.files import OutputFile

    output = OutputFile(out)
    output.write(example_trial(n=n, seed=seed, censored=censored))
    outcome = "--outcome death"
    if censored:
        outcome = (
            '--outcome status --event "cardiac death" --competing "other death" --time days '
            f"--horizon {HORIZON}"
        )
    trial = f"{shlex.quote(str(output.path))} {outcome} --treatment arm --control placebo"
    covariates = "age sex systolic_bp heart_rate killip_class diabetes smoking creatinine"
    print_lines(
        [
            f"Wrote a simulated trial of {n:,} patients to {out}. None of them is real. Try:",
            "",
            f"htekit analyze {trial} --covariates {covariates} --adverse-events major_bleed "
            "--out report",
            f"htekit evaluate {trial} --benefit predicted_benefit --external",
        ]
    )
