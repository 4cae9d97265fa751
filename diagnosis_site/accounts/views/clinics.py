"""The action that switches a session to another of its user's clinics."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import is_valid_path
from django.views.decorators.http import require_POST

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_all_roles
from diagnosis_site.accounts.form_recovery.storage import get_referring_path
from diagnosis_site.accounts.memberships import switch_clinic
from diagnosis_site.clinics.access import resolve_clinic
from diagnosis_site.forms import catch_errors_as_message


@allow_all_roles
@require_POST
def choose_clinic(request: AuthenticatedRequest) -> HttpResponse:
    """Switch clinics, and return to the page unless it showed something of the previous clinic."""
    with catch_errors_as_message(request):
        switch_clinic(request, resolve_clinic(request.POST.get("clinic")))
    path = get_referring_path(request).partition("?")[0]
    match = is_valid_path(path)
    return redirect(path if match and not match.kwargs and path != request.path else "/")
