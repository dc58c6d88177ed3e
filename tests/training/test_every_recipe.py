"""What every recipe in the registry inherits. Each needs a tests/recipes/<name>/tiny.py."""

import pytest
import torch

from tests.support.training import assert_same_weights, go_on, new_run, stop_after, train_here
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.progress import SILENT
from voicekiln.runs.history import curve
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.engine import Engine
from voicekiln.training.stage_data import TokenizedSplits

pytestmark = pytest.mark.parametrize("recipe", list(all_recipes()))
QUIET = {"sample_every": 0, "validate_every": 100, "save_every": 100, "training_subset": 0}


def test_stopped_and_resumed_equals_uninterrupted(stocked_project, tiny_settings, recipe, monkeypatch):
    # Three updates an epoch, so the stops fall within an epoch and the run goes on into the next.
    settings = tiny_settings(recipe) | QUIET | {"steps": 4, "batch_size": 2, "accumulation": 2}
    whole = train_here(stocked_project, recipe, settings)

    broken = stop_after(new_run(stocked_project, recipe, settings), 2, monkeypatch)
    assert (broken.steps, broken.trained) == (2, False)
    if len(whole.stages()) > 1:
        broken = stop_after(broken, 3, monkeypatch)
    resumed = go_on(broken)

    assert (resumed.resumed_from, resumed.steps) == (broken.steps, whole.steps)
    assert_same_weights(whole, resumed)
    for stage in whole.stages():
        assert curve(resumed, stage, "train/loss") == curve(whole, stage, "train/loss")


def test_accumulation_equals_one_large_batch(stocked_project, tiny_settings, recipe):
    plan = plan_run(stocked_project, Request(recipe, tiny_settings(recipe)))
    splits = TokenizedSplits.tokenized(get_recipe(recipe), plan.context(), plan.snapshot)
    for name in get_recipe(recipe).stages(plan.settings):
        engine = Engine(splits.stage(name, {}), SILENT)
        for module in engine.task.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        results = []
        for micro_batch_size in (5, 2):
            outcome = engine.update([0, 3, 5, 8, 10], StepInfo(0, 0), lr=0.0, micro_batch_size=micro_batch_size)
            gradient = torch.cat([each.grad.flatten() for each in engine.task.parameters() if each.requires_grad])
            results.append((outcome.metrics, gradient))
        (large_metrics, large), (small_metrics, small) = results
        assert small_metrics == pytest.approx(large_metrics, rel=1e-4)
        assert (small - large).norm() < 1e-3 * large.norm()
