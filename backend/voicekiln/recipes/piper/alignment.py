"""A base saying a clip with the recording's timing and pitch, by monotonic alignment search (MAS)."""

import numba
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from voicekiln.audio.spectra import bandwidth_hz
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.pitch import FEWEST_VOICED_FRAMES, LatentPitchProbe, within_reach
from voicekiln.recipes.piper.posterior import Posterior, magnitudes
from voicekiln.recipes.piper.tokens import STORED_RMS, recorded_audio, stored_audio
from voicekiln.recipes.piper.wavenet import flow_forward
from voicekiln.tokenizers.cache import Tokens

FRAME_SHIFTS = (-0.6, 0.8)  # in log pitch: a frame may go further than a whole voice
SMOOTHING_FRAMES = 3


class MonotonicAlignmentSearch:
    """Piper ships its own uncompiled. It runs on the CPU, and a GPU can be given other work before asking for `paths`.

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


class Aligner:
    def __init__(
        self, base: Base, network: Network, posterior: Posterior, probe: LatentPitchProbe, device: str
    ) -> None:
        self._base, self.device = base, device
        self._network, self._posterior, self._probe = network.to(device), posterior.to(device), probe.to(device)

    @torch.no_grad()
    def analyse(self, tokens: Tokens) -> Tokens:
        """By id, "text" (the text encoder's output) and "durations". By frame, "latent" and what `_at_pitch` gives."""
        ids = torch.from_numpy(tokens["ids"]).to(self.device)
        text = self._network.encode_text(ids)[None]
        mean, log_deviation = self._network.prior(text)
        audio = torch.from_numpy(stored_audio(tokens)).to(self.device)
        spectra = magnitudes(audio[None] * self._posterior.level / STORED_RMS)
        mask = torch.ones_like(spectra[:, :1])
        heard = flow_forward(self._network.flow, self._posterior(spectra, mask)[0], mask)
        sizes = torch.tensor([[spectra.shape[2], len(ids)]])
        path = MonotonicAlignmentSearch(heard, mean, log_deviation, sizes).paths()[0]
        seeded = np.random.default_rng(tokens["ids"])
        noise = torch.from_numpy(seeded.standard_normal(heard.shape, np.float32)).to(self.device)
        sample = mean[:, :, path] + noise * log_deviation[:, :, path].exp() * self._base.scales.noise
        latent, pitches = self._at_pitch(sample, tokens["pitch"])
        return pitches | {
            "text": text[0].T.half().cpu().numpy(),
            "durations": path.bincount(minlength=len(ids)).cpu().numpy(),
            "latent": latent[0].T.half().cpu().numpy(),
            "base_audio": (self._network.decode(latent)[0] * STORED_RMS / self._posterior.level).half().cpu().numpy(),
            "bandwidth_hz": np.array([bandwidth_hz(recorded_audio(tokens), self._base.rate)], np.float32),
        }

    def _at_pitch(self, prior_sample: Tensor, pitch_hz: np.ndarray) -> tuple[Tensor, Tokens]:
        """The latent with each frame shifted to the recording's pitch, and the log pitches before and after.

        They are NaN where there is none.
        """
        latent = self._network.flow_reverse(prior_sample)
        own = self._log_pitch(latent)
        gaps = np.log(np.where(pitch_hz > 0, pitch_hz, np.nan)) - own
        voiced = np.flatnonzero(np.isfinite(gaps))
        if len(voiced) < FEWEST_VOICED_FRAMES:
            return latent, dict.fromkeys(("base_pitch", "wanted_pitch"), np.full_like(own, np.nan))
        usual_gap = float(np.median(gaps[voiced]))
        gaps += within_reach(usual_gap) - usual_gap
        shifts = np.interp(np.arange(len(own)), voiced, gaps[voiced].clip(*FRAME_SHIFTS)).astype(np.float32)
        shifts = gaussian_filter1d(shifts, SMOOTHING_FRAMES)
        shifted = prior_sample + self._probe.direction[:, None] * torch.from_numpy(shifts).to(self.device)
        latent = self._network.flow_reverse(shifted)
        # The pitch follows a shift only roughly. What it falls short by is counted as the base being further off.
        shortfall = np.nanmedian(np.append(own + shifts - self._log_pitch(latent), 0))
        return latent, {"base_pitch": (own - shortfall).astype(np.float32), "wanted_pitch": own + gaps}

    def _log_pitch(self, latent: Tensor) -> np.ndarray:
        return self._probe.log_pitch(latent)[0].cpu().numpy()
