"""Clinical states that several TB rules read."""

import numpy as np

from diseases.answers import Answers, Floats, Mask, cache_per_answers
from diseases.messages import mark_text as _
from diseases.tb.fields import CHILD_AGE_LIMIT, FOUR_SYMPTOMS

WHO = _("WHO consolidated guidelines on tuberculosis")
PERSISTENT_DAYS = 14


@cache_per_answers
def is_symptomatic(answers: Answers) -> Mask:
    return answers.is_yes(*FOUR_SYMPTOMS)


@cache_per_answers
def is_persistent(answers: Answers) -> Mask:
    """Return the mask of rows with 2 weeks of symptoms, counting any symptom not answered no."""
    has_none = (answers.get_matrix(FOUR_SYMPTOMS) == 0).all(axis=1) & ~is_symptomatic_child(answers)
    return (answers["symptom_days"] >= PERSISTENT_DAYS) & ~has_none


@cache_per_answers
def is_child(answers: Answers) -> Mask:
    return answers["age"] < CHILD_AGE_LIMIT


@cache_per_answers
def is_symptomatic_child(answers: Answers) -> Mask:
    has_sign = answers.is_yes(
        "haemoptysis", "lethargy", "swollen_nodes", "tachycardia", "tachypnoea", "severe_wasting"
    )
    return is_child(answers) & (is_symptomatic(answers) | has_sign)


@cache_per_answers
def is_algorithm_child(answers: Answers) -> Mask:
    """Return the mask of symptomatic children eligible for WHO's testing and scoring steps."""
    is_high_risk = (answers["age"] < 2) | answers.is_yes("hiv", "severe_wasting")
    return is_symptomatic_child(answers) & (is_high_risk | is_persistent(answers))


@cache_per_answers
def has_raised_crp(answers: Answers) -> Mask:
    return answers["crp"] > 5


@cache_per_answers
def has_warning_symptom(answers: Answers) -> Mask:
    return (
        answers.is_yes("breathlessness", "lethargy", "swollen_nodes", "severe_wasting")
        | ((answers["bmi"] < 16) & (answers["age"] >= 18))
        | answers.has_choice("cough_grade", "persistent")
        | answers.has_choice("fever_grade", "high")
        | answers.has_choice("sweating", "extreme")
    )


@cache_per_answers
def has_negative_smear(answers: Answers) -> Mask:
    """Return the mask of rows whose negative sputum test was a smear or of unknown type."""
    is_smear = answers.has_choice("sputum_test_type", "smear") | ~answers.is_known(
        "sputum_test_type"
    )
    return answers.is_no("sputum_test_positive") & is_smear


@cache_per_answers
def has_negative_molecular_test(answers: Answers) -> Mask:
    """Return the mask of rows whose sputum was negative by a molecular test or by culture."""
    return answers.is_no("sputum_test_positive") & ~has_negative_smear(answers)


@cache_per_answers
def has_positive_lam_with_hiv(answers: Answers) -> Mask:
    return answers.is_yes("urine_lam_positive") & answers.is_yes("hiv")


@cache_per_answers
def has_tb(answers: Answers) -> Mask:
    return answers.is_yes("sputum_test_positive", "known_tb") | has_positive_lam_with_hiv(answers)


def compute_symptom_days_bound(answers: Answers) -> Floats:
    return np.fmax((answers["cough_weeks"] * 7).round(6), answers["fever_days"])
