import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from running import served

expect.set_options(timeout=30_000)


# By module, as Playwright keeps an event loop running in this thread until it is stopped.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="module")
def sample_server(sample_settings):
    with served(sample_settings) as server:
        yield server


@pytest.fixture
def visit(browser):
    """A page on a server. It must log no error but the expected statuses, and stay on the site."""

    @contextmanager
    def visit(server, path="/", expected=(), **device):
        origin, faults = str(server.client.base_url).rstrip("/"), []

        def guard(route):
            if route.request.url.startswith(f"{origin}/"):
                return route.continue_()
            faults.append(route.request.url)
            return route.abort()

        def note(message):
            if message.type == "error" and not any(str(s) in message.text for s in expected):
                faults.append(message.text)

        with browser.new_context(base_url=origin, **device) as context:
            context.route("**/*", guard)
            page = context.new_page()
            page.on("console", note)
            page.on("pageerror", faults.append)
            page.goto(path)
            yield page
        assert not faults

    return visit
