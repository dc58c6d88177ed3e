"""Erasing deleted clips from the database, with every row that holds their sound or words."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from voicekiln.dataset import history
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.history import Row, erased_takes, set_erased_takes

_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Erased:
    ids: set[int]
    texts: set[str]  # every version of them, but for those that a remaining clip has too
    names: set[str]


def erase_rows(db: Database, clip_ids: Collection[int]) -> Erased:
    """With the clips that they were split or merged from. The other clips' edits can still be undone."""
    texts, names = _texts(db), _column(db, "SELECT name FROM clips")
    ids = history.forget_clips(db, clip_ids)
    imported = "SELECT take, imported_audio FROM clips WHERE imported_audio IS NOT NULL"
    before = set(db.execute(imported))
    by_hand = _column(db, "SELECT take FROM clips WHERE state = 'replaced' AND reason = 'deleted'")
    db.execute(f"DELETE FROM clips WHERE id {_AMONG}", [json.dumps([*ids])])
    db.execute("UPDATE clips SET flags = '{}' WHERE state = 'replaced'")  # a duplicate's flag names another clip
    db.execute("UPDATE clip_revision SET number = number + 1")
    _shorten_takes(db, {take for take, _ in before - set(db.execute(imported))}, by_hand)
    return Erased(ids, texts - _texts(db), names - _column(db, "SELECT name FROM clips"))


def stored_clips(db: Database) -> list[Clip]:
    """Excluded and withdrawn ones too."""
    rows = db.execute("SELECT id, audio, text, seconds, extras FROM clips WHERE state != 'replaced'")
    return [Clip(id, audio, text, seconds, extras=json.loads(extras)) for id, audio, text, seconds, extras in rows]


def files_in_use(db: Database) -> set[str]:
    """The audio and token files of the clips, and of the versions that Undo and Redo can bring back."""
    files = set()
    for version in _versions(db):
        files |= {version.get("audio"), version.get("imported_audio")}
        files.add(json.loads(version.get("extras", "{}")).get("tokens"))
    return set(filter(None, files))


def forget_sounds_but(db: Database, audio_files: Collection[str]) -> None:
    for table in db.table_names():
        if table.startswith("sound_"):
            db.execute(f"DELETE FROM {quote_identifier(table)} WHERE audio NOT {_AMONG}", [json.dumps([*audio_files])])


def _shorten_takes(db: Database, keys: set[str], deleted_by_hand: set[str]) -> None:
    erased = erased_takes(db) | keys
    for key in keys:
        lines = db.execute("SELECT text FROM clips WHERE take = ? AND text_by = 'script' ORDER BY position", [key])
        script = " ".join(text for (text,) in lines) or None
        db.execute("UPDATE takes SET text = ? WHERE key = ?", [script, key])
        db.execute("DELETE FROM rejections WHERE take = ?", [key])
    # What only left project.json's data is imported anew if it returns there.
    emptied = _column(db, "SELECT key FROM takes WHERE withdrawn AND key NOT IN (SELECT take FROM clips)")
    forgotten = (emptied & keys) - deleted_by_hand - erased_takes(db)
    db.execute(f"DELETE FROM takes WHERE key {_AMONG}", [json.dumps([*forgotten])])
    set_erased_takes(db, erased - forgotten)


def _versions(db: Database) -> list[Row]:
    return [*db.query("SELECT * FROM clips"), *history.stored_versions(db)]


def _texts(db: Database) -> set[str]:
    return {version["text"] for version in _versions(db) if version.get("text")}


def _column(db: Database, sql: str) -> set[str]:
    return {value for (value,) in db.execute(sql)}
