"""A real server and a real Chromium. Every test in this folder is marked slow."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import PATIENCE_S, Server, start_chromium

expect.set_options(timeout=PATIENCE_S * 1000)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: Playwright keeps an event loop running, in which other tests could not use asyncio."""
    with sync_playwright() as playwright:
        yield start_chromium(playwright)


@pytest.fixture
def page(chromium, tmp_path):
    context = chromium.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE_S * 1000)
    yield (page := context.new_page())
    page.screenshot(path=tmp_path / "page.png", full_page=True)  # to see how a failed test left it
    context.close()


@pytest.fixture
def server(library, tmp_path):
    """Serves the `library` fixture. `server.visit(page, project, tab)` opens the page."""
    with Server(library, tmp_path / "server.log") as running:
        yield running
