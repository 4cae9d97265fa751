"""Cross-column checks of age, weight and height, to infer units that are ambiguous per column."""

from collections.abc import Mapping

import numpy as np

from diseases.answers import Floats

# An approximate growth curve. It only decides whether a question is asked.
AGES_YEARS = (0, 0.5, 1, 2, 5, 10, 15, 18)
WEIGHTS_KG = (3.3, 7.6, 9.3, 12, 18, 32, 54, 62)
HEIGHTS_CM = (50, 67, 75, 87, 110, 138, 165, 168)
BODY_SIZE_FIELDS = ("age", "weight", "height")
MAX_CHILD_AGE = 15
# Limits on a file's median, as ratios to the curve.
MIN_WEIGHT_RATIO, MAX_CHILD_WEIGHT_RATIO, MIN_HEIGHT_RATIO = 0.4, 1.7, 0.75
MAX_MEDIAN_BMI = 38


def find_implied_units(values: Mapping[str, Floats]) -> dict[str, str]:
    """Return, by field name, the unit that would reconcile a field with the other fields.

    `values` holds one array per field of `BODY_SIZE_FIELDS`, by row, in years, kg and cm.
    """
    if len(values) < 2:
        return {}
    missing = np.full(len(next(iter(values.values()))), np.nan)
    age, weight, height = (values.get(name, missing) for name in BODY_SIZE_FIELDS)
    expected_weight = np.interp(age, AGES_YEARS, WEIGHTS_KG)
    expected_height = np.interp(age, AGES_YEARS, HEIGHTS_CM)
    weight_ratio, height_ratio = weight / expected_weight, height / expected_height
    bmi = weight / (np.where(height > 0, height, np.nan) / 100) ** 2
    units = {}
    if (
        _compute_median(weight_ratio) < MIN_WEIGHT_RATIO
        or _compute_median(height_ratio) < MIN_HEIGHT_RATIO
    ):
        units["age"] = "months"
    if (
        _compute_median(weight_ratio[age < MAX_CHILD_AGE]) > MAX_CHILD_WEIGHT_RATIO
        or _compute_median(bmi) > MAX_MEDIAN_BMI
    ):
        units["weight"] = "lb"
    return units


def _compute_median(values: Floats) -> float:
    """Return the median of the known `values`, or NaN if there are fewer than two."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) > 1 else np.nan
