"""A real server and a real Chromium. Every test in this folder is marked slow."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import PATIENCE_S, Server

expect.set_options(timeout=PATIENCE_S * 1000)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        pytest.fail("The browser tests need chromium on PATH, or its path in CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(chromium, tmp_path):
    context = chromium.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE_S * 1000)
    yield (page := context.new_page())
    page.screenshot(path=tmp_path / "page.png", full_page=True)  # to see how a failed test left it
    context.close()


@pytest.fixture
def server(library, tmp_path):
    """Serves the `library` fixture. `server.visit(page, project, tab)` opens the page."""
    with Server(library, tmp_path / "server.log") as running:
        yield running
