"""Distribution heuristics for a numeric column: its probable unit and missing-value codes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Floats, Mask
from diseases.fields import Number, Unit


class UsualValues(NamedTuple):
    """Approximate adult values in the default unit, used only for questions and suggestions."""

    median: float
    maximum: float


USUAL_VALUES = {
    **dict.fromkeys(("fasting_glucose", "random_glucose", "ogtt_glucose"), UsualValues(120, 500)),
    "age": UsualValues(45, 90),
    "weight": UsualValues(68, 200),
    "height": UsualValues(165, 210),
    "waist": UsualValues(92, 160),
    "bmi": UsualValues(27, 55),
    "hba1c": UsualValues(6.5, 16),
    "cholesterol": UsualValues(210, 600),
    "systolic_bp": UsualValues(130, 250),
    "diastolic_bp": UsualValues(80, 140),
}
# Values that surveys and statistics packages use for "refused", "don't know" or "not measured".
CONVENTIONAL_CODES = (
    *(77, 88, 97, 98, 99, 88.8, 99.8, 99.9, 99.99, 777, 888, 997, 998, 999, 888.8, 999.9, 999.99),
    *(7777, 8888, 9997, 9998, 9999, 77777, 88888, 99999, -1, -2, -7, -8, -77, -88, -97, -98),
)
NEIGHBOR_DISTANCE = 0.1  # relative to the code
MIN_SPIKE_ROWS = 10
MIN_SPIKE_RATIO = 5


def is_plausible(unit: Unit, values: Floats) -> Mask:
    return (values >= unit.low) & (values <= unit.high)


def is_credible(field: Number, unit: Unit, values: Floats) -> Mask:
    """Return whether `values` are plausible in `unit` and not far above the usual maximum."""
    maximum = USUAL_VALUES.get(field.name, UsualValues(0, math.inf)).maximum
    return is_plausible(unit, values) & (values * unit.factor + unit.offset <= 1.5 * maximum)


def compute_median(values: Floats, counts: NDArray[np.intp]) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)])


def compute_unit_distance(field: Number, unit: Unit, median: float) -> float:
    """Return the absolute log ratio of `median`, read in `unit`, to the field's usual median."""
    usual, converted = USUAL_VALUES.get(field.name), median * unit.factor + unit.offset
    return abs(math.log(converted / usual.median)) if usual and converted > 0 else 0


def find_missing_codes(
    field: Number, unit: Unit, values: Floats, counts: NDArray[np.intp]
) -> dict[float, bool]:
    """Return the conventional missing-value codes that are outliers among `values`, in `unit`.

    Each maps to whether this column alone justifies a question. The others are single cells,
    which are asked about only if the file has further codes.
    """
    is_code = np.isin(values, CONVENTIONAL_CODES)
    others, other_counts = values[~is_code], counts[~is_code]
    usual = USUAL_VALUES.get(field.name)
    usual_maximum = (usual.maximum - unit.offset) / unit.factor if usual else math.inf
    codes = {}
    for code in np.unique(values[is_code]).tolist():
        row_count = int(counts[values == code].sum())
        is_near = np.abs(others - code) <= NEIGHBOR_DISTANCE * abs(code)
        peak = int(other_counts[is_near].max(initial=0))
        is_spike = len(others) > 1 and row_count >= max(MIN_SPIKE_ROWS, MIN_SPIKE_RATIO * peak)
        if not unit.is_plausible(code):
            codes[code] = row_count > 1
        elif is_spike and code > 0 and is_near.sum() > 2:
            codes[code] = True
        elif not peak and (code > usual_maximum or code in (999, 9999)):
            codes[code] = row_count > 1 or code > min(1.5 * usual_maximum, 998)
        elif not usual and code > 2 * others.max(initial=math.inf if not len(others) else 0):
            codes[code] = row_count > 1
    return codes
