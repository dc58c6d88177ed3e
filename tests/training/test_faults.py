import shutil
from collections import namedtuple

import pytest
import torch

from tests.support.training import (
    NoteCollector,
    assert_same_weights,
    go_on,
    last_weights,
    new_run,
    saved_steps,
    stop_after,
)
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.runs.checkpoints import OPTIMIZER, STATE, WEIGHTS, pick
from voicekiln.runs.history import curve
from voicekiln.runs.plan import changes_since
from voicekiln.runs.records import get_run
from voicekiln.training import dry_run

SETTINGS = {"steps": 8, "save_every": 2, "dropout": 0.3}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.fixture
def stopped(stocked_project, monkeypatch):
    return stop_after(new_run(stocked_project, "toy", SETTINGS), 5, monkeypatch)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("file", "damage"),
    [(WEIGHTS, flip_a_byte), (OPTIMIZER, lambda path: path.unlink()), (STATE, lambda path: path.write_text("{"))],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(stopped, train_toy, file, damage):
    damage(pick(stopped, "main", "last").folder / file)
    heard = NoteCollector()
    resumed = go_on(stopped, heard)
    assert resumed.resumed_from == 4
    assert heard.heard("step-5 is damaged, so training goes on from step 4")
    assert_same_weights(resumed, train_toy(**SETTINGS))


def test_edits_and_a_move_do_not_change_a_resume(stopped, train_toy, tmp_path):
    whole = train_toy(**SETTINGS)
    with stopped.project.connect() as db:
        db.execute("UPDATE clips SET text = 'Something else.' WHERE id % 2")
        db.execute("UPDATE clips SET state = 'excluded' WHERE id % 3 = 0")
    shutil.rmtree(stopped.project.folder / "tokens")
    shutil.rmtree(tmp_path / "recordings")
    moved = Library(shutil.move(stopped.project.folder.parent, tmp_path / "another place")).open("ada")
    resumed = go_on(get_run(moved, stopped.id))
    assert changes_since(resumed)
    assert_same_weights(resumed, get_run(moved, whole.id))


@pytest.mark.parametrize("device", DEVICES)
def test_out_of_memory_splits_the_batch_and_learns_the_same(stocked_project, train_toy, monkeypatch, device):
    settings = {"steps": 4, "batch_size": 8, "device": device, "precision": "fp32", "tf32": False}
    short = stop_after(new_run(stocked_project, "toy", settings | {"fits": 2}), 2, monkeypatch)
    assert pick(short, "main", "last").state()["position"]["pass_size"] == 2
    heard = NoteCollector()
    assert_same_weights(go_on(short, heard), train_toy(**settings), tolerance=1e-5)
    assert not heard.heard("Memory is short")  # the checkpoint remembered


def test_no_memory_for_one_clip_gives_advice(train_toy):
    with pytest.raises(InputError, match="not enough memory"):
        train_toy(steps=1, fits=0)


def test_the_batch_is_lowered_before_the_system_would_kill_the_worker(train_toy, monkeypatch):
    monkeypatch.setattr(dry_run, "free_system_memory", lambda: 200_000)
    heard = NoteCollector()
    assert train_toy(heard, steps=1, batch_size=8).plan["main"]["pass_size"] in (1, 2, 4)
    assert heard.heard("Memory is short")


def test_a_loss_that_is_not_finite_skips_the_step(train_toy, after_update):
    applied = []
    after_update(lambda _, step_info: applied.append(step_info.step))
    run = train_toy(steps=6, nan_steps=[0, 2, 5])
    assert applied == [1, 3, 4]
    assert run.finished and all(tensor.isfinite().all() for tensor in last_weights(run).values())


def test_twenty_bad_steps_stop_the_run_and_reach_no_checkpoint(stocked_project, after_update):
    after_update(lambda task, step_info: step_info.step == 4 and task.model[2].weight.data.fill_(3e38))
    run = new_run(stocked_project, "toy", {"steps": 100, "save_every": 2})
    with pytest.raises(InputError, match="lower learning_rate"):
        go_on(run)
    assert get_run(run.project, run.id).steps == 25
    assert saved_steps(run) == [2, 4]


def test_a_short_run_that_never_had_a_good_step_is_not_passed_off_as_trained(train_toy):
    with pytest.raises(InputError, match="diverged"):
        train_toy(steps=2, nan_steps=[0, 1])


def test_a_failed_validation_or_sample_is_shown_and_training_goes_on(train_toy):
    heard = NoteCollector()
    run = train_toy(heard, steps=3, broken=["validation", "sample"])
    assert run.finished and curve(run, "main", "train/loss")[0] == [1, 2, 3]
    assert heard.heard("Validation failed (IndexError: no such letter)") and heard.heard("no such sound")


def test_a_run_that_the_disk_cannot_hold_is_refused(stocked_project, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(300_000))
    run = new_run(stocked_project, "toy", {"steps": 10})
    with pytest.raises(InputError, match="needs about 507 kB of disk, and 300 kB is free"):
        go_on(run)
    assert saved_steps(run) == []
