"""What the results of a logistic and a Cox regression have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from htekit._arrays import Floats, require_finite
from htekit.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from htekit._core.logistic import _Fit

MAX_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Fitted:
    """The fields that each subclass describes."""

    names: tuple[str, ...]
    coef: Floats
    se: Floats
    covariance: Floats = field(repr=False)
    dropped: tuple[str, ...]
    deviance: float
    aic: float
    status: Literal["ok", "firth"]

    @property
    def coefficients(self) -> pl.DataFrame:
        """A frame of `term`, `estimate` and `se`; `se` is null for a dropped column."""
        import polars as pl

        columns = {"term": self.names, "estimate": self.coef, "se": self.se}
        return pl.DataFrame(columns, schema_overrides={"term": pl.String}, nan_to_null=True)


def fields_of(fit: _Fit, names: tuple[str, ...]) -> dict[str, Any]:
    """The fields of `Fitted`, from the core's result."""
    se = np.sqrt(fit["covariance"].diagonal())
    se[se == 0] = np.nan
    return {**fit, "names": names, "se": se, "dropped": tuple(names[j] for j in fit["dropped"])}


@contextmanager
def naming_bad_values(matrix: Floats) -> Iterator[None]:
    """After the core's refusal, name any value that is not finite.

    The core refuses such values as it reads them, so a good fit needs no pass over them here.
    """
    try:
        yield
    except InputError:
        require_finite("x", matrix)
        raise


def column_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """Check the number of columns and their names, which by default are x1, x2 and so on."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"x has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Choose fewer, and check "
            "that patients are the rows."
        )
    if names is None:
        names = [f"x{j + 1}" for j in range(count)]
    elif isinstance(names, str) or not hasattr(names, "__len__") or len(names) != count:
        raise InputError(f"names is {names!r}; give a list with one for each of {count} columns.")
    elif len(set(map(str, names))) < count:
        raise InputError(f"The columns' names are {list(names)}; give each a name of its own.")
    return tuple(map(str, names))
