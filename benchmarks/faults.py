"""Fault injection for a running site.

Each function injects one fault, removes its cause, and returns a description of its effect. It
raises `FaultNotInjectedError` if the fault had no effect, so that a trial cannot pass vacuously.
"""

import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil
import requests
from redis import Redis

from benchmarks.clinic_load import ClinicLoad
from tests.support.servers import PostgresServer, RedisServer
from tests.support.site import Site
from tests.support.workload import AdminApiClient, generate_csv

OUTAGE_SECONDS = 30  # longer than the job heartbeat timeout
UNUSED_SEED = 1000  # record numbers depend on the seed, and must not match stored patients


class FaultNotInjectedError(Exception):
    """Raised when a fault affected no request, job or message."""

    pass


@dataclass
class SiteUnderTest:
    """A running site, its authenticated clients, and its servers, if it has any."""

    site: Site
    admin: AdminApiClient
    browser: requests.Session
    postgres: PostgresServer | None
    redis: RedisServer | None


def kill_web(target: SiteUnderTest, load: ClinicLoad) -> str:
    """Kill one web process, then all of them."""
    target.site.list_processes("web")[-1].kill()
    time.sleep(1)
    target.site.kill("web")
    return "one process, then all"


def kill_worker(target: SiteUnderTest, load: ClinicLoad) -> str:
    """Kill the worker process that is committing the import, then all workers."""
    [(name,)] = target.site.run_query(
        "SELECT worker FROM jobs_job JOIN patients_import ON job_id = jobs_job.id WHERE is_writing"
    )
    psutil.Process(int(name.rpartition(":")[2])).kill()
    time.sleep(1)
    target.site.kill("worker")
    return "one process, then all"


def kill_site(target: SiteUnderTest, load: ClinicLoad) -> str:
    count = len(target.site.list_processes()) + 1
    target.site.kill()
    target.site.start()
    return f"{count} processes"


def restart_redis(target: SiteUnderTest, load: ClinicLoad) -> str:
    assert target.redis
    lost = _describe_lost_messages(_count_queued_messages(target.redis))
    target.redis.stop()
    time.sleep(3)
    target.redis.start()
    return lost


def flush_broker(target: SiteUnderTest, load: ClinicLoad) -> str:
    if not target.redis:
        with (
            closing(sqlite3.connect(target.site.home / "broker.sqlite3", timeout=30)) as file,
            file,
        ):
            return _describe_lost_messages(
                file.execute("DELETE FROM kombu_message WHERE visible").rowcount
            )
    lost = _describe_lost_messages(_count_queued_messages(target.redis))
    with Redis.from_url(target.redis.url) as client:
        client.flushall()
    return lost


def restart_postgres(target: SiteUnderTest, load: ClinicLoad) -> str:
    assert target.postgres
    target.postgres.stop()
    time.sleep(OUTAGE_SECONDS)
    target.postgres.start()
    return _describe_failures(load)


def stop_workers_and_redis(target: SiteUnderTest, load: ClinicLoad) -> str:
    """Stop the workers and Redis, with the launcher paused so that it cannot restart them."""
    assert target.site.launcher
    with pause_process(target.site.launcher.pid):
        target.site.kill("worker")
        if target.redis:
            target.redis.stop()
        upload = target.admin.upload("tb", generate_csv("tb", 20, seed=UNUSED_SEED))
        served = _verify_forms_are_saved(load)
        if target.admin.get(upload)["status"] != "checking":
            raise FaultNotInjectedError("A worker processed the upload during the outage.")
        if target.redis:
            target.redis.start()
    target.admin.wait_for_status(upload, "ready")
    return f"{served}, and an upload that was checked afterwards"


def hang_redis(target: SiteUnderTest, load: ClinicLoad) -> str:
    assert target.redis
    with pause_process(target.redis.process.pid):
        return _verify_forms_are_saved(load)


def fill_disk(target: SiteUnderTest, load: ClinicLoad) -> str:
    """Keep the site's disk full for `OUTAGE_SECONDS`."""
    filler_path, deadline = target.site.home.with_name("filler"), time.monotonic() + OUTAGE_SECONDS
    with filler_path.open("wb", buffering=0) as file:
        while time.monotonic() < deadline:
            with suppress(OSError):
                while file.write(bytes(2**20)):
                    pass
            time.sleep(0.05)
    filler_path.unlink()
    if target.postgres and target.postgres.process.poll() is not None:
        target.postgres.start()  # PostgreSQL exits when it cannot write its WAL
    return _describe_failures(load)


def _count_queued_messages(redis: RedisServer) -> int:
    with Redis.from_url(redis.url) as client:
        return sum(client.pipeline().llen("jobs").llen("children").execute())


def _describe_lost_messages(count: int) -> str:
    if not count:
        raise FaultNotInjectedError("The broker had no queued message.")
    return f"{count} messages lost"


def _describe_failures(load: ClinicLoad) -> str:
    if not (failures := load.count_failures()):
        raise FaultNotInjectedError("No request failed during the fault.")
    return f"answered with {', '.join(str(status or 'nothing') for status in sorted(failures))}"


def _verify_forms_are_saved(load: ClinicLoad) -> str:
    first_index = len(load.responses)
    for _ in range(OUTAGE_SECONDS // 5):
        start_index = len(load.responses)
        time.sleep(5)
        if not load.count_saved_forms(start_index):
            raise RuntimeError("No doctor's form was saved for 5 s.")
    return f"{load.count_saved_forms(first_index):,} forms saved meanwhile"


@contextmanager
def pause_process(pid: int) -> Iterator[None]:
    process = psutil.Process(pid)
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class FaultScenario(NamedTuple):
    title: str
    inject: Callable[[SiteUnderTest, ClinicLoad], str]
    requires_servers: bool = False
    may_fail_requests: bool = False
    interrupts_jobs: bool = False  # if so, the trial requires a retried job


FULL_DISK = FaultScenario("Full disk for 30 s", fill_disk, may_fail_requests=True)
FAULTS = (
    FaultScenario("kill -9 of the web server", kill_web, may_fail_requests=True),
    FaultScenario("kill -9 of the worker", kill_worker, interrupts_jobs=True),
    FaultScenario(
        "kill -9 of the whole site", kill_site, may_fail_requests=True, interrupts_jobs=True
    ),
    FaultScenario(
        "All workers, and any Redis, down for 30 s", stop_workers_and_redis, interrupts_jobs=True
    ),
    FaultScenario("Broker flushed", flush_broker),
    FaultScenario("Redis restarted", restart_redis, requires_servers=True),
    FaultScenario("Redis hanging for 30 s", hang_redis, requires_servers=True),
    FaultScenario(
        "PostgreSQL crashed, and back after 30 s",
        restart_postgres,
        requires_servers=True,
        may_fail_requests=True,
        interrupts_jobs=True,
    ),
)
