"""Who is speaking, as a vector. Likeness is its cosine to the mean vector of the speaker's recordings."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from voicekiln.errors import Stopped
from voicekiln.hub import cached_model, fetch_model
from voicekiln.progress import SILENT, Progress
from voicekiln.scoring.measures import RATE

VERIFICATION_MODEL = "microsoft/wavlm-base-plus-sv"
FALLBACK_MODEL = "facebook/wav2vec2-base-960h"
EARLY_LAYERS = 2  # later ones forget the speaker in favour of the words
SHORTEST_S, LONGEST_S = 1, 8
HUB_PATIENCE_S = 10


class SpeakerEncoder(ABC):
    description: str  # shown beside the scores, since figures of different encoders cannot be compared

    def __init__(self, folder: Path, architecture: Any, device: str, **changes: Any) -> None:
        from transformers import Wav2Vec2FeatureExtractor

        from voicekiln.recipes.pretrained import load_whole

        self.extractor = Wav2Vec2FeatureExtractor.from_pretrained(folder)
        model = load_whole(architecture, folder, f"the model in {folder}", optional=("masked_spec_embed",), **changes)
        self.model, self.device = model.to(device), device

    @torch.inference_mode()
    def embed(self, samples: np.ndarray) -> np.ndarray:
        """A vector of length 1, from samples at 16 kHz."""
        # Repeated up to a whole half second, since torch holds on to 40 MB for each length that it meets.
        seconds = np.clip(np.ceil(len(samples) / RATE * 2) / 2, SHORTEST_S, LONGEST_S)
        samples = np.resize(samples, round(seconds * RATE))
        inputs = self.extractor(samples, sampling_rate=RATE, return_tensors="pt").input_values.to(self.device)
        return torch.nn.functional.normalize(self.vector(inputs), dim=0).cpu().numpy()

    @abstractmethod
    def vector(self, inputs: torch.Tensor) -> torch.Tensor: ...


class Verifier(SpeakerEncoder):
    def __init__(self, name: str, progress: Progress, device: str) -> None:
        _check_reachable(name)
        folder = fetch_model(name, progress)
        from transformers import AutoModelForAudioXVector

        super().__init__(folder, AutoModelForAudioXVector, device)
        self.description = f"the speaker-verification model {Path(name).name}"

    def vector(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.model(inputs).embeddings[0]


class EarlyLayers(SpeakerEncoder):
    def __init__(self, name: str, progress: Progress, device: str) -> None:
        folder = fetch_model(name, progress)
        from transformers import Wav2Vec2Model

        super().__init__(folder, Wav2Vec2Model, device, num_hidden_layers=EARLY_LAYERS)
        self.description = f"statistics of the early layers of {Path(name).name}"

    def vector(self, inputs: torch.Tensor) -> torch.Tensor:
        frames = self.model(inputs).last_hidden_state[0]  # (time, features)
        # A feature that holds steady through a sentence tells of the speaker, and one that swings tells of the words.
        # Squashing keeps the few that are large for everybody from drowning the rest, so no other speakers are needed.
        return torch.tanh(2 * frames.mean(0) / frames.std(0).clamp_min(1e-6))


def load_speaker_encoder(progress: Progress = SILENT, device: str = "cpu") -> SpeakerEncoder:
    try:
        return Verifier(os.environ.get("VOICEKILN_SPEAKER_MODEL") or VERIFICATION_MODEL, progress, device)
    except Stopped:
        raise
    except Exception as error:
        encoder = EarlyLayers(os.environ.get("VOICEKILN_FALLBACK_SPEAKER_MODEL") or FALLBACK_MODEL, progress, device)
        cause = type(error.__cause__ or error).__name__
        progress.note(
            f"The speaker-verification model could not be had ({cause}): likeness uses {encoder.description}."
        )
        return encoder


def centre(vectors: Sequence[np.ndarray]) -> np.ndarray:
    mean = np.mean(vectors, axis=0)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)


def _check_reachable(name: str) -> None:
    """A download waits long on a dead network, which is wrong where there is something to fall back on."""
    if not Path(name).is_absolute() and not Path(name).is_dir() and not cached_model(name):
        from huggingface_hub import model_info

        model_info(name, timeout=HUB_PATIENCE_S)
