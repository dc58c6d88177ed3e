"""One recording and its text as all that training needs of them."""

from collections import Counter
from itertools import accumulate

import numpy as np
from torch import Tensor

from voicekiln.audio.activity import runs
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
# A longer pause is shortened. It would skew the instance norms, and the crops that fall in it would teach nothing.
LONGEST_PAUSE_FRAMES = 32
STRAY_SOUND_FRAMES = 20  # of silence that part a tap or a breath from the speech; a final consonant follows sooner
PAUSE_ENERGY = -6.0
FEWEST_VOICED_FRAMES = 8
PAUSE_MARKS = ',.;:!?—…("“”)'


def analyse(
    aligner: Aligner,
    reader: Phonemizer,
    voice: Tensor,
    max_distance: float,
    text: str,
    samples: np.ndarray,
) -> Tokens:
    audio, silent, gaps, tracked_hz = _trimmed(samples)
    phonemes = reader.joined(text)
    if len(phonemes) + len(gaps) > MOST_PHONEMES:
        raise Unusable("It has more words than Kokoro reads at once. Split it in the Dataset tab.")
    if len(phonemes) + len(gaps) > (~silent).sum() / 1.2 + 4:
        raise Unusable(f"Its text is too long to be said in {len(samples) / RATE:.1f} s. Correct the transcript.")
    frames, pauses = aligner.frames_of(audio), dict[int, int]()
    if len(gaps):
        words = _words(reader, text)
        phonemes, pauses = _with_commas(reader, words, _pauses_after_words(aligner, reader, voice, words, frames, gaps))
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


def _speech_frames(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which frames sound, without a tap or a breath before or after the speech, and their pitch."""
    sounding = features.sounding_frames(features.alignment_mel(samples))
    if sounding.sum() * HOP < SHORTEST_SOUND_S * RATE or rms(samples) < 1e-4:
        raise Unusable("It holds almost no sound. Record it again, or exclude it.")
    tracked_hz = pitch_track_hz(samples, RATE, HOP)[: len(sounding)]
    voiced = np.flatnonzero(tracked_hz * sounding)
    if len(voiced) < FEWEST_VOICED_FRAMES:
        raise Unusable("It has no clear pitch: it is whispered, or drowned in noise. Record it again, or exclude it.")
    for first, last in runs(~sounding):
        if last - first >= STRAY_SOUND_FRAMES and last <= voiced[0]:
            sounding[:last] = False
        elif last - first >= STRAY_SOUND_FRAMES and first > voiced[-1]:
            sounding[first:] = False
    return sounding, tracked_hz


def _trimmed(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The levelled and padded audio, which of its frames are silent, the pauses between its words, and its pitch."""
    sounding, tracked_hz = _speech_frames(samples)
    taken = np.ones(len(sounding), bool)
    for first, last in features.pauses(sounding):
        taken[first + LONGEST_PAUSE_FRAMES // 2 : last - LONGEST_PAUSE_FRAMES // 2] = False
    sounding, tracked_hz, rows = sounding[taken], tracked_hz[taken], samples[: len(taken) * HOP].reshape(-1, HOP)[taken]

    first, last = np.flatnonzero(sounding)[[0, -1]]
    gaps = features.pauses(sounding) - first + LEAD_FRAMES
    frames = LEAD_FRAMES + last + 1 - first + TAIL_FRAMES
    frames += frames % 2
    # The recording's own silence is kept where there is any, as it shows the background.
    margins, span = (LEAD_FRAMES, TAIL_FRAMES + 2), slice(first, first + frames)
    rows, tracked_hz = np.pad(rows, (margins, (0, 0)))[span], np.pad(tracked_hz, margins)[span]
    silent, kept = np.ones(frames, bool), round(KEPT_S * RATE / HOP)
    silent[LEAD_FRAMES - kept // 2 : frames - TAIL_FRAMES + kept] = False
    for first, last in gaps:
        silent[first + kept // 2 : last - 2] = True
    audio = rows.ravel()
    return scale_to_rms(audio, LEVEL * rms(audio) / rms(rows[~silent].ravel())), silent, gaps, tracked_hz


def _words(reader: Phonemizer, text: str) -> list[str]:
    """What has no sound, such as a dash, goes with the word before it."""
    words: list[str] = []
    spoken = False  # anything so far
    for word in text.split():
        has_sound = bool(reader.joined(word))
        if words and not (has_sound and spoken):
            words[-1] += f" {word}"
        else:
            words.append(word)
        spoken |= has_sound
    return words


def _pauses_after_words(
    aligner: Aligner, reader: Phonemizer, voice: Tensor, words: list[str], frames: Frames, gaps: np.ndarray
) -> Counter[int]:
    """Frames of silence by the word before them, from an alignment with the silences cut out.

    Each word is read alone: in a sentence espeak joins some, such as "had to", which a halting speaker parts.
    """
    kept = np.ones(len(frames.mel), bool)
    for first, last in gaps:
        kept[first + 2 : last - 2] = False
    kept[0] = kept[1:].sum() % 2 == 1
    between = ", " if 2 * len(gaps) >= len(words) else " "
    alone = [reader.joined(word).strip(PAUSE_MARKS) + between for word in words]
    ids = reader.ids("".join(alone).removesuffix(between) + ".")
    pauses: Counter[int] = Counter()
    if len(words) > 1 and 2 * len(ids) <= min(kept.sum(), 2 * MOST_PHONEMES):
        alignment = align(aligner, aligner.network.encode_text(ids), style_for(voice, len(ids)), frames.only(kept), {})
        # The first id is a pad, so these are where the spaces begin.
        starts = 2 * alignment.durations.cumsum()[[end - 1 for end in accumulate(map(len, alone[:-1]))]]
        for first, last in gaps:
            pauses[int(np.abs(starts - kept[:first].sum() - 2).argmin())] += last - first
    return pauses


def _with_commas(reader: Phonemizer, words: list[str], pauses: Counter[int]) -> tuple[str, dict[int, int]]:
    """A pause that the text does not show would teach the voice to halt anywhere, so it is written in.

    The pauses come back by the id before their mark, which is the one that Kokoro lengthens.
    """
    marked, by_id, first = "", {}, 0
    for last in sorted(pauses):
        phrase = " ".join(words[first : last + 1])
        marked += reader.joined(phrase + "," * phrase[-1].isalnum())
        marked += "" if marked[-1] in PAUSE_MARKS else ","
        by_id[len(marked.rstrip(PAUSE_MARKS))] = pauses[last]
        marked, first = marked + " ", last + 1
    return marked + reader.joined(" ".join(words[first:])), by_id
