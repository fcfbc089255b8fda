"""The records that cross between Python and the Rust core.

Each mirrors the serde type of the same name in the core, where its fields are described. They are
typed dicts because some are also stored as JSON: a method in a run's folder, and a predictor in a
saved model.
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict

Status: TypeAlias = Literal["ok", "firth"]


class Description(TypedDict):
    risk: float
    effective_patients: float
    time_lost: float
    time_lost_variance: float
    followed: float
    reaches_horizon: bool
    curve: list[float]
    at_risk: list[float]


class Shape(TypedDict):
    shape: str
    strata: NotRequired[int]
    knots: NotRequired[int]
    candidates: NotRequired[list["Shape"]]


class RiskBasedMethod(TypedDict):
    risk_model: str | None
    shape: Shape
    shrink: NotRequired[bool]


class EffectMethod(TypedDict):
    fit: str
    products: NotRequired[list[str] | None]
    alpha: NotRequired[float]
    one_se: NotRequired[bool]
    folds: NotRequired[int]
    unpenalized: NotRequired[str]


class Method(TypedDict, total=False):
    risk_based: RiskBasedMethod
    effect: EffectMethod


class Linear(TypedDict):
    intercept: float
    slopes: list[float]


class SteppedCurve(TypedDict):
    shape: Literal["stepped"]
    cuts: list[float]
    control: list[float]
    treated: list[float]


class SmoothCurve(TypedDict):
    shape: Literal["smooth"]
    knots: list[float]
    control: Linear
    treated: Linear
    link: NotRequired[str]


class RiskBasedPredictor(TypedDict):
    kind: Literal["risk_based"]
    risk: Linear | None
    link: NotRequired[str]
    curve: SteppedCurve | SmoothCurve


class EffectPredictor(TypedDict):
    kind: Literal["effect"]
    control: Linear
    treated: Linear
    link: NotRequired[str]


class OverallPredictor(TypedDict):
    kind: Literal["overall"]
    control: float
    treated: float


class AveragedPredictor(TypedDict):
    kind: Literal["averaged"]
    risk: Linear
    knots: list[float]
    arms: tuple[Linear, Linear]
    bends: tuple[float, float]


Predictor: TypeAlias = RiskBasedPredictor | EffectPredictor | OverallPredictor | AveragedPredictor


class Role(TypedDict):
    role: Literal["intercept", "treatment", "column", "product", "basis", "stratum", "risk"]
    index: NotRequired[int]


class Coefficient(TypedDict):
    stage: str
    term: Role
    estimate: float | None
    se: float | None


class Kept(TypedDict):
    main: list[bool]
    products: list[bool]


class Model(TypedDict):
    predictor: Predictor
    status: Status
    aic: float | None
    selected: str | None
    coefficients: list[Coefficient]
    kept: Kept | None
    penalty: float | None
    shrinkage: float | None


class Trend(TypedDict):
    p: float
    slope: float


class Fitted(TypedDict):
    model: Model
    interaction_p: float | None
    trend: Trend | None


class Covariate(TypedDict):
    name: str
    kind: str
    mean: float
    sd: float
    coef: float
    interaction: float


class Scenario(TypedDict):
    n: int
    population_size: int
    allocation: float
    intercept: float
    harm: float
    g0: float
    g1: float
    g2: float
    center: float
    covariates: list[Covariate]
    correlation: list[list[float]] | None
    resampled_checksum: str | None
    own_risks: NotRequired[bool]
    censoring: NotRequired[float]
    time_shape: NotRequired[float]
    competing: NotRequired[float]


class Selection(TypedDict):
    metrics: list[str]
    details: bool
    threshold: float


class Tally(TypedDict):
    ok: int
    firth: int
    failed: int
    reason: str | None


class Bootstrap(TypedDict):
    resamples: int
    u: list[float]
    level: float
    kept: int


class Resamples(TypedDict):
    tally: Tally
    band: list[tuple[float, float]]
    predictors: list[Predictor]


class Protocol(TypedDict):
    folds: int
    repeats: int
    stage_two_only: bool
    drop_surplus: bool
    reference: Method
    thresholds: list[float]
    critical: float


class Surplus(TypedDict):
    surplus: str
    seed: int


class Settings(TypedDict):
    critical: float | None
    thresholds: list[float]
    resamples: int
    seed: int


class Value(TypedDict):
    estimate: float | None
    lower: float | None
    upper: float | None


class Measurement(Value):
    metric: str
    if_calibrated: float | None
    undefined: int


class Quarter(TypedDict):
    predicted: float
    observed: Value


class Decision(TypedDict):
    threshold: float
    share_treated: float
    model: Value
    treat_all: Value
    gain: Value


class Validation(TypedDict):
    tally: Tally
    aic: float | None
    metrics: list[Measurement]
    decisions: list[Decision]


class Evaluation(TypedDict):
    metrics: list[Measurement]
    quarters: list[Quarter]
    calibration: list[tuple[float, float]]
    toc: list[tuple[float, Value]]
    decisions: list[Decision]
