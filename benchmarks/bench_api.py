"""Benchmark single assessments over REST against MLflow, with 1 and 8 connections.

Every request is authenticated, validated, explained, stored and audited. The scale multiplies the
number of connections.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import orjson
import requests

from benchmarks import mlflow_peer
from benchmarks.harness import Metric, create_temporary_site, measure_web_memory, scale_size
from benchmarks.http_load import Endpoint, build_assessment_endpoint
from benchmarks.inputs import Json, generate_patients
from tests.support.site import create_http_session, find_free_port, wait_until

PATIENT_COUNT, ROUND_COUNT, ROUND_SECONDS = 10_000, 3, 3.0


def collect_metrics() -> Iterator[Metric]:
    with create_temporary_site(PRETEST_WEB_PROCESSES="2") as site:
        site.start()
        rows, _ = generate_patients(PATIENT_COUNT, seed=11)
        endpoint = build_assessment_endpoint(site, rows)
        endpoint.measure_throughput(8, 1)
        yield from _compare_with_mlflow(endpoint, rows, site.home.parent)
        yield measure_web_memory(site, "after single calls")


def _compare_with_mlflow(endpoint: Endpoint, rows: list[Json], directory: Path) -> Iterator[Metric]:
    """Yield the throughput of `endpoint` and of MLflow, measured in interleaved rounds."""
    with ExitStack() as stack:
        servers = [endpoint]
        if version := mlflow_peer.get_version():
            port = find_free_port()
            stack.enter_context(
                mlflow_peer.serve_model(directory, port, *generate_patients(1000, seed=12))
            )
            wait_until(lambda: _is_mlflow_ready(port), 180)
            bodies = [orjson.dumps({"dataframe_records": [row]}) for row in rows]
            servers.append(Endpoint(port, "/invocations", bodies))
            servers[1].measure_throughput(8, 5)
        for connections in map(scale_size, (1, 8)):
            rounds = [
                [server.measure_throughput(connections, ROUND_SECONDS) for server in servers]
                for _ in range(ROUND_COUNT)
            ]
            rate, *peer = map(median, zip(*rounds, strict=True))
            label = f"One heart assessment over HTTP, {connections} at a time"
            metric = Metric(label, rate, "requests/s", higher_is_better=True)
            yield (replace(metric, peer=peer[0], peer_name=f"MLflow {version}") if peer else metric)


def _is_mlflow_ready(port: int) -> bool:
    with suppress(requests.RequestException), create_http_session() as session:
        return session.get(f"http://127.0.0.1:{port}/ping", timeout=5).ok
    return False
