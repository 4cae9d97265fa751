from django.utils import timezone

from diagnosis_site.api.idempotency import RETENTION_PERIOD
from diagnosis_site.api.models import CallCount, IdempotencyRecord
from diagnosis_site.api.throttling import get_current_minute


def delete_expired_api_rows() -> None:
    """Delete expired idempotency records, and the call counts of past minutes."""
    IdempotencyRecord.objects.filter(finished_at__lt=timezone.now() - RETENTION_PERIOD).delete()
    CallCount.objects.filter(minute__lt=get_current_minute() - 1).delete()
