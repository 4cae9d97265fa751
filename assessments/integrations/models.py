from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from diagnosis_site.clinics.access import ClinicOwnedModel, ClinicScopedQuerySet
from diagnosis_site.ids import UUIDModel


class CdsClient(UUIDModel):
    """A health-record system that signs its CDS Hooks requests. `user` is its service account."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100, unique=True)
    issuer = models.CharField(max_length=300, unique=True)
    keys = models.JSONField()  # public JSON Web Keys, by key id
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cds-client", args=[self.id])


class UsedJwt(models.Model):
    """The id of an accepted JWT, stored until it expires in order to prevent replay."""

    digest = models.CharField(max_length=64, primary_key=True)  # of its client and `jti`
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"JWT {self.digest}"


class Prefill(UUIDModel, ClinicOwnedModel):
    """The form answers for a card's link.

    It has no foreign key to a patient, so it expires within hours.
    """

    disease = models.CharField(max_length=30)
    record_number = models.CharField(max_length=64, blank=True)
    answers = models.JSONField()
    notes = models.JSONField()
    expires_at = models.DateTimeField(db_index=True)

    objects = ClinicScopedQuerySet["Prefill"].as_manager()

    def __str__(self) -> str:
        return f"Answers for a {self.disease} form"


class Feedback(models.Model):
    """The latest outcome of a card. Comments are not stored, because they may name a patient."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    card = models.CharField(max_length=64)
    disease = models.CharField(max_length=30)
    is_accepted = models.BooleanField()
    reason = models.CharField(max_length=30, blank=True)
    at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "card"], name="one_feedback")]

    def __str__(self) -> str:
        return f"Feedback on card {self.card}"


class UnmappedCode(models.Model):
    """The request count of a code that no value set has. Stores no text, patient or result."""

    class Usage(models.TextChoices):
        OBSERVATION = "observation"
        CONDITION = "condition"
        RESULT = "result"

    digest = models.CharField(max_length=64, primary_key=True)  # of `usage`, `system` and `code`
    usage = models.CharField(max_length=12, choices=Usage)
    system = models.CharField(max_length=200, blank=True)
    code = models.CharField(max_length=64)
    request_count = models.PositiveBigIntegerField(default=0)
    last_received_on = models.DateField(db_index=True)

    def __str__(self) -> str:
        return f"{self.system}|{self.code}"


class CodeMapping(UUIDModel):
    """The meaning of a site's own code. `meaning` is a key of `terminology.meanings`."""

    system = models.CharField(max_length=200, blank=True)
    code = models.CharField(max_length=64)
    meaning = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["system", "code", "meaning"], name="one_code_mapping")
        ]

    def __str__(self) -> str:
        return f"{self.system}|{self.code}"
