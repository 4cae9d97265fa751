import datetime
from io import StringIO

import numpy as np
import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.runner import run_job
from diseases import get_disease
from models_registry.datasets.snapshots import DATASET_CHANGED_MESSAGE
from models_registry.learning.methods.linear import BinaryLogistic
from models_registry.models import Fit, Schedule, TrainingRun
from models_registry.selectors import get_active_version, get_run_progress, list_runs_with_progress
from models_registry.services.activation import activate_version
from models_registry.services.erasure import erase_revisions
from models_registry.services.schedules import set_schedule, start_due_retraining
from models_registry.services.training import refit_version, repeat_run
from models_registry.training import planning
from models_registry.training.jobs import TIMEOUT_MESSAGE
from models_registry.training.settings import TrainingSettings
from patients.imports.withdrawal import withdraw_import
from patients.models import Outcome, Patient
from patients.models.imports import Import, ImportStatus
from tests.models_registry.assertions import raises_error_code
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    run_training,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]
COLUMN = get_disease("tb").fields.column


def test_repeat_run_new_records_stored_reproduces_models(admin):
    store_training_rows("tb", *generate_training_rows())
    first = run_training(methods=["additive", "c45"], seed=7)
    store_training_rows("tb", *generate_training_rows(seed=1))
    repeated = call_and_run_jobs(lambda: repeat_run(user=admin, run=first))

    def summarize_versions(run):
        return {
            version.method: (version.sha256, version.validation) for version in run.versions.all()
        }

    assert summarize_versions(first) == summarize_versions(repeated) != {}
    assert {"numpy", "scikit-learn", "pretest"} <= first.libraries.keys()
    assert Job.objects.filter(subject=first.id).exclude(parent=None).count() == 2 * (5 + 1)
    assert not Fit.objects.exists()


def test_repeat_run_modified_records_fails(admin):
    store_training_rows("tb", *generate_training_rows())
    first = run_training(max_jobs=1)
    Outcome.objects.filter(id=Outcome.objects.filter(result=True)[0].id).update(result=False)
    repeated = call_and_run_jobs(lambda: repeat_run(user=admin, run=first))
    assert (
        get_run_progress(list_runs_with_progress().get(id=repeated.id))[1]
        == DATASET_CHANGED_MESSAGE
    )


def test_dataset_mixed_records_applies_status_source_and_population_filters():
    entered, y, _ = generate_training_rows()
    entered[:12, COLUMN["age"]] = 9
    store_training_rows("tb", entered, y)
    store_training_rows("tb", *generate_training_rows(rows=30, seed=1), status="clinical")
    store_training_rows("tb", *generate_training_rows(rows=40, seed=2), source="public")
    dataset = run_training(max_jobs=1).dataset
    assert (dataset.summary["records"], dataset.sampling) == (288, "cohort")
    assert dataset.summary["left_out"] == [
        {"reason": "The model covers ages 15 and over.", "records": 12}
    ]
    assert run_training(max_jobs=1, include_clinical=True).dataset.summary["records"] == 318
    assert (
        run_training(max_jobs=1, source=["hospital", "public"]).dataset.sampling == "case_control"
    )
    assert run_training(max_jobs=1, sampling="case_control").dataset.sampling == "case_control"


def test_validation_plan_repeated_and_merged_patients_share_fold():
    patients = Patient.objects.bulk_create(Patient(record_number=str(n)) for n in range(150))
    Patient.objects.filter(id=patients[1].id).update(merged_into=patients[0])
    store_training_rows(
        "tb", *generate_training_rows(), patients=[patient.id for patient in patients] * 2
    )
    tb, settings = get_disease("tb"), TrainingSettings()
    data = planning.filter_run_records(
        tb, planning.read_selected_records(tb, settings), settings
    ).data
    patient_indices = np.tile([0, 0, *range(2, 150)], 2)
    for train_rows, test_rows in planning.build_validation_plan(data, settings).folds:
        assert not set(patient_indices[train_rows]) & set(patient_indices[test_rows])


@pytest.mark.parametrize("class_limit", [2000, 50])
@pytest.mark.parametrize(
    ("case_count", "is_blank", "code"),
    [
        (0, False, "one_class"),
        (9, False, "too_few_cases"),
        (100, True, "no_usable_field"),
    ],
)
def test_start_training_unusable_records_raises_before_enqueueing(
    monkeypatch, class_limit, case_count, is_blank, code
):
    monkeypatch.setattr(planning, "PREFLIGHT_CLASS_LIMIT", class_limit)
    entered, _, _ = generate_training_rows()
    if is_blank:
        entered[:] = np.nan
        entered[:, COLUMN["cough"]] = 1
    store_training_rows("tb", entered, np.arange(300) < case_count)
    with raises_error_code(code):
        run_training()
    assert not Job.objects.exists()


def test_training_leaking_fields_are_excluded():
    entered, y, _ = generate_training_rows()
    entered[:, COLUMN["xray_abnormal"]] = y
    entered[(y == 0) & (np.arange(300) > 20), COLUMN["weight"]] = np.nan
    store_training_rows("tb", entered, y)
    version = train_best_version()
    exclusions = version.run.dataset.summary["objections"]
    assert {field["field"] for field in exclusions if field["leaks"]} == {"xray_abnormal", "weight"}
    assert not {"xray_abnormal", "weight"} & version.profile.keys()
    assert version.validation[0]["auroc"] < 0.9


def test_training_one_method_raises_saves_other_methods(monkeypatch):
    monkeypatch.setattr(BinaryLogistic, "fit", lambda *_: 1 / 0)
    store_training_rows("tb", *generate_training_rows())
    run = run_training(methods=["logistic", "additive"])
    assert (run.status, [version.method for version in run.versions.all()]) == (
        "succeeded",
        ["additive"],
    )
    assert "Choose another method" in run.leaderboard["failures"][0]["detail"]
    single_method_run = run_training(methods=["logistic"])
    assert single_method_run.status == "failed"
    assert "Choose another method" in get_run_progress(single_method_run)[1]


def test_training_deadline_passed_fails_with_timeout_message():
    store_training_rows("tb", *generate_training_rows())
    run = run_training(max_jobs=2, time_limit=60)
    with time_machine.travel(timezone.now() + datetime.timedelta(seconds=61)):
        call_and_run_jobs(lambda: [run_job(job.id) for job in run.job.children.all()])
    run = list_runs_with_progress().get(id=run.id)
    assert (run.status, Fit.objects.count()) == ("failed", 0)
    assert TIMEOUT_MESSAGE.format(60) in get_run_progress(run)[1]


def test_start_due_retraining_missed_intervals_starts_one_run(admin):
    settings, starter = TrainingSettings(folds=2, repeats=1), get_active_version("tb")
    due = set_schedule(
        user=admin, disease=get_disease("tb"), settings=settings, every_days=7
    ).next_at

    def run_scheduler(days):
        with time_machine.travel(due + datetime.timedelta(days=days)):
            call_and_run_jobs(lambda: [start_due_retraining(), start_due_retraining()])
        return [run.status for run in TrainingRun.objects.all()]

    assert run_scheduler(0) == []
    assert "0 hospital records" in Schedule.objects.get().problem
    store_training_rows("tb", *generate_training_rows())
    assert run_scheduler(6) == []
    assert run_scheduler(30) == ["succeeded"]
    assert Schedule.objects.get().next_at == due + datetime.timedelta(days=35)
    assert get_active_version("tb") == starter


def test_train_command_without_worker_creates_version(transactional_db):
    store_training_rows("tb", *generate_training_rows(), source="synthetic")
    with pytest.raises(CommandError, match="Stored: 300 synthetic"):
        call_command("train", "tb")
    output = StringIO()
    call_command("train", "tb", "--source", "synthetic", "--folds", "2", stdout=output)
    version = TrainingRun.objects.get().versions.get()
    assert f"{version.validation[0]['auroc']:.3f}" in output.getvalue()
    assert (version.card["sources"], str(version.id) in output.getvalue()) == (["synthetic"], True)


def test_repeat_run_excludes_records_of_withdrawn_import(admin):
    source_import = Import.objects.create(
        disease="tb", status=ImportStatus.COMMITTED, created_by=admin
    )
    store_training_rows("tb", *generate_training_rows())
    store_training_rows("tb", *generate_training_rows(rows=100, seed=1), origin=source_import.id)
    first = run_training()
    assert first.dataset.summary["records"] == 400
    call_and_run_jobs(lambda: withdraw_import(user=admin, file_import=source_import))
    repeated = call_and_run_jobs(lambda: repeat_run(user=admin, run=first))
    assert repeated.versions.get().card["patients"] == 300


def test_refit_recalibrated_version_after_erasure_keeps_remaining_records(admin):
    stored = store_training_rows("tb", *generate_training_rows())
    activate_version(user=admin, version=train_best_version(), reason="Pilot", override=True)
    store_training_rows("tb", *generate_training_rows(rows=100, seed=1))
    version = run_training(methods=["recalibration", "additive"]).versions.get()
    erase_revisions(user=admin, revision_ids=stored.revisions[:1])
    refitted = call_and_run_jobs(lambda: refit_version(user=admin, version=version)).versions.get()
    assert refitted.card["patients"] == 399


def test_site_validation_too_many_sites_raises_without_reading_records(monkeypatch):
    entered, y, _ = generate_training_rows(rows=500)
    store_training_rows("tb", entered, y, [f"Clinic {index}" for index in range(500)])
    monkeypatch.delattr(planning, "read_records")
    with pytest.raises(ServiceError) as error:
        run_training(validation="site")
    assert [(detail.field, detail.code) for detail in error.value.errors] == [
        ("validation", "unsuitable")
    ]


def test_training_fit_stopped_by_job_timeout_reports_run_timeout():
    store_training_rows("tb", *generate_training_rows())
    run = run_training(max_jobs=1, time_limit=60)
    finished_at = run.started_at + datetime.timedelta(seconds=61)
    run.job.children.update(status="failed", message="Stopped", finished_at=finished_at)
    Job.objects.filter(id=run.job_id).update(status="queued")
    run_job(run.job_id)
    assert TIMEOUT_MESSAGE.format(60) in Job.objects.get(id=run.job_id).message


def test_training_settings_stored_json_round_trips():
    stored = {
        **{"sources": ["public"], "imports": [], "sites": ["North"], "include_clinical": True},
        **{"date_from": "2024-01-01", "date_to": None, "methods": ["c45"], "inputs": ["age"]},
        **{"population": "adults", "sampling": "cohort", "validation": "kfold", "folds": 5},
        **{"repeats": 2, "test_source": "", "test_import": "", "seed": 1, "time_limit": 60},
    }
    assert TrainingSettings.from_json(stored).to_json() == stored | {"clinics": []}
