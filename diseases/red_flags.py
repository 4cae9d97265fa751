"""Findings that several forms can collect, each defined once with its band and action."""

from functools import reduce
from operator import or_

import numpy as np

from diseases.advice import ClinicalAction
from diseases.answers import Answers, Mask, cache_per_answers
from diseases.consistency import is_minor
from diseases.guidelines import OWN_CHOICE, Band, Guideline
from diseases.messages import mark_text as _

GLUCOSE_FIELDS = ("fasting_glucose", "ogtt_glucose", "random_glucose")
# Each threshold is given in mg/dL and in mmol/L, because guidelines round them separately.
VERY_HIGH_GLUCOSE = np.array([300, 16.7])
VERY_LOW_GLUCOSE = np.array([54, 3.0])
URGENT_ESTIMATE_CAVEAT = _("This number does not make the red flag any less urgent.")
MIN_TYPED_SYSTOLIC = 30  # a lower value is in cmHg, or an incomplete entry
EMERGENCY_CARE = _("You need emergency care now. Do not go home before the staff have seen you.")


def has_glucose_from(answers: Answers, threshold: np.ndarray) -> Mask:
    return reduce(or_, [answers.reaches_threshold(name, threshold) for name in GLUCOSE_FIELDS])


def has_glucose_under(answers: Answers, threshold: np.ndarray) -> Mask:
    return reduce(
        or_,
        [
            answers.is_known(name) & ~answers.reaches_threshold(name, threshold)
            for name in GLUCOSE_FIELDS
        ],
    )


def has_pressure_from(answers: Answers, systolic: int, diastolic: int) -> Mask:
    return (answers["systolic_bp"] >= systolic) | (answers["diastolic_bp"] >= diastolic)


def _has_systolic_between(answers: Answers, low: float, high: float) -> Mask:
    """Return the rows from age 10 with a systolic pressure of at least `low` and under `high`."""
    systolic = answers["systolic_bp"]
    return (systolic >= low) & (systolic < high) & ~(answers["age"] < 10)


@cache_per_answers
def _has_obstetric_emergency(answers: Answers) -> Mask:
    return answers.is_yes("pregnant") & has_pressure_from(answers, 160, 110)


@cache_per_answers
def _has_severe_pressure(answers: Answers) -> Mask:
    return has_pressure_from(answers, 180, 120)


@cache_per_answers
def _has_severe_child_pressure(answers: Answers) -> Mask:
    """Return the rows of children at about 30 mmHg or more above the 95th percentile."""
    return ~answers.is_yes("pregnant") & (
        ((answers["age"] < 6) & has_pressure_from(answers, 140, 100))
        | ((answers["age"] < 13) & has_pressure_from(answers, 160, 110))
    )


def _has_child_hypotension(answers: Answers) -> Mask:
    """Return the rows under age 10 with a systolic pressure under 70 + 2 * completed years."""
    age, systolic = answers["age"], answers["systolic_bp"]
    # A term per year, because the browser's expressions compare fields only with constants.
    is_low = reduce(or_, [(age >= years) & (systolic < 70 + 2 * years) for years in range(10)])
    return (age < 10) & (systolic >= MIN_TYPED_SYSTOLIC) & is_low


def _has_non_urgent_pressure(answers: Answers, systolic: int, diastolic: int) -> Mask:
    """Return the rows outside pregnancy that reach `systolic` or `diastolic`, but no red flag."""
    is_urgent = _has_severe_pressure(answers) | _has_severe_child_pressure(answers)
    return (
        has_pressure_from(answers, systolic, diastolic) & ~is_urgent & ~answers.is_yes("pregnant")
    )


ASSESS_SEVERE_PRESSURE = ClinicalAction(
    "assess_severe_pressure",
    _("Repeat the blood pressure reading, and assess today for organ damage."),
    _("Your blood pressure is dangerously high. A doctor must check you today."),
)
ASSESS_FOR_SHOCK = ClinicalAction(
    "assess_for_shock",
    _("Repeat the blood pressure reading now, and assess and treat for shock."),
    _("Your blood pressure is dangerously low. You need treatment now."),
)
OBSTETRIC_EMERGENCY = ClinicalAction(
    "obstetric_emergency",
    _("Arrange emergency obstetric review now, for possible pre-eclampsia."),
    _(
        "Your blood pressure is dangerously high for pregnancy. You need emergency maternity "
        "care now."
    ),
)
REMEASURE_PRESSURE = _(
    "Your blood pressure is high. Have it measured again within a week: it may need treatment."
)
PRESSURE_GUIDELINES = (
    Guideline(
        "severe_pressure_in_pregnancy",
        Band.URGENT,
        _has_obstetric_emergency,
        finding=_("In pregnancy, systolic pressure is 160 or more, or diastolic 110 or more."),
        action=OBSTETRIC_EMERGENCY,
        source=OWN_CHOICE,
    ),
    Guideline(
        "severe_pressure",
        Band.URGENT,
        lambda answers: _has_severe_pressure(answers) & ~answers.is_yes("pregnant"),
        finding=_("Systolic pressure is 180 or more, or diastolic 120 or more."),
        action=ASSESS_SEVERE_PRESSURE,
        source=OWN_CHOICE,
    ),
    Guideline(
        "severe_pressure_in_child",
        Band.URGENT,
        lambda answers: _has_severe_child_pressure(answers) & ~_has_severe_pressure(answers),
        finding=_("Blood pressure is very high for the child's age."),
        action=ASSESS_SEVERE_PRESSURE,
        source=OWN_CHOICE,
    ),
    Guideline(
        "raised_pressure_in_pregnancy",
        Band.HIGH,
        lambda answers: (
            answers.is_yes("pregnant")
            & has_pressure_from(answers, 140, 90)
            & ~_has_obstetric_emergency(answers)
        ),
        finding=_("In pregnancy, systolic pressure is 140 or more, or diastolic 90 or more."),
        action=ClinicalAction(
            "obstetric_review",
            _("Arrange obstetric review of the blood pressure today."),
            _("Your blood pressure is high for pregnancy. See the maternity team today."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "pressure_with_pregnancy_unknown",
        Band.INTERMEDIATE,
        lambda answers: has_pressure_from(answers, 160, 110) & ~answers.is_known("pregnant"),
        finding=_(
            "This pressure would be an emergency in pregnancy, which has not been ruled out."
        ),
        action=ClinicalAction(
            "ask_about_pregnancy",
            _("Ask about pregnancy now: in pregnancy, this blood pressure is an emergency."),
            _("Tell the staff at once if you could be pregnant."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "very_low_pressure",
        Band.URGENT,
        lambda answers: _has_systolic_between(answers, MIN_TYPED_SYSTOLIC, 80),
        finding=_("Systolic pressure is under 80."),
        action=ASSESS_FOR_SHOCK,
        source=OWN_CHOICE,
    ),
    Guideline(
        "low_pressure_in_child",
        Band.URGENT,
        _has_child_hypotension,
        finding=_("Systolic pressure is low for the child's age."),
        action=ASSESS_FOR_SHOCK,
        source=OWN_CHOICE,
    ),
    Guideline(
        "low_pressure",
        Band.INTERMEDIATE,
        lambda answers: _has_systolic_between(answers, 80, 90),
        finding=_("Systolic pressure is under 90."),
        action=ClinicalAction(
            "assess_low_pressure",
            _("Repeat the blood pressure reading now. If it stays this low, assess for shock."),
            _("Your blood pressure is low. It must be checked again before you leave."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "raised_pressure",
        Band.INTERMEDIATE,
        lambda answers: _has_non_urgent_pressure(answers, 160, 100) & ~is_minor(answers),
        finding=_("Systolic pressure is 160 or more, or diastolic 100 or more."),
        action=ClinicalAction(
            "confirm_and_treat_pressure",
            _("Repeat the blood pressure reading within a week, and treat it if it is confirmed."),
            REMEASURE_PRESSURE,
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "raised_pressure_in_child",
        Band.INTERMEDIATE,
        lambda answers: _has_non_urgent_pressure(answers, 140, 90) & is_minor(answers),
        finding=_("Under age 18, systolic pressure is 140 or more, or diastolic 90 or more."),
        action=ClinicalAction(
            "confirm_and_refer_pressure",
            _(
                "Repeat the blood pressure reading within a week, and refer to a paediatrician if "
                "it is confirmed. Refer today if there are symptoms."
            ),
            REMEASURE_PRESSURE,
        ),
        source=OWN_CHOICE,
    ),
)

TREAT_HYPOGLYCAEMIA = ClinicalAction(
    "treat_hypoglycaemia",
    _("Treat hypoglycaemia now, and repeat the glucose in 15 minutes."),
    _("Your blood sugar is dangerously low. You need treatment now."),
)
ASSESS_HYPERGLYCAEMIC_CRISIS = ClinicalAction(
    "check_ketones_and_assess_crisis",
    _("Arrange {tests} and emergency assessment now."),
    EMERGENCY_CARE,
    tests=("ketones",),
    fallback=ClinicalAction(
        "assess_crisis",
        _("Arrange emergency assessment now, for ketoacidosis or a hyperosmolar state."),
        EMERGENCY_CARE,
    ),
)
GLUCOSE_GUIDELINES = (
    Guideline(
        "diabetes_hypoglycaemia",
        Band.URGENT,
        lambda answers: has_glucose_under(answers, VERY_LOW_GLUCOSE),
        finding=_("Glucose is under 54 mg/dL (3.0 mmol/L)."),
        action=TREAT_HYPOGLYCAEMIA,
        source=OWN_CHOICE,
        withholds=_("No estimate is given from a glucose this low."),
    ),
    Guideline(
        "diabetes_very_high_glucose",
        Band.URGENT,
        lambda answers: has_glucose_from(answers, VERY_HIGH_GLUCOSE),
        finding=_("Glucose is 300 mg/dL (16.7 mmol/L) or more."),
        action=ASSESS_HYPERGLYCAEMIC_CRISIS,
        source=OWN_CHOICE,
    ),
)

ACUTE_CHEST_PAIN = Guideline(
    "heart_acute_pain",
    Band.URGENT,
    lambda answers: answers.is_yes("acute_chest_pain"),
    finding=_("Chest discomfort is present now, occurs at rest, is new or is worsening."),
    action=ClinicalAction(
        "acute_chest_pain_emergency",
        _("Record an ECG within 10 minutes (repeat any earlier one), and arrange emergency care."),
        EMERGENCY_CARE,
    ),
    source=_("AHA/ACC 2021 chest pain guideline"),
    withholds=_("The estimate is for stable symptoms. It cannot rule out a heart attack."),
    stops_workup=True,
)

DANGER_SIGNS = Guideline(
    "tb_danger_signs",
    Band.URGENT,
    lambda answers: answers.is_yes("danger_signs"),
    finding=_("Danger signs are present."),
    action=ClinicalAction(
        "danger_signs_emergency",
        _("Give emergency care now, with airborne precautions: stabilise, and admit or refer."),
        EMERGENCY_CARE,
    ),
    source=_("WHO consolidated guidelines on tuberculosis"),
)
