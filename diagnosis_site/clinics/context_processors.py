"""The clinic variables of every template."""

from typing import Any

from django.http import HttpRequest

from diagnosis_site.clinics.access.scopes import get_working_clinic, peek_scope


def get_clinic_context(request: HttpRequest) -> dict[str, Any]:
    scope = peek_scope()
    return {
        "current_clinic": scope.current_clinic,
        "working_clinic": get_working_clinic(),
        "permitted_clinics": scope.permitted_clinics,
        "has_multiple_clinics": len(scope.site_clinics) > 1,
    }
