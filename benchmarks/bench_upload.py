"""Benchmark a large import through the REST API and a worker, while a doctor saves forms."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.clinic_load import ClinicLoad
from benchmarks.harness import Metric, create_temporary_site, measure_seconds, scale_size
from benchmarks.inputs import DISEASE_KEY, generate_large_csv
from tests.support.site import Site
from tests.support.workload import AdminApiClient

ROW_COUNT = 100_000


def collect_metrics() -> Iterator[Metric]:
    rows = scale_size(ROW_COUNT)
    content = generate_large_csv(rows, seed=4)
    with create_temporary_site() as site:
        site.start()
        admin = AdminApiClient(site)
        admin.wait_for_status(
            admin.start_import(DISEASE_KEY, generate_large_csv(100, seed=5)), "committed"
        )
        load = ClinicLoad(site, admin.session, site.create_first_admin(), clients=1)
        with load, _sample_worker_memory(site) as samples:
            elapsed = measure_seconds(
                lambda: admin.wait_for_status(admin.start_import(DISEASE_KEY, content), "committed")
            )
        stored = site.run_query("SELECT COUNT(*) FROM patients_outcome")[0][0]
        if (
            stored != rows + 100
            or load.count_failures()
            or load.count_lost_or_duplicated_assessments()
        ):
            raise RuntimeError(
                f"{stored} rows were stored; failed forms by status: {load.count_failures()}"
            )
    yield Metric(f"Import of {rows:,} rows on a worker, while a doctor saves forms", elapsed, "s")
    yield Metric("Its worker's peak memory", max(samples) / 2**20, "MB")
    slowest = max(latency for _, _, latency in load.responses)
    yield Metric("The doctor's slowest form meanwhile", slowest, "s")


@contextmanager
def _sample_worker_memory(site: Site) -> Iterator[list[int]]:
    """Yield a list that a thread fills with the largest worker process's RSS in bytes."""
    samples: list[int] = []
    stop_event = threading.Event()

    def sample_memory() -> None:
        while not stop_event.is_set():
            with suppress(psutil.NoSuchProcess):
                samples.append(
                    max(process.memory_info().rss for process in site.list_processes("worker"))
                )
            time.sleep(0.1)

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    try:
        yield samples
    finally:
        stop_event.set()
        sampler.join()
