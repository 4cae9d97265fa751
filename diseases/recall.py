"""The number of days after which each piece of advice is due on the recall list.

Keys are advice codes. docs/due-dates.md says which intervals come from a guideline.
"""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from diseases.guidelines import Band

YEAR = 365
SHARED_CODES_BY_DAYS = {
    0: (
        "obstetric_emergency",
        "assess_severe_pressure",
        "obstetric_review",
        "ask_about_pregnancy",
        "assess_low_pressure",
        "assess_for_shock",
    ),
    7: ("confirm_and_treat_pressure", "confirm_and_refer_pressure"),
}
TB_CODES_BY_DAYS = {
    0: (
        "danger_signs_emergency",
        "test_once_stable",
        "treat_resistant_tb",
        "treat_susceptible_tb",
        "treat_tb_and_check_resistance",
        "treat_tb_and_test_sputum",
        "treat_tb",
        "test_and_treat_child",
        "treat_child",
        "score_child",
    ),
    2: (
        "test_for_tb_today",
        "test_and_score_child",
        "test_and_review_child",
        "test_for_hiv_first",
        "ask_duration",
        "review_trace_result",
        "continue_tb_treatment",
    ),
    3: ("reassess_serious_illness",),
    7: ("test_for_tb", "offer_hiv_test", "start_art", "consider_empirical_treatment"),
    14: (
        "review_child",
        "investigate_after_negative_test",
        "investigate_lung_cancer",
        "treat_hiv_with_tb",
        "evaluate_contact",
        "prevent_tb_with_hiv",
        "prevent_once_excluded",
        "look_for_other_causes",
        "judge_tb_clinically",
    ),
    28: ("screen_infant_with_hiv",),
}
DIABETES_CODES_BY_DAYS = {
    0: (
        "treat_hypoglycaemia",
        "treat_mild_hypoglycaemia",
        "check_ketones_and_assess_crisis",
        "check_glucose_and_assess_crisis",
        "assess_crisis",
        "check_ketones_and_assess_illness",
        "assess_illness",
        "test_and_refer_youth",
        "refer_youth",
        "check_ketones",
        "assess_vomiting_or_drowsiness",
        "explain_ketones",
        "review_low_glucose",
        "check_glucose_now",
    ),
    2: (
        "exclude_rapid_onset",
        "test_diabetes_today",
        "test_early_in_pregnancy",
        "review_raised_result_in_child",
    ),
    7: (
        "confirm_diabetes",
        "repeat_abnormal_test",
        "start_diabetes_care",
        "test_diabetes_promptly",
        "refer_antenatal_diabetes",
        "intensify_diabetes_treatment",
    ),
    14: (
        "investigate_weight_loss",
        "investigate_thinness",
        "explain_symptoms",
        "tolerance_test_in_pregnancy",
    ),
    28: (
        "test_diabetes",
        "test_and_prevent_diabetes",
        "screen_from_age_35",
        "review_diabetes_treatment",
        "monitor_diabetes",
        "continue_antenatal_care",
        "judge_diabetes_clinically",
    ),
    YEAR // 2: ("continue_diabetes_care",),
    YEAR: ("prevent_diabetes", "rescreen_within_a_year"),
    3 * YEAR: ("rescreen_within_three_years", "routine_screening"),
}
HEART_CODES_BY_DAYS = {
    0: (
        "acute_chest_pain_emergency",
        "exclude_acute_pain",
        "assess_symptoms_in_pregnancy",
        "ask_symptoms_in_pregnancy",
        "review_coronary_disease_in_pregnancy",
    ),
    14: (
        "cardiology_review",
        "treat_coronary_disease",
        "invasive_angiography",
        "review_after_positive_imaging",
        "check_heart_structure",
        "assess_for_diabetes",
    ),
    28: (
        "ct_angiography",
        "functional_imaging",
        "anatomical_or_functional_imaging",
        "review_after_negative_ccta",
        "assess_cholesterol",
        "offer_prevention",
        "continue_prevention",
        "judge_heart_clinically",
        "judge_child_heart",
    ),
    90: (
        "treat_risk_factors",
        "treat_risk_after_negative_ccta",
        "defer_heart_tests",
        "judge_child_risk_factors",
        "repeat_cholesterol_after_pregnancy",
    ),
}
DUE_DAYS_BY_CODE = {
    code: days
    for table in (
        SHARED_CODES_BY_DAYS,
        TB_CODES_BY_DAYS,
        DIABETES_CODES_BY_DAYS,
        HEART_CODES_BY_DAYS,
    )
    for days, codes in table.items()
    for code in codes
}
# These ask for a repeat of a test that did not show the disease.
RESCREEN_CODES = frozenset(
    {"prevent_diabetes", "rescreen_within_a_year", "rescreen_within_three_years"}
)
MAX_DAYS_BY_BAND = {Band.URGENT: 0, Band.HIGH: 14}
# For advice with no interval, and for the results of 0.1.0, which have no advice codes.
DEFAULT_DAYS_BY_BAND = {Band.URGENT: 0, Band.HIGH: 7}
DEFAULT_DAYS = 28


class RecallInterval(NamedTuple):
    """`days` is None if the patient is not recalled. A rescreen outlasts a negative outcome."""

    days: int | None
    is_rescreen: bool

    def compute_due_date(self, assessed_on: datetime.date) -> datetime.date | None:
        return None if self.days is None else assessed_on + datetime.timedelta(self.days)


def compute_recall_interval(band: int, advice: Iterable[Mapping[str, Any]]) -> RecallInterval:
    """Return the shortest interval of a result's `advice`, within the limit of `band`.

    A result in the low band is recalled only for a rescreen.
    """
    return _compute_interval(band, tuple(entry["code"] for entry in advice))


@lru_cache(maxsize=4096)
def _compute_interval(band: int, advice_codes: tuple[str, ...]) -> RecallInterval:
    is_rescreen = not RESCREEN_CODES.isdisjoint(advice_codes)
    if band == Band.LOW and not is_rescreen:
        return RecallInterval(None, False)
    default_days = DEFAULT_DAYS_BY_BAND.get(Band(band), DEFAULT_DAYS)
    intervals = (DUE_DAYS_BY_CODE.get(code, default_days) for code in advice_codes)
    days = min(intervals, default=default_days)
    return RecallInterval(min(days, MAX_DAYS_BY_BAND.get(Band(band), days)), is_rescreen)


def build_recall_columns(
    intervals: Sequence[RecallInterval], assessed_on: datetime.date
) -> dict[str, list[Any]]:
    """Return the columns to store with results that have `intervals`, by column name."""
    return {
        "due_date": [interval.compute_due_date(assessed_on) for interval in intervals],
        "is_rescreen": [interval.is_rescreen for interval in intervals],
    }
