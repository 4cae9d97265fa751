"""Run a real site in subprocesses, for tests and benchmarks."""

import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg
import requests

ROOT = Path(__file__).resolve().parents[2]
PRETEST_COMMAND = [sys.executable, "-P", "-m", "diagnosis_site"]
# Prefixes of variables that a site does not inherit. The last would disable bytecode caching.
SITE_VARIABLES = ("DATABASE_URL", "REDIS_URL", "PRETEST_", "AWS_", "PYTHONDONTWRITEBYTECODE")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until[T](
    condition: Callable[[], T | None], timeout: float = 90, interval: float = 0.05
) -> T:
    """Poll `condition` every `interval` seconds, and return its first truthy value.

    Raises `TimeoutError` after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition!r} was not met within {timeout} s.")
        time.sleep(interval)
    return value


def have_exited(processes: list[psutil.Process]) -> bool:
    """Return whether each of `processes` has exited or is a zombie."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def create_http_session() -> requests.Session:
    """Return an unauthenticated session that ignores proxy environment variables."""
    session = requests.Session()
    session.trust_env = False
    return session


def parse_hidden_fields(page: str) -> dict[str, str]:
    return dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', page))


class Site:
    """A site in the directory `home`.

    It uses SQLite and the embedded broker, unless `variables` set `DATABASE_URL` or `REDIS_URL`.
    """

    command = PRETEST_COMMAND

    def __init__(self, home: Path, **variables: str) -> None:
        self.home, self.port = home, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path = home.with_name(f"{home.name}.log")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SITE_VARIABLES)}
        self.env = inherited | {"PRETEST_HOME": str(home), "PYTHONPATH": str(ROOT)} | variables
        self.launcher: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def run(self, *arguments: Any, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run the `pretest` command in `arguments`. With `check`, raise if it fails."""
        command = [*self.command, *map(str, arguments)]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=900)
        if check and result.returncode:
            raise RuntimeError(result.stderr)
        return result

    def start(self, component: str = "up", *options: str) -> None:
        """Start `component` (`up`, `web`, `worker` or `beat`), and wait for any web server."""
        has_web_server = component in ("up", "web")
        command = [
            *self.command,
            component,
            *options,
            *([f"--port={self.port}"] if has_web_server else []),
        ]
        with self.log_path.open("ab") as log:
            self.launcher = subprocess.Popen(
                command, env=self.env, stdout=log, stderr=log, cwd=self.home.parent
            )
        if has_web_server:
            wait_until(self._is_healthy)

    def stop(self) -> None:
        """Send SIGTERM to the launcher, and wait for it to exit."""
        assert self.launcher
        self.launcher.terminate()
        self.launcher.wait(60)

    def create_client(self, role: str) -> requests.Session:
        """Return a session with a new API token for `role`."""
        session = create_http_session()
        token = self.run("token", "tests", "--role", role).stdout.strip()
        session.headers["Authorization"] = f"Bearer {token}"
        return session

    def create_first_admin(self) -> requests.Session:
        """Create the first admin through the logged setup link, and return its session."""
        link = re.findall(r"http\S+/first-admin/\S+", self.log_path.read_text())[-1]
        session, password = create_http_session(), "correct horse battery staple"
        fields = {"username": "first", "password1": password, "password2": password}
        page = session.post(link, parse_hidden_fields(session.get(link).text) | fields)
        assert "Sign out" in page.text
        return session

    def run_query(self, sql: str) -> list[Any]:
        """Run `sql` directly on the site's database, and return the rows."""
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url) as postgres:
                return postgres.execute(sql).fetchall()
        with closing(sqlite3.connect(self.home / "pretest.sqlite3", timeout=30)) as sqlite:
            return sqlite.execute(sql).fetchall()

    def list_processes(self, component: str = "") -> list[psutil.Process]:
        """Return the launcher's descendants, or only those of `component`."""
        assert self.launcher
        processes = []
        for child in psutil.Process(self.launcher.pid).children():
            with suppress(psutil.NoSuchProcess):
                if not component or component in child.cmdline():
                    processes += [child, *child.children(recursive=True)]
        return processes

    def kill(self, component: str = "") -> None:
        """Send SIGKILL to the processes of `component`, or to all, and wait for them to exit."""
        if not self.launcher or self.launcher.poll() is not None:
            return
        processes = self.list_processes(component)
        if not component:
            self.launcher.kill()
            self.launcher.wait()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: have_exited(processes))

    def _is_healthy(self) -> bool:
        assert self.launcher
        if self.launcher.poll() is not None:
            raise RuntimeError(self.log_path.read_text())
        with suppress(requests.RequestException), create_http_session() as session:
            return session.get(f"{self.url}/healthz", timeout=10).ok
        return False
