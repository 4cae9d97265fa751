"""A large site that is populated once, and shared by the benchmarks that read one."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from django.db import DatabaseError, connection

from benchmarks.harness import CLINICS_VARIABLE, DATA_VARIABLE, configure_django, scale_size
from tests.support.site import Site

USUAL_VISIT_COUNT, VISITS_PER_PATIENT = 100_000, 10
ADMIN_USERNAME = "benchmark"
CLINIC_SIZE_RATIO = 0.75  # of 20 clinics, the first has 25% of the records and the last 0.1%
BULK_LOAD_STATEMENTS = {
    "sqlite": ["PRAGMA cache_size=-1000000", "PRAGMA synchronous=OFF", "PRAGMA foreign_keys=OFF"],
    "postgresql": ["SET synchronous_commit=off", "SET session_replication_role=replica"],
}


def get_visit_count() -> int:
    return scale_size(USUAL_VISIT_COUNT)


def get_clinic_count() -> int:
    return int(os.environ[CLINICS_VARIABLE])


def describe_seeded_site() -> str:
    return f"{get_visit_count():,} records in {get_clinic_count()} clinics"


def open_seeded_site() -> Site:
    """Configure Django for the seeded site of this database and scale, and return it unstarted.

    The site is populated unless the data directory has it. It needs 9 kB of disk per record.
    """
    server_url = os.environ.get("DATABASE_URL")
    database = "postgresql" if server_url else "sqlite"
    name = f"{database}_{get_visit_count()}_records_{get_clinic_count()}_clinics"
    home = Path(os.environ[DATA_VARIABLE], name)
    completion_marker, variables = home / "seeded", {}
    if not completion_marker.exists():
        shutil.rmtree(home, ignore_errors=True)
        if server_url:
            with psycopg.connect(server_url, autocommit=True) as server:
                server.execute(f"DROP DATABASE IF EXISTS {name}")
                server.execute(f"CREATE DATABASE {name}")
    if server_url:
        variables["DATABASE_URL"] = urlsplit(server_url)._replace(path=f"/{name}").geturl()
        variables["REDIS_URL"] = os.environ["REDIS_URL"]
    configure_django(site := Site(home, **variables))
    if not completion_marker.exists():
        started_at = time.monotonic()
        _populate_clinics()
        completion_marker.touch()
        print(f"Seeded {name} in {time.monotonic() - started_at:.0f} s.", file=sys.stderr)
    return site


def _populate_clinics() -> None:
    from assessments.clinic.services.worklist import close_resolved_assessments
    from diagnosis_site.accounts.models import User
    from diagnosis_site.clinics.access import use_clinic
    from diagnosis_site.clinics.models import Clinic
    from tests.support.large_site import insert_assessed_visits, populate_site

    for number in range(1, get_clinic_count()):
        Clinic.objects.create(key=f"clinic-{number}", name=f"Clinic {number}")
    admin = User.objects.create(username=ADMIN_USERNAME, role="admin")
    visit_count = get_visit_count()
    counts = {"patient_count": visit_count // VISITS_PER_PATIENT, "visit_count": visit_count}
    with _enable_bulk_loading():
        insert_assessed_visits(admin, size_ratio=CLINIC_SIZE_RATIO, **counts)
        close_resolved_assessments()  # as recording each outcome and the worker would have
    with use_clinic(Clinic.objects.earliest("id").id):
        populate_site(**counts)  # adds an import, a training run and a validation
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # which autovacuum would have done as the site grew


@contextmanager
def _enable_bulk_loading() -> Iterator[None]:
    """Disable durability and foreign key checks, then close the connection to reset them."""
    for statement in BULK_LOAD_STATEMENTS[connection.vendor]:
        with suppress(DatabaseError), connection.cursor() as cursor:  # one needs a superuser
            cursor.execute(statement)
    yield
    connection.close()
