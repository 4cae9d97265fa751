"""The intake form in Chromium: keyboard use, conditional questions and the live preview."""

import re
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from playwright.sync_api import expect

from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.services import create_assessment
from diseases import get_disease
from diseases.formatting import format_probability
from tests.support.browser import assert_accessible
from tests.support.patients import BASELINE_ANSWERS

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# The keys to type in each input, in tab order.
KEYSTROKES = {
    "tb": {
        **{"patient": "00123", "danger_signs": "n", "age": "35", "sex": "m"},
        **{"cough": "y", "fever": "n", "weight_loss": "y", "night_sweats": "y"},
        **{"symptom_days": "21", "hiv": "y"},
    },
    "diabetes": {
        **{"age": "62", "sex": "f", "height": "160", "weight": "95"},
        **{"family_history": "y", "fasting_glucose": "6.8", "fasting_glucose_unit": "m"},
    },
    "heart": {
        **{"acute_chest_pain": "n", "age": "64", "sex": "m", "chest_pain_type": "t"},
        **{"max_heart_rate": "118", "exercise_angina": "y", "st_depression": "2"},
    },
}
# Press Tab until the input has focus; expand the collapsed group that contains it on the way.
FOCUS_STATE = """(name) => {
    const {activeElement: active} = document;
    if (active.name === name) return "focused";
    return active.matches(`details:not([open]):has([name=${name}]) > summary`) && "collapsed";
}"""


def fill_form_by_keyboard(page, keys):
    for name, text in keys.items():
        for _ in range(40):
            if (state := page.evaluate(FOCUS_STATE, name)) == "focused":
                break
            page.keyboard.press("Enter" if state == "collapsed" else "Tab")
        else:
            pytest.fail(f"Tab did not reach {name}")
        page.keyboard.type(text)


def choose_answer(page, name, value):
    page.locator(f"[name={name}][value='{value}']").check()


def test_intake_by_keyboard_previews_then_stores_the_same_result(open_page, doctor):
    page = open_page(doctor)
    for stored_count, (key, keys) in enumerate(KEYSTROKES.items()):
        page.goto(f"/assess/{key}")
        fill_form_by_keyboard(page, keys)
        probability = page.locator("#preview .probability")
        expect(probability).to_be_in_viewport()
        expect(probability).to_be_visible()
        previewed = probability.inner_text()
        assert Assessment.objects.count() == stored_count
        assert_accessible(page)
        page.get_by_role("button", name="Get the result").press("Enter")

        summary = page.get_by_role("region", name="Result", exact=True)
        expect(summary.locator(".estimate-value strong")).to_have_text(previewed)
        expect(summary.get_by_role("heading", name="High risk")).to_be_in_viewport()
        expect(summary.locator(".action")).to_be_in_viewport(ratio=1)
        assert page.locator(".contributions .bar").count() >= 3
        assert_accessible(page)


def test_intake_without_javascript_links_errors_below_the_red_flag(open_page, doctor):
    page = open_page(doctor, java_script_enabled=False)
    page.goto("/assess/heart")
    choose_answer(page, "acute_chest_pain", "yes")
    page.get_by_label("Total cholesterol", exact=True).fill("5.2")
    page.keyboard.press("Enter")

    expect(page.get_by_role("alert").first).to_contain_text("ECG within 10 minutes")
    page.get_by_role("link", name="would be in mmol/L").click()
    expect(page.get_by_label("Total cholesterol", exact=True)).to_be_focused()
    expect(page.get_by_label("Total cholesterol", exact=True)).to_have_value("5.2")


def test_preview_in_mobile_viewport_shows_no_stale_estimate(open_page, doctor, monkeypatch):
    page = open_page(doctor, viewport={"width": 360, "height": 740})
    page.goto("/assess/diabetes")
    panel, probability = page.locator("#preview"), page.locator("#preview .probability")
    choose_answer(page, "sex", "female")
    page.fill("[name=bmi]", "22")
    page.fill("[name=age]", "30")
    expect(probability).to_be_in_viewport()
    expect(panel).to_contain_text("Low risk")

    # The response for age 31 arrives after the next edit, and must be discarded.
    routes = []
    page.route("**/preview", lambda route: routes.append(route))
    with page.expect_request("**/preview"):
        page.fill("[name=age]", "31")
    expect(probability).to_be_hidden()
    with page.expect_event("requestfailed"):
        page.fill("[name=age]", "310")
    page.unroute("**/preview")
    choose_answer(page, "sex", "male")
    expect(page.locator("#id_age_error")).to_contain_text("not plausible")
    expect(probability).to_have_count(0)

    page.fill("[name=systolic_bp]", "220")
    expect(panel.locator(".red-flag")).to_be_in_viewport()
    page.fill("[name=age]", "31")
    expect(page.locator("#id_age_error")).to_be_empty()

    page.route("**/preview", lambda route: route.fulfill(status=500))
    page.fill("[name=age]", "32")
    expect(panel).to_contain_class("failed")
    urgent_result = panel.locator(".preview-head.urgent")  # which shows no probability
    expect(urgent_result).to_have_count(0)
    expect(panel.locator(".red-flag")).to_be_visible()
    page.unroute("**/preview")
    page.get_by_role("button", name="Try again").click()
    expect(urgent_result).to_be_visible()

    # During a database outage, the latest answers are still checked for red flags.
    monkeypatch.setattr(
        "assessments.batches.get_active_model_and_policy", Mock(side_effect=OperationalError)
    )
    page.get_by_text("Random glucose", exact=True).first.click()
    page.fill("[name=random_glucose]", "420")
    expect(panel.locator(".red-flag")).to_have_count(2)
    expect(urgent_result).to_have_count(0)


def test_use_button_by_keyboard_fills_the_answer_and_updates_the_preview(open_page, doctor):
    create_assessment(
        user=doctor,
        disease=get_disease("tb"),
        assessment_input=AssessmentInput({"danger_signs": True}, "A1"),
    )
    page = open_page(doctor)
    page.goto("/assess/tb")
    page.keyboard.type("A1")
    button = page.get_by_role("button", name=re.compile("^Use Yes for Danger"))
    expect(button).to_be_visible()
    page.locator("[name=danger_signs]:checked").press("Shift+Tab")
    expect(button).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("[name=danger_signs][value=yes]")).to_be_checked()
    expect(page.locator("#preview .red-flag")).to_be_visible()


def test_conditional_question_is_visible_only_if_applicable_or_answered(open_page, doctor):
    page = open_page(doctor)
    page.goto("/assess/tb")
    cd4, lethargy = page.locator("[data-field=cd4]"), page.locator("[data-field=lethargy]")
    danger_hints = page.locator("[data-field=danger_signs] [data-hint-when]")
    expect(cd4).to_be_hidden()
    expect(lethargy).to_be_hidden()
    expect(page.locator("#test_urine_lam")).to_be_hidden()
    expect(danger_hints.first).to_be_visible()

    expect(page.locator("[data-field=pregnant]")).to_be_visible()
    page.fill("[name=age]", "4")
    expect(page.locator("[data-field=pregnant]")).to_be_hidden()
    expect(lethargy).to_be_visible()
    expect(danger_hints.first).to_be_hidden()
    expect(danger_hints.last).to_be_visible()
    choose_answer(page, "hiv", "yes")
    expect(page.locator("#test_urine_lam")).to_be_visible()
    page.fill("[name=cd4]", "150")
    choose_answer(page, "hiv", "no")
    expect(page.locator("#test_urine_lam")).to_be_hidden()
    expect(cd4).to_be_visible()

    page = open_page(doctor, java_script_enabled=False)
    page.goto("/assess/tb")
    expect(page.locator("[data-field=cd4]")).to_be_visible()


def test_add_test_result_from_result_page_appends_path_entry(open_page, doctor):
    answers = BASELINE_ANSWERS["tb"] | {"age": 35, "weight_loss": True}
    first = create_assessment(
        user=doctor, disease=get_disease("tb"), assessment_input=AssessmentInput(answers, "A1")
    )
    [xray] = [test for test in first["next_tests"] if test["test"] == "xray"]
    page = open_page(doctor)
    page.goto(f"/assessments/{first['id']}")
    page.get_by_role("link", name="Add the result: Chest X-ray").click()
    expect(page.locator("[name=xray_abnormal]:checked")).to_be_focused()
    assert_accessible(page)
    page.keyboard.type("y\n")

    expected = [format_probability(p) for p in (first["probability"], xray["if_positive"])]
    expect(page.locator("#path td.number")).to_have_text(expected)
    assert Assessment.objects.values("visit").distinct().count() == 1
    assert_accessible(page)
