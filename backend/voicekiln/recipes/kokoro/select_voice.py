"""The voice to start from: a blend of the stock voices nearest to the recordings, or else a neutral one."""

import math

import numpy as np
import torch

from voicekiln.audio.decode import resample
from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clip_audio import typical_recordings
from voicekiln.errors import InputError
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.features import VOICED_ABOVE_HZ, alignment_mel
from voicekiln.recipes.kokoro.graph import RATE
from voicekiln.recipes.kokoro.loading import load_aligner
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.settings import KokoroSettings
from voicekiln.recipes.kokoro.styles import NEUTRAL, stock_voices, style_for

BLENDED = 3
NEUTRAL_BOUNDARY_HZ = 150  # between the pitches of the two neutral voices
FARTHEST_PITCH = 0.3  # in natural logs: 5 semitones
PITCH_STEP, TIMBRE_STEP = 0.12, 0.25  # two semitones count as much as 2 dB in every band
SENTENCE = "The old yellow boat was easy to push along the shore, even in June."


def select_voice(base: Base, context: Context[KokoroSettings]) -> str:
    progress = context.progress
    progress.update("Choosing a voice to start from")
    recordings = typical_recordings(context.project, context.clips)
    pitch_hz = median_pitch_hz(recordings)
    name = NEUTRAL[0] if pitch_hz > NEUTRAL_BOUNDARY_HZ else NEUTRAL[1]
    if stock := _load_stock_voices(base, context.language):
        mel = np.concatenate([alignment_mel(resample(*recording, RATE)) for recording in recordings])
        name = "+".join(_nearest(base, context, stock, pitch_hz, _timbre(mel))) or name
    progress.note(f"Starting from Kokoro's voice {name}, for recordings at about {pitch_hz:.0f} Hz.")
    return name


def _load_stock_voices(base: Base, language: str) -> dict[str, np.ndarray]:
    voices = {}
    for name in stock_voices(language):
        try:
            voices[name] = base.voice(name)
        except InputError:  # the rest would fail as slowly, and a neutral voice serves as well
            break
    return voices


@torch.no_grad()
def _nearest(
    base: Base, context: Context[KokoroSettings], voices: dict[str, np.ndarray], pitch_hz: float, timbre: np.ndarray
) -> list[str]:
    aligner = load_aligner(base, context.settings, context.device)
    network = aligner.network
    reader, distances = Phonemizer(base.vocabulary, "en"), {}
    ids = reader.ids(reader.sentences(SENTENCE)[0])
    encoded = network.encode_text(ids)
    for name in context.progress.each("Comparing Kokoro's voices with the recordings", voices):
        style = torch.tensor(style_for(voices[name], len(ids)), device=context.device)
        durations, pitch, energy = network.predict(encoded, style)
        mel = aligner.predicted_mel(network.decode(encoded.text, durations, pitch, energy, style))
        if (apart := abs(math.log(pitch[pitch > VOICED_ABOVE_HZ].median() / pitch_hz))) < FARTHEST_PITCH:
            distances[name] = (apart / PITCH_STEP) ** 2 + np.square((_timbre(mel) - timbre) / TIMBRE_STEP).mean()
    return sorted(distances, key=distances.__getitem__)[:BLENDED]


def _timbre(mel: np.ndarray) -> np.ndarray:
    """The shape of the louder frames' mean spectrum."""
    loudness = mel.mean(axis=1)
    spectrum = mel[loudness >= np.median(loudness)].mean(axis=0)
    return spectrum - spectrum.mean()
