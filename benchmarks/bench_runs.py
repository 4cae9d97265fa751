"""Benchmark training runs on a real site, from request to report."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil

from benchmarks.harness import Metric, create_temporary_site, scale_size
from tests.support.site import Site

ROW_COUNT = 10_000


def collect_metrics() -> Iterator[Metric]:
    row_count = scale_size(ROW_COUNT)
    with create_temporary_site(PRETEST_WORKER_PROCESSES="2") as site:
        site.run("data", "synthetic", "--disease", "heart", "--rows", row_count, "--seed", 1)
        site.start()
        elapsed, peak = measure_training_run(site, row_count, source="synthetic")
        label = f"A new site's first default run with its report, {row_count:,} heart records"
        yield Metric(label, elapsed, "s")
        yield Metric("Peak memory of both workers", peak / 1e6, "MB")


def measure_training_run(site: Site, expected_count: int, **options: Any) -> tuple[float, int]:
    """Run training with `options`, and return its seconds and the workers' peak PSS in bytes.

    Raises `RuntimeError` unless every method succeeds on `expected_count` visits.
    """
    client, url = site.create_client("admin"), f"{site.url}/api/v1/training-runs"
    started_at, peak = time.perf_counter(), 0
    run = client.post(url, json={"disease": "heart", **options}).json()
    while run["status"] in ("queued", "running"):
        time.sleep(0.5)
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_full_info().pss for p in site.list_processes("worker")))
        run = client.get(f"{url}/{run['id']}").json()
    if run["status"] != "succeeded" or run["leaderboard"]["failures"]:
        raise RuntimeError(f"The run did not finish every method: {run}")
    if (actual_count := run["dataset"]["summary"]["records"]) != expected_count:
        raise RuntimeError(f"The run used {actual_count:,} records, not {expected_count:,}.")
    return time.perf_counter() - started_at, peak
