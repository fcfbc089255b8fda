"""Reading a run's folder, finished or not."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from htekit._arguments import require_memory
from htekit._files import PathLike, replacing, require_writable, user_path
from htekit.errors import InputError
from htekit.pages.numbers import counted
from htekit.scenarios import labels, truth
from htekit.simulation._pieces import Pieces
from htekit.simulation._results import KEY, ROW_BYTES, as_results, with_ids
from htekit.simulation._summary import labelled, summarized
from htekit.simulation.report.page import page_of

FORMAT = "htekit run"
FORMAT_VERSION = 1
MANIFEST = "run.json"
SCENARIOS = "scenarios.parquet"
TRUTH = "truth.parquet"
PIECES = "pieces"
REPORT = "report.html"
# This column of scenarios.parquet counts each scenario's replications in the last results.parquet.
PUBLISHED = "htekit:published"
# Results depend on these settings, on a scenario's parameters, and on nothing else.
RESULT_SETTINGS = ("numerics_version", "seed", "population", "definitions")
_CHUNK_ROWS = 20_000


def read_manifest(folder: Path) -> dict[str, Any]:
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
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder} has the format version {manifest.get('format_version')!r}, and this htekit "
            f"reads version {FORMAT_VERSION}; use the htekit that wrote it."
        )
    methods, definitions = manifest.get("methods"), manifest.get("definitions")
    if not (
        manifest.keys() >= set(RESULT_SETTINGS)
        and isinstance(methods, list)
        and isinstance(definitions, dict)
        and sorted(map(str, methods)) == sorted(definitions)
    ):
        raise damaged
    return manifest


def read_pieces(folder: Path, manifest: Mapping[str, Any]) -> Pieces:
    salt = json.dumps({name: manifest[name] for name in RESULT_SETTINGS}, sort_keys=True)
    return Pieces(folder / PIECES, salt)


def read_frame(path: Path) -> pl.DataFrame:
    content = path.read_bytes() if path.exists() else b""
    try:
        return pl.read_parquet(content)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(
            f"{path} is missing or damaged. Remove it and run the simulation's command again, "
            "which keeps the saved replications."
        ) from None


def is_resampled(scenarios: pl.DataFrame) -> pl.Series:
    kinds = pl.col("covariates").list.first().struct.field("kind")
    return scenarios.select(kinds == "resampled").to_series()


class Run:
    """A run's folder as it was when it was opened. `open_run` and `simulate_to_folder` return one.

    Attributes:
        folder: The folder's path.
        settings: The content of `run.json`: `seed`, `population`, `methods`, the builds, and more.
        scenarios: Every scenario that the folder has been asked for.

    Example:
        >>> import htekit
        >>> scenarios = htekit.scenarios.grid(n=500)
        >>> _ = htekit.simulate(scenarios, replications=2, out="run", report=False)
        >>> run = htekit.simulation.open_run("run")
        >>> run.settings["seed"], run.load(replications=1).height
        (0, 7)
    """

    def __init__(
        self, folder: Path, settings: Mapping[str, Any], catalog: pl.DataFrame, pieces: Pieces
    ) -> None:
        self.folder = folder
        self.settings = settings
        self.scenarios = catalog.drop(KEY, PUBLISHED)
        self._catalog = catalog
        self._pieces = pieces

    def __repr__(self) -> str:
        return f"<Run of {counted(self.scenarios.height, 'scenario')} in {self.folder}>"

    @cached_property
    def truth(self) -> pl.DataFrame:
        """Each scenario's true benefit by baseline risk, as `scenarios.truth` gives it."""
        resampled = is_resampled(self.scenarios)
        parts = [] if resampled.all() else [truth(self.scenarios.filter(~resampled))]
        if resampled.any():
            ids = self._catalog.select(KEY, "scenario")
            parts.append(ids.join(read_frame(self.folder / TRUTH), on=KEY).drop(KEY))
        return pl.concat(parts, how="diagonal_relaxed").sort("scenario", "quantile")

    def scan(self) -> pl.LazyFrame:
        """All saved results, in no particular order, without reading them yet."""
        return with_ids(self._pieces.scan(), self._catalog)

    def results(
        self, *, ids: list[int] | None = None, replications: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """Read the saved results in order, a part at a time.

        Args:
            ids: Only the scenarios with these ids; by default all.
            replications: Only the first so many replications of each; by default all.

        Yields:
            Frames like that of `simulate`, of about 20,000 rows at most.
        """
        for results, _ in self._parts(ids, replications):
            yield from results

    def summaries(
        self, *, ids: list[int] | None = None, replications: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """Summarise the saved results, some scenarios at a time.

        Args:
            ids: Only the scenarios with these ids; by default all.
            replications: Only the first so many replications of each; by default all.

        Yields:
            Frames like that of `summarize`, with the scenarios' labels.
        """
        for _, summaries in self._parts(ids, replications):
            yield from summaries

    def load(
        self, *, ids: list[int] | None = None, replications: int | None = None
    ) -> pl.DataFrame:
        """Read the saved results as one frame.

        Args:
            ids: Only the scenarios with these ids; by default all.
            replications: Only the first so many replications of each; by default all.

        Returns:
            A frame like that of `simulate`.

        Raises:
            InputError: If the results would not fit in memory.
        """
        count = sum(group.height * end for group, end in self._groups(ids, replications))
        require_memory(
            f"Reading the results in {self.folder}",
            count * len(self.settings["methods"]) * ROW_BYTES,
            remedy="Read a part of them through htekit.simulation.open_run(folder).scan().",
        )
        return pl.concat(self.results(ids=ids, replications=replications))

    def write_report(self) -> Path:
        """Write `report.html` from the saved results, and return its path."""
        require_writable(self.folder / REPORT)
        page = page_of(self.scan(), labels(self.scenarios), self.truth, self.settings)
        with replacing(self.folder / REPORT) as draft:
            draft.write_text(page, encoding="utf-8")
        return self.folder / REPORT

    @property
    def _window(self) -> int:
        """How many replications to hold at once."""
        return max(1, _CHUNK_ROWS // len(self.settings["methods"]))

    def _parts(
        self, ids: list[int] | None = None, replications: int | None = None
    ) -> Iterator[tuple[Iterable[pl.DataFrame], Iterable[pl.DataFrame]]]:
        """Lazy results and summaries, for one group of scenarios at a time."""
        candidates, names = sorted(self._pieces.candidates), labels(self.scenarios)

        def summary(results: pl.DataFrame) -> pl.DataFrame:
            return labelled(summarized(results, candidates), names)

        def by_method(group: pl.DataFrame, end: int) -> Iterator[pl.DataFrame]:
            for method in self.settings["methods"]:
                yield pl.concat(part.filter(method=method) for part in self._windows(group, end))

        for group, end in self._groups(ids, replications):
            if end <= self._window:
                results = list(self._windows(group, end))
                yield results, map(summary, results)
            else:
                # Quantiles need all of a method's replications at once, but not all the methods.
                yield self._windows(group, end), map(summary, by_method(group, end))

    def _groups(
        self, ids: list[int] | None, replications: int | None
    ) -> Iterator[tuple[pl.DataFrame, int]]:
        """Groups of scenarios that fit in a window, each with its largest replication count."""
        catalog = self._catalog.select(KEY, "scenario").sort("scenario")
        if ids is not None:
            catalog = catalog.filter(pl.col("scenario").is_in(ids))
        first = held = longest = 0
        for position, key in enumerate(catalog[KEY]):
            end = self._pieces.end(key)
            end = end if replications is None else min(end, replications)
            if held and held + end > self._window:
                yield catalog[first:position], longest
                first, held, longest = position, 0, 0
            held, longest = held + end, max(longest, end)
        yield catalog[first:], longest

    def _windows(self, group: pl.DataFrame, end: int) -> Iterator[pl.DataFrame]:
        for start in range(0, max(end, 1), self._window):
            window = range(start, min(start + self._window, end))
            parts = self._pieces.read(group[KEY].to_list(), window)
            yield as_results(parts, group, self.settings["methods"])


def open_run(folder: PathLike) -> Run:
    """Open a finished or a partial run, even while it is running.

    Damaged pieces are left out, with a warning.

    Args:
        folder: The folder that `simulate` was given as `out`.

    Returns:
        The run as it is now, from which results can be read a part at a time.

    Raises:
        InputError: If the folder holds no run, or one of a format that this htekit cannot read.

    Example:
        >>> import htekit
        >>> scenarios = htekit.scenarios.grid(n=500)
        >>> _ = htekit.simulate(scenarios, replications=2, out="run", report=False)
        >>> htekit.simulation.open_run("run").scan().filter(method="linear").collect().height
        2
    """
    path = user_path("folder", folder)
    manifest = read_manifest(path)
    pieces = read_pieces(path, manifest)
    if pieces.unusable:
        warnings.warn(
            f"{len(pieces.unusable):,} damaged piece(s) in {pieces.folder} are left out. Run the "
            "simulation's command again to recompute them.",
            stacklevel=2,
        )
    return Run(path, manifest, read_frame(path / SCENARIOS), pieces)


def load_results(folder: PathLike) -> pl.DataFrame:
    """Read every result saved in a run's folder, finished or not.

    Args:
        folder: The folder that `simulate` was given as `out`.

    Returns:
        A row for each scenario, replication and method, as `simulate` returns them.

    Raises:
        InputError: If the folder holds no readable run, or its results would not fit in memory.

    Example:
        >>> import htekit
        >>> scenarios = htekit.scenarios.grid(n=500)
        >>> _ = htekit.simulate(scenarios, replications=2, out="run", report=False)
        >>> htekit.load_results("run").height
        14
    """
    return open_run(folder).load()


def write_report(folder: PathLike) -> Path:
    """Rebuild `report.html` of a finished or a partial run.

    Args:
        folder: The folder that `simulate` was given as `out`.

    Returns:
        The page's path.

    Raises:
        InputError: If the folder holds no readable run or is unwritable, or if the figure engine
            cannot run, as under `ulimit -v`.

    Example:
        >>> import htekit
        >>> scenarios = htekit.scenarios.grid(n=500)
        >>> _ = htekit.simulate(scenarios, replications=2, out="run", report=False)
        >>> htekit.simulation.write_report("run").name
        'report.html'
    """
    return open_run(folder).write_report()
