"""Generate HTTP load on loopback, with a low-overhead client that shares the server's cores."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection

import orjson
import requests

from benchmarks.harness import Metric, measure_seconds, scale_size
from benchmarks.inputs import DISEASE_KEY, Json
from tests.support.site import Site

WARM_UP_COUNT = 20


@dataclass(frozen=True)
class Endpoint:
    """A loopback POST endpoint, with request `bodies` and the expected `status`."""

    port: int
    path: str
    bodies: Sequence[bytes]
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def open_connection(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=120))

    def post_body(self, connection: HTTPConnection, body: bytes, **headers: str) -> float:
        """Send `body`, and return the response time in seconds. Raise on an unexpected status."""
        headers |= {"Content-Type": "application/json", **self.headers}
        start = time.perf_counter()
        connection.request("POST", self.path, body, headers)
        response = connection.getresponse()
        text = response.read()
        if response.status != self.status:
            raise RuntimeError(f"{self.path} returned {response.status}: {text[:300]!r}")
        return time.perf_counter() - start

    def measure_throughput(self, connections: int, seconds: float) -> float:
        """Return requests per second over `seconds`, with `connections` closed-loop clients."""
        start = time.perf_counter()

        def send_until_deadline(offset: int) -> int:
            bodies, request_count = itertools.cycle(self.bodies[offset::connections]), 0
            with self.open_connection() as connection:
                while time.perf_counter() - start < seconds:
                    self.post_body(connection, next(bodies))
                    request_count += 1
            return request_count

        with ThreadPoolExecutor(connections) as pool:
            total = sum(pool.map(send_until_deadline, range(connections)))
        return total / (time.perf_counter() - start)


def create_token_header(site: Site, role: str = "integration") -> dict[str, str]:
    return {"Authorization": str(site.create_client(role).headers["Authorization"])}


def build_assessment_endpoint(site: Site, rows: Sequence[Json]) -> Endpoint:
    """Return the endpoint of single assessments, with a new token and a body for each of `rows`."""
    bodies = [orjson.dumps({"disease": DISEASE_KEY, "answers": row}) for row in rows]
    return Endpoint(site.port, "/api/v1/assessments", bodies, 201, create_token_header(site))


def compute_p95_ms(times: Sequence[float]) -> float:
    return 1000 * statistics.quantiles(times, n=20)[-1]


def measure_p95_latency[T](label: str, send: Callable[[T], object], items: Sequence[T]) -> Metric:
    """Time `send` on each of `items` but the first `WARM_UP_COUNT`, with a client per scale."""
    client_count = scale_size(1)
    with ThreadPoolExecutor(client_count) as pool:
        times = list(pool.map(lambda item: measure_seconds(lambda: send(item)), items))
    label = f"{label}, {client_count} at a time, 95th percentile"
    return Metric(label, compute_p95_ms(times[WARM_UP_COUNT:]), "ms")


def post_preview(
    browser: requests.Session, url: str, expected_text: str, form: dict[str, str]
) -> None:
    """Request the live estimate of `form`, and raise unless it contains `expected_text`."""
    response = browser.post(url, form, headers={"HX-Request": "true"})
    if expected_text not in response.text:
        raise RuntimeError(f"{url} returned {response.status_code} with no estimate.")
