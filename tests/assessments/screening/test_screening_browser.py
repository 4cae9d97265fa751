"""The screening form and the queue in Chromium."""

import pytest
from playwright.sync_api import expect

from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.screening.models import QueueEntry, Screening
from assessments.services import create_assessment
from diseases import get_disease
from tests.support.browser import assert_accessible, count_printed_pages
from tests.support.screening import TYPICAL_ANSWERS, build_screening_data
from tests.support.users import create_logged_in_client

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
MAX_INTERACTION_COUNT = 41
# Counts in the browser, across pages, so that the test cannot omit an interaction.
COUNT_INTERACTIONS = """for (const type of ["pointerdown", "keydown"]) {
    const count = () => (sessionStorage[type] = Number(sessionStorage[type] ?? 0) + 1);
    addEventListener(type, count, true);
}"""
PATIENT = {"age": 54, "sex": "male"}
PRESSURE = {"systolic_bp": 138, "diastolic_bp": 86}
BODY_SIZE = {"height": 168, "weight": 81}
# The same patient, as each single-disease form would be filled in.
SEPARATE_ANSWERS = {
    "tb": {
        **PATIENT,
        **BODY_SIZE,
        **{"danger_signs": False, "cough": True, "fever": False, "weight_loss": False},
        **{"night_sweats": True, "chest_pain": True, "haemoptysis": False, "symptom_days": 21},
        **{"hiv": False, "diabetes": False, "past_tb": False, "ever_smoked": True},
        **{"tb_contact": False, "known_tb": False, "breathlessness": False},
    },
    "diabetes": {
        **PATIENT,
        **BODY_SIZE,
        **PRESSURE,
        **{"known_diabetes": False, "family_history": False, "hypertension": True},
        **{"physically_active": False, "prediabetes_history": False},
        **{"cardiovascular_disease": False, "polyuria": False, "polydipsia": False},
        **{"weight_loss": False, "vomiting_or_drowsy": False},
    },
    "heart": {
        **PATIENT,
        **PRESSURE,
        **{"acute_chest_pain": False, "chest_pain_type": "atypical", "dyspnoea": False},
        **{"known_cad": False, "diabetes": False, "hypertension": True, "dyslipidaemia": False},
        **{"ever_smoked": True, "family_history_cad": False},
    },
}


def locate_option(page, name, value="yes"):
    return page.locator(f"label:has([name={name}][value={value}])")


def tap_and_type(page, name, text):
    page.locator(f"[name={name}]").tap()
    page.keyboard.type(text)


def answer_checklist(page, index, *names):
    for name in names:
        locate_option(page, name).tap()
    page.locator("[data-answer-no]").nth(index).tap()


def test_typical_new_patient_takes_at_most_41_taps_and_keys(open_page, doctor):
    page = open_page(doctor, **PHONE)
    page.add_init_script(COUNT_INTERACTIONS)
    page.goto("/")
    page.get_by_role("link", name="Screen a patient").tap()
    page.wait_for_load_state()
    tap_and_type(page, "patient", "00123")
    expect(page.locator(".patient-match")).to_be_visible()
    tap_and_type(page, "age", "54")
    locate_option(page, "sex", "male").tap()
    answer_checklist(page, 0)
    answer_checklist(page, 1, "cough", "night_sweats", "chest_pain")
    tap_and_type(page, "symptom_days", "21")
    locate_option(page, "chest_pain_type", "atypical").tap()
    answer_checklist(page, 2, "hypertension", "ever_smoked")
    locate_option(page, "hiv", "no").tap()
    locate_option(page, "physically_active", "no").tap()
    tap_and_type(page, "systolic_bp", "13886")
    tap_and_type(page, "height", "168")
    tap_and_type(page, "weight", "81")
    expect(page.locator(".preview-results .probability")).to_have_count(3)
    page.get_by_role("button", name="Get the results").tap()
    expect(page.locator(".results-overview .probability")).to_have_count(3)

    tap_count, key_count = page.evaluate("[+sessionStorage.pointerdown, +sessionStorage.keydown]")
    assert key_count == len("00123" + "54" + "21" + "13886" + "168" + "81")
    assert 0 < tap_count <= MAX_INTERACTION_COUNT - key_count, (tap_count, key_count)
    assert Screening.objects.get().answers == TYPICAL_ANSWERS
    for assessment in list(Assessment.objects.filter(visit__patient__record_number="00123")):
        answers = SEPARATE_ANSWERS[assessment.disease]
        expected = create_assessment(
            user=doctor,
            disease=get_disease(assessment.disease),
            assessment_input=AssessmentInput(answers),
        )
        assert assessment.revision.answers == answers
        for key in ("probability", "interval", "band", "advice", "contributions", "missing"):
            assert assessment.result[key] == expected[key]
    assert_accessible(page)


def test_closed_question_and_other_patients_answers_do_not_count(open_page, doctor):
    create_logged_in_client(doctor).post("/screen", build_screening_data("1"))
    page = open_page(doctor, **PHONE)
    page.goto("/screen")
    tap_and_type(page, "patient", "1")
    page.get_by_role("button", name="Use these answers").tap()
    expect(page.locator("[name=height]")).to_have_value("168")
    expect(page.locator("[name=weight]")).to_have_value("")
    tap_and_type(page, "patient", "2")
    expect(page.locator("[name=height]")).to_have_value("")

    duration = page.locator("[name=symptom_days]")
    expect(duration).to_be_hidden()
    locate_option(page, "cough").tap()
    tap_and_type(page, "symptom_days", "30")
    locate_option(page, "cough").tap()  # back to unknown
    expect(duration).to_be_hidden()
    locate_option(page, "cough").tap()
    expect(duration).to_have_value("30")
    locate_option(page, "cough", "no").tap()
    expect(duration).to_be_hidden()
    assert_accessible(page)
    page.get_by_role("button", name="Get the results").tap()
    page.wait_for_url("**/screenings/*")
    assert Screening.objects.latest("id").answers == {"cough": False}


def test_red_flag_shows_offline_and_reaches_the_open_queue(open_page, doctor, nurse):
    queue_page, nurse_page = open_page(doctor), open_page(nurse, **PHONE)
    queue_page.clock.install()
    queue_page.goto("/queue")
    nurse_page.goto("/screen")
    nurse_page.context.set_offline(True)
    locate_option(nurse_page, "acute_chest_pain").tap()
    expect(nurse_page.locator(".live-panel .red-flag")).to_be_visible()
    nurse_page.context.set_offline(False)
    nurse_page.get_by_role("button", name="Hand over").tap()
    nurse_page.wait_for_url("**/queue/*/sent")
    queue_page.clock.run_for(10_000)
    expect(queue_page.locator(".queue > .urgent")).to_have_count(1)
    expect(queue_page.locator(".queue-count.urgent")).to_contain_text("1")
    assert_accessible(queue_page)
    entry_page = open_page(doctor, **PHONE)
    entry_page.goto(QueueEntry.objects.get().get_absolute_url())
    expect(entry_page.locator("[name=acute_chest_pain][value=yes]")).to_be_checked()
    assert entry_page.evaluate("document.documentElement.scrollWidth") <= 360


def test_form_without_javascript_gives_results(open_page, doctor):
    page = open_page(doctor, java_script_enabled=False)
    page.goto("/screen")
    page.locator("[name=cough][value=yes]").check()
    expect(page.locator("[name=fever][value='']")).to_be_visible()
    page.locator("[name=symptom_days]").fill("21")
    page.keyboard.press("Enter")
    page.wait_for_url("**/screenings/*")
    assert Screening.objects.get().answers == {"cough": True, "symptom_days": 21}


def test_handout_with_three_probabilities_prints_on_one_page(open_page, doctor):
    url = create_logged_in_client(doctor).post("/screen", build_screening_data()).url
    page = open_page(doctor)
    for language in ("en", "fr"):
        page.goto(f"{url}/handout?handout_language={language}")
        expect(page.locator(".icon-array")).to_have_count(3)
        assert count_printed_pages(page, "A4") == 1


def test_omitted_diagnosis_stays_marked_until_it_is_confirmed(open_page, doctor):
    create_logged_in_client(doctor).post("/screen", build_screening_data("1", hiv=True))
    page = open_page(doctor)
    page.goto("/screen")
    page.fill("[name=patient]", "1")
    locate_option(page, "hiv", "no").click()
    page.get_by_role("button", name="Get the results").click()
    expect(page.locator(".error-summary")).to_be_visible()
    locate_option(page, "cough").click()
    expect(page.locator("#preview [data-error-for=hiv]")).to_be_visible()
    expect(page.locator("[data-field=hiv]")).to_contain_class("invalid")
    page.check("[type=checkbox][name=confirm_history]")
    expect(page.locator(".preview-results")).to_be_visible()
    page.get_by_role("button", name="Get the results").click()
    page.wait_for_url("**/screenings/*")
    assert Screening.objects.latest("id").answers["hiv"] is False


def test_lookup_that_ends_during_submission_does_not_stop_it(open_page, doctor):
    create_logged_in_client(doctor).post("/screen", build_screening_data("1", hiv=True))
    page, lookups, submissions = open_page(doctor), [], []
    page.goto("/screen")
    page.route("**/look-up", lambda route: lookups.append(route))
    page.route("**/screen", lambda route: submissions.append(route), times=1)
    with page.expect_request("**/look-up"):
        page.fill("[name=patient]", "1")
    locate_option(page, "hiv", "no").click()
    with page.expect_request("**/screen"):
        page.get_by_role("button", name="Get the results").click()
    lookups[-1].continue_()
    expect(page.locator("[name=recorded-diagnoses]")).to_be_attached()
    submissions[0].continue_()
    expect(page.locator(".error-summary")).to_be_visible()


def test_live_estimate_counts_diagnosis_that_a_later_lookup_finds(open_page, doctor):
    create_logged_in_client(doctor).post("/screen", build_screening_data("1", hiv=True))
    page = open_page(doctor)
    page.goto("/screen")
    locate_option(page, "hiv", "no").click()
    locate_option(page, "cough").click()
    expect(page.locator(".preview-results .none")).to_have_count(3)
    page.fill("[name=patient]", "1")
    expect(page.locator(".preview-results .high")).to_be_visible()
    page.fill("[name=patient]", "2")
    expect(page.locator(".preview-results .none")).to_have_count(3)
