"""Retention periods of the integrations' tables, and deletion of their expired rows."""

from datetime import timedelta

from django.utils import timezone

from assessments.integrations.models import Feedback, Prefill, UnmappedCode, UsedJwt

UNMAPPED_CODE_RETENTION_PERIOD = timedelta(days=90)
MAX_STORED_CODES = 5000


def delete_expired_cds_rows() -> None:
    """Delete expired prefills, used JWTs and card feedback."""
    now = timezone.now()
    Prefill.objects.filter(expires_at__lt=now).delete()
    UsedJwt.objects.filter(expires_at__lt=now).delete()
    Feedback.objects.filter(at__lt=now - FEEDBACK_RETENTION_PERIOD).delete()


def delete_expired_codes() -> None:
    """Delete the counts of codes that are no longer received, or beyond `MAX_STORED_CODES`."""
    cutoff = timezone.localdate() - UNMAPPED_CODE_RETENTION_PERIOD
    UnmappedCode.objects.filter(last_received_on__lt=cutoff).delete()
    ranked = UnmappedCode.objects.order_by("-request_count", "-last_received_on")
    UnmappedCode.objects.filter(digest__in=ranked.values("digest")[MAX_STORED_CODES:]).delete()


FEEDBACK_RETENTION_PERIOD = timedelta(days=30)
