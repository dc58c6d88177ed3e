"""Which speaker of a multi-speaker base is nearest to the recordings, in pitch and in the colour of the voice."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from voicekiln.audio.decode import resample
from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.audio.spectra import log_mel
from voicekiln.audio.types import Audio
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import Progress
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.network import read_network

SENTENCE = "1, 2, 3, 45, 678."  # espeak reads numbers in every language
RATE, BANDS = 16_000, 16
PITCH_STEP, COLOUR_STEP = 0.06, 0.25  # in natural logs: a semitone counts as much as 2 dB in every band


def nearest_speaker(base: Base, recordings: Sequence[Audio], progress: Progress) -> int:
    return int(np.square(np.array(_profiles(base, progress)) - _profile(recordings)).sum(axis=1).argmin())


def _profile(recordings: Sequence[Audio]) -> list[float]:
    mel = np.concatenate([log_mel(resample(*audio, RATE), RATE, BANDS) for audio in recordings], axis=1)
    loudness = mel.mean(axis=0)
    colour = mel[:, loudness >= np.median(loudness)].mean(axis=1)
    colour = (colour - colour.mean()) / (COLOUR_STEP * np.sqrt(BANDS))
    return [float(np.log(median_pitch_hz(recordings)) / PITCH_STEP), *colour.tolist()]


@torch.no_grad()
def _profiles(base: Base, progress: Progress) -> list[list[float]]:
    path = cache_folder() / "piper" / f"{fingerprint('speakers', 2, base.digest)}.json"
    with suppress(OSError, ValueError):
        return read_json(path)
    network = read_network(layers := base.layers(), base.source)
    text = base.phonemizer.sample_text(SENTENCE)
    ids, profiles = torch.tensor(base.phonemizer.ids(next(base.phonemizer.phrases(text)))), []
    for speaker in progress.each("Hearing each of the base's speakers, once only", range(base.speakers)):
        network.select_speaker(layers, speaker)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            speech = network.decode(network.sample_latent(ids, noise_scale=0.667, duration_noise=0))[0]
        profiles.append(_profile([Audio(speech.numpy(), base.rate)]))
    write_json(path, profiles)
    return profiles
