"""Rules by which an answer for one disease determines an answer for another."""

from dataclasses import dataclass

import numpy as np

from diseases.answers import Answers, Mask, Predicate
from diseases.consistency import derive_answer
from diseases.definition import Contradiction
from diseases.diabetes.findings import count_diabetic_tests, has_glucose_from_200
from diseases.messages import mark_text as _

# Each key asks the same question as its value. A form shows only the value.
FIELD_ALIASES = {"diabetes": "known_diabetes"}
# "Over 120 mg/dL (6.7 mmol/L)" as inclusive thresholds, one per unit.
HIGH_FASTING_GLUCOSE = np.nextafter([120, 6.7], np.inf)
DERIVED_NOTE_CODE = "derived_answer"
RED_FLAG_NOTE_CODE = "screening_red_flag"
RED_FLAG_NOTE_TEXT = _("The same screening found an emergency, which comes before this result.")


@dataclass(frozen=True)
class Implication:
    """Sets `field` to `answer`, in the API's form, where `when` holds and `field` is unknown.

    With `overrides`, it also replaces an entered answer. `text` explains it in the result.
    """

    id: str
    field: str
    answer: bool | str
    when: Predicate
    text: str
    overrides: bool = False


def _has_described_chest_pain(answers: Answers) -> Mask:
    is_described = answers.is_known("chest_pain_type")
    return is_described & ~answers.has_choice("chest_pain_type", "asymptomatic")


def _has_high_fasting_glucose(answers: Answers) -> Mask:
    return answers.reaches_threshold("fasting_glucose", HIGH_FASTING_GLUCOSE)


def _has_lower_fasting_glucose(answers: Answers) -> Mask:
    return answers.is_known("fasting_glucose") & ~_has_high_fasting_glucose(answers)


def _is_without_chest_symptom(answers: Answers) -> Mask:
    """Require `dyspnoea` to be known, because `asymptomatic` alone implies its absence."""
    has_no_pain = answers.is_no("chest_pain") & ~answers.is_yes("acute_chest_pain")
    return has_no_pain & answers.is_known("dyspnoea")


# Applied in order: a later rule reads the answers that an earlier one set.
IMPLICATIONS = (
    Implication(
        "diabetic_test",
        "diabetes",
        True,
        lambda answers: (count_diabetic_tests(answers) > 0) | has_glucose_from_200(answers),
        _("Diabetes is counted, because a glucose or HbA1c result is in the diabetic range."),
        overrides=True,
    ),
    Implication(
        "high_fasting_glucose",
        "fasting_sugar_high",
        True,
        _has_high_fasting_glucose,
        _("High fasting glucose is counted, from the fasting glucose entered."),
    ),
    Implication(
        "lower_fasting_glucose",
        "fasting_sugar_high",
        False,
        _has_lower_fasting_glucose,
        _("High fasting glucose is taken as no, from the fasting glucose entered."),
    ),
    Implication(
        "coronary_disease",
        "cardiovascular_disease",
        True,
        lambda answers: answers.is_yes("known_cad"),
        _("Cardiovascular disease is counted, because coronary disease is known."),
    ),
    Implication(
        "no_cardiovascular_disease",
        "known_cad",
        False,
        lambda answers: answers.is_no("cardiovascular_disease"),
        _("Known coronary disease is taken as no, because there is no cardiovascular disease."),
    ),
    Implication(
        "dyspnoea",
        "breathlessness",
        True,
        lambda answers: answers.is_yes("dyspnoea"),
        _("Breathlessness is counted, because there is dyspnoea on exertion."),
    ),
    Implication(
        "no_breathlessness",
        "dyspnoea",
        False,
        lambda answers: answers.is_no("breathlessness"),
        _("Dyspnoea on exertion is taken as no, because there is no breathlessness."),
    ),
    Implication(
        "described_chest_pain",
        "chest_pain",
        True,
        _has_described_chest_pain,
        _("Chest pain is counted, because its type was entered."),
    ),
    Implication(
        "asymptomatic",
        "chest_pain",
        False,
        lambda answers: (
            answers.has_choice("chest_pain_type", "asymptomatic")
            & ~answers.is_yes("acute_chest_pain")
        ),
        _("Chest pain is taken as no, because its type is asymptomatic."),
    ),
    Implication(
        "no_chest_pain",
        "chest_pain_type",
        "asymptomatic",
        _is_without_chest_symptom,
        _("The type of chest pain is taken as asymptomatic, because there is no chest pain."),
    ),
)

# A red flag that reads a field must also find it under its alias.
ALIAS_DERIVATIONS = tuple(
    derive_answer(name, 1, lambda answers, alias=alias: answers.is_yes(alias))  # type: ignore[misc]
    for alias, name in FIELD_ALIASES.items()
)

CONTRADICTIONS = (
    Contradiction(
        "known_diabetes",
        lambda answers: answers["known_diabetes"] + answers["diabetes"] == 1,
        _("Diabetes and known diabetes are the same question. Correct one of the two."),
    ),
    Contradiction(
        "fasting_sugar_high",
        lambda answers: (
            (answers.is_no("fasting_sugar_high") & _has_high_fasting_glucose(answers))
            | (answers.is_yes("fasting_sugar_high") & _has_lower_fasting_glucose(answers))
        ),
        _("This does not fit the fasting glucose entered. Correct one of the two."),
    ),
    Contradiction(
        "known_cad",
        lambda answers: answers.is_yes("known_cad") & answers.is_no("cardiovascular_disease"),
        _("This implies cardiovascular disease, which is answered no. Correct one of the two."),
    ),
    Contradiction(
        "dyspnoea",
        lambda answers: answers.is_yes("dyspnoea") & answers.is_no("breathlessness"),
        _("This implies breathlessness, which is answered no. Correct one of the two."),
    ),
    Contradiction(
        "chest_pain_type",
        lambda answers: (
            (answers.is_no("chest_pain") & _has_described_chest_pain(answers))
            | (answers.is_yes("chest_pain") & answers.has_choice("chest_pain_type", "asymptomatic"))
        ),
        _("This does not fit the answer on chest pain. Correct one of the two."),
    ),
)
