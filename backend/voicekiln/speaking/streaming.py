"""Speech that starts before the whole text has been spoken, and the loaded voice of the Python API."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance, load, say, synthesis_options, utter, utterances
from voicekiln.speaking.text import check_text, reading
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.normalize import has_speech
from voicekiln.text.passages import Passage, Pause, joined

_OPENING_CLAUSE = re.compile(r"([^\[]{15,}?\w[,;:—]) (?=.{30})(.*\w.*)")

Prompt = str | os.PathLike[str] | None


def with_short_opening(spoken: Sequence[Utterance]) -> list[Utterance]:
    """A long first sentence cut after its first clause, since the listener waits for all of the first piece."""
    if spoken and (parts := _OPENING_CLAUSE.fullmatch(spoken[0].text)) and has_speech(parts[2]):
        opening = Utterance(parts[1], Pause.CLAUSE.seconds, lead_s=spoken[0].lead_s)
        return [opening, spoken[0]._replace(text=parts[2], lead_s=0), *spoken[1:]]
    return list(spoken)


class Voice:
    """A project's voice, loaded once. Use it from one thread at a time."""

    def __init__(self, named: NamedVoice, progress: Progress = SILENT) -> None:
        self.name, self.language = named.run.project.name, named.run.language
        self._named, self._pronunciations = named, saved_pronunciations(named.run.project)
        self._speed, self._progress = speed_in_use(named.run.project), progress
        self._model = load(named, progress)

    def speak(
        self,
        text: str,
        *,
        speed: float | None = None,
        variation: float = 1.0,
        prompt: Prompt = None,
        options: Mapping[str, Any] | None = None,
    ) -> Audio:
        """The whole speech as `(samples, rate)`: mono float32."""
        spoken = utterances(joined(self._passages(check_text(text))))
        return say(self._model, spoken, self._synthesis(prompt, options, speed, variation))

    def stream(
        self,
        text: str,
        *,
        speed: float | None = None,
        variation: float = 1.0,
        prompt: Prompt = None,
        options: Mapping[str, Any] | None = None,
    ) -> Iterator[Audio]:
        """`(samples, rate)` for each sentence with the pause after it, made when it is asked for."""
        synthesis = self._synthesis(prompt, options, speed, variation)
        spoken = with_short_opening(utterances(self._passages(text)))
        return (utter(self._model, utterance, synthesis) for utterance in spoken)

    def _passages(self, text: str) -> list[Passage]:
        found = reading(text, self._named, self._pronunciations)
        if not found.passages:
            raise InputError(found.warning or "There is nothing to say. Give a text with words in it.")
        if found.warning and self._progress is SILENT:
            warnings.warn(found.warning, stacklevel=3)
        elif found.warning:
            self._progress.note(found.warning, warning=True)
        return found.passages

    def _synthesis(
        self, prompt: Prompt, options: Mapping[str, Any] | None, speed: float | None, variation: float
    ) -> SynthesisOptions:
        speed = self._speed if speed is None else speed
        return synthesis_options(self._named, Path(prompt).expanduser() if prompt else None, options, speed, variation)
