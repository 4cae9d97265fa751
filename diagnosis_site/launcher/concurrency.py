"""Concurrency limits that prevent slow clients from delaying other requests.

Each connection has a dedicated thread, so a slow client blocks only that thread. Running the
application also acquires one of a limited number of slots, and a pooled database connection. A
request holds no slot while it waits for its headers or body, or while it sends its response.
"""

import errno
import io
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.exceptions import BadRequest
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import StreamingHttpResponse
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from diagnosis_site.db.health_checks import schedule_health_check

SOCKET_TIMEOUT_SECONDS = 60
LINGER_MILLISECONDS = 20
ACCEPT_DELAY_SECONDS, MAX_ACCEPT_DELAY_SECONDS = 0.0003, 0.002
BUFFER_BYTES = 2**20


class TimeoutThreadWorker(ThreadWorker):
    """Gunicorn's threaded worker, with socket timeouts and a main loop that no client blocks."""

    def accept(self, listener: socket.socket) -> None:
        # The process with the fewest connections wins, or one could take a client's whole pool.
        time.sleep(min(self.nr_conns * ACCEPT_DELAY_SECONDS, MAX_ACCEPT_DELAY_SECONDS))
        super().accept(listener)

    def handle(self, conn: Any) -> Any:
        if not conn.initialized:
            # Set in the kernel, because gunicorn resets Python's own timeout for each request.
            timeout = struct.pack("ll", SOCKET_TIMEOUT_SECONDS, 0)
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                conn.sock.setsockopt(socket.SOL_SOCKET, option, timeout)
        # A busy connection keeps its thread, which saves two thread switches per request.
        while (is_kept_open := super().handle(conn)) is True and self._wait_for_request(conn):
            pass
        if is_kept_open:
            return is_kept_open
        # The main loop would wait up to 2 seconds for the client to close. Wait here instead.
        with suppress(OSError):
            close_graceful(conn.sock.dup())
            conn.sock.shutdown(socket.SHUT_RD)
        return False

    def _wait_for_request(self, conn: Any) -> bool:
        """Return whether `conn` sends data within `LINGER_MILLISECONDS`, if threads are spare."""
        if self.nr_conns >= self.cfg.threads:
            return False
        poller = select.poll()
        poller.register(conn.sock, select.POLLIN)
        return bool(poller.poll(LINGER_MILLISECONDS))


class ConnectionPool:
    """A pool of database connections for threads, with at most `max_idle` idle connections."""

    def __init__(self, max_idle: int) -> None:
        self._max_idle = max_idle
        self._idle: list[tuple[BaseDatabaseWrapper, float]] = []  # with the time of release

    def attach_connection(self) -> None:
        """Make a pooled connection the current thread's `django.db.connection`."""
        try:
            database, released_at = self._idle.pop()
        except IndexError:
            database = connections.create_connection(DEFAULT_DB_ALIAS)
            database.inc_thread_sharing()
        else:
            schedule_health_check(database, time.monotonic() - released_at)
        connections[DEFAULT_DB_ALIAS] = database
        database.close_if_unusable_or_obsolete()

    def detach_connection(self) -> None:
        database = connections[DEFAULT_DB_ALIAS]
        del connections[DEFAULT_DB_ALIAS]
        if len(self._idle) < self._max_idle:
            self._idle.append((database, time.monotonic()))
        else:
            database.close()


class ConcurrencyLimiter:
    """WSGI middleware that runs at most `slot_count` requests of `application` at a time.

    A request starts only once the previous one has ended or has run for `exclusive_seconds`.
    """

    def __init__(
        self, application: WSGIApplication, slot_count: int, exclusive_seconds: float = 0
    ) -> None:
        self._exclusive_seconds = exclusive_seconds
        self._latest_request_ended, self._exclusive_until = threading.Event(), 0.0
        self._application = application
        self._slots = threading.Semaphore(slot_count)
        self._queue_lock = threading.RLock()
        self._pool = ConnectionPool(max_idle=slot_count)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        self._buffer_body(environ)
        request_ended = self._start_request()
        response: Any = None
        try:
            response = self._application(environ, start_response)
            if environ["REQUEST_METHOD"] == "HEAD":  # gunicorn logs a warning for a body
                response.close()
                response = []
        finally:
            if not isinstance(response, StreamingHttpResponse):
                self._pool.detach_connection()
            self._slots.release()
            request_ended.set()
        if isinstance(response, StreamingHttpResponse):  # which may query as it is iterated
            return _StreamedBody(response, on_close=self._pool.detach_connection)
        return response

    def _buffer_body(self, environ: WSGIEnvironment) -> None:
        """Read a small body now, and a large or chunked one only if the application asks for it."""
        source, length = environ["wsgi.input"], int(environ.get("CONTENT_LENGTH") or 0)
        if length > BUFFER_BYTES or "HTTP_TRANSFER_ENCODING" in environ:
            environ["wsgi.input"] = io.BufferedReader(_RawBody(source, length, self), BUFFER_BYTES)
        elif length:
            if len(body := source.read(length)) < length:
                raise ConnectionResetError(errno.ECONNRESET, "The request body is incomplete.")
            environ["wsgi.input"] = io.BytesIO(body)

    @contextmanager
    def release_slot(self) -> Iterator[None]:
        """Release this request's slot during the block, unless a transaction is open."""
        if connection.in_atomic_block:
            yield
            return
        self._pool.detach_connection()
        self._slots.release()
        try:
            yield
        finally:
            self._acquire_slot()

    def _start_request(self) -> threading.Event:
        """Wait for the previous request and for a slot, and return the event to set at the end."""
        with self._queue_lock:
            self._latest_request_ended.wait(self._exclusive_until - time.monotonic())
            self._acquire_slot()
            self._exclusive_until = time.monotonic() + self._exclusive_seconds
            self._latest_request_ended = threading.Event()
            return self._latest_request_ended

    def _acquire_slot(self) -> None:
        with self._queue_lock:  # a semaphore alone lets new requests overtake waiting ones
            self._slots.acquire()
        self._pool.attach_connection()


class _RawBody(io.RawIOBase):
    """A request body of `length` bytes, which is 0 if it is chunked."""

    def __init__(self, source: Any, length: int, limiter: ConcurrencyLimiter) -> None:
        self._source, self._remaining_bytes, self._limiter = source, length, limiter

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = None
        with self._limiter.release_slot(), suppress(BlockingIOError, ConnectionError):
            data = self._source.read(len(buffer))
        if data is None or len(data) < min(len(buffer), self._remaining_bytes):
            raise BadRequest("The client timed out or disconnected before the end of the body.")
        self._remaining_bytes -= len(data)
        buffer[: len(data)] = data
        return len(data)


class _StreamedBody:
    def __init__(self, response: StreamingHttpResponse, on_close: Callable[[], None]) -> None:
        self._response, self._on_close = response, on_close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._response)

    def close(self) -> None:
        try:
            self._response.close()
        finally:
            self._on_close()
