import pytest

from diagnosis_site.audit.models import AuditEntry
from patients.models import Patient
from patients.selectors import search_patients
from patients.services.patients import add_patient

NAMES = {
    "Ольга Петрова": ["ольга", "ПЕТР", "петрова, ольга"],
    "José O’Brien": ["jose", "o'brien", "OBRIEN", "Jose\u0301"],
    "Işık İnönü": ["isik", "IŞIK", "inonu"],  # noqa: RUF001
    "Οδυσσεύς": ["ΟΔΥΣΣΕΥΣ"],
    "Weiß": ["WEISS"],
    "王小明": ["小明"],
    "مُحَمَّد": ["محمد"],
    "सीता देवी": ["सीता"],
    "100%_sure": ["%", "_"],
}


def test_search_patients_in_any_script_or_case_matches_name(doctor):
    for number, name in enumerate(NAMES):
        add_patient(user=doctor, record_number=f"N{number}", name=name)
    for name, searches in NAMES.items():
        for text in searches:
            assert [patient.name for patient in search_patients(text, 10)] == [name], text


def test_search_patients_with_exact_record_number_ranks_it_first(db):
    numbers = ["12", "ab-120", "012", "ЖК-77"]
    Patient.objects.bulk_create(Patient(record_number=number) for number in numbers)

    def search_numbers(text):
        return [patient.record_number for patient in search_patients(text, 2)]

    assert search_numbers("12") == ["12", "012"]
    assert search_numbers("AB-") == ["ab-120"]
    assert search_numbers("жк") == ["ЖК-77"]


def test_search_patients_of_uncommitted_import_excludes_them(doctor, make_import):
    hidden = Patient.objects.create(record_number="A1", origin=make_import("committing"))
    assert search_patients("A1", 10) == []
    add_patient(user=doctor, record_number="A1", name="Ada")
    assert search_patients("ada", 10) == [hidden]


def test_search_page_repeated_within_interval_audits_patient_once(doctor, doctor_client):
    ada = add_patient(user=doctor, record_number="A1", name="Ada")
    add_patient(user=doctor, record_number="B1", name="Bob")
    for text in ("ad", "ada"):
        assert "Ada" in doctor_client.post("/patients", {"text": text}).text
    assert [e.patient for e in AuditEntry.objects.filter(action="patient.listed")] == [ada.id]


@pytest.mark.parametrize("text", ["", " , ", "\0", "x" * 500, "'", "\\"])
def test_search_page_with_unusual_text_returns_no_matches(doctor, doctor_client, text):
    add_patient(user=doctor, record_number="A1", name="Ada")
    response = doctor_client.post("/patients", {"text": text}, headers={"HX-Request": "true"})
    assert response.status_code == 200
    assert "Ada" not in response.text


def test_home_page_lists_recently_viewed_patients_newest_first(doctor, admin, doctor_client):
    ada, bob = (add_patient(user=admin, record_number=n, name=n) for n in ("Ada", "Bob"))
    add_patient(user=admin, record_number="Cy")
    for patient in (ada, bob, ada):
        doctor_client.get(f"/patients/{patient.id}")
    assert [row.patient for row in doctor_client.get("/").context["recent_patients"]] == [ada, bob]
