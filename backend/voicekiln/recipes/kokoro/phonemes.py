"""Text as Kokoro's ids, by espeak, as kokoro-onnx reads it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np

from voicekiln.errors import InputError
from voicekiln.recipes.phrases import split_into_phrases
from voicekiln.text.languages import family_of, is_american_spanish

# Kokoro's languages that espeak's phonemes serve, as espeak's voice and the letter that begins their voices' names.
LANGUAGES = {
    "en": ("en-us", "a"),
    "en_GB": ("en-gb-x-rp", "b"),
    "es": ("es", "e"),
    "fr": ("fr", "f"),
    "hi": ("hi", "h"),
    "it": ("it", "i"),
    "pt": ("pt-br", "p"),
}


def language_of(language: str) -> tuple[str, str]:
    if is_american_spanish(language):
        return "es-419", "e"
    if found := LANGUAGES.get(language) or LANGUAGES.get(family_of(language)):
        return found
    raise InputError(
        f'Kokoro cannot be trained in the language "{language}", only in English, French, Hindi, Italian, Portuguese '
        "and Spanish. Choose the Piper recipe, which has many more."
    )


class Phonemizer:
    def __init__(self, vocabulary: Mapping[str, int], language: str) -> None:
        self._vocabulary = vocabulary
        self._symbols = {number: symbol for symbol, number in vocabulary.items()}
        self.espeak_voice = language_of(language)[0]
        self.language = family_of(language)

    def sentences(self, text: str) -> list[str]:
        """The phonemes of each sentence that has something to say."""
        from voicekiln.text.espeak import phonemize  # it imports onnxruntime

        found = phonemize(self.espeak_voice, re.sub(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]|\[\[|\]\]", " ", text))
        # espeak's letters come decomposed, and Kokoro knows ç only whole.
        whole = ("".join(each).replace(unicodedata.normalize("NFD", "ç"), "ç") for each in found)
        known = ("".join(phoneme for phoneme in each if self._vocabulary.get(phoneme)).strip() for each in whole)
        return [sentence for sentence in known if any(map(str.isalpha, sentence))]

    def joined(self, text: str) -> str:
        return " ".join(self.sentences(text))

    def phrases(self, text: str) -> Iterator[str]:
        for sentence in self.sentences(text):
            yield from map(str.strip, split_into_phrases(sentence))

    def ids(self, phonemes: str) -> np.ndarray:
        return np.array([0, *(self._vocabulary[phoneme] for phoneme in phonemes), 0], np.int64)

    def phonemes(self, ids: np.ndarray) -> str:
        return "".join(self._symbols[number] for number in ids[1:-1].tolist())
