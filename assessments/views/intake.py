"""The intake form, its patient lookup, and the live preview of its unsaved answers."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from assessments.batches import score_with_active_model
from assessments.clinic.selectors.patients import audit_listed_patients, get_patient
from assessments.clinic.selectors.previous_answers import get_previous_answers
from assessments.clinic.services.amendments import amend_assessment
from assessments.forms import IntakeForm
from assessments.history import add_diagnosis_notes, load_recorded_diagnoses
from assessments.inputs import AssessmentInput, validate_input
from assessments.outage import redisplay_answers, redisplay_intake
from assessments.presenters.result import ResultPresenter
from assessments.services import create_assessment
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.submissions import get_amended_id
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import catch_form_errors
from diagnosis_site.outages import use_outage_view
from diagnosis_site.pagination import get_uuid_parameter
from diseases.definition import Disease
from patients.selectors import find_case_variants, find_patient_by_number
from patients.validators import clean_record_number

LOOKUP_ACTION = "patient.looked_up"


@allow_doctors
@use_outage_view(redisplay_intake)
def assess_patient(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    """Render the intake form of `disease`, or store the posted answers and show their result."""
    user = request.user
    if request.method != "POST":
        patient_id = get_uuid_parameter(request, "patient")
        patient = get_patient(user=user, patient_id=patient_id) if patient_id else None
        form = IntakeForm(disease, patient=patient.record_number if patient else "")
        return _render_form(request, restore_form(request, form))

    form = IntakeForm(disease, request.POST)
    assessment_input = form.get_input()
    # Users and barcode scanners press Enter after a record number.
    if "look_up" in request.POST or (assessment_input.is_blank and assessment_input.patient):
        return _render_form(request, form)
    if "preview" in request.POST:
        return _render_form(request, form, has_preview=True)
    if assessment_input.is_blank:
        form.add_error(None, gettext("Answer at least one question."))
        return _render_form(request, form)
    with catch_form_errors(form):
        if amended_id := get_amended_id(request, "assessment"):
            return redirect(
                amend_assessment(
                    user=user,
                    disease=disease,
                    assessment_id=amended_id,
                    assessment_input=assessment_input,
                )
            )
        result = create_assessment(
            user=user,
            disease=disease,
            assessment_input=assessment_input,
            submission=form.compute_idempotency_key(user),
        )
        return redirect("assessment", result["id"])
    return _render_form(request, form)


@allow_doctors
@require_POST
def look_up_patient(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    """Render the patient who has the posted record number, and their previous answers."""
    context = build_patient_context(request, IntakeForm(disease, request.POST))
    return render(request, "assessments/patient_lookup.html", context)


@allow_doctors
@require_POST
@use_outage_view(redisplay_answers)
def show_preview(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    """Render the live panel's content for the posted form. Nothing is stored."""
    form = IntakeForm(disease, request.POST)
    context = {"form": form, "preview": _preview_form(form)}
    return render(request, "assessments/preview.html", context)


def preview_input(disease: Disease, assessment_input: AssessmentInput) -> ResultPresenter:
    """Score `assessment_input`, ignoring its record number, or raise its validation error."""
    answers, _ = validate_input(disease, replace(assessment_input, patient=""))
    [result] = score_with_active_model(disease, answers).results
    add_diagnosis_notes(result, assessment_input.counted_diagnoses)
    [entered_answers] = answers.serialize_rows()
    return ResultPresenter(result, entered_answers)


def _preview_form(form: IntakeForm) -> ResultPresenter | None:
    """Score a bound `form`. Return None if it is blank, or invalid, in which case it has errors."""
    assessment_input = form.get_preview_input()
    if not assessment_input.is_blank:
        with catch_form_errors(form):
            return preview_input(form.disease, assessment_input)
    return None


def _render_form(
    request: AuthenticatedRequest, form: IntakeForm, *, has_preview: bool = False
) -> HttpResponse:
    context = build_patient_context(request, form)
    if has_preview:
        context["preview"] = _preview_form(form)
    return render(request, "assessments/intake.html", context)


def build_patient_context(request: AuthenticatedRequest, form: IntakeForm) -> dict[str, Any]:
    """Look up the record number in `form`, and attach that patient's previous answers to it."""
    try:
        record_number = clean_record_number(form["patient"].value() or "")
    except ServiceError:
        record_number = ""  # submitting the form reports the error
    similar_patients = []
    if patient := find_patient_by_number(record_number):
        audit_listed_patients(request.user, [patient.id], LOOKUP_ACTION)
        form.previous_answers = get_previous_answers(request.user, patient, form.disease)
        recorded = load_recorded_diagnoses(request.user, [patient.id])
        form.recorded_diagnoses = sorted(recorded[patient.id])
    elif record_number and (similar_patients := find_case_variants(record_number)):
        audit_listed_patients(request.user, [other.id for other in similar_patients], LOOKUP_ACTION)
    return {
        "form": form,
        "patient": patient,
        "is_new": bool(record_number and not patient),
        "similar_patients": similar_patients,
    }
