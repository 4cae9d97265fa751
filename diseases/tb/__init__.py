"""Pulmonary tuberculosis."""

import numpy as np

from diseases.answers import Answers, Predicate
from diseases.consistency import (
    BMI_CONTRADICTIONS,
    PREGNANCY_AGE_CONTRADICTION,
    derive_answer,
    derive_bmi,
    derive_not_pregnant,
    require_female,
)
from diseases.definition import Contradiction, Disease, Exclusion
from diseases.messages import mark_text as _
from diseases.tb.evidence import BMI_TERM, DIAGNOSTIC_TESTS
from diseases.tb.fields import FOUR_SYMPTOMS, SECTIONS, XRAY_SIGNS
from diseases.tb.findings import compute_symptom_days_bound
from diseases.tb.guidelines import GUIDELINES
from diseases.tb.scores import BAIK_SCORE, CHILD_SCORES
from diseases.tb.steps import STEPS

POSITIVE_SPUTUM = (
    "sputum_test_positive",
    _("This implies a positive sputum test, which is answered no. Correct one of the two."),
)
ABNORMAL_XRAY = (
    "xray_abnormal",
    _("This implies an abnormal X-ray, which is answered no. Correct one of the two."),
)
# Each key, when above 0, implies yes to the field that it maps to. A no gets the error beside it.
IMPLICATIONS = {
    "cough_weeks": (
        "cough",
        _("This implies cough, which is answered no. Correct one of the two."),
    ),
    "fever_days": ("fever", _("This implies fever, which is answered no. Correct one of the two.")),
    "on_art": ("hiv", _("This implies HIV, which is answered no. Correct one of the two.")),
    "sputum_trace": POSITIVE_SPUTUM,
    "rifampicin_resistant": POSITIVE_SPUTUM,
} | {sign.name: ABNORMAL_XRAY for sign in XRAY_SIGNS}


def _build_presence_predicate(name: str) -> Predicate:
    return lambda answers: answers[name] > 0


def _define_contradiction(name: str, implied_name: str, detail: str) -> Contradiction:
    return Contradiction(
        name, lambda answers: (answers[name] > 0) & answers.is_no(implied_name), detail
    )


def _derive_symptom_days(answers: Answers) -> None:
    bound = compute_symptom_days_bound(answers)
    np.fmax(
        answers["symptom_days"], np.where(bound > 0, bound, np.nan), out=answers["symptom_days"]
    )


TB = Disease(
    key="tb",
    name=_("Tuberculosis"),
    noun=_("TB"),
    outcome=_("bacteriologically confirmed pulmonary tuberculosis"),
    population=_("people aged 15 and over with cough, fever, weight loss or night sweats"),
    sections=SECTIONS,
    required=("age", "sex", *FOUR_SYMPTOMS),
    exclusions=(
        Exclusion(
            "child", lambda answers: answers["age"] < 15, _("The model covers ages 15 and over.")
        ),
        Exclusion(
            "no_symptom",
            lambda answers: (answers.get_matrix(FOUR_SYMPTOMS) == 0).all(axis=1),
            _(
                "The model covers people with cough, fever, weight loss or night sweats. Having "
                "none of them does not rule TB out."
            ),
        ),
    ),
    derivations=(
        derive_bmi,
        _derive_symptom_days,
        derive_not_pregnant,
        *(
            derive_answer(pair[0], 1, _build_presence_predicate(name))
            for name, pair in IMPLICATIONS.items()
        ),
        *(
            derive_answer(sign.name, 0, lambda answers: answers.is_no("xray_abnormal"))
            for sign in XRAY_SIGNS
        ),
    ),
    contradictions=(
        PREGNANCY_AGE_CONTRADICTION,
        *BMI_CONTRADICTIONS,
        require_female("pregnant"),
        *(_define_contradiction(name, *pair) for name, pair in IMPLICATIONS.items()),
    ),
    lower_bounded_fields=("symptom_days",),
    diagnostic_tests=DIAGNOSTIC_TESTS,
    finding_terms=(BMI_TERM,),
    min_negative_ratio=0.05,
    guidelines=GUIDELINES,
    steps=STEPS,
    published_score=BAIK_SCORE,
    other_scores=CHILD_SCORES,
    thresholds=(0.05, 0.10),
    assumed_prevalence=0.10,
    outcome_synonyms=("tb", "tuberculosis", "tb status", "tb confirmed", "xpert", "xpert result"),
    outcome_types={"pulmonary": _("Pulmonary"), "pulmonary_hiv": _("Pulmonary with HIV")},
    outcome_tests=(_("Rapid molecular test"), _("Culture"), _("Smear microscopy")),
)
