"""A field's definition under the keys that the API, forms and commands share."""

from collections.abc import Mapping
from typing import Any

from diagnosis_site.accounts.models import User
from diseases.definition import Disease
from patients.models import CustomField
from patients.services.custom_fields import create_custom_field

DEFINITION_KEYS = ("name", "label", "kind", "unit", "min", "max", "choices", "direction")
PARAMETER_NAMES = {"min": "minimum", "max": "maximum"}


def create_field_from_definition(
    user: User, disease: Disease, definition: Mapping[str, Any]
) -> CustomField:
    """Call `create_custom_field` with those `DEFINITION_KEYS` that `definition` has."""
    arguments = {
        PARAMETER_NAMES.get(key, key): definition[key]
        for key in DEFINITION_KEYS
        if key in definition
    }
    return create_custom_field(user=user, disease=disease, **arguments)


def describe_values(
    kind: str, unit: str, minimum: float | None, maximum: float | None, choices: list[str]
) -> str:
    """Return the answers that a field accepts, such as "Number from 0 up to 500, in ng/mL"."""
    if kind == "choice":
        return f"One of: {'; '.join(choices)}"
    if kind == "yes_no":
        return "Yes or no"
    bounds = {"from": minimum, "up to": maximum}
    phrases = (f" {word} {bound:.10g}" for word, bound in bounds.items() if bound is not None)
    return f"Number{''.join(phrases)}" + (f", in {unit}" if unit else "")


def describe_field(field: CustomField) -> str:
    return describe_values(field.kind, field.unit, field.minimum, field.maximum, field.choices)
