"""DeepSpeed ZeRO: the same updates, with the optimizer's state shared out among the team."""

import importlib.util
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from accelerate import DeepSpeedPlugin
from torch import Tensor

from voicekiln.contract.task import Moment
from voicekiln.devices import choose_device
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.training import distributed
from voicekiln.training.engine import Engine, Outcome, under, weighted
from voicekiln.training.optimizers import restore_state, set_rate, state_tensors
from voicekiln.training.stage import Stage


def engine_for(stage: Stage, progress: Progress) -> Engine:
    return ZeroEngine(stage, progress) if stage.settings.zero_stage else Engine(stage, progress)


class ZeroEngine(Engine):
    """DeepSpeed talks to the team in every backward pass, so here a lack of memory cannot be mended in mid-run."""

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
        return f"zero over {distributed.size()}"

    def update(self, indexes: Sequence[int], moment: Moment, rate: float, pass_size: int) -> Outcome:
        self.task.train()
        passes = self.passes(list(enumerate(indexes))[distributed.rank() :: distributed.size()], moment, pass_size)
        weights = [self.task.weight(batch) for _, batch in passes]
        everyone = distributed.gather(weights)
        total, rounds = sum(map(sum, everyone)), max(map(len, everyone))
        if len(passes) < rounds:  # every process must make as many passes, so the short ones add weightless ones
            passes += self.passes([(0, indexes[0])], moment, 1) * (rounds - len(passes))
        sums: Counter[str] = Counter()
        for turn, (place, batch) in enumerate(passes):
            self.seed(moment.step, place)
            self._zero.set_gradient_accumulation_boundary(turn == rounds - 1)
            losses, part = self.losses(batch, moment), weights[turn] / total if turn < len(weights) else 0.0
            self._zero.backward(losses.objective * part * distributed.size())  # it averages over the team
            sums.update(weighted(losses, part))
        reports = distributed.gather(dict(sums))
        set_rate(self._inner, rate)
        self._zero.step()  # which skips an update whose gradients are not finite
        applied = not self._zero.optimizer.overflow
        if applied:
            self.task.after_update(moment)
        norm = float(self._zero.get_global_grad_norm() or 0) if applied else math.nan
        metrics = {name: sum(report[name] for report in reports) for name in sums}
        return Outcome(metrics, dict.fromkeys(self.optimizers, norm), applied, pass_size)

    def optimizer_tensors(self) -> dict[str, Tensor]:
        shards = distributed.gather({name: tensor.cpu() for name, tensor in state_tensors(self._inner).items()})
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
