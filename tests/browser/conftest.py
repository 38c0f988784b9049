import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# Playwright's blocking API keeps an event loop in this thread, which Django would take for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
NAMES = ["chromium", "chromium-browser", "google-chrome", "chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="package")
def chromium():
    program = os.environ.get("SETPOINT_TEST_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No Chromium on PATH or in SETPOINT_TEST_CHROMIUM")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(chromium):
    """Fails the test on any script error or policy violation."""
    context = chromium.new_context(viewport={"width": 1360, "height": 900})
    page = context.new_page()
    page.set_default_timeout(20_000)
    page.problems = []
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    page.on(
        "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else page.problems.append(dialog.message)
    )
    yield page
    problems = list(page.problems)
    context.close()
    assert problems == []


@pytest.fixture
def visit(api, page):
    page.goto(api.url + api.login_url)
    return lambda path: page.goto(api.url + (path if path.startswith("/w/") else api.pages + path))
