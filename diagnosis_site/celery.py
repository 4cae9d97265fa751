"""The Celery app. Job state is stored in `Job` rows, so there is no result backend."""

from ssl import CERT_REQUIRED

from celery import Celery
from django.conf import settings


def _get_transport_options() -> dict[str, object]:
    if settings.REDIS_URL:
        return {
            "socket_connect_timeout": 1,
            "socket_timeout": 3,
            "socket_keepalive": True,
            # Recovery republishes lost messages. With emulation, an acknowledgement that timed
            # out would permanently occupy one of the worker's prefetch slots.
            "ack_emulation": False,
        }
    from kombu.transport.sqlalchemy import Transport
    from sqlalchemy import NullPool

    # As a transport option this would be passed to SQLAlchemy, which rejects it.
    Transport.polling_interval = 0.1
    return {"poolclass": NullPool}  # a pooled connection would cross the worker's forks


# Celery's Django fixup is disabled because it prepends the working directory to `sys.path`.
app = Celery("pretest", broker=settings.BROKER_URL, fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,  # `jobs.recovery` retries
    # Without this, Kombu accepts any certificate. `ssl_` options in the URL replace it.
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": CERT_REQUIRED},
    broker_connection_timeout=1,
    broker_connection_max_retries=None,
    broker_transport_options=_get_transport_options(),
    # Together these stop a busy worker from reserving jobs that an idle one could do.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_max_memory_per_child=1_500_000,  # KiB; such a process is replaced after its job
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    timezone=settings.TIME_ZONE,
)
