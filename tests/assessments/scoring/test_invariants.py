"""Invariants for any patient, under a starter, a locally trained model and an updated one.

Consistency between interfaces is covered by the tests of the pages and of the health-record
integrations.
"""

import math
import operator
from dataclasses import replace
from itertools import pairwise

import pytest

from diseases import get_disease, list_disease_keys, list_diseases
from diseases.answers import serialize_answer
from diseases.fields import Choice, Number, YesNo
from diseases.parsing import parse_answers
from tests.support.patients import build_default_policy, load_starter_model, score_patients
from tests.support.random_patients import (
    filter_valid_patients,
    generate_patients,
    list_answers,
    train_local_model,
    update_starter_model,
)

pytestmark = pytest.mark.slow
# No band is not reassurance, so it ranks with `low`.
BAND_RANKS = {None: 1, "low": 1, "intermediate": 2, "high": 3, "urgent": 4}
TOLERANCE = 1e-7
MODEL_FACTORIES = {
    "starter": load_starter_model,
    "local": train_local_model,
    "updated": update_starter_model,
}
OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NEGATIVE_EXERCISE = {"max_heart_rate": 190, "exercise_angina": False, "st_depression": 0}
POSITIVE_RESULTS = {
    "tb": [{"xray_abnormal": True}, {"crp": 40}, {"urine_lam_positive": True}],
    "diabetes": [{"ketones_positive": True}],
    "heart": [
        {"exercise_angina": True},
        {"st_depression": 1},
        {"st_depression": 1.5, "max_heart_rate": 190},
        NEGATIVE_EXERCISE | {"st_depression": 1, "st_slope": "up"},
        {"resting_ecg": "st_t_abnormal"},
        {"thallium": "fixed"},
        {"vessels": 1},
        {"stress_echo_positive": True},
        {"stress_cmr_positive": True},
        {"pet_positive": True},
    ],
}
NEGATIVE_RESULTS = {
    "tb": [
        {"xray_abnormal": False},
        {"crp": 5},
        {"urine_lam_positive": False},
        {"sputum_test_positive": False},
        {"sputum_test_positive": False, "sputum_test_type": "xpert"},
    ],
    "diabetes": [{"ketones_positive": False}],
    "heart": [
        {"exercise_angina": False},
        {"st_depression": 0},
        NEGATIVE_EXERCISE,
        NEGATIVE_EXERCISE | {"st_depression": 0.9, "st_slope": "down"},
        {"resting_ecg": "normal"},
        {"thallium": "normal"},
        {"vessels": 0},
        {"stress_echo_positive": False},
        {"pet_positive": False},
        {"ccta_obstructive": False},
    ],
}


class Scorer:
    def __init__(self, disease_key, model):
        self.key, self.disease, self.model = disease_key, get_disease(disease_key), model

    def score(self, patients, policy=None):
        return score_patients(self.key, patients, self.model, policy)

    def generate_cases(self, count=1500):
        patients = generate_patients(self.key, count)
        return zip(patients, self.score(patients), strict=True)

    def assert_never_lower(self, pairs):
        """Assert that the second patient of each pair has no lower probability or band."""
        flat = [patient for pair in pairs for patient in pair]
        invalid_pairs = {problem.row // 2 for problem in parse_answers(self.disease, flat)[1]}
        pairs = [pair for index, pair in enumerate(pairs) if index not in invalid_pairs]
        assert pairs
        milder_results, worse_results = (
            self.score(list(side)) for side in zip(*pairs, strict=True)
        )
        for pair, milder, worse in zip(pairs, milder_results, worse_results, strict=True):
            assert BAND_RANKS[milder["band"]] <= BAND_RANKS[worse["band"]], str(pair)
            if milder["probability"] is not None and worse["probability"] is not None:
                assert milder["probability"] <= worse["probability"] + TOLERANCE, str(pair)


@pytest.fixture(
    params=[(key, kind) for key in list_disease_keys() for kind in MODEL_FACTORIES], ids=str
)
def scorer(request):
    key, kind = request.param
    return Scorer(key, MODEL_FACTORIES[kind](key))


def list_worsening_steps(field):
    """Return each (milder, worse) pair of adjacent answers to `field`."""
    if isinstance(field, Choice):
        return [step for chain in field.order for step in pairwise(chain)]
    if not field.direction:
        return []
    if isinstance(field, YesNo):
        ascending = [False, None, True][:: field.direction]
        return [*pairwise(ascending), (ascending[0], ascending[2])]
    values = list_answers(field)
    if field.name == "age":  # under 20, other guidelines apply
        values = [age for age in values if age >= 20]
    if field.name.endswith("_glucose"):  # hypoglycaemia has its own test
        values = [value for value in values if value >= 70]
    return list(pairwise(values[:: field.direction]))


def remove_test(disease, patient, result):
    test_fields = disease.test_fields[disease.fields[next(iter(result))].test]
    return {name: answer for name, answer in patient.items() if name not in test_fields}


def test_worsening_one_answer_never_lowers_probability_or_band(scorer):
    patients = generate_patients(scorer.key, 1500)
    pairs = []
    for field in scorer.disease.fields:
        for milder, worse in list_worsening_steps(field):
            start = len(pairs) % len(patients)
            pairs += [
                (patient | {field.name: milder}, patient | {field.name: worse})
                for patient in patients[start : start + 60]
            ]
    scorer.assert_never_lower(pairs)


def test_worsening_hypoglycaemia_never_lowers_a_guideline_band():
    patients = generate_patients("diabetes", 300)
    bands = [
        [
            max(BAND_RANKS[guideline["band"]] for guideline in result["guidelines"])
            for result in score_patients(
                "diabetes", [p | {"random_glucose": value} for p in patients]
            )
        ]
        for value in (69, 54, 53)
    ]
    assert all(2 <= mild <= low <= severe == 4 for mild, low, severe in zip(*bands, strict=True))


def test_positive_test_never_lowers_and_negative_test_never_raises(scorer):
    patients = generate_patients(scorer.key, 150)
    pairs = []
    for result in POSITIVE_RESULTS[scorer.key]:
        untested = [remove_test(scorer.disease, patient, result) for patient in patients]
        pairs += [(patient, patient | result) for patient in untested]
    for result in NEGATIVE_RESULTS[scorer.key]:
        untested = [remove_test(scorer.disease, patient, result) for patient in patients]
        pairs += [(patient | result, patient) for patient in untested]
    scorer.assert_never_lower(pairs)


def test_low_band_has_no_abnormal_test_or_warning_symptom(scorer):
    warning_symptoms = (
        *("haemoptysis", "breathlessness", "danger_signs", "tb_contact", "dyspnoea"),
        *("vomiting_or_drowsy", "acute_chest_pain"),
    )
    # High thresholds leave the guidelines alone to keep a patient out of `low`.
    policy = replace(build_default_policy(scorer.key), intermediate_from=0.9, high_from=0.95)
    patients = generate_patients(scorer.key, 1500)
    cases = zip(patients, scorer.score(patients, policy), strict=True)
    low_patients = [patient for patient, result in cases if result["band"] == "low"]
    assert low_patients
    for patient in low_patients:
        assert not any(patient.get(name) for name in warning_symptoms), patient
        assert patient.get("systolic_bp", 0) < 160
        assert patient.get("diastolic_bp", 0) < 100
        assert patient.get("hba1c", 0) < 5.7
        for name, answer in patient.items():
            field = scorer.disease.fields[name]
            if field.test and name not in ("st_slope", "sputum_test_type"):
                value = field.words.index(answer) if isinstance(field, Choice) else answer
                assert not field.is_abnormal(value), (name, patient)
        if scorer.key == "diabetes":
            assert not patient.get("weight_loss")
            if patient.get("polyuria") or patient.get("polydipsia"):
                assert {"hba1c", "fasting_glucose", "ogtt_glucose"} & patient.keys()


@pytest.mark.parametrize(
    "red_flag",
    [
        {"systolic_bp": 180, "diastolic_bp": 80, "pregnant": False},
        {"systolic_bp": 170, "diastolic_bp": 120, "pregnant": False},
        {"systolic_bp": 160, "diastolic_bp": 80, "pregnant": True, "sex": "female"},
        {"systolic_bp": 150, "diastolic_bp": 110, "pregnant": True, "sex": "female"},
    ],
)
def test_red_flag_has_the_same_band_and_action_on_every_form(red_flag):
    common_actions = None
    for key in ("diabetes", "heart"):
        patients = filter_valid_patients(
            key, [patient | red_flag for patient in generate_patients(key, 100)]
        )
        for result in score_patients(key, patients):
            assert result["band"] == "urgent"
            actions = {entry["text"] for entry in result["advice"] if entry["band"] == "urgent"}
            common_actions = actions if common_actions is None else common_actions & actions
    assert len(common_actions) == 1


def test_advice_has_one_step_that_repeats_tests_only_explicitly(scorer):
    for patient, result in scorer.generate_cases():
        advice = result["advice"]
        assert result["next_step"] == advice[0]["text"]
        assert sum(entry["guideline"] is None for entry in advice) <= 1
        assert advice[0]["band"] == result["band"], patient
        for entry in advice:
            for key in entry["parameters"].get("tests", ()):
                if patient.keys() & set(scorer.disease.tests[key].result_fields):
                    assert key in entry["parameters"]["repeats"]
                    assert "repeat" in entry["text"]
        if result["band"] not in (None, "low"):
            reassuring = {"defer_heart_tests", "look_for_other_causes", "routine_screening"}
            assert reassuring.isdisjoint(entry["code"] for entry in advice), patient


def test_advice_and_next_tests_name_unavailable_tests_only_as_referrals(scorer):
    unavailable = frozenset(list(scorer.disease.tests)[::2])
    policy = replace(build_default_policy(scorer.key), unavailable_tests=unavailable)
    patients = generate_patients(scorer.key, 600)
    referral_count = 0
    for restricted, result in zip(
        scorer.score(patients, policy), scorer.score(patients), strict=True
    ):
        assert restricted["band"] == result["band"]
        assert unavailable.isdisjoint(test["test"] for test in restricted["next_tests"])
        for entry in restricted["advice"]:
            if unavailable.intersection(entry["parameters"].get("tests", ())):
                assert "a referral for" in entry["text"]
                referral_count += 1
    assert referral_count


def test_every_answer_is_model_input_rule_input_or_listed_as_unused(scorer):
    disease = scorer.disease
    for patient, result in scorer.generate_cases():
        counted = {contribution["field"] for contribution in result["contributions"]}
        accounted = disease.add_source_fields(counted) | disease.rule_fields | {*result["unused"]}
        assert patient.keys() <= accounted
        if result["probability"] is not None:
            for name in ("haemoptysis", "danger_signs", "vomiting_or_drowsy", "polyuria"):
                if patient.get(name) and name not in counted:
                    assert name in result["not_counted"]
            has_note = any(note["code"] == "not_counted" for note in result["notes"])
            assert has_note == bool(result["not_counted"])


def test_explanation_sums_to_estimate_and_matches_answers(scorer):
    for patient, result in scorer.generate_cases():
        if result["probability"] is None:
            assert result["reason_code"]
            assert result["rules"] == result["contributions"] == result["next_tests"] == []
            continue
        terms = {entry["field"]: entry["log_odds"] for entry in result["contributions"]}
        total = result["baseline"] + sum(terms.values())
        assert 1 / (1 + math.exp(-total)) == pytest.approx(result["probability"], abs=1e-9)
        low, high = result["interval"] or (0, 1)
        assert low <= result["probability"] <= high
        path_end = result["path"][-1]["probability"] if result["path"] else None
        assert (path_end or result["pretest_probability"]) == pytest.approx(result["probability"])
        if result["rules"]:
            [values] = parse_answers(scorer.disease, [patient])[0].values.tolist()
        for rule in result["rules"]:
            for condition in rule["conditions"]:
                name = condition["field"]
                answer = serialize_answer(
                    scorer.disease.fields[name], values[scorer.disease.fields.column[name]]
                )
                assert OPERATORS[condition["op"]](answer, condition["value"])
                if name in terms:
                    assert (terms[name] > 0) == (rule["ratio"] > 1), (rule, patient)


def test_next_test_projections_match_post_test_results(scorer):
    negative_results = {
        "xray": {"xray_abnormal": False},
        "sputum": {"sputum_test_positive": False, "sputum_test_type": "xpert_ultra"},
        "urine_lam": {"urine_lam_positive": False},
        "fasting_glucose": {"fasting_glucose": 90},
        "calcium": {"calcium_score": 0},
        "pet": {"pet_positive": False},
        "ccta": {"ccta_obstructive": False},
    }
    projections = [
        (patient | negative_results[test["test"]], test["if_negative"])
        for patient, result in scorer.generate_cases(300)
        for test in result["next_tests"]
        if test["test"] in negative_results
    ]
    patients, expected = zip(*projections, strict=True)
    actual = [result["probability"] for result in scorer.score(list(patients))]
    assert actual == pytest.approx(expected)


def test_next_test_projections_bound_current_probability(scorer):
    for _, result in scorer.generate_cases(300):
        for test in result["next_tests"]:
            if scorer.disease.tests[test["test"]].is_signed and test["test"] != "calcium":
                assert test["if_negative"] - TOLERANCE <= result["probability"]
                assert result["probability"] <= test["if_positive"] + TOLERANCE


def test_patient_advice_omits_hiv():
    for disease in list_diseases():
        for code, action in disease.actions.items():
            parameters = {"tests": list(action.tests), "referrals": list(action.tests)}
            words = disease.format_patient_advice(code, parameters).lower().replace(".", "").split()
            assert {"hiv", "lam", "cd4", "antiretroviral", "co-trimoxazole"}.isdisjoint(words)


def test_duration_of_one_symptom_bounds_symptom_days():
    for patient, result in Scorer("tb", load_starter_model("tb")).generate_cases():
        days = max(patient.get("cough_weeks", 0) * 7, patient.get("fever_days", 0))
        assert not (days and "symptom_days" in result["missing"])
        assert days < 14 or BAND_RANKS[result["band"]] >= BAND_RANKS["intermediate"]


def test_result_is_independent_of_unit_and_batch(scorer):
    for patient, batch_result in scorer.generate_cases(40):
        converted = dict(patient)
        for name, answer in patient.items():
            field = scorer.disease.fields[name]
            # Guidelines round glucose and HbA1c thresholds separately in each unit.
            if isinstance(field, Number) and len(field.units) > 1 and not field.test:
                unit = field.units[1]
                converted[name] = {"value": answer / unit.factor, "unit": unit.name}
        [result] = scorer.score([converted])
        assert result["probability"] == pytest.approx(batch_result["probability"], abs=1e-9)
        for key in ("band", "advice", "reason", "guidelines", "missing", "unused"):
            assert result[key] == batch_result[key]
