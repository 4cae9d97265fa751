"""The order of the screening's questions, when each applies, and which answers stay true.

A field that is not named here is still asked: see `questionnaire.py`.
"""

from typing import NamedTuple

from diseases.fields import DisplayCondition
from diseases.messages import mark_text as _
from diseases.tb.fields import FOUR_SYMPTOMS


class QuestionGroup(NamedTuple):
    """Field names under `title`. One action can answer no to the yes/no fields in `checklist`."""

    title: str
    checklist: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()


CHILD_SIGNS = ("lethargy", "swollen_nodes", "tachycardia", "tachypnoea", "severe_wasting")
COMPLAINT_FIELDS = (
    *FOUR_SYMPTOMS,
    *("haemoptysis", "chest_pain", "breathlessness", "polyuria", "polydipsia"),
    *CHILD_SIGNS,
)
# HIV status and pregnancy are in no checklist, because "none" is no substitute for asking.
QUESTION_GROUPS = (
    QuestionGroup(_("Patient"), questions=("age", "sex", "pregnant")),
    QuestionGroup(_("Emergency signs"), ("danger_signs", "acute_chest_pain", "vomiting_or_drowsy")),
    QuestionGroup(
        _("Symptoms"),
        COMPLAINT_FIELDS,
        ("symptom_days", "chest_pain_type", "dyspnoea"),
    ),
    QuestionGroup(
        _("History"),
        (
            *("known_diabetes", "hypertension", "ever_smoked", "dyslipidaemia"),
            *("past_tb", "known_tb", "tb_contact", "cardiovascular_disease"),
            *("prediabetes_history", "gestational_diabetes", "polycystic_ovary_syndrome"),
            *("family_history", "family_history_cad"),
        ),
        ("diabetes", "known_cad", "hiv", "cd4", "on_art", "physically_active", "ancestry"),
    ),
    QuestionGroup(
        _("Measurements"),
        questions=("systolic_bp", "diastolic_bp", "height", "weight", "bmi", "waist"),
    ),
)
CHECKLIST_FIELDS = frozenset(name for group in QUESTION_GROUPS for name in group.checklist)
TESTS_TITLE = _("Tests so far")
OPTIONAL_TITLE = _("More questions")
# Collapsed, because another question covers each.
OPTIONAL_FIELDS = ("cough_weeks", "fever_days", "fasting_sugar_high")
# Laboratory results that belong to no diagnostic test.
LABORATORY_FIELDS = ("cholesterol",)
# These labels would be ambiguous beside another disease's.
LABELS = {"chest_pain_type": _("Type of chest pain")}

TB_TRIGGERS = (*FOUR_SYMPTOMS, "haemoptysis", *CHILD_SIGNS)
HEART_TRIGGERS = ("chest_pain", "breathlessness", "acute_chest_pain")
# A key's question applies when any of its fields is yes. These replace `shown_when`.
TRIGGERS = {
    "symptom_days": TB_TRIGGERS,
    "past_tb": TB_TRIGGERS,
    "chest_pain_type": ("chest_pain", "acute_chest_pain"),
    "dyspnoea": ("breathlessness",),
    "dyslipidaemia": HEART_TRIGGERS,
    "family_history_cad": HEART_TRIGGERS,
    "known_cad": ("cardiovascular_disease",),
}
# Added to each field's own `shown_when`.
EXTRA_CONDITIONS = dict.fromkeys(
    (
        *("prediabetes_history", "gestational_diabetes", "polycystic_ovary_syndrome"),
        *("family_history", "physically_active", "ancestry", "waist"),
    ),
    (DisplayCondition("known_diabetes", "!=", True),),
)

PERMANENT_FIELDS = ("sex", "ancestry")
# Yes stays true. No is never carried over, because any later test or visit can change it.
DIAGNOSIS_FIELDS = (
    *("known_diabetes", "hypertension", "dyslipidaemia", "cardiovascular_disease", "known_cad"),
    *("prediabetes_history", "gestational_diabetes", "past_tb", "hiv"),
)
# These diagnoses raise bands and red flags, so leaving a recorded one unanswered is questioned too.
CRITICAL_DIAGNOSIS_FIELDS = ("known_diabetes", "known_cad", "hiv")
# Yes stays true, and no is carried over for `MAX_NEGATIVE_DAYS`.
BACKGROUND_FIELDS = (
    *("ever_smoked", "family_history", "family_history_cad", "polycystic_ovary_syndrome"),
)
MAX_NEGATIVE_DAYS = 365
MAX_ADULT_AGE_DAYS = 180
MAX_ADULT_HEIGHT_DAYS = 5 * 365
ADULT_AGE = 20


def is_answer_stable(
    name: str, answer: object, elapsed_days: int | None, age_then: float | None
) -> bool:
    """Return whether `answer` to field `name`, given `elapsed_days` ago, can be carried over.

    `age_then` is the patient's age at that time. None means unknown, for both numbers.
    """
    if name in PERMANENT_FIELDS:
        return True
    if answer is True:
        return name in (*DIAGNOSIS_FIELDS, *BACKGROUND_FIELDS)
    if elapsed_days is None:
        return False
    if name in BACKGROUND_FIELDS:
        return elapsed_days <= MAX_NEGATIVE_DAYS
    max_days = {"age": MAX_ADULT_AGE_DAYS, "height": MAX_ADULT_HEIGHT_DAYS}.get(name, -1)
    return elapsed_days <= max_days and age_then is not None and age_then >= ADULT_AGE
