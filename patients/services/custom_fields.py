"""Creating, relabelling and retiring custom fields."""

import unicodedata
from collections.abc import Iterable
from typing import cast

from django.db import transaction
from django.http import Http404

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.db.locks import acquire_advisory_lock
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diseases import get_disease
from diseases.custom_fields import CustomFieldSpec
from diseases.definition import Disease
from diseases.fields import Direction
from patients.custom_field_loading import refresh_custom_fields
from patients.custom_field_validators import find_label_errors, find_spec_errors
from patients.models import CustomField

MAX_CUSTOM_FIELD_COUNT = 100  # per disease, including retired fields
CUSTOM_FIELDS_LOCK = "custom fields"


@transaction.atomic
def create_custom_field(
    *,
    user: User,
    disease: Disease,
    name: str,
    label: str,
    kind: str,
    unit: str | None = "",
    minimum: float | None = None,
    maximum: float | None = None,
    choices: Iterable[str] | None = (),
    direction: int | None = 0,
) -> CustomField:
    """Add a field to `disease`. The next `get_disease` call returns a definition that has it."""
    disease = _lock_definition(disease)
    spec = CustomFieldSpec(
        name=name,
        label=_normalize_text(label),
        kind=kind,
        unit=_normalize_text(unit or ""),
        minimum=minimum,
        maximum=maximum,
        choices=tuple(map(_normalize_text, choices or ())),
        direction=cast(Direction, direction or 0),
    )
    if sum(field.is_custom for field in disease.fields) >= MAX_CUSTOM_FIELD_COUNT:
        detail = f"A disease can have up to {MAX_CUSTOM_FIELD_COUNT} custom fields."
        raise ServiceError.for_field("name", "too_many", detail)
    _raise_errors(find_spec_errors(disease, spec))
    field = CustomField.objects.create(disease=disease.key, **vars(spec))
    record_audit_entry(user, "field.created", subject=field.id)
    refresh_custom_fields()
    return field


@transaction.atomic
def update_custom_field(
    *,
    user: User,
    disease: Disease,
    name: str,
    label: str | None = None,
    is_retired: bool | None = None,
) -> CustomField:
    """Relabel, retire or reinstate the field `name`. An argument of None changes nothing."""
    disease = _lock_definition(disease)
    if name not in disease.fields or not disease.fields[name].is_custom:
        raise Http404(f"The {disease.key} form has no custom field of that name.")
    field = CustomField.objects.get(disease=disease.key, name=name)
    if label is not None and (label := _normalize_text(label)) != field.label:
        _raise_errors(find_label_errors(disease, name, label))
        field.label = label
        record_audit_entry(user, "field.relabelled", subject=field.id)
    if is_retired is not None and is_retired != field.is_retired:
        field.is_retired = is_retired
        action = "field.retired" if is_retired else "field.reinstated"
        record_audit_entry(user, action, subject=field.id)
    field.save(update_fields=["label", "is_retired"])
    refresh_custom_fields()
    return field


def _lock_definition(disease: Disease) -> Disease:
    """Exclude other writers until the transaction ends, and return the current `disease`."""
    acquire_advisory_lock(CUSTOM_FIELDS_LOCK)
    refresh_custom_fields()
    return get_disease(disease.key)


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _raise_errors(errors: Iterable[ErrorDetail]) -> None:
    if details := list(dict.fromkeys(errors)):
        raise ServiceError(details[0].detail, details)
