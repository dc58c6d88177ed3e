"""A narration as the page lists it."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

from voicekiln import wording
from voicekiln.files import fingerprint
from voicekiln.narration.records import Narration, Script
from voicekiln.narration.takes import Take, doubt_about
from voicekiln.speaking.pronunciations import saved_pronunciations

PAGE_LENGTH = 30
MOST_NAMED = 8  # of the chapters that are left out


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
    files: dict[Path, bool]  # with whether each is up to date
    rows: list[Row]
    page: int
    pages: int


def overview(narration: Narration, search: str, doubtful_only: bool, page: int) -> Overview:
    if not (script := narration.script()):
        return Overview(
            "It has not been divided into sentences yet.", "Resume", dict.fromkeys(narration.files(), False), [], 1, 1
        )
    rows, state = _rows(narration, script), narration.state()
    spoken, doubtful = sum(bool(row.audio or row.doubt) for row in rows), sum(bool(row.doubt) for row in rows)
    digest = script.digest()
    files = {file: narration.is_current(file, digest) for file in narration.files()}
    summary, next_step = f"{spoken:,} of {wording.count(len(rows), 'sentence')} spoken.", None
    if state.get("written") == digest:
        summary = f"{wording.count(len(rows), 'sentence')}, {wording.duration(state['seconds'])}."
    if state["pending"] or spoken < len(rows):
        next_step = "Resume"
    elif state["written"] != digest or not all(files.values()):
        summary, next_step = "Every sentence is spoken, but the file is not up to date.", "Update the file"
    elif not files:
        next_step = "Make the file here"
    elif narration.voice() and state["pronunciations"] != fingerprint(saved_pronunciations(narration.project)):
        summary, next_step = f"{summary} The pronunciations have changed since.", "Update the file"
    elif narration.voice() and state["check"] and state.get("checked") != digest:
        next_step = "Finish checking"
    if left_out := state.get("left_out"):
        more = f" and {len(left_out) - MOST_NAMED:,} more" * (len(left_out) > MOST_NAMED)
        summary += f" Left out: {', '.join(left_out[:MOST_NAMED])}{more}."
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
        rows.append(
            Row(line.id, line.written, line.chapter, pause_s, audio, doubt_about(narration.project, script, line))
        )
    return rows
