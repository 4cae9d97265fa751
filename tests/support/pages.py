"""Build a request for every HTML page from the URL patterns, so that none is omitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any
from urllib.parse import urlencode

from django.apps import apps
from django.test import Client
from django.urls import URLPattern, URLResolver, get_resolver, reverse

from assessments.clinic.selectors.worklist import WorklistFilters, list_pending_assessments
from assessments.forms import build_form_data
from assessments.models import Assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diseases import list_disease_keys
from patients.models import Patient

# The model of a URL's `id` parameter, by the URL's first segment.
MODEL_BY_URL_PREFIX = {
    "assessments": "assessments.Assessment",
    "cds-clients": "standards.CdsClient",
    "fields": "patients.CustomField",
    "imports": "patients.Import",
    "models": "models_registry.ModelVersion",
    "patients": "patients.Patient",
    "queue": "screening.QueueEntry",
    "records": "patients.Visit",
    "screenings": "screening.Screening",
    "training": "models_registry.TrainingRun",
    "users": "accounts.User",
    "validations": "models_registry.Validation",
}
DOWNLOAD_SUFFIXES = (".csv", "export", "api/schema")


@dataclass(frozen=True)
class PageCase:
    """A GET request for `url`, or a POST if `form` is given."""

    name: str
    url: str
    form: dict[str, str] | None = None

    def fetch_page(self, client: Client) -> Any:
        response = self.send_request(client)
        assert response.status_code == 200, self.name
        return response

    def send_request(self, client: Client) -> Any:
        return client.get(self.url) if self.form is None else client.post(self.url, self.form)


def list_pages(client: Client) -> list[PageCase]:
    """Return the cases for which `client` receives a full page with status 200."""
    pages = []
    for page in (*_iter_routed_pages(get_resolver().url_patterns), *_iter_parameterized_pages()):
        response = page.send_request(client)
        if response.status_code == 200 and b"<main" in response.getvalue():
            pages.append(page)
    return pages


def iter_audit_searches() -> Iterator[PageCase]:
    """Yield each combination of audit filters, matching the oldest entries to exercise indexes."""
    entries = AuditEntry.objects.filter(action="assessment.created").order_by("at", "id")
    first, last = entries[0], entries.reverse()[0]
    filters = {
        "user": first.user.username,
        "since": f"{first.at:%F}",
        "until": f"{last.at:%F}",
        "patient": first.patient,
        "subject": first.subject,
        "cursor": last.id,
    }
    for count in range(len(filters) + 1):
        for selected in combinations(filters.items(), count):
            # The last action is common, but never this user's.
            for action in ("", first.action, "outcome.recorded"):
                query = urlencode([*selected, ("action", action)])
                yield PageCase(f"audit {query}", f"{reverse('audit')}?{query}")


def _iter_routed_pages(patterns: list[URLPattern | URLResolver]) -> Iterator[PageCase]:
    for pattern in patterns:
        route = str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from () if route else _iter_routed_pages(pattern.url_patterns)
        elif pattern.name and not (
            hasattr(pattern.callback, "cls") or route.endswith(DOWNLOAD_SUFFIXES)
        ):
            parameter_names = pattern.pattern.regex.groupindex.keys()
            for disease in list_disease_keys() if "disease" in parameter_names else [None]:
                arguments = {"disease": disease, "id": find_example_id(route.partition("/")[0])}
                if all(arguments.get(name) for name in parameter_names):
                    url = reverse(
                        pattern.name, kwargs={name: arguments[name] for name in parameter_names}
                    )
                    yield PageCase(f"{pattern.name} {disease or ''}".strip(), url)


def find_example_id(url_prefix: str) -> Any:
    """Return the id of an object for the URL prefix `url_prefix`, or None.

    It is the newest object, except for patients and visits: the first patient has the longest
    history.
    """
    if url_prefix not in MODEL_BY_URL_PREFIX:
        return None
    ids = (
        apps.get_model(MODEL_BY_URL_PREFIX[url_prefix])
        .objects.order_by("id")
        .values_list("id", flat=True)
    )
    return ids.first() if url_prefix in ("patients", "records") else ids.last()


def _iter_parameterized_pages() -> Iterator[PageCase]:
    patient, assessment = Patient.objects.earliest("id"), Assessment.objects.latest("id")
    searches = {"one match": patient.record_number, "many": "a", "none": "щука xyz"}
    for name, text in searches.items():
        yield PageCase(f"search, {name}", reverse("patients"), {"text": text})
    yield PageCase(
        "intake with earlier answers", f"{reverse('intake', args=['tb'])}?patient={patient.id}"
    )
    form_data = build_form_data(assessment.revision.answers) | {"age": "77"}
    yield PageCase("what-if, changed", reverse("what-if", args=[assessment.id]), form_data)
    yield PageCase("audit of a patient", f"{reverse('audit')}?patient={patient.id}")
    for key in list_disease_keys():
        yield PageCase(f"worklist {key}", f"{reverse('worklist')}?disease={key}")
    admin = User.objects.filter(role="admin").earliest("id")
    pending = list_pending_assessments(user=admin, filters=WorklistFilters(), limit=1000)
    for query in ("overdue=1", "mine=1", "mine=1&overdue=1&disease=heart"):
        yield PageCase(f"worklist {query}", f"{reverse('worklist')}?{query}")
    yield PageCase("recall, pending", reverse("recall", args=[pending[0].id]))
    yield PageCase(
        "worklist, later", f"{reverse('worklist')}?after={pending[len(pending) // 2].id}"
    )
