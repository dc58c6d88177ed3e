"""The header: the voices, the version in use, the work that is going on, and the menu. frame.js updates it."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SPEAKS
from voicekiln.errors import InputError
from voicekiln.jobs.queue import get_job, lane_of
from voicekiln.library.projects import Library, open_for_poll
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use, versions_in_use
from voicekiln.speaking.voices import label_of
from voicekiln.workflows.status import activities, ending_of
from voicekiln_ui import STATIC
from voicekiln_ui.context import PageContext
from voicekiln_ui.poll import Question

TAB_OF_LANE = {
    "dataset": "dataset",
    "tokens": "tokenize",
    "training": "train",
    "listening": "listen",
    "narration": "use",
}
HEADER = """
<header>
  <h1>{icon}<span>Voicekiln</span></h1>
  <select id="vk-voices" aria-label="Your voices" hidden></select>
  <button id="vk-new" class="vk-of-project">+ New voice</button>
  <div id="vk-status">
    <button id="vk-in-use" hidden></button>
    <button id="vk-work" hidden></button>
    <button id="vk-notify" hidden>Notify me</button>
  </div>
  <button id="vk-menu-button" popovertarget="vk-menu" aria-label="Menu">•••</button>
  <div id="vk-menu" popover>
    <button data-dialog="rename" class="vk-of-project">Rename…</button>
    <button data-dialog="pack" class="vk-of-project">Save as a zip…</button>
    <button data-dialog="delete" class="vk-of-project">Delete…</button>
    <hr class="vk-of-project">
    <button data-dialog="unpack">Open a zip…</button>
    <button data-dialog="computer">This computer</button>
    {local}
  </div>
</header>
"""
LOCAL_ITEMS = '<button data-dialog="shortcut">Add a shortcut…</button><hr><button data-dialog="quit">Quit</button>'

TabStates = Mapping[str, Callable[[Project], str]]

log = logging.getLogger("voicekiln")


def build(app: PageContext, tab_states: TabStates) -> None:
    icon = (STATIC / "icon.svg").read_text(encoding="utf-8")
    html = HEADER.format(icon=icon, local="" if app.access.exposed else LOCAL_ITEMS)
    gr.HTML(html, elem_id="vk-header", apply_default_css=False)
    app.poller.frame = Frame(app.library, tab_states).state


@dataclass(frozen=True)
class Frame:
    library: Library
    tab_states: TabStates

    def state(self, question: Question) -> dict[str, Any]:
        work = sorted(activities(self.library), key=lambda each: each.project.name != question.project)
        at_work = [(each.project.name, each.job.id) for each in work]
        return {
            "voices": sorted(self.library.names(), key=str.casefold),
            "tabs": self._tabs(question.project),
            "in_use": self._in_use(question.project),
            "work": [
                {"job": job, "text": each.describe(), "tab": TAB_OF_LANE.get(lane_of(each.job.kind) or "")}
                for job, each in zip(at_work, work, strict=True)
            ],
            "ended": self._endings([job for job in question.jobs if job not in at_work]),
        }

    def _tabs(self, name: str) -> dict[str, str]:
        states: dict[str, str] = {}
        with suppress(InputError):
            project = open_for_poll(self.library, name)
            for tab, state in self.tab_states.items():
                try:
                    states[tab] = state(project)
                except Exception:  # the tab's own content reports it, once; the header must go on
                    log.debug("The state of %s is unknown", tab, exc_info=True)
        return states

    def _in_use(self, name: str) -> str:
        try:
            project = open_for_poll(self.library, name)
            version, speed = versions_in_use(project).get(SPEAKS), speed_in_use(project)
        except InputError:
            return ""
        return f"In use: {label_of(version)}" + f" · speed {speed:g}" * (speed != 1) if version else ""

    def _endings(self, jobs: list[tuple[str, int]]) -> list[dict[str, str]]:
        endings = []
        for name, job_id in jobs:
            with suppress(InputError):
                job = get_job(open_for_poll(self.library, name), job_id)
                if not job.active and job.status != "stopped":  # whoever stopped it knows
                    endings.append({"project": name, "text": ending_of(job)})
        return endings
