"""TB tests and evidence terms. No ratio is adjusted for symptoms that the model has counted."""

import math

import numpy as np

from diseases.answers import Answers, Floats, Mask, Predicate
from diseases.diagnostic_tests import DiagnosticTest
from diseases.evidence import DiagnosticAccuracy, EvidenceTerm, build_lookup, format_ratios
from diseases.guidelines import Band
from diseases.messages import mark_in_context
from diseases.messages import mark_text as _
from diseases.tb.findings import has_negative_smear, has_positive_lam_with_hiv, has_raised_crp

BMI_SLOPE = math.log(1 - 0.138)
# The published error is about 0.002, but it belongs to incidence and not to diagnosis.
BMI_SLOPE_STANDARD_ERROR = 0.05
BMI_CENTRE, BMI_RANGE = 21, (18.5, 30)

XRAY = DiagnosticAccuracy((90, 81, 96), (56, 54, 58))
CRP = DiagnosticAccuracy((84, 81, 87), (61, 59, 63))
URINE_LAM = DiagnosticAccuracy((45, 29, 63), (92, 80, 97))
SMEAR = DiagnosticAccuracy((61, 31, 89), (98, 93, 100))
XPERT_ULTRA = DiagnosticAccuracy((90.9, 86.2, 94.7), (95.6, 93.0, 97.4))
SPUTUM_BY_TYPE = {
    "xpert": DiagnosticAccuracy((85, 82, 88), (98, 97, 98)),
    "xpert_ultra": XPERT_ULTRA,
    "truenat": DiagnosticAccuracy((73, 67, 78), (98, 97, 99)),
    # Culture is the reference of these studies, so one sample is given the best test's ratio.
    "culture": XPERT_ULTRA,
}


def _compute_bmi_term(answers: Answers, _pretest: Floats) -> tuple[Floats, Floats]:
    """Return the log likelihood ratio of each row's BMI, and its standard error.

    Both are NaN above `BMI_CENTRE` in pregnancy, which itself raises BMI.
    """
    distance = answers["bmi"].clip(*BMI_RANGE) - BMI_CENTRE
    distance[answers.is_yes("pregnant") & (distance > 0)] = np.nan
    return BMI_SLOPE * distance, BMI_SLOPE_STANDARD_ERROR * np.abs(distance)


def _build_sputum_predicate(sputum_type: str, is_positive: bool) -> Predicate:
    return lambda answers: (
        (answers["sputum_test_positive"] == is_positive)
        & answers.has_choice("sputum_test_type", sputum_type)
    )


def _has_abnormal_xray(answers: Answers) -> Mask:
    return answers.is_yes("xray_abnormal")


def _has_normal_xray(answers: Answers) -> Mask:
    return answers.is_no("xray_abnormal")


def _has_normal_crp(answers: Answers) -> Mask:
    return answers.is_known("crp") & ~has_raised_crp(answers)


def _has_negative_lam_with_hiv(answers: Answers) -> Mask:
    return answers.is_no("urine_lam_positive") & answers.is_yes("hiv")


BMI_TERM = EvidenceTerm(
    label=_("BMI"),
    fields=("bmi", "weight"),
    compute=_compute_bmi_term,
    summary=_("odds fall by 13.8% per kg/m² from 18.5 to 30, with no change at 21"),
    source=_("Lönnroth et al., Int J Epidemiol 2010"),
    grade="A",
    population=_("adults in six cohort studies of TB incidence"),
)

DIAGNOSTIC_TESTS = (
    DiagnosticTest("hiv", _("HIV test"), _("an HIV test"), ("hiv",), reveals_hiv=True),
    DiagnosticTest(
        "crp",
        _("CRP"),
        _("a CRP test"),
        ("crp",),
        is_positive=has_raised_crp,
        is_negative=_has_normal_crp,
        positive_example={"crp": 30},
        negative_example={"crp": 2},
        term=EvidenceTerm(
            label=_("CRP"),
            fields=("crp",),
            compute=build_lookup({has_raised_crp: CRP.positive, _has_normal_crp: CRP.negative}),
            summary=format_ratios(
                {
                    mark_in_context("test result after if", "over 5 mg/L"): CRP.positive,
                    mark_in_context("test result after if", "not"): CRP.negative,
                }
            ),
            source=_("Preprint medRxiv 2024.04.23.24305228"),
            grade="A",
            population=_("outpatients with cough"),
            group="triage",
        ),
    ),
    DiagnosticTest(
        "xray",
        _("Chest X-ray"),
        _("a chest X-ray"),
        ("xray_abnormal",),
        is_positive=_has_abnormal_xray,
        is_negative=_has_normal_xray,
        positive_example={"xray_abnormal": 1},
        negative_example={"xray_abnormal": 0},
        term=EvidenceTerm(
            label=_("Chest X-ray"),
            fields=("xray_abnormal",),
            compute=build_lookup(
                {_has_abnormal_xray: XRAY.positive, _has_normal_xray: XRAY.negative}
            ),
            summary=format_ratios(
                {
                    mark_in_context("test result after if", "abnormal"): XRAY.positive,
                    mark_in_context("test result after if", "normal"): XRAY.negative,
                }
            ),
            source=_("van't Hoog et al., BMC Infect Dis 2014"),
            grade="A",
            population=_("people with a positive symptom screen, in one study"),
            group="triage",
        ),
    ),
    DiagnosticTest(
        "urine_lam",
        _("Urine LAM"),
        _("a urine LAM test"),
        ("urine_lam_positive",),
        applies=lambda answers: answers.is_yes("hiv"),
        is_positive=has_positive_lam_with_hiv,
        is_negative=_has_negative_lam_with_hiv,
        positive_example={"urine_lam_positive": 1},
        negative_example={"urine_lam_positive": 0},
        negative_boundary={"hiv": np.nan},
        is_reference=True,
        needs_referral=False,
        reveals_hiv=True,
        term=EvidenceTerm(
            label=_("Urine LAM"),
            fields=("urine_lam_positive",),
            compute=build_lookup(
                {
                    has_positive_lam_with_hiv: URINE_LAM.positive,
                    _has_negative_lam_with_hiv: URINE_LAM.negative,
                }
            ),
            summary=format_ratios(
                {
                    mark_in_context("test result after if", "positive"): URINE_LAM.positive,
                    mark_in_context("test result after if", "negative"): URINE_LAM.negative,
                }
            ),
            source=_("Cochrane review CD011420, 2016"),
            grade="A",
            population=_("people with HIV and TB symptoms"),
        ),
    ),
    DiagnosticTest(
        "sputum",
        _("Sputum test"),
        _("a rapid molecular test"),
        ("sputum_test_positive",),
        repeat_noun=_("a repeat sputum test by a rapid molecular method"),
        is_conclusive=lambda answers: ~has_negative_smear(answers),
        is_positive=lambda answers: answers.is_yes("sputum_test_positive"),
        is_negative=lambda answers: answers.is_no("sputum_test_positive"),
        # Option 2 of `sputum_test_type` is Xpert Ultra.
        positive_example={"sputum_test_positive": 1, "sputum_test_type": 2},
        negative_example={"sputum_test_positive": 0, "sputum_test_type": 2},
        positive_is_diagnostic=True,
        band_floor=Band.INTERMEDIATE,
        is_reference=True,
        term=EvidenceTerm(
            label=_("Sputum test"),
            fields=("sputum_test_positive", "sputum_test_type"),
            compute=build_lookup(
                {has_negative_smear: SMEAR.negative}
                | {
                    _build_sputum_predicate(name, False): a.negative
                    for name, a in SPUTUM_BY_TYPE.items()
                }
                | {_build_sputum_predicate("xpert_ultra", True): XPERT_ULTRA.positive}
            ),
            summary=format_ratios(
                {
                    mark_in_context("test result after if", "a smear is negative"): SMEAR.negative,
                    mark_in_context("test result after if", "Truenat is"): SPUTUM_BY_TYPE[
                        "truenat"
                    ].negative,
                    mark_in_context("test result after if", "Xpert MTB/RIF is"): SPUTUM_BY_TYPE[
                        "xpert"
                    ].negative,
                    mark_in_context(
                        "test result after if", "Xpert Ultra or culture is"
                    ): XPERT_ULTRA.negative,
                }
            ),
            source=_(
                "Cochrane review CD009593; Eur Respir J 2021;58:2100526; van't Hoog et al., BMC "
                "Infect Dis 2014"
            ),
            grade="B",
            population=_("adults with presumptive pulmonary TB"),
        ),
    ),
    DiagnosticTest(
        "culture",
        _("Second sputum test or culture"),
        _("a repeat sputum test (culture or molecular)"),
    ),
)
