"""The header, the tabs' states, the title and notification, This computer, a second launch and Quit."""

import os
import subprocess
import sys

from playwright.sync_api import expect

from tests.browser.contrast import faint_text
from tests.browser.driving import APP, PATIENCE_S, Server, drawn, menu, press, shown
from tests.support.jobs import at_work
from tests.support.training import new_run
from voicekiln.jobs.queue import get_job

AWAY = """
window.notified = [];
window.Notification = class {
  static permission = "default";
  static requestPermission = async () => (Notification.permission = "granted");
  constructor(title, { body }) { notified.push([title, body]); }
};
document.hasFocus = () => false;
"""


def test_work_is_followed_from_any_voice_and_announced_to_a_hidden_page(
    page, server, library, stocked_project, tiny_settings
):
    run = new_run(stocked_project, "enhancer", tiny_settings("enhancer"))
    library.create("bo")
    page.add_init_script(AWAY)
    with at_work(stocked_project, "train") as job:
        run.attach(job)
        run.update(steps=10, fraction=0.5, seconds_left=240)
        server.visit(page, "bo")
        press(page, "ada: Training, 4 min left")
        drawn(page, "train")
        expect(page).to_have_title("Training, 4 min left · ada · Voicekiln")
        expect(page.get_by_role("tab", name="Train 4 min")).to_be_visible()
        press(page, "Notify me")
        expect(page.get_by_role("button", name="Notify me")).to_be_hidden()
        menu(page, "Quit")
        shown(page, "This goes on after you quit")
        assert faint_text(page) == []
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Menu")).to_be_focused()
        page.evaluate("Object.defineProperty(document, 'hidden', {value: true}) && 0")
    expect(page).to_have_title("Training has finished · ada · Voicekiln")
    assert page.evaluate("notified") == [["Training has finished", "ada"]]


def test_this_computer_a_second_launch_and_quit(page, library, project, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    with Server(library, tmp_path / "server.log", environment=offline) as server:
        server.visit(page, "ada")
        menu(page, "This computer")
        expect(page.get_by_role("dialog").get_by_role("heading", name="No", exact=True)).to_be_visible()
        shown(page, "Connect to huggingface.co")
        press(page, "Close")

        browser = tmp_path / "chromium"
        browser.write_text(f'#!/bin/sh\necho "$@" > "{tmp_path}/opened"\n')
        browser.chmod(0o755)
        desktop = os.environ | {"PATH": str(tmp_path), "DISPLAY": "none"}
        second = [sys.executable, APP, "--projects", library.folder]
        subprocess.run(second, env=desktop, check=True, timeout=PATIENCE_S)
        assert f"--app={server.url} " in (tmp_path / "opened").read_text()

        for button, farewell in [("Quit", "Its work goes on"), ("Stop and quit", "saved and stopped")]:
            with at_work(project, "train") as job:
                server.visit(page, "ada")
                menu(page, "Quit")
                page.get_by_role("dialog").get_by_role("button", name=button, exact=True).click()
                shown(page, farewell)
                assert server.process.wait(PATIENCE_S) == 0
                assert get_job(project, job).stop_requested == (button != "Quit")
            if button == "Quit":
                server.start()
