"""Forms in Chromium while the network fails. Requests pass through a TCP proxy on loopback."""

import re
import socket
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from assessments.models import Assessment
from patients.models import Outcome, Revision, Visit
from tests.support.browser import assert_accessible
from tests.support.users import PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.slow]
RESULT_URL = re.compile("/assessments/")


class ProxyHandler(StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n") + b"\r\n", b"\r\n"))
        if not head:
            return
        length = re.search(rb"(?i)content-length: (\d+)", head)
        request = head + b"\r\n" + self.rfile.read(int(length[1]) if length else 0)
        fault = self.server.fault if b"form-command" in head.lower() else None
        if fault is None:
            self.wfile.write(self.server.forward(request))
            return
        if fault == "lose_response":
            self.server.forward(request)
        elif isinstance(fault, int):
            self.wfile.write(b"HTTP/1.1 %d Proxy\r\nConnection: close\r\n\r\n" % fault)
        self.server.failed_requests.append(request)
        self.server.has_failed.set()
        if fault == "hang":
            self.rfile.read()


class FaultyProxy(ThreadingTCPServer):
    """Forwards one request per connection, and applies `fault` to form submissions."""

    daemon_threads = True

    def __init__(self, upstream_url):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream_port = urlsplit(upstream_url).port
        self.url = f"http://localhost:{self.server_address[1]}"
        self.fault, self.failed_requests, self.has_failed = None, [], threading.Event()

    def forward(self, request):
        with socket.create_connection(("localhost", self.upstream_port)) as upstream:
            upstream.sendall(request)
            upstream.shutdown(socket.SHUT_WR)
            response = upstream.makefile("rb").read()
        return response.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)


@pytest.fixture
def proxy(live_server):
    with FaultyProxy(live_server.url) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def page(open_page, doctor, proxy):
    """Return a filled TB form at phone width, whose timers `restore_network` can advance."""
    page = open_page(doctor, viewport={"width": 360, "height": 740})
    page.clock.install()
    page.goto(f"{proxy.url}/assess/tb")
    page.fill("[name=patient]", "A1")
    page.fill("[name=age]", "40")
    page.check("[name=cough][value=yes]")
    expect(page.locator("#preview [data-announce]")).to_be_visible()
    return page


def submit_form(page):
    page.locator("main form .actions > button, main form > button:visible").click()


def expect_state(page, state):
    expect(page.locator("[data-submission-status]")).to_have_attribute("data-state", state)


def restore_network(page, proxy):
    proxy.fault = None
    page.context.set_offline(False)
    page.clock.fast_forward(6000)


def list_stored_ages():
    return [revision.answers["age"] for revision in Revision.objects.order_by("id")]


def test_form_offline_shows_red_flag_and_is_sent_once_as_edited(page, proxy):
    page.context.set_offline(True)
    page.check("[name=danger_signs][value=yes]")
    expect(page.locator("#preview .red-flag")).to_be_in_viewport()
    submit_form(page)
    expect_state(page, "waiting")
    page.fill("[name=age]", "41")
    expect(page.locator("#preview")).to_contain_class("failed")
    expect(page.locator("#preview .red-flag")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("[data-submission-status]")).to_be_in_viewport(ratio=0.99)
    assert_accessible(page)
    assert page.evaluate("Object.values({...localStorage, ...sessionStorage})") == ["/assess/tb"]
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as dialog:
        page.evaluate("setTimeout(() => location.assign('/'))")
    assert dialog.value.type == "beforeunload"

    restore_network(page, proxy)
    page.wait_for_url(RESULT_URL)
    assert list_stored_ages() == [41]


def test_form_after_each_transient_fault_is_stored_once(page, proxy):
    for fault in (502, 503, 504, 200, "hang", "lose_response"):
        proxy.fault = fault
        proxy.has_failed.clear()
        submit_form(page)
        assert proxy.has_failed.wait(10)
        if fault == "hang":
            page.clock.fast_forward(16_000)
        expect_state(page, "waiting")
    assert list_stored_ages() == [40]
    restore_network(page, proxy)
    page.evaluate("dispatchEvent(new Event('online'))")
    page.wait_for_url(RESULT_URL)
    assert list_stored_ages() == [40]


@pytest.mark.parametrize(("fault", "expected_ages"), [("lose_response", [40, 41]), (504, [41])])
def test_form_edited_after_unconfirmed_request_stores_one_visit(page, proxy, fault, expected_ages):
    proxy.fault = fault
    submit_form(page)
    expect_state(page, "waiting")
    page.fill("[name=age]", "41")
    restore_network(page, proxy)
    page.wait_for_url(RESULT_URL)
    proxy.forward(proxy.failed_requests[0])  # the first request arrives late
    assert (Visit.objects.count(), list_stored_ages()) == (1, expected_ages)
    assert Assessment.objects.get(id=page.url.split("/")[-1]).revision.answers["age"] == 41


def test_screening_edited_after_lost_response_stores_one_visit_per_disease(
    open_page, doctor, proxy
):
    page = open_page(doctor)
    page.clock.install()
    page.goto(f"{proxy.url}/screen")
    page.fill("[name=age]", "40")
    proxy.fault = "lose_response"
    submit_form(page)
    expect_state(page, "waiting")
    page.fill("[name=age]", "41")
    restore_network(page, proxy)
    page.wait_for_url(re.compile("/screenings/"))
    assert [revision.answers["age"] for revision in Revision.objects.current()] == [41] * 3


def test_form_whose_session_expired_offline_returns_after_login(page, proxy, doctor):
    page.context.set_offline(True)
    submit_form(page)
    expect_state(page, "waiting")
    Session.objects.all().delete()
    restore_network(page, proxy)
    page.fill("[name=username]", doctor.username)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("[name=age]")).to_have_value("40")
    submit_form(page)
    page.wait_for_url(RESULT_URL)
    assert list_stored_ages() == [40]


def test_outcome_form_with_error_then_lost_response_is_stored_once(page, proxy):
    submit_form(page)
    page.wait_for_url(RESULT_URL)
    page.goto(f"{proxy.url}/records/{Visit.objects.get().id}/outcome")
    submit_form(page)
    expect(page.locator(".error-summary")).to_be_visible()
    page.check("[name=outcome][value=yes]")
    proxy.fault = "lose_response"
    submit_form(page)
    expect_state(page, "waiting")
    restore_network(page, proxy)
    page.wait_for_url(re.compile("/patients/"))
    assert Outcome.objects.count() == 1


def test_blank_form_submitted_offline_is_not_retried(open_page, doctor):
    page = open_page(doctor)
    page.goto("/assess/tb")
    page.context.set_offline(True)
    page.keyboard.type("A1\n")
    expect_state(page, "stopped")
