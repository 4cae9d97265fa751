"""Record numbers within a clinic, and within a group that shares them."""

import pytest
from django.db import transaction

from assessments.clinic.services.patients import repeat_erasures
from assessments.integrations.models import Prefill
from assessments.screening.models import QueueEntry
from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ConflictError
from patients.models import Patient, Visit
from patients.models.imports import SavedMapping
from patients.services.identification import resolve_record_numbers
from patients.services.numbering import separate_numbering, share_numbering
from tests.diagnosis_site.clinics.support import (
    ANSWERS,
    add_patient,
    get_error,
    import_file,
    post_assessment,
    run_import_action,
    upload_import,
)

REGISTER = "patient,date,age,sex,bmi\n0001,2024-03-15,30,female,22\n,2024-03-16,61,male,35"


@pytest.fixture
def main_api(create_clinic_api):
    return create_clinic_api("doctor", "main")


@pytest.fixture
def north_api(create_clinic_api):
    return create_clinic_api("doctor", "north")


@pytest.fixture
def admin_api(create_clinic_api):
    return create_clinic_api("admin")


def join_numbering_group(key, other_key):
    clinic, other_clinic = (Clinic.objects.get(key=name) for name in (key, other_key))
    user = User.objects.get_command_line_user()
    share_numbering(user=user, clinic=clinic, other_clinic=other_clinic)


def leave_numbering_group(key):
    user = User.objects.get_command_line_user()
    separate_numbering(user=user, clinic=Clinic.objects.get(key=key))


def get_conflict_code(function, *arguments):
    with pytest.raises(ConflictError) as caught:
        function(*arguments)
    return caught.value.errors[0].code


def test_same_number_in_two_clinics_is_two_patients(main_api, north_api):
    assert post_assessment(main_api, "0001").status_code == 201
    mismatched_answers = ANSWERS | {"age": 80, "sex": "male"}
    assert post_assessment(north_api, "0001", answers=mismatched_answers).status_code == 201
    assert post_assessment(main_api, "0001", answers=mismatched_answers).status_code == 409
    assert Patient.objects.filter(record_number="0001").count() == 2


def test_renumbering_and_moving_a_record_use_the_objects_own_clinic(main_api, north_api, admin_api):
    patient = add_patient(north_api, "0002")
    add_patient(main_api, "0001")
    add_patient(north_api, "0003")
    url = f"/api/v1/patients/{patient['id']}"
    assert admin_api.patch(url, {"record_number": "0003"}).status_code == 409
    assert admin_api.patch(url, {"record_number": "0001"}).status_code == 200
    post_assessment(north_api, "0003")
    correction = {"answers": ANSWERS, "revises": 1, "patient": "0001"}
    record = admin_api.post(
        f"/api/v1/records/{Visit.objects.get().id}/revisions", correction
    ).json()
    assert (record["patient"], record["clinic"]) == (patient["id"], "north")
    assert len(north_api.get("/api/v1/assessments").json()["results"]) == 2


def test_merge_across_numberings_is_rejected(main_api, north_api, admin_api):
    kept, duplicate = add_patient(main_api), add_patient(north_api)
    response = admin_api.post(
        f"/api/v1/patients/{kept['id']}/merge", {"duplicate": duplicate["id"]}
    )
    assert get_error(response) == (409, "duplicate", "other_clinic")


def test_same_file_in_two_clinics_matches_and_withdraws_separately(admin_api, admin_client):
    first, second = (import_file(admin_api, REGISTER, clinic=key) for key in ("main", "north"))
    assert first["preview"]["new_records"] == second["preview"]["new_records"] == 2
    assert SavedMapping.objects.count() == 2
    assert import_file(admin_api, REGISTER, clinic="north")["preview"]["new_records"] == 0
    export = admin_client.get("/records/diabetes/export.csv")
    assert len(export.getvalue().splitlines()) == 3
    assert "main-diabetes" in export["Content-Disposition"]
    run_import_action(admin_api, first, "withdraw")
    run_import_action(admin_api, first, "purge")
    assert list(Visit.objects.values_list("clinic__key", flat=True)) == ["north", "north"]
    assert Patient.objects.get().clinic.key == "north"


@pytest.mark.parametrize("is_repeated", [False, True], ids=["by an admin", "after a restore"])
def test_erasure_and_export_leave_the_namesake_in_another_clinic(
    main_api, north_api, admin_api, is_repeated
):
    record, headers = {"record_number": "0001"}, {"Idempotency-Key": "k"}
    patient = main_api.post("/api/v1/patients", record, headers=headers).json()
    north_api.post("/api/v1/patients", record, headers=headers)
    imports = [upload_import(admin_api, REGISTER, clinic=key) for key in ("main", "north")]
    for clinic in Clinic.objects.all():
        Prefill.objects.create(
            clinic=clinic,
            record_number="0001",
            answers={},
            notes=[],
            expires_at="2100-01-01T00:00Z",
        )
    url = f"/api/v1/patients/{patient['id']}"
    export = admin_api.get(f"{url}/export").json()
    assert [row["id"] for row in export["open_imports"]] == [imports[0]["id"]]
    assert len(export["prefills"]) == 1
    if is_repeated:
        erased_id = Patient.objects.get(id=patient["id"]).id
        repeat_erasures(user=User.objects.get_command_line_user(), patient_ids=[erased_id])
    else:
        admin_api.delete(url)
    statuses = [admin_api.get(f"/api/v1/imports/{row['id']}").json()["status"] for row in imports]
    assert statuses == ["abandoned", "ready"]
    assert Patient.objects.get().clinic.key == Prefill.objects.get().clinic.key == "north"
    replays = [
        api.post("/api/v1/patients", record, headers=headers) for api in (main_api, north_api)
    ]
    assert [response.status_code for response in replays] == [410, 201]


def test_shared_numbering_shares_histories_but_not_lists_or_imports(
    main_api, north_api, admin_api, create_clinic_api
):
    file_import = import_file(admin_api, REGISTER, clinic="main")
    join_numbering_group("north", "main")
    assert post_assessment(north_api, "0001", answers=ANSWERS | {"sex": "male"}).status_code == 409
    assert import_file(admin_api, REGISTER, clinic="north")["preview"]["new_records"] == 1
    post_assessment(north_api, "0001", confirm_patient=True)
    [patient] = north_api.get("/api/v1/patients").json()["results"]
    history = main_api.get(f"/api/v1/records?patient={patient['id']}").json()["results"]
    assert [record["clinic"] for record in history] == ["north", "main"]
    assert main_api.get("/api/v1/assessments").json()["results"] == []
    analyst = create_clinic_api("analyst", "north")
    assert analyst.get(f"/api/v1/imports/{file_import['id']}").status_code == 404
    assert get_conflict_code(leave_numbering_group, "main") == "shared_patients"


def test_shared_numbering_keeps_queues_apart_and_cannot_end_while_one_names_a_sibling_patient(
    main_api, second_clinic, log_in_member, first_clinic
):
    join_numbering_group("north", "main")
    patient = add_patient(main_api, name="Ada Main")
    nurse = log_in_member("nurse", second_clinic)
    entry = QueueEntry.objects.create(
        clinic=second_clinic,
        patient_id=patient["id"],
        form_data={},
        is_urgent=False,
        created_by=nurse.user,
    )
    assert "Ada Main" in nurse.get("/queue").text
    assert "Ada Main" not in log_in_member("doctor", first_clinic).get("/queue").text
    doctor_of_both = log_in_member("doctor", first_clinic, second_clinic)
    assert doctor_of_both.get(entry.get_absolute_url()).context["current_clinic"] == second_clinic
    assert get_conflict_code(leave_numbering_group, "north") == "shared_patients"


@pytest.mark.parametrize("max_sorted_visits", [0, 100], ids=["large clinic", "small clinic"])
def test_outcome_list_in_a_group_has_own_outcomes_only(
    main_api, north_api, monkeypatch, max_sorted_visits
):
    monkeypatch.setattr("assessments.clinic.selectors.visits.MAX_SORTED_VISITS", max_sorted_visits)
    join_numbering_group("north", "main")
    for api in (main_api, north_api):
        url = post_assessment(api, "0001")["Location"]
        outcome = api.post(f"{url}/outcome", {"outcome": False}).json()
    assert north_api.get("/api/v1/outcomes").json()["results"] == [outcome]


def test_erasure_in_a_group_searches_the_files_of_every_member(main_api, admin_api):
    join_numbering_group("north", "main")
    patient, _ = add_patient(main_api), upload_import(admin_api, REGISTER, clinic="north")
    assert admin_api.delete(f"/api/v1/patients/{patient['id']}").json()["open_imports"] == 1


def test_sharing_with_colliding_numbers_or_an_open_import_is_rejected(
    main_api, north_api, admin_api
):
    add_patient(main_api)
    add_patient(north_api)
    assert get_conflict_code(join_numbering_group, "north", "main") == "number_collision"
    upload_import(admin_api, REGISTER, clinic="main")
    assert get_conflict_code(join_numbering_group, "north", "main") == "open_import"
    assert not Clinic.objects.exclude(numbering_clinic=None).exists()


@pytest.mark.parametrize("leaving_key", ["main", "north"])
def test_leaving_a_group_takes_own_patients_and_keeps_the_rest_together(admin_api, leaving_key):
    Clinic.objects.create(key="south", name="South")
    keys = {"main", "north", "south"}
    for key in keys:
        add_patient(admin_api, key, clinic=key)
    join_numbering_group("north", "main")
    join_numbering_group("south", "north")
    leave_numbering_group(leaving_key)
    for key in keys:
        patients = admin_api.get(f"/api/v1/patients?clinic={key}").json()["results"]
        expected = {key} if key == leaving_key else keys - {leaving_key}
        assert {patient["record_number"] for patient in patients} == expected


def test_write_whose_scope_predates_a_change_of_group_is_rejected(starter_models, second_clinic):
    user = User.objects.get_command_line_user()
    with use_clinic(second_clinic.id):
        join_numbering_group("north", "main")
        with pytest.raises(ConflictError), transaction.atomic():
            resolve_record_numbers(user=user, record_numbers=["0001"])
    assert not Patient.objects.exists()


def test_timeline_in_a_numbering_group_names_the_clinic_of_a_sibling_record(
    main_api, north_api, log_in_member, first_clinic
):
    join_numbering_group("north", "main")
    patient = add_patient(main_api)
    for api in (main_api, north_api):
        post_assessment(api, "0001")
    page = log_in_member("doctor", first_clinic).get(f"/patients/{patient['id']}").text
    assert page.count('data-code="other_clinic"') == 1
    assert '"other_clinic"><bdi>North clinic' in page
