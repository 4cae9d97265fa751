"""The recall list, and the page of one of its rows. Nurses see no probability on either."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext

from assessments.clinic.recall_forms import RecallForm
from assessments.clinic.selectors.patients import audit_listed_patients
from assessments.clinic.selectors.recalls import get_latest_notes, select_notes, view_recall
from assessments.clinic.selectors.worklist import (
    WorklistFilters,
    is_pending,
    list_pending_assessments,
)
from assessments.clinic.services.recalls import update_recall
from assessments.models import Assessment, RecallNote
from assessments.presenters.result import ResultPresenter
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_roles
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.models import Role
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.pagination import build_cursor_page, get_uuid_parameter
from diseases import list_disease_keys, list_diseases

WORKLIST_PAGE_SIZE = 25
FILTER_PARAMETERS = ("disease", "overdue", "mine")


@dataclass(frozen=True)
class WorklistRow:
    assessment: Assessment
    presenter: ResultPresenter
    note: RecallNote | None = None

    @property
    def overdue_days(self) -> int:
        today = timezone.localdate()
        return max(0, (today - (self.assessment.due_date or today)).days)


@allow_roles(Role.DOCTOR, Role.NURSE)
def show_worklist(request: AuthenticatedRequest) -> HttpResponse:
    """Render a page of the recall list, filtered by `FILTER_PARAMETERS`."""
    requested_key, cursor = request.GET.get("disease"), get_uuid_parameter(request, "after")
    filters = WorklistFilters(
        disease=requested_key if requested_key in list_disease_keys() else None,
        owner_id=request.user.id if request.GET.get("mine") else None,
        is_overdue=True if request.GET.get("overdue") else None,
    )
    assessments = list_pending_assessments(
        user=request.user, filters=filters, after_id=cursor, limit=WORKLIST_PAGE_SIZE + 1
    )
    page = build_cursor_page(assessments, WORKLIST_PAGE_SIZE, cursor)
    audit_listed_patients(request.user, [assessment.visit.patient_id for assessment in page])
    notes = get_latest_notes(page.rows)
    context = {
        "page": page,
        "rows": [
            WorklistRow(row, ResultPresenter(row.result, {}), notes.get(row.visit_id))
            for row in page
        ],
        "diseases": list_diseases(),
        "filters": filters,
        "filter_query": _build_filter_query(request),
    }
    return render(request, "clinic/worklist.html", context)


@allow_roles(Role.DOCTOR, Role.NURSE)
def edit_recall(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the recall of assessment `id` with its notes, or save the posted changes."""
    assessment = view_recall(user=request.user, assessment_id=id)
    form = RecallForm(assessment, get_post_data(request))
    worklist_url = f"{reverse('worklist')}{_build_filter_query(request)}"
    if form.is_valid():
        with catch_form_errors(form):
            note = form.cleaned_data["note"]
            update_recall(
                user=request.user, assessment_id=id, changes=form.get_changes(), note=note
            )
            messages.success(request, gettext("The recall was saved."))
            return redirect(worklist_url)
    context: dict[str, Any] = {
        "row": WorklistRow(assessment, ResultPresenter(assessment.result, {})),
        "form": restore_form(request, form),
        "is_pending": is_pending(user=request.user, assessment_id=id),
        "notes": select_notes([assessment.visit_id]).reverse(),
        "worklist_url": worklist_url,
    }
    return render(request, "clinic/recall.html", context)


def _build_filter_query(request: AuthenticatedRequest) -> str:
    """Return the query string of the filters in `request`, with its "?", or an empty string."""
    query = urlencode(
        {name: request.GET[name] for name in FILTER_PARAMETERS if name in request.GET}
    )
    return query and f"?{query}"
