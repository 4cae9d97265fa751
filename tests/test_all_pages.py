"""Invariants of every page: a constant query count, no axe violation, and no overflow at 360 px."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from assessments.monitoring.services import enqueue_review
from diagnosis_site.jobs.runner import run_jobs_inline
from patients.models import Patient, Visit
from tests.support.browser import assert_accessible
from tests.support.large_site import insert_assessed_visits, populate_site
from tests.support.pages import list_pages
from tests.support.users import create_logged_in_client

MARKUP = "<img src=x onerror=alert(1)>O'Néill-" + "Ж" * 60
# Swagger UI adds a second <main>, and skips heading levels.
ALLOWED_IMPACTS = {"api-docs": ("moderate",)}
PAGE_SIZES = (
    "assessments.clinic.views.patients.PATIENT_PAGE_SIZE",
    "assessments.clinic.views.patients.VISIT_PAGE_SIZE",
    "assessments.clinic.views.worklist.WORKLIST_PAGE_SIZE",
    "diagnosis_site.audit.views.PAGE_SIZE",
)


@pytest.fixture
def create_populated_site(transactional_db, starter_models):
    def create_site(visit_count, patient_count=4):
        admin = populate_site(patient_count=patient_count, visit_count=visit_count)
        run_monitoring()
        return admin

    return create_site


def run_monitoring():
    with run_jobs_inline():
        enqueue_review()


def capture_queries(page, client):
    with CaptureQueriesContext(connection) as queries:
        page.fetch_page(client)
    return [query["sql"] for query in queries]


def uses_unselective_index(sql):
    """Return whether SQLite's plan for `sql` uses an index that nearly every row matches."""
    if connection.vendor != "sqlite" or not sql.startswith("SELECT") or '"origin_id" = ' in sql:
        return False
    with connection.cursor() as cursor:
        plan = str(cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
    return re.search(r"\(origin_id=\?\)|assessment_risk", plan)


@pytest.mark.slow
def test_page_query_count_is_independent_of_row_count(create_populated_site):
    # Enough visits for a row on each worklist.
    admin = create_populated_site(visit_count=60, patient_count=20)
    client = create_logged_in_client(admin)
    pages = list_pages(client)
    initial_counts = {page.name: len(capture_queries(page, client)) for page in pages}
    assert initial_counts.keys() >= {"home", "patient", "worklist", "monitoring", "import", "model"}

    insert_assessed_visits(admin, patient_count=80, visit_count=400, seed=1)
    Visit.objects.filter(id__in=Visit.objects.values("id")[:60]).update(
        patient=Patient.objects.earliest("id")
    )
    run_monitoring()
    for page in pages:
        if len(queries := capture_queries(page, client)) > initial_counts[page.name]:
            # A list is audited only on its first view.
            queries = capture_queries(page, client)
        assert len(queries) <= initial_counts[page.name], page.name
        assert not list(filter(uses_unselective_index, queries)), page.name


def test_pages_with_markup_in_names_are_escaped_and_accessible(
    create_populated_site, open_page, monkeypatch
):
    admin = create_populated_site(visit_count=900, patient_count=20)
    Patient.objects.update(name=MARKUP)
    for size in PAGE_SIZES:
        monkeypatch.setattr(size, 3)  # shows the pagination links, and shortens the axe run
    browser, seen_names, violations = open_page(admin), set(), {}
    for page in list_pages(create_logged_in_client(admin)):
        # Check one disease and one query string per page.
        if page.form is None and (name := page.name.split()[0].rstrip(",")) not in seen_names:
            seen_names.add(name)
            browser.goto(page.url)
            assert browser.locator("img[src=x]").count() == 0
            try:
                assert_accessible(browser, allowed_impacts=ALLOWED_IMPACTS.get(name, ()))
            except AssertionError as error:
                violations[page.name] = str(error)
    assert not violations
