"""Every URL, requested under every role by a member of another clinic.

The URLs come from the URL configuration. A new one is therefore walked, or fails the test until
`SeededClinic.ids` or `PARAMETER_VALUES` can fill its path.
"""

import re
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple
from uuid import uuid4
from zipfile import ZipFile, is_zipfile

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import UUIDField
from django.urls import get_resolver
from django.utils import timezone

from assessments.integrations.models import Prefill
from assessments.models import Assessment
from assessments.screening.models import QueueEntry
from diagnosis_site.accounts.models import Role
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.clinics.access.ownership import list_scoped_models
from diagnosis_site.inventory import list_patient_data_stores
from diseases import get_disease
from models_registry.training.settings import TrainingSettings
from models_registry.validations.services import start_validation
from patients.models import Patient, Visit
from tests.assessments.integrations.builders import build_hook_request, build_patient
from tests.diagnosis_site.clinics.support import (
    ANSWERS,
    add_patient,
    import_file,
    post_assessment,
    upload_import,
)
from tests.support.clinics import FIRST_CLINIC_NAME
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    run_training,
    store_training_rows,
)

# Text that only the first clinic holds. Both clinics may have the record number.
MARKERS = {
    "clinic": FIRST_CLINIC_NAME,
    "name": "Zanzibar Quillfeather",
    "phone": "5550173",
    "site": "Xylophone ward",
    "test": "Yttrium assay",
    "opinion": "Wombat reasoning",
    "file_name": "vermilion-register",
    "imported_number": "UMBER-77",
    "bad_cell": "tangerine",
    "removal_reason": "Ochre errand",
    "scored_number": "SAFFRON-31",
    "prefill_note": "Raspberry note",
}
RECORD_NUMBER = "0001"
PARAMETER_VALUES = {
    "disease": "diabetes",
    "key": "diabetes",
    "name": "bmi",
    "kind": "revision",
    "button": "unlock",
    "secret": "secret",
}
# The path segments before an id that no clinic owns.
SITE_WIDE_SEGMENTS = {
    *("cds-clients", "fields", "held-forms", "record-codes", "set-password", "tokens", "users"),
}
FORM_DATA = {
    **{"patient": RECORD_NUMBER, "record_number": RECORD_NUMBER, "duplicate": RECORD_NUMBER},
    **{"text": "Zanzi", "disease": "diabetes", "clinic": "main", "look_up": "1"},
}
# Valid bodies by the end of the path, so that validation cannot hide a missing check.
JSON_BODIES = {
    "assessments": {"disease": "diabetes", "answers": ANSWERS, "patient": RECORD_NUMBER},
    "batch": {"disease": "diabetes", "rows": [{"answers": ANSWERS, "patient": RECORD_NUMBER}]},
    "records": {"disease": "diabetes", "answers": ANSWERS, "patient": RECORD_NUMBER},
    "patients": {"record_number": RECORD_NUMBER},
    "screenings": {"answers": ANSWERS, "patient": RECORD_NUMBER},
    "search": {"text": "Zanzi"},
    "revisions": {"answers": ANSWERS, "revises": 1},
    "outcome": {"outcome": True},
    "merge": {"duplicate": str(uuid4())},
}
# Tables of patient data whose manager has no scope, and what protects each instead.
UNSCOPED_TABLES = {
    "accounts.PendingForm": "It is its author's, and its form token names its clinic.",
    "api.IdempotencyRecord": "Its key is one account's, and a replay checks its clinic.",
    "audit.AuditEntry": "It holds ids only. Admins alone list it, and they have every clinic.",
    "models_registry.Dataset": "It holds ids, of rows that may be in several clinics.",
    "models_registry.Fit": "Only its training job reads it.",
    "models_registry.ModelVersion": "Models serve the whole site.",
    "models_registry.Publication": "Admins alone download its predictions.",
}


class Route(NamedTuple):
    method: str
    pattern: str
    is_api: bool

    @property
    def id_segment(self):
        """The path segment before the route's id, or None if it has no id."""
        match = re.search(r"([\w-]+)/<uuid:id>", self.pattern)
        return match and match[1]

    def build_url(self, row_id):
        values = PARAMETER_VALUES | {"id": str(row_id)}
        if "/clinics/" in self.pattern:
            values["key"] = "main"
        return re.sub(r"<(?:\w+:)?(\w+)>", lambda match: values[match[1]], self.pattern)


def iter_routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            yield from iter_routes(pattern.url_patterns, path)
        elif view_class := getattr(pattern.callback, "cls", None):
            for method in ("get", "post", "put", "patch", "delete"):
                if hasattr(view_class, method):
                    yield Route(method, path, True)
        else:
            yield from (Route(method, path, False) for method in ("get", "post"))


@dataclass
class SeededClinic:
    """The first clinic's data. `ids` maps a path segment to the ids that can follow it."""

    ids: dict[str, list[str]]
    markers: set[str]


@pytest.fixture
def admin_member_client(log_in_member, first_clinic):
    return log_in_member("admin", first_clinic)


@pytest.fixture
def seeded_clinic(create_clinic_api, admin_member_client, first_clinic):
    api = create_clinic_api("doctor", "main")
    patient = add_patient(api, RECORD_NUMBER, name=MARKERS["name"], phone=MARKERS["phone"])
    assessment_ids = [
        post_assessment(api, RECORD_NUMBER, answers=ANSWERS | {"age": 70, "bmi": 40}).json()["id"]
        for _ in range(2)
    ]
    assessment = Assessment.objects.get(id=assessment_ids[0])
    assessment.opinions.create(
        agrees=False, reason=MARKERS["opinion"], created_by=admin_member_client.user
    )
    outcome = {"outcome": True, "test": MARKERS["test"]}
    assert api.post(f"/api/v1/records/{assessment.visit_id}/outcome", outcome).status_code == 201
    imports = seed_imports(create_clinic_api("analyst", "main"))
    upload = ContentFile(f"patient,age,sex,bmi\n{MARKERS['scored_number']},50,male,31", "a.csv")
    scoring = call_and_run_jobs(
        lambda: admin_member_client.post("/score", {"disease": "diabetes", "file": upload})
    )
    with use_clinic(first_clinic.id):
        prefill = Prefill.objects.create(
            disease="diabetes",
            record_number=RECORD_NUMBER,
            answers=ANSWERS,
            notes=[MARKERS["prefill_note"]],
            expires_at="2100-01-01T00:00Z",
        )
    screening = api.post(
        "/api/v1/screenings", {"answers": ANSWERS | {"age": 70}, "patient": RECORD_NUMBER}
    )
    ids = seed_queue(admin_member_client, first_clinic) | seed_registry(
        admin_member_client.user, first_clinic
    )
    ids |= {
        "screenings": [screening.json()["id"]],
        "patients": [patient["id"]],
        "records": [
            assessment.visit_id,
            Visit.objects.get(patient__record_number=MARKERS["imported_number"]).id,
        ],
        "assessments": [assessment.id],
        "RiskAssessment": [assessment.id],
        "imports": [file_import["id"] for file_import in imports],
        "score": [scoring.url.rpartition("/")[2]],
        "prefilled": [prefill.id],
    }
    row_ids = {
        str(row_id)
        for model in list_scoped_models()
        if isinstance(model._meta.pk, UUIDField)
        for row_id in model.objects.values_list("pk", flat=True)
    }
    return SeededClinic(ids, {*MARKERS.values(), *row_ids})


def seed_imports(api):
    """Return an open import with a revision and a bad row, and the committed one before it."""
    row = (
        f"patient,date,site,age,sex,bmi\n{MARKERS['imported_number']},2024-03-15,{MARKERS['site']}"
    )
    name = f"{MARKERS['file_name']}.csv"
    committed = import_file(api, f"{row},50,male,31", name=name)
    bad_row = f"0002,2024-03-15,,50,male,{MARKERS['bad_cell']}"
    good_rows = "".join(f"\n1{index},2024-03-15,,50,male,3{index}" for index in range(9))
    return [upload_import(api, f"{row},50,male,33\n{bad_row}{good_rows}", name=name), committed]


def seed_queue(admin_member_client, clinic):
    fields = {"patient": Patient.objects.get(record_number=RECORD_NUMBER), "is_urgent": True}
    fields |= {"clinic": clinic, "created_by": admin_member_client.user, "form_data": {"age": "47"}}
    removal = {
        "status": "removed",
        "closed_at": timezone.now(),
        "closed_by": admin_member_client.user,
    }
    QueueEntry.objects.create(removal_reason=MARKERS["removal_reason"], **fields, **removal)
    return {"queue": [QueueEntry.objects.create(**fields).id]}


def seed_registry(user, clinic):
    """Train and validate on records of `clinic`, whose site label the reports show."""
    answers, outcomes, _ = generate_training_rows()
    with use_clinic(clinic.id):
        store_training_rows("tb", answers, outcomes, [MARKERS["site"], "Other"] * 150)
    run = run_training(clinics=[clinic.key], folds=2)
    settings = TrainingSettings.from_input({"clinics": [clinic.key]})
    validation = call_and_run_jobs(
        lambda: start_validation(user=user, disease=get_disease("tb"), settings=settings)
    )
    return {
        "training": [run.id],
        "training-runs": [run.id],
        "validations": [validation.id],
        "models": [run.versions.get().id],
    }


class Visitor(NamedTuple):
    """One caller's page client and API client."""

    pages: object
    api: object

    def send_request(self, route, url):
        """Return the status and text of a request, and roll back whatever it changed."""
        client = self.api if route.is_api else self.pages
        cookies = deepcopy(client.cookies)
        arguments = [] if route.method in ("get", "delete") else [build_body(route)]
        with transaction.atomic():
            response = getattr(client, route.method)(url, *arguments)
            content = response.getvalue()
            transaction.set_rollback(True)
        client.cookies = cookies
        if is_zipfile(BytesIO(content)):
            archive = ZipFile(BytesIO(content))
            content = b"".join(map(archive.read, archive.namelist()))
        return response.status_code, content.decode(errors="replace") + str(response.headers)


def build_body(route):
    if not route.is_api:
        return FORM_DATA
    if route.pattern == "/cds-services/<str:key>":
        return build_hook_request(build_patient())
    return JSON_BODIES.get(route.pattern.rpartition("/")[2], {})


def list_urls(route, seeded_clinic):
    if route.id_segment and route.id_segment not in SITE_WIDE_SEGMENTS:
        return [route.build_url(row_id) for row_id in seeded_clinic.ids[route.id_segment]]
    url, [patient_id] = route.build_url(uuid4()), seeded_clinic.ids["patients"]
    if route.method == "get" and not route.id_segment:
        return [url, f"{url}?patient={patient_id}", f"{url}?clinic=main"]
    return [url]


def walk_site(visitor, seeded_clinic, routes):
    """Yield the route, URL, status and revealed markers of each request."""
    # Reads go first, since a rollback does not restore a deleted file.
    for route in sorted(routes, key=lambda route: route.method != "get"):
        for url in list_urls(route, seeded_clinic):
            status, text = visitor.send_request(route, url)
            assert status < 500 or url.startswith("/readyz"), (route.method, url)
            yield (
                route,
                url,
                status,
                {m for m in seeded_clinic.markers if m in text and m not in url},
            )
            if status == 403:
                break


def is_owned(route):
    return bool(route.id_segment) and route.id_segment not in SITE_WIDE_SEGMENTS


def assert_outsider_finds_nothing(visitor, seeded_clinic, routes):
    for route, url, status, markers in walk_site(visitor, seeded_clinic, routes):
        assert not markers, (route.method, url)
        # A model serves every clinic, so its existence is no secret.
        if is_owned(route) and route.id_segment != "models" and status != 403:
            unused_url = route.build_url(uuid4())
            assert status == visitor.send_request(route, unused_url)[0], (route.method, url)
            assert status >= 400 or route.id_segment == "prefilled", (route.method, url)


def assert_admin_lists_nothing(visitor, seeded_clinic, routes):
    """An admin has every clinic, for links, comparisons, training and the audit trail."""
    patient_markers = seeded_clinic.markers - {FIRST_CLINIC_NAME}
    for route in routes:
        if not (route.id_segment or re.search("audit|training|validat|models", route.pattern)):
            _, text = visitor.send_request(route, f"{route.build_url(None)}?clinic=north")
            assert not [marker for marker in patient_markers if marker in text], route


def assert_member_finds_everything(visitor, seeded_clinic, routes):
    """The control: the same walk detects each marker, and each id names a real object."""
    routes = [route for route in routes if is_owned(route) or route.pattern == "/queue"]
    results = list(walk_site(visitor, seeded_clinic, routes))
    assert set(MARKERS.values()) <= {marker for *_, markers in results for marker in markers}
    reached_routes = {route for route, _, status, _ in results if status != 404}
    # The merge's body names a patient who does not exist.
    unreached_patterns = [route.pattern for route in routes if route not in reached_routes]
    assert unreached_patterns == ["/api/v1/patients/<uuid:id>/merge"]


@pytest.mark.slow
def test_every_url_under_every_role_of_another_clinic_reveals_nothing(
    seeded_clinic, create_clinic_api, log_in_member, admin_member_client, second_clinic, subtests
):
    routes = list(iter_routes())
    assert len(routes) > 200
    for role in Role.values:
        is_admin = role == Role.ADMIN
        api = create_clinic_api(role) if is_admin else create_clinic_api(role, "north")
        assert_isolated = assert_admin_lists_nothing if is_admin else assert_outsider_finds_nothing
        with subtests.test(role=role):
            assert_isolated(Visitor(log_in_member(role, second_clinic), api), seeded_clinic, routes)
    with subtests.test("the clinic's own member"):
        visitor = Visitor(admin_member_client, create_clinic_api("admin"))
        assert_member_finds_everything(visitor, seeded_clinic, routes)


def test_every_patient_data_table_is_scoped_or_has_a_reason():
    tables = {label for store in list_patient_data_stores() for label in store.tables}
    scoped_tables = {model._meta.label for model in list_scoped_models()}
    assert tables - scoped_tables == UNSCOPED_TABLES.keys()
    for label in scoped_tables:
        model = apps.get_model(label)
        assert model.objects is model._default_manager
        assert model.objects.values(model.clinic_path).query.select[0].target.name == "clinic"
