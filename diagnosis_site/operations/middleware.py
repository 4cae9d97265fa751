"""Request counts and durations, aggregated across a web server's processes.

The counters are in anonymous shared memory, with one shard per process, so processes share no lock
and counts survive a killed process. prometheus-client's multiprocess mode maps files, which crashes
a process when the disk is full.
"""

import logging
import mmap
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import URLResolver, get_resolver

logger = logging.getLogger(__name__)
BUCKET_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10, float("inf"))
STATUS_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
UNMATCHED_ROUTE = "other"  # static files and unresolved paths
HTTP_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class RequestHistogram:
    """Request durations by route and status class, in `shard_count` shards of shared memory."""

    def __init__(self, routes: list[str], shard_count: int) -> None:
        self.routes = {
            route: row for row, route in enumerate(dict.fromkeys([UNMATCHED_ROUTE, *routes]))
        }
        self.shard_count, self.shard = shard_count, 0
        self._lock = threading.Lock()
        # The last cell of each row is the total of its seconds.
        shape = (shard_count, len(self.routes), len(STATUS_CLASSES), len(BUCKET_BOUNDS) + 1)
        self._counters = np.frombuffer(mmap.mmap(-1, 8 * int(np.prod(shape)))).reshape(shape)

    def record_request(self, route: str, status: int, seconds: float) -> None:
        row = self._counters[self.shard, self.routes.get(route, 0), status // 100 - 1]
        with self._lock:
            row[bisect_left(BUCKET_BOUNDS, seconds)] += 1
            row[-1] += seconds

    def iter_totals(self) -> Iterator[tuple[str, str, list[float], float]]:
        """Yield (route, status class, cumulative bucket counts, total seconds) per used series."""
        for route, rows in zip(self.routes, self._counters.sum(axis=0), strict=True):
            for status, row in zip(STATUS_CLASSES, rows, strict=True):
                if row.any():
                    yield route, status, row[:-1].cumsum().tolist(), float(row[-1])


@cache
def get_request_histogram() -> RequestHistogram:
    """Return the histogram, which the server creates before it forks.

    There are two shards per web process, because old and new processes overlap in a reload.
    """
    return RequestHistogram(
        list(_iter_routes(get_resolver())), shard_count=2 * settings.WEB_PROCESSES
    )


def record_request_metrics(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[..., HttpResponse]:
    """Return middleware that records each request by route, since a path can name a patient."""

    def middleware(request: HttpRequest) -> HttpResponse:
        started_at = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - started_at
        route = f"/{request.resolver_match.route}" if request.resolver_match else UNMATCHED_ROUTE
        get_request_histogram().record_request(route, response.status_code, seconds)
        if logger.isEnabledFor(logging.INFO):
            method = request.method if request.method in HTTP_METHODS else "other"
            fields = {"method": method, "route": route, "status": response.status_code}
            logger.info("Request", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})
        return response

    return middleware


def _iter_routes(resolver: URLResolver, prefix: str = "/") -> Iterator[str]:
    for pattern in resolver.url_patterns:
        if isinstance(pattern, URLResolver):
            yield from _iter_routes(pattern, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)
