"""A narration as the page shows it: where it stands on the shelf, and its sentences."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.jobs.queue import Job, job_notes, latest_job
from voicekiln.narration.cast import project_named, voices_of
from voicekiln.narration.records import Narration, take_files
from voicekiln.narration.script import Line, Script
from voicekiln.narration.takes import Take, doubt_about
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.voices import voice_in_use

PAGE_LENGTH = 30
MOST_NAMED = 8  # of the chapters that are left out


@dataclass(frozen=True)
class ShelfEntry:
    name: str
    title: str
    author: str
    thumbnail: str  # a JPEG or PNG in base64, or empty
    voice: str  # who reads it, in words
    can_change_voice: bool
    summary: str
    job: Job | None  # at work, waiting, or else its last if that went wrong
    warnings: list[str]
    next_step: str | None  # for the button that brings its files up to date
    files: dict[Path, bool]  # with whether each is up to date


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    chapter: str | None
    pause_s: float
    audio: Path | None
    doubt: str | None


@dataclass(frozen=True)
class SentencePage:
    rows: list[Row]
    page: int
    pages: int


def shelf_entry(narration: Narration) -> ShelfEntry:
    """Cheap: it reads none of the sentences."""
    project, state, script = narration.project, narration.state(), narration.script()
    digest, cast = script.digest() if script else "", narration.cast()
    can_speak = len(voices_of(project, cast)) == len(cast)
    files = {file: state.get("outputs", {}).get(file.name) == digest for file in narration.files()}
    jobs, last = narration.jobs(), latest_job(project, ["narrate"], name=narration.name)
    summary, next_step = (
        f"{wording.count(len(script or ()), 'sentence')}, {wording.duration(state.get('seconds', 0))}.",
        None,
    )
    if jobs:
        summary = ""
    elif state["pending"] or not script:
        summary, next_step = "It is not finished. What was spoken is kept.", "Resume"
    elif state["written"] != digest or not all(files.values()):
        summary, next_step = "Every sentence is spoken, but the file is not up to date.", "Update the file"
    elif not files:
        next_step = "Make the file here"
    elif can_speak and state["pronunciations"] != fingerprint(saved_pronunciations(project)):
        summary, next_step = f"{summary} The pronunciations have changed since.", "Update the file"
    elif can_speak and state["check"] and state.get("checked") != digest:
        next_step = "Finish checking"
    if left_out := state.get("left_out"):
        more = f" and {len(left_out) - MOST_NAMED:,} more" * (len(left_out) > MOST_NAMED)
        summary += f" Left out: {', '.join(left_out[:MOST_NAMED])}{more}."
    voice, can_change_voice = _readers(narration, can_speak)
    return ShelfEntry(
        narration.name,
        state.get("title") or Path(narration.name).stem,
        state.get("author", ""),
        state.get("thumbnail", ""),
        voice,
        can_change_voice,
        summary.strip(),
        jobs[0] if jobs else last if last and last.went_wrong else None,
        [note.text for note in job_notes(project, last.id) if note.warning] if last else [],
        next_step,
        files,
    )


def _readers(narration: Narration, can_speak: bool) -> tuple[str, bool]:
    """In words, and whether the voices in use are others."""
    names, differs = [], False
    for name, role in narration.cast().items():
        with suppress(InputError):
            names.append((project := project_named(narration.project, name)).name)
            in_use = voice_in_use(project, verify=False).source, speed_in_use(project)
            differs |= not can_speak or in_use != (role.delivery.voice, role.delivery.speed)
    if not can_speak:
        return "The version that read it has been deleted, so it can say nothing new.", differs
    return (
        f"Read by {' and '.join(names)}{', in a version or at a speed that is not the one in use' * differs}.",
        differs,
    )


def sentence_page(narration: Narration, search: str = "", doubtful_only: bool = False, page: int = 1) -> SentencePage:
    if not (script := narration.script()):
        return SentencePage([], 1, 1)
    misfits, wanted = narration.state().get("misfits", {}), search.strip().casefold()
    verdicts = {name for name in take_files(narration.project) if name.endswith(".json")} if doubtful_only else set()

    def row(script: Script, line: Line) -> Row:
        take, pause_s = Take(narration.project, script.key(line)), line.pause_s / script.speed + line.hold_s
        audio = take.path if take.path.exists() else None
        return Row(line.id, line.written, line.chapter, pause_s, audio, doubt_about(take, line, misfits))

    def is_doubtful(script: Script, line: Line) -> bool:
        may_be = line.left_out or misfits or f"{script.key(line)}.json" in verdicts
        return bool(may_be and row(script, line).doubt)

    def listed(script: Script) -> Iterator[Line]:
        found = (line for line in script if wanted in line.written.casefold())
        return (line for line in found if not doubtful_only or is_doubtful(script, line))

    count = sum(1 for _ in listed(script)) if wanted or doubtful_only else len(script)
    page = min(max(1, page), pages := max(1, ceil(count / PAGE_LENGTH)))
    lines = islice(listed(script), (page - 1) * PAGE_LENGTH, page * PAGE_LENGTH)
    return SentencePage([row(script, line) for line in lines], page, pages)
