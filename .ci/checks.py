"""The checks of `.ci/run`. Arguments, as in `.ci/run ruff wheel`, select a subset."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.support.servers import PostgresServer, RedisServer

PYTHON_FILES = ". run .ci/checks.py .ci/check_wheel.py"
STATIC_CHECKS = {
    "ruff": f"ruff check {PYTHON_FILES} && ruff format --check {PYTHON_FILES}",
    "imports": "lint-imports",
    "migrations": "python manage.py makemigrations --check --dry-run",
    "compose": "if docker compose version >/dev/null 2>&1; "
    "then docker compose config --quiet; else docker-compose config --quiet; fi",
    "mypy": "mypy",
    "wheel": "python .ci/check_wheel.py",
}
TEST_SUITES = ("sqlite", "postgresql")
TMPFS_DIRECTORY = Path("/dev/shm")
MIN_TMPFS_FREE_BYTES = 4 * 2**30


def choose_temporary_root() -> Path:
    """Return the tmpfs if it has room, since syncing and truncating tables is slow on a disk."""
    if TMPFS_DIRECTORY.is_dir() and shutil.disk_usage(TMPFS_DIRECTORY).free > MIN_TMPFS_FREE_BYTES:
        return TMPFS_DIRECTORY
    return Path(tempfile.gettempdir())


def run_static_check(name: str) -> bool:
    started_at = time.monotonic()
    process = subprocess.run(STATIC_CHECKS[name], shell=True, capture_output=True, text=True)
    if process.returncode:
        print(process.stdout + process.stderr)
    return print_result(name, not process.returncode, started_at)


def run_test_suite(name: str, output_directory: Path, **variables: str) -> bool:
    """Run pytest with the environment `variables`, and return whether it passed with no skip."""
    started_at = time.monotonic()
    report_path = output_directory / f"{name}.xml"
    command = [
        "./run",
        "test",
        "-q",
        "--dist=loadfile",
        "--no-loadscope-reorder",
        "--slow-files-first",
        "--numprocesses=3",  # tests of real sites spend much of their time waiting
        "--durations=15",
        f"--junitxml={report_path}",
        f"--basetemp={output_directory / name}",
    ]
    if "DATABASE_URL" in variables:  # the other tests would only repeat the SQLite pass
        command.append("--database-tests-only")
    passed = not subprocess.run(command, env=os.environ | variables).returncode
    if passed and ElementTree.parse(report_path).find(".//skipped") is not None:
        print("A test was skipped, which CI does not allow.")
        passed = False
    return print_result(name, passed, started_at)


def print_result(name: str, passed: bool, started_at: float) -> bool:
    verdict = "passed" if passed else "FAILED"
    print(f"\n== {name} {verdict} in {time.monotonic() - started_at:.0f} s", flush=True)
    return passed


def main(names: list[str]) -> None:
    if unknown := set(names) - {*STATIC_CHECKS, *TEST_SUITES}:
        sys.exit(
            f"No check named {', '.join(unknown)}. Choose from {[*STATIC_CHECKS, *TEST_SUITES]}."
        )
    for variable in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(variable, None)
    temporary_root = choose_temporary_root()
    with (
        tempfile.TemporaryDirectory(dir=temporary_root) as temporary_directory,
        # Autovacuum cannot see inside a test's transaction, and would tell the planner of no rows.
        PostgresServer(
            temporary_root, fsync="off", autovacuum="off", max_connections="200"
        ) as postgres,
        RedisServer() as redis,
        ThreadPoolExecutor(1) as executor,
    ):
        os.environ |= {
            "PRETEST_HOME": f"{temporary_directory}/home",
            "PRETEST_TEST_POSTGRES": postgres.url,
        }
        futures = {
            name: executor.submit(run_static_check, name) for name in names if name in STATIC_CHECKS
        }
        variables_by_suite = {
            "sqlite": {},
            "postgresql": {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url},
        }
        passed = {
            name: run_test_suite(name, Path(temporary_directory), **variables_by_suite[name])
            for name in names
            if name in TEST_SUITES
        }
        passed |= {name: future.result() for name, future in futures.items()}
    if failed := [name for name in names if not passed[name]]:
        sys.exit(f"Failed: {', '.join(failed)}")
    print("Every check passed.")


if __name__ == "__main__":
    main(sys.argv[1:] or [*STATIC_CHECKS, *TEST_SUITES])
