"""Benchmark a doctor's form over HTTP. The scale is the number of concurrent doctors."""

from collections.abc import Iterator
from functools import partial

import requests

from benchmarks.harness import Metric, create_temporary_site
from benchmarks.http_load import WARM_UP_COUNT, measure_p95_latency, post_preview
from benchmarks.inputs import DISEASE_KEY, generate_patients
from tests.support.site import parse_hidden_fields
from tests.support.workload import format_answer

REQUEST_COUNT = 100


def collect_metrics() -> Iterator[Metric]:
    rows, _ = generate_patients(WARM_UP_COUNT + REQUEST_COUNT, seed=11)
    with create_temporary_site(PRETEST_WEB_PROCESSES="2") as site:
        site.start("web")
        with site.create_first_admin() as browser:
            url = f"{site.url}/assess/{DISEASE_KEY}"
            forms = [
                parse_hidden_fields(browser.get(url).text)
                | {name: format_answer(value) for name, value in row.items() if value is not None}
                for row in rows
            ]
            preview = partial(post_preview, browser, f"{url}/preview", "Not saved yet")
            yield measure_p95_latency("Live estimate of the heart form", preview, forms)
            label = "Heart form sent and its result page received"
            yield measure_p95_latency(label, partial(_submit_form, browser, url), forms)


def _submit_form(browser: requests.Session, url: str, form: dict[str, str]) -> None:
    page = browser.post(url, form)
    if "/assessments/" not in page.url:
        raise RuntimeError(f"The form returned {page.status_code} at {page.url}, not a result.")
