"""One recording and its phonemes as all that training needs of them."""

from collections import Counter

import numpy as np
from torch import Tensor

from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.levels import rms, scale_to_rms
from voicekiln.audio.pitch import pitch_track_hz
from voicekiln.audio.spectra import bandwidth_hz
from voicekiln.recipes.kokoro import features
from voicekiln.recipes.kokoro.alignment import LEAD_FRAMES, TAIL_FRAMES, Aligner, Frames, align
from voicekiln.recipes.kokoro.graph import HOP, MOST_PHONEMES, RATE
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.styles import style_for
from voicekiln.tokenizers.cache import TextMismatch, Tokens, Unusable

LEVEL = 0.055  # the RMS of the base's own speech
KEPT_S = 0.08  # of the recording's own, beyond its first and last sound
SHORTEST_SOUND_S = 0.25
PAUSE_ENERGY = -6.0
FEWEST_VOICED_FRAMES = 8
PAUSE_MARKS = ',.;:!?—…("“”)'


def analyse(
    aligner: Aligner,
    reader: Phonemizer,
    voice: Tensor,
    max_distance: float,
    phonemes: str,
    samples: np.ndarray,
) -> Tokens:
    audio, silent, gaps = _levelled_and_padded(samples)
    if len(phonemes) + len(gaps) > MOST_PHONEMES:
        raise Unusable("It has more words than Kokoro reads at once. Split it in the Dataset tab.")
    if len(phonemes) + len(gaps) > (~silent).sum() / 1.2 + 4:
        raise Unusable(f"Its text is too long to be said in {len(samples) / RATE:.1f} s. Correct the transcript.")
    tracked_hz = pitch_track_hz(audio, RATE, HOP)
    if np.count_nonzero(tracked_hz) < FEWEST_VOICED_FRAMES:
        raise Unusable("It has no clear pitch: it is whispered, or drowned in noise. Record it again, or exclude it.")
    frames = aligner.frames_of(audio)
    phonemes, pauses = _with_commas(phonemes, _pauses_at_spaces(aligner, reader, voice, phonemes, frames, gaps))
    ids = reader.ids(phonemes)
    encoded = aligner.network.encode_text(ids)
    alignment = align(aligner, encoded, style_for(voice, len(ids)), frames, pauses)
    if alignment.distance > max_distance:
        raise TextMismatch(
            f"Its sound could not be lined up with its text (distance {alignment.distance:.2f}, where "
            f"max_alignment_distance is {max_distance:g}). Check that the transcript is what is said."
        )
    silent |= (alignment.base_energy < PAUSE_ENERGY) & (tracked_hz == 0)  # a breath, or a noise between words
    in_speech = (alignment.base_pitch_hz > features.VOICED_ABOVE_HZ) & ~silent
    return {
        "ids": ids,
        "durations": alignment.durations,
        "pitch": features.continuous_pitch_hz(tracked_hz, in_speech),
        "voiced": tracked_hz > 0,
        "silent": silent,
        "energy": features.energy(audio, silent),
        "base_energy": alignment.base_energy,
        "audio": to_pcm16(audio),
        "bert": encoded.bert.cpu().half().numpy(),
        "text": encoded.text.cpu().half().numpy(),
        "bandwidth_hz": np.array([bandwidth_hz(audio, RATE)], np.float32),
        "distance": np.array([alignment.distance], np.float32),
    }


def _levelled_and_padded(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The audio, which of its frames are silent, and the pauses between its words."""
    sounding = features.sounding_frames(features.alignment_mel(samples))
    if sounding.sum() * HOP < SHORTEST_SOUND_S * RATE or rms(samples) < 1e-4:
        raise Unusable("It holds almost no sound. Record it again, or exclude it.")
    first, last = np.flatnonzero(sounding)[[0, -1]]
    gaps, start = features.pauses(sounding) - first + LEAD_FRAMES, first * HOP
    frames = LEAD_FRAMES + last + 1 - first + TAIL_FRAMES
    frames += frames % 2
    # The recording's own silence is kept where there is any, as it shows the background.
    audio = np.pad(samples, (LEAD_FRAMES * HOP, (TAIL_FRAMES + 2) * HOP))[start : start + frames * HOP]
    silent, kept = np.ones(frames, bool), round(KEPT_S * RATE / HOP)
    silent[LEAD_FRAMES - kept // 2 : frames - TAIL_FRAMES + kept] = False
    for first, last in gaps:
        silent[first + kept // 2 : last - 2] = True
    speech = audio.reshape(-1, HOP)[~silent]
    return scale_to_rms(audio, LEVEL * rms(audio) / rms(speech.ravel())), silent, gaps


def _pauses_at_spaces(
    aligner: Aligner, reader: Phonemizer, voice: Tensor, phonemes: str, frames: Frames, gaps: np.ndarray
) -> Counter[int]:
    """Frames of silence by the place of the nearest space, from an alignment with the silences cut out."""
    kept = np.ones(len(frames.mel), bool)
    for first, last in gaps:
        kept[first + 2 : last - 2] = False
    kept[0] = kept[1:].sum() % 2 == 1
    spaces = np.array([at for at, phoneme in enumerate(phonemes) if phoneme == " "], int)
    ids = reader.ids(phonemes)
    pauses: Counter[int] = Counter()
    if len(gaps) and len(spaces) and kept.sum() >= 2 * len(ids):
        alignment = align(aligner, aligner.network.encode_text(ids), style_for(voice, len(ids)), frames.only(kept), {})
        starts = 2 * alignment.durations.cumsum()[spaces]  # the first id is a pad, so this is where each space begins
        for first, last in gaps:
            pauses[int(spaces[np.abs(starts - kept[:first].sum() - 2).argmin()])] += last - first
    return pauses


def _with_commas(phonemes: str, pauses: Counter[int]) -> tuple[str, dict[int, int]]:
    """A pause that the text does not show would teach the voice to halt anywhere, so it is written in.

    The pauses come back by the id before their mark, which is the one that Kokoro lengthens.
    """
    marked, by_id = "", {}
    for at, phoneme in enumerate(phonemes):
        if at in pauses:
            marked += "" if marked[-1] in PAUSE_MARKS else ","
            by_id[len(marked.rstrip(PAUSE_MARKS))] = pauses[at]
        marked += phoneme
    return marked, by_id
