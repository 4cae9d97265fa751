"""The home directory, which holds a site's state, and file utilities."""

import fcntl
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs

SECRET_KEY_FILENAME = "secret_key"
IN_USE_LOCK_FILENAME = "in-use.lock"  # exclusive for a restore, shared for other commands


def prepare_process() -> None:
    """Set the umask and environment variables. Call it before importing Django or NumPy."""
    os.umask(0o077)
    os.environ["DJANGO_SETTINGS_MODULE"] = "diagnosis_site.settings"
    # Work is spread over processes, so BLAS threads would only compete with them.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


def get_home_directory() -> Path:
    """Return `PRETEST_HOME` or the platform's data directory, creating it with mode 0700."""
    configured_path = os.environ.get("PRETEST_HOME") or platformdirs.user_data_dir("pretest")
    home = Path(configured_path).expanduser().resolve()
    home.mkdir(parents=True, exist_ok=True)
    if home.stat().st_mode & stat.S_ISVTX or home == home.parent:
        raise ValueError(f"PRETEST_HOME must be a directory of its own, and {home} has other uses.")
    if home.stat().st_mode & 0o077:
        home.chmod(0o700)
    return home


def get_or_create_secret_key(home: Path) -> str:
    """Return the secret key in `home`. A hard link makes its creation safe between processes."""
    path = home / SECRET_KEY_FILENAME
    if not path.exists():
        with (
            tempfile.NamedTemporaryFile("w", dir=home) as temporary_file,
            suppress(FileExistsError),
        ):
            temporary_file.write(secrets.token_urlsafe(50))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            path.hardlink_to(temporary_file.name)
    return path.read_text().strip()


@contextmanager
def lock_file(path: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold `flock(operation)` on `path`. It is released on exit, and needs no free disk space."""
    with path.open("a") as lock:
        fcntl.flock(lock, operation)
        yield


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file with mode 0600, then sync it and rename it to `path`."""
    descriptor, name = tempfile.mkstemp(prefix=f"{path.name}.", suffix=".part", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as temporary_file:
            yield temporary_file
            temporary_file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
