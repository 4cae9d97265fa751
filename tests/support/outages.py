"""Simulation of a database outage."""

from contextlib import contextmanager

from django.db import OperationalError, connection


@contextmanager
def fail_queries(*, writes_only=False):
    """Make queries fail, to simulate a stopped database or, with `writes_only`, a full disk."""

    def execute_or_fail(execute, sql, *arguments):
        if writes_only and not sql.startswith(("INSERT", "UPDATE", "DELETE")):
            return execute(sql, *arguments)
        raise OperationalError

    with connection.execute_wrapper(execute_or_fail):
        yield
