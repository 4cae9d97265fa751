"""Temporary Redis and PostgreSQL servers on loopback, for tests, benchmarks and CI."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg

from tests.support.site import find_free_port, wait_until


class ServerProcess:
    """A server subprocess on a free port, which runs for the duration of a `with` block."""

    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.port = find_free_port()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class RedisServer(ServerProcess):
    """Redis without persistence, so that a restart loses all messages."""

    def __init__(self, *extra_options: str) -> None:
        super().__init__()
        self.extra_options = extra_options

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self) -> None:
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        options += self.extra_options
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        wait_until(self._is_listening)

    def _is_listening(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class PostgresServer(ServerProcess):
    """A new cluster under `parent_directory`, with the PostgreSQL parameters in `settings`.

    A cluster in `cluster_directory` is instead created only once, and kept.
    """

    def __init__(
        self,
        parent_directory: Path | None = None,
        *,
        cluster_directory: Path | None = None,
        **settings: str,
    ) -> None:
        super().__init__()
        self.url = f"postgres://pretest@127.0.0.1:{self.port}/postgres"
        self.is_kept = cluster_directory is not None
        self.directory = str(
            cluster_directory or tempfile.mkdtemp(prefix="pretest-postgres-", dir=parent_directory)
        )
        Path(self.directory).mkdir(exist_ok=True)
        self.settings = settings | {"port": str(self.port), "listen_addresses": "127.0.0.1"}
        self._process_options: dict[str, Any] = {
            "cwd": self.directory,
            "stdout": subprocess.DEVNULL,
        }
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.directory, "postgres", "postgres")
            self._process_options |= {"user": "postgres", "group": "postgres"}
        options = ["--username=pretest", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        command = [_find_postgres_program("initdb"), *options, "--no-sync", self.directory]
        if not Path(self.directory, "PG_VERSION").exists():
            subprocess.run(command, check=True, **self._process_options)

    def __exit__(self, *_: object) -> None:
        if self.is_kept:
            self.process.send_signal(signal.SIGINT)  # a checkpoint, so the next start is quick
            self.process.wait()
        else:
            self.stop()
            shutil.rmtree(self.directory)

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        command = [_find_postgres_program("postgres"), "-D", self.directory, "-k", "", *options]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._process_options)
        wait_until(self._is_ready)

    def stop(self) -> None:
        """Stop without a checkpoint, so that the next start runs crash recovery."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _is_ready(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


@contextmanager
def create_temporary_database(server_url: str) -> Iterator[str]:
    """Yield the URL of a new database on `server_url`, and drop it afterwards."""
    name = f"site_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _find_postgres_program(name: str) -> str:
    """Return the path of the program `name`, which Debian installs outside `PATH`."""
    debian_paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian_paths[-1]) if debian_paths else name
