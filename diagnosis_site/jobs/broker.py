"""Operations on the broker, Redis or embedded. Its messages hold only job ids, and may be lost."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings

from diagnosis_site.celery import app
from diagnosis_site.jobs.models import QueueName
from diagnosis_site.paths import lock_file

CELERY_TASK_NAME = "pretest.job"

app.conf.update(
    task_queues={name: {"exchange": name, "routing_key": name} for name in QueueName.values},
    task_default_queue=QueueName.JOBS.value,
)


class BrokerUnavailableError(Exception):
    """The broker could not be reached, or an operation on it failed."""


def send_jobs(job_ids: Sequence[UUID], queue: QueueName) -> None:
    """Publish one message to `queue` for each of `job_ids`."""
    with _open_channel() as channel:
        producer = app.amqp.Producer(channel)
        for job_id in job_ids:
            app.send_task(
                CELERY_TASK_NAME,
                (str(job_id),),
                queue=queue.value,
                producer=producer,
                ignore_result=True,
            )


def get_queue_depths() -> dict[QueueName, int]:
    """Return the message count of each queue, declaring any queue that does not exist."""
    with _open_channel() as channel:
        return {queue: channel.queue_declare(queue.value).message_count for queue in QueueName}


def is_available() -> bool:
    try:
        get_queue_depths()
    except BrokerUnavailableError:
        return False
    return True


def purge_delivered_messages() -> None:
    """Delete the embedded broker's delivered messages, which it only marks as invisible."""
    if not settings.REDIS_URL:
        with _open_channel() as channel:
            channel.session.query(channel.message_cls).filter_by(visible=False).delete()
            channel.session.commit()


@contextmanager
def _open_channel() -> Iterator[Any]:
    """Yield a channel on a new connection. Any failure raises `BrokerUnavailableError`."""
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(app.connection_for_write())
            channel: Any = connection.ensure_connection(max_retries=0).default_channel
            if not settings.REDIS_URL:
                # The SQLAlchemy transport has a race when it creates its tables and queues.
                stack.enter_context(lock_file(settings.HOME / "broker.lock"))
                stack.callback(channel.session.close)
            yield channel
    except Exception as error:
        raise BrokerUnavailableError from error
