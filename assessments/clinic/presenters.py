"""Computes the SVG coordinates of a patient's risk-over-time charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assessments.clinic.selectors.visits import VisitHistory
from assessments.models import Assessment
from assessments.presenters.charts import translate_probability
from diagnosis_site.localization import translate_text
from diseases import list_diseases
from diseases.definition import Disease
from diseases.formatting import format_percent
from diseases.guidelines import Band

AXIS_MAXIMA = (0.1, 0.2, 0.3, 0.5, 1.0)
LEFT, RIGHT, TOP, BOTTOM = 52, 336, 12, 132


@dataclass(frozen=True)
class RiskChartPoint:
    assessment: Assessment
    text: str
    x: int
    y: int
    low: int
    high: int


@dataclass(frozen=True)
class RiskChart:
    disease: Disease
    points: list[RiskChartPoint]
    ticks: list[tuple[int, str]]
    has_mixed_sources: bool
    is_superseded: bool  # by a later visit that is urgent or has no probability

    @property
    def polyline_points(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)

    @property
    def last_point(self) -> RiskChartPoint:
        return self.points[-1]


def build_risk_charts(histories: Sequence[VisitHistory]) -> Iterator[RiskChart]:
    """Yield a chart per disease with a point per visit. `histories` is ordered newest first."""
    for disease in list_diseases():
        dated = [h for h in reversed(histories) if h.disease.key == disease.key and h.visit.date]
        current = (history.assessment for history in dated if history.has_current_assessment)
        if estimated := [a for a in current if a and _is_drawn(a)]:
            is_superseded = estimated[-1] != dated[-1].assessment
            yield _build_risk_chart(disease, estimated, is_superseded=is_superseded)


def _is_drawn(assessment: Assessment) -> bool:
    """An urgent result is omitted, because a low point would reassure."""
    return assessment.probability is not None and assessment.band != Band.URGENT


def _build_risk_chart(
    disease: Disease, assessments: list[Assessment], *, is_superseded: bool
) -> RiskChart:
    intervals = [a.result["interval"] or [a.probability] * 2 for a in assessments]
    y_max = next(limit for limit in AXIS_MAXIMA if limit >= max(high for _, high in intervals))
    days = [a.visit.date.toordinal() for a in assessments if a.visit.date]
    if days[0] == days[-1]:
        days = list(range(len(days)))
    day_span = days[-1] - days[0]

    def compute_y(probability: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * probability / y_max)

    points = []
    for assessment, day, interval in zip(assessments, days, intervals, strict=True):
        x = round(LEFT + (RIGHT - LEFT) * ((day - days[0]) / day_span if day_span else 0.5))
        probability = assessment.result["probability"]
        y, low, high = map(compute_y, (probability, *interval))
        points.append(
            RiskChartPoint(assessment, translate_probability(probability), x, y, low, high)
        )
    ticks = [
        (compute_y(value), translate_text(format_percent(100 * value, ".0f")))
        for value in (0, y_max / 2, y_max)
    ]
    sources = {(a.model_version_id, a.policy_id, a.result["estimated_by"]) for a in assessments}
    return RiskChart(disease, points, ticks, len(sources) > 1, is_superseded)
