"""Undo and redo. A step holds the earlier values of the columns that it changed; no audio file is ever changed."""

import json
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlite_utils import Database

from voicekiln import wording
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.errors import InputError
from voicekiln.jobs.queue import active_jobs
from voicekiln.project.project import Project
from voicekiln.project.store import get_value, set_value

Row = dict[str, Any]

DELETED: Row = {"state": "replaced", "reason": "deleted"}  # the one state that `current_clips` leaves out
# The keys of the takes that have no clip left, because the user deleted them or undid their import.
DELETED_TAKES = (
    "SELECT take FROM clips GROUP BY take HAVING min(state = 'replaced') AND max(reason IS 'deleted') "
    "UNION SELECT key FROM takes WHERE key NOT IN (SELECT take FROM clips)"
)
_EDITABLE = ("text", "text_by", "state", "reason", "audio", "seconds", "extras", "voice")
_UNDONE = "undone_edits"  # the stored value with the steps that Redo can take, the next one last
_DELETED_AT = "deleted_at"  # the stored value with the time at which each clip was deleted, by id
_ERASED_TAKES = "erased_takes"  # the stored value with the keys of the takes that have lost a clip for good
_ABSENT: Row = {"state": "replaced"}  # in a step: the clip exists only on this side of a split or merge


class Edit:
    """One step of undo, inside a transaction."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.before: dict[int, Row] = {}

    def change(self, clip_id: int, **columns: Any) -> None:
        row = current_row(self.db, clip_id)
        if changed := {name: value for name, value in columns.items() if row[name] != value}:
            self.before[clip_id] = {name: row[name] for name in changed} | self.before.get(clip_id, {})
            _swap(self.db, {clip_id: changed})


@contextmanager
def editing(project: Project, description: str) -> Iterator[Edit]:
    with project.transaction() as db:
        yield (edit := Edit(db))
        if edit.before:
            _record(db, description, edit.before)
            _set_undone(db, [])
            record_deletions(db)
    if edit.before:
        refresh_flags(project)


def record_added(db: Database, clip_ids: Sequence[int], step: int) -> int:
    """An import commits in batches, and all of them join the `step` that this returned for the first."""
    stored = db.execute("SELECT before FROM clip_edits WHERE id = ?", [step]).fetchone()
    before = (json.loads(stored[0]) if stored else {}) | dict.fromkeys(map(str, clip_ids), DELETED)
    _set_undone(db, [])
    return _record(db, f"adding {wording.count(len(before), 'clip')}", before, step if stored else None)


def last_edit(project: Project) -> str | None:
    rows = project.query("SELECT description FROM clip_edits ORDER BY id DESC LIMIT 1")
    return rows[0]["description"] if rows else None


def last_undone(project: Project) -> str | None:
    undone = project.get_value(_UNDONE)
    return undone[-1][0] if undone else None


def undo(project: Project) -> str:
    """Take back the latest edit, and say what it was."""
    is_importing = any(job.kind == "import" for job in active_jobs(project))
    with project.transaction() as db:
        edit = db.execute("SELECT id, description, before FROM clip_edits ORDER BY id DESC LIMIT 1").fetchone()
        if not edit:
            raise InputError("There is nothing to undo.")
        before = json.loads(edit[2])
        if is_importing and all(columns == DELETED for columns in before.values()):
            raise InputError("Recordings are still being added. Press Stop, and then Undo.")
        _set_undone(db, [*_undone(db), [edit[1], _swap(db, before)]])
        db.execute("DELETE FROM clip_edits WHERE id = ?", [edit[0]])
        record_deletions(db)
    refresh_flags(project)
    return edit[1]


def redo(project: Project) -> str:
    with project.transaction() as db:
        if not (undone := _undone(db)):
            raise InputError("There is nothing to redo.")
        description, after = undone.pop()
        _record(db, description, _swap(db, after))
        _set_undone(db, undone)
        record_deletions(db)
    refresh_flags(project)
    return description


def deletion_times(db: Database) -> dict[int, float]:
    """By id, for the clips that were deleted, or have left project.json's data, and are not yet erased."""
    stored, now = get_value(db, _DELETED_AT, {}), time.time()
    rows = db.execute(
        "SELECT id FROM clips WHERE CASE state WHEN 'replaced' THEN reason IS 'deleted' "
        "ELSE take IN (SELECT key FROM takes WHERE withdrawn) END"
    )
    return {clip_id: stored.get(str(clip_id), now) for (clip_id,) in rows}


def record_deletions(db: Database) -> None:
    times = {str(clip_id): at for clip_id, at in deletion_times(db).items()}
    if times != get_value(db, _DELETED_AT, {}):  # a write would make the project the most recently used
        set_value(db, _DELETED_AT, times)


def erased_takes(db: Database) -> set[str]:
    """project.json may go on listing their files, which must not bring the erased part back."""
    return set(get_value(db, _ERASED_TAKES, []))


def set_erased_takes(db: Database, keys: set[str]) -> None:
    set_value(db, _ERASED_TAKES, sorted(keys))


def stored_versions(db: Database) -> list[Row]:
    """The values that Undo and Redo would write."""
    steps = [json.loads(before) for (before,) in db.execute("SELECT before FROM clip_edits")]
    return [columns for step in [*steps, *(after for _, after in _undone(db))] for columns in step.values()]


def forget_clips(db: Database, clip_ids: Collection[int]) -> set[int]:
    """Take these clips out of every step. Returns them, with all the hidden clips that may hold the same speech."""
    done = [[*row[:2], json.loads(row[2])] for row in db.execute("SELECT * FROM clip_edits ORDER BY id").fetchall()]
    undone, gone = _undone(db), set(map(str, clip_ids))
    for *_, step in [*reversed(done), *reversed(undone)]:
        absent = {clip_id for clip_id, columns in step.items() if columns == _ABSENT}
        if absent & gone:
            gone |= step.keys() - absent
        if absent and step.keys() & gone:
            step.clear()
    # What an undone split or merge made, once Redo has lost it, no longer says what it was made from.
    reachable = {clip_id for *_, step in [*done, *undone] for clip_id in step}
    hidden = db.execute("SELECT id FROM clips WHERE state = 'replaced' AND reason IS NOT 'deleted'")
    gone |= {str(clip_id) for (clip_id,) in hidden} - reachable

    def remaining(description: str, step: dict[str, Row]) -> tuple[str, dict[str, Row]]:
        left = {clip_id: columns for clip_id, columns in step.items() if clip_id not in gone}
        recounted = re.sub(r"[\d,]+ clips$", wording.count(len(left), "clip"), description)
        return (description if left == step else recounted), left

    db.execute("DELETE FROM clip_edits")
    for number, *stored in done:
        if (kept := remaining(*stored))[1]:
            _record(db, *kept, number)
    _set_undone(db, [kept for stored in undone if (kept := remaining(*stored))[1]])
    return set(map(int, gone))


def forget_all(db: Database) -> None:
    db.execute("DELETE FROM clip_edits")
    _set_undone(db, [])


def current_row(db: Database, clip_id: int) -> Row:
    for row in db.query("SELECT * FROM current_clips WHERE id = ?", [clip_id]):
        return row
    raise InputError("That clip is no longer in the list: it was split, merged or removed meanwhile.")


def _swap(db: Database, changes: dict[Any, Row]) -> dict[Any, Row]:
    """Write these columns, by clip id, and return the values that they had."""
    earlier = {}
    for clip_id, columns in changes.items():
        names = [name for name in _EDITABLE if name in columns]  # they may come from a file that others have made
        values = db.execute(f"SELECT {', '.join(names)} FROM clips WHERE id = ?", [int(clip_id)]).fetchone()
        earlier[clip_id] = dict(zip(names, values, strict=True))
        assignments = ", ".join(f"{name} = ?" for name in names)
        db.execute(f"UPDATE clips SET {assignments} WHERE id = ?", [*(columns[name] for name in names), int(clip_id)])
    return earlier


def _record(db: Database, description: str, before: dict[Any, Row], step: int | None = None) -> int:
    added = db.execute("INSERT OR REPLACE INTO clip_edits VALUES (?, ?, ?)", [step, description, json.dumps(before)])
    assert added.lastrowid is not None
    return added.lastrowid


def _undone(db: Database) -> list[Any]:
    return get_value(db, _UNDONE, [])


def _set_undone(db: Database, steps: list[Any]) -> None:
    set_value(db, _UNDONE, steps)
