"""The share of words that Whisper mishears, with both texts normalised so that "Dr." equals "doctor"."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import jiwer
import numpy as np
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from voicekiln.audio.types import SCORING_RATE
from voicekiln.dataset.checks.text_check import packs_of
from voicekiln.dataset.text import plain_words
from voicekiln.dataset.transcripts.whisper import Transcriber
from voicekiln.files import read_json
from voicekiln.hub import fetch_model
from voicekiln.progress import Progress
from voicekiln.text.languages import family_of
from voicekiln.text.normalize import spoken_text

WHISPER = "openai/whisper-base"
PACK_S = 20  # Whisper costs the same for anything up to 30 s, so sentences are heard several at a time
GAP_S = 0.5
SUSPECT = 0.5  # Whisper sometimes skips a sentence among others; one this wrong is heard again alone


class WerScorer:
    def __init__(self, language: str, progress: Progress, device: str) -> None:
        name = os.environ.get("VOICEKILN_SCORING_WHISPER") or WHISPER
        folder = fetch_model(name, progress)
        self.description = Path(name).name
        self.language = language
        self.words_of = normaliser(language, folder / "normalizer.json")
        self._transcriber = Transcriber(str(folder.absolute()), progress, device)

    def hear(self, clips: Sequence[np.ndarray]) -> list[str]:
        return [
            heard.text
            for heard in self._transcriber.transcribe([(clip, SCORING_RATE) for clip in clips], self.language)
        ]

    def error_rate(self, text: str, heard: str) -> float:
        return sentence_error_rates([self.words_of(text)], self.words_of(heard))[0]

    def error_rates(self, clips: Sequence[np.ndarray], texts: Sequence[str]) -> tuple[list[float], list[int]]:
        """Each sentence's error rate, and its number of words."""
        said = [self.words_of(text) for text in texts]
        packs = packs_of([len(clip) / SCORING_RATE for clip in clips], GAP_S, PACK_S)
        joined = [
            np.concatenate([np.pad(clips[index], (0, int(GAP_S * SCORING_RATE))) for index in pack]) for pack in packs
        ]
        rates: list[float] = []
        for pack, heard in zip(packs, self.hear(joined), strict=True):
            rates += sentence_error_rates([said[index] for index in pack], self.words_of(heard))
        suspects = [index for pack in packs if len(pack) > 1 for index in pack if rates[index] > SUSPECT]
        for index in suspects:
            rates[index] = self.error_rate(texts[index], self.hear([clips[index]])[0])
            if rates[index] > SUSPECT and len(suspects) > len(texts) / 2:
                break  # the voice is at fault, and hearing the rest alone would only take time
        return rates, [max(1, len(words)) for words in said]


def normaliser(language: str, spellings: Path | None = None) -> Callable[[str], list[str]]:
    """Whisper's own for English. Its other one is not used, as it strips the vowel signs of Indic scripts."""
    if family_of(language) != "en":
        return lambda text: plain_words(spoken_text(text, language))
    english = EnglishTextNormalizer(read_json(spellings) if spellings and spellings.exists() else {})
    return lambda text: plain_words(english(spoken_text(text, language).replace("’", "'")))


def sentence_error_rates(sentences: Sequence[Sequence[str]], heard: Sequence[str]) -> list[float]:
    """Align what was heard with the sentences in a row, and charge each error to its own.

    A sentence counts as all wrong at worst, or Whisper repeating itself once would outweigh all the others.
    """
    owners = [number for number, words in enumerate(sentences) for _ in words]
    if not owners:
        return [0.0] * len(sentences)
    errors = [0] * len(sentences)
    said = " ".join(word for words in sentences for word in words)
    for chunk in jiwer.process_words(said, " ".join(heard)).alignments[0]:
        if chunk.type == "insert":
            errors[owners[max(0, chunk.ref_start_idx - 1)]] += chunk.hyp_end_idx - chunk.hyp_start_idx
        elif chunk.type != "equal":
            for position in range(chunk.ref_start_idx, chunk.ref_end_idx):
                errors[owners[position]] += 1
    return [min(1.0, wrong / max(1, len(words))) for wrong, words in zip(errors, sentences, strict=True)]
