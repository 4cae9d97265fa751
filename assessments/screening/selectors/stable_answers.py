"""Selects the previous answers that a screening may accept together."""

from collections.abc import Mapping

from django.utils import timezone

from assessments.clinic.selectors.previous_answers import PreviousAnswer
from assessments.forms import BOOLEAN_VALUES
from diseases.screening.questions import is_answer_stable
from patients.demographics import DAYS_PER_YEAR


def filter_stable_answers(answers: Mapping[str, PreviousAnswer]) -> dict[str, PreviousAnswer]:
    """Return those of `answers`, by field name, that are still expected to be true."""
    today = timezone.localdate()
    stable_answers = {}
    for name, previous in answers.items():
        elapsed_days = (today - previous.date).days if previous.date else None
        answer = BOOLEAN_VALUES.get(previous.value, previous.value)
        age_then = _estimate_age(answers.get("age"), previous)
        if previous.from_birth_date or is_answer_stable(name, answer, elapsed_days, age_then):
            stable_answers[name] = previous
    return stable_answers


def _estimate_age(age: PreviousAnswer | None, answer: PreviousAnswer) -> float | None:
    """Return the patient's age on the date of `answer`, from their latest `age`."""
    age_date = age and (timezone.localdate() if age.from_birth_date else age.date)
    if not (age and age_date and answer.date):
        return None
    return float(age.value) - (age_date - answer.date).days / DAYS_PER_YEAR
