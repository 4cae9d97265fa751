from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from diagnosis_site.clinics.access import ClinicOwnedModel, ClinicScopedQuerySet
from diagnosis_site.ids import UUIDModel
from patients.models import Patient, Visit

MAX_REMOVAL_REASON_LENGTH = 200


class Screening(UUIDModel, ClinicOwnedModel):
    """The `answers` to the questionnaire, as last entered, that gave a visit per disease.

    It names no patient, so that it follows its visits through merges and moves.
    """

    answers = models.JSONField()
    submission = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = ClinicScopedQuerySet["Screening"].as_manager()

    def __str__(self) -> str:
        return f"Screening {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("screening", args=[self.id])


class ScreeningVisit(models.Model):
    """Links `visit` to `screening`, whose answers gave its revision `revision_number`."""

    clinic_path = "screening__clinic"

    visit = models.OneToOneField(
        Visit, models.CASCADE, primary_key=True, related_name="screening_link"
    )
    screening = models.ForeignKey(Screening, models.CASCADE, related_name="visit_links")
    revision_number = models.PositiveIntegerField(default=1)

    objects = ClinicScopedQuerySet["ScreeningVisit"].as_manager()

    def __str__(self) -> str:
        return f"Visit {self.visit_id} of screening {self.screening_id}"


class QueueStatus(models.TextChoices):
    WAITING = "waiting"
    COMPLETED = "completed"
    REMOVED = "removed"


class QueueEntry(UUIDModel, ClinicOwnedModel):
    """A screening that a nurse has started, for a doctor to complete.

    `form_data` is the text of the form's inputs, because an urgent entry may hold invalid answers.
    """

    is_shared_in_group = False

    patient = models.ForeignKey(Patient, models.CASCADE, null=True, related_name="+")
    form_data = models.JSONField()
    is_urgent = models.BooleanField()
    status = models.CharField(max_length=10, choices=QueueStatus, default=QueueStatus.WAITING)
    version = models.PositiveIntegerField(default=1)  # for optimistic locking
    submission = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001
    doctor = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    opened_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)
    closed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    closed_at = models.DateTimeField(null=True)
    removal_reason = models.CharField(max_length=MAX_REMOVAL_REASON_LENGTH, blank=True)
    screening = models.ForeignKey(Screening, models.SET_NULL, null=True, related_name="+")

    objects = ClinicScopedQuerySet["QueueEntry"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["status", "closed_at"], name="queue_entry_by_status")]

    def __str__(self) -> str:
        return f"Queue entry {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("queue-entry", args=[self.id])

    @property
    def current_patient(self) -> Patient | None:
        """`patient`, or the patient into whom it was merged."""
        return self.patient and (self.patient.merged_into or self.patient)
