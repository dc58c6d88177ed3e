"""A clip as VALL-E's tokens, and the prompts that a voice speaks with when it is given none."""

import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.progress import SILENT
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.tokens import CodecTokenizer
from voicekiln.recipes.piper.phonemes import Phonemizer, espeak_voice
from voicekiln.recipes.valle.settings import MAX_CLIP_S, ValleSettings
from voicekiln.text.normalize import RULES_VERSION, spoken_text
from voicekiln.text.scripts import foreign_script
from voicekiln.tokenizers.cache import Tokens, Unusable, tokenize

SYMBOLS = 256
_PHONEMES = {ids[0]: phoneme for phoneme, ids in DEFAULT_PHONEME_ID_MAP.items()}
_AS_A_PIPER_VOICE = {
    "num_symbols": SYMBOLS,
    "num_speakers": 1,
    "audio": {"sample_rate": 0},
    "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
}
MAX_SYMBOLS = 1500
MAX_SPEAKERS = 50
CANDIDATES = 3  # for each speaker's prompt, since a clip may be unusable


class TextFrontend:
    def __init__(self, units: str, language: str, normalize: bool = True) -> None:
        self.language = language
        self.rules = [RULES_VERSION] if normalize else []  # for a tokenizer's identity
        self._phonemizer = None
        if units == "phonemes":
            try:
                voice = espeak_voice("en_US" if language == "en" else language, _AS_A_PIPER_VOICE)
            except InputError as error:
                raise InputError(
                    f'espeak cannot pronounce the language "{language}". Check the code, or set text_units to '
                    '"characters".'
                ) from error
            self._phonemizer = Phonemizer(_AS_A_PIPER_VOICE | {"espeak": {"voice": voice}})

    def symbols(self, text: str) -> np.ndarray:
        """Empty if there is nothing to say."""
        text = spoken_text(text, self.language) if self.rules else text
        if self._phonemizer:
            sentences = [] if foreign_script(text, self._phonemizer.language) else self._phonemizer.sentences(text)
            phonemes = [phoneme for sentence in sentences for phoneme in [*sentence, " "]][:-1]
            return np.array([DEFAULT_PHONEME_ID_MAP[phoneme][0] for phoneme in phonemes], np.int64)
        plain = " ".join(unicodedata.normalize("NFKC", text).lower().split()) if any(map(str.isalnum, text)) else ""
        return np.array(list(plain.encode(errors="ignore")), np.int64)

    def to_text(self, symbols: np.ndarray) -> str:
        values = symbols.tolist()
        return "".join(_PHONEMES[value] for value in values) if self._phonemizer else bytes(values).decode()


class ValleTokenizer(CodecTokenizer):
    def __init__(self, start: ModelFiles[ValleSettings], context: Context[ValleSettings]) -> None:
        self.units = start.settings.text_units
        self.frontend = TextFrontend(self.units, start.language, context.settings.normalize_text)
        super().__init__(start, context)
        self.identity = fingerprint("valle", 1, self.bundle.identity, self.units, start.language, *self.frontend.rules)

    def encode(self, clip: Clip) -> Tokens:
        if clip.seconds > MAX_CLIP_S:
            raise Unusable(f"It is longer than the {MAX_CLIP_S} s that VALL-E holds. Split it in the Dataset tab.")
        return super().encode(clip)

    def conditioning_tokens(self, clip: Clip, audio: Audio, frames: int) -> Tokens:
        text = self.frontend.symbols(clip.text or "")
        if not len(text):
            raise Unusable("It has no text in the project's language. Write its transcript in the Dataset tab.")
        if len(text) > MAX_SYMBOLS:
            raise Unusable("Its transcript is far too long for it. Correct that in the Dataset tab.")
        return {"text": text.astype(np.int16)}

    def describe_conditioning(self, clip: Clip, tokens: Tokens) -> dict[str, str]:
        return {self.units.capitalize(): self.frontend.to_text(tokens["text"])}


def default_prompts(tokenizer: ValleTokenizer, context: Context[ValleSettings]) -> dict[str, list[str]]:
    """By speaker, the most frequent first: the middle of a clip, with each level's codes as one line of numbers."""
    seconds, prompts = context.settings.prompt_seconds, {}
    frames = round(seconds * tokenizer.bundle.frame_rate)
    for speaker, _ in Counter(clip.speaker for clip in context.clips).most_common(MAX_SPEAKERS):
        clips = sorted((c for c in context.clips if c.speaker == speaker), key=lambda c: abs(c.seconds - seconds - 1))
        for example in tokenize(context.project, tokenizer, clips[:CANDIDATES], SILENT).examples[:1]:
            codes = example.tokens()["codes"]
            middle = codes[max(0, len(codes) - frames) // 2 :][:frames]
            prompts[speaker or ""] = [" ".join(map(str, level)) for level in middle.T.tolist()]
    return prompts


def read_prompts(stored: Any, levels: int, codes: int) -> dict[str, np.ndarray]:
    """What `default_prompts` gave, which may have come by way of someone else's export."""
    with suppress(AttributeError, TypeError, ValueError, OverflowError):
        prompts = {name: np.array([line.split() for line in lines], np.int64).T for name, lines in stored.items()}
        if all(each.shape[1:] == (levels,) and 0 <= each.min() <= each.max() < codes for each in prompts.values()):
            return prompts
    raise InputError("The voice prompts in this export's config.json are damaged. Export it again.")
