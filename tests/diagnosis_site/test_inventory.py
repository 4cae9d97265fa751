"""The inventory's tables and its clean-up. The erasure tests check its files."""

import os
from datetime import timedelta

import pytest
import time_machine
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.utils import timezone

from assessments.integrations.models import Feedback, Prefill, UsedJwt
from diagnosis_site import inventory
from diagnosis_site.inventory import PatientDataStore, Store, list_stores
from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.registry import list_periodic_tasks
from diagnosis_site.launcher.beat import create_scheduler
from models_registry.models import TrainingRun
from patients.models import Patient, Visit


def list_registered_models(store_class=Store):
    stores = [store for store in list_stores() if isinstance(store, store_class)]
    models = {model._meta.label: model for model in apps.get_models(include_auto_created=True)}
    return [models[label] for store in stores for label in store.tables]


def test_inventory_lists_every_table_once(db):
    tables = [model._meta.db_table for model in list_registered_models()]
    assert sorted([*tables, "django_migrations"]) == sorted(connection.introspection.table_names())


def test_table_referencing_patient_records_is_registered_as_patient_data():
    dependents = [Patient, Visit]
    for model in dependents:
        for field in model._meta.get_fields(include_hidden=True):
            if field.auto_created and field.is_relation and field.related_model not in dependents:
                dependents.append(field.related_model)
    assert set(dependents) <= set(list_registered_models(PatientDataStore))


def test_patient_data_store_without_erase_or_exemption_is_rejected():
    with pytest.raises(ValueError, match="exemption"):
        PatientDataStore(name="Notes", retention="A day", export=lambda *_: {})


def test_cleanup_continues_after_store_failure(monkeypatch, caplog):
    calls = []
    stores = [
        Store(name="Failing", delete_expired=lambda: 1 / 0),
        Store(name="Next", delete_expired=lambda: calls.append("Next")),
    ]
    monkeypatch.setattr(inventory, "list_stores", lambda: stores)
    inventory.delete_expired_data()
    assert calls == ["Next"]
    assert "Failing" in caplog.text


@pytest.mark.filterwarnings("ignore:The ``noload`` loader")  # kombu's use of SQLAlchemy
def test_real_schedule_deletes_only_expired_data(transactional_db, admin, caplog):
    now = timezone.now()
    backup_directory = settings.HOME / "backups"
    backup_directory.mkdir(exist_ok=True)
    for name, at in {"old": now - timedelta(days=31), "new": now + timedelta(days=1)}.items():
        Prefill.objects.create(record_number=name, answers={}, notes=[], expires_at=at)
        UsedJwt.objects.create(digest=name, expires_at=at)
        Feedback.objects.create(user=admin, card=name, is_accepted=True, at=at)
        parent = Job.objects.create(task=name, status="succeeded", finished_at=at)
        Job.objects.create(task=f"{name} child", status="succeeded", finished_at=at, parent=parent)
        (backup := backup_directory / f"before-{name}.zip").touch()
        os.utime(backup, (at.timestamp(), at.timestamp()))
    run_job = Job.objects.create(task="run", status="cancelled", finished_at=now - timedelta(99))
    TrainingRun.objects.create(disease="tb", settings={}, job=run_job, created_by=admin)

    beat = create_scheduler()
    with time_machine.travel(now + timedelta(minutes=11)):
        for _ in list_periodic_tasks():
            beat.tick()

    assert "failed" not in caplog.text
    assert Prefill.objects.get().record_number == "new"
    assert UsedJwt.objects.get().digest == Feedback.objects.get().card == "new"
    assert sorted(Job.objects.values_list("task", flat=True)) == ["new", "new child", "run"]
    assert [path.name for path in backup_directory.iterdir()] == ["before-new.zip"]
    (backup_directory / "before-new.zip").unlink()
