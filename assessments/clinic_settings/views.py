"""Pages of a clinic's settings, the list of clinics, and the confirmation of set-up steps."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from assessments.clinic_settings.forms import NewClinicForm, SettingsForm
from assessments.clinic_settings.selectors import list_numbering_partners
from assessments.clinic_settings.services import confirm_setup_step, create_clinic, update_clinic
from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.clinics.access import (
    get_current_clinic,
    has_multiple_clinics,
    list_permitted_clinics,
)
from diagnosis_site.clinics.decorators import accept_clinic_parameter
from diagnosis_site.forms import catch_errors_as_message, catch_form_errors, get_post_data
from diseases import list_diseases


def list_clinics(request: AuthenticatedRequest) -> HttpResponse:
    if not has_multiple_clinics():
        return redirect("clinic-settings")
    clinics = sorted(list_permitted_clinics(), key=lambda clinic: clinic.name.casefold())
    context = {
        "rows": [(clinic, list_numbering_partners(clinic)) for clinic in clinics],
        "diseases": list_diseases(),
    }
    return render(request, "clinic_settings/list.html", context)


def add_clinic(request: AuthenticatedRequest) -> HttpResponse:
    current_clinic = get_current_clinic()
    form = NewClinicForm(get_post_data(request), template=current_clinic)
    if form.is_valid():
        changes = form.get_changes()
        with catch_form_errors(form):
            with transaction.atomic():
                if first_name := changes.pop("first_clinic_name", None):
                    update_clinic(user=request.user, clinic=current_clinic, name=first_name)
                clinic = create_clinic(user=request.user, **changes)
            messages.success(request, f"{clinic} was added. Its set-up is listed below.")
            return redirect("home")
    return render(request, "clinic_settings/new.html", {"form": form})


@accept_clinic_parameter
def edit_settings(request: AuthenticatedRequest) -> HttpResponse:
    clinic = get_current_clinic()
    form = SettingsForm(get_post_data(request), clinic=clinic)
    if form.is_valid():
        with catch_form_errors(form):
            update_clinic(user=request.user, clinic=clinic, **form.get_changes())
            messages.success(request, "The settings were saved.")
            if "setup" in request.GET:
                return redirect("home")
            return redirect("clinics" if has_multiple_clinics() else "clinic-settings")
    context = {"form": form, "diseases": list_diseases()}
    return render(request, "clinic_settings/settings.html", context)


@require_POST
@accept_clinic_parameter
def confirm_step(request: AuthenticatedRequest) -> HttpResponse:
    with catch_errors_as_message(request):
        step = request.POST.get("step", "")
        confirm_setup_step(user=request.user, clinic=get_current_clinic(), step=step)
    return redirect("home")
