"""Concurrent clients that submit assessments and record which the site acknowledged."""

import random
import threading
import time
from collections import Counter
from itertools import count
from typing import Any, Self
from uuid import UUID, uuid4

import requests

from diseases import list_disease_keys
from tests.support.site import Site, create_http_session, parse_hidden_fields
from tests.support.workload import format_answer, generate_labelled_answers

STORED_ASSESSMENTS_SQL = """
    SELECT patient.record_number, assessment.id FROM assessments_assessment assessment
    JOIN patients_visit visit ON visit.id = assessment.visit_id
    JOIN patients_patient patient ON patient.id = visit.patient_id
"""
PATIENTS = [
    (key, answers)
    for key in list_disease_keys()
    for answers, _ in generate_labelled_answers(key, 200, seed=1)
]


def list_stored_assessments(site: Site) -> list[tuple[str, UUID]]:
    """Return the record number and id of each assessment in the database of `site`."""
    return [
        (record_number, UUID(str(assessment)))
        for record_number, assessment in site.run_query(STORED_ASSESSMENTS_SQL)
    ]


class ClinicLoad:
    """Runs `clients` threads within a `with` block. One in four uses the form, the rest the API.

    Each assessment has a unique record number, so that lost and duplicated writes can be counted.
    """

    def __init__(
        self, site: Site, api: requests.Session, browser: requests.Session, clients: int
    ) -> None:
        self.site, self.api, self.browser = site, api, browser
        self.acknowledged: dict[str, UUID] = {}
        self.responses: list[tuple[str, int, float]] = []  # channel, status or 0, seconds
        self._stop = threading.Event()
        self._clients = [
            threading.Thread(target=self._run_client, args=[n]) for n in range(clients)
        ]

    def __enter__(self) -> Self:
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for client in self._clients:
            client.join()

    def count_failures(self, start_index: int = 0) -> Counter[int]:
        return Counter(
            status for _, status, _ in self.responses[start_index:] if status not in (201, 302)
        )

    def count_saved_forms(self, start_index: int = 0) -> int:
        return sum(response[:2] == ("form", 302) for response in self.responses[start_index:])

    def count_lost_or_duplicated_assessments(self) -> int:
        stored = list_stored_assessments(self.site)
        duplicate_count = len(stored) - len(dict(stored))
        return duplicate_count + len(self.acknowledged.items() - set(stored))

    def _run_client(self, client_index: int) -> None:
        channel, send = (
            ("form", self._submit_form_assessment)
            if client_index % 4 == 0
            else ("api", self._submit_api_assessment)
        )
        rng, prefix = random.Random(client_index), uuid4().hex[:8]
        with create_http_session() as session:
            for sequence_number in count():
                if self._stop.is_set():
                    return
                record_number, started = f"L{prefix}-{sequence_number}", time.monotonic()
                try:
                    status, assessment_id = send(session, record_number, *rng.choice(PATIENTS))
                except requests.RequestException:
                    status, assessment_id = 0, None
                self.responses.append((channel, status, time.monotonic() - started))
                if assessment_id:
                    self.acknowledged[record_number] = UUID(assessment_id)
                else:
                    time.sleep(0.2)

    def _submit_api_assessment(
        self, session: requests.Session, patient: str, disease_key: str, answers: dict[str, Any]
    ) -> tuple[int, str | None]:
        body: dict[str, Any] = {"disease": disease_key, "answers": answers, "patient": patient}
        url = f"{self.site.url}/api/v1/assessments"
        response = session.post(url, json=body, headers=self.api.headers, timeout=60)
        return response.status_code, response.json()["id"] if response.status_code == 201 else None

    def _submit_form_assessment(
        self, session: requests.Session, patient: str, disease_key: str, answers: dict[str, Any]
    ) -> tuple[int, str | None]:
        session.cookies.update(self.browser.cookies)
        url = f"{self.site.url}/assess/{disease_key}"
        if not (form := session.get(url, timeout=60)).ok:
            return form.status_code, None
        form_data = {name: format_answer(answer) for name, answer in answers.items()} | {
            "patient": patient
        }
        response = session.post(
            url, parse_hidden_fields(form.text) | form_data, allow_redirects=False, timeout=60
        )
        location = response.headers.get("Location", "")
        if location and not location.startswith("/assessments/"):
            return 401, None  # redirected to the login page
        return response.status_code, location.removeprefix("/assessments/") or None
