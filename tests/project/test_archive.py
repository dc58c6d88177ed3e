import io
import shutil
import stat
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.dataset.making import write
from tests.project.test_erase import holding
from tests.support.jobs import at_work
from tests.support.training import NoteCollector, assert_same_weights, go_on, new_run, stop_after, train_here
from voicekiln.dataset.clips import included_clips, revision
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.ljspeech import export_dataset
from voicekiln.errors import InputError, Stopped
from voicekiln.exporting.distribution import exported_files
from voicekiln.jobs.launch import submit, wait
from voicekiln.jobs.queue import active_jobs, add_job
from voicekiln.jobs.worker import JobProgress
from voicekiln.library.archive import unpack
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import get_run
from voicekiln.workflows.deletion import delete_project
from voicekiln.workflows.pack import pack, zip_blocks
from voicekiln.workflows.tokenize import tokenize_clips


@pytest.fixture
def elsewhere(tmp_path):
    return Library(tmp_path / "elsewhere" / "projects")


@pytest.fixture
def packed(project, tmp_path):
    project.set_value("language", "de")
    return pack(project, tmp_path / "download.zip")


def with_entry(file, entry, content="x"):
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(entry, content)
    return file


@pytest.mark.parametrize("path", ["a/" * 30_000 + "b", "a\\" * 60 + "b", "a" * 2000], ids=["deep", "windows", "long"])
def test_a_path_past_the_limits_is_refused_before_unpacking(packed, elsewhere, path):
    with pytest.raises(InputError, match="1,000 characters or 50 folders"):
        unpack(elsewhere, with_entry(packed, f"ada/{path}"))
    assert not elsewhere.folder.exists()


def test_a_stopped_run_is_finished_elsewhere_with_the_same_weights(stocked_project, tiny_settings, elsewhere, tmp_path):
    values = tiny_settings() | {"steps": 4, "save_every": 1}
    whole = train_here(stocked_project, "piper", values)
    run = new_run(stocked_project, "piper", values)
    with pytest.raises(Stopped):
        go_on(run, NoteCollector(lambda: bool(list_checkpoints(run))))
    copy = unpack(elsewhere, pack(stocked_project, tmp_path / "ada.zip"))
    assert included_clips(copy) == included_clips(stocked_project)
    shutil.rmtree(stocked_project.folder / "clips")

    resumed = go_on(get_run(copy, run.id))
    assert 0 < resumed.resumed_from < 4
    assert_same_weights(resumed, whole)


def test_an_existing_project_is_never_replaced(library, packed):
    assert [unpack(library, packed).name for _ in range(2)] == ["ada 2", "ada 3"]


@pytest.mark.parametrize("inside", ["", "backup/josé/", "josé\\"])
def test_a_folder_zipped_by_hand_opens(project, elsewhere, tmp_path, inside):
    project.set_value("language", "de")
    with zipfile.ZipFile(tmp_path / "josé.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{inside}project.db", project.path("project.db").read_bytes())
        archive.writestr("__MACOSX/josé/project.db", "a resource fork")
    opened = unpack(elsewhere, tmp_path / "josé.zip")
    assert (opened.name, opened.language) == ("josé", "de")


def test_links_earlier_zips_and_stray_files_are_not_packed(project, tmp_path):
    write(project.folder, {"exports/archive/ada.zip": "earlier", "notes.txt": "mine", "clips/ab/stray.wav": 0})
    (write(tmp_path, {"secret.txt": "secret"}) / "projects/ada/exports/link.wav").symlink_to(tmp_path / "secret.txt")
    (project.folder / "exports/folder").symlink_to(tmp_path)
    assert zipfile.ZipFile(pack(project, tmp_path / "a.zip")).namelist() == ["ada/project.db"]


def test_a_zip_holds_what_is_needed_to_go_on_and_no_more(project, recordings, tiny_settings, elsewhere, tmp_path):
    write(recordings, {"wavs/my confession.wav": b"not audio"})
    job = wait(project, submit(project, "import", path=str(recordings), needs_text=False))
    tokenize_clips(project, SILENT, "piper", values := tiny_settings() | {"steps": 1})
    edits.set_text(project, included_clips(project)[0].id, "Words that were typed over.")
    edits.set_text(project, included_clips(project)[0].id, "Pass the pepper.")
    run = train_here(project, "piper", values)
    run.attach(job.id)  # as with project.json, where one job imports and trains
    JobProgress(project, job.id).note("The model is overfitting.", warning=True)
    export_dataset(project)
    books = {"narration/1/state.json": '{"name": "A private book"}', "exports/narration/1/book.mp3": b"A private book"}
    write(project.folder, books | {"speech/said.wav": 0})
    private = [recordings, "my confession", "typed over", "A private book"]
    assert all(holding(project.folder, each) for each in private)

    packed = pack(project, tmp_path / "ada.zip")
    assert holding(packed, *private) == []
    names = zipfile.ZipFile(packed).namelist()
    assert {name.split("/")[1] for name in names} == {"project.db", "clips", "runs", "exports"}
    assert {name.split("/")[2] for name in names if "/exports/" in name} == {run.id}
    copy = get_run(unpack(elsewhere, packed), run.id)
    assert included_clips(copy.project) == included_clips(project) and copy.snapshot() == run.snapshot()
    assert exported_files(copy).keys() == exported_files(run).keys()  # which also compares their checksums
    assert [note.text for note in copy.notes()] == ["The model is overfitting."]
    with_books = pack(project, tmp_path / "all.zip", books=True)
    assert set(holding(with_books, *private)) == {f"ada/{name}" for name in books}


def test_a_local_bases_path_does_not_name_the_user(stocked_project, elsewhere, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "ann")
    new_run(stocked_project, "piper", settings := {"base": str(tmp_path / "ann/models/base.onnx")})
    stocked_project.set_value("draft:piper:settings", settings)
    assert holding(packed := pack(stocked_project, tmp_path / "ada.zip"), "ann/models", "ann\\models") == []
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "bob")
    assert get_run(unpack(elsewhere, packed), "run-001").settings.base == str(tmp_path / "bob/models/base.onnx")


def test_a_slow_download_outlasts_pruning_and_keeps_the_project_from_being_deleted(
    library, stocked_project, tiny_settings, monkeypatch
):
    run = stop_after(new_run(stocked_project, "piper", tiny_settings() | {"steps": 2}), 1, monkeypatch)
    with at_work(stocked_project, "train") as job_id:
        run.attach(job_id)
        first = next(blocks := zip_blocks(stocked_project, books=False))
    shutil.rmtree(run.folder / "checkpoints")
    with pytest.raises(InputError, match="still being saved"):
        delete_project(library, "ada")
    names = zipfile.ZipFile(io.BytesIO(first + b"".join(blocks))).namelist()
    assert "ada/runs/run-001/checkpoints/main/step-1/weights.safetensors" in names
    next(cancelled := zip_blocks(stocked_project, books=False))
    cancelled.close()
    assert delete_project(library, "ada")["status"] == "deleted"


def test_work_in_progress_arrives_as_interrupted(project, elsewhere, tmp_path):
    add_job(project, "train", {"run_id": "run-001"})
    assert active_jobs(unpack(elsewhere, pack(project, tmp_path / "a.zip"))) == []


def test_only_our_own_triggers_survive(stocked_project, elsewhere, tmp_path):
    with stocked_project.connect() as db:
        for trigger in db.triggers:
            db.execute(f"DROP TRIGGER {trigger.name}")
        db.execute('CREATE TRIGGER "x""y" AFTER INSERT ON facts BEGIN DELETE FROM clips; END')
    database = stocked_project.path("project.db").read_bytes()
    copy = unpack(elsewhere, with_entry(tmp_path / "a.zip", "ada/project.db", database))
    before = revision(copy)
    copy.set_value("anything", 1)
    with copy.connect() as db:
        db.execute("UPDATE clips SET text = 'New'")
    assert len(included_clips(copy)) == 12
    assert revision(copy) > before


def link_entry():
    entry = zipfile.ZipInfo("ada/clips")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize("entry", ["ada/../../x", "/x", "ada\\..\\..\\x", "ada/.. /x", "ada/C:x", link_entry()])
def test_a_path_that_leaves_the_folder_is_refused(packed, elsewhere, entry):
    with pytest.raises(InputError, match="leaves its folder"):
        unpack(elsewhere, with_entry(packed, entry))
    assert not elsewhere.folder.parent.exists()


def test_other_zips_are_told_apart(packed, elsewhere, tmp_path):
    with pytest.raises(InputError, match="Dataset tab"):
        unpack(elsewhere, with_entry(tmp_path / "recordings.zip", "wavs/a.wav"))
    with pytest.raises(InputError, match="damaged"):
        unpack(elsewhere, with_entry(tmp_path / "other.zip", "ada/project.db", "not a database at all"))
    with pytest.raises(InputError, match="2 projects"):
        unpack(elsewhere, with_entry(packed, "bob/project.db"))
    assert list(elsewhere.folder.iterdir()) == []


def test_a_newer_format_is_refused(project, elsewhere, tmp_path):
    with project.connect() as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(InputError, match='"ada" was saved by a newer Voicekiln'):
        unpack(elsewhere, pack(project, tmp_path / "a.zip"))


def test_a_zip_larger_than_the_disk_is_refused(packed, elsewhere):
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("ada/huge", "x")
        archive.getinfo("ada/huge").file_size = 2**60
    with pytest.raises(InputError, match="Free some disk space"):
        unpack(elsewhere, packed)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(-140, 60), byte=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_zip_opens_whole_or_not_at_all(packed, elsewhere, place, byte, cut):
    content = bytearray(packed.read_bytes())
    content[place] = byte
    damaged = packed.with_name("damaged.zip")
    damaged.write_bytes(content[:place] if cut else content)
    try:
        assert unpack(elsewhere, damaged).language == "de"
    except InputError:
        assert not list(elsewhere.folder.glob(".*"))
