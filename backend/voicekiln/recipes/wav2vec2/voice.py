"""Showing what an encoder has learned, on one recording."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from voicekiln.audio.decode import resample
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Analysis, InferenceModel
from voicekiln.errors import InputError
from voicekiln.recipes.wav2vec2 import objective
from voicekiln.recipes.wav2vec2.network import RATE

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
