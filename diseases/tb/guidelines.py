"""TB findings that set a minimum band, and advice on conditions outside the work-up."""

import numpy as np

from diseases.advice import FURTHER_CARE, ClinicalAction
from diseases.answers import Answers, Mask, Predicate
from diseases.consistency import is_minor
from diseases.guidelines import OWN_CHOICE, Band, Guideline
from diseases.messages import mark_text as _
from diseases.red_flags import DANGER_SIGNS
from diseases.tb.findings import (
    WHO,
    has_negative_molecular_test,
    has_negative_smear,
    has_positive_lam_with_hiv,
    has_raised_crp,
    has_tb,
    has_warning_symptom,
    is_algorithm_child,
    is_persistent,
    is_symptomatic,
    is_symptomatic_child,
)

# Each calls for a molecular test: `high` until one is negative, and `intermediate` afterwards.
TEST_INDICATIONS: tuple[tuple[str, Predicate, str, str], ...] = (
    (
        "tb_serious_illness",
        DANGER_SIGNS.when,
        _("A seriously ill patient needs a TB test once stable."),
        WHO,
    ),
    (
        "tb_symptomatic_contact",
        lambda answers: answers.is_yes("tb_contact") & is_symptomatic(answers),
        _("A contact of someone with TB has a TB symptom."),
        WHO,
    ),
    (
        "tb_persistent_symptom",
        is_persistent,
        _("Symptoms have lasted 2 weeks or more."),
        OWN_CHOICE,
    ),
    (
        "tb_advanced_hiv",
        lambda answers: answers["cd4"] < 200,
        _("The CD4 count is under 200 cells/µL."),
        WHO,
    ),
    (
        "tb_hiv_crp",
        lambda answers: answers.is_yes("hiv") & has_raised_crp(answers),
        _("A person with HIV has a CRP over 5 mg/L."),
        WHO,
    ),
    (
        "tb_unconfirmed_lam",
        lambda answers: answers.is_yes("urine_lam_positive") & ~answers.is_yes("hiv"),
        _("Urine LAM is positive, which is not diagnostic without HIV."),
        WHO,
    ),
)


def _define_indication(rule_id: str, when: Predicate, finding: str, source: str) -> Guideline:
    def is_uncleared(answers: Answers) -> Mask:
        return when(answers) & ~has_negative_molecular_test(answers) & ~has_tb(answers)

    return Guideline(rule_id, Band.HIGH, is_uncleared, finding=finding, source=source)


def _is_negative_despite_indication(answers: Answers) -> Mask:
    is_indicated = np.logical_or.reduce([when(answers) for _, when, *_ in TEST_INDICATIONS])
    return is_indicated & has_negative_molecular_test(answers)


GUIDELINES = (
    DANGER_SIGNS,
    Guideline(
        "tb_sputum_positive",
        Band.HIGH,
        lambda answers: answers.is_yes("sputum_test_positive"),
        finding=_("The sputum test is positive."),
        source=WHO,
        withholds=_("The estimate is for people without a positive sputum test."),
    ),
    Guideline(
        "tb_known",
        Band.HIGH,
        lambda answers: answers.is_yes("known_tb"),
        finding=_("The patient has known TB."),
        source=WHO,
        withholds=_("TB is already diagnosed, so there is nothing to estimate."),
    ),
    Guideline(
        "tb_lam_positive",
        Band.HIGH,
        has_positive_lam_with_hiv,
        finding=_("Urine LAM is positive in a person with HIV."),
        source=WHO,
    ),
    Guideline(
        "tb_child_at_risk",
        Band.HIGH,
        lambda answers: (
            is_algorithm_child(answers)
            | (is_symptomatic_child(answers) & answers.is_yes("tb_contact"))
        ),
        finding=_("An ill child is a TB contact, is at high risk, or has been ill for 2 weeks."),
        source=WHO,
    ),
    Guideline(
        "tb_hiv_symptom",
        Band.HIGH,
        lambda answers: (
            answers.is_yes("hiv") & (is_symptomatic(answers) | answers.is_yes("danger_signs"))
        ),
        finding=_("A person with HIV has a TB symptom."),
        source=WHO,
    ),
    Guideline(
        "tb_haemoptysis",
        Band.HIGH,
        lambda answers: answers.is_yes("haemoptysis"),
        finding=_("The patient is coughing blood."),
        source=WHO,
    ),
    Guideline(
        "tb_xray",
        Band.HIGH,
        lambda answers: answers.is_yes("xray_abnormal"),
        finding=_("The chest X-ray is abnormal."),
        source=WHO,
    ),
    *(_define_indication(*indication) for indication in TEST_INDICATIONS),
    Guideline(
        "tb_negative_despite_indication",
        Band.INTERMEDIATE,
        _is_negative_despite_indication,
        finding=_(
            "One negative test does not exclude TB in a patient whose findings called for it."
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_child",
        Band.INTERMEDIATE,
        lambda answers: (
            is_symptomatic_child(answers) | ((answers["age"] < 15) & is_symptomatic(answers))
        ),
        finding=_("A child has a symptom that TB can cause."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_contact",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("tb_contact") & ~has_tb(answers),
        finding=_("The patient is a contact of someone with TB."),
        source=WHO,
    ),
    Guideline(
        "tb_hiv",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("hiv") & ~is_symptomatic(answers),
        finding=_("HIV raises the risk of TB."),
        source=WHO,
    ),
    Guideline(
        "tb_crp",
        Band.INTERMEDIATE,
        has_raised_crp,
        finding=_("CRP is over 5 mg/L."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_warning_symptom",
        Band.INTERMEDIATE,
        has_warning_symptom,
        finding=_("A symptom is severe, or there is breathlessness, wasting or another sign."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_pregnancy",
        Band.INTERMEDIATE,
        lambda answers: answers.is_yes("pregnant") & is_symptomatic(answers),
        finding=_("There is a TB symptom in pregnancy, which can mask weight loss."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_hiv_unknown_symptom",
        Band.INTERMEDIATE,
        lambda answers: ~answers.is_known("hiv") & is_symptomatic(answers),
        finding=_("There is a TB symptom, and HIV has not been excluded."),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_smear_negative",
        Band.NONE,
        has_negative_smear,
        finding=_(
            "A negative smear, or a negative sputum test of unknown type, does not exclude TB."
        ),
        source=WHO,
    ),
    Guideline(
        "tb_lung_cancer",
        Band.NONE,
        lambda answers: (
            answers.is_yes("haemoptysis", "xray_abnormal")
            & answers.is_no("sputum_test_positive")
            & ((answers["age"] >= 40) | answers.is_yes("ever_smoked"))
            & ~is_minor(answers)
        ),
        finding=_(
            "Haemoptysis or an abnormal X-ray is unexplained, from age 40 or after any smoking."
        ),
        action=ClinicalAction(
            "investigate_lung_cancer",
            _("Also investigate for lung cancer, within 2 weeks."),
            _("You need further tests of your lungs within 2 weeks, to look for other causes."),
        ),
        source=OWN_CHOICE,
    ),
    Guideline(
        "tb_with_hiv",
        Band.NONE,
        lambda answers: has_tb(answers) & answers.is_yes("hiv"),
        finding=_("The patient has both TB and HIV."),
        action=ClinicalAction(
            "treat_hiv_with_tb",
            _(
                "Give co-trimoxazole. Continue antiretroviral treatment, or start it within 2 "
                "weeks unless meningitis is suspected."
            ),
            FURTHER_CARE,
        ),
        source=WHO,
    ),
    Guideline(
        "tb_hiv_untreated",
        Band.NONE,
        lambda answers: answers.is_yes("hiv") & answers.is_no("on_art") & ~has_tb(answers),
        finding=_("HIV is not being treated."),
        action=ClinicalAction(
            "start_art",
            _("Link to HIV care to start antiretroviral treatment, after checking for meningitis."),
            FURTHER_CARE,
        ),
        source=WHO,
    ),
    Guideline(
        "tb_preventive_treatment",
        Band.NONE,
        lambda answers: (
            answers.is_yes("tb_contact")
            & is_symptomatic(answers)
            & ~has_tb(answers)
            & ~is_algorithm_child(answers)
        ),
        finding=_("Contacts without TB disease benefit from preventive treatment."),
        action=ClinicalAction(
            "prevent_once_excluded",
            _("Once TB is excluded, evaluate for preventive treatment."),
            _("If you do not have TB, you may be offered medicine to prevent it."),
        ),
        source=WHO,
    ),
    Guideline(
        "tb_offer_hiv_test",
        Band.NONE,
        lambda answers: ~answers.is_known("hiv"),
        finding=_("HIV status is unknown."),
        action=ClinicalAction("offer_hiv_test", _("Offer {tests}."), FURTHER_CARE, tests=("hiv",)),
        source=WHO,
    ),
)
