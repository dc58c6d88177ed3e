"""A project's narrations. They are files, and no part of the database.

narration/<id>/texts/        the text as it was last given, and any earlier version that a job is waiting to speak
narration/<id>/state.json    where it came from, its voice and settings, and what each of its files was made from
narration/<id>/script.json   its sentences
narration/<id>/edits.json    the user's corrections and retakes, by sentence
narration/<id>/spare.json    the takes of unticked chapters, and of earlier scripts until a new file is finished
narration/takes/<key>.flac   a sentence's sound, which narrations share
"""

import re
from dataclasses import asdict, astuple, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.files import discard, fingerprint, read_json, remove, write_json
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import active_jobs
from voicekiln.narration.book import Book, Part
from voicekiln.narration.script import Line
from voicekiln.project.project import Project
from voicekiln.speaking.synthesize import SPEEDS
from voicekiln.speaking.voices import NamedVoice, voice_of_version

FOLDER = "narration"
TITLE_LINES = 3  # a chapter's heading may have a number, a title and a subtitle
TAKES = f"{FOLDER}/takes"
RETAKE_SPEEDS = (1.0, 0.97, 1.03, 0.985, 1.015)  # or a voice without randomness would say the same again


@dataclass(frozen=True)
class Delivery:
    voice: str  # a version, and never "/export", which is other weights after the next export
    speed: float = 1.0
    variation: float = 1.0
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Script:
    lines: list[Line]  # with the user's edits
    delivery: Delivery
    sound: str  # changes whenever the same sentence could sound different

    def key(self, line: Line) -> str:
        return fingerprint(self.sound, line.spoken, line.take)

    def synthesis(self, line: Line) -> SynthesisOptions:
        speed = self.delivery.speed * RETAKE_SPEEDS[line.take % len(RETAKE_SPEEDS)]
        return SynthesisOptions(
            min(max(speed, SPEEDS[0]), SPEEDS[1]), self.delivery.variation, line.take, self.delivery.options
        )

    def digest(self) -> str:
        return fingerprint(self.sound, [(x.id, x.written, x.spoken, x.pause_s, x.chapter, x.take) for x in self.lines])


@dataclass(frozen=True)
class Narration:
    project: Project
    name: str  # of its file, with a number if another book had that name

    @property
    def folder(self) -> Path:
        return self.project.path(f"{FOLDER}/{fingerprint(self.name)}")

    @property
    def export_folder(self) -> Path:
        """For the files that the page makes."""
        return self.project.path(f"exports/{FOLDER}/{self.folder.name}")

    def state(self) -> dict[str, Any]:
        return self._read("state.json") or {}

    def update_state(self, **values: Any) -> None:
        with self._lock():
            write_json(self.folder / "state.json", self.state() | {"name": self.name} | values)

    def file(self, suffix: str) -> Path:
        return self.export_folder / f"{Path(self.name).stem}{suffix}"

    def files(self) -> list[Path]:
        """All that the page has made, up to date or not."""
        return sorted(self.export_folder.glob("[!.]*"))

    def is_current(self, file: Path, digest: str) -> bool:
        return file in self.files() and self.state().get("outputs", {}).get(file.name) == digest

    def record_file(self, file: Path, digest: str) -> None:
        if file.parent == self.export_folder:
            self.update_state(outputs=self.state().get("outputs", {}) | {file.name: digest})

    def record_finished(self, digest: str, seconds: float) -> None:
        self.update_state(written=digest, seconds=seconds, pending=False)
        write_json(self.folder / "spare.json", {"unticked": self._spare().get("unticked", [])})

    def takes(self) -> set[str]:
        script = self.script()
        return {*chain(*self._spare().values()), *(map(script.key, script.lines) if script else [])}

    def voice(self) -> NamedVoice | None:
        state = self.state()
        return voice_with_sound(self.project, Delivery(**state["delivery"]), state["sound"])

    def save_book(self, book: Book) -> str:
        """Returns its version."""
        version = fingerprint(asdict(book))
        write_json(self.folder / f"texts/{version}.json", asdict(book))
        return version

    def book(self, version: str) -> Book:
        if not (stored := self._read(f"texts/{Path(version).name}.json")):
            raise InputError(f"The project no longer holds the text of {self.name}. Give the file again.")
        return Book(**stored | {"parts": [Part(**part) for part in stored["parts"]]})

    def forget_old_texts(self) -> None:
        wanted = [self.state().get("version"), *(job.arguments.get("version") for job in active_jobs(self.project))]
        for file in self.folder.glob("texts/[!.]*"):
            if file.stem not in wanted:
                remove(file)

    def save_script(self, script: Script, unticked: list[Line]) -> None:
        keys = [script.key(line) for line in _edited(unticked, self.edits())]
        write_json(self.folder / "spare.json", {"earlier": sorted(self.takes()), "unticked": keys})
        lines = [astuple(line) for line in script.lines]
        write_json(self.folder / "script.json", [lines, asdict(script.delivery), script.sound])

    def script(self) -> Script | None:
        if not (stored := self._read("script.json")):
            return None
        (rows, delivery, sound), edits = stored, self.edits()
        return Script(_edited([Line(*row) for row in rows], edits), Delivery(**delivery), sound)

    def edits(self) -> dict[str, dict[str, Any]]:
        return self._read("edits.json") or {}

    def save_edits(self, changes: dict[str, dict[str, Any]]) -> None:
        """By a line's id, new values for its fields."""
        with self._lock():
            edits = self.edits()
            write_json(self.folder / "edits.json", edits | {id: edits.get(id, {}) | changes[id] for id in changes})

    def revision(self) -> list[int]:
        """Cheap, and changes with anything that is saved."""
        return sorted(file.stat().st_mtime_ns for file in self.folder.glob("[!.]*.json"))

    def delete(self) -> None:
        if any(job.kind == "narrate" for job in active_jobs(self.project)):
            raise InputError("A narration is at work. Stop it, or wait for it to finish, and try again.")
        if self.folder.exists():
            discard(self.folder)
        remove(self.export_folder)
        forget_unused_takes(self.project)

    def _spare(self) -> dict[str, list[str]]:
        return self._read("spare.json") or {}

    def _read(self, name: str) -> Any:
        try:
            return read_json(self.folder / name)
        except (FileNotFoundError, ValueError):  # the next narration of the file writes it again
            return None

    def _lock(self) -> Any:
        return named_lock("narration", self.folder)


def sound_of(voice: NamedVoice, delivery: Delivery) -> str:
    """Unlike the voice's stamp it does not go by files, so the takes outlast another export or a move."""
    return fingerprint(
        voice.run.created_at, voice.run.steps if voice.source.endswith("/last") else None, asdict(delivery)
    )


def voice_with_sound(project: Project, delivery: Delivery, sound: str) -> NamedVoice | None:
    """None if that version has been deleted, even though another may now have its name."""
    try:
        voice = voice_of_version(project, delivery.voice)
    except InputError:
        return None
    return voice if sound_of(voice, delivery) == sound else None


def voice_gone(name: str) -> InputError:
    return InputError(
        f"The version that read {name} is no longer in the project, so it can say nothing new. The book's files stay. "
        "To have all of it read by the voice in use, press Change its voice, or add --revoice."
    )


def _edited(lines: list[Line], edits: dict[str, dict[str, Any]]) -> list[Line]:
    """A correction of a heading is one of its chapter's title too."""
    edited, start = [replace(line, **edits.get(line.id, {})) for line in lines], 0
    for place, line in enumerate(lines):
        start = place if line.chapter else start
        if edited[place].written != line.written and place - start < TITLE_LINES:
            heading = re.search(
                rf"(?i)(?<!\w){re.escape(line.written.rstrip('.'))}(?!\w)\.?", title := edited[start].chapter or ""
            )
            if heading:
                title = title[: heading.start()] + edited[place].written + title[heading.end() :]
                edited[start] = replace(edited[start], chapter=title)
    return edited


def list_narrations(project: Project) -> list[Narration]:
    """The most recently started first."""
    states = []
    for file in project.path(FOLDER).glob("[!.]*/state.json"):
        try:
            states.append(read_json(file))
        except (FileNotFoundError, ValueError):
            continue
    return [Narration(project, state["name"]) for state in sorted(states, key=lambda each: -each.get("started_at", 0))]


def forget_unused_takes(project: Project) -> None:
    used = {key for narration in list_narrations(project) for key in narration.takes()}
    for file in project.path(TAKES).glob("*"):
        if file.stem not in used:
            remove(file)
