import pytest

from tests.scoring.making import make_run
from voicekiln.errors import InputError
from voicekiln.exporting.export import finish_run
from voicekiln.files import size_bytes, write_json
from voicekiln.jobs.queue import add_job
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import get_run, list_runs
from voicekiln.runs.storage import delete_checkpoints, delete_run, disk_use, disk_use_beside_runs, spare_checkpoints
from voicekiln.speaking.in_use import use_voice

LOSSES = [{"pitch_hz": 200, "validation": loss} for loss in (3, 1, 2, 2, 2)]


def names(*steps):
    return [f"run-001/main/step-{step}" for step in steps]


def test_only_what_nothing_needs_can_be_deleted(project):
    finish_run(make_run(project, LOSSES), SILENT, "cpu")
    make_run(project, start_from="run-001/main/step-30")
    run = get_run(project, "run-001")
    use_voice(project, "run-002")
    assert [checkpoint.name for checkpoint in spare_checkpoints(run)] == names(10, 40)
    for step, reason in [(20, "exported"), (30, "unfinished run"), (50, "goes on")]:
        with pytest.raises(InputError, match=reason):
            delete_checkpoints(run, names(10, step))
    before = disk_use(run)["checkpoints"]
    assert delete_checkpoints(run, names(10, 40)) == before - disk_use(run)["checkpoints"] > 0
    assert [checkpoint.step for checkpoint in list_checkpoints(run)] == [20, 30, 50]


def test_the_last_whole_checkpoint_stays_when_a_later_one_is_damaged(project):
    run = make_run(project, LOSSES)
    list_checkpoints(run)[-1].weights.write_bytes(b"torn")
    with pytest.raises(InputError, match="goes on"):
        delete_checkpoints(run, names(40))


def test_nothing_is_deleted_under_a_job(project):
    run = make_run(project, LOSSES)
    run.attach(add_job(project, "train", {})[0])
    for deleting in (lambda: delete_checkpoints(run, names(10)), lambda: delete_run(run)):
        with pytest.raises(InputError, match="still at work"):
            deleting()


def test_deleting_a_run_leaves_the_clips_and_other_runs(project):
    finish_run(parent := make_run(project), SILENT, "cpu")
    child = make_run(project, continue_from="run-001")
    with pytest.raises(InputError, match="unfinished run"):
        delete_run(parent)
    child.update(finished=True)
    delete_run(parent)
    assert [run.id for run in list_runs(project)] == ["run-002"]
    assert sum(disk_use(parent).values()) == 0 and project.path("clips/0.wav").exists()


def test_the_parts_make_up_the_whole_folder(project):
    finish_run(run := make_run(project), SILENT, "cpu")
    write_json(project.path("narration/1/state.json"), {})
    beside = disk_use_beside_runs(project)
    assert (beside["recordings"], beside["books"]) == (size_bytes(project.path("clips")), 2)
    assert sum(disk_use(run).values()) + sum(beside.values()) == size_bytes(project.folder)
