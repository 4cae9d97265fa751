"""Validation of the clinics that an admin assigns to a user or a token."""

from collections.abc import Collection

from diagnosis_site.accounts.models import Role, User
from diagnosis_site.accounts.selectors import get_clinic_ids_by_key
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.middleware import ACCESS_DENIED_ACTION
from diagnosis_site.exceptions import ServiceError


def resolve_clinic_ids(*, user: User, role: str, clinic_keys: Collection[str]) -> set[int]:
    """Return the ids of `clinic_keys` for an account with `role`, or of the site's only clinic.

    An unknown key is audited, so call it outside the transaction that the error would roll back.
    """
    ids_by_key = get_clinic_ids_by_key()
    known_keys = ", ".join(sorted(ids_by_key))
    if unknown_keys := set(clinic_keys) - ids_by_key.keys():
        record_audit_entry(user, ACCESS_DENIED_ACTION)
        detail = f"No clinic has the key {min(unknown_keys)[:50]!r}. The keys are: {known_keys}."
        raise ServiceError.for_field("clinics", "unknown_clinic", detail)
    if len(ids_by_key) == 1:
        return set(ids_by_key.values())
    if not clinic_keys and role not in (Role.ADMIN, ""):
        detail = f"Choose at least one clinic: {known_keys}."
        raise ServiceError.for_field("clinics", "required", detail)
    return {ids_by_key[key] for key in clinic_keys}
