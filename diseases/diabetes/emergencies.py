"""Findings that suggest ketoacidosis or hypoglycaemia. Each has an action of its own."""

from diseases.advice import ClinicalAction
from diseases.answers import Answers, Mask, cache_per_answers
from diseases.consistency import is_minor
from diseases.diabetes.findings import (
    GLUCOSE_250,
    HBA1C_MARKED,
    has_classic_symptom,
    has_glucose,
    has_glucose_from_140,
    has_glucose_from_200,
    has_low_glucose,
    has_raised_random_glucose,
    has_uncleared_symptom,
    is_undiagnosed,
)
from diseases.guidelines import OWN_CHOICE, Band, Guideline
from diseases.messages import mark_text as _
from diseases.red_flags import (
    ASSESS_HYPERGLYCAEMIC_CRISIS,
    EMERGENCY_CARE,
    GLUCOSE_GUIDELINES,
    TREAT_HYPOGLYCAEMIA,
    VERY_LOW_GLUCOSE,
    has_glucose_from,
    has_glucose_under,
)

SEE_SPECIALIST_TODAY = _(
    "These findings can mean diabetes, which needs specialist advice today. Get emergency care "
    "for vomiting, drowsiness or fast breathing."
)
REFER_YOUTH = ClinicalAction(
    "test_and_refer_youth",
    _("Arrange {tests} now, and speak to the paediatric diabetes team today."),
    SEE_SPECIALIST_TODAY,
    tests=("random_glucose", "ketones"),
    requires_all=True,
    fallback=ClinicalAction(
        "refer_youth", _("Speak to the paediatric diabetes team today."), SEE_SPECIALIST_TODAY
    ),
)
SEE_DOCTOR_TODAY = _("You are unwell and have diabetes. A doctor must check you today.")
ASSESS_ILLNESS = ClinicalAction(
    "check_ketones_and_assess_illness",
    _("Arrange {tests} now, and assess hydration and the cause today."),
    SEE_DOCTOR_TODAY,
    tests=("ketones",),
    fallback=ClinicalAction(
        "assess_illness",
        _("Assess hydration and the cause today, and review the diabetes medicines."),
        SEE_DOCTOR_TODAY,
    ),
)
CHECK_KETONES = ClinicalAction(
    "check_ketones",
    _(
        "Arrange {tests} today, and seek same-day specialist advice if the patient is lean or the "
        "onset was rapid."
    ),
    _("You need a test for ketones today. Come back at once if you vomit or feel drowsy."),
    tests=("ketones",),
)
CHECK_GLUCOSE_NOW = ClinicalAction(
    "check_glucose_now",
    _("Arrange {tests} now."),
    _("You need a blood sugar test now."),
    tests=("random_glucose",),
)


def _is_unwell(answers: Answers) -> Mask:
    return answers.is_yes("vomiting_or_drowsy")


@cache_per_answers
def _has_mildly_low_glucose(answers: Answers) -> Mask:
    return has_low_glucose(answers) & ~has_glucose_under(answers, VERY_LOW_GLUCOSE)


@cache_per_answers
def _is_unwell_without_glucose(answers: Answers) -> Mask:
    is_at_risk = has_classic_symptom(answers) | answers.is_yes("known_diabetes")
    return _is_unwell(answers) & is_at_risk & ~has_glucose(answers)


@cache_per_answers
def _has_possible_ketoacidosis(answers: Answers) -> Mask:
    is_young_with_symptom = has_classic_symptom(answers) & (answers["age"] < 20)
    return (has_glucose_from_200(answers) & (_is_unwell(answers) | is_young_with_symptom)) | (
        has_glucose_from_140(answers) & _is_unwell(answers) & has_classic_symptom(answers)
    )


@cache_per_answers
def _has_dangerous_ketones(answers: Answers) -> Mask:
    is_at_risk = answers.is_yes("vomiting_or_drowsy", "pregnant", "known_diabetes")
    is_at_risk |= has_classic_symptom(answers) & (
        has_glucose_from_140(answers) | ~has_glucose(answers)
    )
    return answers.is_yes("ketones_positive") & (is_at_risk | has_glucose_from_200(answers))


@cache_per_answers
def _is_unwell_without_emergency(answers: Answers) -> Mask:
    return _is_unwell(answers) & ~(
        _is_unwell_without_glucose(answers)
        | _has_possible_ketoacidosis(answers)
        | _has_dangerous_ketones(answers)
        | has_low_glucose(answers)
    )


@cache_per_answers
def _has_possible_type_1(answers: Answers) -> Mask:
    """Return the mask of rows whose symptoms suggest a rapid onset but not yet an emergency."""
    is_hyperglycaemic = has_raised_random_glucose(answers) | has_glucose_from_200(answers)
    is_suspected = (is_undiagnosed(answers) & has_classic_symptom(answers) & is_hyperglycaemic) | (
        has_uncleared_symptom(answers) & (answers["age"] < 20)
    )
    return is_suspected & ~(
        _is_unwell_without_glucose(answers)
        | _has_possible_ketoacidosis(answers)
        | _has_dangerous_ketones(answers)
    )


EMERGENCY_GUIDELINES = (
    *GLUCOSE_GUIDELINES,
    Guideline(
        "diabetes_symptomatic_hypoglycaemia",
        Band.URGENT,
        lambda answers: _has_mildly_low_glucose(answers) & _is_unwell(answers),
        finding=_("Glucose is under 70 mg/dL (3.9 mmol/L), with vomiting or drowsiness."),
        action=TREAT_HYPOGLYCAEMIA,
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_ketones",
        Band.URGENT,
        _has_dangerous_ketones,
        finding=_(
            "Ketones are present with a high glucose, classic symptoms, vomiting, drowsiness, "
            "pregnancy or known diabetes."
        ),
        action=ASSESS_HYPERGLYCAEMIC_CRISIS,
        source=OWN_CHOICE,
        stops_workup=True,
    ),
    Guideline(
        "diabetes_possible_ketoacidosis",
        Band.URGENT,
        _has_possible_ketoacidosis,
        finding=_(
            "Glucose is raised, with vomiting or drowsiness, or with classic symptoms under age 20."
        ),
        action=ASSESS_HYPERGLYCAEMIC_CRISIS,
        source=OWN_CHOICE,
        stops_workup=True,
    ),
    Guideline(
        "diabetes_unwell_without_glucose",
        Band.URGENT,
        _is_unwell_without_glucose,
        finding=_(
            "There is vomiting or drowsiness with diabetes or its classic symptoms, and no glucose "
            "result."
        ),
        action=ClinicalAction(
            "check_glucose_and_assess_crisis",
            _("Arrange {tests} and emergency assessment now."),
            EMERGENCY_CARE,
            tests=("random_glucose", "ketones"),
            requires_all=True,
            fallback=ASSESS_HYPERGLYCAEMIC_CRISIS.fallback,
        ),
        source=OWN_CHOICE,
        stops_workup=True,
    ),
    Guideline(
        "diabetes_treated_hypoglycaemia",
        Band.HIGH,
        lambda answers: (
            _has_mildly_low_glucose(answers)
            & answers.is_yes("known_diabetes")
            & ~_is_unwell(answers)
        ),
        finding=_("Glucose is under 70 mg/dL (3.9 mmol/L) in known diabetes."),
        action=ClinicalAction(
            "treat_mild_hypoglycaemia",
            _(
                "Treat hypoglycaemia with oral glucose now, repeat the glucose in 15 minutes, and "
                "review the diabetes medicines."
            ),
            _("Your blood sugar is low. Take something sweet now. Your medicines need a review."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_sick_day",
        Band.HIGH,
        lambda answers: _is_unwell_without_emergency(answers) & answers.is_yes("known_diabetes"),
        finding=_(
            "There is vomiting or drowsiness in known diabetes. Ketoacidosis can occur at a normal "
            "glucose."
        ),
        action=ASSESS_ILLNESS,
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_ketosis_risk",
        Band.HIGH,
        lambda answers: (
            answers.is_yes("known_diabetes")
            & has_glucose_from(answers, GLUCOSE_250)
            & (has_classic_symptom(answers) | is_minor(answers) | answers.is_yes("pregnant"))
        ),
        finding=_(
            "In known diabetes, glucose is 250 mg/dL (13.9 mmol/L) or more with symptoms, in "
            "pregnancy or under age 18."
        ),
        action=ASSESS_ILLNESS,
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_possible_type_1_in_youth",
        Band.HIGH,
        lambda answers: _has_possible_type_1(answers) & (answers["age"] < 20),
        finding=_("Classic symptoms under age 20 suggest type 1 diabetes."),
        action=REFER_YOUTH,
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_possible_type_1",
        Band.HIGH,
        lambda answers: _has_possible_type_1(answers) & ~(answers["age"] < 20),
        finding=_("Classic symptoms with a raised glucose can be type 1 diabetes at any age."),
        action=CHECK_KETONES,
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_marked_hyperglycaemia",
        Band.HIGH,
        lambda answers: (
            is_undiagnosed(answers)
            & (
                answers.reaches_threshold("hba1c", HBA1C_MARKED)
                | has_glucose_from(answers, GLUCOSE_250)
            )
        ),
        finding=_("HbA1c is 10% or more, or glucose 250 mg/dL (13.9 mmol/L) or more."),
        action=CHECK_KETONES,
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_unwell",
        Band.INTERMEDIATE,
        lambda answers: _is_unwell_without_emergency(answers) & is_undiagnosed(answers),
        finding=_("There is vomiting or drowsiness."),
        action=ClinicalAction(
            "assess_vomiting_or_drowsiness",
            _("Find the cause of the vomiting or drowsiness today."),
            _("A doctor must find out today why you are vomiting or drowsy."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_isolated_ketones",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("ketones_positive") & ~_has_dangerous_ketones(answers),
        finding=_("Ketones are present."),
        action=ClinicalAction(
            "explain_ketones",
            _("Find the cause of the ketones today: early type 1 diabetes, fasting or alcohol."),
            _("Your test shows ketones. A doctor must find the reason today."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_low_glucose",
        Band.INTERMEDIATE,
        lambda answers: (
            _has_mildly_low_glucose(answers) & is_undiagnosed(answers) & ~_is_unwell(answers)
        ),
        finding=_("Glucose is under 70 mg/dL (3.9 mmol/L)."),
        action=ClinicalAction(
            "review_low_glucose",
            _("Ask about symptoms of hypoglycaemia, give food, and repeat the glucose."),
            _("Your blood sugar is a little low. Eat something, and have it checked again."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "diabetes_no_glucose",
        Band.NONE,
        lambda answers: (
            (
                has_classic_symptom(answers)
                | answers.is_yes("vomiting_or_drowsy", "ketones_positive")
            )
            & ~has_glucose(answers)
        ),
        finding=_("No glucose has been entered for a patient with symptoms or ketones."),
        action=CHECK_GLUCOSE_NOW,
        source=OWN_CHOICE,
    ),
)
