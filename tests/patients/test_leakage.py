import numpy as np
import pytest

from patients.leakage import detect_leakage

OUTCOMES = np.arange(100) >= 50
NOISE = np.arange(100.0) % 2


@pytest.mark.parametrize(
    ("values", "is_numeric", "expected"),
    [
        (np.arange(100.0), True, ("values", 1)),
        (-np.arange(100.0), True, ("values", 1)),
        (np.where(OUTCOMES, 1, 2 * NOISE), False, ("values", 1)),
        (np.where(OUTCOMES, 1, 2 * NOISE), True, None),
        (np.where(OUTCOMES, NOISE, np.nan), False, ("missingness", 1)),
        (NOISE, False, None),
        (np.full(100, np.nan), True, None),
    ],
)
def test_detect_leakage_for_field_returns_source_and_auroc(values, is_numeric, expected):
    assert detect_leakage(values, ~OUTCOMES, OUTCOMES, is_numeric=is_numeric) == expected
