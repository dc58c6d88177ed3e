"""The database's format, as the steps that build it. A released step is never renamed or changed: add another."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database, Migrations

from voicekiln.errors import InputError
from voicekiln.project.backup import back_up
from voicekiln.project.schema import dataset, listening, narrations, training, upgrades
from voicekiln.project.store import connect, transaction

FORMAT_VERSION = 3

migrations = Migrations("voicekiln")


@migrations()
def format_1(db: Database) -> None:
    _run_script(db, training.TABLES + dataset.TABLES + listening.TABLES)


@migrations()
def format_2(db: Database) -> None:
    _run_script(db, dataset.REJECTION_KINDS)


@migrations()
def format_3(db: Database) -> None:
    _run_script(db, listening.IN_USE + listening.PHRASES + training.JOB_DETAILS + dataset.SOUND_FITS)
    upgrades.record_voice_in_use(db)
    upgrades.complete_run_settings(db)
    upgrades.warn_of_inexact_resumes(db)
    upgrades.add_codes(db)
    upgrades.add_token_languages(db)
    folder = Path(db.execute("PRAGMA database_list").fetchone()[2]).resolve().parent
    upgrades.add_export_checksums(db, folder)
    upgrades.unquote_recordings(db, folder)
    upgrades.drop_base_paths(db, folder)
    narrations.pin_voices(db)


def bring_up_to_date(path: Path) -> None:
    try:
        with connect(path) as db:
            if (stored := _version(db, path)) == FORMAT_VERSION:
                return
        with transaction(path) as db:  # two programs may open a project at once
            migrations.apply(db)
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if stored:  # a backup in the earlier format could not stand in while the project is open
            back_up(path)
    except (sqlite3.DatabaseError, OSError) as error:
        raise InputError(
            f"The project's database {path} cannot be read ({error}). Check that the folder can be written to, "
            "or restore the file from a copy. The clips and voices in the folder are untouched."
        ) from error


def _version(db: Database, path: Path) -> int:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f'The project "{path.parent.name}" was saved by a newer Voicekiln (format {version}; this one reads up to '
            f"{FORMAT_VERSION}). Update Voicekiln to open it."
        )
    return version


def _run_script(db: Database, script: str) -> None:
    """`executescript` would commit, and so leave half a migration behind after a failure."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""
