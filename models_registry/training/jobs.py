"""The jobs of a training run: snapshot the dataset, fit each method and fold, write reports."""

import logging
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import lru_cache
from importlib.metadata import version
from typing import Any
from uuid import UUID

import numpy as np
from django.utils import timezone

from diagnosis_site import __version__
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext
from diagnosis_site.jobs.models import Job, JobStatus
from diagnosis_site.jobs.services import enqueue_job
from diseases import get_disease
from models_registry.datasets.members import Partition, unpack_members
from models_registry.datasets.overlap import find_training_overlap
from models_registry.datasets.records import drop_withdrawn
from models_registry.datasets.snapshots import (
    DATASET_CHANGED_MESSAGE,
    build_dataset,
    load_dataset,
    read_member_records,
)
from models_registry.datasets.training_data import TrainingData
from models_registry.models import Dataset, Fit, TrainingRun
from models_registry.serialization import ModelLoadError, serialize_model
from models_registry.serving import ServedModel, get_served_model
from models_registry.training import planning
from models_registry.training.candidates import Candidate
from models_registry.training.description import describe_model
from models_registry.training.planning import ValidationPlan
from models_registry.training.report_builder import build_run_results, save_run_results
from models_registry.training.settings import BASE_METHODS, METHOD_TITLES, TrainingSettings

logger = logging.getLogger(__name__)
LIBRARIES = ("numpy", "scipy", "scikit-learn", "joblib")
MAX_OVERLAP_FRACTION = 0.02  # tolerates false positives of the membership sketch
TRAINING_OVERLAP_MESSAGE = (
    "The live model was trained on some of these patients. Update or recalibrate it in a run of "
    "its own, which leaves them out."
)
TIMEOUT_MESSAGE = (
    "The run reached its time limit of {:,} s. Raise the limit, or choose fewer methods or repeats."
)


def prepare_run(job: JobContext) -> None:
    """Snapshot the run's dataset, and enqueue its fit jobs as children of its report job."""
    run, settings = _get_run_and_settings(job)
    started_at = run.started_at or timezone.now()
    with job.open_transaction():
        TrainingRun.objects.filter(id=run.id).update(started_at=started_at)
    dataset, data = _resolve_dataset(run, settings)
    plan = planning.build_validation_plan(data, settings)
    planning.require_eligible_method(settings, len(plan.final_rows))
    fit_jobs = [
        ("training.fit", {"method": method, "fold": fold})
        for method in settings.methods
        if not planning.get_row_limit_error(method, len(plan.final_rows))
        for fold in (Fit.FINAL_FOLD, *range(len(plan.folds)))
    ]
    libraries = {"pretest": __version__, "python": platform.python_version()}
    libraries |= {name: version(name) for name in LIBRARIES}
    with job.finish_in_transaction():
        if dataset.id != run.dataset_id:
            dataset.save(force_insert=True)
        report_job = enqueue_job("training.report", subject=run.id, children=fit_jobs)
        TrainingRun.objects.filter(id=run.id).update(
            dataset=dataset, job=report_job, libraries=libraries
        )


def fit_candidate(job: JobContext) -> None:
    """Fit the job's `method` to its `fold`, and store the result as a `Fit`."""
    run, settings = _get_run_and_settings(job)
    method, fold = job.job.arguments["method"], job.job.arguments["fold"]
    siblings = Job.objects.filter(parent=job.job.parent_id, status=JobStatus.FAILED)
    if failed_job := siblings.filter(arguments__method=method).first():
        raise ServiceError(failed_job.message)
    remaining_seconds = (_get_deadline(run) - timezone.now()).total_seconds()
    if remaining_seconds <= 0:
        raise ServiceError(TIMEOUT_MESSAGE.format(settings.time_limit))
    job.job.time_limit = int(remaining_seconds) + 1  # the deadline is the run's
    data, plan = _load_data_and_plan(run.id)
    base = _get_base_model(run, data) if method in BASE_METHODS else None
    is_case_control = Dataset.objects.only("sampling").get(runs=run).sampling == "case_control"
    candidate = Candidate(data, method, settings.seed, base, is_case_control)
    start_time = time.perf_counter()
    with _translate_fit_errors(method):
        if fold == Fit.FINAL_FOLD:
            content, details = _fit_final_model(candidate, plan, settings)
        else:
            content, details = _fit_fold(candidate, plan, fold)
    seconds = time.perf_counter() - start_time
    with job.finish_in_transaction():
        run.fits.create(method=method, fold=fold, content=content, details=details, seconds=seconds)


def write_reports(job: JobContext) -> None:
    """Create the run's model versions, reports and leaderboard, and delete its fits."""
    run, settings = _get_run_and_settings(job)
    try:
        data, plan = _load_data_and_plan(run.id)
        failures = _collect_failures(job.job, run, len(plan.final_rows))
        if len(failures) == len(settings.methods):
            raise ServiceError(
                " ".join(f"{METHOD_TITLES[name]}: {message}" for name, message in failures.items())
            )
        results = build_run_results(run, data, plan, failures)
    except ServiceError:
        with job.open_transaction():
            run.fits.all().delete()
        raise
    finally:
        _load_data_and_plan.cache_clear()
    with job.finish_in_transaction():
        # With this lock, a concurrent erasure either commits first or sees the new versions.
        if Dataset.objects.select_for_update().only("reduced_at").get(runs=run).reduced_at:
            raise ServiceError(DATASET_CHANGED_MESSAGE)
        save_run_results(run, results)
        run.fits.all().delete()


def _get_run_and_settings(job: JobContext) -> tuple[TrainingRun, TrainingSettings]:
    assert job.job.subject
    run = TrainingRun.objects.get(id=job.job.subject)
    return run, TrainingSettings.from_json(run.settings)


def _resolve_dataset(run: TrainingRun, settings: TrainingSettings) -> tuple[Dataset, TrainingData]:
    """Return the dataset of `run` if it is intact, or else a new unsaved one, with its data."""
    disease, existing = get_disease(run.disease), run.dataset
    if existing:
        members = unpack_members(existing)
        members = members[members["part"] != Partition.DUPLICATE]
        records = drop_withdrawn(read_member_records(existing, members))
        if not existing.reduced_at and len(records) == len(members):
            data = TrainingData(disease, records, tuple(existing.inputs))
            if data.sha256 == existing.sha256:
                return existing, data
            # Another release may derive answers differently. Otherwise the records were altered.
            if existing.runs.filter(libraries__pretest=__version__).exists():
                raise ServiceError(DATASET_CHANGED_MESSAGE)
    else:
        records = planning.read_selected_records(disease, settings)
    filtered = planning.filter_run_records(disease, records, settings, run.base_id)
    dataset = build_dataset(filtered, population=settings.population, sampling=settings.sampling)
    return dataset, filtered.data


@lru_cache(maxsize=2)
def _load_data_and_plan(run_id: UUID) -> tuple[TrainingData, ValidationPlan]:
    """Load the data and plan of `run_id`, cached so that a worker reads them once for all folds."""
    run = TrainingRun.objects.select_related("dataset").get(id=run_id)
    assert run.dataset
    data = load_dataset(run.dataset)
    return data, planning.build_validation_plan(data, TrainingSettings.from_json(run.settings))


def _get_base_model(run: TrainingRun, data: TrainingData) -> ServedModel:
    assert run.base_id
    has_other_methods = len(run.settings["methods"]) > 1
    if (
        has_other_methods
        and find_training_overlap(run.base_id, data, ids_only=True).mean() > MAX_OVERLAP_FRACTION
    ):
        raise ServiceError(TRAINING_OVERLAP_MESSAGE)
    try:
        return get_served_model(run.base_id)
    except ModelLoadError as error:
        raise ServiceError(f"{error} Refit it and make that live, then try again.") from error


def _fit_fold(
    candidate: Candidate, plan: ValidationPlan, fold: int
) -> tuple[bytes, dict[str, Any]]:
    train, test = plan.folds[fold]
    log_odds = candidate.predict_fold(train, test) if len(test) else np.empty(0)
    if invalid_count := np.count_nonzero(~np.isfinite(log_odds)):
        raise ValueError(
            f"Method {candidate.method!r} returned {invalid_count} non-finite log-odds "
            f"in fold {fold}."
        )
    return log_odds.astype("<f8").tobytes(), {"prevalence": candidate.compute_prevalence(train)}


def _fit_final_model(
    candidate: Candidate, plan: ValidationPlan, settings: TrainingSettings
) -> tuple[bytes, dict[str, Any]]:
    start_time = time.perf_counter()
    predictor = candidate.fit_predictor(plan.final_rows)
    details = {"training_seconds": time.perf_counter() - start_time}
    serialized = serialize_model(predictor)
    model_fields = {
        "format": serialized.format,
        "sha256": serialized.sha256,
        "reference": serialized.reference,
    }
    return serialized.content, details | {"package": model_fields} | describe_model(
        candidate, predictor, plan.final_rows, include_apparent=settings.validation == "bootstrap"
    )


@contextmanager
def _translate_fit_errors(method: str) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, ValueError) as error:
        logger.exception("Method %s failed", method)
        raise ServiceError(
            f"It could not be fitted to these records ({type(error).__name__}). "
            "Choose another method, or add records. The worker's log has the details."
        ) from error


def _get_deadline(run: TrainingRun) -> datetime:
    assert run.started_at
    return run.started_at + timedelta(seconds=run.settings["time_limit"])


def _collect_failures(report_job: Job, run: TrainingRun, row_count: int) -> dict[str, str]:
    """Return an error message for each method of `run` that did not complete every fit."""
    failures = {
        method: message
        for method in run.settings["methods"]
        if (message := planning.get_row_limit_error(method, row_count))
    }
    for child in report_job.children.exclude(status=JobStatus.SUCCEEDED).order_by("finished_at"):
        message = child.message
        if child.finished_at and child.finished_at >= _get_deadline(run):
            message = TIMEOUT_MESSAGE.format(run.settings["time_limit"])
        failures.setdefault(child.arguments["method"], message)
    return failures
