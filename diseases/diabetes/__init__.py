"""Undiagnosed diabetes."""

from diseases.consistency import (
    BMI_CONTRADICTIONS,
    PREGNANCY_AGE_CONTRADICTION,
    PRESSURE_CONTRADICTION,
    derive_answer,
    derive_bmi,
    derive_not_pregnant,
    is_male,
    require_female,
)
from diseases.definition import Disease, Exclusion
from diseases.diabetes.fields import SECTIONS
from diseases.diabetes.findings import RISK_TEST
from diseases.diabetes.guidelines import GUIDELINES
from diseases.diabetes.steps import STEPS
from diseases.diagnostic_tests import DiagnosticTest
from diseases.messages import mark_text as _

FEMALE_ONLY_FIELDS = ("pregnant", "gestational_diabetes", "polycystic_ovary_syndrome")


def _define_blood_test(
    test_key: str, label: str, noun: str, diabetic_value: float, normal_value: float
) -> DiagnosticTest:
    return DiagnosticTest(
        test_key,
        label,
        noun,
        (test_key,),
        positive_example={test_key: diabetic_value},
        negative_example={test_key: normal_value},
        positive_is_diagnostic=True,
        defines_outcome=test_key == "hba1c",
    )


DIABETES = Disease(
    key="diabetes",
    name=_("Diabetes"),
    noun=_("an HbA1c of 6.5% or more"),
    outcome=_("an HbA1c of 6.5% or more in someone not yet diagnosed with diabetes"),
    population=_("people aged 20 and over who are not pregnant and have no known diabetes"),
    sections=SECTIONS,
    required=("age", "sex", "bmi"),
    exclusions=(
        Exclusion(
            "known_diabetes",
            lambda answers: answers.is_yes("known_diabetes"),
            _("The model covers people with no known diabetes."),
        ),
        Exclusion(
            "pregnant",
            lambda answers: answers.is_yes("pregnant"),
            _("The model does not cover pregnancy."),
        ),
        Exclusion(
            "young", lambda answers: answers["age"] < 20, _("The model covers ages 20 and over.")
        ),
    ),
    assumed_no={
        "known_diabetes": _("diabetes has not been diagnosed"),
        "pregnant": _("the patient is not pregnant"),
    },
    derivations=(
        derive_bmi,
        derive_not_pregnant,
        *(derive_answer(name, 0, is_male) for name in FEMALE_ONLY_FIELDS),
    ),
    contradictions=(
        PREGNANCY_AGE_CONTRADICTION,
        PRESSURE_CONTRADICTION,
        *BMI_CONTRADICTIONS,
        *map(require_female, FEMALE_ONLY_FIELDS),
    ),
    diagnostic_tests=(
        _define_blood_test("random_glucose", _("Random glucose"), _("a random glucose"), 230, 95),
        _define_blood_test(
            "fasting_glucose", _("Fasting glucose"), _("a fasting glucose"), 150, 90
        ),
        _define_blood_test(
            "ogtt_glucose", _("2-hour glucose"), _("a glucose tolerance test"), 250, 105
        ),
        _define_blood_test("hba1c", _("HbA1c"), _("an HbA1c"), 6.5, 5.3),
        DiagnosticTest("ketones", _("Ketones"), _("ketones"), ("ketones_positive",)),
    ),
    guidelines=GUIDELINES,
    steps=STEPS,
    published_score=RISK_TEST,
    thresholds=(0.02, 0.10),
    outcome_synonyms=("diabetes", "diabetic", "diabetes status", "dm"),
    outcome_tests=(_("HbA1c"),),
)
