"""Evidence terms against their published values, and the rules that combine them."""

import csv
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from diseases import get_disease
from diseases.estimation import estimate_log_odds, to_probability
from diseases.heart.evidence import RESTING_ECG_RATIOS, VESSEL_RATIOS
from diseases.parsing import parse_answers
from patients.cohorts.public import read_cohort
from tests.support.patients import score_patients

RISK_FACTORS = ("family_history_cad", "ever_smoked", "dyslipidaemia", "hypertension", "diabetes")
PAIN_BY_SYMPTOM_SCORE = ("non_anginal", "non_anginal", "atypical", "typical")
NEGATIVE_ULTRA = {"sputum_test_positive": False, "sputum_test_type": "xpert_ultra"}
NORMAL_EXERCISE = {"age": 60, "exercise_angina": False, "st_depression": 0}


def estimate_case(disease_key, answers, pretest=0.2, inputs=("sex",), include_reference=True):
    """Return the estimate under a model that gives every patient `pretest`."""
    disease = get_disease(disease_key)
    parsed, problems = parse_answers(disease, [answers])
    assert not problems
    log_odds = math.log(pretest / (1 - pretest))
    return estimate_log_odds(
        disease, parsed, inputs, lambda rows: np.full(len(rows), log_odds), include_reference
    )


def compute_ratio(disease_key, answers, **options):
    log_odds = estimate_case(disease_key, answers, **options)
    return math.exp(log_odds.total[0] - log_odds.model[0])


@pytest.mark.parametrize(
    ("disease_key", "answers", "expected"),
    [
        ("tb", {"xray_abnormal": True}, 2.0),
        ("tb", {"xray_abnormal": False}, 0.18),
        ("tb", {"crp": 5.1}, 2.2),
        ("tb", {"crp": {"value": 0.5, "unit": "mg/dL"}}, 0.26),
        ("tb", NEGATIVE_ULTRA, 0.095),
        ("tb", NEGATIVE_ULTRA | {"sputum_test_type": "xpert"}, 0.15),
        ("tb", NEGATIVE_ULTRA | {"sputum_test_type": "truenat"}, 0.28),
        ("tb", {"sputum_test_positive": False}, 0.40),
        ("tb", {"hiv": True, "urine_lam_positive": True}, 5.6),
        ("tb", {"hiv": False, "urine_lam_positive": True}, 1),
        ("tb", {"bmi": 21}, 1),
        ("tb", {"bmi": 22}, 0.862),
        ("tb", {"bmi": 14}, 0.862**-2.5),
        ("tb", {"bmi": 40}, 0.862**9),
        ("tb", {"bmi": 28, "pregnant": True}, 1),
        # A group adds its strongest positive and its strongest negative term.
        ("tb", {"xray_abnormal": True, "crp": 50}, 2.2),
        ("tb", {"xray_abnormal": False, "crp": 1}, 0.18),
        ("tb", {"xray_abnormal": False, "crp": 50}, 0.18 * 2.15),
        ("tb", NEGATIVE_ULTRA | {"xray_abnormal": False, "bmi": 30}, 0.05),
        ("heart", {"st_depression": 1}, 1.53),
        ("heart", NORMAL_EXERCISE | {"max_heart_rate": 135}, 1),
        ("heart", {"thallium": "reversible"}, 2.88),
        ("heart", {"stress_echo_positive": True, "exercise_angina": True}, 4.67),
        ("heart", {"stress_cmr_positive": False, "pet_positive": True}, 0.13 * 5.87),
        ("heart", {"ccta_obstructive": False, "calcium_score": 900, "vessels": 3}, 0.04),
    ],
)
def test_evidence_term_has_its_published_ratio(disease_key, answers, expected):
    assert compute_ratio(disease_key, answers) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    ("disease_key", "answers", "expected"),
    [
        ("tb", {"hiv": True, "urine_lam_positive": False}, 0.60),
        ("heart", NORMAL_EXERCISE | {"max_heart_rate": 170}, 0.68),
    ],
)
def test_negative_result_outside_boundary_applies_full_likelihood_ratio(
    disease_key, answers, expected
):
    disease = get_disease(disease_key)
    inputs = ["hiv" if disease_key == "tb" else "age"]
    log_odds = estimate_log_odds(
        disease,
        parse_answers(disease, [answers])[0],
        inputs,
        lambda rows: np.nan_to_num(rows[:, 0]),
        True,
    )
    assert math.exp(log_odds.total[0] - log_odds.model[0]) == pytest.approx(expected, rel=0.01)


def test_reference_test_is_excluded_by_default():
    answers = NEGATIVE_ULTRA | {"xray_abnormal": False}
    assert compute_ratio("tb", answers, include_reference=False) == pytest.approx(0.18, rel=0.01)


def test_model_input_replaces_evidence_term_of_same_field():
    assert compute_ratio("tb", {"xray_abnormal": True}, inputs=("xray_abnormal",)) == 1


def test_calcium_probability_is_capped():
    log_odds = estimate_case("heart", {"calcium_score": 2000}, pretest=0.95)
    assert to_probability(log_odds.total[0]) == pytest.approx(0.99)


def test_heart_starter_matches_reference_values(reference_dir):
    with (reference_dir / "evidence/winther_worked_values.csv").open() as file:
        rows = list(csv.DictReader(file))
    patients = [
        {
            "age": int(row["age"]),
            "sex": row["sex"],
            "chest_pain_type": PAIN_BY_SYMPTOM_SCORE[int(row["symptom_score"])],
            "calcium_score": int(row["calcium"]) if row["calcium"] else None,
        }
        | {name: index < int(row["risk_factors"]) for index, name in enumerate(RISK_FACTORS)}
        for row in rows
    ]
    actual = [result["probability"] for result in score_patients("heart", patients)]
    assert actual == pytest.approx([float(row["expected"]) for row in rows], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "log_ratios"), [("resting_ecg", RESTING_ECG_RATIOS), ("vessels", VESSEL_RATIOS)]
)
def test_cohort_term_matches_a_refit(reference_dir, name, log_ratios):
    cohort = read_cohort("heart", reference_dir / "data")
    rows = cohort.answers.is_known(name)
    answers, outcome = cohort.answers.take(rows), cohort.outcome[rows]
    categories = pd.DataFrame({"site": cohort.site[rows], "pain": answers["chest_pain_type"]})
    design = np.column_stack(
        [
            np.ones(len(outcome)),
            pd.get_dummies(categories.astype(str), drop_first=True),
            answers.get_matrix(["age", "sex"]),
            answers["cholesterol"] >= 240,
            answers["systolic_bp"] >= 160,
        ]
    )
    family = sm.families.Binomial()
    offset = design @ sm.GLM(outcome, design, family=family).fit().params
    levels = (answers[name][:, None] == np.arange(len(log_ratios))).astype(float)
    fit = sm.GLM(outcome, levels, offset=offset, family=family).fit()
    bounded = np.append(fit.params[0], fit.params[1:].clip(min=0))
    assert np.array(log_ratios) == pytest.approx(np.column_stack([bounded, fit.bse]), abs=0.001)
