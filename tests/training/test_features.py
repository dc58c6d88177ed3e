import pytest
import torch
from safetensors.torch import load_file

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
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import add_job, lock_name
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import OPTIMIZER, pick
from voicekiln.runs.history import ask, curve, metric_names, samples, turning_step
from voicekiln.runs.records import list_runs
from voicekiln.workflows.estimate import estimate_run
from voicekiln.workflows.status import run_report

RARELY = {"save_every": 1000, "validate_every": 1000}


def test_a_run_validates_before_during_and_after_and_charts_itself(train_toy):
    run = train_toy(steps=20)
    assert curve(run, "main", "validation/loss")[0] == list(range(0, 21, 2))
    assert saved_steps(run) == [4, 8, 12, 16, 20]
    assert [sample.step for sample in samples(run)] == [0, 4, 8, 12, 16, 20]
    assert run_report(run)["validation"]["after"] < run_report(run)["validation"]["before"]
    system = {f"system/{name}" for name in ("learning_rate", "gradient_norm", "seconds_per_step", "memory_mb")}
    assert system | {"train/loss", "subset/loss"} < set(metric_names(run, "main"))
    assert run.plan["main"]["steps"] == 20


def test_budgets_in_epochs_and_minutes(train_toy):
    assert train_toy(epochs=2, batch_size=2, accumulation=2).steps == 6  # 11 training clips
    run = train_toy(minutes=0.01, stages=["one", "two"])
    assert run.finished and saved_steps(run, "one") and saved_steps(run, "two")


def test_validation_has_fixed_crops_and_no_dropout(train_toy):
    _, losses = curve(train_toy(steps=4, learning_rate=0, dropout=0.5), "main", "validation/loss")
    assert len(losses) == 5 and len(set(losses)) == 1


def test_the_seed_fixes_the_run(train_toy):
    first = train_toy(steps=3, dropout=0.5, **RARELY)
    assert_same_weights(first, train_toy(steps=3, dropout=0.5, validate_every=1, sample_every=1))
    with pytest.raises(AssertionError):
        assert_same_weights(first, train_toy(steps=3, dropout=0.5, seed=1, **RARELY))


@pytest.mark.parametrize(
    ("held_out", "trained_on", "turn"),
    [
        ([94, 74, 80, 81], [75, 59, 55, 52], 1),  # learned by heart
        ([94, 74, 80, 81], [75, 59, 67, 64], None),  # jitter
        ([94, 74, 99, 120], [75, 59, 85, 110], 1),  # too high a rate
        ([94, 74, 80, 81], [], 1),
        ([94, 74, 80, 74], [75, 59, 55, 52], None),
        ([101.6, 80.1, 81.6, 79.4, 83, 84, 76.5, 79.5, 77.2, 78.5, 78.4], [], None),  # a good Piper run
        ([101.6, 80.1, 81.6, 79.4, 83, 84, 76.5, 79.5, 81, 83, 85], [], 6),
        ([94, 500, 74, 80, 81], [], 2),  # an early spike is no measure of jitter
    ],
)
def test_a_rise_is_warned_of_unless_it_is_jitter(held_out, trained_on, turn):
    assert turning_step(dict(enumerate(held_out)), dict(enumerate(trained_on))) == turn


def test_the_last_few_and_the_best_are_kept_and_overfitting_is_warned_of(train_toy):
    heard = NoteCollector()
    run = train_toy(heard, steps=120, learning_rate=0.05, schedule="constant", save_every=6, keep_last=2)
    steps, losses = curve(run, "main", "validation/loss")
    best = steps[losses.index(min(losses))]
    assert saved_steps(run) == [best, 114, 120]
    assert run.project.path(run.exports[0]).read_text() == f"step-{best}"
    assert heard.heard(f"rose after step {best}.") and heard.heard(f"lowest at step {best} and")


def test_milestones_outlast_a_run_that_goes_on(train_toy):
    run = train_toy(steps=120, learning_rate=0.001, save_every=6, keep_last=2, keep_milestones=True)
    assert saved_steps(run) == [6, 12, 24, 48, 96, 114, 120]


def test_early_stopping_keeps_the_best(train_toy):
    run = train_toy(steps=500, learning_rate=0.05, schedule="constant", validate_every=3, patience=2)
    assert run.finished and run.steps < 500
    assert pick(run, "main", "lowest_loss").step == run.steps - 6


def test_biases_do_not_decay_unless_asked(train_toy):
    def bias(**values):
        return last_weights(train_toy(steps=1, schedule="constant", **values))["main/model.2.bias"]

    assert torch.equal(bias(weight_decay=5), bias(weight_decay=0))
    assert not torch.equal(bias(weight_decay=5, decay_1d=True), bias(weight_decay=0))


def test_gradients_are_clipped(train_toy, after_update):
    norms = []
    after_update(lambda task, _: norms.append(torch.nn.utils.get_total_norm([p.grad for p in task.parameters()])))
    run = train_toy(steps=1, clip_norm=0.01)
    assert norms[0].item() == pytest.approx(0.01, rel=1e-3)
    assert curve(run, "main", "system/gradient_norm")[1][0] > 0.1


def test_8_bit_adam_is_small_and_resumes_exactly(stocked_project, train_toy, monkeypatch):
    settings = {"steps": 6, "optimizer": "adamw_8bit", "width": 64} | RARELY
    whole = train_toy(**settings)
    assert torch.uint8 in {
        tensor.dtype for tensor in load_file(pick(whole, "main", "last").folder / OPTIMIZER).values()
    }
    assert_same_weights(whole, go_on(stop_after(new_run(stocked_project, "toy", settings), 3, monkeypatch)))


@pytest.mark.parametrize(("device", "precision"), [("cpu", "bf16"), ("cuda", "bf16"), ("cuda", "fp16")])
def test_mixed_precision_is_near_to_fp32(train_toy, device, precision):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    mixed, full = (train_toy(steps=5, device=device, precision=each, tf32=False) for each in (precision, "fp32"))
    for name in ("train/loss", "system/gradient_norm"):
        assert curve(mixed, "main", name) != curve(full, "main", name)
        assert curve(mixed, "main", name)[1] == pytest.approx(curve(full, "main", name)[1], rel=0.02)


def test_fp16_on_a_cpu_is_refused(train_toy):
    with pytest.raises(InputError, match="fp16 needs a GPU"):
        train_toy(steps=1, precision="fp16")


def test_requests_while_it_runs(stocked_project, after_update):
    run = new_run(stocked_project, "toy", {"steps": 10, "schedule": "constant", "sample_every": 0} | RARELY)
    job, _ = add_job(stocked_project, "train", {})
    run.attach(job)
    requests = {1: ["save"], 3: ["sample"], 4: ["evaluate"], 6: ["learning_rate", 0.002]}
    after_update(lambda _, step_info: step_info.step in requests and ask(run, *requests[step_info.step]))
    with named_lock(*lock_name(stocked_project, job)):
        run = go_on(run)
    assert saved_steps(run) == [2, 7, 10]
    assert [sample.step for sample in samples(run)] == [4]
    assert curve(run, "main", "validation/loss")[0] == [0, 2, 5, 7, 10]
    assert curve(run, "main", "system/learning_rate")[1] == pytest.approx([0.01] * 7 + [0.002] * 3)


def test_continuing_from_a_named_checkpoint_repeats_the_rest(train_toy):
    parent = train_toy(steps=10, dropout=0.3)
    branch = train_toy(continue_from="run-001/main/step-4")
    assert (branch.id, branch.resumed_from, saved_steps(parent)) == ("run-002", 4, [2, 4, 6, 8, 10])
    assert_same_weights(parent, branch)
    assert curve(branch, "main", "train/loss") == curve(parent, "main", "train/loss")


def test_a_finished_run_trains_for_longer(train_toy):
    train_toy(steps=4, schedule="constant", stages=["one", "two"])
    with pytest.raises(InputError, match="already used 4 steps"):
        train_toy(continue_from="run-001")
    longer = train_toy(continue_from="run-001", steps=7)
    assert (longer.resumed_from, longer.steps) == (8, 14)
    assert_same_weights(longer, train_toy(steps=7, schedule="constant", stages=["one", "two"]))


def test_a_run_starts_from_the_weights_of_another(train_toy):
    parent = train_toy(steps=5, export="last")
    child = train_toy(steps=1, start_from="run-001")
    assert run_report(child)["validation"]["before"] == run_report(parent)["validation"]["after"]
    with pytest.raises(InputError, match="does not fit this model"):
        train_toy(steps=1, start_from="run-001", width=8)


def test_an_estimate_records_no_run(stocked_project):
    estimate = estimate_run(stocked_project, SILENT, "toy", {"epochs": 4, "stages": ["one", "two"]})
    assert estimate["steps"] == 24 and "24 steps" in estimate["summary"]
    assert estimate["disk_bytes"] == 2 * 5 * 3 * 4 * (2 * 256 * 16 + 256)
    assert list_runs(stocked_project) == []


@pytest.mark.slow
def test_trackers_get_the_curves_offline(train_toy, monkeypatch, tmp_path):
    import wandb
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.setenv("WANDB_MODE", "offline")
    for folder in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(folder, str(tmp_path))
    heard = NoteCollector()
    run = train_toy(heard, steps=3, trackers=["tensorboard", "wandb"], histograms=True)
    wandb.teardown()
    events = EventAccumulator(str(run.folder / "tensorboard" / "main")).Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx(curve(run, "main", "train/loss")[1])
    assert "gradients/model.2.bias" in events.Tags()["histograms"]
    assert b"validation/loss" in next(run.folder.glob("wandb/offline-run-*/*.wandb")).read_bytes()
    assert not heard.heard("failed")
