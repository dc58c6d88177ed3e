"""A clip as Kokoro trains on it: its phonemes and their durations, its pitch and energy, and its audio."""

from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any

import numpy as np

from voicekiln.audio.decode import read_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.graph import HOP, RATE
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.settings import KokoroSettings
from voicekiln.recipes.phrases import check_script
from voicekiln.text.normalize import RULES_VERSION, spoken_text
from voicekiln.tokenizers.cache import Overlay, Preview, Tokenizer, Tokens, Unusable

LONGEST_CLIP_S = 35


class KokoroTokenizer(Tokenizer):
    models = ("_analyse",)

    def __init__(self, context: Context[KokoroSettings], base: Base, voice: np.ndarray) -> None:
        self._context, self._base, self._voice = context, base, voice
        self._reader = Phonemizer(base.vocabulary, context.language)
        rules = context.settings.normalize_text and [context.language, RULES_VERSION]
        reading = [
            self._reader.espeak_voice,
            rules,
            context.settings.max_alignment_distance,
            context.settings.feature_model,
        ]
        self.identity = fingerprint("kokoro", 3, base.digest, voice.sum(axis=0).tolist(), reading)

    def encode(self, clip: Clip) -> Tokens:
        if clip.seconds > LONGEST_CLIP_S:
            raise Unusable(f"It is longer than {LONGEST_CLIP_S} s. Split it in the Dataset tab.")
        text = clip.text or ""
        text = spoken_text(text, self._context.language) if self._context.settings.normalize_text else text
        check_script(text, self._reader.language)
        if not self._reader.sentences(text):
            raise Unusable("Its text has nothing to pronounce. Type what is said.")
        samples, _ = read_audio(self._context.project.path(clip.audio), RATE)
        return self._analyse(text, samples)

    def threads(self) -> AbstractContextManager[int]:
        from voicekiln.devices import sharing_cores

        _ = self._analyse  # loaded once, with every core
        return sharing_cores(self._context.device)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        phonemes = self._reader.phonemes(tokens["ids"])
        starts_s = tokens["durations"].cumsum() * 2 * HOP / RATE
        marks = [(round(start, 3), phoneme) for start, phoneme in zip(starts_s.tolist(), phonemes, strict=False)]
        curves = {"Pitch (Hz)": tokens["pitch"], "Energy": tokens["energy"]}
        overlay = Overlay(
            HOP / RATE, {name: curve.astype(float).round(1).tolist() for name, curve in curves.items()}, marks
        )
        audio = Audio(tokens["audio"].astype(np.float32) / 32768, RATE)
        return Preview({"Phonemes": phonemes}, audio, "As it is trained on: trimmed and levelled", overlay)

    @cached_property
    def _analyse(self) -> Any:
        import torch

        from voicekiln.recipes.kokoro.analysis import analyse
        from voicekiln.recipes.kokoro.loading import load_aligner

        device, settings = self._context.device, self._context.settings
        aligner, voice = load_aligner(self._base, settings, device), torch.tensor(self._voice, device=device)
        return partial(analyse, aligner, self._reader, voice, settings.max_alignment_distance)
