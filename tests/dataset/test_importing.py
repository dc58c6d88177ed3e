import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlite_utils import Database

from tests.dataset.making import Notes, bring, look, reasons, rows, talk, texts, write, zipped
from voicekiln.dataset.clips import included_clips, revision
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.ljspeech import export_dataset
from voicekiln.dataset.ingest.store import stored_rejections
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import SILENT, Progress
from voicekiln.project import migrations
from voicekiln.project.project import DATABASE, Project
from voicekiln.workflows.dataset_jobs import add_recordings


@pytest.fixture
def data(tmp_path):
    files = {"wavs/a.flac": 0, "wavs/b.flac": 1, "wavs/c.flac": 2, "metadata.csv": "a|One.\nb|Two.\nc|Three."}
    return write(tmp_path / "data", files)


def said(project):
    return [clip.text for clip in included_clips(project)]


def test_importing_twice_adds_nothing_even_from_another_place(tmp_path, project, data):
    write(data, {"talk.wav": talk([6, 6, 6])[0]})
    first, before = bring(project, data), revision(project)
    assert bring(project, data) == first
    bring(project, shutil.copytree(data, tmp_path / "moved"), zipped(data, tmp_path / "data.zip"))
    assert revision(project) == before
    assert add_recordings(project, SILENT, path=str(data / "metadata.csv"))["added"] == 0
    assert len(rows(project)) == len(first["clips"]) == 6


def test_clips_follow_their_source_and_edits_survive(project, data):
    bring(project, data)
    a, b, _ = (row["id"] for row in rows(project))
    edits.set_text(project, a, "Mine.")
    edits.set_included(project, [b], False)
    write(data, {"metadata.csv": "a|Changed.\nb|Two.\nc|Changed too."})
    assert "excluded" in reasons(bring(project, data))["metadata.csv:2"]
    assert said(project) == ["Mine.", "Changed too."]

    write(data, {"metadata.csv": "c|Recorded again.", "wavs/c.flac": 9})
    bring(project, data)
    assert said(project) == ["Recorded again."]

    write(data, {"metadata.csv": "a|Changed.\nb|Two."})
    assert set(reasons(bring(project, data))) == {"metadata.csv:2", "wavs/c.flac"}
    assert said(project) == ["Mine."]


def test_what_was_added_in_the_page_outlives_project_json(tmp_path, project, data):
    add_recordings(project, SILENT, path=str(write(tmp_path / "page", {"x.wav": 5, "x.txt": "From the page."})))
    bring(project, data)
    bring(project, write(tmp_path / "other", {"y.wav": 6, "y.txt": "Listed instead."}))
    assert said(project) == ["From the page.", "Listed instead."]


def test_empty_data_stands_for_the_clips_that_the_project_holds(project, data):
    before = bring(project, data)
    assert len(bring(project)["clips"]) == len(before["clips"]) == 3


def test_a_missing_source_changes_nothing(tmp_path, project, data):
    bring(project, data)
    with pytest.raises(InputError, match="does not exist"):
        bring(project, tmp_path / "unplugged")
    assert len(said(project)) == 3


def test_text_that_comes_later_reaches_clips_that_came_alone(project, data):
    bring(project, data / "wavs")
    add_recordings(project, SILENT, path=str(data))
    assert said(project) == ["One.", "Two.", "Three."]


def test_a_mended_file_is_no_longer_listed_as_left_out(project, data):
    add_recordings(project, SILENT, path=str(write(data, {"wavs/b.flac": b""})))
    assert [each.source for each in stored_rejections(project)] == ["metadata.csv:2"]
    add_recordings(project, SILENT, path=str(write(data, {"wavs/b.flac": 1})))
    assert stored_rejections(project) == []


def test_what_is_left_out_is_summed_up_by_kind(project, data):
    stray = {"metadata.csv": "a|One.\nb|Two.\nc|Three.\na|One.\nb|Other.\nc|Three.\ngone|Four."}
    result = bring(project, write(data, stray), progress=(progress := Notes()))
    assert sorted(each["kind"] for each in result["rejected"]) == ["duplicate"] * 3 + ["missing_audio"]
    assert (
        "Left out 4. metadata.csv:4: a.flac is already listed at metadata.csv:1 (2 others like it). "
        "metadata.csv:7: gone is missing."
    ) in progress.notes


def test_the_rejections_of_a_format_1_project_are_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        migrations.migrations.apply(Database(connection), stop_before="format_2")
        connection.executescript("INSERT INTO rejections VALUES ('a.wav', 'why', 0, NULL); PRAGMA user_version = 1")
    project = Project.at(tmp_path)
    assert [each.as_json() for each in stored_rejections(project)] == [
        {"source": "a.wav", "reason": "why", "kind": "other"}
    ]
    assert project.query("PRAGMA user_version") == [{"user_version": migrations.FORMAT_VERSION}]


def test_importing_again_restores_a_deleted_file(project, data):
    bring(project, data)
    (lost := project.path(rows(project)[0]["audio"])).unlink()
    bring(project, data)
    assert lost.exists()
    assert len(rows(project)) == 3


def test_a_stopped_import_keeps_what_it_had_and_goes_on(tmp_path, project):
    class StopsLate(Progress):
        def show(self, activity, done=0, total=0):
            self.late = activity.startswith("Importing") and done == 14

        def stop_requested(self):
            return self.late

    data = write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(16)})
    with pytest.raises(Stopped):
        bring(project, data, progress=StopsLate())
    assert 0 < len(rows(project)) < 16
    assert list(texts(bring(project, data))) == [str(seed) for seed in range(16)]


def test_an_export_imports_again_unchanged(tmp_path, library, project):
    files = {"wavs/a.wav": 0, "wavs/=b.wav": 1, "wavs/c.wav": 2, "more/a.wav": 3, "tokens/a.npz": b"tokens"}
    lists = {"train.txt": 'wavs/a.wav|ann|yes | no\nwavs/=b.wav|ann|"Go on, é.', "valid.txt": "wavs/c.wav|ann|It is 3."}
    bring(project, write(tmp_path / "data", files | lists))
    exported = project.path(export_dataset(project)["file"])
    assert look(exported)["layout"] == "ljspeech"
    copy = library.create("copy")
    assert bring(copy, exported)["rejected"] == []
    assert included_clips(copy) == included_clips(project)
    assert copy.path(included_clips(copy)[0].extras["tokens"]).read_bytes() == b"tokens"
    assert [clip.text for clip in hold_out(included_clips(copy), 0)[1]] == ["It is 3."]


def test_a_projects_own_export_adds_nothing_to_it(project, data):
    bring(project, data)
    assert add_recordings(project, SILENT, path=str(project.path(export_dataset(project)["file"])))["added"] == 0
