"""Imports, their saved mappings, and the provenance that three-way merges need."""

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from diagnosis_site.clinics.access import ClinicOwnedModel, ClinicScopedQuerySet
from diagnosis_site.ids import UUIDModel
from diagnosis_site.jobs.models import Job
from diseases import get_disease


class ImportStatus(models.TextChoices):
    CHECKING = "checking"
    NEEDS_INPUT = "needs_input", "Needs answers"
    READY = "ready"
    COMMITTING = "committing"
    COMMITTED = "committed"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"
    ABANDONED = "abandoned"


RUNNING_STATUSES = (ImportStatus.CHECKING, ImportStatus.COMMITTING)
AWAITING_ADMIN_STATUSES = (ImportStatus.NEEDS_INPUT, ImportStatus.READY)
OPEN_STATUSES = (*RUNNING_STATUSES, *AWAITING_ADMIN_STATUSES)


class Import(UUIDModel, ClinicOwnedModel):
    """A file of records. Its rows are visible only while its status is `committed`."""

    disease = models.CharField(max_length=30)
    status = models.CharField(max_length=12, choices=ImportStatus, default=ImportStatus.CHECKING)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now)
    file_name = models.CharField(max_length=200, blank=True)
    source = models.CharField(max_length=10, default="hospital")
    holds_files = models.BooleanField(default=False)
    answers = models.JSONField(default=dict)  # the admin's answers, by question id
    mapping = models.JSONField(default=dict)  # every decision of the last parse
    preview = models.JSONField(default=dict)
    message = models.TextField(blank=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    is_writing = models.BooleanField(default=False)
    # Set at commit. The latest visit date in the file tells which of two files is older.
    latest_date = models.DateField(null=True)
    heading_mappings = models.JSONField(default=dict)  # which later files inherit
    has_matched_rows = models.BooleanField(default=True)  # False if it predates `MatchedRow`
    purged_at = models.DateTimeField(null=True)

    objects = ClinicScopedQuerySet["Import"].as_manager()

    class Meta:
        constraints = [
            # Two imports that wrote at once could not see each other's rows, and would duplicate.
            models.UniqueConstraint(
                fields=["is_writing"], condition=models.Q(is_writing=True), name="one_import_writes"
            )
        ]

    def __str__(self) -> str:
        return f"Import of {self.disease} records"

    @property
    def disease_name(self) -> str:
        return get_disease(self.disease).name

    @property
    def upload_name(self) -> str:
        return f"imports/{self.id}"

    @property
    def problems_name(self) -> str:
        return f"imports/{self.id}-problems.csv"

    @property
    def decisions(self) -> list[dict[str, Any]]:
        return self.mapping.get("decisions", []) if self.status not in RUNNING_STATUSES else []

    @property
    def questions(self) -> list[dict[str, Any]]:
        return [decision for decision in self.decisions if decision["answer"] is None]


class SavedMapping(ClinicOwnedModel):
    """The mapping answers of the last committed file whose headings hash to `layout`."""

    layout = models.CharField(max_length=64, primary_key=True)
    answers = models.JSONField()

    objects = ClinicScopedQuerySet["SavedMapping"].as_manager()

    def __str__(self) -> str:
        return f"Mapping {self.layout[:8]}"


class MatchKind(models.TextChoices):
    NUMBER = "number"  # the row and the visit have the same record number
    ANSWERS = "answers"  # the row has no record number
    LINK = "link"  # the visit had no patient, and takes the row's record number


class MatchedRow(models.Model):
    """A file's row that matched a stored visit: the base of the next three-way merge.

    A row that created a visit needs none, because the first revision and outcome hold its cells.
    One import writes at a time, so `id` is in commit order.
    """

    clinic_path = "origin__clinic"

    id = models.BigAutoField(primary_key=True)
    origin = models.ForeignKey(Import, models.PROTECT, related_name="+")
    visit = models.ForeignKey("patients.Visit", models.CASCADE, related_name="matched_rows")
    kind = models.CharField(max_length=10, choices=MatchKind)
    # The patient that a link assigns when the import is committed; null afterwards.
    pending_patient = models.ForeignKey(
        "patients.Patient", models.CASCADE, null=True, related_name="+"
    )
    answers = models.JSONField()
    outcome = models.JSONField(null=True)
    unapplied_fields = models.JSONField()  # where the stored value took precedence

    objects = ClinicScopedQuerySet["MatchedRow"].as_manager()

    def __str__(self) -> str:
        return f"Row of import {self.origin_id} for visit {self.visit_id}"


class ChangeKind(models.TextChoices):
    MISMATCH = "mismatch", "Patient mismatches"
    DOUBT = "doubt", "Doubtful outcomes"
    CONFLICT = "conflict", "Conflicts"
    REVISION = "revision", "Changed values"
    LATE_RESULT = "late_result", "Late results"


class ChangeReason(models.TextChoices):
    USER_ENTRY = "user_entry", "A person entered the stored value"
    OLDER_FILE = "older_file", "The stored value comes from a newer file"
    CONTRADICTION = "contradiction", "The row contradicts a value that a person entered"
    STORED_PATIENT = "stored_patient", "Differs from the stored patient"
    EARLIER_ROW = "earlier_row", "Differs from an earlier row with this record number"
    OUTCOME_BEFORE_VISIT = "outcome_before_visit", "The test is dated long before the visit"
    RESULT_WITHOUT_DIAGNOSIS = "result_without_diagnosis", "It has a result but no diagnosis"


class Resolution(models.TextChoices):
    KEEP_STORED = "keep_stored", "Keep the stored value"
    USE_FILE = "use_file", "Use the file’s value"
    SKIP_ROW = "skip_row", "Leave the row out"
    SAME_PATIENT = "same_patient", "The same patient: store the row"
    AS_WRITTEN = "as_written", "It is correct: store the row"


class PreviewChange(models.Model):
    """One difference between an open import's row and stored data. Deleted when the import ends."""

    clinic_path = "origin__clinic"

    id = models.BigAutoField(primary_key=True)
    origin = models.ForeignKey(Import, models.PROTECT, related_name="+", db_index=False)
    visit = models.ForeignKey("patients.Visit", models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=12, choices=ChangeKind)
    row = models.PositiveIntegerField()  # as a spreadsheet numbers it
    record_number = models.TextField(blank=True)
    field = models.TextField(blank=True)
    stored_value = models.TextField()
    file_value = models.TextField()
    reason = models.CharField(max_length=30, choices=ChangeReason, blank=True)
    question_id = models.CharField(max_length=32, blank=True)
    resolution = models.CharField(max_length=12, choices=Resolution, blank=True)

    objects = ClinicScopedQuerySet["PreviewChange"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["origin", "kind", "id"], name="preview_change_page")]

    def __str__(self) -> str:
        return f"{self.kind} in row {self.row} of import {self.origin_id}"


class Restoration(models.Model):
    """Marks a revision that a withdrawal computed, to distinguish it from a user's entry."""

    clinic_path = "revision__visit__clinic"

    revision = models.OneToOneField(
        "patients.Revision", models.CASCADE, primary_key=True, related_name="restoration"
    )
    # The answers of the withdrawn import that created the visit, where the visit depends on them.
    inherited_answers = models.JSONField()

    objects = ClinicScopedQuerySet["Restoration"].as_manager()

    def __str__(self) -> str:
        return f"Restoration by revision {self.revision_id}"
