"""The ADA's thresholds and risk test, WHO's thresholds in pregnancy, and the states they define."""

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Floats, Mask, cache_per_answers
from diseases.consistency import MAJORITY_AGE
from diseases.messages import mark_text as _
from diseases.red_flags import (
    GLUCOSE_FIELDS,
    has_glucose_from,
    has_glucose_under,
    has_pressure_from,
)
from diseases.scores import PointsItem, PointsScore

ADA = _("ADA Standards of Care 2024")
# Each threshold is given once per unit: mg/dL and mmol/L, or % and mmol/mol.
GLUCOSE_70, GLUCOSE_140, GLUCOSE_200 = np.array([[70, 3.9], [140, 7.8], [200, 11.1]])
HBA1C_DIABETIC, HBA1C_TARGET, HBA1C_POOR_CONTROL = np.array([[6.5, 48], [7, 53], [9, 75]])
GLUCOSE_250, HBA1C_MARKED = np.array([[250, 13.9], [10, 86]])
ABOVE_FASTING_TARGET = np.nextafter([130, 7.2], np.inf)
MIN_SCREENING_AGE = 10  # the ADA screens no earlier, except after puberty
DIABETIC = {
    "hba1c": HBA1C_DIABETIC,
    "fasting_glucose": np.array([126, 7.0]),
    "ogtt_glucose": GLUCOSE_200,
}
PREDIABETIC = {
    "hba1c": np.array([5.7, 39]),
    "fasting_glucose": np.array([100, 5.6]),
    "ogtt_glucose": GLUCOSE_140,
}
GESTATIONAL = {"fasting_glucose": np.array([92, 5.1]), "ogtt_glucose": np.array([153, 8.5])}


def _count_reached_thresholds(answers: Answers, thresholds: dict[str, Floats]) -> NDArray[np.intp]:
    is_reached = [answers.reaches_threshold(name, limit) for name, limit in thresholds.items()]
    return np.array(is_reached).sum(axis=0)


@cache_per_answers
def count_diabetic_tests(answers: Answers) -> NDArray[np.intp]:
    return _count_reached_thresholds(answers, DIABETIC)


@cache_per_answers
def count_screening_tests(answers: Answers) -> NDArray[np.intp]:
    """Return how many of HbA1c, fasting glucose and 2-hour glucose were entered."""
    return (~np.isnan(answers.get_matrix(tuple(DIABETIC)))).sum(axis=1)


@cache_per_answers
def is_screened(answers: Answers) -> Mask:
    return count_screening_tests(answers) > 0


@cache_per_answers
def is_undiagnosed(answers: Answers) -> Mask:
    return ~answers.is_yes("known_diabetes")


@cache_per_answers
def has_glucose(answers: Answers) -> Mask:
    return answers.is_known(*GLUCOSE_FIELDS)


@cache_per_answers
def has_low_glucose(answers: Answers) -> Mask:
    return has_glucose_under(answers, GLUCOSE_70)


@cache_per_answers
def has_glucose_from_140(answers: Answers) -> Mask:
    return has_glucose_from(answers, GLUCOSE_140)


@cache_per_answers
def has_glucose_from_200(answers: Answers) -> Mask:
    return has_glucose_from(answers, GLUCOSE_200)


@cache_per_answers
def has_raised_random_glucose(answers: Answers) -> Mask:
    return answers.reaches_threshold("random_glucose", GLUCOSE_140)


@cache_per_answers
def has_classic_symptom(answers: Answers) -> Mask:
    return answers.is_yes("polyuria", "polydipsia", "weight_loss")


@cache_per_answers
def has_uncleared_symptom(answers: Answers) -> Mask:
    """Return the mask of undiagnosed rows with a classic symptom that still requires a test.

    Under age 20, HbA1c alone is insufficient.
    """
    is_cleared = answers.is_known("fasting_glucose", "ogtt_glucose")
    is_cleared |= answers.is_known("hba1c") & ~(answers["age"] < 20)
    return is_undiagnosed(answers) & has_classic_symptom(answers) & ~is_cleared


@cache_per_answers
def has_symptomatic_hyperglycaemia(answers: Answers) -> Mask:
    return is_undiagnosed(answers) & has_classic_symptom(answers) & has_glucose_from_200(answers)


@cache_per_answers
def is_diagnosed_now(answers: Answers) -> Mask:
    has_two_tests = is_undiagnosed(answers) & (count_diabetic_tests(answers) >= 2)
    return has_two_tests | has_symptomatic_hyperglycaemia(answers)


@cache_per_answers
def needs_confirmation(answers: Answers) -> Mask:
    is_in_range = (count_diabetic_tests(answers) > 0) | has_glucose_from_200(answers)
    return is_undiagnosed(answers) & is_in_range & ~is_diagnosed_now(answers)


@cache_per_answers
def is_below_diabetic_range(answers: Answers) -> Mask:
    return is_undiagnosed(answers) & ~is_diagnosed_now(answers) & ~needs_confirmation(answers)


@cache_per_answers
def has_prediabetes(answers: Answers) -> Mask:
    """Return the mask of rows with a prediabetic result and none in the diabetic range.

    In pregnancy, a 2-hour glucose has only the gestational threshold.
    """
    is_pregnant_ogtt = answers.is_yes("pregnant") & answers.reaches_threshold(
        "ogtt_glucose", GLUCOSE_140
    )
    raised_count = _count_reached_thresholds(answers, PREDIABETIC) - is_pregnant_ogtt
    return is_below_diabetic_range(answers) & (raised_count > 0)


@cache_per_answers
def has_gestational_hyperglycaemia(answers: Answers) -> Mask:
    return answers.is_yes("pregnant") & (_count_reached_thresholds(answers, GESTATIONAL) > 0)


@cache_per_answers
def is_overweight_with_risk_factor(answers: Answers) -> Mask:
    """Return the rows that are overweight for their age and ancestry, with an ADA risk factor."""
    is_asian = answers.has_choice("ancestry", "asian")
    has_risk_factor = (
        answers.is_yes(
            "family_history", "cardiovascular_disease", "hypertension", "polycystic_ovary_syndrome"
        )
        | answers.is_no("physically_active")
        | has_pressure_from(answers, 140, 90)
        | is_asian
        | answers.has_choice("ancestry", "african")
        | answers.has_choice("ancestry", "hispanic")
    )
    # A line through the international cut-offs (Cole et al., BMJ 2000): 19.8 at 10, and 25 at 18.
    age = answers["age"]
    age_cutoff = np.where(age >= MIN_SCREENING_AGE, 25 - 0.65 * (MAJORITY_AGE - age), np.inf)
    is_overweight = answers["bmi"] >= np.minimum(np.where(is_asian, 23, 25), age_cutoff)
    return is_overweight & has_risk_factor


RISK_TEST = PointsScore(
    _("ADA risk test"),
    _("Bang et al., Ann Intern Med 2009"),
    (
        PointsItem(
            "age", lambda age: np.searchsorted((40, 50, 60), age, side="right"), max_points=3
        ),
        PointsItem(
            "bmi", lambda bmi: np.searchsorted((25, 30, 40), bmi, side="right"), max_points=3
        ),
        *map(PointsItem, ("sex", "gestational_diabetes", "family_history", "hypertension")),
        PointsItem("physically_active", lambda active: 1 - active),
    ),
    applies=lambda answers: ~answers.is_yes("known_diabetes", "pregnant") & ~(answers["age"] < 18),
)
