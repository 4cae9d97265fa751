"""A case on each side of every guideline's threshold, for a patient who is otherwise `low`."""

import pytest

from diseases import get_disease, list_disease_keys
from tests.support.patients import score_baseline_patient


def convert_to_mmol(value):
    return {"value": value, "unit": "mmol/L"}


def convert_to_ifcc(value):
    return {"value": value, "unit": "mmol/mol"}


NO_SYMPTOM = {"cough": False}
PREGNANT = {"pregnant": True}
KNOWN = {"known_diabetes": True}
UNWELL = {"vomiting_or_drowsy": True}
NEGATIVE_XPERT = {"sputum_test_positive": False, "sputum_test_type": "xpert"}
LAM = {"urine_lam_positive": True}
NORMAL_EXERCISE = {"exercise_angina": False, "st_depression": 0}

CHILD_PRESSURE_CASES = [
    ("low_pressure_in_child", "urgent", {"age": 0.5}, "systolic_bp", 69, 70),
    ("low_pressure_in_child", "urgent", {"age": 4.9}, "systolic_bp", 77, 78),
    ("low_pressure_in_child", "urgent", {"systolic_bp": 87}, "age", 9, 10),
    ("severe_pressure_in_child", "urgent", {"age": 5}, "systolic_bp", 140, 139),
    ("severe_pressure_in_child", "urgent", {"diastolic_bp": 100}, "age", 5, 6),
    ("severe_pressure_in_child", "urgent", {"systolic_bp": 160}, "age", 12, 13),
    ("raised_pressure_in_child", "intermediate", {"age": 12}, "diastolic_bp", 90, 89),
    ("raised_pressure_in_child", "intermediate", {"systolic_bp": 140}, "age", 17, 18),
]

# Guideline id, its band, the shared answers, then a field with a value that meets the guideline and
# one that does not.
CASES = {
    "tb": [
        ("tb_danger_signs", "urgent", {"age": None}, "danger_signs", True, None),
        ("tb_serious_illness", "high", {}, "danger_signs", True, False),
        ("tb_sputum_positive", "high", {}, "sputum_test_positive", True, False),
        ("tb_sputum_positive", "high", {}, "sputum_trace", True, False),
        ("tb_sputum_positive", "high", {}, "rifampicin_resistant", True, False),
        ("tb_known", "high", {}, "known_tb", True, False),
        ("tb_lam_positive", "high", LAM, "hiv", True, None),
        ("tb_unconfirmed_lam", "high", LAM, "hiv", None, True),
        ("tb_child_at_risk", "high", {}, "age", 1.9, 2),
        ("tb_child_at_risk", "high", {"tb_contact": True}, "age", 9.9, 10),
        ("tb_child_at_risk", "high", {"age": 5}, "symptom_days", 14, 13),
        ("tb_child_at_risk", "high", {"age": 5}, "severe_wasting", True, False),
        ("tb_hiv_symptom", "high", {"hiv": True, **NEGATIVE_XPERT}, "cough", True, False),
        ("tb_haemoptysis", "high", {}, "haemoptysis", True, False),
        ("tb_xray", "high", NO_SYMPTOM, "xray_abnormal", True, False),
        ("tb_xray", "high", {"age": 4}, "xray_miliary", True, False),
        ("tb_symptomatic_contact", "high", {"tb_contact": True}, "cough", True, False),
        ("tb_persistent_symptom", "high", {}, "cough_weeks", 2, 1.9),
        ("tb_persistent_symptom", "high", {**NO_SYMPTOM, "fever": True}, "fever_days", 14, 13),
        (
            "tb_persistent_symptom",
            "high",
            {"symptom_days": 20, "sputum_test_positive": False},
            "sputum_test_type",
            "smear",
            "xpert",
        ),
        ("tb_advanced_hiv", "high", {"hiv": True, **NO_SYMPTOM}, "cd4", 199, 200),
        ("tb_hiv_crp", "high", {"hiv": True, **NO_SYMPTOM}, "crp", 5.1, 5),
        ("tb_negative_despite_indication", "intermediate", NEGATIVE_XPERT, "symptom_days", 14, 13),
        ("tb_child", "intermediate", {}, "age", 14, 15),
        ("tb_contact", "intermediate", NO_SYMPTOM, "tb_contact", True, False),
        ("tb_hiv", "intermediate", NO_SYMPTOM, "hiv", True, None),
        ("tb_crp", "intermediate", {}, "crp", 5.1, 5),
        ("tb_warning_symptom", "intermediate", {}, "breathlessness", True, False),
        ("tb_warning_symptom", "intermediate", NO_SYMPTOM, "bmi", 15.9, 16),
        ("tb_pregnancy", "intermediate", {}, "pregnant", True, False),
        ("tb_hiv_unknown_symptom", "intermediate", {}, "hiv", None, False),
        ("tb_smear_negative", None, NEGATIVE_XPERT, "sputum_test_type", None, "truenat"),
        ("tb_lung_cancer", None, {"haemoptysis": True, **NEGATIVE_XPERT}, "age", 40, 39),
        ("tb_with_hiv", None, {"sputum_test_positive": True}, "hiv", True, False),
        ("tb_hiv_untreated", None, {"hiv": True}, "on_art", False, True),
        ("tb_preventive_treatment", None, {}, "tb_contact", True, False),
        ("tb_offer_hiv_test", None, NO_SYMPTOM, "hiv", None, False),
    ],
    "diabetes": [
        *(
            ("diabetes_pre_eclampsia_symptom", "urgent", PREGNANT | answers, *change)
            for answers, *change in (
                ({"blurred_vision": True}, "systolic_bp", 140, 139),
                ({"systolic_bp": 140}, "vomiting_or_drowsy", True, False),
            )
        ),
        ("diabetes_hypoglycaemia", "urgent", {}, "fasting_glucose", 53, 54),
        (
            "diabetes_hypoglycaemia",
            "urgent",
            {},
            "random_glucose",
            convert_to_mmol(2.9),
            convert_to_mmol(3),
        ),
        ("diabetes_very_high_glucose", "urgent", KNOWN, "random_glucose", 300, 299),
        ("diabetes_symptomatic_hypoglycaemia", "urgent", UNWELL, "random_glucose", 69, 70),
        ("diabetes_ketones", "urgent", {"ketones_positive": True}, "random_glucose", 200, 199),
        ("diabetes_ketones", "urgent", {"ketones_positive": True}, "pregnant", True, False),
        ("diabetes_possible_ketoacidosis", "urgent", UNWELL, "ogtt_glucose", 200, 199),
        (
            "diabetes_possible_ketoacidosis",
            "urgent",
            {"polyuria": True, **UNWELL},
            "random_glucose",
            140,
            139,
        ),
        (
            "diabetes_possible_ketoacidosis",
            "urgent",
            {"weight_loss": True, "random_glucose": convert_to_mmol(11.1)},
            "age",
            19,
            20,
        ),
        ("diabetes_unwell_without_glucose", "urgent", KNOWN | UNWELL, "random_glucose", None, 99),
        ("diabetes_treated_hypoglycaemia", "high", KNOWN, "random_glucose", 69, 70),
        ("diabetes_sick_day", "high", KNOWN | UNWELL, "random_glucose", 199, 200),
        ("diabetes_possible_type_1_in_youth", "high", {"polyuria": True}, "age", 19, 20),
        ("diabetes_possible_type_1", "high", {"polyuria": True}, "random_glucose", 140, 139),
        ("diabetes_prediabetes", "intermediate", {"ogtt_glucose": 146}, "pregnant", False, True),
        ("diabetes_unwell", "intermediate", {}, "vomiting_or_drowsy", True, False),
        ("diabetes_isolated_ketones", "intermediate", {}, "ketones_positive", True, False),
        (
            "diabetes_low_glucose",
            "intermediate",
            {},
            "random_glucose",
            convert_to_mmol(3.8),
            convert_to_mmol(3.9),
        ),
        ("diabetes_no_glucose", None, {"polyuria": True}, "random_glucose", None, 90),
        ("severe_pressure", "urgent", {}, "systolic_bp", 180, 179),
        ("severe_pressure_in_pregnancy", "urgent", PREGNANT, "systolic_bp", 160, 159),
        ("raised_pressure_in_pregnancy", "high", PREGNANT, "diastolic_bp", 90, 89),
        (
            "diabetes_ketones",
            "urgent",
            {"ketones_positive": True, "polyuria": True},
            "random_glucose",
            None,
            139,
        ),
        ("pressure_with_pregnancy_unknown", "intermediate", {"systolic_bp": 160}, "age", 55, 56),
        ("very_low_pressure", "urgent", {}, "systolic_bp", 79, 80),
        ("low_pressure", "intermediate", {}, "systolic_bp", 89, 90),
        ("raised_pressure", "intermediate", {}, "systolic_bp", 160, 159),
        ("diabetes_confirmed", "high", {"hba1c": 7}, "ogtt_glucose", 200, 199),
        (
            "diabetes_symptomatic_hyperglycaemia",
            "high",
            {"polyuria": True},
            "ogtt_glucose",
            200,
            199,
        ),
        ("diabetes_one_test", "high", {}, "hba1c", 6.5, 6.4),
        # 47.9 mmol/mol converts to 6.53%, and 5.58 mmol/L to 100.5 mg/dL.
        ("diabetes_one_test", "high", {}, "hba1c", convert_to_ifcc(48), convert_to_ifcc(47.9)),
        (
            "diabetes_prediabetes",
            "intermediate",
            {},
            "fasting_glucose",
            convert_to_mmol(5.6),
            convert_to_mmol(5.58),
        ),
        ("diabetes_one_test", "high", {"hba1c": 5}, "fasting_glucose", 126, 125),
        ("diabetes_random_alone", "high", {}, "random_glucose", 200, 199),
        ("diabetes_pregnancy_glucose", "high", PREGNANT, "fasting_glucose", 92, 91),
        (
            "diabetes_pregnancy_glucose",
            "high",
            PREGNANT,
            "ogtt_glucose",
            convert_to_mmol(8.5),
            convert_to_mmol(8.4),
        ),
        (
            "diabetes_symptoms_with_raised_glucose",
            "high",
            {"polyuria": True, "hba1c": 5},
            "random_glucose",
            140,
            139,
        ),
        ("diabetes_classic_symptoms", "high", {"polydipsia": True, "hba1c": 5}, "age", 19, 20),
        ("diabetes_poor_control", "high", KNOWN, "hba1c", 9, 8.9),
        ("diabetes_poor_control", "high", KNOWN | PREGNANT, "hba1c", 6.5, 6.4),
        ("diabetes_above_target", "intermediate", KNOWN, "hba1c", 7, 6.9),
        ("diabetes_prediabetes", "intermediate", {}, "hba1c", 5.7, 5.6),
        ("diabetes_prediabetes", "intermediate", {}, "ogtt_glucose", 140, 139),
        ("diabetes_raised_random_glucose", "intermediate", {}, "random_glucose", 140, 139),
        ("diabetes_screening_criteria", "intermediate", {"family_history": True}, "bmi", 25, 24.9),
        ("diabetes_screening_criteria", "intermediate", {"ancestry": "asian"}, "bmi", 23, 22.9),
        ("diabetes_earlier_hyperglycaemia", "intermediate", {}, "prediabetes_history", True, False),
        ("diabetes_pregnancy_risk", "intermediate", PREGNANT, "bmi", 30, 29.9),
        ("diabetes_risk_test", "intermediate", {"age": 60}, "bmi", 30, 29.9),
        ("diabetes_warning_symptom", "intermediate", {"blurred_vision": True}, "hba1c", None, 5),
        ("diabetes_unexplained_weight_loss", "intermediate", {"weight_loss": True}, "hba1c", 5, 7),
        ("diabetes_normal_screen", "low", {}, "hba1c", 5.6, 5.7),
        *CHILD_PRESSURE_CASES,
        ("diabetes_marked_hyperglycaemia", "high", {}, "hba1c", 10, 9.9),
        ("diabetes_marked_hyperglycaemia", "high", {}, "fasting_glucose", 250, 249),
        ("diabetes_above_target", "intermediate", KNOWN, "fasting_glucose", 131, 130),
        (
            "diabetes_screening_criteria",
            "intermediate",
            {"age": 12, "family_history": True},
            "bmi",
            21.2,
            21,
        ),
        ("diabetes_screening_criteria", "intermediate", {"family_history": True}, "age", 10, 9),
        ("diabetes_ketosis_risk", "high", {**KNOWN, "age": 9}, "random_glucose", 250, 249),
        ("diabetes_ketosis_risk", "high", {**KNOWN, "random_glucose": 250}, "polyuria", True, None),
        ("diabetes_severe_thinness", None, {}, "bmi", 15.9, 16),
        ("diabetes_severe_thinness", None, {"bmi": 15}, "age", 18, 17),
        ("diabetes_known", None, {}, "known_diabetes", True, False),
        ("diabetes_pregnancy_screening", None, PREGNANT, "ogtt_glucose", None, 100),
        ("diabetes_hba1c_limits", None, {}, "hba1c", 5, None),
    ],
    "heart": [
        ("heart_acute_pain", "urgent", {}, "acute_chest_pain", True, False),
        ("severe_pressure", "urgent", {}, "diastolic_bp", 120, 119),
        ("severe_pressure_in_pregnancy", "urgent", PREGNANT, "diastolic_bp", 110, 109),
        ("raised_pressure_in_pregnancy", "high", PREGNANT, "systolic_bp", 140, 139),
        ("raised_pressure", "intermediate", {}, "diastolic_bp", 100, 99),
        ("heart_obstructive_ccta", "high", {}, "ccta_obstructive", True, False),
        (
            "heart_known_with_symptoms",
            "high",
            {"known_cad": True},
            "chest_pain_type",
            "atypical",
            "asymptomatic",
        ),
        ("heart_known", "intermediate", {}, "known_cad", True, False),
        ("heart_abnormal_test", "high", {}, "exercise_angina", True, False),
        ("heart_abnormal_test", "high", {}, "st_depression", 1, 0.9),
        ("heart_abnormal_test", "high", {}, "vessels", 1, 0),
        ("heart_abnormal_test", "high", {}, "thallium", "fixed", "normal"),
        ("heart_abnormal_test", "high", {}, "calcium_score", 400, 399),
        (
            "heart_abnormal_test_with_negative_ccta",
            "intermediate",
            {"pet_positive": True},
            "ccta_obstructive",
            False,
            None,
        ),
        ("heart_calcium", "intermediate", {}, "calcium_score", 1, 0),
        ("heart_typical_angina", "intermediate", {}, "chest_pain_type", "typical", "atypical"),
        ("heart_acute_unknown", "intermediate", {"acute_chest_pain": None}, "age", 35, None),
        ("heart_pregnancy", "intermediate", {}, "pregnant", True, False),
        ("heart_dyspnoea", "intermediate", {}, "dyspnoea", True, False),
        ("heart_abnormal_ecg", "intermediate", {}, "resting_ecg", "lv_hypertrophy", "normal"),
        *CHILD_PRESSURE_CASES,
        (
            "heart_very_high_cholesterol_in_pregnancy",
            "intermediate",
            {"cholesterol": 290},
            "pregnant",
            True,
            False,
        ),
        ("heart_no_symptom", None, {"chest_pain_type": "asymptomatic"}, "dyspnoea", None, True),
        ("heart_inconclusive_exercise", None, NORMAL_EXERCISE, "max_heart_rate", 157, 158),
        ("heart_calcium_prevention", None, {}, "calcium_score", 100, 99),
        ("pressure_with_pregnancy_unknown", "intermediate", {}, "diastolic_bp", 110, 109),
        ("low_pressure", "intermediate", {"systolic_bp": 85}, "age", 10, 9),
        ("very_low_pressure", "urgent", {"systolic_bp": 70}, "age", 10, 9),
        ("heart_very_high_cholesterol", "intermediate", {}, "cholesterol", 290, 289),
        ("heart_high_glucose", None, {"fasting_sugar_high": True}, "diabetes", False, True),
    ],
}
BAND_ORDER = [None, "low", "intermediate", "high", "urgent"]


def get_guideline_bands(result):
    return {guideline["id"]: guideline["band"] for guideline in result["guidelines"]}


@pytest.mark.parametrize("disease_key", list_disease_keys())
def test_baseline_patient_has_low_band_and_no_guideline(disease_key):
    result = score_baseline_patient(disease_key)
    assert (result["band"], result["guidelines"]) == ("low", [])


@pytest.mark.parametrize(
    ("disease_key", "guideline_id", "band", "answers", "name", "meeting_value", "missing_value"),
    [(disease_key, *case) for disease_key, cases in CASES.items() for case in cases],
)
def test_guideline_applies_only_from_its_threshold(
    disease_key, guideline_id, band, answers, name, meeting_value, missing_value
):
    result = score_baseline_patient(disease_key, **answers | {name: meeting_value})
    assert get_guideline_bands(result)[guideline_id] == band
    assert BAND_ORDER.index(result["band"]) >= BAND_ORDER.index(band)
    other_result = score_baseline_patient(disease_key, **answers | {name: missing_value})
    assert guideline_id not in get_guideline_bands(other_result)


@pytest.mark.parametrize("disease_key", CASES)
def test_every_guideline_has_test_case(disease_key):
    expected = {guideline.id for guideline in get_disease(disease_key).guidelines}
    assert {case[0] for case in CASES[disease_key]} == expected
