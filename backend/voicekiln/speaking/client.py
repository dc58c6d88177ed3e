"""Asking the speaking process for speech, from a process that must stay free of models."""

import hashlib
import json
import subprocess
import sys
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Analysis, SynthesisOptions
from voicekiln.errors import InputError, Stopped
from voicekiln.files import fingerprint, read_json
from voicekiln.project.project import Project
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance, checked_synthesis, utterances
from voicekiln.speaking.text import checked_reading
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.passages import joined

IDLE_LIMIT_S = 15 * 60  # then the voices' memory is given back
SPEECH_FOLDER = "speech"
TAKES_FOLDER = "speech/takes"  # swept on its own, so that comparing and narrating cannot push out a take
KEPT_FILES = 60  # in each
KEPT_BYTES = 1_000_000_000  # a cleaned recording can be long


@dataclass(frozen=True)
class Speech:
    audio: str  # a path within the project
    shortened: bool
    warning: str | None


class SynthesisClient:
    """Starts the process when it is first needed, and again if it has ended. Requests take turns."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._turn = threading.Lock()
        self._idle: threading.Timer | None = None
        self._doing: tuple[Path, list[Any]] | None = None
        self._stopped = False

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def say(
        self,
        voice: NamedVoice,
        text: str,
        synthesis: SynthesisOptions,
        *,
        opening_only: bool = False,
        to_save: bool = False,
    ) -> Speech:
        if not voice.kind.takes_text:
            raise InputError(f"{voice.run.id} takes a recording, not a text. Choose another voice.")
        found = checked_reading(text, voice, saved_pronunciations(voice.run.project))
        whole = joined(found.passages)
        spoken = whole[:1] if opening_only else whole
        out = self._made(voice, synthesis, {}, utterances(spoken), TAKES_FOLDER if to_save else SPEECH_FOLDER)
        warnings = [found.warning]
        with suppress(OSError, ValueError):
            warnings += read_json(voice.run.project.path(out).with_suffix(".json"))
        return Speech(out, spoken != whole, " ".join(filter(None, warnings)) or None)

    def utter(self, voice: NamedVoice, spoken: Sequence[Utterance], synthesis: SynthesisOptions) -> str:
        """For text that is ready to speak. Returns a path within the project."""
        return self._made(voice, synthesis, {}, spoken)

    def load(self, voice: NamedVoice) -> None:
        """Ahead of speaking, so that the first sentence does not wait for it."""
        self._ask(voice.run.project, {"project": str(voice.run.project.folder), "voice": voice.name})

    def convert(self, voice: NamedVoice, recording: Audio, synthesis: SynthesisOptions) -> tuple[str, str]:
        """The recording and what became of it, as paths within the project."""
        before = _kept(voice.run.project, recording)
        return before, self._made(voice, synthesis, {"recording": before})

    def analyse(self, voice: NamedVoice, recording: Audio) -> tuple[str, Analysis]:
        before, found = self.convert(voice, recording, SynthesisOptions(seed=0))
        return before, Analysis(**read_json(voice.run.project.path(found)))

    def activity(self, project: Project) -> list[Any] | None:
        """What it is doing for this project, with how much is done and the total."""
        doing = self._doing
        return doing[1] if doing and doing[0] == project.folder else None

    def stop(self, project: Project) -> None:
        """The request at work raises Stopped."""
        if self.activity(project) and (process := self._process):
            self._stopped = True
            process.kill()

    def close(self) -> None:
        with self._turn:
            if self._idle:
                self._idle.cancel()
            self._end()

    def _made(
        self,
        voice: NamedVoice,
        synthesis: SynthesisOptions,
        sounds: dict[str, str],
        spoken: Sequence[Utterance] = (),
        folder: str = SPEECH_FOLDER,
    ) -> str:
        """With a seed, the same request is answered from the file that it made before."""
        project, synthesis = voice.run.project, checked_synthesis(voice, synthesis)
        manner = {name: getattr(synthesis, name) for name in ("speed", "variation", "seed", "options")}
        if synthesis.prompt:
            sounds = sounds | {"prompt": _kept(project, synthesis.prompt)}
        request = {"voice": voice.name, "passages": spoken, "sounds": sounds, "delivery": manner}
        take = uuid.uuid4().hex if synthesis.seed is None else ""
        suffix = "wav" if voice.kind.gives_sound else "json"
        out = f"{folder}/{fingerprint(request, voice.stamp(), take)}.{suffix}"
        if project.path(out).exists():
            project.path(out).touch()
        else:
            self._ask(project, request | {"project": str(project.folder), "out": out})
            for swept in {folder, SPEECH_FOLDER}:
                _forget_old_speech(project.path(swept))
        return out

    def _ask(self, project: Project, request: dict[str, Any]) -> None:
        with self._turn:
            self._doing, self._stopped = (project.folder, ["Getting ready", 0, 0]), False
            try:
                reply = self._exchange(project, request)
            finally:
                self._doing = None
                self._close_when_idle()
        if "error" in reply:
            raise InputError(reply["error"])

    def _exchange(self, project: Project, request: dict[str, Any]) -> dict[str, Any]:
        if not self._process or self._process.poll() is not None:
            self._end()
            command = [sys.executable, "-P", "-m", "voicekiln.speaking.server"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
            for line in self._process.stdout:
                if not line.startswith("{") or not line.endswith("\n"):  # printed on import, or cut off by a kill
                    continue
                if "progress" not in (reply := json.loads(line)):
                    return reply
                self._doing = project.folder, reply["progress"]
        self._end()
        if self._stopped:
            raise Stopped
        return {"error": "Speaking ended without warning, perhaps for lack of memory. Close other programs and retry."}

    def _close_when_idle(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = threading.Timer(IDLE_LIMIT_S, self.close)
        self._idle.daemon = True
        self._idle.start()

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # closes its pipes and waits
                process.kill()


def read_seed(typed: str | None) -> int | None:
    digits = (typed or "").strip()
    if digits and not (digits.isdecimal() and len(digits) < 10):
        raise InputError("The seed is a whole number of up to nine digits. Leave it empty for a new take each time.")
    return int(digits) if digits else None


def take_as(project: Project, audio: str, suffix: str) -> str:
    """A take as ".wav" or ".mp3", as a path within the project."""
    if not audio or not project.path(audio).is_file():
        raise InputError("There is no take to save, or it is no longer kept. Press Speak first.")
    if Path(audio).suffix == suffix:
        return audio
    target = f"{TAKES_FOLDER}/{Path(audio).stem}{suffix}"
    write_audio(project.path(target), *read_audio(project.path(audio)), durable=False)
    return target


def _kept(project: Project, audio: Audio) -> str:
    path = f"{SPEECH_FOLDER}/{fingerprint(hashlib.sha256(audio.samples.tobytes()).hexdigest(), audio.rate)}.wav"
    write_audio(project.path(path), *audio, durable=False)
    return path


def _forget_old_speech(folder: Path) -> None:
    with suppress(OSError):  # another request is doing the same
        files = sorted(folder.glob("[!.]*.*"), key=lambda file: -file.stat().st_mtime)
        for place, total in enumerate(list(accumulate(file.stat().st_size for file in files))):
            if place >= KEPT_FILES or total > KEPT_BYTES:
                files[place].unlink()
