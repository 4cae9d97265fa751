import threading
import time

import pytest
from django.db import connection, transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.jobs import runner
from diagnosis_site.jobs.models import Job, QueueName
from diagnosis_site.jobs.processes import get_process_name
from diagnosis_site.jobs.recovery import requeue_worker_jobs
from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from diagnosis_site.jobs.services import cancel_job, enqueue_job
from tests.diagnosis_site.jobs import tasks
from tests.diagnosis_site.jobs.tasks import get_task_name

pytestmark = pytest.mark.usefixtures("fake_broker")


def enqueue_and_run_job(task, **options):
    job = enqueue_job(get_task_name(task), **options)
    run_job(job.id)
    job.refresh_from_db()
    return job


def test_enqueue_job_in_transaction_publishes_on_commit(fake_broker):
    with transaction.atomic():
        job = enqueue_job(get_task_name(tasks.store_result))
        assert not fake_broker.messages[QueueName.JOBS]
    assert fake_broker.messages[QueueName.JOBS] == [job.id]


def test_run_job_duplicate_message_has_no_effect():
    job = enqueue_and_run_job(tasks.store_result)
    run_job(job.id)
    assert (job.status, job.progress, User.objects.count()) == ("succeeded", 1, 1)


def test_run_job_lost_claim_stores_nothing():
    job = enqueue_and_run_job(tasks.store_after_losing_claim)
    assert (job.status, User.objects.count()) == ("running", 0)


@pytest.mark.slow
def test_run_job_after_final_transaction_is_not_interrupted():
    assert enqueue_and_run_job(tasks.write_after_finishing).status == "succeeded"
    assert User.objects.get().username == "after-finish"


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (tasks.raise_service_error, "Too few records."),
        (tasks.raise_unexpected_error, runner.UNEXPECTED_ERROR_MESSAGE),
    ],
)
def test_run_job_task_error_stores_admin_message(task, message):
    job = enqueue_and_run_job(task)
    assert (job.status, job.message) == ("failed", message)


def test_run_job_full_disk_postpones_until_max_attempts():
    job = enqueue_and_run_job(tasks.raise_disk_full)
    assert (job.status, job.crashes) == ("queued", 0)
    for _ in range(runner.MAX_ATTEMPTS):
        run_job(job.id)
    job.refresh_from_db()
    assert (job.status, job.message) == ("failed", runner.STORAGE_FAILURE_MESSAGE)


def test_cancel_job_running_task_is_interrupted():
    assert enqueue_and_run_job(tasks.cancel_then_sleep).status == "cancelled"


def test_run_job_past_time_limit_fails():
    job = enqueue_and_run_job(tasks.sleep_long, time_limit=0)
    assert job.status == "failed"
    assert "time limit" in job.message


def test_run_job_cancelled_during_shutdown_does_not_run():
    job = enqueue_job(get_task_name(tasks.store_result))
    Job.objects.update(status="running", worker=get_process_name())
    cancel_job(job)
    requeue_worker_jobs([get_process_name()])
    run_job(job.id)
    assert (Job.objects.get().status, User.objects.count()) == ("cancelled", 0)


def test_run_job_last_child_enqueues_parent(fake_broker):
    children = [
        (get_task_name(tasks.store_result), {}),
        (get_task_name(tasks.raise_service_error), {}),
    ]
    parent = enqueue_job(get_task_name(tasks.store_result), children=children)
    first, last = fake_broker.messages[QueueName.CHILDREN]
    run_job(first)
    assert not fake_broker.messages[QueueName.JOBS]
    run_job(last)
    assert fake_broker.messages[QueueName.JOBS] == [parent.id]


@pytest.mark.slow
def test_run_jobs_inline_child_claimed_by_worker_waits_for_it(fake_broker):
    def finish_in_other_worker():
        time.sleep(0.3)
        Job.objects.filter(id=claimed_child.id).update(status="succeeded")
        connection.close()

    worker = threading.Thread(target=finish_in_other_worker)
    with run_jobs_inline():
        parent = enqueue_job(
            get_task_name(tasks.store_result),
            children=[(get_task_name(tasks.store_result), {})] * 2,
        )
        claimed_child = parent.children.first()
        Job.objects.filter(id=claimed_child.id).update(status="running")
        worker.start()
    assert set(Job.objects.values_list("status", flat=True)) == {"succeeded"}
    assert not any(fake_broker.get_queue_depths().values())
    worker.join()


def test_run_jobs_inline_keyboard_interrupt_cancels_all_jobs():
    children = [
        (get_task_name(tasks.raise_keyboard_interrupt), {}),
        (get_task_name(tasks.store_result), {}),
    ]
    with pytest.raises(KeyboardInterrupt), run_jobs_inline():
        enqueue_job(get_task_name(tasks.store_result), children=children)
    assert set(Job.objects.values_list("status", flat=True)) == {"cancelled"}
