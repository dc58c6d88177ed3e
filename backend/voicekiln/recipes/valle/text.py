"""Text as the symbols that VALL-E reads: espeak's phonemes, or the bytes of its characters."""

import unicodedata

import numpy as np
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from voicekiln.errors import InputError
from voicekiln.recipes.piper.phonemes import Phonemizer, espeak_voice
from voicekiln.text.normalize import RULES_VERSION, spoken_text
from voicekiln.text.scripts import foreign_script

SYMBOLS = 256
_PHONEMES = {ids[0]: phoneme for phoneme, ids in DEFAULT_PHONEME_ID_MAP.items()}
_AS_A_PIPER_VOICE = {
    "num_symbols": SYMBOLS,
    "num_speakers": 1,
    "audio": {"sample_rate": 0},
    "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
}


class TextFrontend:
    def __init__(self, units: str, language: str, normalize: bool = True) -> None:
        self._language = language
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
        text = spoken_text(text, self._language) if self.rules else text
        if self._phonemizer:
            sentences = [] if foreign_script(text, self._phonemizer.language) else self._phonemizer.sentences(text)
            phonemes = [phoneme for sentence in sentences for phoneme in [*sentence, " "]][:-1]
            return np.array([DEFAULT_PHONEME_ID_MAP[phoneme][0] for phoneme in phonemes], np.int64)
        plain = " ".join(unicodedata.normalize("NFKC", text).lower().split()) if any(map(str.isalnum, text)) else ""
        return np.array(list(plain.encode(errors="ignore")), np.int64)

    def to_text(self, symbols: np.ndarray) -> str:
        values = symbols.tolist()
        return "".join(_PHONEMES[value] for value in values) if self._phonemizer else bytes(values).decode()
