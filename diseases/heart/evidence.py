"""Heart tests and their evidence terms."""

import math

import numpy as np

from diseases.answers import Answers, Floats, Predicate
from diseases.diagnostic_tests import DiagnosticTest
from diseases.estimation import to_probability
from diseases.evidence import EvidenceTerm, LogRatio, build_lookup, format_ratios
from diseases.guidelines import Band
from diseases.heart.findings import (
    SEVERE_CALCIUM_SCORE,
    compute_min_adequate_age,
    compute_predicted_peak_rate,
    has_abnormal_resting_ecg,
    has_negative_exercise_ecg,
    has_normal_exercise_ecg,
    has_positive_exercise_ecg,
)
from diseases.messages import mark_in_context
from diseases.messages import mark_text as _

# CACS-CL is linear in probability, with an offset and a slope for each Agatston category.
CALCIUM_CATEGORY_STARTS = np.array([1, 10, 100, 400, 1000])
CALCIUM_OFFSETS = 0.0013 + np.array([0, 0.0082, 0.0238, 0.1131, 0.2306, 0.4040])
CALCIUM_SLOPES = 0.2021 + np.array([0, 0.1311, 0.2909, 0.4077, 0.4658, 0.4489])
MAX_CALCIUM_PROBABILITY = 0.99

# One coefficient per level in the UCI cohort, with a regression on hospital, age, sex, chest pain,
# cholesterol and systolic pressure as the offset. The fit for ST-T abnormality is -0.015, which is
# bounded at 0 so that an abnormal result never lowers the estimate.
RESTING_ECG_RATIOS = (LogRatio(-0.006, 0.114), LogRatio(0, 0.207), LogRatio(0.027, 0.180))
VESSEL_RATIOS = (
    LogRatio(-0.697, 0.199),
    LogRatio(0.951, 0.337),
    LogRatio(1.133, 0.467),
    LogRatio(1.394, 0.693),
)


def compute_calcium_probability(pretest: Floats, calcium_score: Floats) -> Floats:
    """Return CACS-CL for pre-test probabilities and known Agatston scores."""
    category = np.searchsorted(CALCIUM_CATEGORY_STARTS, calcium_score, side="right")
    probability = CALCIUM_OFFSETS[category] + CALCIUM_SLOPES[category] * pretest
    # Under a pre-test probability of 0.16%, the equation would let a score of 0 raise the risk.
    probability = np.where(category == 0, np.minimum(probability, pretest), probability)
    return np.minimum(probability, MAX_CALCIUM_PROBABILITY)


def _compute_calcium_term(answers: Answers, pretest: Floats) -> tuple[Floats, Floats]:
    probability = compute_calcium_probability(to_probability(pretest), answers["calcium_score"])
    log_ratio = np.log(probability / (1 - probability)) - pretest
    log_ratio[~answers.is_known("calcium_score")] = np.nan
    return log_ratio, np.full(len(answers), np.nan)


def _build_equality_predicate(name: str, value: int) -> Predicate:
    return lambda answers: answers[name] == value


def _build_above_zero_predicate(name: str) -> Predicate:
    return lambda answers: answers[name] > 0


def _define_cohort_term(
    label: str, name: str, levels: tuple[str, ...], log_ratios: tuple[LogRatio, ...]
) -> EvidenceTerm:
    return EvidenceTerm(
        label=label,
        fields=(name,),
        compute=build_lookup(
            {_build_equality_predicate(name, i): ratio for i, ratio in enumerate(log_ratios)}
        ),
        summary=format_ratios(dict(zip(levels, log_ratios, strict=True))),
        source=_("Estimated by Pretest from the UCI Heart Disease cohort"),
        grade="cohort",
        population=_("patients referred for angiography at four hospitals"),
    )


def _define_published_term(
    label: str,
    fields: tuple[str, ...],
    predicates: tuple[Predicate, Predicate],
    ratios: tuple[float, float],
    group: str = "functional",
) -> EvidenceTerm:
    positive, negative = (LogRatio(math.log(ratio)) for ratio in ratios)
    return EvidenceTerm(
        label=label,
        fields=fields,
        compute=build_lookup(dict(zip(predicates, (positive, negative), strict=True))),
        summary=format_ratios(
            {
                mark_in_context("test result after if", "positive"): positive,
                mark_in_context("test result after if", "negative"): negative,
            }
        ),
        source=_("Knuuti et al., Eur Heart J 2018"),
        grade="B",
        population=_("patients with stable symptoms, against an anatomical reference"),
        group=group,
    )


def _define_imaging_test(
    test_key: str,
    label: str,
    noun: str,
    name: str,
    ratios: tuple[float, float],
    *,
    is_reference: bool = False,
) -> DiagnosticTest:
    predicates = _build_above_zero_predicate(name), _build_equality_predicate(name, 0)
    group = "" if is_reference else "functional"
    return DiagnosticTest(
        test_key,
        label,
        noun,
        (name,),
        is_positive=predicates[0],
        is_negative=predicates[1],
        positive_example={name: 1},
        negative_example={name: 0},
        positive_is_diagnostic=is_reference,
        is_reference=is_reference,
        term=_define_published_term(label, (name,), predicates, ratios, group),
    )


EXERCISE_FIELDS = ("st_depression", "exercise_angina", "max_heart_rate")
DIAGNOSTIC_TESTS = (
    DiagnosticTest(
        "resting_ecg",
        _("Resting ECG"),
        _("a resting ECG"),
        ("resting_ecg",),
        is_positive=has_abnormal_resting_ecg,
        is_negative=_build_equality_predicate("resting_ecg", 0),
        positive_example={"resting_ecg": 2},
        negative_example={"resting_ecg": 0},
        term=_define_cohort_term(
            _("Resting ECG"),
            "resting_ecg",
            (
                mark_in_context("test result after if", "normal"),
                mark_in_context("test result after if", "ST-T abnormal"),
                mark_in_context("test result after if", "LV hypertrophy"),
            ),
            RESTING_ECG_RATIOS,
        ),
    ),
    DiagnosticTest("echocardiogram", _("Echocardiogram"), _("an echocardiogram")),
    DiagnosticTest(
        "exercise",
        _("Exercise ECG"),
        _("an exercise ECG"),
        (*EXERCISE_FIELDS, "st_slope"),
        is_positive=has_positive_exercise_ecg,
        is_normal=has_normal_exercise_ecg,
        is_negative=has_negative_exercise_ecg,
        positive_example={"st_depression": 2, "exercise_angina": 1},
        negative_example={
            "st_depression": 0,
            "exercise_angina": 0,
            "max_heart_rate": compute_predicted_peak_rate,
        },
        band_floor=Band.HIGH,
        negative_boundary={"age": lambda answers: compute_min_adequate_age(answers) - 1e-6},
        term=_define_published_term(
            _("Exercise ECG"),
            EXERCISE_FIELDS,
            (has_positive_exercise_ecg, has_negative_exercise_ecg),
            (1.53, 0.68),
        ),
    ),
    DiagnosticTest(
        "fluoroscopy",
        _("Fluoroscopy"),
        _("fluoroscopy"),
        ("vessels",),
        is_positive=_build_above_zero_predicate("vessels"),
        is_negative=_build_equality_predicate("vessels", 0),
        positive_example={"vessels": 1},
        negative_example={"vessels": 0},
        superseded_by=("calcium", "ccta"),
        term=_define_cohort_term(
            _("Vessels on fluoroscopy"),
            "vessels",
            (
                mark_in_context("vessel count after if", "none"),
                mark_in_context("vessel count after if", "one"),
                mark_in_context("vessel count after if", "two"),
                mark_in_context("vessel count after if", "three"),
            ),
            VESSEL_RATIOS,
        ),
    ),
    DiagnosticTest(
        "calcium",
        _("Calcium score"),
        _("a coronary calcium score"),
        ("calcium_score",),
        is_positive=lambda answers: answers["calcium_score"] >= SEVERE_CALCIUM_SCORE,
        is_negative=lambda answers: answers["calcium_score"] < 1,
        positive_example={"calcium_score": SEVERE_CALCIUM_SCORE},
        negative_example={"calcium_score": 0},
        superseded_by=("ccta",),
        term=EvidenceTerm(
            label=_("Calcium score"),
            fields=("calcium_score",),
            compute=_compute_calcium_term,
            summary=_("the CACS-CL equation, applied to the pre-test probability"),
            source=_("Winther et al., JACC 2020"),
            grade="A",
            population=_("patients with stable symptoms who had CT angiography"),
        ),
    ),
    _define_imaging_test(
        "stress_echo", _("Stress echo"), _("stress echo"), "stress_echo_positive", (4.67, 0.18)
    ),
    _define_imaging_test("thallium", _("SPECT (thallium)"), _("SPECT"), "thallium", (2.88, 0.19)),
    _define_imaging_test(
        "stress_cmr", _("Stress CMR"), _("stress CMR"), "stress_cmr_positive", (4.54, 0.13)
    ),
    _define_imaging_test(
        "pet", _("PET"), mark_in_context("test inside advice", "PET"), "pet_positive", (5.87, 0.12)
    ),
    _define_imaging_test(
        "ccta",
        _("CT angiography"),
        mark_in_context("test inside advice", "CT coronary angiography"),
        "ccta_obstructive",
        (4.44, 0.04),
        is_reference=True,
    ),
)
