"""A project's narrations. They are files, and no part of the database.

narration/<id>/texts/         the text as it was last given, and any earlier version that a job is waiting to speak
narration/<id>/state.json     where it came from, its voices and settings, and what each of its files was made from
narration/<id>/script.jsonl   its sentences
narration/<id>/edits.json     the user's corrections and retakes, by sentence
narration/<id>/spare.json     the takes of unticked chapters, and of earlier scripts until a new file is finished
narration/<id>/encoded/       its sound as it was last encoded, from which a changed file is quickly made
narration/takes/<key>.flac    a sentence's sound, which narrations share
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from voicekiln.errors import InputError
from voicekiln.files import discard, fingerprint, read_json, remove, write_json
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import Job, active_jobs, request_stop
from voicekiln.narration.book import Book, Part
from voicekiln.narration.cast import Cast, cast_from_json
from voicekiln.narration.script import Edits, Line, Script, edited, save_script, take_key
from voicekiln.project.project import Project

FOLDER = "narration"
TAKES = f"{FOLDER}/takes"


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

    def cast(self) -> Cast:
        return cast_from_json(self.state().get("cast", {}))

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

    def chapter_files(self, folder: Path) -> dict[str, Any]:
        """Those that it has put into this folder, with what each was made from."""
        return self.state().get("folders", {}).get(fingerprint(str(folder.resolve())), {})

    def record_chapter_files(self, folder: Path, files: dict[str, Any]) -> None:
        self.update_state(folders=self.state().get("folders", {}) | {fingerprint(str(folder.resolve())): files})

    def record_finished(self, digest: str, seconds: float, misfits: dict[str, str]) -> None:
        self.update_state(written=digest, seconds=seconds, misfits=misfits, pending=False, finished_at=time.time())
        write_json(self.folder / "spare.json", {"unticked": self._spare().get("unticked", [])})

    def takes(self) -> Iterator[str]:
        script = self.script()
        return chain(*self._spare().values(), map(script.key, script) if script else [])

    def save_book(self, book: Book) -> str:
        """Returns its version."""
        version = fingerprint(stored := asdict(book))
        write_json(self.folder / f"texts/{version}.json", stored)
        return version

    def book(self, version: str) -> Book:
        if not (stored := self._read(f"texts/{Path(version).name}.json")):
            raise InputError(f"The project no longer holds the text of {self.name}. Give the file again.")
        return Book(**stored | {"parts": [Part(**part) for part in stored["parts"]]})

    def forget_old_texts(self) -> None:
        wanted = [self.state().get("version"), *(job.arguments.get("version") for job in self.jobs())]
        for file in self.folder.glob("texts/[!.]*"):
            if file.stem not in wanted:
                remove(file)

    def save_script(self, lines: Iterable[tuple[Line, bool]], cast: Cast) -> None:
        """The lines are given with whether they are included."""
        edits, unticked = self.edits(), []

        def included() -> Iterator[Line]:
            for line, is_included in lines:
                if is_included:
                    yield line
                else:
                    unticked.append(take_key(cast, edited(line, edits)))
            write_json(self.folder / "spare.json", {"earlier": list(set(self.takes())), "unticked": unticked})

        save_script(self.folder / "script.jsonl", included(), cast)

    def script(self) -> Script | None:
        return Script.load(self.folder / "script.jsonl", self.edits())

    def edits(self) -> dict[str, dict[str, Any]]:
        return self._read("edits.json") or {}

    def save_edits(self, changes: Edits) -> None:
        with self._lock():
            edits = self.edits()
            write_json(self.folder / "edits.json", edits | {id: {**edits.get(id, {}), **changes[id]} for id in changes})

    def revision(self) -> list[int]:
        """Cheap, and changes with anything that is saved."""
        return sorted(file.stat().st_mtime_ns for file in self.folder.glob("[!.]*.json*"))

    def jobs(self) -> list[Job]:
        """At work or waiting."""
        return [
            job for job in active_jobs(self.project) if job.kind == "narrate" and job.arguments["name"] == self.name
        ]

    def stop(self) -> None:
        for job in self.jobs():
            request_stop(self.project, job.id)

    def delete(self) -> None:
        if self.jobs():
            raise InputError(f"{self.name} is being narrated. Stop it, or wait for it to finish, and try again.")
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


def list_narrations(project: Project) -> list[Narration]:
    """The most recently started first."""
    states = []
    for file in project.path(FOLDER).glob("[!.]*/state.json"):
        with suppress(FileNotFoundError, ValueError):
            states.append(read_json(file))
    return [Narration(project, state["name"]) for state in sorted(states, key=lambda each: -each.get("started_at", 0))]


def find_narration(project: Project, name: str) -> Narration:
    if not (narration := Narration(project, name)).state():
        raise InputError("That book has been deleted. Add its file again.")
    return narration


def take_files(project: Project) -> list[str]:
    """The names of the takes, and of the verdicts on them."""
    with suppress(FileNotFoundError):
        return [entry.name for entry in os.scandir(project.path(TAKES)) if not entry.name.startswith(".")]
    return []


def forget_unused_takes(project: Project) -> None:
    names = take_files(project)  # first, as a job saves its script before it makes the takes
    unused = {name.partition(".")[0] for name in names}
    for narration in list_narrations(project):
        unused.difference_update(narration.takes())
    for name in names:
        if name.partition(".")[0] in unused:
            remove(project.path(TAKES) / name)
