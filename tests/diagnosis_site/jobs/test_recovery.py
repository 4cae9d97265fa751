import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from diagnosis_site.jobs import broker
from diagnosis_site.jobs.models import Job, QueueName
from diagnosis_site.jobs.recovery import REPEATED_CRASH_MESSAGE, recover_jobs
from diagnosis_site.jobs.services import enqueue_job
from tests.diagnosis_site.jobs.tasks import get_task_name, store_result


def recover_stale_jobs(**changes):
    Job.objects.update(signalled_at=timezone.now() - timedelta(hours=1), **changes)
    recover_jobs()


def test_recover_jobs_republishes_only_when_queue_is_empty(fake_broker):
    enqueue_job(get_task_name(store_result), children=[(get_task_name(store_result), {})] * 30)
    recover_stale_jobs()
    assert fake_broker.get_queue_depths() == {QueueName.JOBS: 0, QueueName.CHILDREN: 30}
    fake_broker.drop_messages()
    recover_stale_jobs()
    recover_stale_jobs()
    assert fake_broker.get_queue_depths() == {QueueName.JOBS: 0, QueueName.CHILDREN: 30}


def test_recover_jobs_recent_heartbeat_leaves_job_running(fake_broker):
    enqueue_job(get_task_name(store_result))
    Job.objects.update(status="running")
    recover_jobs()
    assert Job.objects.get().status == "running"


def test_recover_jobs_repeated_crashes_fails_job(fake_broker, settings):
    job = enqueue_job(get_task_name(store_result))
    for _ in range(settings.JOB_ATTEMPTS - 1):
        fake_broker.drop_messages()
        recover_stale_jobs(status="running")
        assert fake_broker.messages[QueueName.JOBS] == [job.id]
    recover_stale_jobs(status="running")
    job.refresh_from_db()
    assert (job.status, job.message) == ("failed", REPEATED_CRASH_MESSAGE)


@pytest.mark.slow
def test_enqueue_job_blocked_broker_returns_without_waiting(fake_broker, monkeypatch):
    released, send_returned = threading.Event(), threading.Event()

    def block_send(*_):
        released.wait(20)
        send_returned.set()

    monkeypatch.setattr(broker, "send_jobs", block_send)
    job = enqueue_job(get_task_name(store_result))
    assert not send_returned.is_set()
    released.set()
    assert job.status == "queued"
