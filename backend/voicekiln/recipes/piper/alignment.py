"""Monotonic alignment search (MAS) between latent frames and phonemes. Piper ships its own uncompiled."""

import numba
import numpy as np
import torch
from torch import Tensor


class MonotonicAlignmentSearch:
    """The search runs on the CPU. A GPU can be given other work between making this and asking for its `paths`.

    `latent` is (batch, width, frames); the phonemes' Gaussians are (batch, width, ids); `lengths` are frames and ids.
    """

    @torch.no_grad()
    def __init__(self, latent: Tensor, mean: Tensor, log_deviation: Tensor, lengths: Tensor) -> None:
        self._device = latent.device
        with torch.autocast(self._device.type, enabled=False):
            latent = latent.float().mT
            precision = (-2 * log_deviation).exp()
            constant = (log_deviation + mean.square() * precision / 2).sum(dim=1, keepdim=True)
            likelihood = latent @ (mean * precision) - latent.square() @ precision / 2 - constant
        cuda = self._device.type == "cuda"
        self._likelihood, self._lengths = (each.to("cpu", non_blocking=cuda) for each in (likelihood, lengths))
        self._copied = torch.cuda.current_stream(self._device).record_event() if cuda else None

    def paths(self) -> Tensor:
        """The likeliest phoneme of each frame, (batch, frames), taking them in order and skipping none."""
        if self._copied:
            self._copied.synchronize()
        paths = np.zeros(self._likelihood.shape[:2], np.int64)
        for row, (frames, ids) in enumerate(self._lengths.tolist()):
            paths[row, :frames] = maximum_path(self._likelihood[row, :frames, :ids].double().numpy())
        return torch.from_numpy(paths).to(self._device, non_blocking=bool(self._copied))


@numba.njit(cache=True)
def maximum_path(likelihood: np.ndarray) -> np.ndarray:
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
