"""The doctors' queue, and the pages that complete, update or remove one of its entries."""

from collections import Counter
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext

from assessments.inputs import validate_input
from assessments.screening.exceptions import StaleEntryError, describe_closure
from assessments.screening.forms import RemovalForm, ScreeningForm
from assessments.screening.models import QueueEntry, QueueStatus
from assessments.screening.presenters import QueueRow
from assessments.screening.selectors.queue import get_entry, is_own_waiting_entry, list_entries
from assessments.screening.services.queue import (
    complete_entry,
    enqueue_screening,
    open_entry,
    remove_entry,
)
from assessments.screening.services.screenings import add_phone_errors
from assessments.screening.views.form import (
    amend_screening,
    get_posted_version,
    handle_post,
    is_nurse,
    redisplay_form,
    render_form,
)
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_clinicians
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.submissions import get_amended_id
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.outages import use_outage_view


@allow_clinicians
def show_queue(request: AuthenticatedRequest, id: UUID | None = None) -> HttpResponse:
    """Render the current clinic's queue. `id` is the entry that was just handed over."""
    sent_entry = get_entry(id) if id else None
    waiting, removed = list_entries(request.user)
    entry_counts = Counter(entry.current_patient for entry in waiting if entry.patient_id)
    context = {
        "rows": [QueueRow(entry, entry_counts[entry.current_patient] > 1) for entry in waiting],
        "removed_rows": list(map(QueueRow, removed)),
        "sent_entry": sent_entry if sent_entry in waiting else None,
        "is_hand_over": is_nurse(request),
        "now": timezone.now(),
    }
    return render(request, f"screening/queue.html{'#entries' if request.htmx else ''}", context)


@allow_clinicians
def show_queue_count(request: AuthenticatedRequest) -> HttpResponse:
    """Render the count in the navigation's link to the queue."""
    return render(request, "screening/queue_link.html#count")


def submit_hand_over(
    request: AuthenticatedRequest, form: ScreeningForm, entry_id: UUID | None = None
) -> HttpResponse:
    """Queue the posted `form`, as a new entry or as an update of `entry_id`."""
    amended_id = get_amended_id(request, "queue-sent")
    if not entry_id and amended_id and is_own_waiting_entry(request.user, amended_id):
        entry_id = amended_id
    entry = enqueue_screening(
        user=request.user,
        hand_over=form.get_hand_over(),
        entry_id=entry_id,
        submission=form.compute_idempotency_key(request.user),
    )
    return redirect("queue-sent", entry.id)


@allow_clinicians
@use_outage_view(redisplay_form)
def edit_entry(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the answers of queue entry `id`, which a doctor completes and a nurse updates."""
    entry = get_entry(id)
    if request.method != "POST":
        if entry.status != QueueStatus.WAITING:
            return _redirect_from_closed_entry(request, entry)
        open_entry(user=request.user, entry=entry, is_doctor=not is_nurse(request))
        form = restore_form(request, ScreeningForm(_get_entry_data(entry)))
        return _render_entry(request, entry, form)

    form = ScreeningForm(request.POST)
    version = get_posted_version(form)
    if is_nurse(request):
        return handle_post(
            request, form, lambda: submit_hand_over(request, form, id), entry=entry, version=version
        )
    if entry.status == QueueStatus.WAITING and entry.version != version:
        form = ScreeningForm(request.POST.dict() | _get_entry_data(entry))
        form.add_error(None, str(StaleEntryError()))
        return _render_entry(request, entry, form)

    def submit_completion() -> HttpResponse:
        if response := amend_screening(request, form):
            return response
        screening_id = complete_entry(
            user=request.user,
            entry_id=id,
            version=version,
            assessment_input=form.get_input(),
            phone=form.get_text("phone"),
        )
        return redirect("screening", screening_id)

    return handle_post(request, form, submit_completion, entry=entry, version=version)


@allow_clinicians
def remove_from_queue(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Ask why queue entry `id` is being removed, and remove it."""
    entry, form = get_entry(id), RemovalForm(get_post_data(request))
    if entry.status != QueueStatus.WAITING:
        return _redirect_from_closed_entry(request, entry)
    if form.is_valid():
        with catch_form_errors(form):
            remove_entry(user=request.user, entry_id=id, reason=form.cleaned_data["reason"])
            messages.success(request, gettext("The visit was removed from the queue."))
            return redirect("queue")
    open_entry(user=request.user, entry=entry, is_doctor=False)
    context = {"form": restore_form(request, form), "row": QueueRow(entry)}
    return render(request, "screening/remove.html", context)


def _get_entry_data(entry: QueueEntry) -> dict[str, str]:
    """Return the form data of `entry`, with its version and its patient's current number."""
    form_data: dict[str, str] = entry.form_data | {"revises": str(entry.version)}
    if patient := entry.current_patient:
        form_data["patient"] = patient.record_number
    return form_data | ({"doctor": str(entry.doctor_id)} if entry.doctor_id else {})


def _render_entry(
    request: AuthenticatedRequest, entry: QueueEntry, form: ScreeningForm
) -> HttpResponse:
    """Render the bound `form` of `entry` with its errors, which an urgent entry can have."""
    with catch_form_errors(form):
        validate_input(form.disease, add_phone_errors(form.get_input(), form.get_text("phone")))
    return render_form(request, form, entry=entry, version=get_posted_version(form))


def _redirect_from_closed_entry(request: AuthenticatedRequest, entry: QueueEntry) -> HttpResponse:
    messages.info(request, describe_closure(entry))
    if entry.screening_id and not is_nurse(request):
        return redirect("screening", entry.screening_id)
    return redirect("queue")
