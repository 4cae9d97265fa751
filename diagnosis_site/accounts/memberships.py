"""Which clinics a user belongs to, and which one a page request works in."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext

from diagnosis_site.accounts.form_recovery.storage import PostedForm
from diagnosis_site.accounts.form_tokens import find_form_clinic_id
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.clinics.access.ownership import list_clinics_showing
from diagnosis_site.clinics.access.scopes import (
    ClinicScope,
    activate_scope,
    peek_scope,
    report_access_denial,
)
from diagnosis_site.clinics.exceptions import NoClinicError
from diagnosis_site.clinics.models import Clinic

CLINIC_SESSION_KEY = "clinic"


def enrol_users_in_first_clinic(instance: Clinic, created: bool, **_: Any) -> None:
    """Make every user a member of the first clinic when `instance` is the second.

    Until then they belong to it implicitly. Receives `post_save`.
    """
    if created and len(other_clinics := Clinic.objects.exclude(id=instance.id)[:2]) == 1:
        other_clinics[0].users.add(*User.objects.all())


def activate_page_scope(request: HttpRequest, user: User) -> None:
    """Scope `request` to one clinic of `user`, if they have any.

    It is the clinic of the posted or recovered form, or of the object that the URL names, or else
    the one that the session last used. So a switch in one tab cannot redirect another tab's work.
    """
    scope = user.clinic_scope
    activate_scope(scope, user.id)
    if not scope.permitted_clinics:
        return
    clinic = (
        scope.find_permitted_clinic(request.session.get(CLINIC_SESSION_KEY))
        or scope.current_clinic
        or scope.permitted_clinics[0]
    )
    if len(scope.permitted_clinics) > 1:
        required_clinic = _find_required_clinic(request, scope, clinic)
        if required_clinic != clinic and "HX-Request" not in request.headers:
            switch_clinic(request, required_clinic)
        clinic = required_clinic
    activate_scope(scope.narrow_to(clinic), user.id)


def switch_clinic(request: HttpRequest, clinic: Clinic) -> None:
    """Make `clinic` the session's, and tell the user."""
    request.session[CLINIC_SESSION_KEY] = clinic.key
    messages.info(request, gettext("You are now working in %(clinic)s.") % {"clinic": clinic})


def reject_foreign_clinic(request: HttpRequest, view: Any) -> HttpResponse | None:
    """Return a 403 page if the user has no clinic, or sent the form of one that is not theirs.

    A view that every role may call holds no patient data, and so needs no clinic.
    """
    if set(getattr(view, "roles", ())) == set(Role):
        return None
    if not (clinic := peek_scope().current_clinic):
        detail = NoClinicError().detail
    elif find_form_clinic_id(request) not in (None, clinic.id):
        detail = gettext("This form is for a clinic that you no longer belong to.")
    else:
        return None
    form_clinic_id = find_form_clinic_id(request)
    report_access_denial(
        next((c for c in peek_scope().site_clinics if c.id == form_clinic_id), None)
    )
    posted_form = PostedForm.from_request(request) if request.method == "POST" else None
    context = {"detail": detail, "posted_form": posted_form}
    return render(request, "accounts/clinic_refused.html", context, status=403)


def _find_required_clinic(request: HttpRequest, scope: ClinicScope, default: Clinic) -> Clinic:
    """Return the permitted clinic of the request's form or object, or else `default`."""
    if clinic_id := find_form_clinic_id(request):
        return next((c for c in scope.permitted_clinics if c.id == clinic_id), default)
    clinics = list_clinics_showing(row_id) if (row_id := _find_row_id(request)) else []
    return clinics[0] if clinics and default not in clinics else default


def _find_row_id(request: HttpRequest) -> UUID | None:
    """Return the id in the path of `request`, or else in its `patient` parameter."""
    arguments = request.resolver_match.kwargs if request.resolver_match else {}
    try:
        return UUID(str(arguments.get("id") or request.GET.get("patient")))
    except ValueError:
        return None
