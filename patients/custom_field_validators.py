"""Validation of a custom field's definition."""

import re
from collections.abc import Iterator

from django import forms

from diagnosis_site.exceptions import ErrorDetail
from diseases import list_built_in_diseases
from diseases.custom_fields import MAX_MAGNITUDE, CustomFieldSpec
from diseases.definition import Disease
from patients.models.custom_fields import (
    MAX_LABEL_LENGTH,
    MAX_NAME_LENGTH,
    MAX_UNIT_LENGTH,
    FieldDirection,
    FieldKind,
)
from patients.parsing.cells import VALUE_SEPARATOR, is_missing
from patients.parsing.codebooks import make_value_key
from patients.parsing.headings import (
    BARE_IDS,
    DETAILS,
    IGNORE,
    UNIT_SUFFIX,
    get_target_label,
    get_vocabulary,
    is_metadata,
)
from patients.parsing.mapping import ERROR

MAX_CHOICE_COUNT = 20
MAX_CHOICE_LENGTH = 60
NAME_PATTERN = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
RESERVED_NAMES = frozenset(
    {
        # Built-in fields of every disease, because record codes and aliases are keyed by name.
        *(name for disease in list_built_in_diseases() for name in disease.fields.names),
        # Columns of files, and mapping options.
        *(*DETAILS, *BARE_IDS, IGNORE, "none", "row", "probability", "band"),
        # Other inputs of the pages that post answers.
        *("confirm_outcome", "confirm_patient", "confirmed", "csrfmiddlewaretoken", "disease"),
        *("form_token", "look_up", "next", "nonce", "preview", "revises", "text"),
        *("accept_previous", "amends", "confirm_history", "doctor", "phone"),
        # A template resolves `form.x` and `answers.x` as a key before an attribute.
        *dir(forms.Form),
        *dir(dict),
        *("auto_id", "data", "fields", "files", "initial", "is_bound", "label_suffix", "renderer"),
        *("empty_permitted", "error_class"),
        *("is_patient_confirmed", "layout", "model_inputs", "previous_answers", "red_flags"),
        *("history_confirmation", "is_history_confirmed", "needs_history_confirmation"),
        "recorded_diagnoses",
        # In the DOM, an input shadows the property of its form that has the same name.
        *("action", "children", "closest", "dataset", "elements", "enctype", "length", "matches"),
        *("method", "name", "reset", "submit", "target"),
    }
)


def find_spec_errors(disease: Disease, spec: CustomFieldSpec) -> Iterator[ErrorDetail]:
    """Yield every reason why `spec` cannot be added to `disease`."""
    yield from find_name_errors(disease, spec.name)
    yield from find_label_errors(disease, spec.name, spec.label)
    if spec.direction not in FieldDirection.values:
        yield ErrorDetail("direction", "invalid_choice", "The direction is -1, 0 or 1.")
    if spec.kind not in FieldKind.values:
        detail = f"Choose one of: {', '.join(FieldKind.values)}."
        yield ErrorDetail("kind", "invalid_choice", detail)
        return
    if spec.kind == FieldKind.NUMBER:
        yield from _find_number_errors(spec)
    else:
        for key, value in {
            "unit": spec.unit or None,
            "min": spec.minimum,
            "max": spec.maximum,
        }.items():
            if value is not None:
                yield ErrorDetail(key, "not_applicable", "Only a number has a unit and a range.")
    if spec.kind == FieldKind.CHOICE:
        yield from _find_choice_errors(spec.choices)
    elif spec.choices:
        yield ErrorDetail("choices", "not_applicable", "Only a choice field has choices.")


def find_name_errors(disease: Disease, name: str) -> Iterator[ErrorDetail]:
    if len(name) > MAX_NAME_LENGTH or not NAME_PATTERN.fullmatch(name):
        detail = (
            f"A name has up to {MAX_NAME_LENGTH} lower-case letters, digits and single "
            "underscores, and starts with a letter, like ferritin or household_size."
        )
        yield ErrorDetail("name", "invalid", detail)
    elif name in disease.fields:
        yield ErrorDetail("name", "duplicate", f"The {disease.key} form already has {name}.")
    elif name in RESERVED_NAMES or name.endswith(UNIT_SUFFIX) or is_metadata(name):
        yield ErrorDetail("name", "reserved", f"Pretest uses the name {name}. Choose another.")
    else:
        yield from _find_heading_errors(disease, name, "name", name)


def find_label_errors(disease: Disease, name: str, label: str) -> Iterator[ErrorDetail]:
    """Yield the errors of `label` as the label of the field `name`."""
    if not _is_valid_text(label, MAX_LABEL_LENGTH) or not any(map(str.isalnum, label)):
        detail = f"A label is one line of up to {MAX_LABEL_LENGTH} characters, with a word in it."
        yield ErrorDetail("label", "invalid", detail)
    else:
        yield from _find_heading_errors(disease, name, "label", label)


def _find_heading_errors(disease: Disease, name: str, key: str, text: str) -> Iterator[ErrorDetail]:
    """Reject `text` if imports match that heading to a target other than `name`."""
    match = get_vocabulary(disease).match(text)
    if match and match.target != name:
        meaning = get_target_label(disease, match.target)
        detail = f"In a file, “{text}” already means “{meaning}”. Choose another {key}."
        yield ErrorDetail(key, "reserved", detail)


def _find_number_errors(spec: CustomFieldSpec) -> Iterator[ErrorDetail]:
    if spec.unit and not _is_valid_text(spec.unit, MAX_UNIT_LENGTH):
        detail = f"A unit is one line of up to {MAX_UNIT_LENGTH} characters."
        yield ErrorDetail("unit", "invalid", detail)
    low = -MAX_MAGNITUDE if spec.minimum is None else spec.minimum
    high = MAX_MAGNITUDE if spec.maximum is None else spec.maximum
    for key, bound in {"min": low, "max": high}.items():
        if not -MAX_MAGNITUDE <= bound <= MAX_MAGNITUDE:  # also rejects NaN
            detail = f"A limit is from {-MAX_MAGNITUDE:,.0f} to {MAX_MAGNITUDE:,.0f}."
            yield ErrorDetail(key, "out_of_range", detail)
    if low >= high:
        yield ErrorDetail("max", "out_of_range", "The maximum must be above the minimum.")


def _find_choice_errors(choices: tuple[str, ...]) -> Iterator[ErrorDetail]:
    if not 2 <= len(choices) <= MAX_CHOICE_COUNT:
        yield ErrorDetail("choices", "invalid", f"Give from 2 to {MAX_CHOICE_COUNT} choices.")
        return
    choices_by_key: dict[str, str] = {}
    for choice in choices:
        key = make_value_key(choice)
        if not _is_valid_text(choice, MAX_CHOICE_LENGTH) or not key or VALUE_SEPARATOR in choice:
            detail = f"A choice is a word or phrase of up to {MAX_CHOICE_LENGTH} characters."
            yield ErrorDetail("choices", "invalid", detail)
        elif is_missing(choice) or key == ERROR:
            detail = f"“{choice}” means that there is no answer, which every field allows."
            yield ErrorDetail("choices", "reserved", detail)
        elif key in choices_by_key:
            detail = f"In a file, “{choices_by_key[key]}” and “{choice}” would read the same."
            yield ErrorDetail("choices", "duplicate", detail)
        choices_by_key[key] = choice


def _is_valid_text(text: str, max_length: int) -> bool:
    return 0 < len(text) <= max_length and text.isprintable()
