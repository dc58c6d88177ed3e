"""Trained with the usual damage, and tested on held-out sentences with white noise at 5 dB.

The noisy input is further from the clean spectrum than a constant is, so the baselines are fitted ones.
"""

import numpy as np
import torch

from benchmarks.learned import Figure
from voicekiln.audio.distance import si_sdr_db
from voicekiln.audio.levels import frame_levels_db, speech_level_db
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.recipes.enhancer.features import HOP, denormalise, normalised_log_mel
from voicekiln.recipes.enhancer.noises import RATE, db_to_amplitude, mix_at_snr
from voicekiln.recipes.enhancer.settings import EnhancerOptions
from voicekiln.recipes.enhancer.voice import LEVEL_DB
from voicekiln.recipes.waveforms import Waveforms
from voicekiln.speaking.voices import NamedVoice

SETTINGS = {"steps": 1500, "training_subset": 0, "validate_every": 500}
SNR_DB = 5
FITTED_CLIPS = 100
SAMPLING = EnhancerOptions(randomness=1, takes=4, steps=4)  # one sample carries its own variance


def with_noise(run, clips, seed):
    """Pairs of clean and noisy sound, at the level that the model hears."""
    read, draw = Waveforms(run.project, RATE), np.random.default_rng(seed)
    for clean in map(read, clips):
        noisy = mix_at_snr(clean, draw.standard_normal(len(clean)), SNR_DB)
        scale = db_to_amplitude(LEVEL_DB - speech_level_db(frame_levels_db(noisy, RATE)))
        yield clean * scale, noisy * scale


def windows_of(sounds, length):
    """Mels of the length that the model takes. A short clip is repeated to fill one."""
    filled = [np.resize(sound, max(1, len(sound) // length) * length) for sound in sounds]
    return normalised_log_mel(torch.from_numpy(np.concatenate(filled).reshape(-1, length)))


def with_ones(values):
    return torch.cat([values, torch.ones_like(values[..., :1])], dim=-1).double()


def least_squares(inputs, outputs):
    return torch.linalg.lstsq(with_ones(inputs), outputs.double(), driver="gelsd").solution


def figures(run):
    enhancer, snapshot = NamedVoice(run, "export").load(), run.snapshot()
    held_out = list(with_noise(run, snapshot["validation"], 1))
    fitted = with_noise(run, snapshot["train"][:FITTED_CLIPS], 2)
    clean, noisy = (windows_of(sounds, enhancer.length) for sounds in zip(*held_out, strict=True))
    y, x = (windows_of(sounds, HOP * 64).flatten(0, 1) for sounds in zip(*fitted, strict=True))

    def distance(mel):
        return (denormalise(mel).flatten() - denormalise(clean).flatten()).abs().mean().item()

    frames = noisy.flatten(0, 1)
    affine = (with_ones(frames.T[..., None]) @ least_squares(x.T[..., None], y.T[..., None]))[..., 0].T
    generator = torch.Generator().manual_seed(0)
    made = enhancer.clean_mel(noisy, SAMPLING, generator)
    yield Figure("log-mel L1", distance(made), "per-band affine fit", distance(affine))
    yield Figure(
        "the same", distance(made), "linear regression", distance(with_ones(frames) @ least_squares(x, y)), None
    )
    swapped = enhancer.clean_mel(noisy.roll(len(noisy) // 2, 0), SAMPLING, generator)
    yield Figure("the same", distance(made), "from another clip", distance(swapped), 0.3)

    before = np.mean([si_sdr_db(given, truth) for truth, given in held_out])
    after = np.mean(
        [
            si_sdr_db(enhancer.convert(Audio(given, RATE), SynthesisOptions()).samples, truth)
            for truth, given in held_out
        ]
    )
    yield Figure("SI-SDR (dB)", after, "noisy input", before, 3, higher_is_better=True)
