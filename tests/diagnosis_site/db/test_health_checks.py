from contextlib import closing

from django.db import DEFAULT_DB_ALIAS, connection, connections

from diagnosis_site.db.health_checks import schedule_health_check
from diagnosis_site.db.queries import fetch_one


def test_schedule_health_check_session_just_terminated_reconnects(db):
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as database:

        def run_request():
            schedule_health_check(database, idle_seconds=0)
            database.close_if_unusable_or_obsolete()
            with database.cursor() as cursor:
                cursor.execute("SELECT 1")
                return cursor.fetchone()

        assert [run_request(), run_request()] == [(1,), (1,)]
        if connection.vendor == "postgresql":
            process_id = database.connection.info.backend_pid
            assert fetch_one("SELECT pg_terminate_backend(%s, 5000)", [process_id]) == (True,)
        assert run_request() == (1,)
