"""Inventory entries of patients and their records."""

from collections.abc import Collection

from django.db.models import F

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    Store,
    export_rows,
    register_store,
)
from patients.audit_scope import select_export_entries
from patients.imports import patient_data as _import_store  # noqa: F401 (registers its store)
from patients.models import Outcome, Patient, Revision, Visit


def export_patient_rows(subject: DataSubject, _: Collection[object]) -> ExportSections:
    """Return the patients, visits, revisions and outcomes of `subject` as export sections.

    Hidden rows of uncommitted and withdrawn imports are included, because they are stored.
    """
    patient_ids = subject.patient_ids
    return {
        "patients": export_rows(
            Patient.objects.filter(id__in=patient_ids), "folded_name", "numbering_group"
        ),
        "records": export_rows(Visit.objects.filter(patient__in=patient_ids)),
        "revisions": export_rows(Revision.objects.filter(visit__patient__in=patient_ids)),
        "outcomes": export_rows(Outcome.objects.filter(visit__patient__in=patient_ids)),
    }


def erase_patient_rows(erasure: Erasure, _: Collection[object]) -> None:
    patient_ids = erasure.subject.patient_ids
    visits = Visit.objects.filter(patient__in=patient_ids)
    erasure.deleted_ids.update(patient_ids, visits.values_list("id", flat=True))
    counts_by_table = Patient.objects.filter(id__in=patient_ids).delete()[1]
    for name, model in {"records": Visit, "revisions": Revision, "outcomes": Outcome}.items():
        erasure.counts[name] += counts_by_table.get(model._meta.label, 0)


def export_downloads(subject: DataSubject, _: Collection[object]) -> ExportSections:
    audit_entries = select_export_entries(subject.patient_ids)
    return {"downloads": list(audit_entries.values("at", "action", by=F("user__username")))}


def copy_downloads_to_audit_trail(erasure: Erasure, _: Collection[object]) -> None:
    """Copy each download's audit entry with the patient's id, before their visits are deleted."""
    patient_ids = erasure.subject.patient_ids
    AuditEntry.objects.bulk_create(
        AuditEntry(
            at=audit_entry.at,
            user_id=audit_entry.user_id,
            action=audit_entry.action,
            patient=patient_ids[0],
        )
        for audit_entry in select_export_entries(patient_ids)
    )


register_store(Store(name="Custom field definitions", tables=("patients.CustomField",)))
register_store(
    PatientDataStore(
        name="Patients and records",
        tables=("patients.Patient", "patients.Visit", "patients.Revision", "patients.Outcome"),
        retention="Until the patient is erased",
        export=export_patient_rows,
        erase=erase_patient_rows,
        erase_order=1,  # the other stores find their rows through these
    )
)
register_store(
    PatientDataStore(
        name="Scope of each records download",
        tables=("patients.RecordExport",),
        retention="For good, as part of the audit trail",
        export=export_downloads,
        erase=copy_downloads_to_audit_trail,
    )
)
