"""Writing and exporting audit entries. Actions are named `noun.verb`: `assessment.viewed`."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from django.contrib.auth import get_user_model
from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction
from django.utils import timezone

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.selectors import AuditSearch
from diagnosis_site.db.bulk import insert_rows


def record_audit_entry(
    user: AbstractBaseUser, action: str, *, patient: UUID | None = None, subject: UUID | None = None
) -> None:
    """Record that `user` performed `action` on the ids `patient` and `subject`."""
    AuditEntry.objects.create(
        at=timezone.now(), user_id=user.pk, action=action, patient=patient, subject=subject
    )


@transaction.atomic(savepoint=False)
def record_audit_entries(
    user: AbstractBaseUser,
    action: str,
    *,
    patients: Sequence[UUID | None],
    subjects: Sequence[UUID | None] | None = None,
) -> None:
    """Bulk-insert one entry per item of `patients`, paired by index with `subjects`."""
    columns = {"patient": patients, "subject": subjects or [None] * len(patients)}
    insert_rows(AuditEntry, columns, at=timezone.now(), user_id=user.pk, action=action)


def export_audit_entries(
    *, user: AbstractBaseUser, search: AuditSearch
) -> Iterator[tuple[object, ...]]:
    """Audit the export, and return the entries of `search` as rows of `EXPORT_COLUMNS`."""
    record_audit_entry(user, "audit.exported", patient=search.patient, subject=search.subject)
    usernames = dict(get_user_model().objects.values_list("id", "username"))
    zone = timezone.get_current_timezone()
    return (
        (entry_id, at.astimezone(zone).isoformat(), usernames.get(user_id, user_id), *other_columns)
        for entry_id, at, user_id, *other_columns in search.iter_rows()
    )
