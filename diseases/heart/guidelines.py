"""Heart findings that set a minimum band, and advice on conditions outside the work-up."""

from diseases.advice import ClinicalAction
from diseases.consistency import is_minor
from diseases.guidelines import OWN_CHOICE, Band, Guideline
from diseases.heart.findings import (
    ESC,
    has_abnormal_resting_ecg,
    has_major_abnormality,
    has_negative_exercise_ecg,
    has_no_symptom,
    has_positive_exercise_ecg,
    has_symptom,
)
from diseases.messages import mark_text as _
from diseases.red_flags import ACUTE_CHEST_PAIN, PRESSURE_GUIDELINES

CHECK_HEART_STRUCTURE = ClinicalAction(
    "check_heart_structure",
    _("Arrange {tests}."),
    _("You need tests of how well your heart pumps."),
    tests=("resting_ecg", "echocardiogram"),
    requires_all=True,
)
VERY_HIGH_CHOLESTEROL = _("Total cholesterol is 290 mg/dL (7.5 mmol/L) or more.")

GUIDELINES = (
    ACUTE_CHEST_PAIN,
    *PRESSURE_GUIDELINES,
    Guideline(
        "heart_obstructive_ccta",
        Band.HIGH,
        lambda answers: answers.is_yes("ccta_obstructive"),
        finding=_("CT angiography shows obstructive coronary disease."),
        source=ESC,
        withholds=_("CT angiography has answered the question that the model estimates."),
    ),
    Guideline(
        "heart_known_with_symptoms",
        Band.HIGH,
        lambda answers: (
            answers.is_yes("known_cad") & (has_symptom(answers) | has_major_abnormality(answers))
        ),
        finding=_("Known coronary disease comes with symptoms or an abnormal test."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_abnormal_test",
        Band.HIGH,
        lambda answers: has_major_abnormality(answers) & ~answers.is_no("ccta_obstructive"),
        finding=_("An exercise test or scan is abnormal."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_known",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("known_cad"),
        finding=_("The patient has known coronary disease."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_abnormal_test_with_negative_ccta",
        Band.INTERMEDIATE,
        lambda answers: has_major_abnormality(answers) & answers.is_no("ccta_obstructive"),
        finding=_("A test is abnormal, although CT angiography shows no obstructive disease."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_calcium",
        Band.INTERMEDIATE,
        lambda answers: answers["calcium_score"] > 0,
        finding=_("There is coronary calcium, which shows atherosclerosis."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_typical_angina",
        Band.INTERMEDIATE,
        lambda answers: answers.has_choice("chest_pain_type", "typical"),
        finding=_("The pain is typical angina."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_acute_unknown",
        Band.INTERMEDIATE,
        lambda answers: ~answers.is_known("acute_chest_pain"),
        finding=_("Acute chest pain has not been ruled out."),
        action=ClinicalAction(
            "exclude_acute_pain",
            _(
                "Ask whether discomfort is present now, occurs at rest, is new or is worsening. "
                "If so, it is an emergency."
            ),
            _(
                "Tell the staff at once if you have chest pain now, or if it is new, comes at rest "
                "or is getting worse."
            ),
        ),
        source=OWN_CHOICE,
        needs_estimate=True,
    ),
    Guideline(
        "heart_pregnancy",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("pregnant") & has_symptom(answers),
        finding=_("There is chest pain or dyspnoea in pregnancy."),
        action=ClinicalAction(
            "assess_symptoms_in_pregnancy",
            _(
                "Consider pulmonary embolism and cardiomyopathy today, and agree any imaging with "
                "the obstetric team."
            ),
            _("These symptoms need to be checked today, because you are pregnant."),
        ),
        source=OWN_CHOICE,
        is_immediate=True,
        withholds=_("The estimate does not cover pregnancy."),
    ),
    Guideline(
        "heart_dyspnoea",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("dyspnoea") & ~answers.is_yes("acute_chest_pain"),
        finding=_("Dyspnoea on exertion can come from heart failure or valve disease."),
        action=CHECK_HEART_STRUCTURE,
        source=OWN_CHOICE,
        is_immediate=True,
    ),
    Guideline(
        "heart_abnormal_ecg",
        Band.INTERMEDIATE,
        lambda answers: has_abnormal_resting_ecg(answers) & ~answers.is_yes("acute_chest_pain"),
        finding=_("The resting ECG is abnormal."),
        action=CHECK_HEART_STRUCTURE,
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_very_high_cholesterol",
        Band.INTERMEDIATE,
        lambda answers: (answers["cholesterol"] >= 290) & ~answers.is_yes("pregnant"),
        finding=VERY_HIGH_CHOLESTEROL,
        action=ClinicalAction(
            "assess_cholesterol",
            _("Assess for familial hypercholesterolaemia, and treat the cholesterol."),
            _("Your cholesterol is very high and needs treatment. It can run in families."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_very_high_cholesterol_in_pregnancy",
        Band.INTERMEDIATE,
        lambda answers: (answers["cholesterol"] >= 290) & answers.is_yes("pregnant"),
        finding=VERY_HIGH_CHOLESTEROL,
        action=ClinicalAction(
            "repeat_cholesterol_after_pregnancy",
            _(
                "Cholesterol rises in pregnancy: repeat it after delivery, and start no statin "
                "without specialist advice."
            ),
            _("Cholesterol rises in pregnancy. Have it checked again after the birth."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_no_symptom",
        Band.NONE,
        has_no_symptom,
        finding=_("There is neither chest pain nor dyspnoea."),
        source=ESC,
        withholds=_("The estimate is for people with chest pain or dyspnoea."),
    ),
    Guideline(
        "heart_inconclusive_exercise",
        Band.NONE,
        lambda answers: (
            answers.is_known("max_heart_rate", "exercise_angina", "st_depression", "st_slope")
            & ~has_positive_exercise_ecg(answers)
            & ~has_negative_exercise_ecg(answers)
        ),
        finding=_(
            "The exercise ECG is inconclusive. It is negative only with no angina, ST depression "
            "under 1 mm, and at least 85% of the predicted peak rate."
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_calcium_prevention",
        Band.NONE,
        lambda answers: (
            (answers["calcium_score"] >= 100)
            & ~answers.is_yes("ccta_obstructive", "known_cad", "pregnant")
            & ~is_minor(answers)
        ),
        finding=_("The calcium score is 100 or more."),
        action=ClinicalAction(
            "offer_prevention",
            _("Offer preventive treatment, including a statin."),
            _("Your heart arteries show some hardening. Medicine can lower your risk."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "heart_high_glucose",
        Band.NONE,
        lambda answers: answers.is_yes("fasting_sugar_high") & ~answers.is_yes("diabetes"),
        finding=_("Fasting glucose is high, with no known diabetes."),
        action=ClinicalAction(
            "assess_for_diabetes",
            _("Assess for diabetes."),
            _("Your blood sugar is high. You should be checked for diabetes."),
        ),
        source=OWN_CHOICE,
    ),
)
