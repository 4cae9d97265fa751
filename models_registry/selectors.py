"""Read queries of the registry.

Pages and the API use the selectors that take a `user`. Model versions are site-wide. A run or a
report is visible to those who belong to every clinic that it covers.
"""

from typing import Any
from uuid import UUID

from django.db.models import Count, Max, OuterRef, QuerySet, Subquery
from django.shortcuts import get_object_or_404

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import get_current_clinic
from diagnosis_site.clinics.access.scopes import use_scope
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.jobs.models import UNFINISHED_STATUSES, Job, JobStatus
from diseases.definition import Disease
from models_registry.clinic_selection import filter_viewable
from models_registry.models import (
    Activation,
    ModelVersion,
    Report,
    Schedule,
    SitePolicy,
    TrainingRun,
)
from models_registry.serialization import ModelLoadError
from models_registry.serving import Policy, get_policy, load_model


def get_active_version(disease: str) -> ModelVersion | None:
    latest = Activation.objects.filter(disease=disease).order_by("-id").values("version")[:1]
    return ModelVersion.objects.defer_content().filter(id__in=latest).first()


def get_active_version_ids() -> set[UUID]:
    latest = Activation.objects.values("disease").annotate(last=Max("id")).values("last")
    return set(Activation.objects.filter(id__in=latest).values_list("version", flat=True))


def list_activations() -> QuerySet[Activation]:
    """Return all activations, newest first, with their versions and users."""
    activations = Activation.objects.select_related("version", "created_by").order_by("-id")
    return activations.defer("version__content", "version__reference")


def list_predecessors(disease: str) -> list[ModelVersion]:
    """Return the rollback targets of `disease`, most recent first, without rolled-back versions."""
    stack: list[ModelVersion] = []
    for activation in list_activations().filter(disease=disease).reverse():
        if activation.is_rollback and activation.version in stack:
            while stack[-1] != activation.version:
                stack.pop()
        else:
            stack.append(activation.version)
    return [
        version for version in reversed(stack) if version != stack[-1] and not version.destroyed_at
    ]


def list_runs_with_progress() -> QuerySet[Any]:
    """Return all runs, annotated with the fit counts that `get_run_progress` reads."""
    fits = Job.objects.filter(parent=OuterRef("job")).values("parent").annotate(n=Count("id"))
    runs = TrainingRun.objects.select_related("job", "dataset", "created_by")
    return runs.defer("dataset__members").annotate(
        fit_count=Subquery(fits.values("n")),
        finished_fit_count=Subquery(fits.exclude(status__in=UNFINISHED_STATUSES).values("n")),
    )


def get_run_progress(run: Any) -> tuple[float, str]:
    """Return the completed fraction of an annotated `run`, and its status or error message."""
    status, job = run.status, run.job
    if status == JobStatus.SUCCEEDED or job is None:
        return float(status == JobStatus.SUCCEEDED), ""
    finished_count, total_count = run.finished_fit_count or 0, run.fit_count
    fraction = 0.05 + 0.85 * finished_count / total_count if total_count else 0.0
    if run.is_finished:
        return fraction, job.message
    if status == JobStatus.QUEUED:
        return fraction, "Waiting for a worker"
    if job.status == JobStatus.WAITING:
        return fraction, f"Fitted {finished_count:,} of {total_count:,} models"
    return fraction, "Writing the report" if total_count else "Freezing the records"


def get_current_policy(disease: Disease, clinic: Clinic | None = None) -> SitePolicy:
    """Return the policy of `disease` at `clinic`, which defaults to the current clinic."""
    policies = SitePolicy.objects.filter(disease=disease.key, clinic=clinic or get_current_clinic())
    return policies.latest("id")


def select_current_policies() -> QuerySet[SitePolicy]:
    """Select the current policy of each disease at every clinic of the site."""
    latest = SitePolicy.objects.values("clinic", "disease").annotate(last=Max("id")).values("last")
    return SitePolicy.objects.filter(id__in=latest)


def get_policies_by_clinic(disease: str) -> dict[int, Policy]:
    """Return the current policies of `disease` by clinic id, for every clinic of the site."""
    rows = select_current_policies().filter(disease=disease).values_list("clinic", "id")
    return {clinic_id: get_policy(policy_id) for clinic_id, policy_id in rows}


def find_usable_predecessor(disease: str) -> ModelVersion | None:
    """Return the most recent rollback target of `disease` that loads, if any."""
    return next(
        (version for version in list_predecessors(disease) if not get_load_error(version)), None
    )


def get_load_error(version: ModelVersion) -> str | None:
    """Return the error message if `version` fails to load, or else None."""
    try:
        load_model(version.id)
    except ModelLoadError as error:
        return f"{error} It can be refitted from its dataset." if version.run_id else str(error)
    return None


def list_visible_versions(user: User) -> QuerySet[ModelVersion]:
    return ModelVersion.objects.defer_content()


def get_version_or_404(user: User, version_id: UUID) -> ModelVersion:
    return get_object_or_404(list_visible_versions(user), id=version_id)


def get_version_with_records_or_404(user: User, version_id: UUID) -> ModelVersion:
    """As `get_version_or_404`, but only if `user` may see the records that it was fitted to."""
    versions = list_visible_versions(user).filter(id=version_id)
    with use_scope(user.clinic_scope):  # `?clinic=` may have narrowed the request's
        return get_object_or_404(filter_viewable(versions, "run__"))


def list_visible_reports(user: User) -> QuerySet[Report]:
    return filter_viewable(Report.objects.all(), "version__run__")


def list_visible_runs(user: User) -> QuerySet[Any]:
    return filter_viewable(list_runs_with_progress())


def get_run_or_404(user: User, run_id: UUID) -> Any:
    return get_object_or_404(list_visible_runs(user), id=run_id)


def list_visible_activations(user: User) -> QuerySet[Activation]:
    return list_activations()


def list_visible_policies(user: User, disease: Disease) -> QuerySet[SitePolicy]:
    """Return the policies of `disease` at the current clinic, newest first."""
    policies = SitePolicy.objects.filter(disease=disease.key, clinic=get_current_clinic())
    return policies.select_related("created_by").order_by("-id")


def list_visible_schedules(user: User) -> QuerySet[Schedule]:
    return Schedule.objects.all()
