import pytest
from playwright.sync_api import expect

from assessments.models import Assessment
from tests.support.browser import assert_accessible


@pytest.mark.parametrize(("name", "language"), [("Français", "fr"), ("हिन्दी", "hi")])
def test_translated_form_takes_decimal_comma_and_result_fits_phone(
    open_page, doctor, name, language
):
    page = open_page(doctor)
    page.goto("/assess/diabetes")
    page.get_by_role("button", name=name).click()
    expect(page.locator("html")).to_have_attribute("lang", language)
    page.locator("#id_age").press_sequentially("५२")
    page.locator("#id_bmi").press_sequentially("31,5")
    page.locator("[name=sex][value=female]").check()

    page.locator("#id_age").press("Enter")
    page.wait_for_url("**/assessments/*")
    answers = Assessment.objects.get().revision.answers
    assert (answers["age"], answers["bmi"]) == (52, 31.5)
    assert_accessible(page)
