"""The decision list that selects the next step in a heart work-up.

The probability ranges are those of the ESC's 2024 guideline on chronic coronary syndromes.
"""

from diseases.advice import ClinicalAction
from diseases.answers import Mask
from diseases.consistency import is_minor
from diseases.guidelines import Band, Workup, WorkupStep
from diseases.heart.findings import (
    has_abnormal_test,
    has_major_abnormality,
    has_no_symptom,
    has_positive_stress_imaging,
    has_stress_imaging,
)
from diseases.messages import mark_text as _

MAX_DEFERRAL_PROBABILITY = 0.05
MIN_FUNCTIONAL_PROBABILITY = 0.15
MAX_CCTA_PROBABILITY = 0.50
MAX_FUNCTIONAL_PROBABILITY = 0.85
FUNCTIONAL_TESTS = ("stress_echo", "thallium", "stress_cmr", "pet")
HEART_SCAN = _("You need a scan of your heart. Get emergency care if you have chest pain at rest.")
SEE_CARDIOLOGIST = _(
    "You need to see a heart specialist. Get emergency care if you have chest pain at rest."
)
CHILD_WARNING_SIGNS = _(
    "This heart check is made for adults. See a doctor at once about chest pain, fainting or "
    "unusual breathlessness during exercise, play or feeding."
)
CARDIOLOGY_REVIEW = ClinicalAction(
    "cardiology_review", _("Refer for cardiology review."), SEE_CARDIOLOGIST
)


def _needs_testing(workup: Workup) -> Mask:
    return (
        (workup.probability > MAX_DEFERRAL_PROBABILITY)
        | (workup.band > Band.LOW)
        | has_abnormal_test(workup.answers)
    )


STEPS = (
    WorkupStep(
        ClinicalAction(
            "review_coronary_disease_in_pregnancy",
            _(
                "Agree care with the cardiology and obstetric teams today, and review the "
                "medicines: some heart medicines are unsafe in pregnancy."
            ),
            _(
                "You need a heart specialist during this pregnancy. Have your medicines checked "
                "today. Get emergency care if you have chest pain at rest."
            ),
        ),
        lambda workup: (
            workup.answers.is_yes("pregnant")
            & workup.answers.is_yes("known_cad", "ccta_obstructive")
        ),
    ),
    WorkupStep(CARDIOLOGY_REVIEW, lambda workup: is_minor(workup.answers) & _needs_testing(workup)),
    WorkupStep(
        ClinicalAction(
            "ask_symptoms_in_pregnancy",
            _(
                "Ask about chest pain and dyspnoea. In pregnancy, either needs assessment today, "
                "for pulmonary embolism and cardiomyopathy."
            ),
            _("Chest pain or breathlessness in pregnancy must be checked the same day."),
        ),
        lambda workup: (
            workup.answers.is_yes("pregnant")
            & ~workup.answers.is_known("chest_pain_type")
            & ~workup.answers.is_yes("dyspnoea")
            & ~_needs_testing(workup)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "judge_child_risk_factors",
            _("Adult risk advice does not apply. Judge any risk factor by paediatric standards."),
            CHILD_WARNING_SIGNS,
        ),
        lambda workup: is_minor(workup.answers) & has_no_symptom(workup.answers),
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "judge_child_heart",
            _(
                "Judge clinically. Refer to paediatric cardiology for chest pain or fainting on "
                "exertion, an abnormal examination, or sudden death in the family."
            ),
            CHILD_WARNING_SIGNS,
        ),
        lambda workup: is_minor(workup.answers),
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "treat_coronary_disease",
            _("Refer for cardiology review, and start or check preventive treatment."),
            _(
                "You have narrowed heart arteries. You need a heart specialist, and medicines that "
                "protect your heart. Get emergency care if you have chest pain at rest."
            ),
        ),
        lambda workup: (
            workup.answers.is_yes("ccta_obstructive")
            | (workup.answers.is_yes("known_cad") & (workup.band >= Band.HIGH))
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "continue_prevention",
            _("Check that preventive treatment for coronary disease is in place."),
            _(
                "Keep taking the medicines that protect your heart. Get emergency care if you have "
                "chest pain at rest."
            ),
        ),
        lambda workup: workup.answers.is_yes("known_cad"),
    ),
    WorkupStep(
        CARDIOLOGY_REVIEW,
        lambda workup: has_abnormal_test(workup.answers) & has_no_symptom(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_risk_factors",
            _("Assess and treat cardiovascular risk factors."),
            _("Have your blood pressure, cholesterol and blood sugar checked, and do not smoke."),
        ),
        lambda workup: has_no_symptom(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "review_after_negative_ccta",
            _(
                "Refer for cardiology review: consider microvascular or vasospastic angina, and "
                "treat risk factors."
            ),
            SEE_CARDIOLOGIST,
        ),
        lambda workup: (
            workup.answers.is_no("ccta_obstructive")
            & (
                has_major_abnormality(workup.answers)
                | workup.answers.has_choice("chest_pain_type", "typical")
                | (workup.probability > MAX_DEFERRAL_PROBABILITY)
            )
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_risk_after_negative_ccta",
            _("Look for other causes, and treat cardiovascular risk factors."),
            _(
                "Your scan shows no serious narrowing. Keep your blood pressure and cholesterol "
                "under control, and come back if your symptoms go on."
            ),
        ),
        lambda workup: workup.answers.is_no("ccta_obstructive"),
    ),
    WorkupStep(
        ClinicalAction(
            "invasive_angiography", _("Refer for invasive coronary angiography."), SEE_CARDIOLOGIST
        ),
        lambda workup: workup.probability > MAX_FUNCTIONAL_PROBABILITY,
    ),
    WorkupStep(
        ClinicalAction(
            "review_after_positive_imaging",
            _("Refer for cardiology review, to plan angiography and treatment."),
            SEE_CARDIOLOGIST,
        ),
        lambda workup: has_positive_stress_imaging(workup.answers),
    ),
    WorkupStep(
        CARDIOLOGY_REVIEW,
        lambda workup: _needs_testing(workup) & workup.answers.is_yes("pregnant"),
    ),
    WorkupStep(
        ClinicalAction(
            "functional_imaging",
            _("Arrange functional imaging: {tests}."),
            HEART_SCAN,
            tests=FUNCTIONAL_TESTS,
            fallback=CARDIOLOGY_REVIEW,
        ),
        lambda workup: (
            (workup.probability > MAX_CCTA_PROBABILITY) & ~has_stress_imaging(workup.answers)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "anatomical_or_functional_imaging",
            _("Arrange one imaging test: {tests}."),
            HEART_SCAN,
            tests=("ccta", *FUNCTIONAL_TESTS),
            fallback=CARDIOLOGY_REVIEW,
        ),
        lambda workup: (
            (workup.probability > MIN_FUNCTIONAL_PROBABILITY) & ~has_stress_imaging(workup.answers)
        ),
    ),
    WorkupStep(
        ClinicalAction("ct_angiography", _("Arrange {tests}."), HEART_SCAN, tests=("ccta",)),
        _needs_testing,
    ),
    WorkupStep(
        ClinicalAction(
            "defer_heart_tests",
            _("Consider deferring tests, and look for other causes."),
            _(
                "Narrowed heart arteries are unlikely. Come back if your symptoms go on, and get "
                "emergency care if you have chest pain at rest."
            ),
        ),
        lambda workup: workup.band == Band.LOW,
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "judge_heart_clinically",
            _("Judge clinically, and review cardiovascular risk factors."),
            _("Get emergency care if you have chest pain at rest."),
        ),
        is_reassuring=True,
    ),
)
