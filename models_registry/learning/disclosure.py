"""Rounding that keeps individual patients' extreme values out of a model."""

import math

import numpy as np

from models_registry.learning.features import Floats, Mask

MIN_COUNT = 11  # the smallest number of patients that a shared statistic may describe
KNOT_GRID_INTERVALS = 8
RANGE_GRID_INTERVALS = 3


def has_small_class(patient_count: int, case_count: int | None) -> bool:
    """Return whether there are fewer than `MIN_COUNT` cases or controls."""
    return case_count is not None and min(case_count, patient_count - case_count) < MIN_COUNT


def is_small_count(count: int) -> bool:
    return 0 < count < MIN_COUNT


def compute_grid_step(span: float, min_intervals: int) -> float:
    """Return the largest of ..., 0.5, 1, 5, 10, ... that fits `min_intervals` times in `span`."""
    limit = span / min_intervals
    power = 10.0 ** math.floor(math.log10(limit))
    return 5 * power if 5 * power <= limit else power


def round_range_outward(low: float, high: float) -> tuple[float, float]:
    """Return the enclosing range on a coarse grid. `low` must be less than `high`."""
    step = compute_grid_step(high - low, RANGE_GRID_INTERVALS)
    low_index, high_index = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return round(low_index * step, 12), round(high_index * step, 12)


def find_extreme_knots(knots: Floats, values: Floats, patient_weights: Floats | float = 1) -> Mask:
    """Return the mask of `knots` with fewer than `MIN_COUNT` patients at or beyond them.

    `patient_weights` has an entry per value, and sums to 1 over each patient's rows.
    """
    count_below = ((values <= knots[:, None]) * patient_weights).sum(axis=1)
    count_above = ((values >= knots[:, None]) * patient_weights).sum(axis=1)
    return np.asarray(np.minimum(count_below, count_above).round(6) < MIN_COUNT)


def round_extreme_knots(
    knots: Floats, values: Floats, patient_weights: Floats | float = 1
) -> Floats:
    """Return the ascending `knots`, with each one that is an extreme of `values` on a grid."""
    step = compute_grid_step(knots[-1] - knots[0], KNOT_GRID_INTERVALS)
    rounded = (np.round(knots / step) * step).round(12)
    return np.sort(np.where(find_extreme_knots(knots, values, patient_weights), rounded, knots))
