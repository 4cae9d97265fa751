"""The `pretest` command. It imports Django only once it has a command to run."""

import fcntl
import gc
import os
import signal
import sys
from contextlib import nullcontext

from diagnosis_site import __version__
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.paths import (
    IN_USE_LOCK_FILENAME,
    get_home_directory,
    lock_file,
    prepare_process,
)

COMMANDS = {
    "up": "Run the site: web server, worker and scheduler",
    "token": "Print a new API token",
    "score": "Score a file of patients, storing nothing",
    "import": "Import a file of records and outcomes",
    "field": "List, add, relabel, retire or reinstate custom fields",
    "data": "Load the public cohorts, or make a synthetic one",
    "validate": "Test an existing model on the stored records",
    "train": "Train and validate models on the stored records",
    "publish": "Write a model's publication bundle",
    "model": "Export a model as a package, or import one",
    "reproduce": "Rerun a paper's experiment",
    "backup": "Write one consistent snapshot of the site",
    "restore": "Restore a snapshot",
    "password": "Print a one-time link that resets a password",
    "status": "Check the health of workers, broker, disk and models",
    "web": "Run the web server alone",
    "worker": "Run a worker alone",
    "beat": "Run the scheduler alone",
    "check": "Check the settings",
    "build_starters": "Rebuild the starter models from the public cohorts",
}
SERVICE_COMMANDS = {"up", "web", "worker", "beat"}
# These use no database, or call `bootstrap_database` themselves.
COMMANDS_WITHOUT_BOOTSTRAP = {*SERVICE_COMMANDS, "backup", "restore", "check", "build_starters"}
WORKER_NICENESS = 5  # when competing with a web process, a job gets a quarter of the core


def format_usage() -> str:
    lines = (f"  {name:<16}{summary}" for name, summary in COMMANDS.items())
    return "\n".join(
        ["usage: pretest COMMAND [options]", "", *lines, "", "`pretest COMMAND --help` says more."]
    )


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"pretest {__version__}" if name == "--version" else format_usage())
        return
    if name not in COMMANDS:
        print(f"pretest: no command named {name!r}\n\n{format_usage()}", file=sys.stderr)
        sys.exit(2)

    prepare_process()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        _run_command(name, arguments)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # as in `pretest score ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except ServiceError as error:
        sys.exit(f"pretest: {error.detail}")


def _run_command(name: str, arguments: list[str]) -> None:
    from diagnosis_site.launcher.supervisor import exit_with_launcher

    exit_with_launcher()
    if name == "worker":
        os.nice(WORKER_NICENESS)  # before imports, so that they do not delay the web server
    gc.disable()  # imports create little garbage, and collection takes a fifth of their time
    _load_django()

    from django.core.management import CommandError, get_commands, load_command_class
    from django.db import connections

    from diagnosis_site.operations.bootstrap import bootstrap_database
    from diagnosis_site.operations.logs import install_logging_hooks
    from diagnosis_site.signals import work_started

    if name in SERVICE_COMMANDS:
        install_logging_hooks()
    command = load_command_class(get_commands()[name], name)
    gc.freeze()
    gc.enable()
    # Parse first, so that `--help` or a usage error does not create a database.
    command._called_from_command_line = True  # type: ignore[attr-defined]
    options = vars(command.create_parser("pretest", name).parse_args(arguments))
    in_use_lock = lock_file(get_home_directory() / IN_USE_LOCK_FILENAME, fcntl.LOCK_SH)
    with nullcontext() if name == "restore" else in_use_lock:
        try:
            if name not in COMMANDS_WITHOUT_BOOTSTRAP:
                bootstrap_database()
                work_started.send(sender=type(command))
            command.execute(*options.pop("args", ()), **options)
        except CommandError as error:
            raise ServiceError(str(error)) from error
        finally:
            connections.close_all()


def _load_django() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    try:
        django.setup()
    except OSError as error:
        raise ServiceError(
            f"Cannot use {error.filename or 'the home directory'}: {error.strerror}."
        ) from error
    except (ImproperlyConfigured, ValueError) as error:
        raise ServiceError(f"A setting in the environment is wrong: {error}") from error
