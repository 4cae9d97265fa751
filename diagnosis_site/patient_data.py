"""Inventory entries of the site's own tables, and of the files in its directory."""

import time
from collections.abc import Collection
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F

from diagnosis_site.accounts.form_recovery.storage import delete_expired_pending_forms
from diagnosis_site.accounts.submissions import delete_expired_submissions
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.db.sqlite import truncate_write_ahead_log
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    Store,
    register_store,
)
from diagnosis_site.operations.cleanup import delete_expired_sessions, delete_incomplete_uploads

UPGRADE_BACKUP_PATTERN = "backups/before-*"
UPGRADE_BACKUP_RETENTION_PERIOD = timedelta(days=30)


def export_audit_trail(subject: DataSubject, _: Collection[object]) -> ExportSections:
    entries = AuditEntry.objects.filter(patient__in=subject.patient_ids).order_by("id")
    return {"audit_trail": list(entries.values("at", "action", "subject", by=F("user__username")))}


def list_upgrade_backups() -> list[Path]:
    return list(settings.HOME.glob(UPGRADE_BACKUP_PATTERN))


def erase_upgrade_backups(erasure: Erasure, _: Collection[object]) -> None:
    """Delete every automatic backup: restoring one would recreate the erased patient."""
    for path in list_upgrade_backups():
        erasure.counts["upgrade_backups"] += 1
        transaction.on_commit(partial(path.unlink, missing_ok=True), robust=True)


def delete_expired_upgrade_backups() -> None:
    for path in list_upgrade_backups():
        if time.time() - path.stat().st_mtime > UPGRADE_BACKUP_RETENTION_PERIOD.total_seconds():
            path.unlink()


register_store(
    PatientDataStore(
        name="Audit trail",
        tables=("audit.AuditEntry",),
        retention="For good",
        export=export_audit_trail,
        exemption="It holds ids and never values, and must show who erased a patient.",
    )
)
register_store(
    PatientDataStore(
        name="Forms held during sign-in",
        tables=("accounts.PendingForm",),
        retention="8 hours",
        delete_expired=delete_expired_pending_forms,
        exemption="They are encrypted with a key that only their author's browser has.",
    )
)
register_store(
    PatientDataStore(
        name="Uploads being received",
        home_paths=("incoming/*",),
        retention="Until the request ends, or an hour if its process was killed",
        delete_expired=delete_incomplete_uploads,
        exemption="They are incomplete, and no page or job can read one that was left behind.",
    )
)
register_store(
    PatientDataStore(
        name="Backups made before an upgrade",
        home_paths=(UPGRADE_BACKUP_PATTERN,),
        retention="30 days, or until any patient is erased",
        erase=erase_upgrade_backups,
        delete_expired=delete_expired_upgrade_backups,
        exemption="Not exported: they are earlier copies of the other stores.",
    )
)
register_store(
    PatientDataStore(
        name="SQLite's files",
        home_paths=("pretest.sqlite3", "pretest.sqlite3-*"),
        retention="Deleted rows are overwritten as soon as no backup is reading them",
        erase=lambda *_: transaction.on_commit(truncate_write_ahead_log, robust=True),
        erase_order=3,  # its `on_commit` callback must follow those that write
        delete_expired=truncate_write_ahead_log,
        exemption="Not exported: they hold the tables of the other stores.",
    )
)
register_store(
    Store(
        name="Accounts",
        tables=(
            "accounts.ExternalIdentity",
            "accounts.LoginPolicy",
            "accounts.Token",
            "accounts.User",
            "accounts.User_clinics",
            "auth.Group",
            "auth.Group_permissions",
            "auth.Permission",
            "axes.AccessAttempt",
            "axes.AccessAttemptExpiration",
            "axes.AccessFailureLog",
            "axes.AccessLog",
            "contenttypes.ContentType",
            "otp_totp.TOTPDevice",
            "sessions.Session",
        ),
        delete_expired=delete_expired_sessions,
    )
)
register_store(
    Store(
        name="Form submissions",
        tables=("accounts.FormSubmission",),
        delete_expired=delete_expired_submissions,
    )
)
register_store(Store(name="Clinics", tables=("clinics.Clinic",)))
register_store(Store(name="Key and lock files", home_paths=("secret_key", "*.lock", "locks/*")))
