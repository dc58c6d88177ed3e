"""A clip as Piper trains on it: phoneme ids, trimmed audio at the base's rate, and its pitch."""

import re

import numpy as np

from voicekiln.audio.decode import UnreadableAudio, read_audio
from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.levels import rms, scale_to_rms, trim_silence
from voicekiln.audio.pitch import pitch_track_hz
from voicekiln.audio.types import Audio
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.recipes.phrases import check_script
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.layers import HOP
from voicekiln.text.normalize import RULES_VERSION, spoken_text
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens, Unusable

STORED_RMS = 0.05
LONGEST_CLIP_S = 30
SHORTEST_SOUND_S = 0.25
MOST_SECONDS_PER_PHONEME = 0.75


class PiperTokenizer(Tokenizer):
    def __init__(self, project: Project, base: Base, language: str | None = None) -> None:
        """Transcripts are normalised by the rules of `language`, and without it are read as written."""
        self._language = language
        self._project = project
        self._base = base
        reading = [base.config.get(key) for key in ("espeak", "phoneme_type", "phoneme_id_map", "phoneme_map")]
        self.identity = fingerprint("piper", 2, base.rate, reading, *([language, RULES_VERSION] if language else []))

    def encode(self, clip: Clip) -> Tokens:
        if clip.seconds > LONGEST_CLIP_S:
            raise Unusable(f"It is longer than {LONGEST_CLIP_S} s. Split it in the Dataset tab.")
        phonemes = self._phonemes(clip)
        ids = self._base.phonemizer.ids(phonemes)
        try:
            samples, rate = read_audio(self._project.path(clip.audio), self._base.rate)
        except UnreadableAudio as error:
            raise Unusable(f"Its audio is lost from the project: {error} Import it again.") from error
        samples = trim_silence(samples, rate)
        seconds = len(samples) / rate
        if rms(samples) < 1e-4 or seconds < SHORTEST_SOUND_S:
            raise Unusable("It holds almost no sound. Record it again, or exclude it.")
        if len(samples) // HOP < len(ids):  # the alignment gives every id a frame of its own
            raise Unusable(f"Its text is too long to be said in {seconds:.1f} s. Correct the transcript.")
        if seconds > 2 + len(phonemes) * MOST_SECONDS_PER_PHONEME:
            raise Unusable(f"Its text is too short for {seconds:.1f} s of sound. Correct the transcript.")
        samples = scale_to_rms(samples[: len(samples) // HOP * HOP], STORED_RMS)
        return {"ids": np.array(ids, np.int64), "audio": to_pcm16(samples), "pitch": pitch_track_hz(samples, rate, HOP)}

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        shown = {"Words": self._words(clip), "Phonemes": "".join(self._phonemes(clip))}
        return Preview(shown, Audio(stored_audio(tokens), self._base.rate))

    def _words(self, clip: Clip) -> str:
        text = re.sub(r"\[\[|\]\]", " ", clip.text or "")  # Piper would take what stands between them for phonemes
        return spoken_text(text, self._language) if self._language else text

    def _phonemes(self, clip: Clip) -> list[str]:
        phonemizer, text = self._base.phonemizer, self._words(clip)
        check_script(text, phonemizer.language)
        phonemes = [phoneme for sentence in phonemizer.sentences(text) for phoneme in (" ", *sentence)][1:]
        if not phonemes:
            raise Unusable("Its text has nothing to pronounce. Type what is said.")
        return phonemes


def stored_audio(tokens: Tokens) -> np.ndarray:
    return tokens["audio"].astype(np.float32) / 32768
