"""Regression cases that 0.1.0 scored incorrectly, each with its expected result."""

import pytest

from diseases import get_disease
from diseases.parsing import parse_answers
from tests.support.patients import score_patients

CLASSIC = {"polyuria": True, "polydipsia": True, "weight_loss": True}
WOMAN_45 = {"age": 45, "sex": "female", "bmi": 23}
PREGNANT = {"age": 30, "sex": "female", "pregnant": True}
FOUR_RISK_FACTORS = dict.fromkeys(
    ("diabetes", "hypertension", "dyslipidaemia", "ever_smoked"), True
)
TYPICAL_MAN = {"sex": "male", "chest_pain_type": "typical", **FOUR_RISK_FACTORS}
DEFAULT_ANSWERS = {
    "tb": dict.fromkeys(("cough", "fever", "weight_loss", "night_sweats"), False),
    "diabetes": {},
    "heart": {"acute_chest_pain": False},
}
FOUR_SYMPTOMS = dict.fromkeys(DEFAULT_ANSWERS["tb"], True)
WOMAN_24 = {"age": 24, "sex": "female", "cough": True, "hiv": False}


def score_case(disease_key, answers):
    return score_patients(disease_key, [DEFAULT_ANSWERS[disease_key] | answers])[0]


def get_codes(result):
    return [entry["code"] for entry in result["advice"]]


@pytest.mark.parametrize(
    ("disease_key", "answers", "band", "codes"),
    [
        (
            "diabetes",
            WOMAN_45 | CLASSIC | {"random_glucose": 195},
            "high",
            ["test_diabetes_today", "check_ketones"],
        ),
        (
            "diabetes",
            {"age": 9, "sex": "male", "vomiting_or_drowsy": True, **CLASSIC},
            "urgent",
            ["check_glucose_and_assess_crisis"],
        ),
        (
            "diabetes",
            {"age": 14, "random_glucose": 190, "hba1c": 5.5, **CLASSIC},
            "high",
            ["test_and_refer_youth", "test_diabetes_today"],
        ),
        (
            "diabetes",
            {"age": 70, "known_diabetes": True, "vomiting_or_drowsy": True, "random_glucose": 58},
            "urgent",
            ["treat_hypoglycaemia"],
        ),
        (
            "diabetes",
            PREGNANT | {"known_diabetes": True, "hba1c": 10},
            "high",
            ["refer_antenatal_diabetes"],
        ),
        (
            "diabetes",
            PREGNANT | {"bmi": 34, "gestational_diabetes": True},
            "intermediate",
            ["test_early_in_pregnancy", "tolerance_test_in_pregnancy"],
        ),
        (
            "diabetes",
            {"age": 28, "sex": "female", "bmi": 31, "family_history": True},
            "intermediate",
            ["test_diabetes"],
        ),
        (
            "diabetes",
            WOMAN_45 | CLASSIC | {"fasting_glucose": 250},
            "high",
            ["start_diabetes_care", "check_ketones"],
        ),
        (
            "diabetes",
            {"age": 30, "sex": "female", "bmi": 22, "systolic_bp": 176, "diastolic_bp": 112},
            "intermediate",
            ["ask_about_pregnancy", "confirm_and_treat_pressure"],
        ),
        (
            "diabetes",
            WOMAN_45 | {"random_glucose": 420, "systolic_bp": 205, "diastolic_bp": 125},
            "urgent",
            [
                "check_ketones_and_assess_crisis",
                "assess_severe_pressure",
                "confirm_diabetes",
                "ask_about_pregnancy",
            ],
        ),
        (
            "heart",
            {"age": 48, "sex": "female", "chest_pain_type": "atypical"}
            | {"systolic_bp": 230, "resting_ecg": "st_t_abnormal"},
            "urgent",
            [
                "assess_severe_pressure",
                "ask_about_pregnancy",
                "check_heart_structure",
                "ct_angiography",
            ],
        ),
        (
            "heart",
            {"age": 65, "sex": "male", "chest_pain_type": "asymptomatic", "vessels": 1},
            "high",
            ["cardiology_review"],
        ),
        (
            "tb",
            WOMAN_24 | {"fever": True, "symptom_days": 7, "tb_contact": True},
            "high",
            ["test_for_tb_today", "prevent_once_excluded"],
        ),
        (
            "tb",
            {"age": 60, "sex": "female", "hiv": False}
            | {"fever": True, "night_sweats": True, "symptom_days": 42},
            "high",
            ["test_for_tb_today"],
        ),
        (
            "tb",
            {"age": 4, "sex": "male", "fever": True, "fever_days": 1},
            "intermediate",
            ["review_child", "offer_hiv_test"],
        ),
        (
            "tb",
            WOMAN_24 | {"hiv": None, "symptom_days": 2},
            "intermediate",
            ["test_for_hiv_first"],
        ),
    ],
)
def test_reported_case_has_expected_band_and_advice(disease_key, answers, band, codes):
    result = score_case(disease_key, answers)
    assert (result["band"], get_codes(result)) == (band, codes)


def test_fasting_glucose_below_diabetic_threshold_returns_single_next_step():
    result = score_case(
        "diabetes", WOMAN_45 | {"fasting_glucose": {"value": 6.9, "unit": "mmol/L"}}
    )
    [advice] = result["advice"]
    assert advice["parameters"]["tests"] == ["hba1c"]


def test_positive_exercise_ecg_raises_the_heart_probability():
    before = score_case("heart", TYPICAL_MAN | {"age": 61})
    after = score_case(
        "heart", TYPICAL_MAN | {"age": 61, "max_heart_rate": 155, "st_depression": 1.5}
    )
    assert after["probability"] > after["pretest_probability"] == before["probability"]
    contributions = {entry["field"]: entry["log_odds"] for entry in after["contributions"]}
    assert contributions["chest_pain_type"] > 0


def test_known_risk_factors_affect_estimate_when_others_are_missing():
    woman = {"age": 52, "sex": "female", "chest_pain_type": "atypical"}
    three_factors = woman | {"diabetes": True, "hypertension": True, "ever_smoked": True}
    unknown, with_no, known = (
        score_case("heart", answers)["probability"]
        for answers in (woman, three_factors | {"dyslipidaemia": False}, three_factors)
    )
    assert unknown < with_no <= known


def test_older_male_with_typical_angina_matches_guideline_probability():
    result = score_case("heart", TYPICAL_MAN | {"age": 75})
    assert round(result["probability"], 2) == 0.45
    assert get_codes(result) == ["anatomical_or_functional_imaging"]


def test_estimate_over_85_percent_after_abnormal_tests_returns_single_next_step():
    result = score_case(
        "heart", TYPICAL_MAN | {"age": 75, "pet_positive": True, "calcium_score": 500}
    )
    assert result["probability"] > 0.85
    assert get_codes(result) == ["invasive_angiography", "offer_prevention"]


def test_negative_sputum_and_normal_xray_lower_estimate_and_change_next_step():
    man = {"age": 35, "sex": "male", **FOUR_SYMPTOMS}
    before = score_case("tb", man)
    after = score_case("tb", man | {"sputum_test_positive": False, "xray_abnormal": False})
    assert after["probability"] < before["probability"] / 4
    assert after["next_step"] != before["next_step"]


def test_xray_affects_estimate_and_other_findings_are_listed_as_not_counted():
    cold = WOMAN_24 | {"symptom_days": 3}
    result = score_case(
        "tb", cold | {"xray_abnormal": True, "haemoptysis": True, "tb_contact": True}
    )
    assert result["probability"] > score_case("tb", cold)["probability"] * 1.9
    assert result["not_counted"] == ["haemoptysis", "tb_contact"]


def test_symptom_duration_is_derived_from_cough_duration():
    derived, entered = (
        score_case("tb", WOMAN_24 | duration)
        for duration in ({"cough_weeks": 3}, {"symptom_days": 21})
    )
    assert derived["probability"] == entered["probability"]
    assert "symptom_days" not in derived["missing"]


def test_duration_of_absent_symptom_reports_contradiction():
    _, [problem] = parse_answers(get_disease("tb"), [{"cough": False, "cough_weeks": 3}])
    assert (problem.field, problem.code) == ("cough_weeks", "contradiction")


def test_danger_sign_hint_has_all_four_who_signs():
    hint = get_disease("tb").fields["danger_signs"].hint
    assert all(sign in hint for sign in ("over 30", "over 39", "over 120", "walk unaided"))
