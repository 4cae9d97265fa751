"""Inventory entries of the API: responses stored for retries, and rate-limit counters."""

import zlib
from collections.abc import Collection
from datetime import timedelta

import orjson
from django.db.models import Q

from diagnosis_site.api.models import IdempotencyRecord
from diagnosis_site.api.services import delete_expired_api_rows
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.clinics.access import get_scope
from diagnosis_site.inventory import DataSubject, Erasure, PatientDataStore, Store, register_store

MAX_REQUEST_DURATION = timedelta(hours=1)


def find_responses_containing(subject: DataSubject) -> list[str]:
    """Return the keys of stored responses that contain a record number or name of `subject`."""
    json_strings = [orjson.dumps(text) for text in subject.record_numbers | subject.names]
    keys = []
    # In another clinic's response, the same record number is another patient's.
    in_scope = Q(clinic=None) | Q(clinic__in=get_scope().selected_clinics)
    records = IdempotencyRecord.objects.filter(in_scope).exclude(body=None)
    for key, body in records.values_list("key", "body").iterator(100):
        content = zlib.decompress(body or b"")
        if any(json_string in content for json_string in json_strings):
            keys.append(key)
    return keys


def erase_responses(erasure: Erasure, keys: Collection[str]) -> None:
    """Clear the bodies of the responses in `keys`, and of requests that audited a deleted row.

    The key is kept to block a retry. Visits and assessments are matched as well as patients,
    because one can be created without a patient and assigned later.
    """
    IdempotencyRecord.objects.filter(key__in=keys).update(body=None)
    entries = AuditEntry.objects.filter(
        Q(patient__in=erasure.subject.patient_ids) | Q(subject__in=erasure.deleted_ids)
    )
    if (
        oldest_finished_at := IdempotencyRecord.objects.order_by("finished_at")
        .values_list("finished_at", flat=True)
        .first()
    ):
        for user_id, at in set(entries.values_list("user", "at")):
            if at + MAX_REQUEST_DURATION >= oldest_finished_at:
                IdempotencyRecord.objects.filter(
                    user=user_id,
                    started_at__lte=at,
                    finished_at__range=(at, at + MAX_REQUEST_DURATION),
                ).update(body=None)


register_store(
    PatientDataStore(
        name="API responses kept for retries",
        tables=("api.IdempotencyRecord",),
        retention="24 hours",
        find_matches=find_responses_containing,
        erase=erase_responses,
        erase_order=2,  # after the stores that fill `Erasure.deleted_ids`
        delete_expired=delete_expired_api_rows,
        exemption="Not exported: they repeat the other stores, and a batch's names other patients.",
    )
)
register_store(Store(name="API rate-limit counters", tables=("api.CallCount",)))
