"""Supervision of the web, worker and scheduler processes."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from diagnosis_site.exceptions import ServiceError

logger = logging.getLogger(__name__)
LAUNCHER_PIPE_VARIABLE = "PRETEST_LAUNCHER_PIPE"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
SHUTDOWN_TIMEOUT_SECONDS = 8
MIN_STABLE_UPTIME_SECONDS = 10  # a process that ran this long restarts without backoff
MAX_BACKOFF_SECONDS = 15


class SupervisedProcess:
    """A `pretest` command in its own process group, so that its children are killed with it.

    If `is_required` and the command fails on its first start, the launcher exits.
    """

    def __init__(
        self, *arguments: str, inherited_descriptors: Sequence[int] = (), is_required: bool = False
    ) -> None:
        self.arguments, self.inherited_descriptors, self._must_start = (
            arguments,
            inherited_descriptors,
            is_required,
        )
        self.process: subprocess.Popen[bytes] | None = None
        self._start_at = self._backoff_seconds = 0.0

    def ensure_running(self, pipe_descriptor: int) -> None:
        """Start the process, or restart it with exponential backoff.

        It inherits `pipe_descriptor`, which `exit_with_launcher` reads.
        """
        now = time.monotonic()
        if self.process and (exit_code := self.process.poll()) is not None:
            self.kill()
            was_stable = now - self._start_at > MIN_STABLE_UPTIME_SECONDS
            if self._must_start and exit_code > 0 and not was_stable:
                raise ServiceError(f"`pretest {self.arguments[0]}` could not start: see above.")
            logger.warning(
                "The %s process ended (%d). Restarting it.", self.arguments[0], exit_code
            )
            self._must_start = False
            self._backoff_seconds = (
                0 if was_stable else min(2 * self._backoff_seconds + 0.5, MAX_BACKOFF_SECONDS)
            )
            self._start_at = now + self._backoff_seconds
        if not self.process and now >= self._start_at:
            self._start_at = now
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "diagnosis_site", *self.arguments],
                stdin=subprocess.DEVNULL,
                env=os.environ | {LAUNCHER_PIPE_VARIABLE: str(pipe_descriptor)},
                pass_fds=[pipe_descriptor, *self.inherited_descriptors],
                process_group=0,
            )

    def kill(self) -> None:
        if self.process:
            with suppress(ProcessLookupError, PermissionError):  # macOS, for a group of zombies
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None


def supervise_processes(children: Sequence[SupervisedProcess]) -> None:
    """Keep `children` running until one of `STOP_SIGNALS` arrives, then stop them."""
    received_signals: list[int] = []
    for signal_number in STOP_SIGNALS:
        # Under `nohup`, SIGHUP stays ignored.
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(
                signal_number, lambda signal_number, _: received_signals.append(signal_number)
            )
    pipe_descriptor, _write_descriptor = os.pipe()
    try:
        while not received_signals:
            for child in children:
                child.ensure_running(pipe_descriptor)
            time.sleep(0.1)
        processes = [child.process for child in children if child.process]
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        while any(process.poll() is None for process in processes):
            if len(received_signals) > 1 or time.monotonic() > deadline:
                break
            time.sleep(0.02)
    finally:
        for child in children:
            child.kill()


def exit_with_launcher() -> None:
    """Kill this process group when the launcher that started it exits, if there is one.

    Only the launcher holds the write end of the inherited pipe, so even SIGKILL closes it.
    """
    if not (pipe_descriptor := os.environ.pop(LAUNCHER_PIPE_VARIABLE, None)):
        return

    def wait_for_launcher_exit() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        os.read(int(pipe_descriptor), 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait_for_launcher_exit, daemon=True).start()
