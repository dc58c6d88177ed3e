"""A page of the editor's table."""

import json
import math
from dataclasses import dataclass
from typing import Any

from voicekiln.dataset.checks.flags import KINDS
from voicekiln.dataset.clips import exclusion_text
from voicekiln.project.project import Project
from voicekiln.text.normalize import spoken_text

PAGE_SIZE = 20
_VIEWS = {  # label, condition, order
    "all": ("All, in order", "1", "position"),
    "flagged": ("Flagged, worst first", "state = 'included' AND severity > 0", "severity DESC, position"),
    "excluded": ("Excluded", "state = 'excluded'", "position"),
    "whisper": ("Written by Whisper", "text_by = 'whisper'", "position"),
}


@dataclass(frozen=True)
class ClipRow:
    id: int
    name: str
    audio: str
    seconds: float
    text: str | None
    text_by: str | None
    speaker: str | None
    voice: int | None
    included: bool
    reason: str | None
    flags: dict[str, str]  # a sentence for each kind
    spoken: str | None  # the words said, if they differ from the text


@dataclass(frozen=True)
class Page:
    clips: list[ClipRow]
    number: int  # from 1
    pages: int
    total: int


def views() -> dict[str, str]:
    """Each view's label, by its name. A voice's clips are the view "voice:N"."""
    return {name: view[0] for name, view in _VIEWS.items()} | {f"flag:{kind}": label for kind, label in KINDS.items()}


def page_of_clips(project: Project, view: str = "all", search: str = "", number: int = 1) -> Page:
    """A number past the end gives the last page."""
    found = matching_ids(project, view, search)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    number = max(1, min(number, pages))
    ids = found[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    rows = project.query(
        "SELECT c.* FROM json_each(?) j JOIN clips c ON c.id = j.value ORDER BY j.key", json.dumps(ids)
    )
    language = project.language
    return Page([_clip_row(row, language) for row in rows], number, pages, len(found))


def matching_ids(project: Project, view: str, search: str = "") -> list[int]:
    family, _, value = view.partition(":")
    _, condition, order = _VIEWS.get(view, _VIEWS["all"])
    if family == "flag":
        condition = "state = 'included' AND EXISTS (SELECT 1 FROM json_each(flags) WHERE key = :value)"
        order = _VIEWS["flagged"][2]
    elif family == "voice":
        condition = "voice = :value"
    with project.connect() as db:
        sql = f"SELECT id, name, text, speaker FROM current_clips WHERE {condition} ORDER BY {order}"
        rows = db.execute(sql, {"value": value}).fetchall()
    wanted = " ".join(search.casefold().split())  # in Python, since SQLite ignores the case of ASCII letters only
    return [row[0] for row in rows if any(wanted in (cell or "").casefold() for cell in row[1:])]


def _clip_row(row: dict[str, Any], language: str) -> ClipRow:
    same: dict[str, Any] = {name: row[name] for name in ClipRow.__annotations__ if name in row}
    same["included"] = row["state"] == "included"
    same["reason"] = exclusion_text(row["reason"])
    same["flags"] = json.loads(row["flags"])
    spoken = spoken_text(row["text"] or "", language)
    same["spoken"] = spoken if spoken != (row["text"] or "") else None
    return ClipRow(**same)
