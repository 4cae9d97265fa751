"""Extract values from a QuestionnaireResponse. A link id is a field's name."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext

from assessments.api.red_flags import coerce_answer
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.patient import find_record_numbers
from assessments.integrations.extraction.quantities import convert_to_field_unit, get_stated_unit
from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue, ValueOrigin
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from diseases.formatting import (
    join_phrases,
)
from diseases.messages import mark_text as _

RECORD_NUMBER = "patient"
MAX_GUESSED_VALUE = 1e6


def extract_response(extracted: ExtractedAnswers, disease: Disease, response: Element) -> None:
    """Add the answers in `response` to `extracted.candidates`, and its errors to `errors`."""
    if (status := response.get_string("status")) in ("entered-in-error", "stopped"):
        raise response.build_error(
            "status",
            "invalid",
            gettext("A response that is {status} is not assessed.").format(status=status),
        )
    authored_at, seen_names = response.get_datetime("authored"), set()
    numbers = find_record_numbers([response.get_child("subject").get_child("identifier")])
    for item, answer in _iter_answers(response):
        name = item.get_string("linkId")
        try:
            if name == RECORD_NUMBER:
                numbers.add(_require_value_type(answer, "valueString").get_string("valueString"))
            elif name not in disease.fields:
                raise item.build_error(
                    "linkId", "unknown_field", gettext("The form has no such question.")
                )
            else:
                field = disease.fields[name]
                value = _parse_answer(field, answer)
                extracted.candidates.append(
                    ExtractedValue(field, value, response.source, ValueOrigin.RESPONSE, authored_at)
                )
            if name in seen_names:
                raise ServiceError.for_field(
                    name, "duplicate", gettext("This question is answered twice.")
                )
            seen_names.add(name)
        except ServiceError as error:
            extracted.errors += error.errors
            if name in disease.fields and (guess := _guess_answer(disease.fields[name], answer)):
                field = disease.fields[name]
                value = ExtractedValue(field, guess, response.source, ValueOrigin.RESPONSE)
                extracted.candidates.append(value)
    _set_record_number(extracted, numbers)
    extracted.subject = extracted.subject or response.get_child("subject").get_string("reference")
    form = response.get_string("questionnaire").partition("|")[0]
    if form and form.rpartition("/")[2] != disease.key:
        detail = gettext("This answers another form than {form}.").format(
            form=f"Questionnaire/{disease.key}"
        )
        raise response.build_error("questionnaire", "invalid", detail)


def _guess_answer(field: Field, answer: Element) -> Any:
    """Return the probable value of the invalid `answer`. It is used only for red flags."""
    raw = next((value for key, value in answer.data.items() if key.startswith("value")), None)
    if isinstance(raw, dict):
        unit = raw.get("code") or raw.get("unit")
        raw = raw.get("value", raw.get("code"))
        if isinstance(field, Number) and isinstance(raw, int | float) and unit:
            converted = convert_to_field_unit(field, raw, str(unit))
            return converted and {"value": converted[0], "unit": converted[1].name}
    guess = coerce_answer(field, raw)
    if isinstance(field, Number):
        return guess if type(guess) in (int, float) and abs(guess) < MAX_GUESSED_VALUE else None
    return guess is True and not isinstance(field, Choice)


def _iter_answers(parent: Element) -> Iterator[tuple[Element, Element]]:
    """Yield each `(item, answer)` under `parent`, at any depth."""
    for item in parent.list_children("item"):
        for answer in item.list_children("answer"):
            if any(key.startswith("value") for key in answer.data):
                yield item, answer
            yield from _iter_answers(answer)
        yield from _iter_answers(item)


def _require_value_type(answer: Element, *allowed_keys: str) -> Element:
    """Return `answer` if it has exactly one value, under one of `allowed_keys`."""
    value_keys = [key for key in answer.data if key.startswith("value")]
    if len(value_keys) != 1 or value_keys[0] not in allowed_keys:
        raise answer.build_error(
            "",
            "invalid_type",
            translate_text(_("Give one {keys}.", keys=join_phrases(allowed_keys, "or"))),
        )
    return answer


def _parse_answer(field: Field, answer: Element) -> Any:
    if isinstance(field, Choice):
        coding = _require_value_type(answer, "valueCoding", "valueString").get_child("valueCoding")
        option_value = coding.get_string("code") or answer.get_string("valueString")
        if option_value not in field.words:
            raise ServiceError.for_field(
                field.name,
                "invalid_choice",
                gettext("Choose one of: {choices}.").format(choices=", ".join(field.words)),
            )
        return option_value
    if not isinstance(field, Number):
        return _require_value_type(answer, "valueBoolean").get_boolean("valueBoolean")
    # A question with several units is a quantity, so a bare number has no stated unit.
    unitless_keys = ("valueDecimal", "valueInteger") if len(field.units) == 1 else ()
    if not (
        quantity := _require_value_type(answer, "valueQuantity", *unitless_keys).get_child(
            "valueQuantity"
        )
    ):
        return answer.get_number("valueDecimal" if "valueDecimal" in answer else "valueInteger")
    if "comparator" in quantity:
        raise quantity.build_error(
            "comparator", "invalid", gettext("Give an exact value, or no answer.")
        )
    if (value := quantity.get_number("value")) is None:
        return None
    if not (converted := convert_to_field_unit(field, value, get_stated_unit(quantity))):
        expected = join_phrases([unit.ucum or unit.name for unit in field.units], "or") or _(
            "no unit"
        )
        detail = translate_text(
            _(
                "{label} has an unknown unit at {path}. Use {units}.",
                label=field.label,
                path=quantity.path,
                units=expected,
            )
        )
        raise ServiceError.for_field(field.name, "unknown_unit", detail)
    return {"value": converted[0], "unit": converted[1].name}


def _set_record_number(extracted: ExtractedAnswers, numbers: set[str]) -> None:
    """Set the record number from `numbers`, or add an error if they disagree."""
    numbers = {number.strip() for number in (*numbers, extracted.record_number)} - {""}
    if len(numbers) > 1:
        extracted.errors.append(
            ErrorDetail("patient", "other_patient", gettext("Two record numbers are given."))
        )
    elif numbers:
        extracted.record_number = numbers.pop()
