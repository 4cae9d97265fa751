"""Statistical significance and effect size, both of which a notice requires."""

import math

FALSE_POSITIVE_RATE = 0.025  # for drift and for calibration, over all tests and interim analyses
MIXTURE_SAMPLE_SIZE = 100  # the boundary is tightest from about this size to a few thousand


def compute_critical_value(sample_size: float, test_count: int) -> float:
    """Return the critical z-score at `sample_size`, which is valid under repeated testing.

    This is Robbins's normal mixture boundary, Bonferroni-corrected for `test_count` tests.
    """
    variance_ratio = (sample_size + MIXTURE_SAMPLE_SIZE) / MIXTURE_SAMPLE_SIZE
    alpha = FALSE_POSITIVE_RATE / test_count
    return math.sqrt((1 + MIXTURE_SAMPLE_SIZE / sample_size) * math.log(variance_ratio / alpha**2))


def compute_cohens_h(first_proportion: float, second_proportion: float) -> float:
    """Return the difference of two proportions on the arcsine scale, where variance is 1/n."""
    return 2 * (
        math.asin(math.sqrt(min(first_proportion, 1)))
        - math.asin(math.sqrt(min(second_proportion, 1)))
    )
