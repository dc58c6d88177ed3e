"""Semantic tokens with no pretrained quantizer: k-means over one layer of a wav2vec 2.0 or HuBERT."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

from voicekiln.audio.decode import resample
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.files import read_json
from voicekiln.hub import fetch_model
from voicekiln.pretrained.loading import load_whole, model_type
from voicekiln.progress import Progress
from voicekiln.tokenizers.kmeans import fit_centroids, nearest_centroid

RATE = 16_000
KINDS = ("wav2vec2", "hubert", "wavlm")
UNUSED = "masked_spec_embed"  # only pre-training reads it, and many files lack it
MAX_CHUNK_S = 30  # attention's memory grows with the square
MIN_S = 0.1


class LayerEncoder:
    def __init__(self, source: str, layer: int | None, device: str, progress: Progress) -> None:
        """Without a layer, the middle one: the last ones are specialised for whatever the model was trained on."""
        folder = fetch_model(source, progress)
        if model_type(folder) not in KINDS:
            raise InputError(
                f"{source} is not a wav2vec 2.0 or HuBERT model. Give the folder that holds its config.json, "
                "or leave the encoder empty for the usual one."
            )
        model = load_whole(AutoModel, folder, source, optional=(UNUSED,))
        layers = len(model.encoder.layers)
        if layer and layer > layers:
            raise InputError(f"{source} has no layer {layer}. Choose one from 1 to {layers}, or leave the layer empty.")
        del model.encoder.layers[layer or math.ceil(layers / 2) :]
        self._model, self._device, self._normalises = model.to(device), device, _wants_normalising(folder)

    def weights(self) -> list[np.ndarray]:
        return [each.detach().cpu().numpy() for name, each in self._model.named_parameters() if UNUSED not in name]

    @torch.no_grad()
    def features(self, audio: Audio) -> np.ndarray:
        """(frames, width). One recording at a time, since padding would alter every frame."""
        samples = resample(*audio, RATE)
        samples = np.pad(samples, (0, max(0, round(MIN_S * RATE) - len(samples))))
        if self._normalises:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        chunks = torch.tensor(samples, device=self._device).tensor_split(math.ceil(len(samples) / RATE / MAX_CHUNK_S))
        return torch.cat([self._model(chunk[None]).last_hidden_state[0] for chunk in chunks]).float().cpu().numpy()


@dataclass(frozen=True)
class KMeansUnits:
    mean: np.ndarray
    spread: np.ndarray
    centres: np.ndarray

    @classmethod
    def fit(cls, encoder: LayerEncoder, recordings: Sequence[Audio], count: int, progress: Progress) -> "KMeansUnits":
        tracked = progress.each("Fitting semantic tokens to the recordings", recordings)
        features = np.concatenate([encoder.features(audio) for audio in tracked])
        mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-5
        return cls(mean, spread, fit_centroids((features - mean) / spread, count))

    def tokens(self, features: np.ndarray, frames: int) -> np.ndarray:
        """One for each of a codec's `frames`: the nearest in time."""
        tokens = nearest_centroid((features - self.mean) / self.spread, self.centres)
        return tokens[((np.arange(frames) + 0.5) * len(tokens) / frames).astype(int)]


def _wants_normalising(folder: Path) -> bool:
    try:
        return bool(read_json(folder / "preprocessor_config.json")["do_normalize"])
    except (OSError, ValueError, KeyError, TypeError):
        return True  # as transformers' feature extractor assumes
