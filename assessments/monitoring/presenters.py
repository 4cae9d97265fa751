"""Prepares the dashboard's charts, as SVG coordinates, and its comparison of clinics."""

import datetime
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from assessments.monitoring.samples import MODEL_ESTIMATOR
from assessments.monitoring.selectors import MonitoringNotice
from diagnosis_site.clinics.access import get_current_clinic
from diagnosis_site.clinics.models import Clinic
from diseases.definition import Disease

TOP, BOTTOM = 22, 160
PLOT_LEFT, PLOT_BOTTOM, PLOT_WIDTH, PLOT_HEIGHT = 62, 262, 330, 250  # of the calibration chart
TICK_PERCENTAGES = (1, 2, 5, 10, 20)
MAX_TICK_INTERVALS = 5


@dataclass(frozen=True)
class VolumeColumn:
    month: datetime.date
    total: int
    left: str
    centre: str
    top: int
    segments: list[tuple[str | None, int, str, str]]  # band, count, y, height


def build_volume_columns(months: list[dict[str, Any]]) -> list[VolumeColumn]:
    """Return a stacked column for each of `months`, from `count_assessments_by_month`."""
    totals = [sum(count for _, count in month["bands"]) for month in months]
    scale, columns = (BOTTOM - TOP) / max([1, *totals]), []
    for index, (month, total) in enumerate(zip(months, totals, strict=True)):
        y, segments = float(BOTTOM), []
        for band, count in month["bands"]:
            if count:
                y -= count * scale
                segments.append((band, count, f"{y:.1f}", f"{count * scale:.1f}"))
        left, centre = (f"{(index + offset) / len(months):.2%}" for offset in (0.14, 0.5))
        first_day = datetime.date.fromisoformat(month["month"])
        columns.append(VolumeColumn(first_day, total, left, centre, round(y), segments))
    return columns


def build_calibration_chart(curve: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the `ticks` and `points` of the chart of `curve`, with equal scales on both axes."""
    largest = 100 * max(max(part["estimated"], part["observed"]["high"]) for part in curve)
    step = next(step for step in TICK_PERCENTAGES if step * MAX_TICK_INTERVALS >= largest)
    limit = step * math.ceil(largest / step)

    def get_x(proportion: float) -> str:
        return f"{PLOT_LEFT + PLOT_WIDTH * 100 * proportion / limit:.1f}"

    def get_y(proportion: float) -> str:
        return f"{PLOT_BOTTOM - PLOT_HEIGHT * 100 * proportion / limit:.1f}"

    return {
        "ticks": [
            (tick, get_x(tick / 100), get_y(tick / 100)) for tick in range(0, limit + 1, step)
        ],
        "points": [
            {"x": get_x(part["estimated"])} | {key: get_y(y) for key, y in part["observed"].items()}
            for part in curve
        ],
    }


def list_sources(figures: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the `sources` in a review's `figures`, each with its calibration `chart`, if any."""
    curves = ((source.get("performance") or {}).get("curve") for source in figures["sources"])
    return [
        source | {"chart": build_calibration_chart(curve) if curve else None}
        for source, curve in zip(figures["sources"], curves, strict=True)
    ]


@dataclass(frozen=True)
class ClinicComparison:
    """One row of the comparison. `figures` is None if `clinic` has not used the version."""

    clinic: Clinic
    figures: dict[str, Any] | None
    notice_kinds: list[str]

    @property
    def completeness(self) -> float | None:
        return self.figures["confirmed"] / self.figures["assessments"] if self.figures else None

    @property
    def performance(self) -> dict[str, Any] | None:
        """The performance of the results that the model led."""
        sources = self.figures["sources"] if self.figures else ()
        return next((s.get("performance") for s in sources if s["led_by"] == MODEL_ESTIMATOR), None)


def compare_clinics(
    clinics: Iterable[Clinic], reviews: Iterable[Any], notices: Collection[MonitoringNotice]
) -> list[ClinicComparison]:
    """Return a row for each of `clinics`, by name: an order by result would rank mostly noise."""
    figures_by_clinic = {review.clinic_id: review.figures for review in reviews}
    return [
        ClinicComparison(
            clinic,
            figures_by_clinic.get(clinic.id),
            [notice.kind for notice in notices if notice.clinic == clinic],
        )
        for clinic in sorted(clinics, key=lambda clinic: clinic.name.casefold())
    ]


def group_home_notices(notices: Collection[MonitoringNotice]) -> dict[str, Any]:
    """Return the notices to show in full, and the other miscalibrated clinics by disease.

    The current clinic's notice replaces the whole site's of the same kind.
    """
    own: dict[tuple[Disease, str], MonitoringNotice] = {}
    elsewhere: dict[Disease, list[Clinic]] = {}
    for notice in sorted(notices, key=lambda notice: notice.clinic is not None):
        if notice.clinic is None or notice.clinic == get_current_clinic():
            own[notice.disease, notice.kind] = notice
        elif notice.kind == "calibration":
            elsewhere.setdefault(notice.disease, []).append(notice.clinic)
    return {"own": list(own.values()), "miscalibrated_elsewhere": list(elsewhere.items())}
