"""Import, train, activate, assess and roll back in a browser, on a real site with a worker."""

import re

from playwright.sync_api import expect

from diagnosis_site.spreadsheet import iter_csv_chunks
from diseases import get_disease
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.parsing.normalized import format_answer_columns
from tests.support.users import PASSWORD

TIMEOUT_MS = 120_000  # long enough for background jobs


def test_site_from_upload_to_rollback_serves_the_active_version(site, chromium, tmp_path):
    site.start()
    with chromium.new_context(base_url=site.url) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        create_first_admin(page, site)

        import_file(page, write_register(tmp_path, patient_count=300))
        train_model(page, expected_text="300 hospital records")
        activate_version(page, version=2)

        assess_patient(page, "NEW-1", expected_text="version 2")
        confirm_outcome(page, "NEW-1")
        click_navigation_link(page, "Monitoring")
        page.get_by_role("button", name="Refresh").click()
        page.get_by_text("1 positive and 0 negative are confirmed").wait_for()
        expect(page.get_by_role("heading", name="Version 2")).to_contain_text("Live")

        train_model(page, expected_text="301 hospital records")
        activate_version(page, version=3)
        assess_patient(page, "NEW-2", expected_text="version 3")
        version_3_result_url = page.url

        click_navigation_link(page, "Models")
        page.get_by_role("button", name="Roll back to version 2").click()
        assess_patient(page, "NEW-3", expected_text="version 2")
        page.goto(version_3_result_url)
        page.get_by_role("link", name="Replay").click()
        expect(page.get_by_role("main")).to_contain_text(re.compile(r"Same\..*Version 3", re.S))


def write_register(directory, patient_count):
    cohort, path = (
        generate_synthetic_cohort(get_disease("tb"), patient_count, seed=3),
        directory / "register.csv",
    )
    numbers = [f"R{n:04}" for n in range(patient_count)]
    outcomes = ["yes" if is_positive else "no" for is_positive in cohort.outcome]
    rows = zip(numbers, *format_answer_columns(cohort.answers), outcomes, strict=True)
    path.write_text(
        "".join(iter_csv_chunks(["patient", *cohort.disease.fields.names, "outcome"], rows))
    )
    return path


def click_navigation_link(page, name):
    page.get_by_role("banner").get_by_role("link", name=name, exact=True).click()


def create_first_admin(page, site):
    page.goto(re.findall(r"http\S+/first-admin/\S+", site.log_path.read_text())[-1])
    for name, text in {"username": "first", "password1": PASSWORD, "password2": PASSWORD}.items():
        page.locator(f"[name={name}]").fill(text)
    page.keyboard.press("Enter")


def import_file(page, path):
    click_navigation_link(page, "Imports")
    page.get_by_role("radio", name="Tuberculosis").check()
    page.locator("[type=file]").set_input_files(path)
    page.get_by_role("button", name="Check the file").click()
    page.get_by_role("button", name="Commit").click()
    page.get_by_text("300 new records stored").wait_for()


def train_model(page, expected_text):
    click_navigation_link(page, "Training")
    page.get_by_role("link", name="Start a run").first.click()
    page.get_by_role("radio", name="Tuberculosis").check()
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("link", name="Read its report").wait_for()
    expect(page.get_by_role("main")).to_contain_text(expected_text)


def activate_version(page, version):
    page.get_by_role("link", name="Read its report").click()
    page.get_by_label("Reason").fill("Trained on our own patients")
    page.get_by_label("Go ahead despite the failed checks").check()  # 300 patients are too few
    page.get_by_role("button", name=f"Make version {version} live").click()


def assess_patient(page, number, expected_text):
    click_navigation_link(page, "Assess")
    page.get_by_role("link", name="Tuberculosis The probability").click()
    page.get_by_label("Record number").fill(number)
    page.get_by_label("Age", exact=True).fill("41")
    page.get_by_role("radio", name="Female").check()
    for symptom in ("Cough", "Fever", "Weight loss", "Night sweats", "HIV-positive"):
        page.get_by_role("radiogroup", name=symptom, exact=True).get_by_label("Yes").check()
    page.get_by_role("button", name="Get the result").click()
    page.get_by_role("link", name=f"Tuberculosis model, {expected_text}").wait_for()


def confirm_outcome(page, number):
    click_navigation_link(page, "Recall list")
    page.get_by_role("row", name=number).get_by_role("link", name="Record the outcome").click()
    page.get_by_role("radio", name="Positive").check()
    page.get_by_label("Test", exact=True).fill("Culture")
    page.get_by_role("button", name="Save the outcome").click()
    page.get_by_text("Nobody is waiting").wait_for()
