"""Types of the registry's stored and published JSON. mypy and the OpenAPI schema both read them.

Keys are stored or public, so they never change. `is_flattered` means optimistically biased,
`is_handicapped` means that required inputs are missing, and "live" means the baseline model.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from diagnosis_site.api.schema_types import schema_component

type JsonObject = dict[str, Any]
type UuidString = Annotated[str, {"format": "uuid"}]
# A metric that is always defined, although the published schema allows null for every metric.
type DefinedMetric = Annotated[float, {"nullable": True}]
type ComparisonResult = Literal["better", "worse", "mixed", "within_noise"]
type ComparisonMetric = Literal["auroc", "brier"]


class DefinedInterval(TypedDict):
    value: DefinedMetric
    low: DefinedMetric
    high: DefinedMetric


class NullableInterval(TypedDict):
    value: float | None
    low: float | None
    high: float | None


class PairedDifference(DefinedInterval):
    p: DefinedMetric


type DefinedEstimate = Annotated[DefinedInterval, "With its 95% interval."]
type NullableEstimate = Annotated[NullableInterval, "With its 95% interval."]
type AnyInterval = DefinedInterval | NullableInterval


class ModelComparison(TypedDict):
    """A candidate's metrics minus another model's. Keys from `model` on describe a baseline."""

    patients: int
    test: str
    auroc: PairedDifference
    brier: PairedDifference | None
    verdict: ComparisonResult
    decided_by: NotRequired[list[ComparisonMetric]]
    model: NotRequired[UuidString]
    version: NotRequired[int]
    seen: NotRequired[int]
    unanswered: NotRequired[int]
    is_flattered: NotRequired[bool]
    is_handicapped: NotRequired[bool]


class RunVerdict(TypedDict):
    headline: str
    tone: str
    text: list[str]
    update: NotRequired[bool]
    recalibrate: bool


RILEY_RULE = "Riley’s criteria"  # a stored value of `SampleSize.rule`


class SampleSize(TypedDict):
    rule: str
    patients: int
    cases: int
    parameters: int
    needed: int
    enough: bool


class _SharedMetrics(TypedDict):
    verdict: RunVerdict
    protocol: str
    fitted_method: Annotated[str, "The method itself, or the one that `auto` chose."]
    patients: int
    cases: int
    prevalence: float
    auroc: DefinedEstimate
    brier: DefinedEstimate
    calibration_slope: NullableEstimate
    calibration_intercept: NullableEstimate
    average_precision: DefinedEstimate
    against_live: ModelComparison | None
    against_published: ModelComparison | None
    thresholds: list[JsonObject]
    subgroups: list[JsonObject]
    curves: JsonObject
    rules: list[JsonObject]
    rule_fit: JsonObject
    training_seconds: float


class ValidationMetrics(_SharedMetrics):
    """The content of `Report.figures`."""

    sample_size: SampleSize
    directions: dict[str, float]  # the rate of monotonicity violations, by field name
    against_versions: dict[str, ModelComparison]  # by the id of each other candidate
    is_recalibration: bool
    is_case_control: bool
    is_shifted: bool
    validation_seconds: float
    picked: NotRequired[str]  # a note on selection bias


@schema_component("ValidationReport")
class ValidationReportBody(_SharedMetrics):
    sample_size: JsonObject
    directions: JsonObject
    charts: Annotated[JsonObject, "SVG data URLs, by name."]


class LeaderboardEntry(TypedDict):
    kind: Literal["candidate", "live", "published"]
    title: str
    auroc_where_score_applies: DefinedEstimate | None
    model: NotRequired[UuidString]
    method: NotRequired[str]
    training_seconds: NotRequired[float]
    auroc: NotRequired[DefinedEstimate]
    brier: NotRequired[DefinedEstimate]
    calibration_slope: NotRequired[NullableEstimate]
    calibration_intercept: NotRequired[NullableEstimate]
    against_best: NotRequired[ModelComparison | None]
    against_live: NotRequired[ModelComparison | None]
    against_published: NotRequired[ModelComparison | None]


class MethodFailure(TypedDict):
    method: str
    title: str
    detail: str


class Leaderboard(TypedDict):
    """The content of `TrainingRun.leaderboard`. The first entry is the best candidate."""

    protocol: str
    patients: int
    patients_where_score_applies: int
    verdict: RunVerdict
    entries: list[LeaderboardEntry]
    notes: list[str]
    failures: list[MethodFailure]


class ValidationRow(TypedDict):
    """An element of `ModelVersion.validation`."""

    protocol: str
    patients: int
    cases: int
    auroc: float | None
    brier: float | None
    calibration_slope: float | None
    calibration_intercept: float | None
    auroc_low: float | None
    auroc_high: float | None
    published_auroc: float | None


class ActivationCheckJson(TypedDict):
    """An element of `Activation.overridden`."""

    id: str
    title: str
    passed: bool
    detail: str


class LabelItem(TypedDict):
    name: str
    text: str


class LabelSection(TypedDict):
    title: str
    items: list[LabelItem]


@schema_component("ModelLabel")
class ModelLabel(TypedDict):
    title: str
    notice: str
    warnings: list[str]
    validation: list[ValidationRow]
    sections: list[LabelSection]
