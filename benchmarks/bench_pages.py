"""Benchmark every page of the seeded site, on the server."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from django.test import Client
from django.urls import reverse

from benchmarks.harness import Metric, measure_seconds, summarize_slowest
from benchmarks.seeded_site import ADMIN_USERNAME, describe_seeded_site, open_seeded_site

if TYPE_CHECKING:
    from tests.support.pages import PageCase


def collect_metrics() -> Iterator[Metric]:
    open_seeded_site()
    from assessments.models import Review
    from assessments.monitoring.services import enqueue_review
    from diagnosis_site.accounts.models import User
    from diagnosis_site.clinics.access import list_permitted_clinics, use_clinic
    from diagnosis_site.jobs.runner import run_jobs_inline
    from tests.support.pages import iter_audit_searches, list_pages

    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username=ADMIN_USERNAME))
    if not Review.objects.exists():
        with run_jobs_inline():  # which also runs the job that it enqueues
            enqueue_review()

    def measure_page_ms(page: PageCase) -> float:
        return 1000 * measure_seconds(partial(page.fetch_page, client), repeats=3)

    clinics = list_permitted_clinics()
    for clinic, size in {clinics[-1]: "smallest", clinics[0]: "largest"}.items():
        client.post(reverse("choose-clinic"), {"clinic": clinic.key})
        with use_clinic(clinic.id):
            pages = list_pages(client)
        times = {page.name: measure_page_ms(page) for page in pages}
        yield from summarize_slowest(times, f"pages of the {size} clinic, {describe_seeded_site()}")
    slowest = max(map(measure_page_ms, iter_audit_searches()))
    yield Metric("Audit trail, slowest mix of filters", slowest, "ms")
