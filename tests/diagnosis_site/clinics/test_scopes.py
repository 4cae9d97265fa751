"""The scope outside the happy path: unauthenticated requests, streams, jobs and commands."""

import datetime
from io import StringIO

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.http import HttpResponse, StreamingHttpResponse

from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.clinics.access.scopes import activate_scope, load_site_scope
from diagnosis_site.clinics.exceptions import MissingScopeError
from diagnosis_site.clinics.middleware import scope_request
from diagnosis_site.clinics.models import Clinic
from patients.models import Patient, Visit
from tests.diagnosis_site.clinics.support import count_access_denials, post_assessment


@pytest.fixture
def patients(first_clinic, second_clinic):
    for clinic in (first_clinic, second_clinic):
        with use_clinic(clinic.id):
            Patient.objects.create(record_number=clinic.key)


def test_request_without_authentication_cannot_query_patient_data(rf, patients):
    view = scope_request(lambda request: HttpResponse(Patient.objects.count()))
    with pytest.raises(MissingScopeError):
        view(rf.get("/"))
    assert Patient.objects.count() == 2


def test_streamed_response_is_produced_in_the_scope_of_its_request(rf, patients, second_clinic):
    def iter_numbers():
        for _ in range(2):
            yield from Patient.objects.values_list("record_number", flat=True)

    def stream_numbers(request):
        activate_scope(load_site_scope().narrow_to(second_clinic), None)
        return StreamingHttpResponse(iter_numbers())

    chunks = iter(scope_request(stream_numbers)(rf.get("/")))
    assert next(chunks) == b"north"
    assert Patient.objects.count() == 2
    assert list(chunks) == [b"north"]


def test_related_manager_applies_the_scope(create_clinic_api, second_clinic):
    post_assessment(create_clinic_api("doctor", "main"), "0001")
    patient, visit = Patient.objects.get(), Visit.objects.get()
    assert (patient.visits.count(), visit.revisions.count()) == (1, 1)
    with use_clinic(second_clinic.id):
        assert (patient.visits.count(), visit.revisions.count()) == (0, 0)


def test_visit_is_dated_in_the_time_zone_of_its_clinic(create_clinic_api):
    api = create_clinic_api("doctor", "main", "north")
    Clinic.objects.filter(key="north").update(time_zone="Pacific/Auckland")
    evening = datetime.datetime.now(datetime.UTC).replace(hour=20)
    with time_machine.travel(evening):
        for key in ("north", "main"):
            post_assessment(api, clinic=key)
    assert dict(Visit.objects.values_list("clinic__key", "date")) == {
        "main": evening.date(),
        "north": evening.date() + datetime.timedelta(days=1),
    }


def test_import_command_with_two_clinics_needs_a_known_one(
    transactional_db, starter_models, second_clinic, tmp_path
):
    (path := tmp_path / "register.csv").write_text("patient,age,sex,bmi\n0001,50,male,31")
    streams = {"stdout": StringIO(), "stderr": StringIO()}
    with pytest.raises(CommandError, match="--clinic"):
        call_command("import", "diabetes", path, **streams)
    with pytest.raises(CommandError):
        call_command("import", "diabetes", path, "--clinic", "nowhere", **streams)
    assert count_access_denials() == 1
    call_command("import", "diabetes", path, "--clinic", "north", **streams)
    assert Visit.objects.get().clinic == Patient.objects.get().clinic == second_clinic
