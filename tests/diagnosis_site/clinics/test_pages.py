"""The clinic that a page works in."""

import pytest
from django.contrib.sessions.models import Session
from django.core.files.base import ContentFile

from assessments.models import Assessment
from diagnosis_site.clinics.models import Clinic
from tests.diagnosis_site.clinics.support import add_patient, count_access_denials
from tests.support.browser import assert_accessible
from tests.support.login import post_login
from tests.support.site import parse_hidden_fields
from tests.support.training import call_and_run_jobs

FORM_URL = "/assess/diabetes"
FORM_ANSWERS = {"patient": "0001", "age": "47", "sex": "male", "bmi": "31"}


@pytest.fixture
def doctor_of_both(log_in_member, first_clinic, second_clinic):
    return log_in_member("doctor", first_clinic, second_clinic)


def open_form(client):
    return parse_hidden_fields(client.get(FORM_URL).text) | FORM_ANSWERS


def switch_to(client, key, referrer="/"):
    headers = {"Referer": f"http://testserver{referrer}"}
    return client.post("/account/clinic", {"clinic": key}, headers=headers)


def get_current_key(client):
    return client.get("/patients").context["current_clinic"].key


def test_single_clinic_site_shows_no_clinic(doctor_client, first_clinic):
    text = doctor_client.get("/").text
    assert first_clinic.name not in text
    assert "clinic-switcher" not in text


def test_switch_changes_the_lists_and_leaves_the_previous_clinics_object(
    doctor_of_both, create_clinic_api
):
    patient = add_patient(create_clinic_api("doctor", "main"), name="Ada Main")
    assert "Ada Main" in doctor_of_both.get("/patients").text
    assert switch_to(doctor_of_both, "north", "/patients").url == "/patients"
    assert "Ada Main" not in doctor_of_both.get("/patients").text
    assert switch_to(doctor_of_both, "north", f"/patients/{patient['id']}").url == "/"


def test_switch_to_foreign_clinic_is_rejected_and_audited(log_in_member, second_clinic):
    client = log_in_member("doctor", second_clinic)
    switch_to(client, "main")
    assert (get_current_key(client), count_access_denials()) == ("north", 1)


def test_link_to_own_other_clinic_switches_to_it(doctor_of_both, create_clinic_api):
    patient = add_patient(create_clinic_api("doctor", "north"))
    for url in (f"/patients/{patient['id']}", f"{FORM_URL}?patient={patient['id']}"):
        switch_to(doctor_of_both, "main")
        response = doctor_of_both.get(url)
        assert (response.status_code, response.context["current_clinic"].key) == (200, "north")


def test_form_is_saved_in_its_own_clinic_after_another_tab_switched(doctor_of_both):
    form_data = open_form(doctor_of_both)
    switch_to(doctor_of_both, "north")
    lookup = doctor_of_both.post(f"{FORM_URL}/look-up", form_data, headers={"HX-Request": "true"})
    assert lookup.context["current_clinic"].key == "main"
    assert get_current_key(doctor_of_both) == "north"
    assert doctor_of_both.post(FORM_URL, form_data, follow=True).status_code == 200
    assert Assessment.objects.get().clinic.key == "main"


def test_form_opened_before_a_second_clinic_stays_in_the_first(doctor, doctor_client):
    form_data = open_form(doctor_client)
    doctor.clinics.add(Clinic.objects.create(key="north", name="North"))
    switch_to(doctor_client, "north")
    doctor_client.post(FORM_URL, form_data)
    assert Assessment.objects.get().clinic.key == "main"


def test_held_form_returns_in_its_own_clinic(doctor_of_both):
    switch_to(doctor_of_both, "north")
    form_data = open_form(doctor_of_both)
    Session.objects.all().delete()
    doctor_of_both.post(FORM_URL, form_data)
    recovered = post_login(doctor_of_both.user.username, client=doctor_of_both, follow=True)
    assert 'value="47"' in recovered.text
    switch_to(doctor_of_both, "main")
    doctor_of_both.post(FORM_URL, parse_hidden_fields(recovered.text) | FORM_ANSWERS)
    assert Assessment.objects.get().clinic.key == "north"


def test_form_of_a_withdrawn_clinic_is_rejected_with_its_answers(doctor_of_both, second_clinic):
    form_data = open_form(doctor_of_both)
    doctor_of_both.user.clinics.set([second_clinic])
    response = doctor_of_both.post(FORM_URL, form_data)
    assert (response.status_code, count_access_denials()) == (403, 1)
    assert response.context["posted_form"].answers["age"] == ["47"]
    assert not Assessment.objects.exists()


def test_scored_file_of_a_withdrawn_clinic_is_not_found(doctor_of_both, second_clinic):
    data = {"disease": "diabetes", "file": ContentFile("age,sex,bmi\n50,male,31", "a.csv")}
    url = call_and_run_jobs(lambda: doctor_of_both.post("/score", data)).url + "/results.csv"
    assert b"probability" in doctor_of_both.get(url).getvalue()
    doctor_of_both.user.clinics.set([second_clinic])
    assert doctor_of_both.get(url).status_code == 404


def test_user_without_clinic_is_rejected_and_audited_but_keeps_their_account(log_in_member):
    client = log_in_member("doctor")
    response = client.get("/patients")
    assert (response.status_code, count_access_denials()) == (403, 1)
    assert 'data-code="clinic_refused"' in response.text
    assert client.get("/account").status_code == 200


def test_switcher_works_by_keyboard_and_is_accessible(open_page, doctor_of_both):
    Clinic.objects.create(key="south", name="Not this doctor's")
    page = open_page(doctor_of_both.user)
    page.goto("/patients")
    page.locator(".clinic-switcher summary").press("Enter")
    assert_accessible(page)
    assert page.locator(".clinic-switcher button").all_inner_texts() == ["North clinic"]
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "North clinic" in page.locator(".clinic-switcher summary").inner_text()
