"""Advice that must fit a child or a pregnancy."""

import pytest

from diseases import get_disease, list_disease_keys
from diseases.parsing import parse_answers
from tests.support.patients import score_patients
from tests.support.random_patients import filter_valid_patients, generate_patients

ADULT_ADVICE_CODES = {
    *("treat_risk_factors", "treat_risk_after_negative_ccta", "judge_heart_clinically"),
    *("offer_prevention", "continue_prevention", "treat_coronary_disease", "ct_angiography"),
    *("investigate_lung_cancer", "confirm_and_treat_pressure", "screen_from_age_35"),
    *("confirm_diabetes", "repeat_abnormal_test", "start_diabetes_care"),
}
YOUNG_CHILD_EXCLUDED_CODES = {
    *("ask_about_pregnancy", "prevent_diabetes", "rescreen_within_three_years"),
}
PREGNANCY_EXCLUDED_CODES = {"offer_prevention", "continue_prevention", "assess_cholesterol"}


def list_advice_codes(disease_key, patients):
    results = score_patients(disease_key, patients)
    return [advice["code"] for result in results for advice in result["advice"]]


@pytest.mark.parametrize(
    ("disease_key", "changes", "excluded_codes"),
    [
        *((key, {"age": 17}, ADULT_ADVICE_CODES) for key in list_disease_keys()),
        *(
            (key, {"age": 3}, ADULT_ADVICE_CODES | YOUNG_CHILD_EXCLUDED_CODES)
            for key in list_disease_keys()
        ),
        ("heart", {"age": 30, "sex": "female", "pregnant": True}, PREGNANCY_EXCLUDED_CODES),
    ],
)
def test_advice_omits_what_does_not_fit_the_patient(disease_key, changes, excluded_codes):
    patients = [patient | changes for patient in generate_patients(disease_key, 300)]
    codes = list_advice_codes(disease_key, filter_valid_patients(disease_key, patients))
    assert len(codes) > 100
    assert excluded_codes.intersection(codes) == set()


@pytest.mark.parametrize(
    ("disease_key", "answers", "expected_codes"),
    [
        ("heart", {"age": 3, "chest_pain_type": "asymptomatic"}, ["judge_child_risk_factors"]),
        ("heart", {"age": 8, "chest_pain_type": "atypical"}, ["judge_child_heart"]),
        ("heart", {"age": 14, "chest_pain_type": "typical"}, ["cardiology_review"]),
        (
            "heart",
            {"age": 30, "pregnant": True, "known_cad": True},
            ["review_coronary_disease_in_pregnancy"],
        ),
        ("heart", {"age": 30, "pregnant": True}, ["ask_symptoms_in_pregnancy"]),
        ("diabetes", {"age": 7, "random_glucose": 250}, ["test_and_refer_youth"]),
        ("diabetes", {"age": 7, "polyuria": True, "hba1c": 8}, ["test_and_refer_youth"]),
        ("diabetes", {"age": 4, "hba1c": 6}, ["review_raised_result_in_child"]),
        ("diabetes", {"age": 15, "hba1c": 6}, ["prevent_diabetes"]),
        ("diabetes", {"age": 40, "hba1c": 13}, ["confirm_diabetes", "check_ketones"]),
    ],
)
def test_advice_matches_age_and_pregnancy(disease_key, answers, expected_codes):
    assert list_advice_codes(disease_key, [answers]) == expected_codes


@pytest.mark.parametrize("disease_key", list_disease_keys())
def test_pregnancy_of_young_child_is_rejected(disease_key):
    rows = [{"age": age, "pregnant": True} for age in (7, 8)]
    _, errors = parse_answers(get_disease(disease_key), rows)
    assert [(error.row, error.field) for error in errors] == [(0, "pregnant")]
