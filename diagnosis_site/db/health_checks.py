"""Avoiding the round trip with which Django tests a PostgreSQL connection on every request."""

import select

from django.db.backends.base.base import BaseDatabaseWrapper

# Only a query detects a server or a network path that vanished without closing the socket.
MAX_UNCHECKED_IDLE_SECONDS = 0.5


def schedule_health_check(database: BaseDatabaseWrapper, idle_seconds: float) -> None:
    """Make `database` test its connection before the next request's first query, if it may be lost.

    A server that ends a session writes to its socket or closes it, so a socket with no event that
    was in use `idle_seconds` ago is otherwise taken to be healthy.
    """
    if database.vendor != "postgresql" or not database.connection or database.connection.closed:
        return
    poller = select.poll()
    poller.register(database.connection, select.POLLIN)
    database.health_check_enabled = idle_seconds > MAX_UNCHECKED_IDLE_SECONDS or bool(
        poller.poll(0)
    )
