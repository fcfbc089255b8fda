"""The saved rows of a run, each known by its scenario's key, its method and its replication.

A row is in `results.parquet`, or in a piece that waits to be folded into it. A piece never changes,
and is named by the checksum of its content. Where an interruption has left a row in both, it is
read once.

A set of replications is an int, whose bit r stands for replication r.
"""

from __future__ import annotations

import hashlib
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from htekit._files import replacing
from htekit.simulation._format_1 import PUBLISHED, keys_by_id
from htekit.simulation._manifest import FORMAT_1, PIECES, RESULTS
from htekit.simulation._results import KEY, row_schema

_ROW = (KEY, "replication", "method")


def first(count: int) -> int:
    """The set of the first `count` replications."""
    return (1 << count) - 1


def ranges(replications: int) -> list[range]:
    """A set of replications, as stretches of consecutive ones."""
    return [range(*ones.span()) for ones in re.finditer("1+", f"{replications:b}"[::-1])]


class Saved:
    """Which rows a folder holds, and in which files.

    A read raises `FileNotFoundError` if a command has replaced those files since.
    """

    def __init__(
        self, folder: Path, manifest: Mapping[str, Any], catalog: pl.DataFrame | None
    ) -> None:
        self.folder = folder
        self.schema = row_schema(manifest["metrics"])
        self.held: defaultdict[tuple[str, str], int] = defaultdict(int)
        """The replications of each key and method."""
        self.candidates: set[str] = set()
        """The values found in the column `selected`."""
        self.pieces: dict[Path, None] = {}
        self.damaged: list[Path] = []
        """The files that fail their checksum, and `results.parquet` if it has gone missing."""
        # The salt enters every piece's checksum, so that a piece of another run is never taken.
        self._salt = manifest["salt"].encode()
        self._spans: defaultdict[str, list[tuple[int, int, Path]]] = defaultdict(list)
        self._keys: dict[int, str] = {}
        self._ids: dict[str, int] = {}
        self._overlaps = False
        for piece in sorted((folder / PIECES).glob("[!.]*.arrow")):
            with suppress(FileNotFoundError):  # A command that is ending has just folded it.
                content = piece.read_bytes()
                if piece.name == self._name(content):
                    self._register(pl.read_ipc(content, columns=[*_ROW, "selected"]).lazy(), piece)
                else:
                    self.damaged.append(piece)
        if not self._open_results(manifest["checksums"], catalog):
            self.damaged.append(folder / RESULTS)

    def add(self, parts: Iterable[pl.DataFrame]) -> Path:
        """Save rows as a new piece."""
        rows = pl.concat(parts, rechunk=True)
        buffer = io.BytesIO()
        rows.write_ipc(buffer, compression="lz4")
        piece = self.folder / PIECES / self._name(buffer.getvalue())
        piece.parent.mkdir(exist_ok=True)
        with replacing(piece) as draft:
            draft.write_bytes(buffer.getvalue())
        self._register(rows.lazy(), piece)
        return piece

    def follow_fold(self, keys: dict[int, str], kept: set[Path]) -> None:
        """Take note that `results.parquet` now has the rows of `keys`, and `kept` the others."""
        with (self.folder / RESULTS).open("rb") as file:
            self._identity = _identity(file)
        self._keys, self._ids = keys, {key: number for number, key in keys.items()}
        self.pieces, self._overlaps = dict.fromkeys(kept), False
        for spans in self._spans.values():
            spans[:] = {span for span in spans if span[2] in kept}

    def missing(self, key: str, methods: Iterable[str], count: int) -> dict[tuple[str, ...], int]:
        """A scenario's first `count` replications, split by the methods that they lack."""
        parts: dict[tuple[str, ...], int] = {(): first(count)}
        for method in methods:
            held = self.held.get((key, method), 0)
            parts = {
                lacking: part
                for others, whole in parts.items()
                for lacking, part in ((others, whole & held), ((*others, method), whole & ~held))
                if part
            }
        return {lacking: part for lacking, part in parts.items() if lacking}

    def read(self, keys: list[str], replications: range) -> pl.DataFrame:
        start, stop = replications.start, replications.stop
        pieces = {
            piece
            for key in keys
            for low, high, piece in self._spans.get(key, ())
            if low < stop and start < high
        }
        within = pl.col("replication").is_between(start, stop - 1)
        wanted = pl.col(KEY).is_in(keys) & within
        parts = [pl.read_ipc(piece.read_bytes()).filter(wanted).lazy() for piece in sorted(pieces)]
        return self._joined(parts, keys, within).collect()

    def scan(self) -> pl.LazyFrame:
        scans = [pl.scan_ipc(piece, glob=False) for piece in self.pieces]
        if not all(map(Path.exists, self.pieces)):
            raise FileNotFoundError(self.folder / PIECES)
        return self._joined(scans, self._ids, pl.lit(True))

    def scan_results(self) -> pl.LazyFrame:
        """`results.parquet` as it was written. The frame keeps the file open."""
        with (self.folder / RESULTS).open("rb") as file:
            if _identity(file) != self._identity:
                raise FileNotFoundError(file.name)
            return pl.scan_parquet(file)

    def _joined(
        self, pieces: list[pl.LazyFrame], keys: Iterable[str], within: pl.Expr
    ) -> pl.LazyFrame:
        """Rows of pieces, with the folded rows of `keys`. A metric that a file lacks is null."""
        ids = [self._ids[key] for key in keys if key in self._ids]
        folded = [self._folded(ids).filter(within)] if ids else []
        rows = pl.concat([self.schema.to_frame().lazy(), *pieces, *folded], how="diagonal")
        return rows.unique(_ROW, keep="first") if self._overlaps else rows

    def _folded(self, ids: list[int]) -> pl.LazyFrame:
        # The file is sorted by id, so the bounds let Polars skip most of its row groups.
        scenario = pl.col("scenario")
        rows = self.scan_results().filter(
            scenario.is_between(min(ids), max(ids)), scenario.is_in(ids)
        )
        key = scenario.replace_strict(self._keys, return_dtype=pl.String)
        return rows.with_columns(key.alias(KEY)).drop("scenario", "scenario_key", strict=False)

    def _open_results(self, checksums: list[str | None], catalog: pl.DataFrame | None) -> bool:
        """Index `results.parquet`. Returns False if rows that it should hold are out of reach."""
        found = None
        with suppress(FileNotFoundError), (self.folder / RESULTS).open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            self._identity, results = _identity(file), pl.scan_parquet(file)
        if found is not None and found in checksums:
            scenarios = results.select("scenario", "scenario_key").unique()
            self._keys = dict(scenarios.collect(engine="streaming").rows())
        elif FORMAT_1 not in checksums:
            return found in checksums
        elif catalog is None:
            return found is None
        elif found is not None and (keys := keys_by_id(results, catalog, self.folder)):
            self._keys = keys
        else:
            counts = catalog.select(KEY, PUBLISHED).rows()
            held = {key: bits for (key, _), bits in self.held.items()}
            return not any(first(count) & ~held.get(key, 0) for key, count in counts)
        # Scenarios with equal parameters each have the rows, of which one copy is read.
        self._ids = {key: number for number, key in self._keys.items()}
        before = dict(self.held), self._overlaps
        if self._ids:
            self._register(self._folded(list(self._ids.values())), None)
        if self.held == before[0]:
            self._ids, self._overlaps = {}, before[1]
        return True

    def _register(self, rows: pl.LazyFrame, piece: Path | None) -> None:
        replication = pl.col("replication")
        bounds = {"start": replication.min(), "stop": replication.max() + 1, "count": pl.len()}
        stretches = rows.group_by(KEY, "method").agg(**bounds).collect(engine="streaming")
        if (stretches["stop"] - stretches["start"] != stretches["count"]).any():
            # In a stretch of consecutive replications, replication minus row number is constant.
            ordered = rows.select(_ROW).sort(KEY, "method", "replication").collect()
            stretch = replication - pl.int_range(pl.len())
            stretches = ordered.group_by(KEY, "method", stretch=stretch).agg(**bounds)
        held = self.held
        shared = stretches.group_by(KEY, "start", "stop").agg("method")
        for key, start, stop, methods in shared.rows():
            added = first(stop - start) << start
            for method in methods:
                earlier = held[key, method]
                held[key, method] = earlier | added
                if earlier & added:
                    self._overlaps = True
            if piece:
                self._spans[key].append((start, stop, piece))
        if piece:
            self.pieces[piece] = None
        selected = rows.select("selected").drop_nulls().unique().collect(engine="streaming")
        self.candidates.update(selected["selected"])

    def _name(self, content: bytes) -> str:
        digest = hashlib.sha256(self._salt)
        digest.update(content)
        return f"{digest.hexdigest()[:32]}.arrow"


def _identity(file: IO[bytes]) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns
