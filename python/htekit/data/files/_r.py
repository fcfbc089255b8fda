"""R's data frames, with their factors, dates and haven's value labels."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from htekit.data._spelling import Header
from htekit.data._table import Table
from htekit.data.files._request import Request
from htekit.data.files._statistical import value_labels
from htekit.errors import InputError, import_extra

_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6}


@dataclass(frozen=True)
class _Classed:
    """An object as R stores it. Only the columns that are wanted get converted."""

    values: Any
    attributes: Mapping[str, Any]

    @property
    def classes(self) -> list[str]:
        return list(self.attributes.get("class", ()))


def read(path: Path, request: Request) -> Table:
    rdata = import_extra("rdata", extra="r", purpose="Reading an R file")
    classes = ["data.frame", "factor", "haven_labelled", "integer64", *_MICROSECONDS]
    with warnings.catch_warnings():
        # It warns of every other class, such as a tibble's, and then tries the next one.
        warnings.simplefilter("ignore")
        content = rdata.conversion.convert(
            rdata.parser.parse_file(path),
            dict.fromkeys(classes, _Classed),
            default_encoding=request.encoding,
        )
    objects = content if isinstance(content, Mapping) else {path.stem: content}
    frames = {
        str(name): each
        for name, each in objects.items()
        if isinstance(each, _Classed) and "data.frame" in each.classes
    }
    headers = {name: list(map(str, each.attributes["names"])) for name, each in frames.items()}
    chosen = request.choose("data frame", headers)
    header = Header(headers[chosen])
    columns = {name: frames[chosen].values[name] for name in request.columns(header)}
    cells = pl.DataFrame({name: _series(name, column) for name, column in columns.items()})
    labels = {name: _labels(column) for name, column in columns.items()}
    return replace(Table.of(cells, header), labels=labels, stores_floats=True)


def _series(name: str, column: Any) -> pl.Series:
    if not isinstance(column, _Classed):
        return _vector(name, column)
    if "integer64" in column.classes:
        whole = pl.Series(np.asarray(column.values, np.float64).view(np.int64))
        return whole.replace(np.iinfo(np.int64).min, None)
    values, attributes = _vector(name, column.values), column.attributes
    if "factor" in column.classes:
        return _vector(name, attributes["levels"]).gather(values - 1).cast(pl.Categorical)
    for kind, scale in _MICROSECONDS.items():
        if kind in column.classes:
            times = (values * scale).round().cast(pl.Int64).cast(pl.Datetime("us"))
            return times.dt.date() if kind == "Date" else times
    undefined = values.is_in(np.asarray(attributes.get("na_values", [])).tolist())
    if "na_range" in attributes:
        undefined |= values.is_between(*attributes["na_range"])
    return values.set(undefined.fill_null(False), None)


def _vector(name: str, values: Any) -> pl.Series:
    if getattr(values, "ndim", None) != 1:
        raise InputError(f"{name!r} is a list or a matrix. Give one number or text a row.")
    plain = np.asarray(values)
    if plain.dtype.kind in "OU":
        series = pl.Series(plain.tolist(), dtype=pl.String)
    else:
        series = pl.Series(plain.astype(plain.dtype.newbyteorder("=")), nan_to_null=True)
    return series.scatter(np.flatnonzero(np.ma.getmask(values)), None)


def _labels(column: Any) -> dict[str, str]:
    if not isinstance(column, _Classed) or column.attributes.get("labels") is None:
        return {}
    codes = column.attributes["labels"]
    return value_labels(zip(codes.values.tolist(), codes[codes.dims[0]].values, strict=True))
