"""A rolling copy of a project's database, and putting it back when the database is lost or damaged."""

import logging
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from voicekiln.errors import InputError
from voicekiln.files import fingerprint, move, remove, replacing
from voicekiln.locations import lock_folder
from voicekiln.project import store

BACKUP_EVERY_S = 300

log = logging.getLogger("voicekiln")


def backup_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.backup")


def back_up(database: Path, *, unless_recent: bool = False) -> None:
    """A failure keeps the earlier copy, and is no reason to end the work at hand."""
    with suppress(OSError):
        if unless_recent and 0 <= time.time() - backup_of(database).stat().st_mtime < BACKUP_EVERY_S:
            return
    try:
        if database.is_file():
            with replacing(backup_of(database)) as partial, store.connect(database) as db:
                db.execute("SELECT 1 FROM facts")  # an emptied database would be copied without complaint
                db.conn.execute("VACUUM INTO ?", [str(partial)])
    except (OSError, sqlite3.Error) as error:
        log.warning("The database was not backed up: %s", error)


def renew_copies(database: Path) -> None:
    """Leave nothing that was deleted from the database in its free pages, its backup or a damaged earlier one."""
    for copy in database.parent.glob(f"{database.name}.*"):
        remove(copy)
    try:
        with store.connect(database) as db:
            db.conn.execute("VACUUM")
    finally:
        back_up(database)


def restore(database: Path) -> str | None:
    """What to tell the user, or None if the database is sound. The damaged file is kept."""
    backup = backup_of(database)
    if not database.parent.is_dir():
        raise InputError(f"The project's folder {database.parent} was moved or deleted. Open it where it is now.")
    with FileLock(lock_folder() / f"{fingerprint('restore', str(database))}.lock"):
        if _is_sound(database):
            return None
        if not _is_sound(backup):
            raise InputError(
                f"The project's database {database} cannot be read: it is missing or damaged, and has no backup. "
                "Restore it from a copy, or train under another name. The clips and voices in the folder are untouched."
            )
        aside = database.with_name(f"{database.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
        try:
            with replacing(database) as partial:
                shutil.copyfile(backup, partial)
                for suffix in ("-journal", ""):
                    if (old := database.with_name(database.name + suffix)).exists():
                        move(old, aside.with_name(aside.name + suffix))
        except OSError as error:
            raise InputError(
                f"The project's database {database} is damaged, and its backup cannot be put back ({error.strerror}). "
                "Check that the folder can be written to."
            ) from error
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(backup.stat().st_mtime))
    return (
        f"The project's database was missing or damaged, and was restored from its backup of {when}. "
        "Any edits to the clips after that have to be made again."
    )


def _is_sound(database: Path) -> bool:
    if not database.is_file():
        return False
    try:
        with store.connect(database) as db:
            return db.table("facts").exists() and db.execute("PRAGMA quick_check").fetchone()[0] == "ok"
    except sqlite3.DatabaseError as error:
        if store.is_damage(error):
            return False
        raise store.explained(error, database) or error from error
