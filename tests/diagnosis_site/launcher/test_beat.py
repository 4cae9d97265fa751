import os
from datetime import timedelta

import pytest
import time_machine
from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from diagnosis_site.jobs import registry
from diagnosis_site.launcher.beat import create_scheduler


@pytest.mark.filterwarnings("ignore:The ``noload`` loader")  # kombu's use of SQLAlchemy
@pytest.mark.slow
def test_periodic_tasks_empty_site_run_without_error(transactional_db):
    for task in registry.list_periodic_tasks():
        task.import_function()()


@pytest.mark.slow
def test_scheduler_failing_task_does_not_stop_cleanup(transactional_db, monkeypatch, caplog):
    failing_task = registry.Task("absent", "os.absent", interval_minutes=1)
    tasks = [failing_task, registry.get_task("site.delete_expired_data")]
    monkeypatch.setattr(registry, "_tasks", {task.name: task for task in tasks})
    now = timezone.now()
    for key, days in (("old", -1), ("new", 1)):
        Session.objects.create(session_key=key, expire_date=now + timedelta(days=days))
        (settings.FILE_UPLOAD_TEMP_DIR / key).touch()
    os.utime(settings.FILE_UPLOAD_TEMP_DIR / "old", (0, 0))
    scheduler = create_scheduler()
    with time_machine.travel(now + timedelta(minutes=11)):
        for _ in tasks:
            scheduler.tick()
    assert Session.objects.get().session_key == "new"
    assert [path.name for path in settings.FILE_UPLOAD_TEMP_DIR.iterdir()] == ["new"]
    assert "absent failed" in caplog.text
