import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from diagnosis_site.accounts.services.first_admin import get_first_admin_path
from diagnosis_site.accounts.services.tokens import issue_token
from diagnosis_site.audit.services import record_audit_entry
from tests.support.browser import assert_accessible
from tests.support.login import add_totp_device
from tests.support.users import PASSWORD, create_user


def submit_form(page, **field_values):
    for name, text in field_values.items():
        page.fill(f"main [name={name}]", text)
    with page.expect_navigation():
        page.press(f"main [name={name}]", "Enter")


def test_first_admin_flow_creates_doctor_and_token(open_page, starter_models):
    page = open_page()
    page.goto(get_first_admin_path())
    assert_accessible(page)
    submit_form(page, username="Ada", password1=PASSWORD, password2=PASSWORD)
    page.goto("/users")
    assert_accessible(page)
    submit_form(page, username="dev")
    assert "/set-password/" in page.inner_text("#secret")
    page.goto("/tokens")
    submit_form(page, name="Records system")
    secret = page.inner_text("#secret")
    assert secret.startswith("pretest_")
    page.reload()
    assert page.inner_text("#secret") == secret
    assert_accessible(page)
    for path in ("/account", "/account/second-factor", "/audit"):
        page.goto(path)
        assert_accessible(page)
    assert "Token issued" in page.inner_text("table")


def test_recovery_with_totp_without_javascript_restores_answers(open_page, doctor):
    page = open_page(doctor, java_script_enabled=False)
    get_totp_code = add_totp_device(doctor)
    page.goto("/assess/tb")
    page.check("[name=sex][value=female]")
    page.fill("[name=age]", "47")
    read_answers_script = (
        "form => [...new FormData(form)].filter(([name]) => !/token|nonce/.test(name))"
    )
    page.fill("[name=patient]", 'Zoë "7" <b>')
    expected_answers = page.eval_on_selector("main form", read_answers_script)
    Session.objects.all().delete()
    submit_form(page, age="47")
    submit_form(page, username="doctor", password=PASSWORD)
    submit_form(page, code=get_totp_code())
    assert page.eval_on_selector("main form", read_answers_script) == expected_answers
    assert page.url.endswith("/assess/tb")
    with page.expect_response(lambda response: response.request.method == "POST") as response_info:
        submit_form(page, age="47")
    assert response_info.value.status != 403


@pytest.mark.browser
def test_admin_tables_on_phone_need_no_horizontal_scroll(open_page, admin):
    create_user("a.very.long.username.of.a.doctor@hospital.example.org", "doctor")
    issue_token(user=admin, name="Regional laboratory information system", role="integration")
    record_audit_entry(admin, "second_factor.made_optional", patient=admin.id, subject=admin.id)
    page = open_page(admin, viewport={"width": 360, "height": 740})
    for path in ("/users", "/tokens", "/audit"):
        page.goto(path)
        assert page.eval_on_selector(".scroll", "box => box.scrollWidth <= box.clientWidth"), path
        assert_accessible(page)
    page.get_by_role("link", name="API reference").click()
    assert page.url.endswith("/api/docs")


def test_admin_menu_on_phone_is_collapsed_only_with_scripts(open_page, admin):
    for has_scripts in (False, True):
        page = open_page(
            admin, viewport={"width": 360, "height": 740}, java_script_enabled=has_scripts
        )
        page.goto("/account")
        link = page.get_by_role("link", name="Audit trail")
        toggle = page.get_by_role("button", name="Administration")
        assert (link.is_visible(), toggle.is_visible()) == (not has_scripts, has_scripts)
    toggle.press("Enter")
    expect(link).to_be_visible()
    toggle.press("Enter")
    expect(link).to_be_hidden()
