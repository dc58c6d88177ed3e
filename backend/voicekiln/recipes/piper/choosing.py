"""Choosing the base whose pitch is nearest to the recordings'."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from voicekiln.audio.decode import UnreadableAudio, read_audio, resample
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import Progress
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.voice import OnnxVoice
from voicekiln.recipes.recipe import Audio, Context, Delivery

MEASURED_CLIPS = 40
UNKNOWN_PITCH_HZ = 160.0  # between men's and women's, for whispers and noise
_RATE = 8000
_LOWEST_HZ, _HIGHEST_HZ = 60, 500


def choose_base(context: Context[PiperSettings]) -> str:
    progress = context.progress
    progress.update("Choosing a base voice")
    # A practice dataset is a base's own speech, and starting from that base would leave nothing to learn.
    practice = context.project.recall("practice_voice")
    pitches, failure = _pitches(set(catalog.candidates(context.language, progress)) - {practice}, progress)
    if not pitches and not context.language.startswith("en"):
        pitches, failure = _pitches(catalog.ENGLISH_BASES, progress)
    if not pitches:
        raise failure or InputError("No base voice suits this language. Name one in the setting `base`.")
    if failure:
        progress.note(f"One base voice was left out of the choice. {failure}", warning=True)

    recordings = []
    for clip in context.clips[:: math.ceil(len(context.clips) / MEASURED_CLIPS) or 1]:
        with suppress(UnreadableAudio):  # tokenizing reports it
            recordings.append(Audio(*read_audio(context.project.path(clip.audio))))
    own = median_pitch_hz(recordings)
    name = min(pitches, key=lambda name: abs(math.log(pitches[name] / own)))
    progress.note(f"Starting from {name}: its pitch is about {pitches[name]:.0f} Hz, and the recordings' {own:.0f} Hz.")
    return name


def median_pitch_hz(recordings: Iterable[Audio]) -> float:
    """Over the clearly voiced frames, by YIN's normalised difference."""
    longest, shortest = _RATE // _LOWEST_HZ, _RATE // _HIGHEST_HZ
    periods: list[float] = []
    for audio in recordings:
        samples = np.pad(resample(audio.samples, audio.rate, _RATE), (0, 3 * longest))
        frames = np.lib.stride_tricks.sliding_window_view(samples, 3 * longest)[::longest]
        frames = frames[frames.var(axis=1) > max(frames.var() / 10, 1e-10)]
        lags = np.arange(1, longest + 1)
        difference = np.stack(
            [np.square(frames[:, :-longest] - frames[:, lag:][:, : 2 * longest]).sum(1) for lag in lags]
        )
        relative = difference * lags[:, None] / (difference.cumsum(axis=0) + 1e-12)
        dips = (relative[:-1] < 0.2) & (relative[:-1] <= relative[1:]) & (lags[:-1, None] >= shortest)
        periods.extend(lags[dips.argmax(axis=0)][dips.any(axis=0)])
    return _RATE / float(np.median(periods)) if periods else UNKNOWN_PITCH_HZ


def _pitches(names: Iterable[str], progress: Progress) -> tuple[dict[str, float], InputError | None]:
    """Of the voices that can be had, with the reason why the last of the others could not."""
    pitches, failure = {}, None
    for name in sorted(names):
        try:
            base = Base.open(name, progress)
        except InputError as error:
            failure = error
            continue
        if base.uses_espeak:  # the other phonemizers need packages of their own
            pitches[name] = _base_pitch_hz(base)
    return pitches, failure


def _base_pitch_hz(base: Base) -> float:
    path = cache_folder() / "piper" / f"{fingerprint('pitch', base.digest)}.json"
    with suppress(OSError, ValueError):
        return read_json(path)
    speech = OnnxVoice.of(base.path, base.config).speak("1, 2, 3, 45, 678. 9, 21, 1990.", Delivery(variation=0))
    pitch = median_pitch_hz([speech])
    write_json(path, pitch)
    return pitch
