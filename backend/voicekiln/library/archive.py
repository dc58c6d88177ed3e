"""Opening a project's zip, which `workflows/pack.py` makes. It may be a stranger's, so nothing in it is trusted."""

import errno
import json
import lzma
import os
import re
import shutil
import sqlite3
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.files import move, scratch_folder
from voicekiln.jobs.queue import ACTIVE
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT, Progress
from voicekiln.project import store
from voicekiln.project.migrations import bring_up_to_date, migrations
from voicekiln.project.project import DATABASE, Project

MOST_ENTRIES = 1_000_000
LONGEST_PATH, DEEPEST_PATH = 1000, 50  # of an entry, in characters and in folders
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # an entry's flags
BLOCK_BYTES = 1 << 22
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class Member:
    entry: zipfile.ZipInfo
    name: str
    parts: tuple[str, ...]

    @property
    def is_file(self) -> bool:
        return bool(self.parts) and not self.name.endswith(("/", "\\"))

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.entry.external_attr >> 16)

    @property
    def is_locked(self) -> bool:
        return bool(self.entry.flag_bits & _ENCRYPTED)


def members_of(archive: zipfile.ZipFile, title: str, advice: str) -> list[Member]:
    """Of any zip, however its names were written. `advice` is for one whose paths are past the limits."""
    members = []
    for entry in archive.infolist():
        name = entry.filename
        if len(name) > LONGEST_PATH or len(re.findall(r"[/\\]", name)) > DEEPEST_PATH:
            limits = f"{LONGEST_PATH:,} characters or {DEEPEST_PATH} folders"
            raise InputError(f"{title} holds a path over the limit of {limits}. {advice}")
        if not entry.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                name = name.encode("cp437").decode("utf-8")
        members.append(Member(entry, name, tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))))
    return members


def holds_project(file: Path) -> bool:
    with suppress(*DAMAGE, OSError), zipfile.ZipFile(file) as archive:
        return any(re.split(r"[/\\]", name)[-1] == DATABASE for name in archive.namelist())
    return False


def unpack(library: Library, file: Path, progress: Progress = SILENT) -> Project:
    """Add the zip's project to the library. An existing project is never replaced: the new one gets a number."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path of the zip.")
    with _explained(file), zipfile.ZipFile(file) as archive:
        root, entries = _entries(archive, file)
        done, total = 0, sum(entry.file_size for entry in entries.values())
        folder = next(path for path in library.folders_like(root[-1] if root else file.stem) if not path.exists())
        library.folder.mkdir(parents=True, exist_ok=True)
        # zipfile never gives more bytes than an entry declares, so this bounds what is written.
        if total > shutil.disk_usage(library.folder).free:
            raise InputError(f"{file.name} needs {wording.size(total)} unpacked. Free some disk space.")
        with scratch_folder(library.folder) as scratch:
            partial = scratch / folder.name
            for parts, entry in entries.items():
                path = partial.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as packed, path.open("wb") as unpacked:
                    while block := packed.read(BLOCK_BYTES):
                        done += unpacked.write(block)
                        progress.update("Unpacking the project (MB)", done // 1e6, total // 1e6)
            _adopt_database(partial)
            if folder.exists():
                raise InputError(f'A project "{folder.name}" was made in the meantime. Open the zip again.')
            move(partial, folder)
    return Project.at(folder)


def _entries(archive: zipfile.ZipFile, file: Path) -> tuple[tuple[str, ...], dict[tuple[str, ...], zipfile.ZipInfo]]:
    """The project's folder within the zip, and the files below it, however deep the user zipped it."""
    if len(archive.infolist()) > MOST_ENTRIES:
        raise InputError(f"{file.name} has over {MOST_ENTRIES:,} entries. Copy the project's folder instead.")
    named = {}
    for member in members_of(archive, file.name, "Get a fresh copy."):
        name, parts = member.name, member.parts
        # Windows drops trailing dots and spaces, and takes a letter and a colon for a drive.
        leaves = name.startswith(("/", "\\")) or any(not part.strip(". ") for part in parts)
        if leaves or member.is_link or any(":" in part for part in parts[1:]):
            raise InputError(f"{file.name} holds a link or a path that leaves its folder ({name}). Get a fresh copy.")
        if member.is_locked:
            raise InputError(f"{file.name} is locked with a password. Unpack it yourself into the projects folder.")
        if member.is_file and parts[0] != "__MACOSX":
            named[parts] = member.entry
    roots = [parts[:-1] for parts in named if parts[-1] == DATABASE]
    if not roots:
        raise InputError(f"{file.name} holds no Voicekiln project. If it holds recordings, add it in the Dataset tab.")
    if len(roots) > 1:
        raise InputError(f"{file.name} holds {len(roots)} projects. Zip each one by itself.")
    root = roots[0]
    inside = {parts[len(root) :]: entry for parts, entry in named.items() if parts[: len(root)] == root}
    # A journal can name another file for SQLite to delete.
    return root, {parts: entry for parts, entry in inside.items() if _is_content(parts)}


def _is_content(parts: tuple[str, ...]) -> bool:
    return parts == (DATABASE,) or bool(parts and ":" not in parts[0] and not parts[0].lower().startswith(DATABASE))


def _adopt_database(folder: Path) -> None:
    """Replace its triggers and views with our own, and end the jobs that were at work on the other computer."""
    with closing(Database(memory=True)) as fresh:
        migrations.apply(fresh)
        ours = _triggers_and_views(fresh)
    with store.connect(folder / DATABASE) as db:
        for kind, name, sql in _triggers_and_views(db):
            if (kind, name, sql) not in ours:
                db.execute(f"DROP {'VIEW' if kind == 'view' else 'TRIGGER'} IF EXISTS {quote_identifier(name)}")
        virtual = db.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage = 0").fetchall()
        if virtual or db.execute("PRAGMA quick_check").fetchone()[0] != "ok" or not db.table("facts").exists():
            raise sqlite3.DatabaseError
        db.conn.execute("PRAGMA journal_mode = DELETE")
    bring_up_to_date(folder / DATABASE)
    with store.transaction(folder / DATABASE) as db:
        present = _triggers_and_views(db)
        for missing in (item for item in ours if item not in present):
            db.execute(missing[2])
        db.execute("UPDATE jobs SET status = 'interrupted', pid = NULL WHERE status IN (?, ?, ?)", ACTIVE)
        db.execute("DELETE FROM requests")
        swap_home(db, packing=False)


def _triggers_and_views(db: Database) -> list[tuple[str, str, str]]:
    return db.execute("SELECT type, name, sql FROM sqlite_master WHERE type NOT IN ('table', 'index')").fetchall()


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, sqlite3.DatabaseError, OSError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise InputError(f"Cannot unpack {file.name}: {error.strerror}. Check the projects folder.") from error
        raise InputError(f"{file.name} is damaged, or is not a project's zip. Download or copy it again.") from error


def swap_home(db: Database, *, packing: bool) -> None:
    """The home folder names the user, so in a zip the runs' local models lie under ~."""
    home, tilde = json.dumps(f"{Path.home()}{os.sep}")[:-1], '"~/'
    sql = "UPDATE runs SET settings = replace(settings, ?1, ?2), requested = replace(requested, ?1, ?2)"
    db.execute(sql, [home, tilde] if packing else [tilde, home])
