"""Writing a run's folder, so that any interruption leaves one that can be resumed."""

from __future__ import annotations

import io
import json
import os
import platform
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock
import polars as pl

from htekit import _core
from htekit._arrays import Floats
from htekit._files import replacing, require_writable
from htekit.data import write_csv
from htekit.errors import InputError
from htekit.pages.drawing import EngineError
from htekit.scenarios import Scenario, checked, truth
from htekit.scenarios._frame import label_names
from htekit.simulation._results import KEY
from htekit.simulation._run import (
    FORMAT,
    FORMAT_VERSION,
    MANIFEST,
    PIECES,
    PUBLISHED,
    REPORT,
    SCENARIOS,
    TRUTH,
    Run,
    is_resampled,
    read_frame,
    read_manifest,
    read_pieces,
)

RESULTS = "results.parquet"
SUMMARY = "summary.csv"
_LOCK = ".htekit.lock"
_DRAFTS = "*.????????.part"
_FIRST_SAVE_SECONDS = 0.25
_MAX_UNSAVED_SECONDS = 5.0
_PIECE_ROWS = 8_000
_ROW_GROUP = 16_000


@contextmanager
def writing(folder: Path, settings: Mapping[str, Any]) -> Iterator[Writer]:
    """Lock the folder and yield its writer. A folder that is refused is left unchanged."""
    require_writable(folder / MANIFEST)
    require_writable(folder / PIECES / MANIFEST)
    _require_usable(folder, settings)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {folder}; wait for it to end, or choose another folder."
        ) from None
    with lock:
        # Another run may have written to the folder between the first check and the lock.
        _require_usable(folder, settings)
        yield Writer(folder, settings)


def _require_usable(folder: Path, settings: Mapping[str, Any]) -> None:
    if (folder / MANIFEST).exists():
        difference = next(_differences(read_manifest(folder), settings), None)
        if difference:
            raise InputError(f"{folder} holds a run {difference}, or choose another folder.")
    elif folder.is_dir():
        for path in folder.iterdir():
            if path.name != _LOCK and not path.match(f"*{MANIFEST}.*.part"):
                raise InputError(
                    f"{folder} holds {path.name!r} and no run of htekit; choose a new or an empty "
                    "folder."
                )


def _differences(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    if saved["numerics_version"] != wanted["numerics_version"]:
        yield (
            f"of numerics version {saved['numerics_version']}, and this htekit has version "
            f"{wanted['numerics_version']}. Use the htekit that began it"
        )
    for name in ("seed", "population"):
        if saved[name] != wanted[name]:
            yield f"with the {name} {saved[name]!r}, not {wanted[name]!r}. Give the same {name}"
    if set(saved["methods"]) != set(wanted["methods"]):
        yield f"of the methods {saved['methods']}, not {wanted['methods']}. Give the same methods"
    for label, definition in wanted["definitions"].items():
        if saved["definitions"].get(label) != definition:
            yield (
                f"in which the method {label!r} was another: its code has changed, or a value or "
                "a library that it uses. Restore the method"
            )


class Writer:
    """Saves rows as they come. Nothing that an earlier command saved is ever dropped."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self._folder = folder
        earlier = read_manifest(folder) if (folder / MANIFEST).exists() else {}
        build = {
            "htekit": _core.VERSION,
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        }
        builds = earlier.get("builds", [])
        self._manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **settings,
            "builds": builds if build in builds else [*builds, build],
        }
        self._catalog = read_frame(folder / SCENARIOS) if (folder / SCENARIOS).exists() else None
        for draft in [*folder.glob(_DRAFTS), *(folder / PIECES).glob(_DRAFTS)]:
            draft.unlink(missing_ok=True)
        self._write(MANIFEST, json.dumps(self._manifest, indent=2).encode())
        (folder / PIECES).mkdir(exist_ok=True)
        self.pieces = read_pieces(folder, self._manifest)
        for file in self.pieces.unusable:
            file.replace(file.with_suffix(".damaged"))
        self._unsaved: list[pl.DataFrame] = []
        self._began = self._saved_at = time.monotonic()

    def add_scenarios(
        self, frame: pl.DataFrame, scenarios: list[Scenario], resampled: Floats | None
    ) -> list[tuple[Scenario, int]]:
        """Record a command's scenarios in the folder.

        Returns the scenarios whose pieces no longer cover what `results.parquet` had, each with the
        number of replications to restore.
        """
        listed = frame.with_columns(
            pl.col("scenario").cast(pl.Int64), pl.Series(KEY, [s.key for s in scenarios])
        )
        if resampled is not None:
            self._save_truth(listed.filter(is_resampled(frame)), resampled)
        self._catalog = _merged(self._catalog, listed)
        self._write_frame(SCENARIOS, self._catalog)
        counts = self._catalog.select(KEY, PUBLISHED).rows()
        damaged = self._catalog.filter(
            pl.Series([bool(self.pieces.missing(*count)) for count in counts])
        )
        known = {scenario.key: scenario for scenario in scenarios}
        # Resampled patients are not saved, so their scenarios are restored only when a command
        # lists them again.
        others = damaged.filter(~is_resampled(damaged)).drop(KEY, PUBLISHED)
        known |= {scenario.key: scenario for scenario in (checked(others) if len(others) else [])}
        return [(known[k], count) for k, count in damaged[KEY, PUBLISHED].rows() if k in known]

    def add(self, parts: list[pl.DataFrame]) -> None:
        """Buffer rows. They are saved often at the start of a run, and later every few seconds."""
        self._unsaved += parts
        now = time.monotonic()
        pause = min(max((now - self._began) / 4, _FIRST_SAVE_SECONDS), _MAX_UNSAVED_SECONDS)
        if now - self._saved_at >= pause or sum(map(len, self._unsaved)) >= _PIECE_ROWS:
            self.save()

    def save(self) -> None:
        parts, self._unsaved = self._unsaved, []
        if parts:
            with self._explaining():
                self.pieces.add(parts)
            self._saved_at = time.monotonic()

    def run(self) -> Run:
        assert self._catalog is not None
        return Run(self._folder, self._manifest, self._catalog, self.pieces)

    def publish(self, *, report: bool) -> None:
        """Write `results.parquet` and `summary.csv` from all saved pieces, a chunk at a time."""
        assert self._catalog is not None
        run = self.run()
        with (
            self._explaining(),
            replacing(self._folder / RESULTS) as results_draft,
            replacing(self._folder / SUMMARY) as summary_draft,
            results_draft.open("wb") as results_file,
            summary_draft.open("wb") as summary_file,
            ExitStack() as cleanup,
        ):
            # Chunks go through files, because Polars would run a generator on a thread of its own,
            # which Ctrl-C leaves running while Python ends.
            parts: list[Path] = []
            for results in _results(run, summary_file):
                parts.append(self._folder / f"{RESULTS}.{len(parts):08}.part")
                cleanup.callback(parts[-1].unlink, missing_ok=True)
                parts[-1].touch(0o600)
                with parts[-1].open("wb") as file:
                    results.write_ipc(file, compression="lz4")
            pl.scan_ipc(parts, glob=False).sink_parquet(
                results_file, compression="lz4", row_group_size=_ROW_GROUP
            )
        whole = [self._saved_without_gap(key) for key in self._catalog[KEY]]
        self._catalog = self._catalog.with_columns(pl.Series(PUBLISHED, whole))
        self._write_frame(SCENARIOS, self._catalog)
        if report:
            try:
                run.write_report()
            except EngineError as error:
                warnings.warn(
                    f"{error} The results are saved, but {REPORT} was not written; "
                    f"'htekit report {self._folder}' writes it later.",
                    stacklevel=4,
                )

    def _saved_without_gap(self, key: str) -> int:
        return self.pieces.missing(key, self.pieces.end(key) + 1)[0].start

    def _save_truth(self, listed: pl.DataFrame, resampled: Floats) -> None:
        """Save resampled scenarios' true benefit, which cannot be computed without patients."""
        listed = listed.unique(KEY)
        curves = truth(listed.drop(KEY), resampled).cast({"scenario": pl.Int64})
        curves = listed.select(KEY, "scenario").join(curves, on="scenario").drop("scenario")
        with suppress(InputError):  # The first such scenario finds no file.
            earlier = read_frame(self._folder / TRUTH)
            curves = pl.concat([earlier.join(listed, on=KEY, how="anti"), curves], how="diagonal")
        self._write_frame(TRUTH, curves)

    def _write_frame(self, name: str, frame: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
        self._write(name, buffer.getvalue())

    def _write(self, name: str, content: bytes) -> None:
        """Write and sync a file that cannot be recomputed, so that it outlasts a power cut."""
        with self._explaining(), replacing(self._folder / name) as draft, draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        # Polars wraps a failure of the disk in an error of its own.
        except (OSError, pl.exceptions.ComputeError) as error:
            # Windows does not replace a file that is open, as the summary may be in Excel.
            denied = isinstance(error, PermissionError)
            remedy = "close its files and check its permissions" if denied else "make room"
            raise OSError(
                f"Could not write to {self._folder} ({error}). What was saved is kept: {remedy}, "
                "then run the same command again."
            ) from error


def _results(run: Run, summary_file: IO[bytes]) -> Iterator[pl.DataFrame]:
    """A run's results, with their summary written on the way, so that they are read only once."""
    for results, summaries in run._parts():
        yield from results
        for summary in summaries:
            header = len(_csv(summary.clear())) if summary_file.tell() else 0
            summary_file.write(_csv(summary)[header:])


def _csv(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    write_csv(frame, buffer)
    return buffer.getvalue()


def _merged(earlier: pl.DataFrame | None, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed scenarios, then the earlier ones that they do not replace.

    An earlier scenario keeps its id unless a listed scenario has taken it.
    """
    if earlier is None:
        return listed.with_columns(pl.lit(0, pl.Int64).alias(PUBLISHED))
    published = earlier.group_by(KEY).agg(pl.col(PUBLISHED).max())
    listed = listed.join(published, on=KEY, how="left", maintain_order="left")
    listed = listed.with_columns(pl.col(PUBLISHED).fill_null(0))
    # Published grids repeat some parameters under other labels; those are scenarios of their own.
    alike = [
        name
        for name, kind in listed.schema.items()
        if name != "scenario" and not kind.is_nested() and earlier.schema.get(name) == kind
    ]
    kept = earlier.join(listed, on=alike, how="anti", nulls_equal=True)
    kept = kept.join(listed, on=[KEY, "scenario"], how="anti").sort("scenario")
    if kept.is_empty():
        return listed
    taken = pl.col("scenario").is_in(listed["scenario"].to_list())
    highest = max(*listed["scenario"], *kept["scenario"])
    free_id = pl.when(taken).then(highest + taken.cum_sum().cast(pl.Int64)).otherwise("scenario")
    retyped: Mapping[Any, type[pl.String]] = {
        name: pl.String
        for name, kind in listed.schema.items()
        if name in label_names(kept) and not _compatible(kind, kept.schema[name])
    }
    parts = [listed.cast(retyped), kept.with_columns(scenario=free_id).cast(retyped)]
    return pl.concat(parts, how="diagonal_relaxed")


def _compatible(one: pl.DataType, other: pl.DataType) -> bool:
    return one == other or (one.is_numeric() and other.is_numeric())
