import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.servers import serving

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """The demo's server. Tests that change its library put it back."""
    data = tmp_path_factory.mktemp("demo")
    with serving("demo", "--serve", "--data", data) as server:
        server.data = data
        yield server


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    """A server with a token. Each test brings pictures of its own."""
    data = tmp_path_factory.mktemp("api")
    with serving("serve", "--data", data, "--token", TOKEN, "--allow-host", "127.0.0.1") as server:
        server.data, server.headers["authorization"] = data, f"Bearer {TOKEN}"
        yield server


@pytest.fixture(scope="module")  # it holds this thread's event loop, which other tests need
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, demo):
    """No script may fail, and nothing may be loaded from elsewhere."""
    with browser.new_context(base_url=demo.url) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        yield page
    assert faults == []
