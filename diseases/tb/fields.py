"""The fields and sections of the TB form."""

import math
from dataclasses import replace

from diseases import shared_fields as shared
from diseases.fields import Choice, DisplayCondition, FieldUse, Number, Option, Section, Unit, YesNo
from diseases.messages import mark_in_context
from diseases.messages import mark_text as _


def _define_graded_choice(name: str, label: str, **labels_by_word: str) -> Choice:
    options = tuple(Option(*pair) for pair in labels_by_word.items())
    return Choice(name, label, options=options, order=(tuple(labels_by_word),))


def _define_child_sign(name: str, label: str, hint: str = "") -> YesNo:
    return YesNo(name, label, use=FieldUse.GUIDELINE, hint=hint, shown_when=(IS_CHILD,))


def _define_xray_sign(name: str, label: str) -> YesNo:
    shown_when = (IS_CHILD, DisplayCondition("xray_abnormal", "==", True))
    return YesNo(name, label, use=FieldUse.GUIDELINE, test="xray", shown_when=shown_when)


CHILD_AGE_LIMIT = 10  # WHO's treatment decision algorithms cover ages under this
IS_CHILD = DisplayCondition("age", "<", CHILD_AGE_LIMIT)
WITH_HIV = (DisplayCondition("hiv", "==", True),)
WITH_POSITIVE_SPUTUM = (DisplayCondition("sputum_test_positive", "==", True),)
FOUR_SYMPTOMS = ("cough", "fever", "weight_loss", "night_sweats")
XRAY_SIGNS = (
    _define_xray_sign("xray_cavity", _("Cavity on X-ray")),
    _define_xray_sign("xray_enlarged_nodes", _("Enlarged nodes on X-ray")),
    _define_xray_sign("xray_opacities", _("Opacities on X-ray")),
    _define_xray_sign("xray_miliary", _("Miliary pattern on X-ray")),
    _define_xray_sign("xray_effusion", _("Effusion on X-ray")),
)
SPUTUM_TEST = (
    YesNo(
        "sputum_test_positive",
        _("Positive sputum test"),
        use=FieldUse.GUIDELINE,
        test="sputum",
        hint=_("Molecular test, smear or culture"),
        if_no=_("a negative sputum test"),
        synonyms=("sputum result", "sputum test result", "smear result", "sputum smear"),
    ),
    Choice(
        "sputum_test_type",
        _("Sputum test type"),
        use=FieldUse.GUIDELINE,
        test="sputum",
        hint=_("A negative test of unknown type counts as a smear"),
        options=(
            Option("smear", _("Smear"), synonyms=("microscopy", "smear microscopy", "afb", "zn")),
            Option("xpert", _("Xpert MTB/RIF"), synonyms=("genexpert", "gene xpert")),
            Option("xpert_ultra", _("Xpert Ultra"), synonyms=("ultra", "xpert mtb rif ultra")),
            Option("truenat", _("Truenat")),
            Option("culture", _("Culture"), synonyms=("mgit",)),
        ),
        synonyms=("sputum test method",),
    ),
    YesNo(
        "sputum_trace",
        _("Trace result"),
        use=FieldUse.GUIDELINE,
        test="sputum",
        shown_when=WITH_POSITIVE_SPUTUM,
    ),
    YesNo(
        "rifampicin_resistant",
        _("Rifampicin resistance"),
        use=FieldUse.GUIDELINE,
        test="sputum",
        shown_when=WITH_POSITIVE_SPUTUM,
        synonyms=("rif resistance", "rif resistant", "rifampin resistance", "rr tb"),
    ),
)

SECTIONS = (
    Section(
        _("Patient"),
        (
            YesNo(
                "danger_signs",
                _("Danger signs"),
                use=FieldUse.GUIDELINE,
                hint=_(
                    "Breathing over 30 a minute, fever over 39 °C, pulse over 120, unable to walk "
                    "unaided, major haemoptysis or confusion"
                ),
                conditional_hints=(
                    (
                        IS_CHILD,
                        _(
                            "Unable to drink or feed, vomits everything, convulsions, lethargic or "
                            "unconscious, stridor, chest indrawing, oxygen saturation under 90%, "
                            "neck stiffness, shock, severe dehydration or severe pallor"
                        ),
                    ),
                ),
            ),
            replace(shared.AGE, direction=0, cuts=(25, 35, 45, 55)),
            shared.SEX,
            shared.PREGNANT,
        ),
    ),
    Section(
        _("Symptoms"),
        (
            YesNo(
                "cough",
                _("Cough"),
                use=FieldUse.STARTER,
                synonyms=("coughing",),
            ),
            YesNo("fever", _("Fever"), use=FieldUse.STARTER, synonyms=("pyrexia",)),
            replace(shared.WEIGHT_LOSS, use=FieldUse.STARTER),
            YesNo(
                "night_sweats",
                _("Night sweats"),
                use=FieldUse.STARTER,
                synonyms=("night sweat",),
            ),
            YesNo("chest_pain", _("Chest pain"), use=FieldUse.STARTER),
            YesNo(
                "haemoptysis",
                _("Haemoptysis"),
                synonyms=("hemoptysis", "coughing blood", "blood in sputum", "bloody sputum"),
            ),
            Number(
                "symptom_days",
                _("Symptom duration"),
                use=FieldUse.STARTER,
                units=shared.build_duration_units(15000),
                cuts=(7, 14, 28),
                synonyms=("duration of symptoms", "days of symptoms", "days ill"),
            ),
            Number(
                "cough_weeks",
                _("Cough duration"),
                derives="symptom_days",
                shown_when=(DisplayCondition("cough", "==", True),),
                units=(
                    Unit("weeks", 0, 1040, ucum="wk", synonyms=("week", "wks")),
                    Unit("days", 0, 7280, factor=1 / 7, ucum="d", synonyms=("day",)),
                ),
                cuts=(2, 4, 8),
                synonyms=("weeks of cough", "chronic cough weeks"),
            ),
            Number(
                "fever_days",
                _("Fever duration"),
                derives="symptom_days",
                shown_when=(DisplayCondition("fever", "==", True),),
                units=shared.build_duration_units(3650),
                cuts=(7, 14),
            ),
            _define_child_sign("lethargy", _("Lethargy"), _("Persistently less playful or active")),
            _define_child_sign("swollen_nodes", _("Swollen lymph nodes"), _("Neck, jaw or armpit")),
            _define_child_sign(
                "tachycardia", _("Tachycardia"), _("Fast pulse for the child's age")
            ),
            _define_child_sign(
                "tachypnoea", _("Tachypnoea"), _("Fast breathing for the child's age")
            ),
            _define_child_sign(
                "severe_wasting", _("Severe wasting"), _("Severe acute malnutrition")
            ),
        ),
    ),
    Section(
        _("History"),
        (
            YesNo(
                "hiv",
                _("HIV-positive"),
                confidential=True,
                use=FieldUse.STARTER,
                if_no=_("HIV-negative"),
                synonyms=("hiv status", "hiv result"),
            ),
            Number(
                "cd4",
                _("CD4 count"),
                confidential=True,
                direction=-1,
                shown_when=WITH_HIV,
                units=(Unit("cells/µL", 0, 5000, ucum="/uL", synonyms=("cells/mm3", "cells/ul")),),
                cuts=(100, 200, 350),
                normal_range=(350, math.inf),
                synonyms=("cd4 cells", "cd4 cell count"),
            ),
            YesNo(
                "on_art",
                _("On antiretroviral treatment"),
                confidential=True,
                direction=0,
                shown_when=WITH_HIV,
                synonyms=("art", "art status", "on arv", "on arvs"),
            ),
            replace(shared.DIABETES, use=FieldUse.STARTER),
            YesNo(
                "past_tb",
                _("Previous TB"),
                use=FieldUse.STARTER,
                synonyms=("prior tb", "tb history", "history of tb"),
            ),
            replace(shared.EVER_SMOKED, use=FieldUse.STARTER),
            YesNo(
                "tb_contact",
                _("Contact with TB"),
                hint=_("Household or close contact in the last 12 months"),
                synonyms=("contact", "household contact"),
            ),
            YesNo(
                "known_tb",
                _("Known TB now"),
                use=FieldUse.GUIDELINE,
                hint=_("Already diagnosed, and treatment is not complete"),
            ),
        ),
    ),
    Section(
        _("Measurements"),
        (
            replace(shared.BMI, direction=-1, cuts=(18.5, 21, 25), normal_range=(18.5, math.inf)),
            shared.HEIGHT,
            replace(shared.WEIGHT, direction=-1, cuts=(45, 50, 60)),
        ),
    ),
    Section(
        _("Tests so far"),
        (
            YesNo(
                "xray_abnormal",
                _("Abnormal chest X-ray"),
                test="xray",
                if_no=_("a normal chest X-ray"),
                synonyms=("abnormal xray", "cxr abnormal", "abnormal cxr"),
            ),
            *XRAY_SIGNS,
            Number(
                "crp",
                _("CRP"),
                test="crp",
                units=(
                    Unit("mg/L", 0, 1000, ucum="mg/L"),
                    Unit("mg/dL", 0, 100, factor=10, ucum="mg/dL"),
                ),
                cuts=(5, 10, 50),
                normal_range=(0, 5),
                synonyms=("c reactive protein",),
            ),
            *SPUTUM_TEST,
            YesNo(
                "urine_lam_positive",
                _("Positive urine LAM"),
                confidential=True,
                use=FieldUse.GUIDELINE,
                test="urine_lam",
                shown_when=WITH_HIV,
                if_no=_("a negative urine LAM"),
                synonyms=("lam", "urine lam", "tb lam", "lf lam", "lam result"),
            ),
        ),
        hint=_("Leave a test unknown if it has not been done."),
    ),
    Section(
        _("More questions"),
        (
            _define_graded_choice(
                "cough_grade",
                _("Cough severity"),
                none=mark_in_context("cough severity", "None"),
                little=mark_in_context("cough severity", "Little"),
                persistent=mark_in_context("cough severity", "Persistent"),
            ),
            YesNo("sputum", _("Sputum"), synonyms=("productive cough", "phlegm")),
            _define_graded_choice(
                "fever_grade",
                _("Fever severity"),
                none=mark_in_context("fever severity", "None"),
                low=mark_in_context("fever severity", "Low"),
                high=mark_in_context("fever severity", "High"),
            ),
            YesNo("chills", _("Chills"), synonyms=("rigors",)),
            _define_graded_choice(
                "sweating",
                _("Sweating"),
                none=mark_in_context("sweating", "None"),
                little=mark_in_context("sweating", "Little"),
                extreme=mark_in_context("sweating", "Extreme"),
            ),
            YesNo("appetite_loss", _("Loss of appetite"), synonyms=("anorexia", "poor appetite")),
            shared.WEAKNESS,
            YesNo(
                "breathlessness",
                _("Breathlessness"),
                synonyms=("dyspnoea", "dyspnea", "shortness of breath", "sob"),
            ),
            YesNo("wheeze", _("Wheeze"), direction=0, synonyms=("wheezing",)),
            YesNo("palpitations", _("Palpitations"), synonyms=("palpitation",)),
            YesNo("voice_change", _("Voice change"), synonyms=("hoarseness",)),
            Choice(
                "occupation",
                _("Occupation"),
                options=(
                    Option(
                        "labour",
                        mark_in_context("occupation", "Labour"),
                        synonyms=("labor", "labourer", "laborer"),
                    ),
                    Option("job", _("Salaried job")),
                    Option("farming", _("Farming"), synonyms=("farmer",)),
                    Option(
                        "driving", mark_in_context("occupation", "Driving"), synonyms=("driver",)
                    ),
                    Option("other", mark_in_context("occupation", "Other")),
                ),
            ),
        ),
        folded=True,
    ),
)
