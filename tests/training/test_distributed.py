import importlib.util
import sys

import pytest
import torch

from tests.support.training import (
    APP,
    NoteCollector,
    assert_same_weights,
    go_on,
    last_weights,
    new_run,
    run_app,
    stop_after,
    train_here,
    write_spec,
)
from voicekiln.runs.checkpoints import pick
from voicekiln.runs.history import curve
from voicekiln.runs.records import list_runs

pytestmark = pytest.mark.slow
# With 11 clips an epoch ends in an update of one, which leaves the second process with nothing.
ALONE = {"steps": 6, "batch_size": 10, "save_every": 100, "precision": "fp32", "tf32": False}
PAIR = ALONE | {"batch_size": 5, "processes": 2}


def test_two_processes_equal_one_and_resume(stocked_project, train_toy, monkeypatch):
    pair = go_on(stop_after(new_run(stocked_project, "toy", PAIR), 3, monkeypatch))
    assert (pair.resumed_from, pick(pair, "main", "last").state()["processes"]) == (3, 2)
    assert_same_weights(pair, train_toy(**ALONE), tolerance=1e-5)


def test_under_torchrun_two_optimizers_equal_one_process(library, recordings, tiny_settings, tmp_path):
    settings = tiny_settings() | {"steps": 3, "sample_every": 0, "save_every": 100, "validate_every": 100}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", APP[1]]
    status, report, messages = run_app(tmp_path, "--train", write_spec(tmp_path, settings), command=command)
    assert (status, report["steps"]) == (0, 3), messages

    project = library.open("ada")
    (pair,) = list_runs(project)
    assert len(project.query("SELECT * FROM jobs")) == 1
    assert pick(pair, "main", "last").state()["processes"] == 2
    alone = train_here(project, "piper", settings | {"batch_size": 4})
    for name in ("train/loss", "train/discriminators", "system/gradient_norm_voice"):
        assert curve(pair, "main", name)[1] == pytest.approx(curve(alone, "main", name)[1], rel=5e-3)


def reset_deepspeed_group():
    """It keeps its process group for the life of the process, which outside tests holds a single run."""
    importlib.import_module("deepspeed.utils.groups")._WORLD_GROUP = None


@pytest.fixture
def deepspeed(pytestconfig):
    if not pytestconfig.getoption("require_deepspeed") and not importlib.util.find_spec("deepspeed"):
        pytest.skip("needs the deepspeed extra")
    reset_deepspeed_group()


@pytest.mark.parametrize("zero_stage", [1, 2])
def test_zero_equals_plain_training_and_resumes(stocked_project, train_toy, monkeypatch, deepspeed, zero_stage):
    gpus = torch.cuda.device_count()
    layout = ALONE | {"batch_size": 5, "accumulation": 2} if gpus == 1 else PAIR
    settings = layout | {"zero_stage": zero_stage, "device": "auto"}
    heard = NoteCollector()
    stopped = stop_after(new_run(stocked_project, "toy", settings), 3, monkeypatch)
    reset_deepspeed_group()
    sharded = go_on(stopped, heard)
    assert pick(sharded, "main", "last").state()["optimizer_layout"].startswith("zero")
    assert not heard.heard("starts afresh")
    assert_same_weights(sharded, train_toy(**ALONE, device="auto"), tolerance=1e-4)


def test_zero_skips_an_update_whose_loss_is_not_finite(train_toy, after_update, deepspeed):
    """It rests on the attributes `check_grad_overflow` and `overflow`, which DeepSpeed does not document."""
    applied = []
    after_update(lambda _, step_info: applied.append(step_info.step))
    run = train_toy(steps=4, nan_steps=[1], zero_stage=2, device="auto", precision="fp32")
    assert applied == [0, 2, 3]
    assert all(tensor.isfinite().all() for tensor in last_weights(run).values())
