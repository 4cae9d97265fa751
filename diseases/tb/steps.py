"""The decision list that selects the next step in a TB work-up."""

from diseases.advice import ClinicalAction
from diseases.answers import Mask
from diseases.guidelines import Band, Workup, WorkupStep
from diseases.messages import mark_text as _
from diseases.tb.findings import (
    has_negative_molecular_test,
    has_positive_lam_with_hiv,
    has_raised_crp,
    has_warning_symptom,
    is_algorithm_child,
    is_symptomatic,
    is_symptomatic_child,
)
from diseases.tb.scores import CHILD_TREATMENT_THRESHOLD, compute_child_score_range

# Urine LAM is pending only with HIV, so one action serves patients with and without it.
CONFIRMATORY_TESTS = ("sputum", "urine_lam")
START_TREATMENT = _(
    "You need treatment for TB, starting now. TB can be cured. The people you live with should "
    "be checked too."
)
GIVE_SAMPLE = _("You need a test for TB today. The staff will tell you how to give a sample.")
MORE_TESTS = _(
    "Your test did not show TB, but it can miss it. You need more tests, and another check in "
    "about a week. Come back at once if you feel worse."
)
RETURN_WITH_SYMPTOMS = _("Come back if you have a cough, fever, night sweats or weight loss.")
CHILD_TREATMENT = _("Your child needs treatment for TB, starting now. TB can be cured.")
CHILD_TEST = _("Your child needs a test for TB today, and another check in 1 to 2 weeks.")
CHILD_REVIEW = _("Bring your child back in 1 to 2 weeks, or at once if they get worse.")


def _is_child_to_treat(workup: Workup) -> Mask:
    min_score, _ = compute_child_score_range(workup.answers)
    is_indicated = workup.answers.is_yes("tb_contact") | (min_score > CHILD_TREATMENT_THRESHOLD)
    return is_algorithm_child(workup.answers) & is_indicated


def _is_child_score_undecided(workup: Workup) -> Mask:
    _, max_score = compute_child_score_range(workup.answers)
    return is_algorithm_child(workup.answers) & (max_score > CHILD_TREATMENT_THRESHOLD)


def _depends_on_hiv_status(workup: Workup) -> Mask:
    """Return the patients for whom unknown HIV status is the only reason to test for TB."""
    answers = workup.answers
    has_other_reason = (
        (workup.estimate_band != Band.LOW)
        | has_raised_crp(answers)
        | has_warning_symptom(answers)
        | answers.is_yes("pregnant", "tb_contact")
        | answers.is_known("sputum_test_positive")
    )
    return (workup.band == Band.INTERMEDIATE) & ~has_other_reason


def _is_asymptomatic_without_pending_test(workup: Workup) -> Mask:
    answers = workup.answers
    needs_test = has_raised_crp(answers) | has_warning_symptom(answers)
    return (
        (workup.band == Band.INTERMEDIATE)
        & ~is_symptomatic(answers)
        & (~needs_test | has_negative_molecular_test(answers))
    )


STEPS = (
    WorkupStep(
        ClinicalAction(
            "treat_resistant_tb",
            _(
                "Refer today for treatment of drug-resistant TB: do not give the first-line "
                "regimen. Notify, and trace contacts."
            ),
            _(
                "You have a kind of TB that needs special medicines. You will be referred today. "
                "The people you live with should be checked too."
            ),
        ),
        lambda workup: workup.answers.is_yes("rifampicin_resistant"),
    ),
    WorkupStep(
        ClinicalAction(
            "continue_tb_treatment",
            _(
                "Start TB treatment, notify the case and trace contacts. If that is already done, "
                "review adherence and response with the TB service."
            ),
            _("You need to take treatment for TB. Keep your visits to the TB clinic."),
        ),
        lambda workup: workup.answers.is_yes("known_tb"),
    ),
    WorkupStep(
        ClinicalAction(
            "review_trace_result",
            _(
                "Arrange clinical review before treating: a trace result after earlier TB can come "
                "from dead bacteria."
            ),
            _(
                "Your test found a very small sign of TB, which may be from your earlier illness. "
                "A doctor must review it with you."
            ),
        ),
        lambda workup: (
            workup.answers.is_yes("sputum_trace")
            & workup.answers.is_yes("past_tb")
            & ~has_positive_lam_with_hiv(workup.answers)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_susceptible_tb",
            _("Start first-line TB treatment, notify, and trace contacts."),
            START_TREATMENT,
        ),
        lambda workup: (
            workup.answers.is_yes("sputum_test_positive")
            & workup.answers.is_no("rifampicin_resistant")
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_tb_and_check_resistance",
            _("Check rifampicin resistance, start TB treatment, notify, and trace contacts."),
            START_TREATMENT,
        ),
        lambda workup: workup.answers.is_yes("sputum_test_positive"),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_tb_and_test_sputum",
            _(
                "Start TB treatment, and arrange {tests} for rifampicin resistance. Notify, and "
                "trace contacts."
            ),
            START_TREATMENT,
            tests=("sputum",),
        ),
        lambda workup: has_positive_lam_with_hiv(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "treat_tb", _("Start TB treatment, notify, and trace contacts."), START_TREATMENT
        ),
        lambda workup: has_positive_lam_with_hiv(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "test_and_treat_child",
            _(
                "Arrange {tests} today, and start TB treatment whatever the result: WHO's "
                "algorithm is met by a TB contact or a score over 10."
            ),
            CHILD_TREATMENT,
            tests=CONFIRMATORY_TESTS,
            requires_all=True,
            fallback=ClinicalAction(
                "treat_child",
                _("Start TB treatment: WHO's algorithm is met by a TB contact or a score over 10."),
                CHILD_TREATMENT,
            ),
        ),
        _is_child_to_treat,
    ),
    WorkupStep(
        ClinicalAction(
            "test_once_stable",
            _("Once stable, arrange {tests} today."),
            GIVE_SAMPLE,
            tests=CONFIRMATORY_TESTS,
            requires_all=True,
        ),
        lambda workup: workup.answers.is_yes("danger_signs"),
    ),
    WorkupStep(
        ClinicalAction(
            "reassess_serious_illness",
            _(
                "Negative tests do not exclude TB in a seriously ill patient. Consider empirical "
                "treatment if there is no improvement in 3 to 5 days."
            ),
            MORE_TESTS,
        ),
        lambda workup: workup.answers.is_yes("danger_signs"),
    ),
    WorkupStep(
        ClinicalAction(
            "test_and_score_child",
            _(
                "Arrange {tests} today, and complete the child's score, with the duration of "
                "cough and of fever. Start TB treatment if the score is over 10 or a test is "
                "positive; otherwise review in 1 to 2 weeks."
            ),
            CHILD_TEST,
            tests=CONFIRMATORY_TESTS,
            requires_all=True,
            fallback=ClinicalAction(
                "score_child",
                _(
                    "Complete the child's score, with the duration of cough and of fever. Start "
                    "TB treatment if the score is over 10 or a test is positive; otherwise review "
                    "in 1 to 2 weeks."
                ),
                CHILD_REVIEW,
            ),
        ),
        _is_child_score_undecided,
    ),
    WorkupStep(
        ClinicalAction(
            "test_and_review_child",
            _(
                "Arrange {tests} today. Start TB treatment if a test is positive; otherwise review "
                "in 1 to 2 weeks."
            ),
            CHILD_TEST,
            tests=CONFIRMATORY_TESTS,
            requires_all=True,
        ),
        lambda workup: is_symptomatic_child(workup.answers) & (workup.band >= Band.HIGH),
    ),
    WorkupStep(
        ClinicalAction(
            "review_child",
            _("Treat the likeliest other cause, and review for TB in 1 to 2 weeks."),
            CHILD_REVIEW,
        ),
        lambda workup: is_symptomatic_child(workup.answers),
    ),
    WorkupStep(
        ClinicalAction(
            "test_for_tb_today",
            _("Arrange {tests} today."),
            GIVE_SAMPLE,
            tests=CONFIRMATORY_TESTS,
            requires_all=True,
        ),
        lambda workup: workup.band >= Band.HIGH,
    ),
    WorkupStep(
        ClinicalAction(
            "consider_empirical_treatment",
            _(
                "Negative tests do not exclude TB with HIV. Consider extrapulmonary TB and "
                "empirical treatment, and review within a week."
            ),
            MORE_TESTS,
        ),
        lambda workup: workup.answers.is_yes("hiv") & (workup.band >= Band.HIGH),
    ),
    WorkupStep(
        ClinicalAction(
            "evaluate_contact",
            _("Evaluate for preventive treatment, and offer it once TB disease is excluded."),
            _("You have been close to someone with TB. You may be offered medicine to prevent it."),
        ),
        lambda workup: (
            _is_asymptomatic_without_pending_test(workup) & workup.answers.is_yes("tb_contact")
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "screen_infant_with_hiv",
            _(
                "Screen for TB at every visit. Offer preventive treatment after a contact, or from "
                "12 months of age."
            ),
            RETURN_WITH_SYMPTOMS,
        ),
        lambda workup: (
            _is_asymptomatic_without_pending_test(workup)
            & workup.answers.is_yes("hiv")
            & (workup.answers["age"] < 1)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "prevent_tb_with_hiv",
            _(
                "Offer TB preventive treatment once TB disease is excluded, unless it was "
                "completed."
            ),
            RETURN_WITH_SYMPTOMS,
        ),
        lambda workup: _is_asymptomatic_without_pending_test(workup) & workup.answers.is_yes("hiv"),
    ),
    WorkupStep(
        ClinicalAction(
            "investigate_after_negative_test",
            _("Arrange {tests}. Look for other causes, and review in 1 to 2 weeks."),
            MORE_TESTS,
            tests=("xray", "culture"),
            requires_all=True,
        ),
        lambda workup: (
            has_negative_molecular_test(workup.answers) & (workup.band >= Band.INTERMEDIATE)
        ),
    ),
    WorkupStep(
        ClinicalAction(
            "test_for_hiv_first",
            _("Arrange {tests} now, and test for TB if it is positive or symptoms reach 2 weeks."),
            _("Come back for a TB test if you are still ill after 2 weeks, or if you feel worse."),
            tests=("hiv",),
        ),
        _depends_on_hiv_status,
    ),
    WorkupStep(
        ClinicalAction(
            "test_for_tb",
            _("Arrange {tests}."),
            _("You need a test for TB. The staff will arrange it with you."),
            tests=("sputum", "xray"),
        ),
        lambda workup: workup.band == Band.INTERMEDIATE,
    ),
    WorkupStep(
        ClinicalAction(
            "ask_duration",
            _(
                "Ask how long the symptoms have lasted. From 2 weeks, arrange {tests} today; "
                "otherwise look for other causes."
            ),
            _("You need a test for TB if you have been ill for 2 weeks, or if you get worse."),
            tests=("sputum",),
        ),
        lambda workup: (workup.band == Band.LOW) & ~workup.answers.is_known("symptom_days"),
    ),
    WorkupStep(
        ClinicalAction(
            "look_for_other_causes",
            _("Look for other causes. Review for TB if symptoms reach 2 weeks or get worse."),
            _(
                "TB is unlikely. Come back if you are still ill after 2 weeks, or if you feel "
                "worse."
            ),
        ),
        lambda workup: workup.band == Band.LOW,
        is_reassuring=True,
    ),
    WorkupStep(
        ClinicalAction(
            "judge_tb_clinically",
            _("Judge clinically: TB is not ruled out. Investigate if you suspect it."),
            RETURN_WITH_SYMPTOMS,
        ),
        is_reassuring=True,
    ),
)
