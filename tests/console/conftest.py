import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from running import served

expect.set_options(timeout=30_000)


# Module-scoped, as Playwright keeps an event loop running in this thread until it is stopped.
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
    """Open a page. Fail on an external request, or on a console error not listed in `expected`."""

    @contextmanager
    def visit(server, path="/", expected=(), **context_options):
        origin, errors = str(server.client.base_url).rstrip("/"), []

        def block_external(route):
            if route.request.url.startswith(f"{origin}/"):
                return route.continue_()
            errors.append(route.request.url)
            return route.abort()

        def record_error(message):
            if message.type == "error" and not any(str(s) in message.text for s in expected):
                errors.append(message.text)

        with browser.new_context(base_url=origin, **context_options) as context:
            context.route("**/*", block_external)
            page = context.new_page()
            page.on("console", record_error)
            page.on("pageerror", errors.append)
            page.goto(path)
            yield page
        assert not errors

    return visit
