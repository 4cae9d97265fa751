"""Types of `Validation.report`. Its keys are stored and public."""

from typing import Annotated, Literal, NotRequired, TypedDict

from models_registry.reports.types import (
    DefinedEstimate,
    JsonObject,
    ModelComparison,
    NullableEstimate,
)

POOLED_METRICS = ("auroc", "calibration_slope", "calibration_intercept")

type VerdictCode = Literal[
    "too_few_cases",
    "unreliable_records",
    "poor_discrimination",
    "miscalibrated",
    "inconclusive",
    "uneven",
    "promising",
    "works",
]


class ValidationVerdict(TypedDict):
    code: VerdictCode
    headline: str
    tone: str
    text: list[str]
    next_step: str
    suggests_update: bool


class SiteMetrics(TypedDict):
    """The metrics of one site. It has only the counts if a class is too small."""

    name: str
    patients: int
    cases: int
    auroc: NotRequired[DefinedEstimate]
    brier: NotRequired[DefinedEstimate]
    calibration_slope: NotRequired[NullableEstimate]
    calibration_intercept: NotRequired[NullableEstimate]


class PooledMetric(TypedDict):
    value: float
    low: float
    high: float
    prediction_low: Annotated[float | None, "The 95% range at a new site, from three sites up."]
    prediction_high: float | None
    tau_squared: Annotated[float, "Between-site variance; for AUROC, on the logit scale."]
    i_squared: float
    p: Annotated[float, "Of Cochran's Q."]
    sites: int


class PooledMetrics(TypedDict):
    auroc: PooledMetric | None
    calibration_slope: PooledMetric | None
    calibration_intercept: PooledMetric | None


class PerformanceMetrics(TypedDict):
    patients: int
    cases: int
    prevalence: float
    is_shifted: bool
    is_case_control: bool
    mean_estimate: float
    auroc: DefinedEstimate
    brier: DefinedEstimate
    calibration_slope: NullableEstimate
    calibration_intercept: NullableEstimate
    average_precision: DefinedEstimate
    against_live: Annotated[ModelComparison | None, "Null for the live version itself."]
    against_published: ModelComparison | None
    directions: Annotated[dict[str, float], "The rate of monotonicity violations, by field."]
    bands: Annotated[list[JsonObject], "At the site's intermediate and high thresholds."]
    thresholds: list[JsonObject]
    subgroups: list[JsonObject]
    curves: JsonObject
    sites: list[SiteMetrics]
    pooled: PooledMetrics


class RecordExclusion(TypedDict):
    code: str
    reason: str
    records: int


class ValidationFindings(TypedDict):
    records: int
    cases: Annotated[int, "Separate patients with the outcome."]
    controls: Annotated[int, "Separate patients without it."]
    left_out: list[RecordExclusion]
    warnings: Annotated[list[str], "Why these records cannot support a verdict."]
    served_prevalence: Annotated[float | None, "The prevalence that the estimates assume."]
    metrics: Annotated[PerformanceMetrics | None, "Null with too few cases or controls."]


class ValidationResult(ValidationFindings):
    verdict: ValidationVerdict
