"""A small copy: Piper taught by a Kokoro run."""

import pytest

from tests.support.training import NoteCollector, go_on, new_run, stop_after, train_here
from voicekiln.audio.room import Room
from voicekiln.errors import InputError
from voicekiln.runs import teacher as teaching
from voicekiln.runs.checkpoints import pick
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import get_export
from voicekiln.runs.storage import delete_run
from voicekiln.speaking.voices import small_copy, voice_in_use
from voicekiln.training.monitor import Monitor
from voicekiln.workflows.dataset_jobs import set_language

QUICK = {"steps": 2, "sample_every": 0}
TEXTS = ["Go on.", "It is so.", "We may see."]


@pytest.fixture
def teacher(stocked_project, tiny_settings, monkeypatch):
    monkeypatch.setattr(teaching, "own_prompts", lambda _: TEXTS)
    monkeypatch.setattr(teaching, "room_of_clips", lambda *_: Room(snr_db=60, echo_db=-40, bandwidth_hz=8000))
    return train_here(stocked_project, "kokoro", tiny_settings("kokoro") | QUICK | {"steps": 1})


def test_a_copy_learns_from_the_teacher_resumes_and_leaves_it_in_use(teacher, tiny_settings, monkeypatch):
    project = teacher.project
    stopped = stop_after(new_run(project, "piper", tiny_settings() | QUICK | {"teacher": teacher.id}), 1, monkeypatch)
    with pytest.raises(InputError, match="unfinished run"):
        delete_run(teacher)
    spoken = {path: path.stat().st_mtime_ns for path in (teacher.folder / "teaching").iterdir()}
    copy = go_on(stopped, notes := NoteCollector())
    assert len(spoken) == len(TEXTS) and all(path.stat().st_mtime_ns == made for path, made in spoken.items())
    assert copy.resumed_from == 1 and copy.clips == sum(map(len, copy.snapshot().values())) + len(TEXTS)
    assert voice_in_use(project).run.id == teacher.id and notes.heard("is a small copy")
    assert small_copy(voice_in_use(project)).run.id == copy.id
    card = project.path(f"exports/{copy.id}/README.md").read_text()
    assert f"synthetic speech by a larger voice of the same speaker, {teacher.id}" in card

    monkeypatch.setattr(teaching, "room_of_clips", lambda *_: Room(snr_db=15, echo_db=-10, bandwidth_hz=8000))
    clips = teaching.with_teachers_speech(context_of(copy), teacher.id, copy.snapshot())
    assert clips["validation"] and sorted(clip.text for clip in clips["train"] + clips["validation"]) == TEXTS

    with pytest.raises(InputError, match="cannot be a teacher"):
        new_run(project, "piper", tiny_settings() | {"teacher": copy.id})
    set_language(project, "es")
    with pytest.raises(InputError, match="cannot teach Spanish"):
        new_run(project, "piper", tiny_settings() | {"teacher": teacher.id})


def test_a_copy_ends_before_its_minutes_do_and_exports_its_last_step(teacher, tiny_settings, monkeypatch):
    monkeypatch.setattr(Monitor, "validate", lambda _, step_info, __: 1.0 + step_info.step)
    settings = tiny_settings() | {"minutes": 60, "sample_every": 0, "batch_size": 4, "steps_with_teacher": 3}
    copy = train_here(teacher.project, "piper", settings | {"teacher": teacher.id})
    assert pick(copy, "main", "lowest_loss").step == 1
    assert (copy.steps, get_export(copy).voice) == (3, f"{copy.id}/main/step-3")
