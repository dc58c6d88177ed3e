"""A clip as Piper trains on it: phoneme ids, trimmed audio at the base's rate, and its pitch."""

import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.levels import rms, scale_to_rms, trim_silence
from voicekiln.audio.pitch import pitch_track_hz
from voicekiln.audio.room import Room
from voicekiln.audio.suppression import without_room
from voicekiln.audio.types import Audio
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.recipes.phrases import check_script
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.layers import HOP
from voicekiln.text.normalize import RULES_VERSION, spoken_text
from voicekiln.tokenizers.cache import Preview, TextMismatch, Tokenizer, Tokens, Unusable

if TYPE_CHECKING:  # torch is slow to import, and clips that are in the cache do not need it
    from voicekiln.recipes.piper.alignment import Aligner

STORED_RMS = 0.05
LONGEST_CLIP_S = 30
SHORTEST_SOUND_S = 0.25
MOST_SECONDS_PER_PHONEME = 0.75
CLEANED_CAPTION = "Without the room, as training hears it (the setting remove_room)"


class PiperTokenizer(Tokenizer):
    def __init__(self, project: Project, base: Base, language: str | None, room: Room | None) -> None:
        """Transcripts are normalised by the rules of `language`, and without it are read as written.

        In a room that can be heard, "audio" is the cleaned sound and "recorded" what it was.
        """
        self._project, self._base, self._language = project, base, language
        self._phonemizing = threading.Lock()  # of Piper's phonemizers, only espeak has a lock of its own
        self._cleans = bool(room and room.audible)
        # In steps of 2 dB, so that adding a clip seldom changes the others' tokens.
        self._echo_db = 2 * round(room.echo_db / 2) if room and room.has_echo else None
        reading = [base.config.get(key) for key in ("espeak", "phoneme_type", "phoneme_id_map", "phoneme_map")]
        rules = language and [language, RULES_VERSION]
        self.identity = fingerprint("piper", 3, base.rate, reading, rules, self._cleans, self._echo_db)

    def encode(self, clip: Clip) -> Tokens:
        if clip.seconds > LONGEST_CLIP_S:
            raise Unusable(f"It is longer than {LONGEST_CLIP_S} s. Split it in the Dataset tab.")
        with self._phonemizing:
            phonemes = self._phonemes(clip)
        ids = self._base.phonemizer.ids(phonemes)
        samples, rate = read_audio(self._project.path(clip.audio), self._base.rate)
        samples = trim_silence(samples, rate)
        seconds = len(samples) / rate
        if rms(samples) < 1e-4 or seconds < SHORTEST_SOUND_S:
            raise Unusable("It holds almost no sound. Record it again, or exclude it.")
        if len(samples) // HOP < len(ids):  # the alignment gives every id a frame of its own
            raise TextMismatch(f"Its text is too long to be said in {seconds:.1f} s. Correct the transcript.")
        if seconds > 2 + len(phonemes) * MOST_SECONDS_PER_PHONEME:
            raise TextMismatch(f"Its text is too short for {seconds:.1f} s of sound. Correct the transcript.")
        samples = scale_to_rms(samples[: len(samples) // HOP * HOP], STORED_RMS)
        tokens = {"audio": to_pcm16(samples), "pitch": pitch_track_hz(samples, rate, HOP)}
        if self._cleans:
            tokens |= {"audio": to_pcm16(without_room(samples, rate, self._echo_db)), "recorded": tokens["audio"]}
        return tokens | {"ids": np.array(ids, np.int64)}

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        shown = {"Words": self._words(clip), "Phonemes": "".join(self._phonemes(clip))}
        caption = CLEANED_CAPTION if self._cleans else Preview.caption
        return Preview(shown, Audio(stored_audio(tokens), self._base.rate), caption)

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


class AlignedTokenizer(Tokenizer):
    """For the decoder method: adds what the base needs in order to say a clip with its timing and pitch."""

    models = ("_aligner",)

    def __init__(self, plain: PiperTokenizer, load_aligner: Callable[[], "Aligner"], aligner_identity: object) -> None:
        self._plain, self._load_aligner = plain, load_aligner
        self.identity = fingerprint("aligned", 1, plain.identity, aligner_identity)

    def encode(self, clip: Clip) -> Tokens:
        tokens = self._plain.encode(clip)
        return tokens | self._aligner.analyse(tokens)

    def threads(self) -> AbstractContextManager[int]:
        from voicekiln.devices import sharing_cores

        return sharing_cores(self._aligner.device)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        return self._plain.preview(clip, tokens)

    @cached_property
    def _aligner(self) -> "Aligner":
        return self._load_aligner()


def recorded_audio(tokens: Tokens) -> np.ndarray:
    return stored_audio({"audio": tokens.get("recorded", tokens["audio"])})


def stored_audio(tokens: Tokens) -> np.ndarray:
    return tokens["audio"].astype(np.float32) / 32768
