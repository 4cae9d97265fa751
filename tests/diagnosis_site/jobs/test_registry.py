from importlib import import_module

import pytest
from django.apps import apps

from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.registry import get_task, list_tasks, register_task
from diagnosis_site.jobs.services import enqueue_job

migration = import_module("diagnosis_site.jobs.migrations.0002_stable_task_names")


@pytest.mark.slow
def test_list_tasks_every_function_path_is_importable():
    assert all(callable(task.import_function()) for task in list_tasks())


def test_register_task_duplicate_name_raises():
    with pytest.raises(ValueError, match=r"imports\.check"):
        register_task(get_task("imports.check").name, "os.getpid")


@pytest.mark.parametrize(
    ("task", "children"), [("os.getpid", []), ("imports.check", [("os.getpid", {})])]
)
def test_enqueue_job_unregistered_task_raises_and_stores_nothing(db, task, children):
    with pytest.raises(LookupError):
        enqueue_job(task, children=children)
    assert not Job.objects.exists()


def test_migration_finished_jobs_get_registered_task_names(db):
    Job.objects.bulk_create(
        Job(task=path, status="succeeded") for path in migration.TASK_NAMES_BY_PATH
    )
    migration.rename_tasks(apps, None)
    assert len({get_task(job.task) for job in Job.objects.all()}) == 8
