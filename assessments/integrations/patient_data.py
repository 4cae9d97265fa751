"""Inventory entries of the FHIR and CDS Hooks integration."""

from collections.abc import Collection

from assessments.integrations.models import Prefill
from assessments.integrations.retention import delete_expired_cds_rows, delete_expired_codes
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    Store,
    register_store,
)


def export_prefills(subject: DataSubject, _: Collection[object]) -> ExportSections:
    prefills = Prefill.objects.filter(record_number__in=subject.record_numbers)
    return {"prefills": list(prefills.order_by("id").values())}


def erase_prefills(erasure: Erasure, _: Collection[object]) -> None:
    Prefill.objects.filter(record_number__in=erasure.subject.record_numbers).delete()


register_store(
    PatientDataStore(
        name="CDS Hooks links",
        tables=("standards.Prefill",),
        retention="Until the card's link expires",
        export=export_prefills,
        erase=erase_prefills,
        delete_expired=delete_expired_cds_rows,
    )
)
register_store(
    Store(
        name="CDS Hooks clients",
        tables=("standards.CdsClient", "standards.UsedJwt", "standards.Feedback"),
    )
)
register_store(
    Store(
        name="Health record codes",
        tables=("standards.CodeMapping", "standards.UnmappedCode"),
        delete_expired=delete_expired_codes,
    )
)
