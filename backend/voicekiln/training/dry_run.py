"""A dry run of a few steps that leaves the weights alone: the micro-batch size that fits, and its time and memory."""

import math
import shutil
import statistics
from dataclasses import dataclass

import torch
from torch import Tensor

from voicekiln import wording
from voicekiln.contract.task import StepInfo
from voicekiln.devices import (
    finish_queued_work,
    free_system_memory,
    is_out_of_memory,
    memory_in_use,
)
from voicekiln.errors import InputError
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.training import distributed
from voicekiln.training.batching import Batching
from voicekiln.training.clock import worked_seconds
from voicekiln.training.engine import NO_MEMORY, Engine
from voicekiln.training.optimizers import parameters_of

ACTIVITY = "Trying a few steps"
TIMED_STEPS = 5
TIME_LIMIT_S = 6
MEMORY_MARGIN = 2  # times the activations that autograd keeps, for their gradients and the allocator's waste
_START = StepInfo(0, 0.0)


@dataclass(frozen=True)
class DryRun:
    micro_batch_size: int
    step_seconds: float
    memory_bytes: int
    checkpoint_bytes: int


def dry_run(engine: Engine, batching: Batching, progress: Progress) -> DryRun:
    progress.update(ACTIVITY)
    engine.task.train()
    optimized = sum(each.nbytes for optimizer in engine.optimizers.values() for each in parameters_of(optimizer))
    optimizer_bytes = optimized * 2 // (1 if engine.settings.optimizer == "adamw" else 4)
    micro_batch_size = _fitting_micro_batch_size(engine, reserved_bytes=optimized + optimizer_bytes)
    step_seconds = _step_seconds(engine, batching, micro_batch_size, progress)
    weight_bytes = sum(tensor.nbytes for tensor in engine.task.learned_tensors().values())
    return DryRun(micro_batch_size, step_seconds, memory_in_use(engine.device), weight_bytes + optimizer_bytes)


def check_disk(project: Project, needed_bytes: int) -> None:
    free = shutil.disk_usage(project.folder).free
    if needed_bytes > free:
        raise InputError(
            f"This run needs about {wording.size(needed_bytes)} of disk, and {wording.size(free)} is free. "
            "Free some space, delete old checkpoints in the Listen tab, or lower keep_last."
        )


def _fitting_micro_batch_size(engine: Engine, reserved_bytes: int) -> int:
    examples = engine.stage.training
    longest = sorted(range(len(examples)), key=lambda index: -examples[index].clip.seconds)
    size = engine.settings.batch_size
    while True:
        try:
            if engine.device.type == "cpu":
                return _calculated_micro_batch_size(engine, longest[0], reserved_bytes)
            _gradients(engine, longest[:size], size)
            return size
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if size == 1:
                raise InputError(NO_MEMORY) from None
        size = math.ceil(size / 2)
        release_memory()


def _calculated_micro_batch_size(engine: Engine, longest: int, reserved_bytes: int) -> int:
    """The system kills a process that takes too much of its memory, with no error to catch."""
    affordable = (free_system_memory() / distributed.world_size() - reserved_bytes) / MEMORY_MARGIN
    each, size = _activation_bytes(engine, longest), engine.settings.batch_size
    while size > 1 and min(size, len(engine.stage.training)) * each > affordable:
        size = math.ceil(size / 2)
    return size


def _activation_bytes(engine: Engine, index: int) -> int:
    kept: dict[int, int] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        _gradients(engine, [index], 1)
    weights = {parameter.untyped_storage().data_ptr() for parameter in engine.task.parameters()}
    return sum(size for place, size in kept.items() if place not in weights)


def _step_seconds(engine: Engine, batching: Batching, micro_batch_size: int, progress: Progress) -> float:
    """Of this process's share of an update of the usual length."""
    examples = engine.stage.training
    lengths = {
        tuple(share): sum(examples[index].clip.seconds for index in share)
        for share in (batching.at(step)[:: distributed.world_size()] for step in range(batching.steps_per_epoch))
    }
    mean = statistics.fmean(lengths.values())
    usual = list(min(lengths, key=lambda share: abs(lengths[share] - mean)))
    # A learning rate of 0 does all of an optimizer's work and changes no weight. ZeRO is for when it would not fit.
    optimizers = [] if engine.settings.zero_stage else list(engine.fresh_optimizers().values())
    times: list[float] = []
    while len(times) < min(TIMED_STEPS, engine.settings.steps or TIMED_STEPS) and sum(times) < TIME_LIMIT_S:
        progress.update(ACTIVITY, len(times), TIMED_STEPS)
        began = worked_seconds()
        try:
            _gradients(engine, usual, micro_batch_size)
            engine.task.zero_grad(set_to_none=False)  # 0 times a gradient that is not finite would not be 0
            for optimizer in optimizers:
                optimizer.step()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):  # the first update will split the batch further
                raise
        finish_queued_work(engine.device)
        times.append(worked_seconds() - began)
    engine.task.zero_grad()
    return statistics.median(times[1:] or times)


def _gradients(engine: Engine, indexes: list[int], micro_batch_size: int) -> None:
    engine.task.zero_grad()
    micro_batches = engine.micro_batches(list(enumerate(indexes)), _START, micro_batch_size)
    engine.gradients(micro_batches, _START, sum(engine.task.loss_denominator(batch) for _, batch in micro_batches))
