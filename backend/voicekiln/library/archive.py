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
from pathlib import Path
from typing import IO

from pathvalidate import sanitize_filename
from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.files import move, scratch_folder
from voicekiln.jobs.queue import ACTIVE
from voicekiln.library.projects import LONGEST_NAME, Library
from voicekiln.progress import SILENT, Progress
from voicekiln.project import store
from voicekiln.project.migrations import bring_up_to_date, migrations
from voicekiln.project.project import DATABASE, Project

MOST_ENTRIES = 1_000_000
LONGEST_PATH, DEEPEST_PATH = 1000, 50  # of an entry, in characters and in folders
BLOCK_BYTES = 1 << 22
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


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
        meter = _Meter(progress, "Unpacking the project (MB)", sum(entry.file_size for entry in entries.values()))
        folder = library.folder / _vacant_name(library, root[-1] if root else file.stem)
        library.folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(library.folder) as scratch:
            partial = scratch / folder.name
            # zipfile never gives more bytes than an entry declares, so this bounds what is written.
            if meter.total > shutil.disk_usage(library.folder).free:
                raise InputError(f"{file.name} needs {wording.size(meter.total)} unpacked. Free some disk space.")
            for parts, entry in entries.items():
                path = partial.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as packed, path.open("wb") as unpacked:
                    meter.copy(packed, unpacked)
            _adopt_database(partial)
            if folder.exists():
                raise InputError(f'A project "{folder.name}" was made in the meantime. Open the zip again.')
            move(partial, folder)
    return Project.at(folder)


class _Meter:
    def __init__(self, progress: Progress, activity: str, total: int) -> None:
        self.progress, self.activity, self.total, self.done = progress, activity, total, 0

    def copy(self, source: IO[bytes], target: IO[bytes]) -> None:
        while block := source.read(BLOCK_BYTES):
            target.write(block)
            self.done += len(block)
            self.progress.update(self.activity, self.done // 1e6, self.total // 1e6)


def _entries(archive: zipfile.ZipFile, file: Path) -> tuple[tuple[str, ...], dict[tuple[str, ...], zipfile.ZipInfo]]:
    """The project's folder within the zip, and the files below it, however deep the user zipped it."""
    if len(archive.infolist()) > MOST_ENTRIES:
        raise InputError(f"{file.name} has over {MOST_ENTRIES:,} entries. Copy the project's folder instead.")
    named = {}
    for entry in archive.infolist():
        name = entry.filename
        if len(name) > LONGEST_PATH or len(re.findall(r"[/\\]", name)) > DEEPEST_PATH:
            raise InputError(
                f"{file.name} holds a path of over {LONGEST_PATH:,} characters or {DEEPEST_PATH} folders, "
                "which no project has. Get a fresh copy."
            )
        if not entry.flag_bits & 0x800:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                name = name.encode("cp437").decode("utf-8")
        parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
        # Windows drops trailing dots and spaces, and takes a letter and a colon for a drive.
        leaves = name.startswith(("/", "\\")) or any(not part.strip(". ") for part in parts)
        if leaves or stat.S_ISLNK(entry.external_attr >> 16) or any(":" in part for part in parts[1:]):
            raise InputError(f"{file.name} holds a link or a path that leaves its folder ({name}). Get a fresh copy.")
        if entry.flag_bits & 0x1:
            raise InputError(f"{file.name} is locked with a password. Unpack it yourself into the projects folder.")
        if parts and not name.endswith(("/", "\\")) and parts[0] != "__MACOSX":
            named[parts] = entry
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


def _vacant_name(library: Library, wanted: str) -> str:
    stem = sanitize_filename(wanted, "_", platform="auto").lstrip(". ")[:LONGEST_NAME].strip() or "project"
    name, number = stem, 1
    while (library.folder / name).exists():
        number += 1
        name = f"{stem[: LONGEST_NAME - 5]} {number}"
    return name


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
