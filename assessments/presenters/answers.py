"""Formats entered answers, and the differences between two sets of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.formatting import format_answer


class ValueChange(NamedTuple):
    label: str
    before: str
    after: str


def format_answers(disease: Disease, answers: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return (label, text) for each of `answers`, in the form's order."""
    fields = (field for field in disease.fields if field.name in answers)
    return [
        (translate_text(field.label), translate_text(format_answer(field, answers[field.name])))
        for field in fields
    ]


def diff_answers(
    disease: Disease, before: Mapping[str, Any], after: Mapping[str, Any]
) -> list[ValueChange]:
    """Return a formatted change for each field whose answer differs in `before` and `after`."""
    return [
        ValueChange(
            *map(
                translate_text, (field.label, format_answer(field, old), format_answer(field, new))
            )
        )
        for field in disease.fields
        if (old := before.get(field.name)) != (new := after.get(field.name))
    ]
