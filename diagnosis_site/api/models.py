from django.conf import settings
from django.db import models

from diagnosis_site.clinics.models import Clinic


class IdempotencyRecord(models.Model):
    """The response to a POST with an `Idempotency-Key`, stored for replay to its retries."""

    key = models.CharField(max_length=64, primary_key=True)  # a hash of the account and its key
    request = models.CharField(max_length=64)  # an HMAC of the URL and body
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # The clinic that the request was confined to, if any. It limits an erasure's search.
    clinic = models.ForeignKey(Clinic, models.PROTECT, null=True, related_name="+", db_index=False)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(db_index=True)
    status = models.PositiveSmallIntegerField()
    location = models.TextField(blank=True)
    body = models.BinaryField(null=True)  # compressed; null once one of its patients is erased

    class Meta:
        db_table = "api_reply"

    def __str__(self) -> str:
        return f"Idempotency record {self.key}"


class CallCount(models.Model):
    """The number of API calls by one token in one minute, summed over the web processes."""

    caller = models.UUIDField()
    minute = models.BigIntegerField()
    calls = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["minute", "caller"], name="one_call_count")]

    def __str__(self) -> str:
        return f"{self.calls} calls by {self.caller}"
