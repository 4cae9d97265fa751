"""Clinic workflows that need JavaScript or print layout, in Chromium."""

import re

from playwright.sync_api import expect

from assessments.models import Assessment
from patients.services.patients import add_patient
from tests.support.browser import assert_accessible, count_printed_pages

NAME = "Zoë <b>O'Neill</b>"


def test_returning_patient_workflow_from_search_to_print_succeeds(
    open_page, doctor, make_assessment
):
    add_patient(user=doctor, record_number="12", name=NAME)
    make_assessment("12", symptom_days={"value": 3, "unit": "weeks"})
    page = open_page(doctor, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/")
    page.keyboard.type("/zoe 1")  # the 1 is a shortcut too, but not while typing
    expect(page.locator("#search-results")).to_contain_text(NAME)
    assert page.url.endswith("/")
    page.get_by_role("searchbox").blur()
    page.keyboard.press("1")

    page.get_by_label("Record number").fill("21")
    expect(page.locator("#patient-match")).to_contain_text("New patient")
    page.get_by_label("Record number").fill("12")
    expect(page.locator("#patient-match")).to_contain_text(NAME)
    assert_accessible(page)
    for name in ("age", "sex", "cough", "fever", "weight_loss", "night_sweats", "symptom_days"):
        page.locator(f"#earlier_{name}").get_by_role("button", name="Use").click()
    page.get_by_role("button", name="Get the result").click()
    page.get_by_role("button", name="Copy the note").click()
    page.get_by_role("button", name="Copied").wait_for()
    first, second = (
        assessment.revision.answers for assessment in Assessment.objects.order_by("id")
    )
    assert second == {name: answer for name, answer in first.items() if name != "hiv"}
    assert f"{NAME} (12).\nBand: high." in page.evaluate("navigator.clipboard.readText()")

    page.get_by_role("link", name="What if").click()
    page.get_by_role("radiogroup", name="HIV-positive").get_by_label("Yes").check()
    expect(page.locator("#what-if-preview")).to_contain_text("HIV-positive: Unknown to Yes")
    assert Assessment.objects.count() == 2
    page.context.set_offline(True)
    page.get_by_role("radiogroup", name="HIV-positive").get_by_label("No", exact=True).check()
    expect(page.locator("#what-if-preview")).to_contain_text("The server did not answer")
    expect(page.locator("#what-if-preview")).not_to_contain_text("%")
    page.context.set_offline(False)

    page.get_by_role("link", name="Back to the stored result").click()
    page.wait_for_url(re.compile(r"/assessments/[^/]+$"))
    assert count_printed_pages(page, "A4") == 1
    page.get_by_role("link", name="Print for the patient").click()
    page.wait_for_url("**/handout")
    assert count_printed_pages(page, "A4") == count_printed_pages(page, "Letter") == 1
