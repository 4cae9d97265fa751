"""Queries for the audit entries that concern a patient indirectly, through an export."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.clinics.access import use_permitted_clinics
from patients.models import RecordExport, Visit
from patients.selectors import list_patient_aliases

MOVED_AWAY_ACTION = "record.moved_away"
RECORDS_EXPORTED_ACTION = "records.exported"


@use_permitted_clinics()
def get_audit_scope(patient_id: UUID) -> tuple[list[UUID], list[UUID]]:
    """Return the ids of a patient and their duplicates, and of the exports that included them."""
    patient_ids = [alias.id for alias in list_patient_aliases(patient_id)] or [patient_id]
    return patient_ids, find_export_ids(patient_ids)


def find_export_ids(patient_ids: Collection[UUID]) -> list[UUID]:
    """Return the ids of CSV exports that included a current or former visit of `patient_ids`."""
    moves = AuditEntry.objects.filter(patient__in=patient_ids, action=MOVED_AWAY_ACTION)
    moved_ids = list(moves.values_list("subject", flat=True))
    visits = list(Visit.objects.filter(Q(patient__in=patient_ids) | Q(id__in=moved_ids)))
    exports = RecordExport.objects.filter(disease__in={visit.disease for visit in visits})
    return [export.id for export in exports if any(map(export.includes, visits))]


def select_export_entries(patient_ids: Collection[UUID]) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(subject__in=find_export_ids(patient_ids)).order_by("id")
