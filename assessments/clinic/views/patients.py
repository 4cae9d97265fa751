"""Pages that list, show, add and edit patients. Only an admin may merge, export or erase one."""

import datetime
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.http import content_disposition_header
from django.utils.translation import gettext, pgettext
from django.views.decorators.http import require_POST

from assessments.clinic.forms import (
    PatientEditForm,
    PatientEraseForm,
    PatientForm,
    PatientMergeForm,
    PatientSearchForm,
)
from assessments.clinic.presenters import build_risk_charts
from assessments.clinic.selectors.moves import list_patient_moves
from assessments.clinic.selectors.patients import (
    get_patient,
    select_unmerged_patients,
    summarize_patients,
    view_patient,
)
from assessments.clinic.selectors.visits import (
    VisitHistory,
    prefetch_opinions,
    select_patient_visits,
)
from assessments.clinic.services.patients import erase_patient, export_patient
from assessments.presenters.answers import ValueChange
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_clinicians
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.submissions import mark_result_page
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import add_service_error, catch_form_errors
from diagnosis_site.pagination import get_cursor_page, get_numbered_page
from diseases import list_diseases
from patients.demographics import Demographics
from patients.exceptions import StaleVersionError
from patients.models import Patient
from patients.selectors import (
    find_hidden_ids,
    find_patient_by_number,
    load_demographics,
    search_patients,
)
from patients.services.patients import add_patient, edit_patient, merge_patients
from patients.validators import clean_record_number

PATIENT_PAGE_SIZE = 50
VISIT_PAGE_SIZE = 40
MAX_SEARCH_RESULTS = 10


@allow_clinicians
def show_patient_list(request: AuthenticatedRequest) -> HttpResponse:
    """Render a page of patients, or the matches of a search.

    A search is a POST, so that no name or record number appears in a URL or an access log.
    """
    user, form = request.user, restore_form(request, PatientSearchForm(request.POST))
    if form.is_valid():
        text = form.cleaned_data["text"]
        matches = search_patients(text, MAX_SEARCH_RESULTS + 1, include_hidden=user.is_admin)
        context = {
            "text": text,
            "matches": summarize_patients(user, matches[:MAX_SEARCH_RESULTS]),
            "has_more": len(matches) > MAX_SEARCH_RESULTS,
        }
        template_name = "clinic/search_results.html" if request.htmx else "clinic/patients.html"
        return render(request, template_name, context)
    if request.htmx:
        return HttpResponse()
    page = get_cursor_page(request, select_unmerged_patients(user), PATIENT_PAGE_SIZE)
    context = {"page": page, "rows": summarize_patients(user, page.rows)}
    return render(request, "clinic/patients.html", context)


@allow_clinicians
def show_patient(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the details, risk charts and timeline of patient `id`."""
    patient = view_patient(user=request.user, patient_id=id)
    if patient.id != id:
        return redirect("patient", patient.id)
    with read_snapshot():
        visits = prefetch_opinions(select_patient_visits(request.user, patient))
        page = get_numbered_page(request, visits, VISIT_PAGE_SIZE)
        histories = [VisitHistory(visit) for visit in page]
        duplicates = list(patient.merged.all())
        moves = list_patient_moves(request.user, [alias.id for alias in (patient, *duplicates)])
    context = {
        "patient": patient,
        "age": patient.get_age(timezone.localdate()),
        "duplicates": duplicates,
        "moves": moves,
        "is_hidden": bool(find_hidden_ids([patient])),
        "diseases": list_diseases(),
        "page": page,
        "histories": histories,
        "charts": list(build_risk_charts(histories)),
    }
    return render(request, "clinic/patient.html", context)


@allow_clinicians
def register_patient(request: AuthenticatedRequest) -> HttpResponse:
    form = PatientForm(request.POST or None)
    if form.is_valid():
        with catch_form_errors(form):
            return redirect("patient", add_patient(user=request.user, **form.cleaned_data).id)
    return render(request, "clinic/patient_form.html", {"form": restore_form(request, form)})


@allow_clinicians
def edit_patient_details(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Save the fields that the user changed. A concurrent edit renders both for confirmation."""
    patient = view_patient(user=request.user, patient_id=id)
    form = PatientEditForm(request.POST or None, initial=vars(patient))
    context: dict[str, Any] = {"form": form, "patient": patient}
    if form.is_valid():
        changes, version = form.get_changes(), form.cleaned_data["version"]
        try:
            edit_patient(user=request.user, patient_id=id, changes=changes, version=version)
        except StaleVersionError:
            context = _merge_edits(get_patient(user=request.user, patient_id=id), changes)
        except ServiceError as error:
            add_service_error(form, error)
        else:
            messages.success(request, gettext("The details were saved."))
            return redirect("patient", id)
    restore_form(request, form)
    return render(request, "clinic/patient_form.html", context)


def merge_duplicate(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Merge a duplicate into patient `id`. The first POST compares them; the second merges."""
    patient = view_patient(user=request.user, patient_id=id)
    form, rows, mismatch = PatientMergeForm(request.POST or None), None, None
    if form.is_valid():
        with catch_form_errors(form):
            duplicate = _get_duplicate(patient, form.cleaned_data["duplicate"])
            if request.POST.get("confirmed") == str(duplicate.id):
                merge_patients(user=request.user, keep_id=patient.id, duplicate_id=duplicate.id)
                messages.success(request, "The two patients were merged.")
                return redirect("patient", patient.id)
            rows = summarize_patients(request.user, [patient, duplicate])
            mismatch = _describe_mismatch(patient, duplicate)
    context = {"patient": patient, "form": form, "rows": rows, "mismatch": mismatch}
    return render(request, "clinic/merge.html", context)


@require_POST
def download_patient_export(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    return HttpResponse(
        export_patient(user=request.user, patient_id=id),
        content_type="application/json",
        headers={"Content-Disposition": content_disposition_header(True, f"patient-{id}.json")},
    )


def confirm_erasure(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Erase patient `id` once the user has typed their record number."""
    patient = view_patient(user=request.user, patient_id=id)
    form = PatientEraseForm(patient.record_number, request.POST or None)
    if form.is_valid():
        with catch_form_errors(form):
            summary = erase_patient(user=request.user, patient_id=patient.id)
            response = render(request, "clinic/erased.html", {"summary": summary, "id": patient.id})
            return mark_result_page(response)
    context = {"patient": patient, "form": form, "visit_count": patient.visits.count()}
    return render(request, "clinic/erase.html", context)


def _merge_edits(patient: Patient, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the context of a form that holds `patient` as now stored, with `changes` applied."""
    stored = {name: getattr(patient, name) for name in PatientForm.base_fields}
    hidden_initials = {f"initial-{name}": value for name, value in stored.items()}
    form = PatientEditForm({**stored, **changes, **hidden_initials, "version": patient.version})
    unsaved = [
        ValueChange(str(form[name].label), _format_detail(stored[name]), _format_detail(value))
        for name, value in changes.items()
        if value != stored[name]
    ]
    return {"form": form, "patient": patient, "has_conflict": True, "unsaved_changes": unsaved}


def _format_detail(value: str | datetime.date | None) -> str:
    return (
        date_format(value)
        if isinstance(value, datetime.date)
        else value or pgettext("an empty field", "Blank")
    )


def _get_duplicate(patient: Patient, record_number: str) -> Patient:
    """Return the patient who has `record_number`. Raises an error if none, or if `patient` does."""
    duplicate = find_patient_by_number(clean_record_number(record_number))
    if not duplicate or duplicate == patient:
        raise ServiceError.for_field(
            "duplicate", "unknown", "No other patient has this record number."
        )
    return duplicate


def _describe_mismatch(patient: Patient, duplicate: Patient) -> tuple[str, str] | None:
    """Return the sex and age of `patient` and of `duplicate`, if they contradict each other."""
    patient_ids = [patient.id, duplicate.id]
    demographics = load_demographics(patient_ids)
    first, second = (demographics.get(patient_id, Demographics()) for patient_id in patient_ids)
    return (first.describe(), second.describe()) if first.conflicts_with(second) else None
