"""A task's optimizers, and their state as plain tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from voicekiln.contract.settings import TrainingSettings
from voicekiln.contract.task import ParamGroup
from voicekiln.errors import InputError

MOMENTS = ("exp_avg", "exp_avg_sq")  # AdamW's
_NUMBER = ":number"  # marks state that an optimizer keeps as a Python number


def build_optimizer(groups: Sequence[ParamGroup], settings: TrainingSettings, device: torch.device) -> Optimizer:
    described = []
    for group in groups:
        for decays in (True, False):
            members = [each for each in group.parameters if (each.ndim > 1 or settings.decay_1d) == decays]
            if members:
                decay = settings.weight_decay * decays if group.weight_decay is None else group.weight_decay
                described.append({"params": members, "weight_decay": decay, "lr_scale": group.lr_scale})
    options: dict[str, Any] = {"lr": 0.0, "betas": (settings.beta1, settings.beta2), "eps": settings.epsilon}
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(described, fused=True, **options)
    if device.type == "mps":
        raise InputError('adamw_8bit does not run on Apple GPUs. Set optimizer to "adamw".')
    from bitsandbytes.optim import AdamW8bit  # slow to import, and on some CPUs it asks the hub for a kernel

    return AdamW8bit(described, **options)


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def set_lr(optimizer: Optimizer, lr: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = lr * group["lr_scale"]


def state_tensors(optimizer: Optimizer) -> dict[str, Tensor]:
    tensors = {}
    for index, parameter in enumerate(parameters_of(optimizer)):
        for key, value in optimizer.state.get(parameter, {}).items():
            if isinstance(value, Tensor):
                tensors[f"{index}.{key}"] = value
            else:
                tensors[f"{index}.{key}{_NUMBER}"] = torch.tensor(value)
    return tensors


def restore_state(optimizer: Optimizer, tensors: Mapping[str, Tensor]) -> None:
    parameters = parameters_of(optimizer)
    for name, tensor in tensors.items():
        index, key = name.split(".", 1)
        parameter = parameters[int(index)]
        value = tensor.item() if key.endswith(_NUMBER) else tensor.to(parameter.device, copy=True)
        if key in MOMENTS and tensor.dtype == torch.bfloat16:  # as a finished run keeps them
            value = tensor.to(parameter)
        optimizer.state[parameter][key.removesuffix(_NUMBER)] = value
