"""A project's narrations. They are files, and no part of the database.

narration/<id>/texts/        the text as it was last given, and any earlier version that a job is waiting to speak
narration/<id>/state.json    the settings, and what the last finished file was made from
narration/<id>/script.json   its sentences
narration/<id>/edits.json    the user's corrections and retakes, by sentence
narration/takes/<key>.flac   a sentence's sound, which narrations share
"""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field, replace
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
from voicekiln.runs.exports import get_export
from voicekiln.speaking.synthesize import SPEEDS
from voicekiln.speaking.voices import NamedVoice

FOLDER = "narration"
TAKES = f"{FOLDER}/takes"
RETAKE_SPEEDS = (1.0, 0.97, 1.03, 0.985, 1.015)  # or a voice without randomness would say the same again


@dataclass(frozen=True)
class Delivery:
    voice: str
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
        return fingerprint(self.sound, [astuple(line) for line in self.lines])


@dataclass(frozen=True)
class Narration:
    project: Project
    name: str  # of its file; a file of the same name is taken for a later version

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

    def record_files(self, script: Script, seconds: float, files: list[Path]) -> None:
        """Any that the page made earlier are now out of date."""
        for old in set(self.export_folder.glob("*")) - set(files):
            remove(old)
        own = [self.project.relative(file) for file in files if file.parent == self.export_folder]
        self.update_state(written=script.digest(), seconds=seconds, files=own)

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

    def save_script(self, script: Script) -> None:
        lines = [astuple(line) for line in script.lines]
        write_json(self.folder / "script.json", [lines, asdict(script.delivery), script.sound])

    def script(self) -> Script | None:
        if not (stored := self._read("script.json")):
            return None
        (rows, delivery, sound), edits = stored, self.edits()
        return Script([replace(Line(*row), **edits.get(row[0], {})) for row in rows], Delivery(**delivery), sound)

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

    def _read(self, name: str) -> Any:
        try:
            return read_json(self.folder / name)
        except (FileNotFoundError, ValueError):  # the next narration of the file writes it again
            return None

    def _lock(self) -> Any:
        return named_lock("narration", self.folder)


def sound_of(voice: NamedVoice, delivery: Delivery) -> str:
    """Unlike the voice's stamp it does not go by file times, so the takes still count after a project is moved."""
    export = get_export(voice.run) if voice.part == "export" else None
    version = export.created_at if export else voice.run.steps if voice.part == "last" else None
    return fingerprint(voice.run.created_at, version, asdict(delivery))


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
    scripts: Iterable[Script] = filter(None, (narration.script() for narration in list_narrations(project)))
    used = {script.key(line) for script in scripts for line in script.lines}
    for file in project.path(TAKES).glob("*"):
        if file.stem not in used:
            remove(file)
