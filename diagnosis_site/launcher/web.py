"""The web server."""

import ctypes
import gc
import logging
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connections
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from diagnosis_site.accounts.services.first_admin import get_first_admin_path
from diagnosis_site.db.batch_writes import has_single_writer
from diagnosis_site.launcher.address import get_site_url
from diagnosis_site.launcher.concurrency import ConcurrencyLimiter, TimeoutThreadWorker
from diagnosis_site.operations.middleware import get_request_histogram

M_ARENA_MAX = -8
MAX_THREADS = 256  # per process, started on demand; `ConcurrencyLimiter` lets only a few run
# A thread that holds SQLite's write lock would wait for the GIL after each statement, while every
# other process waits for that lock. So a process runs quick requests one at a time.
SQLITE_EXCLUSIVE_SECONDS = 0.025


class GunicornLogger(Logger):
    """Routes gunicorn's records through the redacting formatter, as they can quote a request."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.propagate = True

    def exception(self, *args: Any, **kwargs: Any) -> None:
        if not isinstance(sys.exception(), BlockingIOError):  # a client's socket timed out
            super().exception(*args, **kwargs)


class WebServer(BaseApplication):
    """A gunicorn application that serves the site on `listener`."""

    def __init__(self, listener: socket.socket) -> None:
        self.url = get_site_url(listener)
        self.descriptor = listener.detach()
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.descriptor}",
            "workers": settings.WEB_PROCESSES,
            "worker_class": TimeoutThreadWorker,
            "threads": MAX_THREADS,
            "preload_app": True,
            "graceful_timeout": 5,
            "keepalive": 75,  # longer than proxies keep an idle connection, so they close it first
            "logger_class": GunicornLogger,
            "control_socket_disable": True,
            # In memory where possible, so that a full disk cannot stop a process from starting.
            "worker_tmp_dir": "/dev/shm" if Path("/dev/shm").is_dir() else None,
            "pre_fork": _assign_metrics_shard,
            "when_ready": lambda arbiter: self.print_startup_message(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from diagnosis_site.wsgi import application

        # glibc would give each thread its own arena, each retaining its peak allocation.
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
        exclusive_seconds = SQLITE_EXCLUSIVE_SECONDS if has_single_writer() else 0
        return ConcurrencyLimiter(application, settings.WEB_CONCURRENCY, exclusive_seconds)

    def print_startup_message(self) -> None:
        """Print the site's URL and any first-admin link, just before the server forks."""
        lines = [f"Pretest is running at {self.url}"]
        with suppress(DatabaseError):  # a restart must not depend on the database
            if path := get_first_admin_path():
                lines += ["Create the first admin with this link, which works once:"]
                lines += [f"  {self.url}{path}"]
        with suppress(OSError):  # stdout may be closed
            print("\n".join(lines), flush=True)
        connections.close_all()  # a connection must not cross a fork
        gc.freeze()  # or garbage collection would copy the pages that the forks share


def _assign_metrics_shard(arbiter: Any, worker: Any) -> None:
    """Assign `worker`, before its fork, a histogram shard that no running worker uses."""
    used_shards = {other.shard for other in arbiter.WORKERS.values()}
    histogram = get_request_histogram()
    histogram.shard = worker.shard = min(set(range(histogram.shard_count)) - used_shards, default=0)
