"""Inventory entries of screenings and the doctors' queue."""

from collections.abc import Collection

from django.db.models import QuerySet

from assessments.screening.models import QueueEntry, Screening, ScreeningVisit
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    export_rows,
    register_store,
)


def _select_links(subject: DataSubject) -> QuerySet[ScreeningVisit]:
    return ScreeningVisit.objects.filter(visit__patient__in=subject.patient_ids)


def _select_screenings(subject: DataSubject) -> QuerySet[Screening]:
    return Screening.objects.filter(id__in=_select_links(subject).values("screening"))


def export_screenings(subject: DataSubject, _: Collection[object]) -> ExportSections:
    """Return the screenings and queue entries of the patients in `subject`."""
    entries = QueueEntry.objects.filter(patient__in=subject.patient_ids)
    return {
        "screenings": export_rows(_select_screenings(subject), "submission"),
        "screening_records": export_rows(_select_links(subject)),
        "queue_entries": export_rows(entries, "submission"),
    }


def erase_screenings(erasure: Erasure, _: Collection[object]) -> None:
    """Delete each screening with a visit of `erasure.subject`, and their queue entries."""
    screening_ids = list(_select_screenings(erasure.subject).values_list("id", flat=True))
    erasure.deleted_ids.update(screening_ids)
    QueueEntry.objects.filter(patient__in=erasure.subject.patient_ids).delete()
    Screening.objects.filter(id__in=screening_ids).delete()


register_store(
    PatientDataStore(
        name="Screenings and the doctors' queue",
        tables=("screening.Screening", "screening.ScreeningVisit", "screening.QueueEntry"),
        retention="Until the patient is erased",
        export=export_screenings,
        erase=erase_screenings,
    )
)
