"""Files of a project that are lost, cut short, locked or left behind."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.support import toy
from tests.support.training import NoteCollector, last_weights, new_run, saved_steps, train_here
from voicekiln import files
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.exporting.distribution import pack
from voicekiln.exporting.export import export_job
from voicekiln.jobs import worker
from voicekiln.jobs.queue import add_job, get_job
from voicekiln.project.backup import backup_of
from voicekiln.project.project import DATABASE
from voicekiln.runs.checkpoints import OPTIMIZER, list_checkpoints
from voicekiln.runs.records import get_run, list_runs
from voicekiln.speaking.voices import voice_in_use
from voicekiln.training import clock, compaction
from voicekiln.workflows.runs import train_from_spec
from voicekiln.workflows.status import project_report

PIPER = {"steps": 2, "sample_every": 0, "save_every": 9, "validate_every": 9, "score": False}


@pytest.fixture(autouse=True)
def toy_recipe(monkeypatch):
    monkeypatch.setitem(all_recipes(), "toy", toy.ToyRecipe())
    monkeypatch.setattr(files, "RETRY_AFTER_S", (0, 0))


def overwrite(path, start, content):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(content)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


LOSSES = {
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
    "cut short": halve,
    "overwritten": lambda path: overwrite(path, 0, b"x" * 200),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_database_is_restored_or_else_refused(library, stocked_project, loss):
    new_run(stocked_project, "toy", {"steps": 1})
    database = stocked_project.path(DATABASE)
    LOSSES[loss](database)
    assert library.names() == ["ada"]
    assert len(included_clips(project := library.open("ada"))) == 12
    assert "restored from its backup" in project_report(project)["warnings"][0]

    LOSSES[loss](database)
    halve(backup_of(database))
    with pytest.raises(InputError, match="has no backup"):
        library.open("ada")


def test_damage_deep_in_the_database_is_mended_when_it_is_met(stocked_project):
    stocked_project.back_up()
    page = stocked_project.query("SELECT rootpage FROM sqlite_master WHERE name = 'clips'")[0]["rootpage"]
    overwrite(stocked_project.path(DATABASE), (page - 1) * 4096, b"\xff" * 4096)
    with pytest.raises(InputError, match="restored from its backup"):
        included_clips(stocked_project)
    assert len(included_clips(stocked_project)) == 12
    assert list(stocked_project.folder.glob("project.db.damaged-*"))


def test_a_read_only_or_moved_database_is_explained(project):
    overwrite(project.path(DATABASE), 18, b"\x09")  # a write version that SQLite only reads; root ignores permissions
    assert project.language == "en"
    with pytest.raises(InputError, match="can be written to"):
        add_job(project, "check", {})
    project.folder.rename(project.folder.with_name("elsewhere"))
    with pytest.raises(InputError, match="was moved or deleted"):
        project.get_value("language")


def test_a_run_that_the_database_has_forgotten_keeps_its_folder(stocked_project):
    train_here(stocked_project, "toy", {"steps": 2})
    with stocked_project.connect() as db:
        db.execute("DELETE FROM runs")
    run = train_here(stocked_project, "toy", {"steps": 3})
    assert (run.id, run.steps, run.resumed_from) == ("run-002", 3, 0)
    assert stocked_project.path("exports/run-001/chosen.txt").read_text() in ("step-1", "step-2")


def test_a_damaged_export_is_refused_and_made_again(stocked_project, tiny_settings):
    spec = {"name": "ada", "data": [], "recipe": "piper", "settings": tiny_settings() | PIPER}
    run = get_run(stocked_project, train_from_spec(stocked_project, NoteCollector(), spec)["run"])
    model, config = map(stocked_project.path, run.exports[:2])
    whole = model.read_bytes()
    config.write_text(config.read_text().replace('"length_scale": 1', '"length_scale": 1.1'))
    train_from_spec(stocked_project, heard := NoteCollector(), spec)
    assert heard.heard("nothing to do")

    for file in (model, config):
        halve(file)
        with pytest.raises(InputError, match=f"{file.name} is damaged"):
            voice_in_use(stocked_project).load()
        assert "is damaged" in project_report(stocked_project)["warnings"][-1]
        with pytest.raises(InputError, match="is damaged"):
            pack(run)
        train_from_spec(stocked_project, heard := NoteCollector(), spec)
        assert heard.heard("made again") and model.read_bytes() == whole and len(list_runs(stocked_project)) == 1


def test_a_clip_that_was_cut_short_is_not_trained_on(stocked_project):
    halve(stocked_project.path(included_clips(stocked_project)[0].audio))
    stocked_project.path(included_clips(stocked_project)[1].audio).write_bytes(b"")
    assert train_here(stocked_project, "toy", {"steps": 1}, heard := NoteCollector()).clips == 10
    assert heard.heard("Import the recording again")


def test_one_clip_trains(stocked_project, tiny_settings):
    with stocked_project.connect() as db:
        db.execute("UPDATE clips SET state = 'excluded' WHERE id > 1")
    run = train_here(stocked_project, "piper", tiny_settings() | PIPER, heard := NoteCollector())
    assert run.finished and heard.heard("No clip could be held out") and not heard.heard("failed")


def refuse_renames(monkeypatch, refuses):
    rename = Path.replace

    def replace(path, target):
        if refuses(path, target):
            raise PermissionError(13, "The process cannot access the file")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", replace)


def test_a_run_outlasts_a_scanner_and_a_checkpoint_that_stays_open(stocked_project, monkeypatch):
    scanned = set()
    refuse_renames(monkeypatch, lambda path, _: path.name == "step-1" or not (path in scanned or scanned.add(path)))
    run = train_here(stocked_project, "toy", {"steps": 5, "save_every": 1, "keep_last": 2})
    assert run.finished and saved_steps(run) == [1, 4, 5]


def test_a_folder_that_cannot_be_replaced_stays_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "export/old").mkdir(parents=True)
    refuse_renames(monkeypatch, lambda path, _: (path / "new").exists())
    with pytest.raises(PermissionError), files.replacing(tmp_path / "export") as partial:
        (partial / "new").mkdir(parents=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["export", "old"]


def test_a_job_keeps_the_computer_awake_and_clears_what_killed_work_left(project, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    killed = """if True:
        import os, pathlib, sys
        from voicekiln.files import replacing, scratch_folder
        with scratch_folder(pathlib.Path(sys.argv[1])) as scratch, replacing(pathlib.Path(sys.argv[2])) as partial:
            (scratch / "unpacked.wav").touch(), partial.touch(), os._exit(9)"""
    subprocess.run([sys.executable, "-c", killed, temporary, project.path("clips/ab/one.wav")])
    left = list(tmp_path.rglob(".partial-*"))
    assert len(left) == 2

    awake = []
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")
    monkeypatch.setattr(worker.JobProgress, "stop_on_signals", lambda _: None)
    monkeypatch.setattr(
        "voicekiln.workflows.dataset_jobs.check", lambda *_: awake.append(sys.modules["wakepy"].modecount())
    )
    with files.replacing(project.path("clips/ab/two.wav")) as at_work:
        at_work.touch()
        worker.run_job(project, job_id := add_job(project, "check", {})[0])
        assert list(tmp_path.rglob(".partial-*")) == [at_work]
    assert (get_job(project, job_id).status, awake) == ("finished", [1])


def test_a_budget_in_minutes_counts_only_time_worked(stocked_project, monkeypatch):
    class Time:
        wall = computed = 0.0

        def perf_counter(self):
            self.wall += 1e-6
            return self.wall

        def process_time(self):
            return self.computed

    def after_update(_, step_info):
        """Steps of 5 s that hold the interpreter, and a pause of an hour."""
        time.wall += 5 + 3600 * (step_info.step == 0)
        time.computed += 5

    monkeypatch.setattr(clock, "time", time := Time())
    time.sleep = sys.modules["time"].sleep  # for a thread that an earlier run started
    monkeypatch.setattr(clock, "_clock", lambda own=clock.WorkClock(): own)  # noqa: B008
    monkeypatch.setitem(toy.HOOKS, "update", after_update)
    assert train_here(stocked_project, "toy", {"minutes": 0.5}).steps == 6


def test_a_finished_run_is_small_and_every_checkpoint_still_serves(stocked_project, monkeypatch):
    settings = {"steps": 5, "width": 256, "schedule": "constant"}
    plain = train_here(stocked_project, "toy", settings)
    longer = train_here(stocked_project, "toy", {"continue_from": plain.id, "steps": 7})
    monkeypatch.setattr(compaction, "SMALLEST_BYTES", 0)
    run = train_here(stocked_project, "toy", settings)
    assert files.size_bytes(run.folder / "checkpoints") < 0.3 * files.size_bytes(plain.folder / "checkpoints")
    assert [(each.folder / OPTIMIZER).exists() for each in list_checkpoints(run)] == [False] * 4 + [True]
    for small, whole in zip(list_checkpoints(run), list_checkpoints(plain), strict=True):
        torch.testing.assert_close(
            load_file(small.weights), load_file(whole.weights), rtol=1e-3, atol=1e-6, check_dtype=False
        )
    torch.testing.assert_close(last_weights(run), last_weights(plain), rtol=0, atol=0)

    continued = train_here(stocked_project, "toy", {"continue_from": run.id, "steps": 7}, heard := NoteCollector())
    torch.testing.assert_close(last_weights(continued), last_weights(longer), rtol=0, atol=1e-4)
    assert not heard.heard("starts afresh")
    early = train_here(stocked_project, "toy", {"continue_from": f"{run.id}/main/step-2", "steps": 7}, heard)
    assert (early.resumed_from, early.steps) == (2, 7) and heard.heard("starts afresh")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", list(all_recipes()))
def test_every_recipe_exports_from_a_compacted_checkpoint(stocked_project, tiny_settings, monkeypatch, recipe):
    monkeypatch.setattr(compaction, "SMALLEST_BYTES", 0)
    monkeypatch.setattr(compaction, "SMALLEST_TENSOR", 2)
    run = train_here(stocked_project, recipe, tiny_settings(recipe) | {"steps": 2, "save_every": 1, "sample_every": 0})
    earlier = list_checkpoints(run)[-2]
    assert torch.float16 in {tensor.dtype for tensor in load_file(earlier.weights).values()}
    assert export_job(stocked_project, NoteCollector(), earlier.name, {})["exports"]
