"""Benchmark a screening for every disease over HTTP: the REST call and the form's live estimate.

The scale is the number of concurrent clients.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Metric, create_temporary_site
from benchmarks.http_load import WARM_UP_COUNT, measure_p95_latency, post_preview
from tests.support.screening import TYPICAL_ANSWERS, build_screening_data
from tests.support.site import Site, parse_hidden_fields

REQUEST_COUNT = 200
# Different patients, so that no cache of results could serve them.
ANSWER_CHANGES: list[dict[str, Any]] = [
    {"age": 30 + index % 50, "weight": 55 + index % 47, "fever": index % 3 == 0}
    for index in range(WARM_UP_COUNT + REQUEST_COUNT)
]


def collect_metrics() -> Iterator[Metric]:
    with create_temporary_site(PRETEST_WEB_PROCESSES="2") as site:
        site.start("web")
        yield _measure_rest_call(site)
        yield _measure_preview(site)


def _measure_rest_call(site: Site) -> Metric:
    bodies: list[dict[str, Any]] = [
        {"patient": f"S{index}", "answers": TYPICAL_ANSWERS | changes}
        for index, changes in enumerate(ANSWER_CHANGES)
    ]
    with site.create_client("integration") as client:
        return measure_p95_latency(
            "Screening of a new patient for three diseases over REST",
            lambda body: client.post(f"{site.url}/api/v1/screenings", json=body).raise_for_status(),
            bodies,
        )


def _measure_preview(site: Site) -> Metric:
    with site.create_first_admin() as browser:
        hidden_fields = parse_hidden_fields(browser.get(f"{site.url}/screen").text)
        forms = [hidden_fields | build_screening_data(**changes) for changes in ANSWER_CHANGES]
        preview = partial(post_preview, browser, f"{site.url}/screen/preview", "preview-results")
        return measure_p95_latency("Live estimate of the screening form", preview, forms)
