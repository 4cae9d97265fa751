"""Derivations and contradictions between fields that several diseases share."""

from collections.abc import Callable

import numpy as np

from diseases.answers import Answers, Floats, Mask, Predicate
from diseases.definition import Contradiction
from diseases.messages import mark_text as _
from diseases.shared_fields import BMI, MIN_PREGNANCY_AGE

MAX_BMI_DISCREPANCY = 0.1
MAX_PREGNANCY_AGE = 56
MAJORITY_AGE = 18


def _compute_bmi(answers: Answers) -> Floats:
    return (answers["weight"] / (answers["height"] / 100) ** 2).round(9)


def derive_bmi(answers: Answers) -> None:
    np.copyto(answers["bmi"], _compute_bmi(answers), where=~answers.is_known("bmi"))


def derive_answer(name: str, value: float, when: Predicate) -> Callable[[Answers], None]:
    """Return a derivation that sets the field `name` to `value` where it is unknown and `when`."""

    def apply_derivation(answers: Answers) -> None:
        answers[name][when(answers) & ~answers.is_known(name)] = value

    return apply_derivation


def is_male(answers: Answers) -> Mask:
    return answers.has_choice("sex", "male")


def is_minor(answers: Answers) -> Mask:
    return answers["age"] < MAJORITY_AGE


derive_not_pregnant = derive_answer(
    "pregnant",
    0,
    lambda answers: (
        is_male(answers)
        | (answers["age"] < MIN_PREGNANCY_AGE)
        | (answers["age"] >= MAX_PREGNANCY_AGE)
    ),
)


def require_female(name: str) -> Contradiction:
    return Contradiction(
        name,
        lambda answers: answers.is_yes(name) & is_male(answers),
        _("This does not fit sex given as male. Correct one of the two."),
    )


PREGNANCY_AGE_CONTRADICTION = Contradiction(
    "pregnant",
    lambda answers: answers.is_yes("pregnant") & (answers["age"] < MIN_PREGNANCY_AGE),
    _("This does not fit the age. Correct one of the two."),
)
PRESSURE_CONTRADICTION = Contradiction(
    "diastolic_bp",
    lambda answers: answers["diastolic_bp"] >= answers["systolic_bp"],
    _("Diastolic pressure must be lower than systolic. Check whether they are swapped."),
)
BMI_CONTRADICTIONS = (
    Contradiction(
        "height",
        lambda answers: (answers["bmi"] < BMI.unit.low) | (answers["bmi"] > BMI.unit.high),
        _("This height and weight give an implausible BMI. Check both, and their units."),
    ),
    Contradiction(
        "bmi",
        lambda answers: abs(answers["bmi"] / _compute_bmi(answers) - 1) > MAX_BMI_DISCREPANCY,
        _("This BMI is over 10% away from the height and weight given. Correct or clear it."),
    ),
)
