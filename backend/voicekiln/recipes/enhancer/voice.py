"""Cleaning a recording of any length, in overlapping windows of the length that the model was trained on."""

import numpy as np
import torch
from torch import Tensor

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import amplify, frame_levels_db, speech_level_db
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel, SynthesisOptions
from voicekiln.recipes.enhancer import features
from voicekiln.recipes.enhancer.network import Condition, Network
from voicekiln.recipes.enhancer.noises import RATE, db_to_amplitude
from voicekiln.recipes.enhancer.settings import EnhancerOptions

LEVEL_DB = -26.0  # every input is normalised to this speech level
OVERLAP = 1 / 3
WINDOWS_PER_BATCH = 16
TOP_BANDS = 8


class Enhancer(InferenceModel):
    def __init__(self, network: Network, window_s: float) -> None:
        self.network, self.length = network, features.window_length(window_s)

    def convert(self, recording: Audio, synthesis: SynthesisOptions) -> Audio:
        """At the recording's own rate and level, unless bands are to be restored that this rate cannot hold."""
        options, (samples, rate) = EnhancerOptions(**synthesis.options), recording
        resampled = resample(samples, rate, RATE)
        scale = db_to_amplitude(LEVEL_DB - speech_level_db(frame_levels_db(resampled, RATE)))
        cleaned, top_gains = self._cleaned(resampled * scale, options, synthesis)
        if options.waveform != "mask" and rate < RATE:
            return Audio(amplify(cleaned / scale, 1), RATE)

        def at_own_rate(sound: np.ndarray) -> np.ndarray:
            return np.pad(resample(sound, RATE, rate), (0, 8))[: len(samples)]

        result = at_own_rate(cleaned / scale)
        if rate != RATE:  # frequencies above the model's Nyquist take the gain of its highest bands
            places = np.linspace(0, len(top_gains) - 1, len(samples), dtype=np.float32).astype(np.int32)
            result += (samples - at_own_rate(resampled)) * top_gains[places.clip(max=len(top_gains) - 1)]
        return Audio(amplify(result, 1) if np.abs(result).max() > 1 else result, rate)

    def clean_mel(self, mel: Tensor, options: EnhancerOptions, generator: torch.Generator) -> Tensor:
        condition = Condition.from_mel(mel)
        takes = options.takes if options.randomness else 1
        starts = options.randomness * torch.randn((takes, *mel.shape), generator=generator).to(mel.device)
        return torch.stack([self.network.sample(x, condition, options.steps, options.guidance) for x in starts]).mean(0)

    def _cleaned(
        self, samples: np.ndarray, options: EnhancerOptions, synthesis: SynthesisOptions
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sound, and the gain of the highest bands in each frame."""
        length, hop = self.length, features.HOP
        filled = np.resize(samples, max(length, -(-len(samples) // hop) * hop))
        overlap = round(length * OVERLAP / hop) * hop
        starts = [*range(0, len(filled) - length, length - overlap), len(filled) - length]
        fade = np.minimum(np.minimum(np.arange(length) + 1, np.arange(length, 0, -1)), overlap).astype(np.float32)
        total, weights, top_gains = (
            np.zeros_like(filled),
            np.zeros_like(filled),
            np.ones(len(filled) // hop, np.float32),
        )
        generator = torch.Generator().manual_seed(synthesis.seed or 0)
        groups = [starts[at : at + WINDOWS_PER_BATCH] for at in range(0, len(starts), WINDOWS_PER_BATCH)]
        for group in synthesis.progress.each("Cleaning", groups):
            windows = torch.from_numpy(np.stack([filled[start : start + length] for start in group]))
            sounds, gains = self._windows(windows.to(self.network.time_rates.device), options, generator)
            for start, sound, top in zip(group, sounds.cpu().numpy(), gains[..., -TOP_BANDS:].mean(-1), strict=True):
                total[start : start + length] += sound * fade
                weights[start : start + length] += fade
                top_gains[start // hop : (start + length) // hop] = top.cpu().numpy()
        return (total / weights)[: len(samples)], top_gains[: -(-len(samples) // hop)]

    def _windows(self, windows: Tensor, options: EnhancerOptions, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        degraded = features.normalised_log_mel(windows)
        clean = self.clean_mel(degraded, options, generator)
        gain_floor = db_to_amplitude(-options.reduction_db)  # residual noise masks spectral holes, which sound worse
        # The Wiener gain: the speech's share of the power. Its share of the magnitude would leave much more noise.
        gains = gain_floor + (1 - gain_floor) * (2 * features.DEVIATION * (clean - degraded)).clamp(max=0).exp()
        if options.waveform == "mask":
            return features.apply_mel_mask(windows, gains), gains
        iterations = features.GRIFFIN_LIM_ITERATIONS if options.waveform == "griffin_lim" else 0
        return gain_floor * windows + (1 - gain_floor) * features.invert_mel(windows, clean, iterations), gains
