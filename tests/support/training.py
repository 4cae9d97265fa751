"""Store visits with outcomes, and run training jobs in the test process."""

import numpy as np
from django.db import transaction
from django.test import TestCase
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.db.bulk import insert_rows, refresh_statistics
from diagnosis_site.ids import new_ids
from diagnosis_site.jobs.runner import run_job
from diagnosis_site.jobs.services import capture_enqueued_jobs
from diseases import get_disease
from diseases.validation import validate_answers
from models_registry.selectors import list_runs_with_progress
from models_registry.services.training import start_training
from models_registry.training.settings import TrainingSettings
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.models import Outcome, Revision, Visit
from patients.services.visits import create_visits

FAST_TRAINING_OPTIONS = {"folds": 5, "repeats": 1}


def generate_training_rows(disease_key="tb", rows=300, seed=0):
    """Return mutable synthetic answers for disease `disease_key`, with their outcomes and sites."""
    cohort = generate_synthetic_cohort(get_disease(disease_key), rows, seed)
    return cohort.answers.entered.copy(), cohort.outcome.astype(int), cohort.site.tolist()


@transaction.atomic
def store_training_rows(
    disease_key,
    entered_values,
    y,
    sites=None,
    *,
    patients=None,
    dates=None,
    status="confirmed",
    **visit_options,
):
    """Store a visit for each row of `entered_values`, with its outcome from `y`."""
    user, nulls = User.objects.get_command_line_user(), [None] * len(y)
    stored = create_visits(
        user=user,
        disease=disease_key,
        answers=validate_answers(get_disease(disease_key), entered_values)[0].serialize_rows(),
        patients=patients or nulls,
        dates=dates or nulls,
        sites=sites,
        **visit_options,
    )
    columns = {"id": new_ids(len(y)), "visit_id": stored.visits}
    insert_rows(
        Outcome,
        columns | {"result": np.asarray(y, dtype=bool).tolist()},
        number=1,
        status=status,
        created_by_id=user.id,
        created_at=timezone.now(),
    )
    refresh_statistics(Visit, Revision, Outcome)  # as an import does
    return stored


def call_and_run_jobs(start, *, max_jobs=None):
    """Call `start`, run up to `max_jobs` of the jobs that it enqueues, and return its result."""

    def run_jobs(job_ids):
        for index, job_id in enumerate(job_ids):
            if index == max_jobs:
                return
            with TestCase.captureOnCommitCallbacks(execute=True):
                run_job(job_id)

    with capture_enqueued_jobs(run_jobs), TestCase.captureOnCommitCallbacks(execute=True):
        return start()


def run_training(disease_key="tb", *, max_jobs=None, **options):
    """Start a training run for `disease_key`, run up to `max_jobs` jobs, and return the run."""
    settings = TrainingSettings.from_input(FAST_TRAINING_OPTIONS | options)
    user = User.objects.get_command_line_user()
    run = call_and_run_jobs(
        lambda: start_training(user=user, disease=get_disease(disease_key), settings=settings),
        max_jobs=max_jobs,
    )
    return list_runs_with_progress().get(id=run.id)


def train_best_version(disease_key="tb", **options):
    """Run training for disease `disease_key`, and return its highest-ranked model version."""
    return run_training(disease_key, **options).versions.earliest("number")
