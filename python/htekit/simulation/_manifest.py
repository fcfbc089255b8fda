"""The names of a run's files, and `run.json`, which says what the folder holds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from htekit._fork import require_polars
from htekit.errors import InputError
from htekit.simulation._metrics import DEFAULT

FORMAT = "htekit run"
FORMAT_VERSION = 2
MANIFEST = "run.json"
SCENARIOS = "scenarios.parquet"
TRUTH = "truth.parquet"
PIECES = "pieces"
RESULTS = "results.parquet"
SUMMARY = "summary.csv"
REPORT = "report.html"
# A result depends on its scenario, replication and method, on the numerics version, and on these
# settings, which every command on a folder must therefore repeat. Each has the value that a folder
# which does not record it was run with.
IDENTITY: dict[str, Any] = {
    "seed": 0,
    "population": "expected",
    "metrics": [DEFAULT],
    "threshold": 0.0,
}
# Among the manifest's `checksums`, this stands for a results.parquet of format 1, which has none.
FORMAT_1 = "format 1"
_SALTED_IN_FORMAT_1 = ("numerics_version", "seed", "population", "definitions")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The content of `run.json`. That of format 1 gains what format 2 has added."""
    require_polars()
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} has no {MANIFEST}; give a folder that simulate wrote.")
    damaged = InputError(
        f"{path} is damaged, or is not htekit's; restore it, or choose another folder."
    )
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise damaged from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise damaged
    if manifest.get("format_version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"{folder} has the format version {manifest.get('format_version')!r}, and this htekit "
            f"reads versions up to {FORMAT_VERSION}; use the htekit that wrote it."
        )
    if not manifest.keys() >= set(_SALTED_IN_FORMAT_1):
        raise damaged
    if manifest["format_version"] == 1:
        salt = json.dumps({name: manifest[name] for name in _SALTED_IN_FORMAT_1}, sort_keys=True)
        manifest |= {"salt": salt, "checksums": [FORMAT_1], "current": []}
    kinds = {"methods": list, "definitions": dict, "salt": str, "checksums": list, "current": list}
    if not all(isinstance(manifest.get(name), kind) for name, kind in kinds.items()):
        raise damaged
    if sorted(map(str, manifest["methods"])) != sorted(manifest["definitions"]):
        raise damaged
    manifest = IDENTITY | manifest
    metrics = manifest["metrics"]
    if not (isinstance(metrics, list) and all(isinstance(name, str) for name in metrics)):
        raise damaged
    return manifest


def differences(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    """Why a command with the `wanted` settings cannot add to a folder, each with its remedy."""
    if saved["numerics_version"] != wanted["numerics_version"]:
        yield (
            f"of numerics version {saved['numerics_version']}, and this htekit has version "
            f"{wanted['numerics_version']}. Use the htekit that began it"
        )
    for name in IDENTITY:
        is_same = (
            sorted(saved[name]) == sorted(wanted[name])
            if name == "metrics"
            else saved[name] == wanted[name]
        )
        if not is_same:
            yield f"with the {name} {saved[name]!r}, not {wanted[name]!r}. Give the same {name}"
    for label, definition in wanted["definitions"].items():
        earlier = saved["definitions"].get(label, definition)
        if earlier != definition and not (is_unversioned(earlier) and "version" in definition):
            yield (
                f"in which the method {label!r} was another, or had another version. Restore the "
                "method, give this one another label"
            )


def is_unversioned(definition: Mapping[str, Any]) -> bool:
    """Whether a method is a user's function without a version. Format 1 has a hash of its code."""
    return definition == {"version": None} or "function" in definition


def read_frame(path: Path) -> pl.DataFrame:
    content = path.read_bytes() if path.exists() else b""
    try:
        return pl.read_parquet(content)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(
            f"{path} is missing or damaged. Remove it and run the simulation's command again, "
            "which keeps the saved replications."
        ) from None
