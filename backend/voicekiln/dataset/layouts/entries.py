"""What every reader produces."""

import math
import re
from dataclasses import dataclass, field

from voicekiln.dataset.files import File
from voicekiln.dataset.rejections import Kind, Rejection


@dataclass(frozen=True)
class Entry:
    """A recording, or a stretch of one, that is on offer as a clip. Its sound has not been looked at yet."""

    sources: tuple[str, ...]  # the rows or files that it stands for
    audio: File
    text: str | None = None
    speaker: str | None = None
    split: str | None = None
    start: float | None = None
    end: float | None = None
    is_cue: bool = False  # a subtitle, whose times are only near the speech
    tokens: File | None = None
    description: str | None = None  # of the manner of speaking
    raw_text: str | None = None  # LJSpeech's second column, if it differs from the third


@dataclass(frozen=True)
class TableView:
    """How a list was read, for the user to check and correct."""

    file: str
    separator: str
    columns: list[str]
    rows: list[list[str]]


@dataclass
class Reading:
    layout: str
    entries: list[Entry] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    table: TableView | None = None

    def reject(self, source: str, reason: str, kind: Kind = Kind.BAD_ROW) -> None:
        self.rejected.append(Rejection(source, reason, kind))


class BadRow(Exception):
    """The message says why the row gives no clip."""

    kind = Kind.BAD_ROW


class MissingAudio(BadRow):
    kind = Kind.MISSING_AUDIO


class BadFile(Exception):
    """The message says why the whole file cannot be read."""


def parse_seconds(text: str) -> float:
    """From 83.5, 83,5, 1:23.5 or 00:01:23,500."""
    if not re.fullmatch(r"(\d{1,4}:){0,2}\d{1,9}([.,]\d*)?([eE][-+]?\d\d?)?", text.strip()):
        raise BadRow(f'"{text[:30]}" is not a time: write seconds such as 83.5, or 1:23.5')
    parts = reversed(text.strip().replace(",", ".").split(":"))
    return math.fsum(float(part) * 60**place for place, part in enumerate(parts))


def split_named(name: str) -> str | None:
    """The side that a name such as "metadata_eval", "dev" or "train-00000-of-00002" stands for."""
    words = set(re.split(r"[^a-z]+", name.lower()))
    if words & {"val", "valid", "validation", "dev", "eval", "test"}:
        return "validation"
    return "train" if words & {"train", "training"} else None
