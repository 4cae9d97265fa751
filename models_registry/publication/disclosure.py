"""Statistical disclosure control: suppression of small counts, and rounding of extreme values."""

import math

import numpy as np

from models_registry.learning.disclosure import MIN_COUNT
from models_registry.learning.features import Ints, Mask

SUPPRESSED = "*"


def format_count(count: int) -> str:
    return f"fewer than {MIN_COUNT}" if 0 < count < MIN_COUNT else f"{count:,}"


def find_suppressed_rows(counts: Ints, *, preserved_row: int | None = None) -> Mask:
    """Return the rows of the matrix `counts` to suppress, given that column totals are published.

    These are the rows with a count from 1 to `MIN_COUNT - 1`, then the smallest other rows until
    no column total minus its published counts is in that range. `preserved_row` is the last of
    those other rows to be suppressed.
    """
    is_suppressed = np.asarray(_is_small(counts).any(axis=1))
    for row in sorted(range(len(counts)), key=lambda i: (i == preserved_row, counts[i].sum())):
        if counts[row].any() and _is_small(counts[is_suppressed].sum(axis=0)).any():
            is_suppressed[row] = True
    return is_suppressed


def round_towards(value: float, target: float) -> float:
    """Return a number with few digits, from 5% to 35% of the way from `value` to `target`."""
    low, high = sorted(value + fraction * (target - value) for fraction in (0.05, 0.35))
    digits = -math.ceil(math.log10(high - low)) - 1
    while not low <= (rounded := round((low + high) / 2, digits)) <= high:
        digits += 1
    return rounded


def _is_small(counts: Ints) -> Mask:
    return (counts > 0) & (counts < MIN_COUNT)
