import os
import shutil

import pytest

from voicekiln.errors import InputError
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import add_job, lock_name
from voicekiln.project.project import DATABASE
from voicekiln.workflows.deletion import delete_project
from voicekiln_ui import server
from voicekiln_ui.access import offer


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_nothing_of_the_voice_stays_in_the_cache_of_the_page(library, project, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    cache, other = server._prepare_environment(library, "127.0.0.1"), library.create("bob")
    offer(project, written(project.path("exports/run-001.zip"), b"ada's voice"))
    offer(project, written(project.path("exports/run-001.zip.old"), b"ada's sample"))
    shutil.copy(project.path("exports/run-001.zip"), written(cache / "copied" / "ada.zip", b""))
    written(cache / "upload-1" / "take.wav", b"ada's recording")
    offer(other, written(other.path("clips/one.wav"), b"bob's clip"))
    importing = written(cache / "upload-2" / "tâke.wav", b"bob's recording")
    job_id, _ = add_job(other, "import", {"uploads": [str(importing)]})

    with named_lock(*lock_name(other, job_id)):
        with pytest.raises(InputError, match="still at work"):
            delete_project(library, "bob")
        assert delete_project(library, "ada")["project"] == "ada"
    assert {file.read_bytes() for file in cache.rglob("*") if file.is_file()} == {b"bob's clip", b"bob's recording"}
    assert [path.name for path in library.folder.iterdir()] == ["bob"]


def test_a_project_that_cannot_be_opened_can_be_deleted(library, project):
    project.path(DATABASE).write_bytes(b"not a database" * 99)
    delete_project(library, "ada")
    assert not project.folder.exists()
    with pytest.raises(InputError, match="no project"):
        delete_project(library, "ada")
