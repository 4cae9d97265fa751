"""The field definitions in a package, and their reconciliation with the importing site's."""

from typing import Any

from diagnosis_site.accounts.models import User
from diagnosis_site.exceptions import ServiceError
from diseases import get_disease
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from models_registry.learning.disclosure import round_range_outward
from models_registry.sharing.exceptions import InvalidPackageError
from patients.models import CustomField
from patients.services.custom_fields import create_custom_field


def serialize_field(disease: Disease, name: str) -> dict[str, Any]:
    """Return the field `name` as JSON. Limits are rounded, because they may be observed values."""
    field, custom = disease.fields[name], None
    if field.is_custom:
        spec = CustomField.objects.get(disease=disease.key, name=name).to_spec()
        low, high = spec.minimum, spec.maximum
        if low is not None and high is not None:
            low, high = round_range_outward(low, high)
        custom = {"label": spec.label, "minimum": low, "maximum": high, "direction": spec.direction}
    return {"name": name, **_describe_encoding(field), "custom": custom}


def reconcile_fields(user: User, disease: Disease, fields: list[dict[str, Any]]) -> Disease:
    """Create the missing custom `fields`, check all of them, and return the new definition."""
    if len({field["name"] for field in fields}) < len(fields):
        raise InvalidPackageError("fields", "malformed", "A field is listed twice.")
    for field in fields:
        if field["name"] not in disease.fields and field["custom"]:
            _create_field(user, disease, field)
    disease = get_disease(disease.key)
    for field in fields:
        _check_field(disease, field)
    return disease


def _describe_encoding(field: Field) -> dict[str, Any]:
    """Return the properties that determine what a number in the model's input means."""
    if isinstance(field, Number):
        return {"kind": "number", "unit": field.unit.name, "choices": []}
    if isinstance(field, Choice):
        return {"kind": "choice", "unit": "", "choices": list(field.words)}
    return {"kind": "yes_no", "unit": "", "choices": []}


def _create_field(user: User, disease: Disease, field: dict[str, Any]) -> None:
    definition = {key: value for key, value in field.items() if key != "custom"}
    try:
        create_custom_field(user=user, disease=disease, **definition, **field["custom"])
    except ServiceError as error:
        path = f"fields.{field['name']}"
        raise InvalidPackageError(path, "field_conflict", error.detail) from error


def _check_field(disease: Disease, field: dict[str, Any]) -> None:
    name, path = field["name"], f"fields.{field['name']}"
    if name not in disease.all_predictors:
        cause = f"This site has no such predictor of {disease.key}."
        raise InvalidPackageError(path, "unknown_field", cause)
    local = disease.fields[name]
    if local.is_retired:
        cause = "This site has retired the field. Reinstate it first."
        raise InvalidPackageError(path, "field_conflict", cause)
    for key, value in _describe_encoding(local).items():
        if field[key] != value:
            cause = f"`{key}` is {field[key]!r} in the package, and {value!r} at this site."
            raise InvalidPackageError(path, "field_conflict", cause)
