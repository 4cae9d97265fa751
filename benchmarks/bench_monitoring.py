"""Benchmark the monitoring job on the seeded site."""

import datetime
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Metric, measure_seconds
from benchmarks.seeded_site import describe_seeded_site, get_visit_count, open_seeded_site

NEW_ASSESSMENT_COUNT = 1000


def collect_metrics() -> Iterator[Metric]:
    open_seeded_site()
    from assessments.clinic.services.worklist import close_resolved_assessments
    from assessments.models import Assessment, Review
    from assessments.monitoring.services import enqueue_review
    from assessments.monitoring.tasks import RECALL_INDEX_TASK
    from diagnosis_site.ids import compute_min_id
    from diagnosis_site.jobs.models import Job
    from diagnosis_site.jobs.runner import run_job

    for name in ("first run in a process", "second run"):
        cpu_start = time.process_time()
        seconds = measure_seconds(lambda: run_job(enqueue_review().id))
        cpu_seconds = time.process_time() - cpu_start
        figures = Review.objects.exclude(clinic=None).values_list("figures", flat=True)
        assert sum(review["assessments"] for review in figures) >= get_visit_count()
        yield Metric(f"Monitoring job, {describe_seeded_site()}, {name}", seconds, "s")
        yield Metric("Its CPU time, without a database server's", cpu_seconds, "s")
        recall_job = Job.objects.filter(task=RECALL_INDEX_TASK).latest("id")
        seconds = measure_seconds(partial(run_job, recall_job.id))
        yield Metric("The job that follows it, for the recall list's index", seconds, "s")
    # The seeded ids of one insert share a timestamp, so `since` can cover more assessments.
    newest_ids = Assessment.objects.order_by("-id").values_list("id", flat=True)
    *_, first_id = newest_ids[:NEW_ASSESSMENT_COUNT]
    since = datetime.datetime.fromtimestamp(first_id.time / 1000, datetime.UTC)
    seconds = measure_seconds(partial(close_resolved_assessments, since))
    new_count = newest_ids.filter(id__gte=compute_min_id(since)).count()
    yield Metric(f"Its check of the patients of {new_count:,} new assessments", seconds, "s")
