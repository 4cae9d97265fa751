"""The `clinic` key of API requests and responses."""

from dataclasses import replace
from typing import Any, cast

from rest_framework import serializers
from rest_framework.fields import SkipField
from rest_framework.request import Request

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import (
    find_clinic_key,
    get_current_clinic,
    get_scope,
    resolve_clinic,
)
from diagnosis_site.clinics.access.scopes import activate_scope, report_access_denial
from diagnosis_site.clinics.exceptions import NoClinicError

CLINIC_PARAMETER = "clinic"
REQUEST_HELP_TEXT = "The clinic's key. Optional if the token has one clinic."
RESPONSE_HELP_TEXT = "The clinic's key. Absent on a site with one clinic."


class ClinicRequestField(serializers.CharField):
    """Declares the key in a request body. `ApiView` has applied it before validation."""

    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True, help_text=REQUEST_HELP_TEXT)

    def run_validation(self, data: Any = None) -> Any:
        raise SkipField


class ClinicResponseField(serializers.CharField):
    """The key of the clinic whose id is at `source`. A site with one clinic omits it."""

    def __init__(self, source: str = "clinic_id") -> None:
        super().__init__(source=source, required=False, help_text=RESPONSE_HELP_TEXT)

    def get_attribute(self, instance: Any) -> Any:
        if key := find_clinic_key(super().get_attribute(instance)):  # type: ignore[arg-type]
            return key
        raise SkipField


def apply_clinic_parameter(request: Request) -> None:
    """Reject a caller with no clinic, and confine `request` to the clinic in its query string."""
    if not get_scope().permitted_clinics:
        report_access_denial()
        raise NoClinicError
    for key in request.query_params.getlist(CLINIC_PARAMETER):
        clinic = resolve_clinic(key)
        # A second key, here or in the body, must then name the same clinic.
        scope = replace(get_scope().narrow_to(clinic), permitted_clinics=(clinic,))
        activate_scope(scope, cast(User, request.user).id)


def apply_clinic_key(request: Request, key: object, *, is_required: bool) -> None:
    """Narrow `request` to the clinic `key` of its body or, if that is None, to the current one.

    If `is_required` is false, a caller with no current clinic keeps all of theirs.
    """
    scope = get_scope()
    clinic = scope.current_clinic if key is None else resolve_clinic(key)
    if clinic is None and is_required:
        clinic = get_current_clinic()
    if clinic and len(scope.selected_clinics) > 1:
        activate_scope(scope.narrow_to(clinic), cast(User, request.user).id)
