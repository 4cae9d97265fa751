"""The nurse's hand-over and the doctors' queue."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.screening.exceptions import ClosedEntryError
from assessments.screening.models import QueueEntry, Screening
from assessments.screening.selectors.queue import count_waiting_entries
from assessments.screening.services.queue import complete_entry
from diagnosis_site.audit.models import AuditEntry
from patients.models import Patient
from patients.services.numbering import share_numbering
from tests.assessments.views.support import extract_text
from tests.support.screening import TYPICAL_ANSWERS, build_screening_data
from tests.support.users import create_logged_in_client, create_user

pytestmark = pytest.mark.slow


@pytest.fixture
def entry(nurse_client):
    nurse_client.post("/screen", build_screening_data() | {"phone": "0772 123456"})
    return QueueEntry.objects.get()


def list_queue(client):
    return [row.entry for row in client.get("/queue").context["rows"]]


def test_hand_over_stores_no_result_and_doctor_completes_it(doctor_client, entry):
    assert not Assessment.objects.exists()
    assert Patient.objects.get().phone == "0772 123456"
    form = doctor_client.get(entry.get_absolute_url()).context["form"]
    assert not form.errors
    response = doctor_client.post(entry.get_absolute_url(), form.data)
    assert response.url == Screening.objects.get().get_absolute_url()
    assert Screening.objects.get().answers == TYPICAL_ANSWERS
    assert list_queue(doctor_client) == []
    entries = AuditEntry.objects.filter(subject=entry.id, patient=entry.patient_id).order_by("id")
    assert [row.action for row in entries] == ["queue.added", "queue.viewed", "queue.completed"]


def test_nurse_sees_red_flag_and_no_probability(nurse_client):
    data = build_screening_data(danger_signs=True)
    responses = [
        nurse_client.post("/screen/preview", data),
        nurse_client.post("/screen", data | {"preview": ""}),
        nurse_client.post("/screen", data, follow=True),
    ]
    for response in responses:
        assert "airborne precautions" in response.text
        assert "previews" not in response.context
    assert not re.search(r"\d%", extract_text(responses[0].text + responses[2].text))


@pytest.mark.parametrize(
    "changes",
    [
        {"age": "5x", "weight": "9000"},
        {"patient": ""},
        {"patient": "x" * 500},
        {"age": 20},
        {"phone": "call me", "doctor": "nobody"},
    ],
)
def test_invalid_hand_over_is_queued_first_only_with_a_red_flag(
    doctor_client, nurse_client, entry, changes
):
    doctor_client.post("/screen", build_screening_data())
    assert nurse_client.post("/screen", build_screening_data(**changes)).context["form"].errors
    nurse_client.post("/screen", build_screening_data(acute_chest_pain=True, **changes))
    urgent, routine = list_queue(doctor_client)
    assert (urgent.is_urgent, routine) == (True, entry)
    assert 'red-flag" role="alert"' in doctor_client.get(urgent.get_absolute_url()).text


def test_doctor_sees_the_errors_of_an_urgent_entry(doctor_client, nurse_client):
    nurse_client.post("/screen", {"danger_signs": "yes", "age": "5x"})
    form = doctor_client.get(QueueEntry.objects.get().get_absolute_url()).context["form"]
    assert (list(form.errors), form.get_text("age")) == (["age"], "5x")


def test_second_completion_is_rejected(doctor_client, admin_client, entry):
    data = build_screening_data() | {"revises": 1}
    doctor_client.post(entry.get_absolute_url(), data)
    assert admin_client.post(entry.get_absolute_url(), data).context["form"].non_field_errors()
    assert Screening.objects.count() == 1


def test_concurrent_completions_store_one_screening(transactional_db, doctor, entry):
    def complete_visit(_):
        try:
            return complete_entry(
                user=doctor,
                entry_id=entry.id,
                version=1,
                assessment_input=AssessmentInput(TYPICAL_ANSWERS, "00123"),
            )
        except ClosedEntryError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        screening_ids = list(filter(None, pool.map(complete_visit, range(3))))
    assert screening_ids == [Screening.objects.get().id]


def test_red_flag_added_by_nurse_reaches_an_open_form(doctor_client, nurse_client, entry):
    url = entry.get_absolute_url()
    data = doctor_client.get(url).context["form"].data | {"hba1c": "5"}
    nurse_client.post(url, build_screening_data(danger_signs=True))
    form = doctor_client.post(url, data).context["form"]
    assert form.red_flags
    assert not Screening.objects.exists()
    doctor_client.post(url, form.data)
    assert Screening.objects.get().answers == TYPICAL_ANSWERS | {"danger_signs": True, "hba1c": 5}


def test_repeated_or_amending_hand_over_keeps_one_entry(nurse_client):
    data = build_screening_data() | {"nonce": "n"}
    [url] = {nurse_client.post("/screen", data).url for _ in range(2)}
    nurse_client.post("/screen", data | {"danger_signs": "yes", "amends": url})
    assert QueueEntry.objects.get().is_urgent


def test_removal_needs_a_reason_and_blocks_completion(doctor_client, nurse_client, entry):
    url = entry.get_absolute_url()
    assert nurse_client.post(f"{url}/remove", {"reason": " "}).context["form"].errors
    response = nurse_client.post(f"{url}/remove", {"reason": "Went home"}, follow=True)
    assert (response.context["rows"], "Went home" in response.text) == ([], True)
    doctor_client.post(url, build_screening_data() | {"revises": 1})
    assert not Screening.objects.exists()


def test_count_omits_another_doctors_routine_entry(doctor, nurse_client):
    colleague = create_user("colleague", "doctor")
    for number, is_urgent in enumerate((False, True)):
        data = build_screening_data(str(number), danger_signs=is_urgent)
        nurse_client.post("/screen", data | {"doctor": colleague.id})
    assert (count_waiting_entries(doctor), count_waiting_entries(colleague)) == ((1, 1), (2, 1))


def test_page_for_unknown_url_renders_without_a_count(doctor_client, entry):
    response = doctor_client.get("/no-such-page")
    assert (response.status_code, "queue-count" in response.text) == (404, False)
    assert 'class="queue-count' in doctor_client.get("/").text


def test_clinics_that_share_patients_keep_separate_queues(admin, entry, first_clinic, request):
    clinic = request.getfixturevalue("second_clinic")
    share_numbering(user=admin, clinic=clinic, other_clinic=first_clinic)
    neighbour = create_user("neighbour", "doctor")
    neighbour.clinics.set([clinic])
    client = create_logged_in_client(neighbour)
    assert client.get(f"/patients/{entry.patient_id}").status_code == 200
    assert (list_queue(client), client.get(entry.get_absolute_url()).status_code) == ([], 404)


def test_other_clinic_sees_no_entry_or_screening(doctor_client, entry, request):
    screening_url = doctor_client.post("/screen", build_screening_data()).url
    clinic = request.getfixturevalue("second_clinic")
    outsider = create_user("outsider", "doctor")
    outsider.clinics.set([clinic])
    client = create_logged_in_client(outsider)
    assert list_queue(client) == []
    for url in (entry.get_absolute_url(), screening_url):
        assert client.get(url).status_code == 404


def test_queue_marks_entries_of_the_same_patient(nurse_client, entry):
    for data in (build_screening_data(fever=True), build_screening_data("2")):
        nurse_client.post("/screen", data)
    response = nurse_client.get("/queue")
    assert [row.is_duplicate for row in response.context["rows"]] == [True, True, False]
    assert response.text.count('data-code="duplicate"') == 2


def test_nurse_error_panels_mention_no_estimate(nurse_client, doctor_client):
    for url in ("/screen", "/screen/preview"):
        data = build_screening_data(age=400)
        assert "No estimate" not in nurse_client.post(url, data).text
        assert "No estimate" in doctor_client.post(url, data).text
