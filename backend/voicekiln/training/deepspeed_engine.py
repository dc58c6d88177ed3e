"""DeepSpeed ZeRO: the same updates, with the optimizer's state sharded across the ranks."""

import importlib.util
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from accelerate import DeepSpeedPlugin
from torch import Tensor

from voicekiln.contract.task import StepInfo
from voicekiln.devices import choose_device
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.training import distributed
from voicekiln.training.engine import Engine, Outcome, under, weighted
from voicekiln.training.optimizers import restore_state, set_lr, state_tensors
from voicekiln.training.stage import Stage


def engine_for(stage: Stage, progress: Progress) -> Engine:
    return ZeroEngine(stage, progress) if stage.settings.zero_stage else Engine(stage, progress)


class ZeroEngine(Engine):
    """DeepSpeed communicates in every backward pass, so here a lack of memory cannot be mended in mid-run."""

    def __init__(self, stage: Stage, progress: Progress) -> None:
        if importlib.util.find_spec("deepspeed") is None:
            raise InputError('zero_stage needs DeepSpeed. Run pip install "voicekiln[deepspeed]", or set it to 0.')
        if stage.settings.optimizer != "adamw" or stage.settings.precision == "fp16":
            raise InputError(
                'zero_stage works with the optimizer "adamw", in bf16 or fp32. Change those, or set it to 0.'
            )
        if stage.device != choose_device():  # Accelerate drops the plugin if it is told to keep to the CPU
            raise InputError('DeepSpeed chooses the device itself. Set device to "auto", or zero_stage to 0.')
        super().__init__(stage, progress)
        if len(self.optimizers) > 1:
            raise InputError("DeepSpeed drives one optimizer, and this recipe has several. Set zero_stage to 0.")

    @property
    def optimizer_layout(self) -> str:
        return f"zero over {distributed.world_size()}"

    def update(self, indexes: Sequence[int], step_info: StepInfo, lr: float, micro_batch_size: int) -> Outcome:
        self.task.train()
        micro_batches = self.micro_batches(
            list(enumerate(indexes))[distributed.rank() :: distributed.world_size()], step_info, micro_batch_size
        )
        weights = [self.task.loss_denominator(batch) for _, batch in micro_batches]
        everyone = distributed.all_gather(weights)
        total, rounds = sum(map(sum, everyone)), max(map(len, everyone))
        if len(micro_batches) < rounds:  # all ranks must make as many backward passes, so pad with weight 0
            micro_batches += self.micro_batches([(0, indexes[0])], step_info, 1) * (rounds - len(micro_batches))
        sums: Counter[str] = Counter()
        for turn, (place, batch) in enumerate(micro_batches):
            self.seed(step_info.step, place)
            self._zero.set_gradient_accumulation_boundary(turn == rounds - 1)
            losses, part = self.losses(batch, step_info), weights[turn] / total if turn < len(weights) else 0.0
            self._zero.backward(losses.objective * part * distributed.world_size())  # it averages over the ranks
            sums.update(weighted(losses, part))
        reports = distributed.all_gather(dict(sums))
        set_lr(self._inner, lr)
        self._zero.step()  # which skips an update whose gradients are not finite
        applied = not self._zero.optimizer.overflow
        if applied:
            self.task.after_update(step_info)
        norm = float(self._zero.get_global_grad_norm() or 0) if applied else math.nan
        metrics = {name: sum(report[name] for report in reports) for name in sums}
        return Outcome(metrics, dict.fromkeys(self.optimizers, norm), applied, micro_batch_size)

    def optimizer_tensors(self) -> dict[str, Tensor]:
        shards = distributed.all_gather({name: tensor.cpu() for name, tensor in state_tensors(self._inner).items()})
        return {f"{rank}/{name}": tensor for rank, shard in enumerate(shards) for name, tensor in shard.items()}

    def _placement(self) -> dict[str, Any]:
        config = {
            "zero_optimization": {"stage": self.settings.zero_stage},
            "gradient_clipping": self.settings.clip_norm,
            "gradient_accumulation_steps": 1,  # `update` marks the boundaries itself
            "train_micro_batch_size_per_gpu": self.settings.batch_size,
        }
        return {"deepspeed_plugin": DeepSpeedPlugin(hf_ds_config=config)}

    def _distribute(self) -> None:
        (self._inner,) = self.optimizers.values()
        self._zero, _ = self.accelerator.prepare(self.task, self._inner)
        self._zero.optimizer.check_grad_overflow = True

    @torch.no_grad()
    def _restore_optimizers(self, tensors: Mapping[str, Tensor]) -> None:
        restore_state(self._inner, dict(under(f"{distributed.rank()}/", tensors)))
