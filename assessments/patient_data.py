"""Inventory entries of assessments and their monitoring."""

from collections.abc import Collection

from django.db.models import QuerySet

from assessments.file_scoring import patient_data as _file_store  # noqa: F401 (registers its store)
from assessments.models import Assessment, Opinion, RecallNote
from assessments.monitoring.services import enqueue_review
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    Store,
    export_rows,
    register_store,
)

INTERNAL_FIELDS = ("urgency", "is_closed", "closed_by", "is_rescreen", "submission")


def export_assessments(subject: DataSubject, _: Collection[object]) -> ExportSections:
    """Return the assessments, opinions and recall notes of the patients in `subject`."""
    assessments = Assessment.objects.filter(visit__patient__in=subject.patient_ids)
    return {
        "assessments": export_rows(assessments, *INTERNAL_FIELDS),
        "opinions": export_rows(Opinion.objects.filter(assessment__in=assessments)),
        "recall_notes": export_rows(_select_recall_notes(subject)),
    }


def erase_assessments(erasure: Erasure, _: Collection[object]) -> None:
    """Delete the assessments of `erasure.subject`, and enqueue a review without them."""
    _select_recall_notes(erasure.subject).delete()
    assessments = Assessment.objects.filter(visit__patient__in=erasure.subject.patient_ids)
    if assessment_ids := list(assessments.values_list("id", flat=True)):
        assessments.delete()
        erasure.deleted_ids.update(assessment_ids)
        erasure.counts["assessments"] += len(assessment_ids)
        enqueue_review()


def _select_recall_notes(subject: DataSubject) -> QuerySet[RecallNote]:
    return RecallNote.objects.filter(visit__patient__in=subject.patient_ids)


register_store(
    PatientDataStore(
        name="Results, opinions and recall notes",
        tables=("assessments.Assessment", "assessments.Opinion", "assessments.RecallNote"),
        retention="Until the patient is erased",
        export=export_assessments,
        erase=erase_assessments,
    )
)
register_store(Store(name="Monitoring totals", tables=("assessments.Review",)))
