from collections.abc import Callable, Sequence
from typing import Any, TypedDict, final

from htekit._arrays import Floats
from htekit._records import Method, Scenario, Selection

class _DrawnTrial(TypedDict):
    x: Floats
    z: Floats
    y: Floats
    time: Floats | None
    competing: Floats | None
    horizon: float | None
    risk_control: Floats
    risk_treated: Floats

class _PopulationContents(TypedDict):
    patients: list[Floats]  # for each arm, how many patients each row stands for
    events: list[Floats]  # for each arm, the sum of those patients' outcomes
    true_benefit: Floats
    slices: int

@final
class Stop:
    def request(self) -> None: ...
    @property
    def requested(self) -> bool: ...

@final
class Simulator:
    def __new__(
        cls,
        parameters: Scenario,
        *,
        population: str,
        seed: int,
        resampled: Floats | None = None,
    ) -> Simulator: ...
    def run(
        self,
        specs: Sequence[Method],
        start: int,
        stop: int,
        flag: Stop | None = None,
        selection: Selection | None = None,
        observer: Callable[[Floats], object] | None = None,
    ) -> dict[str, Any]:
        """Columns with a row for each replication and method: text in lists, NaN for null.

        `observer` is called for each row that did not fail, in order, with its predicted benefit
        for the rows of `population_x`.
        """

    def evaluate(
        self, index: int, benefit: Floats, in_trial: Floats, selection: Selection | None = None
    ) -> dict[str, Any]:
        """The same columns, with one row, for predictions made elsewhere."""

    def trial(self, replication: int) -> _DrawnTrial: ...
    def for_each_patient(self, values: Floats) -> Floats:
        """Repeat a value for each row of `population_x` for the patients that it stands for."""

    def method_seed(self, replication: int) -> int: ...
    def population_x(self) -> Floats: ...
    def population_contents(self) -> _PopulationContents: ...

def row_quantiles(rows: Floats, probabilities: Floats) -> Floats:
    """A quantile of each sorted row, without the NaNs at its end."""

def memory_needed(parameters: Scenario, population: str) -> tuple[float, float]:
    """Bytes that threads share, and bytes for each."""

def numeric_columns(selection: Selection | None = None) -> list[str]: ...
