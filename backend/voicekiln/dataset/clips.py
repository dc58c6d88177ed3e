"""A clip as the rest of the program sees it."""

import json
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal

from voicekiln.project.project import Project

_KINDS = {
    "ever added": "clips",
    "listed": "current_clips",
    "included": "current_clips WHERE state = 'included'",
    "without text": "current_clips WHERE state = 'included' AND text IS NULL",
}


class Exclusion(StrEnum):
    """Why Voicekiln left a clip out. The values are stored as its `reason`, which may also be the user's own words."""

    NO_WORDS = auto()
    WRONG_TEXT = auto()
    ANOTHER_VOICE = auto()
    ANOTHER_SPEAKER = auto()


_EXCLUSIONS: dict[str | None, str] = {
    Exclusion.NO_WORDS: "Whisper heard no words in it: type its text to use it",
    Exclusion.WRONG_TEXT: "its text is not what is said: correct the text to use it",
    Exclusion.ANOTHER_VOICE: "it is in another voice than the one that was kept",
    Exclusion.ANOTHER_SPEAKER: "it is by another speaker than the one that was kept",
}


@dataclass(frozen=True)
class Clip:
    id: int
    audio: str  # relative to the project; named by its content, and never changed
    text: str | None
    seconds: float
    speaker: str | None = None
    split: str | None = None  # "train" or "validation", if the data brought a split
    # "tokens": a file of Bark tokens that it came with. "description": its manner of speaking, in words.
    extras: dict[str, str] = field(default_factory=dict, hash=False)


def exclusion_text(reason: str | None) -> str | None:
    return _EXCLUSIONS.get(reason, reason)


def lasting_extras(extras: str) -> str:
    """Of a clip's stored extras, those that still hold once its sound is changed."""
    return json.dumps({name: value for name, value in json.loads(extras).items() if name != "tokens"})


def included_clips(project: Project) -> list[Clip]:
    with project.connect() as db:
        rows = db.execute(
            "SELECT id, audio, text, seconds, speaker, split, extras FROM current_clips "
            "WHERE state = 'included' ORDER BY position"
        ).fetchall()
    return [
        Clip(id, audio, text, seconds, speaker, split, json.loads(extras))
        for id, audio, text, seconds, speaker, split, extras in rows
    ]


def has_clips(project: Project, kind: Literal["ever added", "listed", "included", "without text"] = "included") -> bool:
    return bool(project.query(f"SELECT 1 FROM {_KINDS[kind]} LIMIT 1"))


def is_listed_audio(project: Project, audio: str) -> bool:
    return bool(project.query("SELECT 1 FROM current_clips WHERE audio = ?", audio))


def revision(project: Project) -> int:
    """A number that grows whenever any clip changes."""
    return project.query("SELECT number FROM clip_revision")[0]["number"]
