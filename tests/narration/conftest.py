import numpy as np
import pytest

import voicekiln
from tests.narration.making import BOOK
from tests.scoring.humming import HummingVoice
from tests.scoring.making import humming, speaker  # noqa: F401
from tests.serving.running import export_humming
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError, Stopped
from voicekiln.jobs.queue import add_job
from voicekiln.jobs.worker import run_job


@pytest.fixture
def book(project, tmp_path):
    export_humming(project)
    (path := tmp_path / "tree.md").write_text(BOOK)
    return path


@pytest.fixture
def said(monkeypatch):
    """Does jobs in this process, and lists what the voice is given. Some first words make it misbehave."""
    said, speak = [], HummingVoice.speak

    def submit(project, kind, **arguments):
        run_job(project, job_id := add_job(project, kind, arguments)[0])
        return job_id

    def recorded(self, text, synthesis):
        said.append(text)
        if text.startswith("Unsayable"):
            raise InputError("It is in another script.")
        if text.startswith("Stop") and said.count(text) == 1:
            raise Stopped
        samples, rate = speak(self, text, synthesis)
        return Audio(np.pad(samples / 20, rate) if text.startswith("Quiet") else samples, rate)

    monkeypatch.setattr("voicekiln.narration.requests.submit", submit)
    monkeypatch.setattr("voicekiln.narration.job.release_memory", lambda: None)
    monkeypatch.setattr("voicekiln.jobs.worker.JobProgress.stop_on_signals", lambda self: None)
    monkeypatch.setattr(HummingVoice, "speak", recorded)
    return said


@pytest.fixture
def narrate(book, library):
    def narrate(out="tree.wav", **options):
        return voicekiln.narrate(book, "ada", f"{book.parent}/{out}", projects=library.folder, **options)

    return narrate
