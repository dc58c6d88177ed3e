"""A task on its device with its optimizers: one update, one evaluation, and its state.

Gradients are all-reduced once for each update, rather than by DistributedDataParallel in the backward pass.
That lets each process split its share as its own memory allows, without leaving the others waiting.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import GradScalerKwargs, send_to_device
from safetensors.torch import load_file
from torch import Tensor
from torch.optim import Optimizer

from voicekiln.contract.precision import choose_precision
from voicekiln.contract.recipe import FITTED_PREFIX
from voicekiln.contract.task import Batch, Losses, StepInfo
from voicekiln.devices import is_out_of_memory
from voicekiln.errors import InputError
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.tokenizers.cache import Example
from voicekiln.training import distributed
from voicekiln.training.batching import generator, in_groups
from voicekiln.training.optimizers import build_optimizer, parameters_of, restore_state, set_lr, state_tensors
from voicekiln.training.stage import Stage

NO_MEMORY = (
    "There is not enough memory to train on even one clip at a time. Close other programs, "
    "leave out the longest clips with max_clip_seconds, or choose a smaller base."
)


@dataclass(frozen=True)
class Outcome:
    metrics: dict[str, float]
    gradient_norms: dict[str, float]  # by optimizer, before clipping
    applied: bool  # false if something was not finite, and the weights were left alone
    micro_batch_size: int


class Engine:
    def __init__(self, stage: Stage, progress: Progress) -> None:
        self.stage = stage
        self.settings = settings = stage.settings
        precision = choose_precision(settings, stage.device)
        AcceleratorState._reset_state(reset_partial_state=True)  # it is global, and each stage has its own
        self.accelerator = Accelerator(
            mixed_precision="no" if precision == "fp32" else precision,
            kwargs_handlers=[GradScalerKwargs(init_scale=256.0)],
            **self._placement(),
        )
        self.device: torch.device = self.accelerator.device
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = settings.tf32
        self.seed("build")
        self.task = stage.make_task(progress)
        move_to(self.task, self.device)
        self.optimizers = self.fresh_optimizers()
        self._fitted: dict[int, dict[str, Tensor]] = {}  # for the latest step only

    def fresh_optimizers(self) -> dict[str, Optimizer]:
        groups = self.task.optimizers()
        return {name: build_optimizer(groups[name], self.settings, self.device) for name in groups}

    def seed(self, *purpose: int | str) -> None:
        torch.manual_seed(generator(self.settings.seed, self.stage.name, *purpose).integers(2**62))

    def call_on_all_ranks(self, method: str, *arguments: Any) -> Any:
        """Call a method here and on every other rank."""
        distributed.broadcast_command(method, *arguments)
        return getattr(self, method)(*arguments)

    def begin(
        self, weights: Path | None, optimizer_state: Path | None, scaler_state: dict[str, Any] | None, restart: bool
    ) -> None:
        """`restart` if the weights are another run's result, rather than a place to go on from."""
        if weights:
            self.load_weights(weights)
        if weights and restart:
            self.task.restart_from_exported()
        if distributed.world_size() > 1:
            for tensor in self.task.learned_tensors().values():
                torch.distributed.broadcast(tensor.data, src=0)
        self._distribute()
        if optimizer_state:
            self._restore_optimizers(load_file(optimizer_state))
        if scaler_state and self.accelerator.scaler:
            self.accelerator.scaler.load_state_dict(scaler_state)

    @torch.no_grad()
    def load_weights(self, path: Path) -> None:
        saved = {name: tensor for name, tensor in load_file(path).items() if not name.startswith(FITTED_PREFIX)}
        live = self.task.learned_tensors()
        if {name: saved[name].shape for name in saved} != {name: live[name].shape for name in live}:
            raise InputError(
                "The checkpoint does not fit this model: its size, method or adapter settings were different. "
                "Use the settings of the run that saved it."
            )
        for name, tensor in live.items():
            tensor.copy_(saved[name])

    @torch.no_grad()
    def fit_for_export(self, step_info: StepInfo) -> dict[str, Tensor]:
        """Once for each step, by the names that a checkpoint gives them."""
        if step_info.step not in self._fitted:
            self.task.eval()
            fitted = self.task.fit_for_export(self.stage.validation, step_info)
            self._fitted = {step_info.step: {FITTED_PREFIX + name: tensor for name, tensor in fitted.items()}}
        return self._fitted[step_info.step]

    def optimizer_tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}/{key}": tensor
            for name, optimizer in self.optimizers.items()
            for key, tensor in state_tensors(optimizer).items()
        }

    @property
    def optimizer_layout(self) -> str:
        """Saved optimizer state fits only an engine with the same layout."""
        return self.settings.optimizer

    def update(self, indexes: Sequence[int], step_info: StepInfo, lr: float, micro_batch_size: int) -> Outcome:
        """One step of every optimizer on these training examples, as if they were a single batch."""
        self.task.train()
        share = list(enumerate(indexes))[distributed.rank() :: distributed.world_size()]
        micro_batches = self.micro_batches(share, step_info, micro_batch_size)
        total = sum(distributed.all_gather(sum(self.task.loss_denominator(batch) for _, batch in micro_batches)))
        while (sums := self._gradients_if_they_fit(micro_batches, step_info, total)) is None and micro_batch_size > 1:
            micro_batch_size = math.ceil(min(micro_batch_size, len(share)) / 2)
            release_memory()
            micro_batches = self.micro_batches(share, step_info, micro_batch_size)
        reports = distributed.all_gather((sums, micro_batch_size))
        if any(sums is None for sums, _ in reports):
            raise InputError(NO_MEMORY)
        metrics = {name: sum(sums.get(name, 0) for sums, _ in reports) for name in reports[0][0]}
        norms, applied = self._step(lr, all(map(math.isfinite, metrics.values())))
        if applied:
            self.task.after_update(step_info)
        return Outcome(metrics, norms, applied, min(size for _, size in reports))

    def micro_batches(
        self, share: Sequence[tuple[int, int]], step_info: StepInfo, micro_batch_size: int
    ) -> list[tuple[int, Batch]]:
        """`share` pairs each example's place in the update with its index. A batch is known by its first place."""
        micro_batches = []
        for group in in_groups(share, micro_batch_size):
            rngs = [generator(self.settings.seed, self.stage.name, step_info.step, place) for place, _ in group]
            self.seed(step_info.step, group[0][0])
            examples = [self.stage.training[index] for _, index in group]
            micro_batches.append((group[0][0], self.task.collate(examples, rngs, step_info)))
        return micro_batches

    def gradients(
        self, micro_batches: Sequence[tuple[int, Batch]], step_info: StepInfo, total: float
    ) -> dict[str, float]:
        """Add these micro-batches' part of the update's gradient, and return their part of its metrics."""
        sums: Counter[str] = Counter()
        for place, batch in micro_batches:
            self.seed(step_info.step, place)
            losses, part = self.losses(batch, step_info), self.task.loss_denominator(batch) / total
            objective = losses.objective * part
            (self.accelerator.scaler.scale(objective) if self.accelerator.scaler else objective).backward()
            sums.update(weighted(losses, part))
        return dict(sums)

    def losses(self, batch: Batch, step_info: StepInfo) -> Losses:
        with self.accelerator.autocast():
            return self.task(send_to_device(batch, self.device), step_info)

    def evaluate(self, examples: Sequence[Example], step_info: StepInfo, micro_batch_size: int) -> dict[str, float]:
        """With the same crops, masks and noise every time."""
        self.task.eval()
        sums: Counter[str] = Counter()
        total = 0.0
        for group in in_groups(sorted(enumerate(examples), key=lambda pair: pair[1].clip.seconds), micro_batch_size):
            self.seed("validation", group[0][0])
            rngs = [generator(self.settings.seed, "validation", place) for place, _ in group]
            with torch.no_grad():
                batch = self.task.collate([example for _, example in group], rngs, step_info)
                weight = self.task.loss_denominator(batch)
                sums.update(weighted(self.losses(batch, step_info), weight))
            total += weight
        return {name: value / total for name, value in sums.items()}

    def _gradients_if_they_fit(
        self, micro_batches: Sequence[tuple[int, Batch]], step_info: StepInfo, total: float
    ) -> dict[str, float] | None:
        self.task.zero_grad()
        try:
            return self.gradients(micro_batches, step_info, total)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None

    def _step(self, lr: float, losses_finite: bool) -> tuple[dict[str, float], bool]:
        scaler, norms = self.accelerator.scaler, {}
        for name, optimizer in self.optimizers.items():
            parameters = parameters_of(optimizer)
            _all_reduce_gradients(parameters)
            if scaler:
                scaler.unscale_(optimizer)
            norm = torch.nn.utils.get_total_norm([each.grad for each in parameters if each.grad is not None])
            if self.settings.clip_norm:
                torch.nn.utils.clip_grads_with_norm_(parameters, self.settings.clip_norm, norm)
            norms[name] = norm.item()
        applied = losses_finite and all(map(math.isfinite, norms.values()))
        for optimizer in self.optimizers.values() if applied else []:
            set_lr(optimizer, lr)
            optimizer.step()
        if scaler:
            scaler.update()
        return norms, applied

    def _placement(self) -> dict[str, Any]:
        return {"cpu": self.stage.device == "cpu"}

    def _distribute(self) -> None:
        """Called once the weights are in place."""

    def _restore_optimizers(self, tensors: Mapping[str, Tensor]) -> None:
        for name, optimizer in self.optimizers.items():
            restore_state(optimizer, dict(under(f"{name}/", tensors)))


def move_to(module: torch.nn.Module, device: torch.device) -> None:
    """Unlike `module.to`, this skips tensors that are there already: quantized ones break if they are moved again."""
    module._apply(lambda tensor: tensor if tensor.device.type == device.type else tensor.to(device))


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    return ((name.removeprefix(prefix), tensor) for name, tensor in tensors.items() if name.startswith(prefix))


def weighted(losses: Losses, weight: float) -> dict[str, float]:
    metrics = {"loss": losses.objective} | losses.metrics
    values = torch.stack([value.detach().float().reshape(()) for value in metrics.values()]).tolist()
    return {name: value * weight for name, value in zip(metrics, values, strict=True)}


def _all_reduce_gradients(parameters: Sequence[Tensor]) -> None:
    gradients = []
    for parameter in parameters:
        if parameter.grad is None:  # unused in this process's share, but perhaps not in another's
            parameter.grad = torch.zeros_like(parameter)
        gradients.append(parameter.grad)
    if distributed.world_size() > 1:
        for pending in [torch.distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
            pending.wait()
