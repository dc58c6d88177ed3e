"""The exported weights: an EMA of the trained ones, which may take only a share of their change from the base."""

import torch
from torch import Tensor

WARMUP_STEPS = 9  # so that the average soon forgets the base


@torch.no_grad()
def update_ema(ema: Tensor, goal: Tensor, decay: float, step: int) -> None:
    ema.lerp_(goal, 1 - min(decay, step / (step + WARMUP_STEPS)))


@torch.no_grad()
def restart_from_ema(trained: Tensor, ema: Tensor, base: Tensor | float = 0, share: float = 1) -> None:
    """Give `trained` the values whose share is the EMA, so that a new run begins with the voice that was exported."""
    change, whole = ema - base, (trained - base).norm()
    if change.norm() > 2 * share * whole:  # it was made with a far larger share, and dividing would overshoot
        share = 1
    if share:
        trained.copy_(base + change / share)
