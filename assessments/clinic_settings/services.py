"""Creating clinics, changing their settings, and confirming their set-up steps."""

from typing import Any

from django.db import transaction

from assessments.clinic_settings.setup import SETUP_STEPS
from assessments.clinic_settings.validators import validate_clinic
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_whole_site
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ConflictError, ServiceError
from patients.services.numbering import separate_numbering, share_numbering

MAX_CLINIC_COUNT = 200
NUMBERING_KEY = "shares_numbering_with"


@transaction.atomic
def create_clinic(*, user: User, key: str, name: str, **settings: Any) -> Clinic:
    """Create a clinic, which starts with each disease's default policy.

    `settings` are as for `update_clinic`.
    """
    other_clinics = _lock_clinics()
    if len(other_clinics) >= MAX_CLINIC_COUNT:
        raise ConflictError(f"A site can have at most {MAX_CLINIC_COUNT} clinics.")
    clinic = _save_clinic(user, Clinic(key=key), other_clinics, {"name": name, **settings})
    _audit_clinic(user, "clinic.created", clinic)
    return clinic


@transaction.atomic
def update_clinic(*, user: User, clinic: Clinic, **changes: Any) -> Clinic:
    """Apply `changes` to `clinic`, and return its new state. Its key cannot change.

    They may hold `name`, `time_zone`, `language`, `default_units`, and `shares_numbering_with`,
    which is another clinic's key, or None for separate numbering.
    """
    other_clinics = _lock_clinics()
    clinic = other_clinics.pop(other_clinics.index(clinic))
    clinic = _save_clinic(user, clinic, other_clinics, changes)
    _audit_clinic(user, "clinic.changed", clinic)
    return clinic


@transaction.atomic
def confirm_setup_step(*, user: User, clinic: Clinic, step: str) -> None:
    """Record that the default of the set-up `step` suits `clinic`. No setting changes."""
    if step not in SETUP_STEPS:
        raise ServiceError.for_field(
            "step", "invalid_choice", f"The step must be one of: {', '.join(SETUP_STEPS)}."
        )
    clinic = Clinic.objects.select_for_update(no_key=True).get(id=clinic.id)
    if step not in clinic.confirmed_setup:
        clinic.confirmed_setup.append(step)
        clinic.save(update_fields=["confirmed_setup"])
        _audit_clinic(user, f"setup.{step}_confirmed", clinic)


def _lock_clinics() -> list[Clinic]:
    """Return fresh copies of all clinics, after serializing changes by locking the first."""
    Clinic.objects.select_for_update(no_key=True).order_by("id").first()
    return list(Clinic.objects.order_by("id"))


def _save_clinic(
    user: User, clinic: Clinic, other_clinics: list[Clinic], changes: dict[str, Any]
) -> Clinic:
    values = {name: value for name, value in changes.items() if name != NUMBERING_KEY}
    for name, value in values.items():
        setattr(clinic, name, value)
    clinic.name = clinic.name.strip()
    validate_clinic(clinic, other_clinics)
    clinic.save(update_fields=list(values) if clinic.id else None)
    if NUMBERING_KEY in changes:
        _set_numbering(user, clinic, other_clinics, changes[NUMBERING_KEY])
        clinic.refresh_from_db()
    return clinic


@use_whole_site()
def _set_numbering(
    user: User, clinic: Clinic, other_clinics: list[Clinic], other_key: str | None
) -> None:
    """Share the numbering of `clinic` with that of `other_key`, or separate it if that is blank."""
    partners = [other for other in other_clinics if other.numbering_group == clinic.numbering_group]
    if not other_key:
        if partners:
            separate_numbering(user=user, clinic=clinic)
        return
    if not (other_clinic := next((row for row in other_clinics if row.key == other_key), None)):
        detail = "No other clinic has this key."
        raise ServiceError.for_field(NUMBERING_KEY, "unknown_clinic", detail)
    if other_clinic not in partners:
        share_numbering(user=user, clinic=clinic, other_clinic=other_clinic)


def _audit_clinic(user: User, action: str, clinic: Clinic) -> None:
    record_audit_entry(user, action, subject=clinic.audit_subject)
