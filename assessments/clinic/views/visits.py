"""Pages that show a visit's history, correct its answers and record its outcome."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext

from assessments.clinic.forms import OutcomeForm, get_base_revision, merge_answers
from assessments.clinic.selectors.moves import list_visit_moves
from assessments.clinic.selectors.patients import audit_listed_patients
from assessments.clinic.selectors.previous_answers import find_correction_diagnoses
from assessments.clinic.selectors.visits import VisitHistory, get_visit_history, view_visit
from assessments.clinic.services.visits import correct_visit, record_outcome
from assessments.forms import IntakeForm
from assessments.inputs import validate_input
from assessments.outage import redisplay_answers
from assessments.presenters.answers import diff_answers, format_answers
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import add_service_error
from diagnosis_site.outages import use_outage_view
from patients.exceptions import ImplausibleOutcomeError, StaleRevisionError
from patients.models import Outcome, OutcomeStatus, Revision, Visit


@allow_doctors
def show_visit(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the answers, revisions, moves and outcomes of visit `id`."""
    history = view_visit(user=request.user, visit_id=id)
    answers = format_answers(history.disease, history.revision.answers)
    moves = list_visit_moves(request.user, [id])
    audit_listed_patients(request.user, [move.source.id for move in moves if move.source])
    context = {"history": history, "answers": answers, "moves": moves}
    return render(request, "clinic/visit.html", context)


@allow_doctors
@use_outage_view(redisplay_answers)
def edit_visit(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the correction form of visit `id`, or store the posted answers as a new revision."""
    history = view_visit(user=request.user, visit_id=id)
    if request.method != "POST":
        form = restore_form(request, IntakeForm(history.disease, answers=history.revision.answers))
        base = get_base_revision(form, history) if form.is_bound else history.revision
        return _render_correction_form(request, history, form, base)

    form = IntakeForm(history.disease, request.POST)
    base = get_base_revision(form, history)
    try:
        assessment = correct_visit(
            user=request.user, visit_id=id, assessment_input=form.get_input(), revises=base.number
        )
    except StaleRevisionError:
        history = get_visit_history(user=request.user, visit_id=id)
        return _render_conflict(request, history, form, base)
    except ServiceError as error:
        add_service_error(form, error)
        return _render_correction_form(request, history, form, base)
    return redirect(assessment)


@allow_doctors
def edit_outcome(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the outcome form of visit `id`, or record the posted outcome."""
    history = view_visit(user=request.user, visit_id=id)
    data = request.POST.copy()
    form = OutcomeForm(history.disease, data or None, initial=_get_initial_outcome(history.outcome))
    confirmation = None
    if form.is_valid():
        try:
            record_outcome(
                user=request.user,
                visit_id=id,
                finding=form.get_finding(),
                revises=form.cleaned_data["revises"],
                is_confirmed=data.get("confirm_outcome") == form.get_confirmation(),
            )
        except ServiceError as error:
            if isinstance(error, ImplausibleOutcomeError):
                confirmation = form.get_confirmation()
            add_service_error(form, error)
            # The response displays the current outcome, so resubmitting the form may replace it.
            data["revises"] = str(history.outcome.number if history.outcome else 0)
        else:
            messages.success(request, gettext("The outcome was recorded."))
            return _redirect_to_origin(request, history.visit)
    form = restore_form(request, form)
    context = {"history": history, "form": form, "confirmation": confirmation}
    return render(request, "clinic/outcome.html", context)


def _render_conflict(
    request: AuthenticatedRequest, history: VisitHistory, form: IntakeForm, base_revision: Revision
) -> HttpResponse:
    """Render the current revision with `form`'s changes to the stale `base_revision`."""
    disease, current = history.disease, history.revision
    answers, record_number = validate_input(disease, form.get_input())
    [edited_answers] = answers.serialize_rows()
    merged_answers = merge_answers(history, base_revision, edited_answers)
    merged_form = IntakeForm(disease, answers=merged_answers, patient=record_number)
    conflict = {
        "author": current.created_by,
        "saved_changes": diff_answers(disease, base_revision.answers, current.answers),
        "unsaved_changes": diff_answers(disease, base_revision.answers, edited_answers),
    }
    return _render_correction_form(request, history, merged_form, current, conflict)


def _render_correction_form(
    request: AuthenticatedRequest,
    history: VisitHistory,
    form: IntakeForm,
    base_revision: Revision,
    conflict: dict[str, Any] | None = None,
) -> HttpResponse:
    form.recorded_diagnoses = find_correction_diagnoses(
        history.visit, form.get_text("patient"), history.disease, history.revision.answers
    )
    context = {
        "history": history,
        "form": form,
        "revises": base_revision.number,
        "conflict": conflict,
    }
    return render(request, "clinic/correct.html", context)


def _get_initial_outcome(current_outcome: Outcome | None) -> dict[str, Any]:
    """Return the initial data of `OutcomeForm`: `current_outcome`, or the defaults."""
    if not current_outcome:
        return {"status": OutcomeStatus.CONFIRMED, "date": timezone.localdate(), "revises": 0}
    choice = {True: "yes", False: "no", None: ""}[current_outcome.result]
    return vars(current_outcome) | {"outcome": choice, "revises": current_outcome.number}


def _redirect_to_origin(request: AuthenticatedRequest, visit: Visit) -> HttpResponse:
    """Redirect to the worklist if `?from=` names it, else to the patient, else to `visit`."""
    if request.GET.get("from") == "worklist":
        return redirect("worklist")
    if visit.patient_id:
        return redirect("patient", visit.patient_id)
    return redirect("record", visit.id)
