"""A collapsed codebook has a contrastive loss of 0, so the loss counts only beside the codes in use and a control."""

import math
from dataclasses import replace

import numpy as np
import torch

from benchmarks.learned import Figure
from voicekiln.recipes.wav2vec2 import objective
from voicekiln.recipes.wav2vec2.network import RATE
from voicekiln.recipes.waveforms import Waveforms, crop
from voicekiln.speaking.voices import NamedVoice

SETTINGS = {"steps": 800, "crop_seconds": 2, "dropout": 0, "training_subset": 0}
CROPS = 4  # of each held-out clip
FEWEST_CODES = 10


@torch.no_grad()
def figures(run):
    encoder, read, draw = NamedVoice(run, "export").load(), Waveforms(run.project, RATE), np.random.default_rng(0)
    model, length = encoder.model, encoder.window
    sounds = [np.resize(crop(read(clip), length, draw), length) for clip in run.snapshot()["validation"] * CROPS]
    batch = objective.make_batch(model, sounds, draw.spawn(len(sounds)))
    outcome = objective.forward(model, batch)
    found = objective.losses_and_metrics(model.config, batch, outcome)
    # The same masks over the next clip, so that nothing differs but what there is to hear.
    elsewhere = objective.forward(model, batch | {"samples": batch["samples"].roll(1, 0)}).contexts
    control = objective.losses_and_metrics(model.config, batch, replace(outcome, contexts=elsewhere))["accuracy"].item()

    yield Figure("perplexity", found["perplexity"].item(), "least", FEWEST_CODES, higher_is_better=True)
    guessing = math.log(1 + model.config.num_negatives)
    yield Figure("contrastive loss", found["contrastive_loss"].item(), "guessing", guessing, 0.3)
    yield Figure(
        "accuracy", found["accuracy"].item(), "twice another clip's context", 2 * control, higher_is_better=True
    )
