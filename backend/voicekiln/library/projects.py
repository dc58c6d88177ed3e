"""The folder of projects: listing, creating, opening, renaming and deleting them."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pathvalidate import is_valid_filename, sanitize_filename

from voicekiln.errors import InputError, suggestion
from voicekiln.files import PARTIAL_PREFIX, discard, fingerprint, move
from voicekiln.jobs.liveness import is_held, named_lock
from voicekiln.jobs.queue import active_jobs
from voicekiln.locations import cache_folder
from voicekiln.project.backup import backup_of
from voicekiln.project.project import DATABASE, Project
from voicekiln.project.read_cache import cached_per_poll

LONGEST_NAME = 60
UNNAMED = "My voice"


def check_name(name: str) -> str:
    name = name.strip()
    if not name:
        raise InputError("The project needs a name. The speaker's first name is a good one.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A project's name can have {LONGEST_NAME} characters at most. Choose a shorter one.")
    usable = is_valid_filename(name, platform="Windows" if os.name == "nt" else "POSIX")
    if not usable or name.startswith(".") or re.search(r"[/\\\x00-\x1f]", name):
        raise InputError(f'"{name}" cannot be the name of a folder. Use letters, digits, spaces and hyphens.')
    return name


def check_language(language: str) -> str:
    """A code such as `en`, `de` or `en_GB`, however its case and separator were typed."""
    match = re.fullmatch(r"([a-z]{2,3})(?:[-_]([a-z]{2}))?", language.strip().lower())
    if not match:
        raise InputError(f'"{language}" is not a language code. Use one such as "en", "de" or "en_GB".')
    return f"{match[1]}_{match[2].upper()}" if match[2] else match[1]


@dataclass(frozen=True)
class Library:
    folder: Path

    @property
    def page_cache(self) -> Path:
        """Where the page keeps its uploads and the files that it sends."""
        return cache_folder().resolve() / "page" / fingerprint(str(self.folder.resolve()))

    def names(self) -> list[str]:
        """Most recently used first."""
        used_at = {}
        for folder in self.folder.glob("[!.]*/"):
            with suppress(OSError):
                used_at[folder.name] = _database_or_backup(folder).stat().st_mtime
        return sorted(used_at, key=lambda name: -used_at[name])

    def exists(self, name: str) -> bool:
        return _database_or_backup(self.folder / check_name(name)).exists()

    def folder_of(self, name: str) -> Path:
        if not self.exists(name):
            advice = suggestion(name, self.names()) if self.names() else "Create it, or name the right --projects."
            raise InputError(f'There is no project "{name}" in {self.folder}. {advice}')
        return self.folder / check_name(name)

    def open(self, name: str) -> Project:
        return Project.at(self.folder_of(name))

    def create(self, name: str, language: str = "en") -> Project:
        folder, language = self._vacant(name), check_language(language)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {folder} ({error.strerror}). Choose another --projects folder.") from error
        project = Project.at(folder)
        project.set_value("language", language)
        return project

    def folders_like(self, wanted: str) -> Iterator[Path]:
        """With the nearest name that is allowed, and then with numbers after that."""
        stem = sanitize_filename(wanted, " ", platform="universal").strip(". ") or UNNAMED
        yield self.folder / stem[:LONGEST_NAME].strip(". ")
        yield from (self.folder / f"{stem[: LONGEST_NAME - 5].strip()} {number}" for number in itertools.count(2))

    def create_like(self, wanted: str, language: str = "en") -> Project:
        """Under the nearest name that is allowed and free."""
        language = check_language(language)
        for folder in self.folders_like(wanted):
            try:
                folder.mkdir(parents=True)  # claims the name, as two drops may arrive at once
            except FileExistsError:
                if folder.exists():
                    continue
            except OSError:
                pass  # `create` says what is wrong
            break
        return self.create(folder.name, language)

    def rename(self, name: str, new_name: str) -> Project:
        try:
            return Project.at(move(self._idle(name), self._vacant(new_name)))
        except OSError as error:
            raise _held(name, "renamed", error) from error

    def delete(self, name: str) -> None:
        """Its folder alone. `workflows/delete.py` also clears the copies elsewhere."""
        folder = self._idle(name)
        try:
            gone = discard(folder.resolve())
            folder.unlink(missing_ok=True)  # if it was a link to the project
        except OSError as error:
            raise _held(name, "deleted", error) from error
        if not gone:
            raise InputError(
                f'Another program holds some files of "{name}". Close it, and delete the hidden folder '
                f"{PARTIAL_PREFIX}… in {folder.resolve().parent}."
            )

    def _vacant(self, name: str) -> Path:
        folder = self.folder / check_name(name)
        if self.exists(name):
            raise InputError(f'There is already a project "{name}". Open it, or choose another name.')
        # Deleting the project would take these files with it. A database is another command creating the same project.
        if folder.is_file() or any(not path.name.startswith(DATABASE) for path in folder.glob("*")):
            raise InputError(f"{folder} already holds other files. Move them, or choose another name.")
        return folder

    def _idle(self, name: str) -> Path:
        check_idle(Project((folder := self.folder_of(name)).resolve()))
        return folder


def packing_lock(folder: Path) -> FileLock:
    """Held while the project's zip is being written or downloaded."""
    return named_lock("pack", folder)


def check_idle(project: Project) -> None:
    jobs = []
    with suppress(InputError):  # a project that cannot be opened can still be moved aside or deleted
        jobs = active_jobs(Project.at(project.folder))
    if jobs:
        raise InputError(f'"{project.name}" is still at work. Stop it, or wait for it to finish, and try again.')
    check_not_packing(project)


def is_packing(project: Project) -> bool:
    return is_held("pack", project.folder)


def check_not_packing(project: Project) -> None:
    if is_packing(project):
        raise InputError(f'The zip of "{project.name}" is still being saved. Wait for that, or cancel its download.')


def _database_or_backup(folder: Path) -> Path:
    return folder / DATABASE if (folder / DATABASE).exists() else backup_of(folder / DATABASE)


def _held(name: str, done: str, error: OSError) -> InputError:
    return InputError(
        f'"{name}" cannot be {done} ({error.strerror}). Close any program that has its files open, check that its '
        "folder can be written to, and try again."
    )


open_for_poll = cached_per_poll(Library.open)
