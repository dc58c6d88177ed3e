import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from voicekiln.errors import Stopped
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import list_checkpoints, weights_of
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import get_run
from voicekiln.training.loop import Loop
from voicekiln.workflows.train import train_run

APP = [sys.executable, str(Path(__file__).parents[2] / "app.py")]


class NoteCollector(Progress):
    """Keeps the notes, and asks to stop once `stop_when()` is true."""

    def __init__(self, stop_when=lambda: False):
        self.notes = []
        self.stop_requested = stop_when

    def note(self, text, *, warning=False):
        self.notes.append(text)

    def heard(self, words):
        return any(words in note for note in self.notes)


def new_run(project, recipe, settings):
    return plan_run(project, Request(recipe, {"score": False} | settings)).record()


def go_on(run, progress=None):
    train_run(run.project, progress or NoteCollector(), run.id)
    return get_run(run.project, run.id)


def train_here(project, recipe, settings, progress=None):
    """A whole run in this process, unscored unless the settings ask."""
    return go_on(new_run(project, recipe, settings), progress)


def last_weights(run):
    return {f"{stage}/{n}": t for stage, path in weights_of(run, "last").items() for n, t in load_file(path).items()}


def assert_same_weights(one, other, tolerance=0):
    assert last_weights(one)
    torch.testing.assert_close(last_weights(one), last_weights(other), rtol=0, atol=tolerance)


def write_spec(folder, settings, **keys):
    spec = {"name": "ada", "data": ["recordings"], "settings": {"score": False} | settings} | keys
    (folder / "project.json").write_text(json.dumps(spec))
    return folder / "project.json"


def start_app(folder, *arguments, command=APP, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments), "--json"], cwd=folder, **pipes, **options)


def outcome_of(process):
    """The exit status, the JSON object and the messages."""
    output, messages = process.communicate()
    assert output, messages
    return process.returncode, json.loads(output), messages


def run_app(folder, *arguments, **options):
    return outcome_of(start_app(folder, *arguments, **options))


def eventually(condition, limit_s=300):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def stop_after(run, updates, monkeypatch):
    """Train until this many more updates have been made, then press Stop. Returns the stopped run."""
    made, update = [], Loop._update
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Loop, "_update", lambda self: made.append(update(self)))
        go_on(run, NoteCollector(stop_when=lambda: len(made) >= updates))
    return get_run(run.project, run.id)


def saved_steps(run, stage=None):
    return [checkpoint.step for checkpoint in list_checkpoints(run, stage)]
