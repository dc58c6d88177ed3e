"""Putting a survey's entries into a project, once however often they are offered, and recording what is left out."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sqlite_utils import Database

from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import Audio
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.cleaning import padded, without_offset
from voicekiln.dataset.clip_audio import Sound, is_intact, record_sounds, sound_name, store_sound
from voicekiln.dataset.files import File
from voicekiln.dataset.history import DELETED_TAKES, erased_takes, record_added, record_deletions, set_erased_takes
from voicekiln.dataset.ingest.segment import Take, by_file, segment_file
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.files import file_digest, fingerprint, remove, replacing, scratch_folder
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.threads import threaded_map

_FILES_PER_COMMIT = 100


@dataclass
class Imported:
    takes: dict[str, Entry] = field(default_factory=dict)  # by key: all on offer that the project now holds
    rejected: list[Rejection] = field(default_factory=list)
    new_clips: int = 0
    known_takes: int = 0
    offered: list[str] = field(default_factory=list)  # the sources of all entries
    layouts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    relisted: list[tuple[int, Entry]] = field(default_factory=list)  # clips, by id, whose text may be corrected
    undo_step: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.new_clips or self.known_takes or self.relisted)

    def __add__(self, other: "Imported") -> "Imported":
        summed = {
            name: value + getattr(other, name)
            for name, value in vars(self).items()
            if name not in ("takes", "undo_step")
        }
        return Imported(self.takes | other.takes, **summed)


@dataclass
class PendingTake:
    key: str
    entry: Entry
    take: Take[Sound] | None  # None if the project has it already


def import_entries(project: Project, entries: Sequence[Entry], progress: Progress, *, from_spec: bool) -> Imported:
    """`from_spec` entries come from project.json's data, and are withdrawn again when they leave it."""
    groups = by_file(entries)
    digests = threaded_map(lambda group: _digest(group[0].audio), progress.each("Looking at files", groups))
    seen: Counter[str] = Counter()
    identities = []
    for digest in digests:
        seen[digest] += 1  # a file that is offered under two names makes two clips, and the checks point them out
        identities.append((digest, seen[digest]))
    # What the user deleted comes back when they add it again, but not because project.json still lists it.
    deleted = set() if from_spec else {row["take"] for row in project.query(DELETED_TAKES)}
    known = _intact_takes(project) - deleted
    held_sounds = {row["audio"] for row in project.query(_SOUNDS_IN_USE)}
    earlier_sounds = set() if from_spec else held_sounds

    def keep(samples: np.ndarray, rate: int) -> Sound:
        centred = without_offset(samples)
        # A clip that was stored with its offset must come out the same, to be recognised or restored.
        is_held = centred is not samples and sound_name(samples, rate) in held_sounds
        return store_sound(project, padded(samples if is_held else centred, rate), rate)

    def segment(job: tuple[list[Entry], tuple[str, int]]) -> list[PendingTake]:
        group, identity = job
        keys = [fingerprint(identity, entry.start, entry.end) for entry in group]
        if not any(entry.is_cue for entry in group) and known.issuperset(keys):
            return [PendingTake(key, entry, None) for key, entry in zip(keys, group, strict=True)]
        takes = segment_file(group, keep, progress)
        return [
            PendingTake(fingerprint(identity, take.entry.start, take.entry.end), take.entry, take) for take in takes
        ]

    imported = Imported()
    waiting: list[PendingTake] = []
    jobs = progress.each("Importing recordings", list(zip(groups, identities, strict=True)))
    try:
        for pending_takes in threaded_map(segment, jobs):
            waiting += pending_takes
            if len(waiting) >= _FILES_PER_COMMIT:
                ready, waiting = waiting, []
                _commit(project, ready, imported, from_spec, earlier_sounds, deleted)
    finally:  # after a stop too, so that a long recording is not sliced twice
        _commit(project, waiting, imported, from_spec, earlier_sounds, deleted)
    return imported


def import_sounds(
    project: Project, sounds: Iterable[tuple[str, Audio, str | None]], progress: Progress, speaker: str | None = None
) -> int:
    """Each with its name and text, for what was recorded or spoken here. Returns how many clips are new."""
    with scratch_folder() as scratch:
        entries = []
        for name, sound, text in sounds:
            write_audio(scratch / name, *sound, durable=False)
            entries.append(Entry((name,), File(name, scratch / name), text, speaker))
        added = import_entries(project, entries, progress, from_spec=False).new_clips
    refresh_flags(project)
    return added


def withdraw_all_but(project: Project, keys: Iterable[str]) -> None:
    """Hide the listed takes that are no longer offered. Their edits wait until they return, or are erased."""
    with project.transaction() as db:
        db.execute(
            "UPDATE takes SET withdrawn = 1 WHERE listed AND NOT withdrawn "
            "AND key NOT IN (SELECT value FROM json_each(?))",
            [json.dumps(list(keys))],
        )
        record_deletions(db)


_SOUNDS_IN_USE = "SELECT audio FROM current_clips UNION SELECT imported_audio FROM current_clips"


def _digest(file: File) -> str:
    with suppress(OSError):  # reading it for its sound will say what is wrong
        if file.path.is_file():
            return file_digest(file.path)
    return file.name


def _intact_takes(project: Project) -> set[str]:
    """A take whose files are missing or truncated is read again, which restores them."""
    rows = project.query("SELECT take, imported_audio FROM clips WHERE imported_audio IS NOT NULL")
    lost = {row["take"] for row in rows if not is_intact(project, row["imported_audio"])}
    return {row["key"] for row in project.query("SELECT key FROM takes")} - lost


def _commit(
    project: Project,
    pending_takes: list[PendingTake],
    imported: Imported,
    from_spec: bool,
    earlier: set[str],
    deleted: set[str],
) -> None:
    with project.connect() as db:
        erased = erased_takes(db) - deleted
    extras = ["{}" if pending.key in erased else _extras(project, pending.entry) for pending in pending_takes]
    added: list[int] = []
    read_again: list[str] = []
    with project.transaction() as db:
        for pending, extra in zip(pending_takes, extras, strict=True):
            take = pending.take
            stored = next(iter(db.query("SELECT * FROM takes WHERE key = ?", [pending.key])), None)
            if pending.key in erased:
                db.execute("UPDATE takes SET withdrawn = 0 WHERE key = ? AND withdrawn", [pending.key])
                read_again += [piece.kept.audio for piece in take.pieces if piece.kept] if take else []
                imported.known_takes += 1
            elif stored and pending.key not in deleted:
                imported.relisted += [] if from_spec else _relisted_take(db, stored, pending.entry)
                _update_take(db, stored, pending.entry, extra, from_spec)
                imported.known_takes += 1
            elif not take or not take.pieces:
                imported.rejected += take.rejections if take else []
                continue
            elif all(piece.kept and piece.kept.audio in earlier for piece in take.pieces):
                imported.known_takes += 1  # the same sound in another file, such as this project's own export
                imported.relisted += _relisted_sound(db, take)
                continue
            else:
                added += _insert(db, pending.key, take, extra, from_spec)
                deleted.discard(pending.key)
                imported.new_clips += len(take.pieces)
            imported.takes[pending.key] = pending.entry
        if added and not from_spec:
            imported.undo_step = record_added(db, added, imported.undo_step)
        for audio in read_again:
            if not db.table("sound_measures").count_where("audio = ?", [audio]):
                remove(project.path(audio))


def _relisted_take(db: Database, stored: dict[str, Any], entry: Entry) -> list[tuple[int, Entry]]:
    """The same row as before does not undo what the user has typed since."""
    is_same = entry.text == stored["text"] and not entry.raw_text
    rows = db.execute(
        "SELECT id FROM clips WHERE take = ? AND imported_audio IS NOT NULL AND text IS NOT NULL "
        "AND NOT (? AND text_by = 'user')",
        [stored["key"], is_same],
    )
    return [] if stored["sliced"] else [(clip_id, entry) for (clip_id,) in rows]


def _relisted_sound(db: Database, take: Take[Sound]) -> list[tuple[int, Entry]]:
    sound = take.pieces[0].kept
    rows = db.execute("SELECT id FROM current_clips WHERE audio = ?", [sound and sound.audio]).fetchall()
    return [(rows[0][0], take.entry)] if len(rows) == 1 and not take.sliced else []


def _description_extras(entry: Entry) -> dict[str, str]:
    """The extras that hold for any part of a recording, as its tokens do not."""
    return {"description": entry.description} if entry.description else {}


def _extras(project: Project, entry: Entry) -> str:
    if not entry.tokens:
        return json.dumps(_description_extras(entry))
    relative = f"clips/tokens/{file_digest(entry.tokens.path)[:24]}.npz"
    if not project.path(relative).exists():
        with replacing(project.path(relative)) as copy:
            shutil.copyfile(entry.tokens.path, copy)
    return json.dumps(_description_extras(entry) | {"tokens": relative})


def _insert(db: Database, key: str, take: Take[Sound], extras: str, from_spec: bool) -> list[int]:
    entry, clip_ids = take.entry, []
    if key in (erased := erased_takes(db)):
        set_erased_takes(db, erased - {key})
    db.execute(
        "INSERT OR REPLACE INTO takes (key, text, sliced, listed) VALUES (?, ?, ?, ?)",
        [key, entry.text, take.sliced, from_spec],
    )
    position = db.execute("SELECT coalesce(max(position), 0) FROM clips").fetchone()[0]
    text = None if take.sliced else entry.text
    for place, piece in enumerate(take.pieces, 1):
        assert piece.kept
        start, end = piece.span or (None, None)
        columns = {
            "take": key,
            "position": int(position) + place,
            "name": _name(entry.audio, start),
            "audio": piece.kept.audio,
            "imported_audio": piece.kept.audio,
            "seconds": piece.kept.seconds,
            "start": start,
            "end": end,
            "text": text,
            "text_by": "given" if text else None,
            "speaker": entry.speaker,
            "split": entry.split,
            "extras": json.dumps(_description_extras(entry)) if piece.span else extras,
        }
        clip_ids.append(insert_clip(db, columns))
    record_sounds(db, (piece.kept for piece in take.pieces if piece.kept))
    insert_rejections(db, take.rejections, from_spec, key)
    return clip_ids


def insert_clip(db: Database, columns: dict[str, Any]) -> int:
    names = ", ".join(columns)
    clip_id = db.execute(f"INSERT INTO clips ({names}) VALUES ({', '.join('?' * len(columns))})", [*columns.values()])
    assert clip_id.lastrowid is not None
    return clip_id.lastrowid


def _name(audio: File, start: float | None) -> str:
    stem = Path(audio.base).stem if audio.is_audio else audio.base
    return stem if start is None else f"{stem}_{int(start // 60):03d}m{start % 60:04.1f}s".replace(".", "_")


def _update_take(db: Database, stored: dict[str, Any], entry: Entry, extras: str, from_spec: bool) -> None:
    """Bring a take up to date with its source, leaving the user's edits alone."""
    key = stored["key"]
    follows = bool(from_spec and stored["listed"])  # what was added in the page stays, whatever project.json lists
    text = entry.text if follows else entry.text or stored["text"]
    if (text, follows, False) != (stored["text"], stored["listed"], stored["withdrawn"]):
        db.execute("UPDATE takes SET text = ?, listed = ?, withdrawn = 0 WHERE key = ?", [text, follows, key])
    if text != stored["text"]:
        own = None if stored["sliced"] else text
        db.execute(
            "UPDATE clips SET text = ?, text_by = ? "
            "WHERE take = ? AND imported_audio IS NOT NULL AND text_by IS NOT 'user' AND (? OR text IS NULL)",
            # In the page, replacing a clip's text is left to an edit, which can be undone.
            [own, "given" if own else None, key, from_spec or stored["sliced"]],
        )
    for column, value in [("speaker", entry.speaker), ("split", entry.split)]:
        if value or follows:
            db.execute(f"UPDATE clips SET {column} = ?1 WHERE take = ?2 AND {column} IS NOT ?1", [value, key])
    if entry.description or follows:
        db.execute(
            "UPDATE clips SET extras = json_patch(extras, json_object('description', ?1)) "
            "WHERE take = ?2 AND json_extract(extras, '$.description') IS NOT ?1",
            [entry.description, key],
        )
    if entry.tokens or follows:
        db.execute(
            "UPDATE clips SET extras = ?1 "
            "WHERE take = ?2 AND extras != ?1 AND audio = imported_audio AND start IS NULL",
            [extras, key],
        )


def record_rejections(
    project: Project, rejected: Sequence[Rejection], offered: Iterable[str], *, from_spec: bool
) -> None:
    """Replace what earlier imports said: about all of the listed data, or else about the `offered` sources."""
    with project.transaction() as db:
        stale = "listed" if from_spec else "source IN (SELECT value FROM json_each(:offered))"
        sources = json.dumps([*offered, *(rejection.source for rejection in rejected)])
        db.execute(f"DELETE FROM rejections WHERE take IS NULL AND {stale}", {"offered": sources})
        insert_rejections(db, rejected, from_spec, None)


def stored_rejections(project: Project) -> list[Rejection]:
    rows = project.query(
        "SELECT source, reason, kind FROM rejections "
        f"WHERE take IS NULL OR take NOT IN (SELECT key FROM takes WHERE withdrawn UNION {DELETED_TAKES}) "
        "ORDER BY rowid"
    )
    return [Rejection(row["source"], row["reason"], Kind(row["kind"])) for row in rows]


def rejections_revision(project: Project) -> object:
    """Changes whenever `stored_rejections` does, and is cheap to poll."""
    return project.query("SELECT count(*), total(length(reason)), (SELECT number FROM clip_revision) FROM rejections")


def insert_rejections(db: Database, rejected: Iterable[Rejection], from_spec: bool, take: str | None) -> None:
    rows = [(rejection.source, rejection.reason, from_spec, take, rejection.kind) for rejection in rejected]
    db.conn.executemany("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?, ?, ?)", rows)
