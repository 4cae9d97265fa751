"""The decision list that selects the next step in a diabetes work-up."""

from diseases.advice import ClinicalAction
from diseases.consistency import is_minor
from diseases.diabetes.emergencies import REFER_YOUTH
from diseases.diabetes.findings import (
    MIN_SCREENING_AGE,
    count_diabetic_tests,
    count_screening_tests,
    has_classic_symptom,
    has_gestational_hyperglycaemia,
    has_prediabetes,
    has_raised_random_glucose,
    has_uncleared_symptom,
    is_diagnosed_now,
    is_screened,
    needs_confirmation,
)
from diseases.diabetes.guidelines import TOLERANCE_TEST_IN_PREGNANCY
from diseases.guidelines import Band, WorkupStep
from diseases.messages import mark_text as _

SCREENING_TESTS = ("hba1c", "fasting_glucose")
TEST_SOON = _("You need a blood test for diabetes soon.")
TEST_TODAY = _("You need a blood test for diabetes today.")
SECOND_TEST = _("One result suggests diabetes. You need a second blood test soon, to be sure.")
KEEP_DIABETES_CARE = _("Keep to your diabetes treatment and your regular check-ups.")
REPEAT_ABNORMAL_TEST = ClinicalAction(
    "repeat_abnormal_test", _("Repeat the abnormal test promptly."), SECOND_TEST
)

STEPS = (
    WorkupStep(
        ClinicalAction(
            "refer_antenatal_diabetes",
            _("Refer to the antenatal diabetes service, to be seen within a week."),
            _("Your blood sugar needs special care in pregnancy. You will be seen within a week."),
        ),
        lambda workup: (
            has_gestational_hyperglycaemia(workup.answers)
            | workup.answers.is_yes("pregnant")
            & (
                workup.answers.is_yes("known_diabetes")
                | is_diagnosed_now(workup.answers)
                | needs_confirmation(workup.answers)
            )
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "intensify_diabetes_treatment",
            _(
                "Review the diabetes treatment and adherence within a week, and check for "
                "complications."
            ),
            _("Your diabetes is not under control. Your treatment needs a review within a week."),
        ),
        lambda workup: workup.answers.is_yes("known_diabetes") & (workup.band >= Band.HIGH),
    ),
    WorkupStep(
        ClinicalAction(
            "review_diabetes_treatment",
            _("Review the diabetes treatment against the patient's own targets."),
            _("Your diabetes treatment needs a review."),
        ),
        lambda workup: workup.answers.is_yes("known_diabetes") & (workup.band == Band.INTERMEDIATE),
    ),
    WorkupStep(
        ClinicalAction(
            "monitor_diabetes",
            _(
                "Continue diabetes care, and arrange {tests} unless one was done in the last 6 "
                "months."
            ),
            KEEP_DIABETES_CARE,
            tests=("hba1c",),
            fallback=ClinicalAction(
                "continue_diabetes_care",
                _("Continue diabetes care, with yearly checks of eyes, feet and kidneys."),
                KEEP_DIABETES_CARE,
            ),
        ),
        lambda workup: workup.answers.is_yes("known_diabetes"),
        is_reassuring=True,
    ),
    WorkupStep(
        REFER_YOUTH,
        lambda workup: (
            is_minor(workup.answers)
            & (is_diagnosed_now(workup.answers) | needs_confirmation(workup.answers))
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "start_diabetes_care",
            _("Start diabetes care."),
            _("Your results show diabetes. It can be treated, and your care should start now."),
        ),
        lambda workup: is_diagnosed_now(workup.answers),
    ),
    WorkupStep(
        REPEAT_ABNORMAL_TEST,
        lambda workup: (
            (count_diabetic_tests(workup.answers) == 1)
            & (count_screening_tests(workup.answers) > 1)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "confirm_diabetes",
            _("Confirm diabetes promptly: arrange {tests}."),
            SECOND_TEST,
            tests=SCREENING_TESTS,
        ),
        lambda workup: needs_confirmation(workup.answers),
    ),
    WorkupStep(REPEAT_ABNORMAL_TEST, lambda workup: needs_confirmation(workup.answers)),
    WorkupStep(
        ClinicalAction(
            "exclude_rapid_onset",
            _(
                "Repeat the glucose within 48 hours, and seek specialist advice today if type 1 "
                "diabetes is possible: early tests can miss a rapid onset."
            ),
            _(
                "Your blood sugar must be checked again within 2 days. Come back at once if you "
                "vomit or feel drowsy."
            ),
        ),
        lambda workup: (
            has_classic_symptom(workup.answers)
            & has_raised_random_glucose(workup.answers)
            & ~has_uncleared_symptom(workup.answers)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "test_diabetes_today", _("Arrange {tests} today."), TEST_TODAY, tests=SCREENING_TESTS
        ),
        lambda workup: has_uncleared_symptom(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "test_early_in_pregnancy",
            _("Test now: arrange {tests}."),
            _("You need a blood sugar test now, because you are pregnant and at higher risk."),
            tests=("fasting_glucose", "hba1c"),
        ),
        lambda workup: workup.answers.is_yes("pregnant") & (workup.band >= Band.INTERMEDIATE),
    ),
    WorkupStep(TOLERANCE_TEST_IN_PREGNANCY, lambda workup: workup.answers.is_yes("pregnant")),
    WorkupStep(
        ClinicalAction(
            "continue_antenatal_care",
            _(
                "Continue antenatal care. Repeat the tolerance test at 24 to 28 weeks if this one "
                "was done earlier."
            ),
            _("Keep to your pregnancy check-ups."),
        ),
        lambda workup: workup.answers.is_yes("pregnant"),
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "test_diabetes_promptly",
            _("Arrange {tests} promptly."),
            TEST_SOON,
            tests=SCREENING_TESTS,
        ),
        lambda workup: workup.estimate_band == Band.HIGH,
    ),
    WorkupStep(
        ClinicalAction(
            "review_raised_result_in_child",
            _(
                "Seek paediatric advice within 2 days: in a child, this result can be early type 1 "
                "diabetes."
            ),
            _(
                "Your blood sugar is above normal, and a children's specialist should review it. "
                "Come back at once if you are very thirsty, pass a lot of urine, vomit or feel "
                "drowsy."
            ),
        ),
        lambda workup: (
            has_prediabetes(workup.answers)
            & is_minor(workup.answers)
            & ((workup.answers["age"] < MIN_SCREENING_AGE) | has_classic_symptom(workup.answers))
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "test_and_prevent_diabetes",
            _("Arrange {tests}, and offer a diabetes prevention programme."),
            _(
                "Your blood sugar is above normal. You need another blood test, and help with diet "
                "and exercise."
            ),
            tests=("hba1c",),
        ),
        lambda workup: has_prediabetes(workup.answers) & (workup.estimate_band > Band.LOW),
    ),
    WorkupStep(
        ClinicalAction(
            "prevent_diabetes",
            _("Offer a diabetes prevention programme, and repeat the test within a year."),
            _(
                "Your blood sugar is above normal, but it is not diabetes. Diet and exercise can "
                "prevent diabetes. Have another test within a year."
            ),
        ),
        lambda workup: has_prediabetes(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "test_diabetes",
            _("Arrange {tests} at this visit or the next."),
            TEST_SOON,
            tests=SCREENING_TESTS,
        ),
        lambda workup: workup.band == Band.INTERMEDIATE,
    ),
    WorkupStep(
        ClinicalAction(
            "explain_symptoms",
            _("Look for other causes of the symptoms, and repeat the test if they persist."),
            _("Your test does not show diabetes. Come back if your symptoms go on."),
        ),
        lambda workup: has_classic_symptom(workup.answers),
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "rescreen_within_a_year",
            _("Repeat the screening test within a year."),
            _("Your test does not show diabetes. Have another within a year."),
        ),
        lambda workup: (
            is_screened(workup.answers)
            & (workup.answers.is_yes("prediabetes_history") | (workup.band > Band.LOW))
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "rescreen_within_three_years",
            _("Repeat the screening test within 3 years, or sooner if symptoms or risks appear."),
            _("Your test does not show diabetes. Have another within 3 years."),
        ),
        lambda workup: is_screened(workup.answers) & ~(workup.answers["age"] < MIN_SCREENING_AGE),
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "screen_from_age_35",
            _("Test for diabetes unless that was done in the last 3 years: arrange {tests}."),
            _("From age 35, everyone should have a blood test for diabetes every 3 years."),
            tests=SCREENING_TESTS,
        ),
        lambda workup: workup.answers["age"] >= 35,
    ),
    WorkupStep(
        ClinicalAction(
            "routine_screening",
            _("Keep to routine screening: every 3 years from age 35, earlier with risks."),
            _(
                "Diabetes is unlikely. Have a blood test every 3 years from age 35, or sooner if "
                "you are very thirsty, pass a lot of urine or lose weight."
            ),
        ),
        lambda workup: workup.band == Band.LOW,
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "judge_diabetes_clinically",
            _("Judge clinically, and investigate if you suspect diabetes."),
            _("Come back if you are very thirsty, pass a lot of urine or lose weight."),
        ),
        is_reassuring=True,
    ),
)
