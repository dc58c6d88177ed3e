"""Which phoneme each frame of a recording belongs to. Piper ships its own search uncompiled."""

import numba
import numpy as np
import torch
from torch import Tensor


@torch.no_grad()
def align(latent: Tensor, mean: Tensor, log_deviation: Tensor, frames: Tensor, ids: Tensor) -> Tensor:
    """The likeliest phoneme of each frame, (batch, frames), taking them in order and skipping none.

    `latent` is (batch, width, frames); the phonemes' Gaussians are (batch, width, ids); the last two are lengths.
    """
    with torch.autocast(latent.device.type, enabled=False):
        latent = latent.float().mT
        precision = (-2 * log_deviation).exp()
        constant = (log_deviation + mean.square() * precision / 2).sum(dim=1, keepdim=True)
        likelihood = (latent @ (mean * precision) - latent.square() @ precision / 2 - constant).cpu().numpy()
    paths = np.zeros(likelihood.shape[:2], np.int64)
    for row, (frame_count, id_count) in enumerate(zip(frames.tolist(), ids.tolist(), strict=True)):
        paths[row, :frame_count] = best_path(likelihood[row, :frame_count, :id_count].astype(np.float64))
    return torch.from_numpy(paths).to(latent.device)


@numba.njit(cache=True)
def best_path(likelihood: np.ndarray) -> np.ndarray:
    """Viterbi's search through (frames, ids), from the first id to the last."""
    frames, ids = likelihood.shape
    total = np.full((frames, ids), -np.inf)
    total[0, 0] = likelihood[0, 0]
    for frame in range(1, frames):
        total[frame, 0] = total[frame - 1, 0] + likelihood[frame, 0]
        for at in range(1, min(ids, frame + 1)):
            total[frame, at] = max(total[frame - 1, at], total[frame - 1, at - 1]) + likelihood[frame, at]
    path = np.zeros(frames, np.int64)
    at = ids - 1
    for frame in range(frames - 1, 0, -1):
        path[frame] = at
        if at > 0 and total[frame - 1, at - 1] > total[frame - 1, at]:
            at -= 1
    return path
