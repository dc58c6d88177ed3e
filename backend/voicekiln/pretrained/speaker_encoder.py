"""Speaker embeddings. Likeness is the cosine similarity to the centroid of the speaker's recordings."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from voicekiln.audio.cepstra import speech_cepstra
from voicekiln.audio.types import SCORING_RATE
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.progress import SILENT, Progress

VERIFICATION_MODEL = "microsoft/wavlm-base-plus-sv"
FALLBACK_MODEL = "facebook/wav2vec2-base-960h"
EARLY_LAYERS = 2  # later ones encode content rather than the speaker
MIN_S, MAX_S = 1, 8


class SpeakerEncoder(ABC):
    description: str  # shown beside the scores, since figures of different encoders cannot be compared
    hears_room = False  # and takes another speaker in the same one for more alike

    def __init__(self, folder: Path, architecture: Any, device: str, **changes: Any) -> None:
        from transformers import Wav2Vec2FeatureExtractor

        from voicekiln.pretrained.loading import load_whole

        try:
            self.extractor = Wav2Vec2FeatureExtractor.from_pretrained(folder)
        except OSError as error:
            raise InputError(f"{folder} does not hold a whole speech model. Download or copy it again.") from error
        model = load_whole(architecture, folder, f"the model in {folder}", optional=("masked_spec_embed",), **changes)
        self.model, self.device = model.to(device), device

    @torch.inference_mode()
    def embed(self, samples: np.ndarray) -> np.ndarray:
        """An L2-normalised embedding, from samples at 16 kHz."""
        # Repeated up to a whole half second, since torch holds on to 40 MB for each length that it meets.
        seconds = np.clip(np.ceil(len(samples) / SCORING_RATE * 2) / 2, MIN_S, MAX_S)
        samples = np.resize(samples, round(seconds * SCORING_RATE))
        inputs = self.extractor(samples, sampling_rate=SCORING_RATE, return_tensors="pt").input_values.to(self.device)
        return torch.nn.functional.normalize(self.vector(inputs), dim=0).cpu().numpy()

    @abstractmethod
    def vector(self, inputs: torch.Tensor) -> torch.Tensor: ...


class XVectorEncoder(SpeakerEncoder):
    def __init__(self, name: str, progress: Progress, device: str) -> None:
        folder = fetch_model(name, progress)
        from transformers import AutoModelForAudioXVector

        super().__init__(folder, AutoModelForAudioXVector, device)
        self.description = f"the speaker-verification model {Path(name).name}"

    def vector(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.model(inputs).embeddings[0]


class LayerStatisticsEncoder(SpeakerEncoder):
    hears_room = True

    def __init__(self, name: str, progress: Progress, device: str) -> None:
        folder = fetch_model(name, progress)
        from transformers import Wav2Vec2Model

        super().__init__(folder, Wav2Vec2Model, device, num_hidden_layers=EARLY_LAYERS)
        self.description = f"statistics of the cepstrum and of the early layers of {Path(name).name}"

    def vector(self, inputs: torch.Tensor) -> torch.Tensor:
        layers = self.model(inputs, output_hidden_states=True).hidden_states  # each (1, time, features)
        # The last layer tells real speakers apart best, but takes an early checkpoint's artefacts for another person.
        # The first layer and the MFCCs are robust to them.
        cepstra = torch.from_numpy(speech_cepstra(inputs[0].cpu().numpy(), SCORING_RATE)).to(inputs)
        return torch.cat([_mean_over_std(frames) for frames in (layers[0][0], layers[-1][0], cepstra)])


def _mean_over_std(frames: torch.Tensor) -> torch.Tensor:
    """Features that are constant over an utterance encode the speaker, and those that vary encode the content.

    tanh keeps the few that are large for every speaker from dominating, so no cohort normalisation is needed.
    """
    return torch.nn.functional.normalize(
        torch.tanh(2 * frames.mean(0) / frames.std(0, correction=0).clamp_min(1e-6)), dim=0
    )


def load_speaker_encoder(progress: Progress = SILENT, device: str = "cpu") -> SpeakerEncoder:
    try:
        return XVectorEncoder(os.environ.get("VOICEKILN_SPEAKER_MODEL") or VERIFICATION_MODEL, progress, device)
    except InputError as error:  # it cannot be downloaded, or is not a whole model
        encoder = LayerStatisticsEncoder(
            os.environ.get("VOICEKILN_FALLBACK_SPEAKER_MODEL") or FALLBACK_MODEL, progress, device
        )
        cause = type(error.__cause__ or error).__name__
        progress.note(
            f"The speaker-verification model could not be had ({cause}): likeness uses {encoder.description}."
        )
        return encoder


def centre(vectors: Sequence[np.ndarray]) -> np.ndarray:
    mean = np.mean(vectors, axis=0)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)
