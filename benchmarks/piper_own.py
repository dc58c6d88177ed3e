"""Piper's own training step, as `piper.train` defines it, for benchmarks/clone.py to compare with.

The models and losses are Piper's, at its default weights, rates and segment length. Its Lightning module needs packages
that Voicekiln does not, so the few lines that join them are here, with Voicekiln's alignment search and mel filters.
A published voice lacks the posterior encoder, the discriminators and half of the duration predictor: they start random.
"""

import itertools
import shutil
import sys
import time
import types
import warnings
from pathlib import Path

import torch
from piper.train.vits import commons, losses, models
from torch.nn.utils.rnn import pad_sequence

from voicekiln.audio.levels import amplify
from voicekiln.contract.registry import get_recipe
from voicekiln.recipes.piper.alignment import maximum_path
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.catalog import config_path
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import write_onnx
from voicekiln.recipes.piper.posterior import BINS, magnitudes
from voicekiln.recipes.piper.tokens import STORED_RMS, stored_audio
from voicekiln.recipes.piper.vits.losses import log_mel
from voicekiln.runs.contexts import context_of
from voicekiln.runs.records import Run
from voicekiln.training.batching import Batching
from voicekiln.training.stage_data import TokenizedSplits

SEGMENT_FRAMES, MEL_WEIGHT = 32, 45
MEDIUM = (192, 192, 768, 2, 6, 3, 0.1, "2", (3, 5, 7), ((1, 2), (2, 6), (3, 12)), (8, 8, 4), 256, (16, 16, 8))


def alignment_matrix(likelihood, mask):
    path = torch.zeros_like(likelihood)
    for row, (frames, ids) in enumerate(zip(mask[:, :, 0].sum(1).int(), mask[:, 0].sum(1).int(), strict=True)):
        path[row, range(frames), maximum_path(likelihood[row, :frames, :ids].double().numpy())] = 1
    return path


def whole_model(base: Base):
    """A medium voice in Piper's training form, with its weight norm put back."""
    model = models.SynthesizerTrn(base.config["num_symbols"], BINS, SEGMENT_FRAMES, *MEDIUM)
    state = model.state_dict()
    for name, tensor in base.network().state_dict().items():
        if name in state:
            state[name].copy_(tensor)
        else:
            state[f"{name}_v"].copy_(tensor)
            state[f"{name}_g"].copy_(tensor.norm(dim=(1, 2), keepdim=True))
    return model


def step(model, discriminators, optimizers, examples, gain, rate):
    tokens = [example.tokens() for example in examples]
    ids = [torch.from_numpy(each["ids"]) for each in tokens]
    clips = [torch.from_numpy(amplify(stored_audio(each), gain)) for each in tokens]
    audio = pad_sequence(clips, batch_first=True)
    spectra, frames = magnitudes(audio), torch.tensor([len(clip) // HOP for clip in clips])
    generated, duration, _, starts, _, mask, (_, flowed, mean, log_deviation, _, heard_log_deviation) = model(
        pad_sequence(ids, batch_first=True), torch.tensor(list(map(len, ids))), spectra, frames
    )
    real = commons.slice_segments(audio[:, None], starts * HOP, SEGMENT_FRAMES * HOP)
    wanted = commons.slice_segments(log_mel(spectra, rate), starts, SEGMENT_FRAMES)
    _, verdicts, real_features, made_features = discriminators(real, generated)
    voice_loss = (
        MEL_WEIGHT * torch.nn.functional.l1_loss(log_mel(magnitudes(generated[:, 0]), rate), wanted)
        + losses.kl_loss(flowed, heard_log_deviation, mean, log_deviation, mask)
        + duration.sum()
        + losses.feature_loss(real_features, made_features)
        + losses.generator_loss(verdicts)[0]
    )
    discriminator_loss = losses.discriminator_loss(*discriminators(real, generated.detach())[:2])[0]
    for optimizer, loss in zip(optimizers, (voice_loss, discriminator_loss), strict=True):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def train_like(run: Run, voice: Path) -> tuple[int, float]:
    """From this run's base, with its clips, batches and wall time. Returns the steps, and seconds of audio a second."""
    warnings.simplefilter("ignore", FutureWarning)
    search = sys.modules["piper.train.vits.monotonic_align"] = types.ModuleType("monotonic_align")
    search.maximum_path = alignment_matrix
    recipe, context = get_recipe("piper"), context_of(run)
    examples = TokenizedSplits.tokenized(recipe, context, run.snapshot()).training
    gain = recipe.task(context, "main", examples).level.item() / STORED_RMS
    base = Base.open(run.settings.base).for_language(run.language)
    torch.manual_seed(0)
    model, discriminators = whole_model(base), models.MultiPeriodDiscriminator()
    optimizers = [
        torch.optim.AdamW(model.parameters(), 2e-4, (0.8, 0.99), 1e-9),
        torch.optim.AdamW(discriminators.parameters(), 1e-4, (0.5, 0.9), 1e-9),
    ]
    batching = Batching([example.clip for example in examples], context.settings, processes=1)
    began, audio_s = time.monotonic(), 0.0
    for steps in itertools.count(1):
        batch = [examples[index] for index in batching.at(steps - 1)]
        step(model, discriminators, optimizers, batch, gain, base.rate)
        audio_s += sum(example.clip.seconds for example in batch)
        if (used := time.monotonic() - began) >= run.seconds_used:
            break
    for module in model.dec.modules():
        if hasattr(module, "weight_g"):
            torch.nn.utils.remove_weight_norm(module)
    write_onnx(model, voice)
    shutil.copy(config_path(run.project.path(run.exports[0])), config_path(voice))
    return steps, audio_s / used
