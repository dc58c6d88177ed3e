"""The sound of one sentence: trimmed, brought to the narration's level, and kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from voicekiln.audio.decode import resample
from voicekiln.audio.encode import write_audio
from voicekiln.audio.encoder import RATE
from voicekiln.audio.levels import amplify, frame_length, frame_levels_db, speech_level_db, trim_silence
from voicekiln.audio.types import Audio
from voicekiln.files import read_json, write_json
from voicekiln.narration.records import TAKES, Script
from voicekiln.narration.script import Line
from voicekiln.project.project import Project
from voicekiln.speaking.text import left_out_warning

LEVEL_DB = -20.0  # of the speech; audiobook shops ask for -23 to -18 with the pauses
KEPT_SILENCE_S = 0.06


@dataclass(frozen=True)
class Take:
    project: Project
    key: str

    @property
    def path(self) -> Path:
        return self.project.folder / TAKES / f"{self.key}.flac"

    def save(self, audio: Audio) -> None:
        samples = trim_silence(resample(*audio, RATE), RATE, KEPT_SILENCE_S)
        if len(samples) >= frame_length(RATE):
            samples = amplify(samples, 10 ** ((LEVEL_DB - speech_level_db(frame_levels_db(samples, RATE))) / 20))
        self._verdict_path.unlink(missing_ok=True)
        write_audio(self.project.path(f"{TAKES}/{self.path.name}"), samples, RATE, durable=False)

    def samples(self) -> np.ndarray:
        """At `RATE`. Empty if it has not been spoken, or a power cut has damaged it."""
        try:
            with self.path.open("rb") as file:
                return soundfile.read(file, dtype="float32")[0]
        except (FileNotFoundError, soundfile.SoundFileError):
            return np.zeros(0, np.float32)

    def save_verdict(self, doubt: str | None) -> None:
        write_json(self._verdict_path, {"doubt": doubt})

    def verdict(self) -> dict[str, Any]:
        """Empty until it has been checked or refused. "doubt" then says what is wrong, if anything is."""
        try:
            return read_json(self._verdict_path)
        except (FileNotFoundError, ValueError):
            return {}

    @property
    def _verdict_path(self) -> Path:
        return self.path.with_suffix(".json")


def doubt_about(project: Project, script: Script, line: Line) -> str | None:
    """Why a person should look at this sentence, if they should."""
    reasons = [left_out_warning(line.left_out), Take(project, script.key(line)).verdict().get("doubt")]
    return " ".join(filter(None, reasons)) or None
