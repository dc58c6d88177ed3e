"""Saved phrases, which the voice in use speaks, and banked messages, which are the person's own recordings."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from voicekiln.audio.encode import write_audio
from voicekiln.dataset.cleaning import trim
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.history import deletion_times
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.speaking.recordings import read_limited
from voicekiln.text.characters import has_words, tidy_text

DEFAULT_GROUP = "Everyday"
MOST_PHRASES = 3000
LONGEST_PHRASE, LONGEST_GROUP_NAME = 1000, 60  # characters
LONGEST_MESSAGE_S = 600
SHORTEST_MESSAGE_S = 0.2  # "No."
RECORDINGS = "phrases"
SPOKEN = "speech/phrases"  # a cache


@dataclass(frozen=True)
class Phrase:
    id: int
    group_name: str
    text: str
    recording: str | None
    clip: int | None


def list_phrases(project: Project, *, deleted: bool = False) -> list[Phrase]:
    """Group by group, in the order of saving. `deleted` gives instead those that are going with a deleted clip."""
    with project.connect() as db:
        going = phrases_of_clips(db, deletion_times(db))
        rows = db.query("SELECT * FROM phrases ORDER BY min(id) OVER (PARTITION BY group_name), id")
        return [Phrase(**row) for row in rows if (row["id"] in going) == deleted]


def get_phrase(project: Project, phrase_id: int | None) -> Phrase:
    for phrase in list_phrases(project):
        if phrase.id == phrase_id:
            return phrase
    raise InputError("That phrase is no longer saved. Choose another." if phrase_id else "Choose a phrase first.")


def add_phrase(
    project: Project, text: str, group_name: str = "", *, recording: Path | None = None, clip_id: int | None = None
) -> Phrase:
    """A clip is copied, so that editing it for training leaves the message as it was. It brings its own words."""
    if recording and clip_id is not None:
        raise InputError("A phrase has one sound. Clear either the recording or the clip.")
    if clip_id is not None:
        if not (clip := next((clip for clip in included_clips(project) if clip.id == clip_id), None)):
            raise InputError("That clip is no longer among your clips. Choose another.")
        recording, text = project.path(clip.audio), tidy_text(text) or clip.text or ""
    text, group_name = _checked(project, text, group_name)
    saved = list_phrases(project)
    if len(saved) >= MOST_PHRASES:
        raise InputError(f"A project can have {MOST_PHRASES:,} phrases at most. Delete some.")
    for phrase in saved:  # one sentence may be recorded in several tones
        if (phrase.text, phrase.group_name, phrase.recording, recording) == (text, group_name, None, None):
            return phrase
    stored = None
    if recording:
        samples, rate = read_limited(recording, LONGEST_MESSAGE_S, SHORTEST_MESSAGE_S)
        stored = f"{RECORDINGS}/{uuid.uuid4().hex}.wav"
        write_audio(project.path(stored), trim(samples, rate), rate)
    with project.transaction() as db:
        added = db.execute("INSERT INTO phrases VALUES (NULL, ?, ?, ?, ?)", [group_name, text, stored, clip_id])
    return get_phrase(project, added.lastrowid)


def change_phrase(project: Project, phrase_id: int | None, text: str, group_name: str) -> None:
    """A recording stays as it is."""
    phrase = get_phrase(project, phrase_id)
    values = [*_checked(project, text, group_name), phrase.id]
    with project.transaction() as db:
        db.execute("UPDATE phrases SET text = ?, group_name = ? WHERE id = ?", values)


def forget_phrases(db: Database, project: Project, phrase_ids: Collection[int]) -> list[Path]:
    """Returns the files to remove."""
    before = phrase_recordings(db)
    db.conn.executemany("DELETE FROM phrases WHERE id = ?", [[phrase_id] for phrase_id in phrase_ids])
    # By name within their folder: the database may be someone else's, and name any file.
    files = [project.path(RECORDINGS) / f"{Path(file).stem}.wav" for file in before - phrase_recordings(db)]
    return files + [file for phrase_id in phrase_ids for file in spoken_copies(project, phrase_id)]


def phrases_of_clips(db: Database, clip_ids: Collection[int]) -> set[int]:
    return {phrase_id for phrase_id, clip_id in db.execute("SELECT id, clip FROM phrases") if clip_id in clip_ids}


def phrase_recordings(db: Database) -> set[str]:
    return {file for (file,) in db.execute("SELECT recording FROM phrases WHERE recording IS NOT NULL")}


def spoken_copies(project: Project, phrase_id: int) -> list[Path]:
    return list(project.path(SPOKEN).glob(f"{phrase_id:d}-*.wav"))


def _checked(project: Project, text: str, group_name: str) -> tuple[str, str]:
    """A group that differs from a saved one only in case is that one."""
    text, group_name = tidy_text(text) or "", tidy_text(group_name) or DEFAULT_GROUP
    if not has_words(text):
        raise InputError("Type the phrase's words first. They are shown on its button.")
    if len(text) > LONGEST_PHRASE:
        raise InputError(f"A phrase can have {LONGEST_PHRASE:,} characters at most. Divide it, or make it a book.")
    if len(group_name) > LONGEST_GROUP_NAME:
        raise InputError(f"A group's name can have {LONGEST_GROUP_NAME} characters at most. Shorten it.")
    known = {phrase.group_name.casefold(): phrase.group_name for phrase in list_phrases(project)}
    return text, known.get(group_name.casefold(), group_name)
