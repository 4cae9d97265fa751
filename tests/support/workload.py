"""Synthetic patients, and an admin API client that imports and trains on a real site."""

import csv
import io
import math
from contextlib import suppress
from typing import Any

import requests

from diseases import get_disease
from diseases.answers import serialize_answer
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.site import Site, wait_until

PENDING_STATUSES = ("checking", "committing", "queued", "running")


def generate_labelled_answers(
    disease_key: str, rows: int, seed: int
) -> list[tuple[dict[str, Any], bool]]:
    """Return `rows` pairs of API answers and outcome for disease `disease_key`."""
    disease = get_disease(disease_key)
    cohort = generate_synthetic_cohort(disease, rows, seed)
    columns = [cohort.answers[field.name].tolist() for field in disease.fields]
    answers = (
        {
            f.name: serialize_answer(f, v)
            for f, v in zip(disease.fields, row, strict=True)
            if not math.isnan(v)
        }
        for row in zip(*columns, strict=True)
    )
    return list(zip(answers, map(bool, cohort.outcome), strict=True))


def format_answer(answer: Any) -> str:
    """Return `answer` as the text of a CSV cell or form field."""
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return str(answer["value"] if isinstance(answer, dict) else answer)


def generate_csv(disease_key: str, rows: int, seed: int) -> bytes:
    """Return an import file of `rows` synthetic patients for disease `disease_key`."""
    buffer = io.StringIO()
    names = ["patient", *(field.name for field in get_disease(disease_key).fields), "outcome"]
    writer = csv.DictWriter(buffer, names)
    writer.writeheader()
    for number, (answers, outcome) in enumerate(generate_labelled_answers(disease_key, rows, seed)):
        row = answers | {"patient": f"F{seed}-{number}", "outcome": outcome}
        writer.writerow({name: format_answer(value) for name, value in row.items()})
    return buffer.getvalue().encode()


class AdminApiClient:
    """Calls the REST API as an admin. Methods that start a job return its resource path."""

    def __init__(self, site: Site) -> None:
        self.session, self.url = site.create_client("admin"), f"{site.url}/api/v1"

    def get(self, path: str) -> Any:
        return self._send_request("GET", path)

    def post(self, path: str, **body: Any) -> Any:
        return self._send_request("POST", path, json=body)

    def upload(self, key: str, content: bytes) -> str:
        form = {"data": {"disease": key}, "files": {"file": ("patients.csv", content)}}
        return f"/imports/{self._send_request('POST', '/imports', **form)['id']}"

    def start_import(self, key: str, content: bytes) -> str:
        path = self.upload(key, content)
        self.wait_for_status(path, "ready")
        self.post(f"{path}/commit")
        return path

    def start_training(self, key: str, **options: Any) -> str:
        return f"/training-runs/{self.post('/training-runs', disease=key, **options)['id']}"

    def wait_for_status(self, path: str, status: str, timeout: float = 900) -> Any:
        """Poll `path` until its job ends, and return the resource.

        Retries connection errors. Raises `RuntimeError` if the final status is not `status`.
        """

        def get_finished_resource() -> Any:
            with suppress(requests.ConnectionError):
                resource = self.get(path)
                return resource["status"] not in PENDING_STATUSES and resource

        resource = wait_until(get_finished_resource, timeout, interval=0.25)
        if resource["status"] != status:
            raise RuntimeError(f"{path} did not reach status {status!r}: {resource}")
        return resource

    def replay_assessment(self, assessment_id: str) -> str:
        return self.get(f"/assessments/{assessment_id}/replay")["result"]

    def _send_request(self, method: str, path: str, **options: Any) -> Any:
        response = self.session.request(method, self.url + path, timeout=120, **options)
        if not response.ok:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
        return response.json()
