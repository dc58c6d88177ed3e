"""Starting `python app.py` as a user does, and getting about in its page."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import expect

from voicekiln.errors import InputError
from voicekiln.jobs.queue import active_jobs

APP = Path(__file__).parents[2] / "app.py"
PATIENCE_S = int(os.environ.get("PATIENCE_S", 150))  # for anything to appear; lower it while mending a test


def start_chromium(playwright, *flags):
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "This needs chromium on PATH, or its path in CHROMIUM."
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic", *flags])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, library, log, *arguments, command=(sys.executable, str(APP)), environment=None, echo=True):
        self.library, self.log, self.port = library, log, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, "--projects", str(library.folder), "--port", str(self.port), "--no-browser"]
        self.command += arguments
        self.environment, self.echo = environment or {}, echo

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        for name in self.library.names():  # workers outlive the server on purpose
            with suppress(InputError):
                for job in active_jobs(self.library.open(name)):
                    with suppress(psutil.Error):
                        if job.pid:
                            psutil.Process(job.pid).kill()
        if self.echo:
            print(self.output())

    def start(self):
        with self.log.open("wb") as output:
            environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
            self.process = subprocess.Popen(
                self.command, stdout=output, stderr=output, env=environment, cwd=self.log.parent
            )
        self.wait_for(self.url)

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE_S
        while text not in self.output():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise AssertionError(f"The server never said {text!r}:\n{self.output()}")
            time.sleep(0.05)

    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def restart(self):
        self.stop()
        self.start()

    def visit(self, page, project=None, tab="dataset"):
        page.goto(f"{self.url}/?{urlencode({'project': project or '', 'tab': tab})}")
        drawn(page, tab)

    def visit_new(self, page):
        """As after "+ New voice"."""
        page.goto(f"{self.url}/?new=1")
        drawn(page, "dataset")


def drawn(page, tab):
    page.locator(f"body[data-drawn={tab}] #tab-{tab}").wait_for()


def open_tab(page, label):
    """One of the five, or a sub-tab. The five's names also hold a number and a state."""
    if (tab := str(label).lower()) in ("dataset", "tokenize", "train", "listen", "use"):
        page.locator(f"#tab-{tab}-button").click()
        drawn(page, tab)
    else:
        page.get_by_role("tab", name=label).click()


def menu(page, item):
    press(page, "Menu")
    page.locator("#vk-menu").get_by_role("button", name=item).click()


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def unfold(page, title):
    page.get_by_role("button", name=title).click()


def field(page, label):
    """The one in view: each recipe has its own form, and two tabs show some of the same fields."""
    return page.get_by_label(re.compile(rf"^\s*{re.escape(label)}")).filter(visible=True).first


def choose(page, label, option):
    page.get_by_label(label, exact=True).filter(visible=True).click()
    page.get_by_role("listbox").get_by_role("option", name=option).click()


def saved(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value


def shown(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
