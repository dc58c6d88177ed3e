"""The sound of one sentence: spoken, trimmed, brought to the narration's level, kept, checked, and taken again."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.encode import write_audio
from voicekiln.audio.encoder import RATE
from voicekiln.audio.levels import amplify, frame_length, frame_levels_db, speech_level_db, trim_silence
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.files import read_json, write_json
from voicekiln.narration.cast import reader_of, voice_for, voice_gone
from voicekiln.narration.records import TAKES, Narration
from voicekiln.narration.script import Line, Script
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.text import left_out_warning
from voicekiln.text.characters import tidy_text
from voicekiln.text.directions import without_directions
from voicekiln.text.normalize import has_speech
from voicekiln.text.passages import Pause, Reader

LEVEL_DB = -20.0  # of the speech; audiobook shops ask for -23 to -18 with the pauses
KEPT_SILENCE_S = 0.06
LONGEST_CORRECTION = 1000
DOUBTFUL = 0.2  # of a sentence's words misheard; Whisper alone misspells about a name in a sentence
CHECKED_AT_A_TIME = 12

_DASH = re.compile(r"(?<!\d) – | – (?!\d)")  # between two numbers it is a range


@dataclass(frozen=True)
class Take:
    project: Project
    key: str

    @property
    def path(self) -> Path:
        return self.project.folder / TAKES / f"{self.key}.flac"

    def record(self, spoken: str, say: Callable[[Utterance], Audio], speed: float) -> int:
        """Returns its length. The parts around a dash are said apart, as voices give one any pause or none."""
        pause = np.zeros(round(Pause.DASH.seconds * RATE / speed), np.float32)
        sounds = [
            trim_silence(resample(*say(Utterance(part, 0)), RATE), RATE, KEPT_SILENCE_S) for part in _parts(spoken)
        ]
        samples = np.concatenate([piece for sound in sounds for piece in (pause, sound)][1:])
        if len(samples) >= frame_length(RATE):
            samples = amplify(samples, 10 ** ((LEVEL_DB - speech_level_db(frame_levels_db(samples, RATE))) / 20))
        self._verdict_path.unlink(missing_ok=True)
        write_audio(self.project.path(f"{TAKES}/{self.path.name}"), samples, RATE, durable=False)
        return len(samples)

    def samples(self) -> np.ndarray:
        """At `RATE`. Empty if it has not been spoken, or a power cut has damaged it."""
        try:
            with self.path.open("rb") as file:
                return soundfile.read(file, dtype="float32")[0]
        except (FileNotFoundError, soundfile.SoundFileError):
            return np.zeros(0, np.float32)

    def length(self, whole_at: float) -> int:
        """Of `samples`. One that has not changed since the book was last whole is not decoded to find that."""
        try:
            if self.path.stat().st_mtime >= whole_at:
                return len(self.samples())
            with self.path.open("rb") as file, soundfile.SoundFile(file) as sound:
                return sound.frames
        except (FileNotFoundError, soundfile.SoundFileError):
            return 0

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


def _parts(spoken: str) -> list[str]:
    """A comma keeps the voice from ending the sentence at a dash."""
    *opening, last = parts = _DASH.split(spoken)
    if not all(map(has_speech, parts)):
        return [spoken]
    return [*(part + "," * part[-1].isalnum() for part in opening), last]


def doubt_about(take: Take, line: Line, misfits: dict[str, str]) -> str | None:
    """Why a person should look at this sentence, if they should."""
    reasons = [left_out_warning(line.left_out), take.verdict().get("doubt"), misfits.get(line.id + take.key)]
    return " ".join(filter(None, reasons)) or None


def as_said(line: Line, written: str, reader: Reader) -> dict[str, Any]:
    """The fields of a line that follow from its words."""
    spoken, left_out = reader.spoken_form(written, is_heading=bool(line.chapter))
    return {"spoken": spoken, "left_out": left_out}


def take_again(narration: Narration, line_id: str, text: str, speaker: SynthesisClient) -> None:
    """With other words, if `text` differs. The page's speaking process says it at once, or nothing is saved."""
    project, script = narration.project, narration.script()
    line = next((line for line in script if line.id == line_id), None) if script else None
    if not script or not line:
        raise InputError("That sentence is no longer in the narration. Reload the page.")
    if not (voice := voice_for(project, line.voice, script.cast[line.voice])):
        raise voice_gone(narration.name, [line.voice])
    if len(written := tidy_text(text) or "") > LONGEST_CORRECTION:
        raise InputError(f"A correction can have {LONGEST_CORRECTION:,} characters. Make a longer one in the file.")
    if without_directions(written) != written:
        raise InputError("A correction holds only words. Put a pause or another voice into the file, and add it again.")
    edit = as_said(line, written, reader_of(voice, project))
    edit["take"] = line.take + 1 if edit["spoken"] == line.spoken else 0
    if written != line.written:
        edit["written"] = written
    if not has_speech((line := replace(line, **edit)).spoken):
        nothing = "There is nothing to say in that. To drop a sentence, take it out of the file."
        raise InputError(left_out_warning(line.left_out) or nothing)
    synthesis = script.synthesis(line)

    def say(part: Utterance) -> Audio:
        return read_audio(voice.run.project.path(speaker.utter(voice, [part], synthesis)))

    Take(project, script.key(line)).record(line.spoken, say, synthesis.speed)
    narration.save_edits({line.id: edit})


def check_takes(
    project: Project, script: Script, voices: Iterable[str], language: str, progress: Progress, device: str
) -> None:
    """Whisper listens to the sentences of these voices, to find those that a person should."""
    from voicekiln.audio.distance import normalize_for_scoring
    from voicekiln.scoring.intelligibility import WerScorer

    names, whisper = set(voices), None
    lines = progress.each("Checking the sentences with Whisper", script)
    spoken = ((Take(project, script.key(line)), line.spoken) for line in lines if line.spoken and line.voice in names)
    unchecked = ((take, text) for take, text in spoken if not take.verdict())
    while texts := dict(islice(unchecked, CHECKED_AT_A_TIME)):
        whisper = whisper or WerScorer(language, progress, device)
        clips = [normalize_for_scoring(take.samples(), RATE) for take in texts]
        rates, _ = whisper.error_rates(clips, list(texts.values()))
        for take, clip, rate in zip(texts, clips, rates, strict=True):
            heard = whisper.hear([clip])[0] if rate > DOUBTFUL else None  # alone, without its neighbours' words
            doubtful = heard is not None and whisper.error_rate(texts[take], heard) > DOUBTFUL
            take.save_verdict(f'Whisper heard "{heard}"' if doubtful else None)
