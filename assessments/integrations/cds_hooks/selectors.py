"""Read CDS clients, prefilled answers and card feedback."""

from collections import Counter
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, QuerySet
from django.utils import timezone

from assessments.integrations.cds_hooks.cards import OVERRIDE_REASONS
from assessments.integrations.models import CdsClient, Feedback, Prefill
from assessments.integrations.retention import FEEDBACK_RETENTION_PERIOD
from diagnosis_site.accounts.models import User
from diseases import list_diseases
from diseases.definition import Disease


class FeedbackCounts(NamedTuple):
    """The feedback on one service. `reasons` counts each override reason, most common first."""

    name: str
    accepted: int
    overridden: int
    reasons: list[tuple[str, int]]


def list_clients(*, user: User) -> QuerySet[CdsClient]:
    """Return the CDS clients that `user` can manage, ordered by name."""
    return CdsClient.objects.order_by("name")


def find_prefill(*, user: User, disease: Disease, prefill_id: UUID) -> Prefill | None:
    """Return the prefill `prefill_id` of `disease`, or None if it is missing or has expired."""
    unexpired = Prefill.objects.filter(disease=disease.key, expires_at__gt=timezone.now())
    return unexpired.filter(id=prefill_id).first()


def count_feedback(*, user: User) -> list[FeedbackCounts]:
    """Return the counts of each service that had feedback within the retention period."""
    recent = Feedback.objects.filter(at__gte=timezone.now() - FEEDBACK_RETENTION_PERIOD)
    groups = recent.values_list("disease", "is_accepted", "reason").annotate(Count("id"))
    totals = Counter[tuple[str, bool]]()
    reasons = {disease.key: Counter[str]() for disease in list_diseases()}
    for key, is_accepted, reason, count in groups:
        totals[key, is_accepted] += count
        if reason and not is_accepted and key in reasons:
            reasons[key][OVERRIDE_REASONS[reason]] = count
    counts = (
        FeedbackCounts(
            disease.name,
            totals[disease.key, True],
            totals[disease.key, False],
            reasons[disease.key].most_common(),
        )
        for disease in list_diseases()
    )
    return [service for service in counts if service.accepted or service.overridden]
