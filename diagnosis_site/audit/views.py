"""The audit trail's page and CSV export."""

from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import FETCH_PEERS
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from diagnosis_site.audit.forms import AuditFilterForm
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.selectors import EXPORT_COLUMNS, get_audit_page, list_recorded_actions
from diagnosis_site.audit.services import export_audit_entries
from diagnosis_site.spreadsheet import build_csv_response

PAGE_SIZE = 50
# Labels that differ from the stored action. A site with one clinic never shows the word "clinic".
ACTION_LABELS = {"clinic.changed": "Settings changed"}


class AuditEntryRow(NamedTuple):
    """An audit entry with the labels and URLs of its table row."""

    entry: AuditEntry
    user_label: str
    action: str
    patient_url: str
    subject_url: str
    subject_name: str


def list_entries(request: HttpRequest) -> HttpResponse:
    form = AuditFilterForm(request.GET)
    users = get_user_model().objects.order_by("is_service", "username")
    _set_choices(form, "user", "Anyone", {user.username: user.audit_label for user in users})
    _set_choices(
        form,
        "action",
        "Any action",
        {name: _format_action(name) for name in list_recorded_actions()},
    )
    if not form.is_valid():
        return render(request, "audit/entry_list.html", {"form": form}, status=400)
    assert request.user.is_authenticated
    entries, next_cursor = get_audit_page(
        user=request.user,
        search=form.build_search(),
        page_size=PAGE_SIZE,
        cursor=form.cleaned_data["cursor"],
    )
    rows = list(_build_rows(entries, _get_subject_names(entries)))
    return render(
        request, "audit/entry_list.html", {"form": form, "rows": rows, "next_cursor": next_cursor}
    )


def export_entries(request: HttpRequest) -> HttpResponseBase:
    form = AuditFilterForm(request.GET)
    if not form.is_valid():
        return list_entries(request)
    assert request.user.is_authenticated
    rows = export_audit_entries(user=request.user, search=form.build_search())
    return build_csv_response("audit-trail.csv", EXPORT_COLUMNS, rows)


def _set_choices(
    form: AuditFilterForm, name: str, blank_label: str, choices: dict[str, str]
) -> None:
    """Set the `choices` of the field `name`, adding the submitted value so it stays selected."""
    options = {"": blank_label, **choices}
    options.setdefault(submitted_value := form.data.get(name, ""), submitted_value)
    form.fields[name].widget.choices = list(options.items())


def _build_rows(
    entries: list[AuditEntry], subject_names: dict[UUID, str]
) -> Iterator[AuditEntryRow]:
    for entry in entries:
        is_assessment = entry.action.startswith("assessment.")
        yield AuditEntryRow(
            entry,
            entry.user.audit_label,
            _format_action(entry.action),
            _build_optional_url("patient", entry.patient),
            _build_optional_url("assessment", entry.subject) if is_assessment else "",
            subject_names.get(entry.subject, "") if entry.subject else "",
        )


def _get_subject_names(entries: list[AuditEntry]) -> dict[UUID, str]:
    subject_ids = {entry.subject for entry in entries}
    return _get_clinic_names() | {
        subject.id: str(subject)
        for label in settings.AUDIT_NAMED_SUBJECTS
        for subject in apps.get_model(label)
        .objects.fetch_mode(FETCH_PEERS)
        .filter(id__in=subject_ids)
    }


def _get_clinic_names() -> dict[UUID, str]:
    """Return clinic names by audit subject. The clinics app imports this one, hence the lookup."""
    clinics = apps.get_model("clinics.Clinic").objects.all()
    return {
        clinic.audit_subject: clinic.name if len(clinics) > 1 else "This site" for clinic in clinics
    }


def _format_action(action: str) -> str:
    label = action.replace(".", " ").replace("_", " ").capitalize().replace("Cds ", "CDS ")
    return ACTION_LABELS.get(action, label)


def _build_optional_url(name: str, object_id: UUID | None) -> str:
    return reverse(name, args=[object_id]) if object_id else ""
