"""A clip as SoundStorm's tokens: codes, semantic tokens aligned to them, and its style as features and in words."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import frame_levels_db, sounding_span, speech_level_db
from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.audio.spectra import log_mel
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.text import plain_words
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.tokens import CodecTokenizer
from voicekiln.recipes.soundstorm.settings import SoundStormSettings
from voicekiln.tokenizers.cache import Tokens, opening

# For the lowest, middle and highest third of the training clips, by each measure.
PHRASES = (
    ("low pitch", "medium pitch", "high pitch"),
    ("slow pace", "steady pace", "fast pace"),
    ("quiet voice", "moderate voice", "loud voice"),
)
MEASURES = len(PHRASES)
BANDS = 8
FEATURES = MEASURES + BANDS
RATE = 16_000
FRAMES_PER_WINDOW = 20  # 0.2 s
STOP_WORDS = frozenset(["a", "an", "and", "at", "in", "of", "the", "with"])


class SoundStormTokenizer(CodecTokenizer):
    def __init__(self, start: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings]) -> None:
        super().__init__(start, context)
        self.identity = fingerprint("soundstorm", 2, self.bundle.identity)

    def conditioning_tokens(self, clip: Clip, audio: Audio, frames: int) -> Tokens:
        semantic = self.bundle.semantic(audio, frames)
        return {"semantic": semantic.astype(np.int16), "style": style_features(audio, semantic)}

    def describe_conditioning(self, clip: Clip, tokens: Tokens) -> dict[str, str]:
        log_pitch, pace, level = tokens["style"][0, :MEASURES].tolist()
        measured = f"Pitch {math.exp(log_pitch):.0f} Hz, {pace:.0f} changes of token a second, level {level:.0f} dB"
        streams = zip(("Semantic tokens", "Second stream"), tokens["semantic"].T.tolist(), strict=False)
        return {"Style": clip.extras.get("description") or measured} | {name: opening(each) for name, each in streams}


def style_features(audio: Audio, semantic: np.ndarray) -> np.ndarray:
    """(windows, FEATURES): the clip's log pitch, pace and loudness, then the shape of each window's spectrum.

    The encoders' own features would not do, since they normalise loudness away. The pace is the number of changes
    of semantic token in a second, which needs no transcript.
    """
    samples = resample(*audio, RATE)
    start, end = sounding_span(samples, RATE)
    spoken = semantic[len(semantic) * start // len(samples) : len(semantic) * end // len(samples), 0]
    pace = np.count_nonzero(np.diff(spoken)) * RATE / (end - start)
    measures = np.log(median_pitch_hz([audio])), pace, speech_level_db(frame_levels_db(samples, RATE))
    frames = log_mel(samples[start:end], RATE, BANDS).T
    windows = np.stack([each.mean(axis=0) for each in np.array_split(frames, max(1, len(frames) // FRAMES_PER_WINDOW))])
    return np.hstack([np.tile(measures, (len(windows), 1)), windows - windows.mean()]).astype(np.float32)


def tertiles(features: Sequence[np.ndarray]) -> np.ndarray:
    """(2, MEASURES): where the middle third of these clips begins and ends."""
    return np.quantile([each[0, :MEASURES] for each in features], [1 / 3, 2 / 3], axis=0)


def measured_phrases(features: np.ndarray, bounds: np.ndarray) -> list[str]:
    ranks = 1 + (features[0, :MEASURES] > bounds[1]).astype(int) - (features[0, :MEASURES] < bounds[0])
    return [phrases[rank] for phrases, rank in zip(PHRASES, ranks, strict=True)]


def known_words(clips: Sequence[Clip]) -> list[str]:
    """The commonest first."""
    measured = " ".join(phrase for phrases in PHRASES for phrase in phrases)
    texts = Counter(clip.extras.get("description") or measured for clip in clips)
    return list(dict.fromkeys(word for text, _ in texts.most_common() for word in content_words(text)))


def content_words(description: str) -> list[str]:
    return [word for word in plain_words(description) if word not in STOP_WORDS]


def check_words(description: str, known: Sequence[str]) -> None:
    """A word that was never trained on would change the style at random."""
    words = content_words(description)
    if unknown := next((word for word in words if word not in known), None if words else description):
        raise InputError(f'This voice never learned what "{unknown}" means. Its words are: {", ".join(known[:40])}.')
