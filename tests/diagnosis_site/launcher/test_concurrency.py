import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from diagnosis_site.launcher.concurrency import ConcurrencyLimiter

TIMEOUT_SECONDS = 30


@pytest.mark.parametrize(
    ("exclusive_seconds", "wait_seconds", "expected_overlap"),
    [(TIMEOUT_SECONDS, 0.1, False), (0.01, TIMEOUT_SECONDS, True)],
)
def test_limiter_overlaps_requests_only_after_exclusive_period(
    exclusive_seconds, wait_seconds, expected_overlap
):
    started = {"/first": threading.Event(), "/second": threading.Event()}

    def application(environ, start_response):
        started[environ["PATH_INFO"]].set()
        return started["/second"].wait(wait_seconds)

    limiter = ConcurrencyLimiter(application, 4, exclusive_seconds)

    def send_request(path):
        return limiter({"REQUEST_METHOD": "GET", "PATH_INFO": path, "wsgi.input": None}, None)

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(send_request, "/first")
        assert started["/first"].wait(TIMEOUT_SECONDS)
        second = pool.submit(send_request, "/second")
        assert (first.result(), second.result()) == (expected_overlap, True)
