"""A base saying a clip with the recording's timing and pitch."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from voicekiln.audio.spectra import bandwidth_hz
from voicekiln.recipes.piper.alignment import MonotonicAlignmentSearch
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.pitch import FEWEST_VOICED_FRAMES, LatentPitchProbe, within_reach
from voicekiln.recipes.piper.posterior import Posterior, magnitudes
from voicekiln.recipes.piper.tokens import STORED_RMS, recorded_audio, stored_audio
from voicekiln.recipes.piper.wavenet import flow_forward
from voicekiln.tokenizers.cache import Tokens

FRAME_SHIFTS = (-0.6, 0.8)  # in log pitch: a frame may go further than a whole voice
SMOOTHING_FRAMES = 3


class Aligner:
    def __init__(
        self, base: Base, network: Network, posterior: Posterior, probe: LatentPitchProbe, device: str
    ) -> None:
        self._base, self._device = base, device
        self._network, self._posterior, self._probe = network.to(device), posterior.to(device), probe.to(device)

    @torch.no_grad()
    def analyse(self, tokens: Tokens) -> Tokens:
        """By id, "text" (the text encoder's output) and "durations". By frame, "latent" and what `_at_pitch` gives."""
        ids = torch.from_numpy(tokens["ids"]).to(self._device)
        text = self._network.encode_text(ids)[None]
        mean, log_deviation = self._network.prior(text)
        audio = torch.from_numpy(stored_audio(tokens)).to(self._device)
        spectra = magnitudes(audio[None] * self._posterior.level / STORED_RMS)
        mask = torch.ones_like(spectra[:, :1])
        heard = flow_forward(self._network.flow, self._posterior(spectra, mask)[0], mask)
        sizes = torch.tensor([[spectra.shape[2], len(ids)]])
        path = MonotonicAlignmentSearch(heard, mean, log_deviation, sizes).paths()[0]
        seeded = np.random.default_rng(tokens["ids"])
        noise = torch.from_numpy(seeded.standard_normal(heard.shape, np.float32)).to(self._device)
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
        shifted = prior_sample + self._probe.direction[:, None] * torch.from_numpy(shifts).to(self._device)
        latent = self._network.flow_reverse(shifted)
        # The pitch follows a shift only roughly. What it falls short by is counted as the base being further off.
        shortfall = np.nanmedian(np.append(own + shifts - self._log_pitch(latent), 0))
        return latent, {"base_pitch": (own - shortfall).astype(np.float32), "wanted_pitch": own + gaps}

    def _log_pitch(self, latent: Tensor) -> np.ndarray:
        return self._probe.log_pitch(latent)[0].cpu().numpy()
