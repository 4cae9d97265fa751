"""Trials in which form submissions overlap with slow jobs, slow clients or a database outage.

Each returns whether it passed, and its measurements. It raises `FaultNotInjectedError` if nothing
overlapped.
"""

import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

from benchmarks.clinic_load import ClinicLoad, list_stored_assessments
from benchmarks.faults import FaultNotInjectedError, SiteUnderTest, pause_process
from tests.support.site import parse_hidden_fields, wait_until
from tests.support.stalled_connections import stall_connections

type TrialResult = tuple[bool, str]
MAX_SAVE_SECONDS = 1
OBSERVATION_SECONDS = 10  # longer than the web server waits for an unread request body
EXPORT_ROWS = 90_000  # enough to fill the socket buffers, so that the server must wait


def erase_during_backup(target: SiteUnderTest) -> TrialResult:
    return _erase_patient_during_pause(target, _pause_backup)


def erase_during_export(target: SiteUnderTest) -> TrialResult:
    return _erase_patient_during_pause(target, _pause_export)


def save_with_stalled_connections(target: SiteUnderTest) -> TrialResult:
    authorization = str(target.admin.session.headers["Authorization"])
    with _start_load(target) as load, stall_connections(target.site.port, authorization):
        time.sleep(OBSERVATION_SECONDS)
    return _evaluate_saves(load)


def save_during_database_outage(target: SiteUnderTest) -> TrialResult:
    """Post a form to `target` during a database outage, then resubmit it twice.

    The trial passes if the 503 page shows the answers and the red flag, and exactly one assessment
    is stored.
    """
    url, record_number = f"{target.site.url}/assess/heart", f"O{uuid4().hex[:8]}"
    answers = {"patient": record_number, "age": "61", "acute_chest_pain": "yes"}
    data = parse_hidden_fields(target.browser.get(url).text) | answers
    with _stop_database(target):
        page = target.browser.post(url, data, timeout=120)
    has_answers = all(f'value="{answers[name]}"' in page.text for name in ("patient", "age"))
    has_red_flag = "red-flag" in page.text
    for _ in range(2):
        target.browser.post(url, parse_hidden_fields(page.text) | answers, timeout=120)
    saved_count = [number for number, _ in list_stored_assessments(target.site)].count(
        record_number
    )
    return (page.status_code, has_answers, has_red_flag, saved_count) == (503, True, True, 1), (
        f"status {page.status_code}; answers shown: {has_answers}; red flag shown: {has_red_flag}; "
        f"assessments after resending twice: {saved_count}"
    )


def _erase_patient_during_pause(
    target: SiteUnderTest, pause: Callable[[SiteUnderTest], AbstractContextManager[None]]
) -> TrialResult:
    name = f"Erased{uuid4().hex}"
    patient = target.admin.post("/patients", record_number=name[:20], name=name)
    target.admin.post("/assessments", disease="tb", patient=name[:20], answers={"age": 47})
    with pause(target), _start_load(target) as load:
        started = time.monotonic()
        target.admin.session.delete(
            f"{target.admin.url}/patients/{patient['id']}"
        ).raise_for_status()
        erasure_seconds = time.monotonic() - started
        time.sleep(OBSERVATION_SECONDS)
    resumed = time.monotonic()
    wait_until(lambda: not _is_in_files(target.site.home, name), 150, interval=1)
    has_passed, measurements = _evaluate_saves(load)
    return has_passed, (
        f"{measurements}; erasure took {erasure_seconds:.1f} s, and the name had left the site's "
        f"directory {time.monotonic() - resumed:.0f} s after the reader ended"
    )


@contextmanager
def _start_load(target: SiteUnderTest) -> Iterator[ClinicLoad]:
    """Run one form client and one API client, and yield once a form is saved."""
    with ClinicLoad(target.site, target.admin.session, target.browser, clients=2) as load:
        wait_until(load.count_saved_forms)
        yield load


def _evaluate_saves(load: ClinicLoad) -> TrialResult:
    """Check the latency and integrity of `load`. Latency includes the form's GET request."""
    slowest = max(seconds for channel, _, seconds in load.responses if channel == "form")
    lost_count, failed_count = (
        load.count_lost_or_duplicated_assessments(),
        load.count_failures().total(),
    )
    return slowest <= MAX_SAVE_SECONDS and not (lost_count or failed_count), (
        f"{load.count_saved_forms():,} forms saved, the slowest in {slowest:.2f} s; "
        f"{lost_count} lost or doubled, {failed_count} failed"
    )


def _is_web_server_idle(target: SiteUnderTest) -> bool:
    def get_cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in target.site.list_processes("web"))

    before = get_cpu_seconds()
    time.sleep(1)
    return get_cpu_seconds() - before < 0.02


def _is_in_files(directory: Path, text: str) -> bool:
    return subprocess.run(["grep", "-rqsF", text, directory]).returncode == 0


@contextmanager
def _pause_backup(target: SiteUnderTest) -> Iterator[None]:
    """Suspend `pretest backup` while it reads the tables."""
    path = target.site.home.with_name("paused.zip")

    def has_started() -> bool:
        return any(draft.stat().st_size > 2**16 for draft in path.parent.glob("paused.zip.*"))

    command = [*target.site.command, "backup", str(path)]
    with subprocess.Popen(command, env=target.site.env, stdout=subprocess.DEVNULL) as backup:
        wait_until(has_started, interval=0.01)
        with pause_process(backup.pid):
            if path.exists():
                raise FaultNotInjectedError("The backup had ended.")
            yield
    if backup.returncode:
        raise RuntimeError(f"The backup exited with {backup.returncode}.")


@contextmanager
def _pause_export(target: SiteUnderTest) -> Iterator[None]:
    """Start downloading the records CSV, and read the rest only after the block."""
    cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in target.browser.cookies)
    with closing(HTTPConnection("127.0.0.1", target.site.port, timeout=120)) as client:
        client.sock = socket.socket()
        client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        client.sock.connect((client.host, client.port))
        client.request("GET", "/records/diabetes/export.csv", headers={"Cookie": cookies})
        response = client.getresponse()
        response.readline()
        wait_until(lambda: _is_web_server_idle(target))  # it has filled the buffers, and is blocked
        yield
        remaining_bytes = len(response.read())
    max_send_buffer_bytes = int(Path("/proc/sys/net/ipv4/tcp_wmem").read_text().split()[-1])
    if remaining_bytes <= max_send_buffer_bytes:
        raise FaultNotInjectedError(
            f"The export's {remaining_bytes} bytes fitted in the socket buffer."
        )


@contextmanager
def _stop_database(target: SiteUnderTest) -> Iterator[None]:
    """Stop PostgreSQL, or hold SQLite's write lock so that every write times out."""
    if target.postgres:
        target.postgres.stop()
        yield
        target.postgres.start()
        return
    with closing(sqlite3.connect(target.site.home / "pretest.sqlite3", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


OVERLAPS = {
    "Erasure during a backup": erase_during_backup,
    "Erasure during a paused export": erase_during_export,
    "50 stalled connections": save_with_stalled_connections,
    "Database outage, seen from the form": save_during_database_outage,
}
