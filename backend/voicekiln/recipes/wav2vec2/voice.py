"""A trained encoder: what it has learned, shown on one recording, and its transformers folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize
from transformers import Wav2Vec2FeatureExtractor

from voicekiln.audio.decode import resample
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Analysis, Context, InferenceModel, Weights
from voicekiln.errors import InputError
from voicekiln.pretrained.loading import quietly
from voicekiln.recipes.wav2vec2 import objective
from voicekiln.recipes.wav2vec2.network import RATE, build, load_folder
from voicekiln.recipes.wav2vec2.settings import Wav2Vec2Settings

MASKINGS = 4
PICTURED_S = 5
EXPLANATION = (
    "Half of the recording was hidden, and the encoder had to pick out each hidden moment among others. More right "
    "answers than by guessing show that it has learned what follows what in such speech. The picture compares every "
    f"moment of the first {PICTURED_S} s with every other: it is bright where the encoder finds them alike."
)


class Encoder(InferenceModel):
    def __init__(self, model: Any, window_s: float) -> None:
        self.model, self.window = model.eval(), round(window_s * RATE)

    @torch.no_grad()
    def analyse(self, recording: Audio) -> Analysis:
        model, samples = self.model, resample(recording.samples, recording.rate, RATE)
        config, windows = model.config, np.array_split(samples, -(-len(samples) // self.window))
        sounds = windows * -(-MASKINGS // len(windows))
        batch = objective.make_batch(model, sounds, [np.random.default_rng(n) for n in range(len(sounds))])
        batch = {name: values.to(model.device) for name, values in batch.items()}
        metrics = objective.losses_and_metrics(config, batch, objective.forward(model, batch))
        if not metrics["loss"].isfinite():
            raise InputError("Its output is invalid, so its weights are damaged.")
        codes = config.num_codevector_groups * config.num_codevectors_per_group
        chance = 1 / (1 + config.num_negatives)
        facts = {
            "Hidden moments recognised": f"{metrics['accuracy']:.0%} (guessing gives {chance:.0%})",
            "Codes in use": f"{metrics['perplexity']:.0f} of {codes}",
        }
        warning = objective.collapse_warning(config, metrics["perplexity"].item())
        frame_s = config.inputs_to_logits_ratio / RATE
        return Analysis(
            facts, self._self_similarity(samples[: PICTURED_S * RATE]), frame_s, "Frames", EXPLANATION, warning
        )

    def _self_similarity(self, samples: np.ndarray) -> list[list[float]]:
        inputs = objective.standardised(samples)[None].to(self.model.device)
        layers = self.model.wav2vec2(inputs, output_hidden_states=True).hidden_states
        frames = layers[len(layers) // 2][0]
        frames = normalize(frames - frames.mean(0), dim=-1)
        return (frames @ frames.T).clamp(0, 1).cpu().double().numpy().round(2).tolist()


def write_encoder(context: Context[Wav2Vec2Settings], weights: Weights, folder: Path) -> list[Path]:
    """The files lie in the folder itself, so that an upload to the Hub loads by its name alone."""
    model, _ = build(context, weights)
    masks_padding = model.config.feat_extract_norm == "layer"
    with quietly():
        model.save_pretrained(folder)
        Wav2Vec2FeatureExtractor(sampling_rate=RATE, return_attention_mask=masks_padding).save_pretrained(folder)
    return sorted(folder.iterdir(), key=lambda file: (file.suffix != ".safetensors", file.name))


def load_encoder(context: Context[Wav2Vec2Settings], folder: Path) -> Encoder:
    model, missing = load_folder(folder, "the exported encoder")
    if missing:
        raise InputError(f"The exported encoder lacks {missing[0]}. Export a checkpoint again.")
    return Encoder(model.to(context.device), context.settings.crop_seconds)
