"""A narration as the page lists it."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

from voicekiln import wording
from voicekiln.narration.records import Narration, Script
from voicekiln.narration.takes import Take

PAGE_LENGTH = 30


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    chapter: str | None
    pause_s: float
    audio: Path | None
    doubt: str | None


@dataclass(frozen=True)
class Overview:
    summary: str
    next_step: str | None  # for the button that brings the file up to date
    files: list[str]  # within the project, if they are up to date
    rows: list[Row]
    page: int
    pages: int


def overview(narration: Narration, search: str, doubtful_only: bool, page: int) -> Overview:
    if not (script := narration.script()):
        return Overview("It has not been divided into sentences yet.", "Resume", [], [], 1, 1)
    rows, state = _rows(narration, script), narration.state()
    spoken, doubtful = sum(bool(row.audio or row.doubt) for row in rows), sum(bool(row.doubt) for row in rows)
    next_step: str | None
    summary, next_step, files = f"{spoken:,} of {wording.count(len(rows), 'sentence')} spoken.", "Resume", []
    if state.get("written") == script.digest():
        summary = f"{wording.count(len(rows), 'sentence')}, {wording.duration(state['seconds'])}."
        files = [file for file in state["files"] if narration.project.path(file).is_file()]
        unchecked = state["check"] and state.get("checked") != script.digest()
        next_step = "Make the file here" if not files else "Finish checking" if unchecked else None
    elif spoken == len(rows):
        summary, next_step = "Every sentence is spoken, but the file is not up to date.", "Update the file"
    summary += f" {doubtful:,} to listen to: tick Only doubtful." * bool(doubtful)
    listed = [
        row for row in rows if search.strip().casefold() in row.text.casefold() and (row.doubt or not doubtful_only)
    ]
    pages = max(1, ceil(len(listed) / PAGE_LENGTH))
    page = min(max(1, page), pages)
    return Overview(summary, next_step, files, listed[(page - 1) * PAGE_LENGTH : page * PAGE_LENGTH], page, pages)


def _rows(narration: Narration, script: Script) -> list[Row]:
    rows = []
    for line in script.lines:
        take, pause_s = Take(narration.project, script.key(line)), line.pause_s / script.delivery.speed
        audio = take.path if take.path.exists() else None
        rows.append(Row(line.id, line.written, line.chapter, pause_s, audio, take.verdict().get("doubt")))
    return rows
