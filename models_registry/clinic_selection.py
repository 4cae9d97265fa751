"""The set of clinics that a run, validation or dataset covers, and who may see it.

A set is stored as clinic keys. It is empty if the site had one clinic, and then means the first.
"""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from diagnosis_site.clinics.access import get_scope, has_multiple_clinics, resolve_clinic
from diagnosis_site.clinics.exceptions import NoClinicError, UnknownClinicError
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ServiceError
from diseases.formatting import join_phrases


def resolve_clinic_keys(requested_keys: Collection[str]) -> list[str]:
    """Return the set to store for the untrusted `requested_keys`: by default, all the caller's.

    Raises `ServiceError` for a key that is not one of the caller's clinics.
    """
    try:
        clinics = [resolve_clinic(key) for key in requested_keys] or get_scope().permitted_clinics
    except UnknownClinicError as error:
        raise ServiceError.for_field("clinics", error.errors[0].code, error.detail) from error
    if not clinics:
        raise NoClinicError
    return sorted(clinic.key for clinic in clinics) if has_multiple_clinics() else []


def get_reference_clinic(keys: Collection[str] = ()) -> Clinic:
    """Return the clinic whose policy illustrates a model: the current one, or the caller's first.

    Non-empty `keys` restrict the choice.
    """
    scope = get_scope()
    for clinic in (scope.current_clinic, *scope.permitted_clinics):
        if clinic and (not keys or clinic.key in keys):
            return clinic
    raise NoClinicError


def list_stored_clinics(keys: Collection[str] | None) -> list[Clinic]:
    """Return the clinics of the stored set `keys`."""
    clinics = get_scope().site_clinics
    return [clinic for clinic in clinics if clinic.key in keys] if keys else [clinics[0]]


def can_view_clinics(keys: Collection[str] | None) -> bool:
    """Return whether every clinic of the stored set `keys` is one of the caller's."""
    return set(list_stored_clinics(keys)) <= set(get_scope().permitted_clinics)


def filter_viewable[Rows: QuerySet[Any]](rows: Rows, run_prefix: str = "") -> Rows:
    """Exclude the `rows` that cover a clinic which is not the caller's.

    `run_prefix` is the lookup path to the row with the `settings`, such as `run__`.
    """
    scope = get_scope()
    if len(scope.permitted_clinics) == len(scope.site_clinics):
        return rows
    with_settings = rows.filter(**{f"{run_prefix}id__isnull": False})
    pairs = with_settings.values_list("pk", f"{run_prefix}settings")
    return rows.exclude(
        pk__in=[pk for pk, settings in pairs if not can_view_clinics(settings.get("clinics"))]
    )


def describe_clinics(keys: Collection[str] | None) -> str:
    """Name the caller's clinics in the stored set `keys`, and count the others.

    The result is empty on a site with one clinic.
    """
    if not has_multiple_clinics():
        return ""
    clinics, permitted_clinics = list_stored_clinics(keys), get_scope().permitted_clinics
    names = [clinic.name for clinic in clinics if clinic in permitted_clinics]
    if hidden_count := len(clinics) - len(names):
        names.append(f"{hidden_count} other clinic{'s' if hidden_count > 1 else ''}")
    return join_phrases(names)
