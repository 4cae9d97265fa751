"""Chromium fixtures for a live server on the test database, and accessibility checks."""

import os
import re
import shutil

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import sync_playwright

from tests.support.users import create_logged_in_client

# The headless shell starts and opens a page with a third of the full browser's CPU time.
EXECUTABLE_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Returns only the violations: serializing the whole axe report is slower than computing it.
AXE_VIOLATIONS_SCRIPT = """async () => {
    const report = await axe.run({resultTypes: ["violations"], selectors: false});
    return report.violations.map((v) => [v.impact, v.id, v.nodes.map((node) => node.html)]);
}"""


@pytest.fixture(scope="module")
def chromium():
    names = [os.environ.get("PRETEST_CHROMIUM", ""), *EXECUTABLE_NAMES]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        # Playwright runs an event loop on this thread, which trips Django's async safety check.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium, live_server, transactional_db, settings):
    """Return a function that opens a page logged in as `user`.

    A JavaScript or Content Security Policy error fails the test.
    """
    settings.ALLOWED_HOSTS = ["localhost", "127.0.0.1", "testserver"]
    contexts, errors = [], []

    def create_page(user=None, **options):
        options.setdefault("viewport", {"width": 1280, "height": 900})
        context = chromium.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        if user:
            name = settings.SESSION_COOKIE_NAME
            session = create_logged_in_client(user).cookies[name].value
            context.add_cookies([{"name": name, "value": session, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on(
            "console",
            lambda message: "Content Security" in message.text and errors.append(message.text),
        )
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert not errors


def assert_accessible(page, allowed_impacts=("minor", "moderate")):
    """Assert no axe violation outside `allowed_impacts`, and no horizontal overflow at 360 px."""
    page.evaluate(AXE_SCRIPT)
    assert not [
        violation
        for violation in page.evaluate(AXE_VIOLATIONS_SCRIPT)
        if violation[0] not in allowed_impacts
    ]
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size(size)


def count_printed_pages(page, paper_format):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper_format)))
