"""What training relies on in torch and Accelerate beyond their documented interfaces."""

import torch
from accelerate import PartialState

from voicekiln.contract.registry import get_recipe
from voicekiln.progress import SILENT
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training import distributed
from voicekiln.training.engine import Engine, move_to
from voicekiln.training.stage_data import TokenizedSplits


def engine_with(project, **settings):
    plan = plan_run(project, Request("toy", settings))
    splits = TokenizedSplits.tokenized(get_recipe("toy"), plan.context(), plan.snapshot)
    return Engine(splits.stage("main", {}), SILENT)


def test_an_engine_inherits_none_of_accelerates_global_state(stocked_project):
    assert engine_with(stocked_project, precision="bf16").accelerator.mixed_precision == "bf16"
    PartialState().process_index = 7  # as if left by an earlier process group
    accelerator = engine_with(stocked_project, precision="fp32").accelerator
    assert (accelerator.mixed_precision, accelerator.process_index) == ("no", 0)


def test_moving_a_task_leaves_alone_what_is_on_the_device_already():
    class Placed(torch.nn.Parameter):
        def to(self, *_, **__):
            raise AssertionError("moved again")

    task = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    task[0].weight = Placed(torch.empty(2, 2, device="meta"))
    move_to(task, torch.device("meta"))
    assert {tensor.device.type for tensor in [*task.parameters(), *task.buffers()]} == {"meta"}


def test_collectives_wait_longer_than_the_rendezvous():
    with distributed.process_group(1, even_alone=True):
        gloo = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
        assert gloo.options._timeout == distributed.COLLECTIVE_TIMEOUT > distributed.INIT_TIMEOUT
