"""Benchmark the seeded site over HTTP: every REST read, the writes about a patient, and exports."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import requests
from django.test import Client

from benchmarks.harness import Metric, measure_seconds, summarize_slowest
from benchmarks.http_load import compute_p95_ms
from benchmarks.inputs import DISEASE_KEY, generate_patients
from benchmarks.seeded_site import ADMIN_USERNAME, describe_seeded_site, open_seeded_site
from tests.support.site import Site, create_http_session
from tests.support.workload import AdminApiClient

WRITE_COUNT = 40
API_PREFIX = "/api/v1"
# The pages' URL prefix of the same objects, where it differs.
PAGE_PREFIXES = {"training-runs": "training"}


def collect_metrics() -> Iterator[Metric]:
    with open_seeded_site() as site:
        from diagnosis_site.clinics.models import Clinic

        site.start("web")
        client, clinic_key = AdminApiClient(site), Clinic.objects.earliest("id").key
        times = {
            path: 1000 * measure_seconds(partial(client.session.get, url), repeats=3)
            for path, url in _list_readable_urls(site, client.session, clinic_key)
        }
        yield from summarize_slowest(times, f"REST reads, {describe_seeded_site()}")
        yield from _measure_writes(client, clinic_key)
        yield _measure_export(site)


def _list_readable_urls(
    site: Site, session: requests.Session, clinic_key: str
) -> Iterator[tuple[str, str]]:
    """Yield each GET path of the OpenAPI schema for which the site has an object, with its URL."""
    from tests.support.pages import find_example_id

    for path, operations in session.get(f"{site.url}/api/schema").json()["paths"].items():
        if "get" not in operations or not path.startswith(API_PREFIX):
            continue
        prefix = path.split("/")[3]
        arguments = {
            "id": find_example_id(PAGE_PREFIXES.get(prefix, prefix)),
            "key": clinic_key if prefix == "clinics" else DISEASE_KEY,
            "disease": DISEASE_KEY,
        }
        if all(map(arguments.get, re.findall(r"{(\w+)}", path))):
            url = site.url + path.format(**arguments)
            for candidate_url in (url, f"{url}?clinic={clinic_key}"):
                if session.get(candidate_url).ok:
                    yield path, candidate_url
                    break


def _measure_writes(client: AdminApiClient, clinic_key: str) -> Iterator[Metric]:
    """Time a new patient's writes. Each patient is then erased, which leaves the site as it was."""
    times: dict[str, list[float]] = {}

    def record_time(label: str, function: Callable[[], Any]) -> Any:
        results = []
        times.setdefault(label, []).append(measure_seconds(lambda: results.append(function())))
        return results[0]

    for answers in generate_patients(WRITE_COUNT, seed=11)[0]:
        number = uuid4().hex
        body = {"disease": DISEASE_KEY, "clinic": clinic_key, "patient": number, "answers": answers}
        assess = partial(client.post, "/assessments", **body)
        record_time("An assessment of a new patient", assess)
        client.session.headers["Idempotency-Key"] = number
        assessment = record_time(
            "An assessment of a known patient, with an idempotency key", assess
        )
        del client.session.headers["Idempotency-Key"]
        path = f"/assessments/{assessment['id']}"
        record_time("An outcome", partial(client.post, f"{path}/outcome", outcome=True))
        search = partial(client.post, "/patients/search", text=number, clinic=clinic_key)
        [patient] = record_time("A search by record number", search)["results"]
        erase = partial(client.session.delete, f"{client.url}/patients/{patient['id']}")
        record_time("An erasure", erase).raise_for_status()
    for label, samples in times.items():
        yield Metric(f"{label}, 95th percentile", compute_p95_ms(samples), "ms")


def _measure_export(site: Site) -> Metric:
    from diagnosis_site.accounts.models import User

    client, lines = Client(), list[bytes]()
    client.force_login(User.objects.get(username=ADMIN_USERNAME))
    with create_http_session() as browser:
        browser.cookies.update({name: cookie.value for name, cookie in client.cookies.items()})
        url = f"{site.url}/records/{DISEASE_KEY}/export.csv"
        seconds = measure_seconds(lambda: lines.extend(browser.get(url).content.splitlines()))
    if b"outcome" not in lines[0]:
        raise RuntimeError(f"{url} returned {lines[0]!r}, not a CSV header.")
    return Metric(f"A CSV export of {len(lines) - 1:,} heart records", seconds, "s")
