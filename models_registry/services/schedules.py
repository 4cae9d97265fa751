"""Periodic retraining. A scheduled run never activates its models."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.models import UNFINISHED_STATUSES
from diseases import get_disease
from diseases.definition import Disease
from models_registry.models import Schedule, TrainingRun
from models_registry.services.training import start_training
from models_registry.training.settings import TrainingSettings

MAX_INTERVAL_DAYS = 366
RUN_UNFINISHED_MESSAGE = "The last scheduled run had not finished."
NOT_ADMIN_MESSAGE = "The admin who set this schedule no longer has that role. Set it again."


@transaction.atomic
def set_schedule(
    *,
    user: User,
    disease: Disease,
    settings: TrainingSettings,
    every_days: int,
    first_at: datetime | None = None,
) -> Schedule:
    """Create or replace the schedule of `disease`. `first_at` defaults to one interval from now."""
    settings.validate(disease)
    settings.resolve_clinics()  # only to validate: no selection also covers later clinics
    if not 1 <= every_days <= MAX_INTERVAL_DAYS:
        raise ServiceError.for_field(
            "every_days", "out_of_range", f"Choose from 1 to {MAX_INTERVAL_DAYS} days."
        )
    values = {
        "settings": settings.to_json(),
        "every_days": every_days,
        "next_at": first_at or timezone.now() + timedelta(days=every_days),
        "problem": "",
        "created_by": user,
    }
    record_audit_entry(user, "schedule.set")
    return Schedule.objects.update_or_create(disease=disease.key, defaults=values)[0]


@transaction.atomic
def clear_schedule(*, user: User, disease: Disease) -> None:
    if Schedule.objects.filter(disease=disease.key).delete()[0]:
        record_audit_entry(user, "schedule.cleared")


def start_due_retraining() -> None:
    """Start one run for each schedule that is due, regardless of missed intervals."""
    now = timezone.now()
    for schedule in Schedule.objects.filter(next_at__lte=now).select_related("created_by"):
        period = timedelta(days=schedule.every_days)
        next_at = now + period - (now - schedule.next_at) % period
        queryset = Schedule.objects.filter(id=schedule.id)
        # Compare-and-swap on `next_at`, so that only one of several schedulers starts the run.
        if queryset.filter(next_at=schedule.next_at).update(next_at=next_at):
            queryset.update(problem=_start_scheduled_run(schedule))


def _start_scheduled_run(schedule: Schedule) -> str:
    """Start the run of `schedule`. Return an error message, or "" on success."""
    user, runs = schedule.created_by, TrainingRun.objects.filter(disease=schedule.disease)
    if not (user.is_active and user.is_admin):
        return NOT_ADMIN_MESSAGE
    if runs.filter(is_scheduled=True, job__status__in=UNFINISHED_STATUSES).exists():
        return RUN_UNFINISHED_MESSAGE
    try:
        disease, settings = (
            get_disease(schedule.disease),
            TrainingSettings.from_json(schedule.settings),
        )
        start_training(user=user, disease=disease, settings=settings, is_scheduled=True)
    except ServiceError as error:
        return error.detail
    return ""
