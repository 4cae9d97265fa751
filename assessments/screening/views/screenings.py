"""The pages that start, show, print and correct a screening."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from assessments.clinic.selectors.patients import get_patient
from assessments.screening.forms import ScreeningForm
from assessments.screening.presenters import ScreeningPresenter
from assessments.screening.selectors.screenings import view_screening
from assessments.screening.services.screenings import create_screening, revise_screening
from assessments.screening.views.form import (
    amend_screening,
    get_posted_version,
    handle_post,
    is_nurse,
    redisplay_form,
    render_form,
)
from assessments.screening.views.queue import submit_hand_over
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_clinicians, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.languages.selection import get_handout_language
from diagnosis_site.outages import use_outage_view
from diagnosis_site.pagination import get_uuid_parameter


@allow_clinicians
@use_outage_view(redisplay_form)
def screen_patient(request: AuthenticatedRequest) -> HttpResponse:
    """Render the screening form. A doctor's POST gets the results, and a nurse's is queued."""
    if request.method != "POST":
        patient_id = get_uuid_parameter(request, "patient")
        patient = get_patient(user=request.user, patient_id=patient_id) if patient_id else None
        form = ScreeningForm(patient=patient.record_number if patient else "")
        return render_form(request, restore_form(request, form))
    form = ScreeningForm(request.POST)
    submit = submit_hand_over if is_nurse(request) else _submit_screening
    return handle_post(request, form, lambda: submit(request, form))


def _submit_screening(request: AuthenticatedRequest, form: ScreeningForm) -> HttpResponse:
    if response := amend_screening(request, form):
        return response
    stored = create_screening(
        user=request.user,
        assessment_input=form.get_input(),
        phone=form.get_text("phone"),
        submission=form.compute_idempotency_key(request.user),
    )
    return redirect("screening", stored.id)


@allow_doctors
def show_screening(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the current results of screening `id`, most urgent first."""
    state = view_screening(user=request.user, screening_id=id)
    context = {"state": state, "screening": ScreeningPresenter(state), "patient": state.patient}
    return render(request, "screening/result.html", context)


@allow_doctors
def show_handout(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render one printable handout for screening `id`, unless its results are inconsistent."""
    state = view_screening(user=request.user, screening_id=id)
    if not state.is_consistent:
        return redirect(state.screening)
    context = {
        "state": state,
        "screening": ScreeningPresenter(state),
        "handout_language": get_handout_language(request),
    }
    return render(request, "screening/handout.html", context)


@allow_doctors
@use_outage_view(redisplay_form)
def correct_screening(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the answers of screening `id` with every later change, or store their correction."""
    state = view_screening(user=request.user, screening_id=id)
    if request.method != "POST":
        record_number = state.patient.record_number if state.patient else ""
        form = restore_form(request, ScreeningForm(answers=state.answers, patient=record_number))
        version = get_posted_version(form) if form.is_bound else state.version
        return render_form(request, form, corrected_state=state, version=version)

    form = ScreeningForm(request.POST)
    version = get_posted_version(form)

    def submit_correction() -> HttpResponse:
        revise_screening(
            user=request.user,
            screening_id=id,
            assessment_input=form.get_input(),
            version=None if "amends" in request.POST else version,
            phone=form.get_text("phone"),
        )
        messages.success(
            request, gettext("The results are up to date. Earlier ones stay in the history.")
        )
        return redirect(state.screening)

    return handle_post(request, form, submit_correction, corrected_state=state, version=version)
