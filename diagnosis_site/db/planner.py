"""Settings of the query planner."""

from django.db import connection


def disable_jit() -> None:
    """Disable PostgreSQL's JIT compiler until the current transaction ends.

    Correlated subqueries get a high estimated cost, and compiling them takes longer than running.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL jit = off")
