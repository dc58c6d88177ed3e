"""A clip as the rest of the program sees it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from voicekiln.project.project import Project

_KINDS = {
    "ever added": "clips",
    "listed": "current_clips",
    "included": "current_clips WHERE state = 'included'",
    "without text": "current_clips WHERE state = 'included' AND text IS NULL",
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
