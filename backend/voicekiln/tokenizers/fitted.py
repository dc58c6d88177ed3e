"""A codec fitted to the user's recordings in seconds, with nothing to download: residual k-means on log-mel frames.

Inverting the mel filters would keep the codes' noise and blur the harmonics. So the decoder is fitted too: a linear
map from five decoded frames to the full spectrum, twice a frame. Griffin-Lim then finds phases for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import amplify
from voicekiln.audio.spectra import magnitudes, mel_filters
from voicekiln.audio.types import Audio
from voicekiln.progress import Progress
from voicekiln.tokenizers.kmeans import fit_centroids, nearest_centroid

RATE = 16_000
FFT_SIZE = 1024
BANDS = 80
SAMPLES_PER_FRAME = 320
SPECTRA_PER_FRAME = 2
HOP = SAMPLES_PER_FRAME // SPECTRA_PER_FRAME
CONTEXT_FRAMES = 2  # frames on each side that the decoder reads
RIDGE = 0.02  # as if the decoder's input had noise of this variance, which a model's codes do
MEL_FLOOR, SPECTRUM_FLOOR = 1e-5, 1e-4
PHASE_ITERATIONS, PHASE_MOMENTUM = 32, 0.99


@dataclass
class FittedCodec:
    """Codes are shaped (frames, levels). Each level quantizes the residual of those before it."""

    codebooks: np.ndarray  # (levels, codes, features)
    decoder: np.ndarray  # (inputs and a constant, SPECTRA_PER_FRAME * bins), to log magnitudes

    title = "A codec fitted to your recordings (lower fidelity than EnCodec)"
    frame_rate = RATE // SAMPLES_PER_FRAME

    @classmethod
    def fit(cls, recordings: Sequence[Audio], levels: int, codes: int, progress: Progress) -> "FittedCodec":
        spectra = [_spectra(audio) for audio in recordings]
        mels = np.concatenate([_log_mel(each) for each in spectra])
        residual, codebooks = mels, []
        for _ in progress.each("Fitting a codec to the recordings", range(levels)):
            codebooks.append(centroids := fit_centroids(residual, codes))
            residual = residual - centroids[nearest_centroid(residual, centroids)]
        decoded = np.split(mels - residual, np.cumsum([len(each) for each in spectra])[:-1])
        inputs = np.concatenate([_stack_context(each) for each in decoded])
        return cls(np.stack(codebooks), _fit_decoder(inputs, np.concatenate(spectra).reshape(len(inputs), -1)))

    def encode(self, audio: Audio) -> np.ndarray:
        residual, codes = log_mel_frames(audio), []
        for centroids in self.codebooks:
            codes.append(nearest_centroid(residual, centroids))
            residual = residual - centroids[codes[-1]]
        return np.stack(codes, axis=1)

    def log_mel(self, codes: np.ndarray) -> np.ndarray:
        return self.codebooks[np.arange(codes.shape[1]), codes].sum(axis=1)

    def decode(self, codes: np.ndarray) -> Audio:
        """From all the levels, or only the first few."""
        logs = _stack_context(self.log_mel(codes)) @ self.decoder[:-1] + self.decoder[-1]
        spectra = np.exp(np.minimum(logs, np.log(FFT_SIZE))).reshape(len(codes) * SPECTRA_PER_FRAME, -1)
        return Audio(amplify(_griffin_lim(spectra), 1), RATE)


def log_mel_frames(audio: Audio) -> np.ndarray:
    """The features that are quantized, shaped (frames, BANDS)."""
    return _log_mel(_spectra(audio))


def _spectra(audio: Audio) -> np.ndarray:
    """(frames, SPECTRA_PER_FRAME, bins)"""
    samples = resample(*audio, RATE)
    spectra = magnitudes(np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME)), FFT_SIZE, HOP)[:-1]
    return spectra.reshape(-1, SPECTRA_PER_FRAME, spectra.shape[1])


def _log_mel(spectra: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(spectra[:, 0] @ mel_filters(RATE, FFT_SIZE, BANDS).T, MEL_FLOOR))


def _stack_context(frames: np.ndarray) -> np.ndarray:
    places = np.arange(len(frames))[:, None] + np.arange(-CONTEXT_FRAMES, CONTEXT_FRAMES + 1)
    return frames[places.clip(0, len(frames) - 1)].reshape(len(frames), -1)


def _fit_decoder(inputs: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    spectra = np.maximum(spectra, SPECTRUM_FLOOR)
    centre = inputs.mean(axis=0)
    inputs = inputs - centre
    covariance = inputs.T @ inputs / len(inputs) + RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(covariance, inputs.T @ np.log(spectra) / len(inputs)).astype(np.float32)
    # The constant matches each bin's mean magnitude. Matching its mean logarithm would make everything quieter.
    constant = np.log(spectra.mean(axis=0) / np.exp(inputs @ weights).mean(axis=0)) - centre @ weights
    return np.vstack([weights, constant])


def _griffin_lim(spectra: np.ndarray) -> np.ndarray:
    """With momentum, and from the same phases every time."""
    target = torch.from_numpy(np.pad(spectra, ((0, 1), (0, 0)), mode="edge")).T
    window, length = torch.hann_window(FFT_SIZE), len(spectra) * HOP
    estimate = previous = torch.randn(target.shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    for _ in range(PHASE_ITERATIONS):
        samples = torch.istft(target * estimate.sgn(), FFT_SIZE, HOP, window=window, length=length)
        rebuilt = torch.stft(samples, FFT_SIZE, HOP, window=window, pad_mode="constant", return_complex=True)
        estimate, previous = rebuilt + PHASE_MOMENTUM * (rebuilt - previous), rebuilt
    # The first and last windows are half empty, so the same magnitudes would make a click there.
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1])
    return samples.numpy() * np.minimum(1, from_end / (FFT_SIZE / 2), dtype=np.float32)
