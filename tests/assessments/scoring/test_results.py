import math
from dataclasses import replace

import pytest

from assessments.scoring import find_red_flags, score_answers
from assessments.scoring.results import build_results
from diseases import get_disease
from diseases.formatting import format_frequency
from diseases.parsing import parse_answers
from tests.support.patients import (
    BASELINE_ANSWERS,
    build_default_policy,
    load_starter_model,
    score_baseline_patient,
    score_patients,
)

NORMAL_EXERCISE = {"max_heart_rate": 175, "exercise_angina": False, "st_depression": 0}
NEGATIVE_XPERT = {"sputum_test_positive": False, "sputum_test_type": "xpert"}
FOUR_SYMPTOMS = {"fever": True, "weight_loss": True, "night_sweats": True}


def compute_logit(probability):
    return math.log(probability / (1 - probability))


def get_notes(result):
    return {note["code"]: note["parameters"] for note in result["notes"]}


def replace_card(disease_key, **changes):
    model = load_starter_model(disease_key)
    return replace(model, card=replace(model.card, **changes))


@pytest.mark.parametrize(
    ("disease_key", "answers", "reason_code"),
    [
        ("tb", {"cough": False}, "no_symptom"),
        ("tb", {"fever": None, "age": None}, "missing_answers"),
        ("diabetes", {"age": 19}, "young"),
        ("diabetes", {"pregnant": True}, "pregnant"),
        ("diabetes", {"bmi": None, "height": 170}, "missing_answers"),
        ("heart", {"age": 17}, "child"),
        ("heart", {"chest_pain_type": "asymptomatic", **NORMAL_EXERCISE}, "heart_no_symptom"),
    ],
)
def test_result_outside_population_has_no_probability_or_band(disease_key, answers, reason_code):
    result = score_baseline_patient(disease_key, **answers)
    assert result["reason_code"] == reason_code
    assert [result[key] for key in ("probability", "interval", "band", "model")] == [None] * 4


def test_missing_symptom_returns_band_if_invariant_to_its_value():
    result = score_baseline_patient("tb", age=35, sex="male", **FOUR_SYMPTOMS | {"fever": None})
    assert (result["probability"], result["band"]) == (None, "high")
    assert "band_from_partial_answers" in get_notes(result)


@pytest.mark.parametrize(("is_assumed", "code"), [(True, "prevalence"), (False, "site_prevalence")])
def test_case_control_model_is_shifted_to_the_site_prevalence(is_assumed, code):
    policy = replace(build_default_policy("tb"), prevalence=0.3, is_prevalence_assumed=is_assumed)
    [usual], [shifted] = (
        score_patients("tb", [BASELINE_ANSWERS["tb"]], policy=p) for p in (None, policy)
    )
    offset = compute_logit(shifted["probability"]) - compute_logit(usual["probability"])
    assert offset == pytest.approx(compute_logit(0.3) - compute_logit(0.1))
    assert get_notes(shifted)[code] == {"prevalence": 0.3}


def test_case_control_model_without_prevalence_returns_no_probability():
    model = replace_card("diabetes", sampling="case_control")
    [result] = score_patients("diabetes", [BASELINE_ANSWERS["diabetes"]], model)
    assert (result["probability"], result["reason_code"]) == (None, "no_prevalence")


def test_guidelines_apply_without_active_model():
    answers, _ = parse_answers(get_disease("tb"), [BASELINE_ANSWERS["tb"] | {"hiv": True}])
    [result] = build_results(
        score_answers(get_disease("tb"), None, build_default_policy("tb"), answers)
    )
    assert (result["reason_code"], result["band"]) == ("no_model", "high")


def test_band_starts_at_the_site_threshold():
    probability = score_baseline_patient("diabetes")["probability"]
    policy = replace(build_default_policy("diabetes"), intermediate_from=probability)
    [result] = score_patients("diabetes", [BASELINE_ANSWERS["diabetes"]], policy=policy)
    assert (result["band"], result["raised_by"]) == ("intermediate", None)


def test_band_raised_by_guideline_reports_guideline_and_uncounted_finding():
    result = score_baseline_patient("tb", haemoptysis=True)
    assert result["probability"] == score_baseline_patient("tb")["probability"]
    assert (result["raised_by"], result["not_counted"]) == ("tb_haemoptysis", ["haemoptysis"])


def test_evidence_term_widens_the_interval_and_cites_its_source():
    before, after = score_baseline_patient("tb"), score_baseline_patient("tb", xray_abnormal=False)
    widths = [
        compute_logit(result["interval"][1]) - compute_logit(result["interval"][0])
        for result in (before, after)
    ]
    assert widths[1] > widths[0]
    [evidence] = after["evidence"]
    assert any(evidence["source"] in rule["text"] for rule in after["rules"])


def test_low_tb_estimate_with_missing_duration_requests_duration():
    assert score_baseline_patient("tb")["advice"][0]["code"] == "ask_duration"
    assert (
        score_baseline_patient("tb", symptom_days=3)["advice"][0]["code"] == "look_for_other_causes"
    )


def test_weaker_correlated_test_is_explained():
    result = score_baseline_patient("tb", xray_abnormal=True, crp=40)
    assert get_notes(result)["correlated_test"] == {"field": "xray_abnormal"}


def test_heart_starter_has_no_interval():
    assert score_baseline_patient("heart", thallium="normal")["interval"] is None


def test_negative_exercise_ecg_lowers_the_probability_and_keeps_the_band():
    patient = {"age": 58, "sex": "male", "chest_pain_type": "non_anginal"}
    before = score_baseline_patient("heart", **patient)
    policy = replace(build_default_policy("heart"), intermediate_from=before["probability"] * 0.9)
    [after] = score_patients(
        "heart", [BASELINE_ANSWERS["heart"] | patient | NORMAL_EXERCISE], policy=policy
    )
    assert after["probability"] < policy.intermediate_from
    assert after["band"] == "intermediate"
    assert "band_kept_after_test" in get_notes(after)


def test_negative_molecular_test_with_indication_keeps_intermediate_band():
    result = score_baseline_patient(
        "tb", age=35, sex="male", **FOUR_SYMPTOMS, **NEGATIVE_XPERT, bmi=25
    )
    assert result["probability"] < 0.05
    assert result["band"] == "intermediate"
    assert result["advice"][0]["code"] == "investigate_after_negative_test"


@pytest.mark.parametrize(
    ("disease_key", "answers"),
    [
        ("tb", {"sputum_test_positive": True}),
        ("tb", NEGATIVE_XPERT),
        ("heart", {"ccta_obstructive": True}),
        ("diabetes", {"hba1c": 7}),
    ],
)
def test_monitored_probability_ignores_tests_that_define_the_outcome(disease_key, answers):
    expected = score_baseline_patient(disease_key)["probability"]
    assert score_baseline_patient(disease_key, **answers)["monitored_probability"] == pytest.approx(
        expected
    )


def test_next_tests_are_ordered_by_decisiveness():
    assert [test["test"] for test in score_baseline_patient("tb")["next_tests"]] == [
        "sputum",
        "xray",
        "crp",
    ]
    assert score_baseline_patient("heart")["next_tests"][0]["test"] == "ccta"


def test_value_beyond_the_training_range_is_flagged():
    assert "beyond_training_range" not in get_notes(score_baseline_patient("diabetes"))
    assert (
        get_notes(score_baseline_patient("diabetes", bmi=99))["beyond_training_range"]["field"]
        == "bmi"
    )
    assert get_notes(score_baseline_patient("heart", age=85))["beyond_training_range"]["high"] == 80


def test_result_lists_missing_fields_and_most_informative_field():
    result = score_baseline_patient("diabetes", waist=80, known_diabetes=False)
    assert "waist" not in result["missing"]
    assert {"family_history", "fasting_glucose"} < set(result["missing"])
    assert result["ask_next"].endswith("_glucose")
    assert get_notes(result)["assumption"] == {"fields": ["pregnant"]}


def test_synthetic_model_note_is_present_with_or_without_probability():
    results = score_patients(
        "tb", [BASELINE_ANSWERS["tb"], {}], replace_card("tb", sources=["synthetic"])
    )
    assert all("synthetic" in get_notes(result) for result in results)


@pytest.mark.parametrize(
    ("answers", "red_flag_count"),
    [
        ({"random_glucose": 2500}, 1),
        ({"random_glucose": {"value": 450, "unit": "mmol/L"}}, 1),
        ({"random_glucose": {"value": 100, "unit": "mmol/L"}}, 0),
        ({"systolic_bp": 320}, 1),
        ({"systolic_bp": 110, "diastolic_bp": 190}, 1),
        ({"age": 400, "random_glucose": 420, "systolic_bp": 205}, 2),
    ],
)
def test_invalid_answer_preserves_red_flag(answers, red_flag_count):
    parsed, problems = parse_answers(get_disease("diabetes"), [answers])
    assert problems
    assert len(find_red_flags(get_disease("diabetes"), parsed)) == red_flag_count


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.009, "under 1 in 100"), (0.18, "about 18 in 100"), (0.991, "over 99 in 100")],
)
def test_probability_is_formatted_as_frequency(probability, expected):
    assert format_frequency(probability) == expected


def test_training_range_note_rounds_its_bounds_inward():
    model = load_starter_model("diabetes")
    low, high = model.predictor.ranges[:, model.inputs.index("bmi")]
    note = get_notes(score_baseline_patient("diabetes", bmi=99))["beyond_training_range"]
    assert (note["low"], note["high"]) == (math.ceil(low), math.floor(high))
