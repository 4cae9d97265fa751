"""Benchmark REST calls with each method active, and the memory of the web process."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import requests

from benchmarks.harness import Metric, create_temporary_site, measure_web_memory, scale_size
from benchmarks.http_load import Endpoint, compute_p95_ms
from diseases import get_disease
from models_registry.learning.methods.registry import AUTO_METHOD, METHODS
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.site import Site

RECORD_COUNT, BATCH_SIZE, REQUEST_COUNT = 920, 10_000, 40
# Their cost per prediction grows with the training records.
SLOW_METHODS = ("random_forest", "knn", "svm")


def collect_metrics() -> Iterator[Metric]:
    answers = generate_synthetic_cohort(get_disease("heart"), BATCH_SIZE, seed=11).answers
    rows = [{"answers": row} for row in answers.serialize_rows()]
    record_count = scale_size(RECORD_COUNT)
    other_methods = [name for name in METHODS if name not in (*SLOW_METHODS, AUTO_METHOD)]
    if record_count > RECORD_COUNT:
        other_methods = []  # their cost per prediction does not grow
    with create_temporary_site(PRETEST_WEB_PROCESSES="1", PRETEST_WORKER_PROCESSES="2") as site:
        site.run("data", "synthetic", "--disease", "heart", "--rows", record_count, "--seed", 1)
        site.start()
        client = site.create_client("admin")
        for label in _activate_each(site, client, SLOW_METHODS, record_count):
            yield _measure_single_calls(site, client, rows, label)
        yield measure_web_memory(site, "after single calls to forest, k-NN and SVM")
        for label in _activate_each(site, client, [*SLOW_METHODS, *other_methods], record_count):
            yield _measure_largest_batch(site, client, rows, label)
        yield measure_web_memory(site, "after the largest batch of each method")


def _activate_each(
    site: Site, client: requests.Session, methods: Sequence[str], record_count: int
) -> Iterator[str]:
    """Train `methods`, then activate each version in turn and yield its label."""
    url = f"{site.url}/api/v1"
    options: dict[str, Any] = {"disease": "heart", "source": "synthetic", "folds": 2, "repeats": 1}
    run = client.post(f"{url}/training-runs", json=options | {"methods": methods}).json()
    while run["status"] in ("queued", "running"):
        time.sleep(0.5)
        run = client.get(f"{url}/training-runs/{run['id']}").json()
    entries = run["leaderboard"]["entries"]
    version_ids = {entry["method"]: entry["model"] for entry in entries if "method" in entry}
    for method in methods:
        client.post(
            f"{url}/models/{version_ids[method]}/activate",
            json={"reason": "Benchmark", "override": True},
        ).raise_for_status()
        yield f"`{method}` trained on {record_count:,} records"


def _measure_single_calls(
    site: Site, client: requests.Session, rows: list[dict[str, Any]], label: str
) -> Metric:
    bodies = [orjson.dumps({"disease": "heart"} | row) for row in rows[: REQUEST_COUNT + 1]]
    token = {"Authorization": str(client.headers["Authorization"])}
    endpoint = Endpoint(site.port, "/api/v1/assessments", bodies, 201, token)
    with endpoint.open_connection() as connection:
        _, *times = [
            endpoint.post_body(connection, body) for body in bodies
        ]  # the first loads the model
    return Metric(f"{label}: one assessment, 95th percentile", compute_p95_ms(times), "ms")


def _measure_largest_batch(
    site: Site, client: requests.Session, rows: list[dict[str, Any]], label: str
) -> Metric:
    """Time a batch of all `rows` or, if that is rejected, of as many as its `max_rows`."""
    started_at = time.perf_counter()
    url = f"{site.url}/api/v1/assessments/batch"
    response = client.post(url, json={"disease": "heart", "rows": rows})
    if response.status_code == requests.codes.bad_request:
        return _measure_largest_batch(site, client, rows[: response.json()["max_rows"]], label)
    response.raise_for_status()
    return Metric(f"{label}: a batch of {len(rows):,}", time.perf_counter() - started_at, "s")
