"""Diabetes findings that set a minimum band, and advice on conditions outside the work-up."""

from diseases.advice import ClinicalAction
from diseases.answers import Answers, Mask, cache_per_answers
from diseases.consistency import MAJORITY_AGE
from diseases.diabetes.emergencies import EMERGENCY_GUIDELINES
from diseases.diabetes.findings import (
    ABOVE_FASTING_TARGET,
    ADA,
    HBA1C_DIABETIC,
    HBA1C_POOR_CONTROL,
    HBA1C_TARGET,
    RISK_TEST,
    count_diabetic_tests,
    has_classic_symptom,
    has_gestational_hyperglycaemia,
    has_glucose_from_200,
    has_prediabetes,
    has_raised_random_glucose,
    has_symptomatic_hyperglycaemia,
    has_uncleared_symptom,
    is_below_diabetic_range,
    is_overweight_with_risk_factor,
    is_screened,
    is_undiagnosed,
    needs_confirmation,
)
from diseases.guidelines import OWN_CHOICE, Band, Guideline
from diseases.messages import mark_text as _
from diseases.red_flags import OBSTETRIC_EMERGENCY, PRESSURE_GUIDELINES, has_pressure_from

WHO = _("WHO 2013, hyperglycaemia first detected in pregnancy")
ANSWERED = _("A result in the diabetic range answers the question that the model estimates.")
TOLERANCE_TEST_IN_PREGNANCY = ClinicalAction(
    "tolerance_test_in_pregnancy",
    _("Arrange {tests} at 24 to 28 weeks, or now if the pregnancy is past that."),
    _("You need a blood sugar test between weeks 24 and 28 of your pregnancy."),
    tests=("ogtt_glucose",),
)


@cache_per_answers
def _is_unscreened(answers: Answers) -> Mask:
    return is_below_diabetic_range(answers) & ~is_screened(answers)


@cache_per_answers
def _has_poor_control(answers: Answers) -> Mask:
    is_high_for_pregnancy = answers.is_yes("pregnant") & answers.reaches_threshold(
        "hba1c", HBA1C_DIABETIC
    )
    is_high = is_high_for_pregnancy | answers.reaches_threshold("hba1c", HBA1C_POOR_CONTROL)
    return answers.is_yes("known_diabetes") & is_high


GUIDELINES = (
    *EMERGENCY_GUIDELINES,
    *PRESSURE_GUIDELINES,
    Guideline(
        "diabetes_pre_eclampsia_symptom",
        Band.URGENT,
        lambda answers: (
            answers.is_yes("pregnant")
            & has_pressure_from(answers, 140, 90)
            & answers.is_yes("blurred_vision", "vomiting_or_drowsy")
        ),
        finding=_(
            "In pregnancy, raised blood pressure comes with blurred vision, vomiting or drowsiness."
        ),
        action=OBSTETRIC_EMERGENCY,
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_confirmed",
        Band.HIGH,
        lambda answers: is_undiagnosed(answers) & (count_diabetic_tests(answers) >= 2),
        finding=_("Two tests are in the diabetic range, which is diagnostic."),
        source=ADA,
        withholds=ANSWERED,
    ),
    Guideline(
        "diabetes_symptomatic_hyperglycaemia",
        Band.HIGH,
        has_symptomatic_hyperglycaemia,
        finding=_(
            "Glucose is 200 mg/dL (11.1 mmol/L) or more with classic symptoms, which is diagnostic."
        ),
        source=ADA,
        withholds=ANSWERED,
    ),
    Guideline(
        "diabetes_one_test",
        Band.HIGH,
        lambda answers: needs_confirmation(answers) & (count_diabetic_tests(answers) == 1),
        finding=_("One test is in the diabetic range."),
        source=ADA,
        withholds=ANSWERED,
    ),
    Guideline(
        "diabetes_random_alone",
        Band.HIGH,
        lambda answers: needs_confirmation(answers) & (count_diabetic_tests(answers) == 0),
        finding=_(
            "Random glucose is 200 mg/dL (11.1 mmol/L) or more, which is diagnostic only with "
            "classic symptoms."
        ),
        source=ADA,
        withholds=ANSWERED,
    ),
    Guideline(
        "diabetes_pregnancy_glucose",
        Band.HIGH,
        has_gestational_hyperglycaemia,
        finding=_(
            "Glucose is raised for pregnancy: fasting from 92 mg/dL (5.1 mmol/L), or 2-hour from "
            "153 (8.5)."
        ),
        source=WHO,
    ),
    Guideline(
        "diabetes_symptoms_with_raised_glucose",
        Band.HIGH,
        lambda answers: (
            is_below_diabetic_range(answers)
            & has_classic_symptom(answers)
            & has_raised_random_glucose(answers)
        ),
        finding=_("There are classic symptoms with a random glucose from 140 mg/dL (7.8 mmol/L)."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_classic_symptoms",
        Band.HIGH,
        lambda answers: has_uncleared_symptom(answers) & is_below_diabetic_range(answers),
        finding=_("There are classic symptoms, and no test that can exclude diabetes at this age."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_poor_control",
        Band.HIGH,
        _has_poor_control,
        finding=_("In known diabetes, HbA1c is 9% or more, or 6.5% or more in pregnancy."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_above_target",
        Band.INTERMEDIATE,
        lambda answers: (
            answers.is_yes("known_diabetes")
            & ~_has_poor_control(answers)
            & (
                answers.reaches_threshold("hba1c", HBA1C_TARGET)
                | answers.reaches_threshold("fasting_glucose", ABOVE_FASTING_TARGET)
                | has_glucose_from_200(answers)
                | has_classic_symptom(answers)
                | answers.is_yes("pregnant", "blurred_vision", "slow_healing")
            )
        ),
        finding=_(
            "Known diabetes comes with symptoms, pregnancy, or a result above usual targets."
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_prediabetes",
        Band.INTERMEDIATE,
        has_prediabetes,
        finding=_("A test is in the prediabetes range."),
        source=ADA,
    ),
    Guideline(
        "diabetes_raised_random_glucose",
        Band.INTERMEDIATE,
        lambda answers: (
            is_below_diabetic_range(answers)
            & has_raised_random_glucose(answers)
            & ~has_classic_symptom(answers)
        ),
        finding=_("Random glucose is 140 mg/dL (7.8 mmol/L) or more."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_screening_criteria",
        Band.INTERMEDIATE,
        lambda answers: _is_unscreened(answers) & is_overweight_with_risk_factor(answers),
        finding=_("The patient is overweight with a risk factor."),
        source=ADA,
    ),
    Guideline(
        "diabetes_earlier_hyperglycaemia",
        Band.INTERMEDIATE,
        lambda answers: (
            _is_unscreened(answers) & answers.is_yes("prediabetes_history", "gestational_diabetes")
        ),
        finding=_("The patient has had prediabetes or gestational diabetes."),
        source=ADA,
    ),
    Guideline(
        "diabetes_pregnancy_risk",
        Band.INTERMEDIATE,
        lambda answers: (
            _is_unscreened(answers)
            & answers.is_yes("pregnant")
            & (
                (answers["bmi"] >= 30)
                | answers.is_yes("family_history", "polycystic_ovary_syndrome")
            )
        ),
        finding=_("The patient is pregnant and has a risk factor for diabetes."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_risk_test",
        Band.INTERMEDIATE,
        lambda answers: _is_unscreened(answers) & (RISK_TEST(answers).low >= 5),
        finding=_(
            "The ADA risk test gives 5 points or more, and there is no screening blood test."
        ),
        source=ADA,
    ),
    Guideline(
        "diabetes_warning_symptom",
        Band.INTERMEDIATE,
        lambda answers: (
            _is_unscreened(answers) & answers.is_yes("polyphagia", "blurred_vision", "slow_healing")
        ),
        finding=_(
            "There is polyphagia, blurred vision or slow healing, and no screening blood test."
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_unexplained_weight_loss",
        Band.INTERMEDIATE,
        lambda answers: (
            answers.is_yes("weight_loss")
            & is_below_diabetic_range(answers)
            & ~has_uncleared_symptom(answers)
        ),
        finding=_("The tests do not explain the weight loss."),
        action=ClinicalAction(
            "investigate_weight_loss",
            _("Look for other causes of weight loss, such as TB, cancer and thyroid disease."),
            _("You need further checks to find out why you are losing weight."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_normal_screen",
        Band.LOW,
        lambda answers: (
            is_screened(answers)
            & is_below_diabetic_range(answers)
            & ~has_prediabetes(answers)
            & ~answers.is_yes("pregnant")
        ),
        finding=_("No screening test reaches the prediabetes range."),
        source=ADA,
    ),
    Guideline(
        "diabetes_severe_thinness",
        Band.NONE,
        lambda answers: (answers["bmi"] < 16) & (answers["age"] >= MAJORITY_AGE),
        finding=_("BMI is under 16, which is severe thinness."),
        action=ClinicalAction(
            "investigate_thinness",
            _("Check the height and weight, assess nutrition, and look for a cause."),
            _("Your weight is very low. You need further checks to find out why."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "diabetes_known",
        Band.NONE,
        lambda answers: answers.is_yes("known_diabetes"),
        finding=_("Diabetes is already diagnosed."),
        source=ADA,
    ),
    Guideline(
        "diabetes_pregnancy_screening",
        Band.NONE,
        lambda answers: (
            answers.is_yes("pregnant")
            & is_below_diabetic_range(answers)
            & ~has_gestational_hyperglycaemia(answers)
            & ~answers.is_known("ogtt_glucose")
        ),
        finding=_("Gestational diabetes is screened for in every pregnancy."),
        action=TOLERANCE_TEST_IN_PREGNANCY,
        source=ADA,
    ),
    Guideline(
        "diabetes_hba1c_limits",
        Band.NONE,
        lambda answers: answers.is_known("hba1c"),
        finding=_("HbA1c is unreliable in anaemia, haemoglobinopathy and pregnancy."),
        source=ADA,
        withholds=_("HbA1c has been measured, so the guideline answers and no estimate is needed."),
    ),
)
