"""Prometheus metrics: request durations of this web server, and gauges of the whole site."""

from collections.abc import Iterator, Mapping

from django.db import Error
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from diagnosis_site import __version__
from diagnosis_site.jobs.models import UNFINISHED_STATUSES
from diagnosis_site.operations.health import HealthSnapshot, collect_health_snapshot
from diagnosis_site.operations.middleware import BUCKET_BOUNDS, get_request_histogram


class SiteCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield _build_labelled_gauge("info", "The release", "version", {__version__: 1})
        yield _build_request_histogram()
        try:
            health = collect_health_snapshot()
        except Error:
            health = None
        yield _build_gauge("database_up", "Whether the database answers", health is not None)
        if health:
            yield from _build_health_gauges(health)


def _build_request_histogram() -> Metric:
    family = HistogramMetricFamily(
        "pretest_request_duration_seconds", "Time to answer", labels=["route", "status"]
    )
    for route, status, counts, seconds in get_request_histogram().iter_totals():
        buckets = list(zip(map(floatToGoString, BUCKET_BOUNDS), counts, strict=True))
        family.add_metric([route, status], buckets, seconds)
    return family


def _build_health_gauges(health: HealthSnapshot) -> Iterator[Metric]:
    process_counts = {service: health.count_processes(service) for service in ("worker", "beat")}
    jobs = {status.value: health.job_counts[status] for status in UNFINISHED_STATUSES}
    wait_seconds = health.max_queue_wait.total_seconds()
    yield _build_labelled_gauge(
        "processes_alive", "Worker and scheduler processes", "part", process_counts
    )
    yield _build_gauge("broker_up", "Whether the scheduler reaches the broker", health.is_broker_up)
    yield _build_labelled_gauge("jobs", "Unfinished jobs", "status", jobs)
    yield _build_gauge(
        "jobs_failed_last_day", "Jobs that failed in 24 hours", health.failed_job_count
    )
    yield _build_gauge("oldest_queued_job_seconds", "Age of the oldest queued job", wait_seconds)
    yield _build_gauge("disk_free_bytes", "Free space in the home directory", health.free_bytes)
    yield from (
        _build_labelled_gauge(*result.gauge) for result in health.app_results if result.gauge
    )
    if health.last_backup_at:
        timestamp = health.last_backup_at.timestamp()
        yield _build_gauge(
            "last_backup_timestamp_seconds", "When a backup was last made", timestamp
        )


def _build_gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"pretest_{name}", description, value=value)


def _build_labelled_gauge(
    name: str, description: str, label: str, values: Mapping[str, float]
) -> Metric:
    family = GaugeMetricFamily(f"pretest_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
