"""Starting, repeating and cancelling training runs."""

from dataclasses import replace

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_permitted_clinics
from diagnosis_site.exceptions import ConflictError, ServiceError
from diagnosis_site.jobs.models import UNFINISHED_STATUSES, Job, JobStatus
from diagnosis_site.jobs.services import cancel_job, enqueue_job
from diseases.definition import Disease
from diseases.formatting import join_phrases
from models_registry.datasets.snapshots import resolve_sampling
from models_registry.datasets.training_data import TrainingData
from models_registry.models import Fit, ModelVersion, TrainingRun
from models_registry.reports.verdicts import MAX_INCOMPLETE_FRACTION
from models_registry.selectors import get_active_version
from models_registry.training.planning import run_preflight_checks
from models_registry.training.settings import BASE_METHODS, RECALIBRATION, UPDATE, TrainingSettings

PREPARE_TASK = "training.prepare"


@use_permitted_clinics()
def start_training(
    *, user: User, disease: Disease, settings: TrainingSettings, is_scheduled: bool = False
) -> TrainingRun:
    """Validate `settings` against the stored records of `disease`, and enqueue a run."""
    settings = settings.resolve_clinics()
    settings.validate(disease)
    active = get_active_version(disease.key)
    base = None
    if UPDATE in settings.methods:
        base = _validate_update_base(active)
    if RECALIBRATION in settings.methods:
        base = _validate_recalibration_base(disease, settings, active)
    data = run_preflight_checks(disease, settings, base.id if base else None)
    if base and RECALIBRATION in settings.methods:
        _check_recalibration(data, base)
    population = settings.population or (
        active.card["population"] if active else disease.population
    )
    run = TrainingRun(
        disease=disease.key,
        settings=replace(settings, population=population).to_json(),
        base=base,
        is_scheduled=is_scheduled,
    )
    return _enqueue_run(user, run)


def start_recalibration(*, user: User, disease: Disease, settings: TrainingSettings) -> TrainingRun:
    return start_training(
        user=user, disease=disease, settings=replace(settings, methods=[RECALIBRATION])
    )


def repeat_run(*, user: User, run: TrainingRun, method: str = "") -> TrainingRun:
    """Enqueue a copy of `run` on its dataset, without records erased or withdrawn since.

    `method` restricts the copy to that method.
    """
    if not run.dataset_id:
        raise ConflictError("This run ended before it froze its records. Start a new one.")
    settings = run.settings | ({"methods": [method]} if method else {})
    base_id = run.base_id if BASE_METHODS.intersection(settings["methods"]) else None
    new_run = TrainingRun(
        disease=run.disease, settings=settings, dataset_id=run.dataset_id, base_id=base_id
    )
    return _enqueue_run(user, new_run)


def refit_version(*, user: User, version: ModelVersion) -> TrainingRun:
    """Enqueue a run that refits `version` from its dataset, as a new version."""
    if not version.run:
        raise ConflictError("A starter has no dataset here. Train on the public source instead.")
    method = RECALIBRATION if version.card["recalibrated"] else version.method
    return repeat_run(user=user, run=version.run, method=method)


@transaction.atomic
def cancel_run(*, user: User, run: TrainingRun) -> TrainingRun:
    """Cancel `run`. Raises `ConflictError` if it has already succeeded or failed."""
    was_cancelled = cancel_run_jobs(run)
    run = TrainingRun.objects.get(id=run.id)
    if run.status != JobStatus.CANCELLED:
        raise ConflictError(f"This run has already {run.status}.")
    if was_cancelled:
        record_audit_entry(user, "training.cancelled", subject=run.id)
    return run


def cancel_run_jobs(run: TrainingRun) -> bool:
    """Cancel the unfinished jobs of `run` and delete its fits. Return whether there were jobs."""
    unfinished_jobs = Job.objects.filter(
        subject=run.id, parent=None, status__in=UNFINISHED_STATUSES, cancel_requested=False
    )
    was_cancelled = False
    while job := unfinished_jobs.first():  # a finishing job may enqueue the next one meanwhile
        cancel_job(job)
        was_cancelled = True
    run.fits.all().delete()
    return was_cancelled


@transaction.atomic
def _enqueue_run(user: User, run: TrainingRun) -> TrainingRun:
    # Delete the orphaned fits of runs whose report job failed before its cleanup.
    Fit.objects.filter(run__job__status=JobStatus.FAILED).delete()
    run.created_by = user
    run.job = enqueue_job(PREPARE_TASK, subject=run.id, time_limit=run.settings["time_limit"])
    run.save(force_insert=True)
    record_audit_entry(user, "training.started", subject=run.id)
    return run


def _validate_update_base(active: ModelVersion | None) -> ModelVersion:
    """Return `active`, or raise `ServiceError` if it has no equation to centre a prior on."""
    if active is None or active.destroyed_at:
        raise ConflictError("No model is live for this disease, so there is none to update.")
    if active.format != "json":
        raise ServiceError.for_field(
            "methods",
            "not_updatable",
            f"The live model ({active.method_title}) has no equation to update. Recalibrate it, "
            "train a new model, or make a starter or an additive model live first.",
        )
    return active


def _validate_recalibration_base(
    disease: Disease, settings: TrainingSettings, active_version: ModelVersion | None
) -> ModelVersion:
    """Return `active_version`, or raise `ServiceError` if `settings` cannot recalibrate it."""
    if active_version is None or active_version.destroyed_at:
        raise ConflictError("No model is live for this disease, so there is none to recalibrate.")
    if resolve_sampling(disease, settings.sources, settings.sampling) == "case_control":
        raise ServiceError.for_field(
            "source",
            "case_control",
            "Recalibration needs a cohort: a case-control sample does not show how common the "
            "disease is. Set the site's prevalence instead.",
        )
    return active_version


def _check_recalibration(data: TrainingData, base_version: ModelVersion) -> None:
    """Raise `ServiceError` if too many rows of `data` lack a required input of `base_version`."""
    incomplete_fraction = data.find_incomplete_rows(base_version.card["required"]).mean()
    if incomplete_fraction > MAX_INCOMPLETE_FRACTION:
        required_labels = join_phrases(
            [data.disease.fields[name].label for name in base_version.card["required"]]
        )
        raise ServiceError.for_field(
            "source",
            "unanswered",
            f"{incomplete_fraction:.0%} of these records lack an answer "
            "that the live model requires "
            f"({required_labels}), so they cannot correct it. "
            "Import those answers, or train a new model.",
        )
