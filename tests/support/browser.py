"""Real Chromium, driven by Playwright. A test module imports both fixtures and asks for `page`."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import missing


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        missing("needs Chromium on PATH, such as Debian's chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test if the page reports an error or opens a dialog."""
    page = browser.new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert trouble == []
