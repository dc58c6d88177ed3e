"""Noise and echo that a voice has learned from its recordings, which one scorer rewards and another overlooks."""

import numpy as np
from scipy.signal import lfilter

from voicekiln.audio.levels import rms, scale_to_rms
from voicekiln.audio.room import Room
from voicekiln.audio.suppression import without_room
from voicekiln.audio.types import SCORING_RATE
from voicekiln.scoring.measures import MEASURES, Scorecard

WORSE_THAN_BASE_DB = 4  # some bases bring a room of their own
MASK_DB = -20


def in_a_common_room(clip: np.ndarray, room: Room) -> np.ndarray:
    """Cleaned of `room`, and with one noise over what that leaves, so that sharing it no longer counts as likeness."""
    cleaned = without_room(clip, SCORING_RATE, room.echo_db if room.has_echo else None)
    mask = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=len(clip)))  # tilted, as speech is
    return cleaned + scale_to_rms(mask, rms(cleaned) * 10 ** (MASK_DB / 20))


def room_concerns(voice: Room | None, base: Room | None, card: Scorecard) -> list[str]:
    if not voice or not base:
        return []
    found = []
    if voice.has_noise and voice.snr_db < base.snr_db - WORSE_THAN_BASE_DB:
        found.append(f"noise, which lies {voice.snr_db:.0f} dB under its speech, against the base's {base.snr_db:.0f}")
    if voice.has_echo and voice.echo_db > base.echo_db + WORSE_THAN_BASE_DB:
        found.append("an echo")
    if not found:
        return []
    text = f"The voice has learned {', and '.join(found)}."
    if (quality := card.mean("quality")) is not None:
        text += f" Its quality of {MEASURES['quality'].shown(quality)} may flatter it: DNSMOS can overlook this."
    return [text]
