"""From a drop to a project: its name, its language, and the reports of its jobs."""

import numpy as np
import pytest

from tests.dataset.making import GERMAN, Notes, rows, write
from voicekiln.dataset import history
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.uploads import gather, project_name
from voicekiln.dataset.languages import browser_language, other_language
from voicekiln.errors import InputError
from voicekiln.jobs.launch import wait
from voicekiln.jobs.queue import add_job, update_job
from voicekiln.progress import SILENT
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.dataset_jobs import add_recordings


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Ada_001.wav", "Ada_002.wav", "metadata.csv"], "Ada"),
        (["Grandma Jo/wavs/1.flac", "Grandma Jo/metadata.csv"], "Grandma Jo"),
        (["wavs/José 1.m4a", "wavs/José 2.m4a"], "José"),
        (["kathleen.zip"], "kathleen"),
        (["New Recording 3.m4a"], ""),
        (["monday.wav", "tuesday.wav"], ""),
        (["0001.wav"], ""),
        ([], ""),
    ],
)
def test_a_project_is_named_after_its_files(names, expected):
    assert project_name(names) == expected


def test_any_name_becomes_one_that_is_allowed_and_free(library):
    (library.folder / "My voice 2").mkdir(parents=True)
    names = [library.create_like(wanted).name for wanted in ["", "..", "a/b", "x" * 99, "x" * 99, "a/b"]]
    assert names == ["My voice", "My voice 3", "a b", "x" * 60, "x" * 55 + " 2", "a b 2"]


def test_a_dropped_folder_keeps_its_shape_and_stays_in_its_place(tmp_path):
    file = write(tmp_path, {"upload": "words"}) / "upload"
    folder = gather([file] * 4, tmp_path / "all", ["one/a.txt", "two/a.txt", "../../b.txt", "/c\\..\\d.txt"])
    found = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.txt"))
    assert found == ["b.txt", "c/d.txt", "one/a.txt", "two/a.txt"]


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("de-AT,de;q=0.9,en;q=0.8", "de_AT"),
        ("de-LI,de", "de"),
        ("es-419,es", "es_MX"),
        ("es-CO", "es_CO"),
        ("en-GB", "en_GB"),
        ("nb-NO", "no"),
        ("haw,fr;q=0.5", "fr"),
        ("", "en"),
    ],
)
def test_the_browsers_language_is_the_first_guess(header, code):
    assert browser_language(header) == code


def test_texts_overrule_a_guessed_language_and_contradict_a_chosen_one(tmp_path, library):
    data = str(write(tmp_path / "data", GERMAN))
    guessed, chosen = (dataset_jobs.project_for(library, None, [], "English", guessed) for guessed in (True, False))
    add_recordings(guessed, progress := Notes(), data)
    assert (guessed.language, other_language(guessed)) == ("de", None) and "in German" in progress.notes[-1]
    add_recordings(chosen, SILENT, data)
    assert (chosen.language, other_language(chosen)) == ("en", "de")
    history.undo(chosen)
    assert other_language(chosen) is None
    history.redo(chosen)
    dataset_jobs.set_language(chosen, "germ")
    assert (chosen.language, other_language(chosen)) == ("de", None)


def test_files_without_a_clip_are_refused_before_a_project_is_made_for_them(tmp_path):
    data = write(tmp_path / "data", {"broken.wav": b"RIFF", "silent.wav": np.zeros(32000), "letter.pdf": b"%PDF"})
    for file in data.iterdir():
        with pytest.raises(InputError, match=f"No clip is usable.*{file.name}|No recordings were found"):
            dataset_jobs.check_usable(None, [str(file)], [file.name], ImportChoices())
    dataset_jobs.check_usable(str(write(data, {"speech.wav": 0})), [], [], ImportChoices())


def test_real_recordings_do_not_join_the_practice_voice(tmp_path, library, project):
    data = write(tmp_path / "data", {"a.wav": 0, "metadata.csv": "a|practice voice|Hello there."})
    add_recordings(project, SILENT, str(data), choices={"columns": ["audio", "speaker", "text"]})
    assert dataset_jobs.project_for(library, project, ["metadata.csv"], "English", True) == project
    assert dataset_jobs.project_for(library, project, ["Bob 1.wav"], "English", True).name == "Bob"


def test_text_waits_for_its_recordings_and_no_job_hides_anothers_failure(tmp_path, project):
    data = write(
        tmp_path / "data", {"list.csv": "a|Hello there.", "a.wav": 0, "a.txt": "Hello again.", "broken.wav": b"RIFF"}
    )

    def drop(name):
        return dataset_jobs.start_upload(project, [str(data / name)], [name], needs_text=False)

    assert wait(project, drop("list.csv")).status == "failed" and not dataset_jobs.unfinished(project)
    wait(project, drop("a.wav"))
    assert [row["text"] for row in rows(project)] == ["Hello there."]
    wait(project, drop("a.txt"))
    assert [row["text"] for row in rows(project)] == ["Hello again."]
    broken, known = drop("broken.wav"), drop("a.wav")
    wait(project, known)
    assert [(job.id, job.status) for job in dataset_jobs.outcomes(project)] == [(broken, "failed"), (known, "finished")]
    assert dataset_jobs.unfinished(project) and not dataset_jobs.worth_another_try(project)
    dataset_jobs.dismiss_outcomes(project)
    assert dataset_jobs.outcomes(project) == []


def test_a_stopped_import_is_taken_up_again(tmp_path, project):
    data = write(tmp_path / "data", {"a.wav": 0})
    stopped, _ = add_job(project, "import", {"path": str(data), "needs_text": False})
    update_job(project, stopped, status="stopped")
    dataset_jobs.try_again(project)
    assert wait(project, stopped + 1).result["added"] == 1 and not dataset_jobs.unfinished(project)
