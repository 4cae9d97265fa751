"""Inject faults into a site under load, and check that no acknowledged write is lost.

Prints a Markdown table, and exits with 1 if any trial fails. The full-disk trial mounts a tmpfs,
which requires root.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from uuid import UUID

from benchmarks.clinic_load import ClinicLoad, list_stored_assessments
from benchmarks.faults import FAULTS, FULL_DISK, FaultNotInjectedError, FaultScenario, SiteUnderTest
from benchmarks.overlaps import EXPORT_ROWS, OVERLAPS, TrialResult
from tests.support.servers import PostgresServer, RedisServer, create_temporary_database
from tests.support.site import Site, wait_until
from tests.support.workload import AdminApiClient, generate_csv

CLIENT_COUNT, FAULT_CLIENT_COUNT = 32, 8
IMPORTED_ROWS = 30_000
MAX_WEB_MEGABYTES = 250
QUEUED_FOLDS_SQL = "SELECT 1 FROM jobs_job WHERE status = 'queued' AND parent_id IS NOT NULL"
RETRIED_JOBS_SQL = "SELECT id FROM jobs_job WHERE attempt > 1"


class TrialRunner:
    """Starts `site`, imports training data, and runs trials against it."""

    def __init__(
        self, site: Site, postgres: PostgresServer | None, redis: RedisServer | None
    ) -> None:
        site.start()
        self.site, self.admin, self.browser = site, AdminApiClient(site), site.create_first_admin()
        self.target = SiteUnderTest(site, self.admin, self.browser, postgres, redis)
        self.backup = site.home.with_name("backup.zip")
        self.acknowledged_before_backup: dict[str, UUID] = {}
        self.seeds = itertools.count()
        first = self.admin.start_import("heart", generate_csv("heart", 2000, next(self.seeds)))
        self.admin.wait_for_status(first, "committed")

    def run_load_trial(self, seconds: float) -> TrialResult:
        """Apply load for `seconds`, with continuous imports and training, and a backup half-way."""
        with ThreadPoolExecutor() as pool, self._create_load(CLIENT_COUNT) as load:
            deadline = time.monotonic() + seconds
            imports = pool.submit(
                _repeat_until_deadline,
                lambda: self._verify_import(self._commit_import()),
                until=deadline,
            )
            runs = pool.submit(
                _repeat_until_deadline,
                lambda: self._verify_training(self._start_training()),
                until=deadline,
            )
            megabytes = self._measure_peak_web_megabytes(seconds / 2)
            self.acknowledged_before_backup = dict(load.acknowledged)
            backup_future = pool.submit(self.site.run, "backup", self.backup)
            megabytes = max(
                megabytes, self._measure_peak_web_megabytes(deadline - time.monotonic())
            )
            backup_future.result()
        times = statistics.quantiles([1000 * elapsed for *_, elapsed in load.responses], n=100)
        lost, failed, forms = (
            load.count_lost_or_duplicated_assessments(),
            load.count_failures().total(),
            load.count_saved_forms(),
        )
        used_both_channels = 0 < forms < len(load.acknowledged)
        return used_both_channels and not (lost or failed) and megabytes < MAX_WEB_MEGABYTES, (
            f"{len(load.acknowledged):,} acknowledged ({forms:,} by form), {lost} lost or doubled, "
            f"{failed} failed; median {times[49]:,.0f} ms, 99th centile {times[98]:,.0f} ms; "
            f"imports {imports.result()}, training runs {runs.result()}; "
            f"largest web process {megabytes:.0f} MB"
        )

    def run_restore_trial(self) -> TrialResult:
        """Restore the backup from `run_load_trial`, and replay each of its assessments."""
        with ExitStack() as stack:
            variables = {}
            if server := self.target.postgres:
                variables["DATABASE_URL"] = stack.enter_context(
                    create_temporary_database(server.url)
                )
            copy = stack.enter_context(Site(self.site.home.with_name("restored"), **variables))
            copy.run("restore", self.backup)
            copy.start("web")
            stored = list_stored_assessments(copy)
            with ThreadPoolExecutor(8) as pool:
                replays = Counter(
                    pool.map(
                        AdminApiClient(copy).replay_assessment, (str(item) for _, item in stored)
                    )
                )
        missing = len(self.acknowledged_before_backup.items() - set(stored))
        return not missing and set(replays) == {"same"}, (
            f"{replays['same']:,} of {len(stored):,} replay the same; "
            f"{missing} missing of {len(self.acknowledged_before_backup):,} acknowledged before it"
        )

    def run_fault_trial(self, fault: FaultScenario) -> TrialResult:
        """Inject `fault` while an import is being committed and training folds are queued."""
        upload, initial_retry_count = (
            self._upload_file(),
            len(self.site.run_query(RETRIED_JOBS_SQL)),
        )
        with self._create_load(FAULT_CLIENT_COUNT) as load:
            training = self._start_training()
            wait_until(
                lambda: load.count_saved_forms() and self.site.run_query(QUEUED_FOLDS_SQL), 900
            )
            self._commit_import(upload)
            written = wait_until(lambda: self._count_rows("patients_visit", upload), 900)
            if written == IMPORTED_ROWS or not self.site.run_query(QUEUED_FOLDS_SQL):
                raise FaultNotInjectedError(
                    "The import or the training run had ended before the fault."
                )
            effect = fault.inject(self.target, load)
            ended, start_index = time.monotonic(), len(load.responses)
            wait_until(lambda: load.count_saved_forms(start_index) > FAULT_CLIENT_COUNT)
        self._verify_import(upload)
        self._verify_training(training)
        recovery_seconds = time.monotonic() - ended
        retry_count = len(self.site.run_query(RETRIED_JOBS_SQL)) - initial_retry_count
        lost, failed = load.count_lost_or_duplicated_assessments(), load.count_failures().total()
        has_passed = not lost and (fault.may_fail_requests or not failed)
        return has_passed and (retry_count > 0 or not fault.interrupts_jobs), (
            f"{effect}; {len(load.acknowledged):,} acknowledged, {lost} lost or doubled, "
            f"{failed:,} failed; jobs run again: {retry_count}, "
            f"all finished {recovery_seconds:.0f} s later"
        )

    def _create_load(self, clients: int) -> ClinicLoad:
        return ClinicLoad(self.site, self.admin.session, self.browser, clients)

    def _upload_file(self) -> str:
        content = generate_csv("diabetes", IMPORTED_ROWS, next(self.seeds))
        self.admin.wait_for_status(path := self.admin.upload("diabetes", content), "ready")
        return path

    def _commit_import(self, upload: str | None = None) -> str:
        self.admin.post(f"{(upload := upload or self._upload_file())}/commit")
        return upload

    def _verify_import(self, upload: str) -> None:
        self.admin.wait_for_status(upload, "committed")
        for table in ("patients_visit", "patients_revision", "patients_outcome"):
            if (rows := self._count_rows(table, upload)) != IMPORTED_ROWS:
                raise RuntimeError(f"An import of {IMPORTED_ROWS} rows left {rows} in {table}.")

    def _count_rows(self, table: str, upload: str) -> int:
        origin = UUID(upload.rpartition("/")[2]).hex
        return self.site.run_query(f"SELECT COUNT(*) FROM {table} WHERE origin_id = '{origin}'")[0][
            0
        ]

    def _start_training(self) -> str:
        return self.admin.start_training("heart", repeats=10)

    def _verify_training(self, path: str) -> None:
        run = self.admin.wait_for_status(path, "succeeded")
        if len(run["models"]) != 1 or run["leaderboard"]["failures"]:
            raise RuntimeError("A training run did not make exactly one model from all its folds.")

    def _measure_peak_web_megabytes(self, seconds: float) -> float:
        """Return the peak RSS of any web process over `seconds`, in megabytes."""
        deadline, largest = time.monotonic() + seconds, 0
        while time.monotonic() < deadline:
            time.sleep(1)
            largest = max(
                largest, *(item.memory_info().rss for item in self.site.list_processes("web"))
            )
        return largest / 1e6


def _repeat_until_deadline(function: Callable[[], None], until: float) -> int:
    rounds = 0
    while time.monotonic() < until:
        function()
        rounds += 1
    return rounds


@contextmanager
def create_trial_runner(
    mode: str, log: Path | None, *, small_disk: bool = False
) -> Iterator[TrialRunner]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.chmod(0o711)  # for PostgreSQL's own user
        (disk := directory / "disk").mkdir()
        if small_disk:
            if os.geteuid():
                raise PermissionError("Not tried: mounting a small disk needs root.")
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
            stack.callback(lambda: subprocess.run(["umount", "--lazy", disk], check=True))
        postgres = redis = None
        variables = {}
        if mode == "hospital":
            postgres = stack.enter_context(PostgresServer(disk))
            redis = stack.enter_context(RedisServer())
            variables = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        site = stack.enter_context(Site(disk / "home", **variables))
        site.log_path = log or directory / "site.log"
        yield TrialRunner(site, postgres, redis)


def iter_trials(
    mode: str, seconds: float, title_filters: list[str], log: Path | None
) -> Iterator[tuple[str, Callable[[], TrialResult]]]:
    def is_selected(title: str) -> bool:
        return any(pattern in title for pattern in title_filters)

    def run_full_disk_trial() -> TrialResult:
        with create_trial_runner(mode, log, small_disk=True) as trial:
            return trial.run_fault_trial(FULL_DISK)

    if is_selected("load"):
        with create_trial_runner(mode, log) as trial:
            yield (
                f"{CLIENT_COUNT} clients for {seconds:g} s",
                partial(trial.run_load_trial, seconds),
            )
            yield "Backup under that load, restored", trial.run_restore_trial
    if titles := [title for title in OVERLAPS if is_selected(title)]:
        with create_trial_runner(mode, log) as trial:
            content = generate_csv("diabetes", EXPORT_ROWS, next(trial.seeds))
            trial.admin.wait_for_status(trial.admin.start_import("diabetes", content), "committed")
            for title in titles:
                yield title, partial(OVERLAPS[title], trial.target)
    applicable = (item for item in FAULTS if mode == "hospital" or not item.requires_servers)
    if faults := [item for item in applicable if is_selected(item.title)]:
        with create_trial_runner(mode, log) as trial:
            for fault in faults:
                yield fault.title, partial(trial.run_fault_trial, fault)
    if is_selected(FULL_DISK.title):
        yield FULL_DISK.title, run_full_disk_trial


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.resilience", description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "hospital"], help="default: both")
    parser.add_argument("--seconds", type=float, default=300, help="of load; default: 300")
    parser.add_argument("--only", nargs="+", default=[""], help="'load', or words of a trial")
    parser.add_argument("--log", type=Path, help="where to keep the site's log")
    options = parser.parse_args()
    print("| Mode | Trial | Held | Figures |\n|---|---|---|---|", flush=True)
    results = []
    for mode in [options.mode] if options.mode else ["embedded", "hospital"]:
        for title, run_trial in iter_trials(mode, options.seconds, options.only, options.log):
            try:
                has_passed, measurements = run_trial()
            except Exception as error:
                traceback.print_exc()
                has_passed, measurements = False, repr(error)[:200]
            print(
                f"| {mode} | {title} | {'yes' if has_passed else '**no**'} | {measurements} |",
                flush=True,
            )
            results.append(has_passed)
    sys.exit(not (results and all(results)))


if __name__ == "__main__":
    main()
