from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from diagnosis_site.clinics.access import ClinicOwnedModel, ClinicScopedQuerySet, find_clinic_key
from diagnosis_site.ids import UUIDModel
from diseases.guidelines import Band
from models_registry.models import ModelVersion, SitePolicy
from patients.models import Revision, Visit
from patients.models.imports import Import

if TYPE_CHECKING:
    from assessments.scoring.types import StoredResult

OPEN_ASSESSMENT_FILTER = models.Q(is_closed=False, due_date__isnull=False)
MAX_NOTE_LENGTH = 500


class Assessment(UUIDModel, ClinicOwnedModel):
    """A stored result, with the revision, model version and policy that reproduce it."""

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="assessments", db_index=False)
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="assessments")
    # The version that was active, whether or not it produced a probability.
    model_version = models.ForeignKey(
        ModelVersion, models.PROTECT, null=True, related_name="+", db_index=False
    )
    policy = models.ForeignKey(SitePolicy, models.PROTECT, related_name="+", db_index=False)
    disease = models.CharField(max_length=30)
    probability = models.FloatField(null=True)
    band = models.PositiveSmallIntegerField()  # a `Band`, so that it sorts by urgency
    result = models.JSONField()
    # Copies from `result`, so that monitoring reads an index and no JSON document.
    monitored_probability = models.FloatField(null=True)  # without reference tests
    is_led_by_score = models.BooleanField(null=True)  # true only in results of release 0.1.0
    submission = models.CharField(max_length=64, null=True)  # noqa: DJ001
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    # The current state of its row on the recall list. `RecallNote` holds the history.
    due_date = models.DateField(null=True)  # null for a low result with no rescreen
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    is_rescreen = models.BooleanField(db_default=False)

    # These three fields exist for the worklist's index: see clinic/selectors/worklist.py.
    # Within a band, a result without a probability sorts first.
    urgency = models.GeneratedField(
        expression=models.F("band") + Coalesce("probability", 1.0) / 2.0,
        output_field=models.FloatField(),
        db_persist=True,
    )
    is_closed = models.BooleanField(db_default=False)
    closed_by = models.ForeignKey(
        Import, models.PROTECT, null=True, related_name="+", db_index=False
    )

    objects = ClinicScopedQuerySet["Assessment"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["clinic", "id"], name="assessment_by_clinic"),
            models.Index(fields=["disease", "band", "probability"], name="assessment_risk"),
            models.Index(fields=["visit", "id"], name="assessment_by_visit"),
            # It covers the queries of monitoring/samples.py.
            models.Index(
                fields=[
                    *("model_version", "id", "clinic", "visit", "revision", "policy", "band"),
                    *("monitored_probability", "is_led_by_score", "created_at"),
                ],
                name="assessment_by_version",
            ),
            models.Index(
                fields=["clinic", "due_date", "-urgency", "id", "band", "disease", "owner"],
                condition=OPEN_ASSESSMENT_FILTER,
                name="assessment_recall",
            ),
            models.Index(
                fields=["clinic", "due_date", "-urgency", "id"],
                condition=OPEN_ASSESSMENT_FILTER & models.Q(band=Band.URGENT.value),
                name="assessment_urgent_recall",
            ),
            models.Index(
                fields=["closed_by"],
                condition=models.Q(closed_by__isnull=False),
                name="assessment_closed_by",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["submission"],
                condition=models.Q(submission__isnull=False),
                name="assessment_submitted_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.disease} assessment {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("assessment", args=[self.id])

    @property
    def advice_codes(self) -> tuple[str, ...]:
        return tuple(advice["code"] for advice in self.result.get("advice", ()))

    def serialize_result(self) -> StoredResult:
        stored_result: StoredResult = {"id": str(self.id)} | self.result
        if clinic_key := find_clinic_key(self.clinic_id):
            stored_result["clinic"] = clinic_key
        return stored_result


class Opinion(UUIDModel):
    """Whether a clinician agrees with an assessment. Each user's latest opinion is current."""

    clinic_path = "assessment__clinic"

    assessment = models.ForeignKey(Assessment, models.CASCADE, related_name="opinions")
    agrees = models.BooleanField()
    reason = models.CharField(max_length=500, blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = ClinicScopedQuerySet["Opinion"].as_manager()

    def __str__(self) -> str:
        return f"Opinion of {self.assessment_id}"


class RecallNote(UUIDModel):
    """A note on a visit's recall, with the due date and owner that its author left in place."""

    clinic_path = "visit__clinic"

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="recall_notes")
    text = models.CharField(max_length=MAX_NOTE_LENGTH, blank=True)
    due_date = models.DateField()
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = ClinicScopedQuerySet["RecallNote"].as_manager()

    def __str__(self) -> str:
        return f"Recall note of {self.visit_id}"


class Review(UUIDModel):
    """The latest monitoring metrics of one model version. It stores aggregates only."""

    disease = models.CharField(max_length=30)
    model_version = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    # Null for the review of all clinics together.
    clinic = models.ForeignKey("clinics.Clinic", models.PROTECT, null=True, related_name="+")
    figures = models.JSONField()
    notices = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Review of {self.disease}"
