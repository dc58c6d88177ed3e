"""Which floating-point precision a stage trains in."""

import torch

from voicekiln.contract.settings import TrainingSettings
from voicekiln.errors import InputError


def choose_precision(settings: TrainingSettings, device: str) -> str:
    native_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if settings.precision == "auto":
        return "bf16" if native_bf16 else "fp32"
    if settings.precision == "fp16" and device == "cpu":
        raise InputError('fp16 needs a GPU. Set precision to "auto" to train on the CPU.')
    if settings.precision == "bf16" and device == "cuda" and not native_bf16:
        raise InputError('This GPU has no bf16. Set precision to "fp16" or "auto".')
    return settings.precision
