"""Types of the publication bundle. The keys of the `TypedDict`s are stored or public."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from diagnosis_site.api.schema_types import schema_component
from models_registry.reports.types import JsonObject


class LearningCurvePoint(TypedDict):
    training_records: int
    auroc: float
    auroc_low: float
    auroc_high: float
    brier: float


class RecordAnalysis(TypedDict):
    """The content of `Publication.analysis`: aggregates, with small counts already suppressed."""

    participants: list[list[str]]
    learning_curve: list[LearningCurvePoint]
    learning_curve_chart: str  # an SVG data URL, or empty for fewer than two points
    release: str


@schema_component("Publication")
class PublicationBody(TypedDict):
    status: Annotated[
        Literal["unavailable", "not_started", "running", "failed", "ready"],
        "Of the job that computes the participants, learning curve and held-out predictions.",
    ]
    omissions: Annotated[list[str], "What the bundle lacks, and why."]
    has_predictions: bool
    equation: Annotated[JsonObject | None, "The content of equation.json."]


@dataclass(frozen=True)
class Table:
    """Plain-text cells. A table with a `filename` is also written to the bundle as CSV."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    filename: str = ""


@dataclass(frozen=True)
class Section:
    """A section of the report. `charts` maps names to SVG data URLs."""

    title: str
    paragraphs: list[str]
    tables: list[Table] = field(default_factory=list)
    charts: dict[str, str] = field(default_factory=dict)
