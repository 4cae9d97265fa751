"""Permanent deletion of a withdrawn import's hidden rows."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.db.sqlite import truncate_write_ahead_log
from diagnosis_site.exceptions import ConflictError
from diagnosis_site.jobs.context import JobContext
from diagnosis_site.jobs.models import UNFINISHED_STATUSES
from diagnosis_site.jobs.services import enqueue_job
from patients.imports.signals import revisions_purging
from patients.imports.transactions import ThrottledTransactions
from patients.locks import patient_transaction
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import OPEN_STATUSES, Import, ImportStatus, MatchedRow

PURGE_TASK = "imports.purge"


@patient_transaction()
def start_purge(*, user: User, file_import: Import) -> None:
    """Queue the purge of `file_import`. Does nothing if it is queued or purged already."""
    imports = Import.objects.filter(id=file_import.id)
    file_import = imports.select_for_update().get()
    if file_import.status != ImportStatus.WITHDRAWN:
        raise ConflictError(
            f"Only a withdrawn import can be purged. This one is {file_import.status}."
        )
    if (
        not file_import.purged_at
        and not imports.filter(job__status__in=UNFINISHED_STATUSES).exists()
    ):
        imports.update(
            job=enqueue_job(PURGE_TASK, subject=file_import.id, arguments={"user": str(user.id)})
        )


def purge_rows(context: JobContext) -> None:
    """Job: delete the import's hidden visits and patients, and its rows on other visits."""
    assert context.job.subject
    file_import = Import.objects.get(id=context.job.subject)
    with use_clinic(file_import.clinic_id):
        _delete_hidden_rows(context, file_import)


def _delete_hidden_rows(context: JobContext, file_import: Import) -> None:
    user = User.objects.get(id=context.job.arguments["user"])
    transactions = ThrottledTransactions(context)
    revision_sets = [
        Revision.objects.filter(visit__origin=file_import),
        _select_unused_revisions(file_import),
    ]
    revision_ids = [
        revision_id for rows in revision_sets for revision_id in rows.values_list("id", flat=True)
    ]
    transactions.execute(
        lambda: revisions_purging.send(Import, user=user, revision_ids=revision_ids), exclusive=True
    )
    finished_imports = Import.objects.exclude(status__in=(*OPEN_STATUSES, ImportStatus.COMMITTED))
    has_visit = Exists(Visit.objects.filter(patient=OuterRef("id")))
    row_sets: list[QuerySet[Any]] = [
        MatchedRow.objects.filter(origin=file_import),
        Outcome.objects.filter(origin=file_import),
        revision_sets[1],
        Visit.objects.filter(origin=file_import),
        Patient.objects.filter(~has_visit, origin__in=finished_imports),
    ]
    for index, rows in enumerate(row_sets):
        context.report_progress(index / len(row_sets), "Deleting records")
        transactions.delete_with_dependents(rows)
    with context.finish_in_transaction():
        imports = Import.objects.filter(id=file_import.id)
        imports.update(purged_at=timezone.now(), preview={}, mapping={}, heading_mappings={})
        record_audit_entry(user, "import.purged", subject=file_import.id)
        transaction.on_commit(truncate_write_ahead_log, robust=True)


def _select_unused_revisions(file_import: Import) -> QuerySet[Revision]:
    """Select the import's revisions of surviving visits that only a restoration follows.

    A revision that another author's revision is based on stays hidden: that author's revision
    repeats its values, and the difference between the two identifies that author's own changes.
    """
    later = Revision.objects.filter(visit=OuterRef("visit"), number__gt=OuterRef("number"))
    own_revisions = Revision.objects.filter(origin=file_import).exclude(visit__origin=file_import)
    with_next = own_revisions.alias(next_id=Subquery(later.order_by("number").values("id")[:1]))
    return with_next.filter(
        ~Exists(Revision.objects.filter(id=OuterRef("next_id"), restoration=None))
    )
