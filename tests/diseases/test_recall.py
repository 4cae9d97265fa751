import pytest

from diseases import list_diseases
from diseases.guidelines import Band
from diseases.recall import DUE_DAYS_BY_CODE, RESCREEN_CODES, compute_recall_interval


def test_due_days_cover_exactly_the_advice_codes():
    codes = {code for disease in list_diseases() for code in disease.actions}
    assert set(DUE_DAYS_BY_CODE) == codes
    assert codes >= RESCREEN_CODES


@pytest.mark.parametrize(
    ("band", "codes", "expected"),
    [
        (Band.URGENT, ("cardiology_review",), (0, False)),
        (Band.HIGH, ("ct_angiography",), (14, False)),
        (Band.INTERMEDIATE, ("ct_angiography",), (28, False)),
        (Band.INTERMEDIATE, ("prevent_diabetes", "confirm_and_treat_pressure"), (7, True)),
        (Band.LOW, ("rescreen_within_a_year",), (365, True)),
        (Band.LOW, ("routine_screening",), (None, False)),
        (Band.HIGH, (), (7, False)),
    ],
)
def test_recall_interval_is_shortest_of_advice_and_band(band, codes, expected):
    assert compute_recall_interval(band, [{"code": code} for code in codes]) == expected
