"""The way from a path to a project's clips, shared by the page, `--inspect`, `--prepare` and `--train`."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.checks.gate import forget_questions
from voicekiln.dataset.checks.health import verdict
from voicekiln.dataset.clips import exclusion_text
from voicekiln.dataset.files import File, list_tree, printable, require_exists
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.segment import Span, Take, by_file, segment_file
from voicekiln.dataset.ingest.store import (
    Imported,
    import_entries,
    record_rejections,
    stored_rejections,
    withdraw_all_but,
)
from voicekiln.dataset.languages import GUESSED, identify_language
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.layouts.survey import Survey, survey
from voicekiln.dataset.rejections import Kind, Rejection, examples
from voicekiln.dataset.transcripts.transcribe import hear_a_few, transcribe_clips
from voicekiln.dataset.transcripts.whisper import model_name
from voicekiln.errors import NothingUsable
from voicekiln.files import scratch_folder
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.threads import threaded_map

Result = dict[str, Any]


@contextmanager
def surveyed(
    path: Path, choices: ImportChoices | None, *, confined: bool = False, held: Collection[File] = ()
) -> Iterator[Survey]:
    """What the path offers. Files out of zips last as long as the block. `confined` keeps lists inside their folder."""
    with scratch_folder() as scratch:
        yield survey(list_tree(Path(path), scratch, confined), choices or ImportChoices(), held)


def inspect(path: Path, choices: ImportChoices | None = None) -> Result:
    """What an import would do. It loads no model, so a long recording is one clip marked `to_be_sliced`."""
    with surveyed(path, choices) as found:
        takes = segment_all(found.entries)
    clips = [
        _clip_json(take.entry, take.entry.text, piece.seconds, piece.span)
        | ({"to_be_sliced": True} if take.sliced else {})
        for take in takes
        for piece in take.pieces
    ]
    rejected = found.rejected + [rejection for take in takes for rejection in take.rejections]
    return _result(found.layout, clips, rejected, found.notes)


def segment_all(entries: Sequence[Entry]) -> list[Take[None]]:
    examined: Iterator[list[Take[None]]] = threaded_map(
        lambda group: segment_file(group, None, SILENT), by_file(entries)
    )
    return [take for takes in examined for take in takes]


def prepare(
    project: Project,
    sources: Sequence[tuple[Path, ImportChoices]],
    progress: Progress = SILENT,
    *,
    transcribe: bool = True,
) -> Result:
    """Make the project's clips follow these sources, keeping edits and whatever was added in the page."""
    imported = import_sources(project, sources, progress, from_spec=True, transcribe=transcribe)
    result = _project_result(
        project, imported.takes, "+".join(dict.fromkeys(imported.layouts)) or "project", imported.notes
    )
    if not result["clips"]:
        raise NothingUsable(nothing_usable(result["rejected"]))
    forget_questions(project)  # project.json may answer them now
    judged = verdict(project, needs_text=transcribe)
    progress.note(judged.text, warning=judged.warns)
    return result


def import_sources(
    project: Project,
    sources: Sequence[tuple[Path, ImportChoices]],
    progress: Progress,
    *,
    from_spec: bool,
    transcribe: bool,
    confined: bool = False,
    held: Mapping[File, int] | None = None,
) -> Imported:
    """Import, record what is left out, and transcribe. With `from_spec`, these replace project.json's earlier data.

    `held` has the ids of the clips that a list without recordings may name.
    """
    for path, choices in sources:  # before any slow work
        if choices.whisper:
            model_name(choices.whisper)
        require_exists(path)
    imports = [
        _import_source(project, path, choices, progress, from_spec, confined, held or {}) for path, choices in sources
    ]
    total = sum(imports, Imported())
    replaces = from_spec and bool(sources)  # empty data stands for the clips that the project holds
    if replaces:
        withdraw_all_but(project, total.takes)
    record_rejections(project, total.rejected, total.offered, from_spec=replaces)
    _note_outcome(total, progress, from_spec)
    written = 0
    try:
        for (_, choices), imported in zip(sources, imports, strict=True) if transcribe else []:
            if project.get_value(GUESSED) and not choices.spoken_language:
                hear_a_few(project, progress, choices.whisper, imported.takes)
                identify_language(project, progress)
            written += transcribe_clips(project, progress, choices.whisper, choices.spoken_language, imported.takes)
        identify_language(project, progress)
    finally:
        refresh_flags(project)
    if written:
        progress.note(f"Whisper wrote the text of {wording.count(written, 'clip')}.")
    return total


def _import_source(
    project: Project,
    path: Path,
    choices: ImportChoices,
    progress: Progress,
    from_spec: bool,
    confined: bool,
    held: Mapping[File, int],
) -> Imported:
    progress.update(f"Reading {printable(Path(path).name)}")
    with surveyed(path, choices, confined=confined, held=held) as found:
        for note in found.notes:
            progress.note(note, warning=True)
        offered = [source for entry in found.entries for source in entry.sources]
        read = Imported(rejected=found.rejected, offered=offered, layouts=[found.layout], notes=found.notes)
        read.relisted = [(held[each.audio], each) for each in found.entries if each.audio in held and each.end is None]
        entries = [entry for entry in found.entries if entry.audio not in held]
        return read + import_entries(project, entries, progress, from_spec=from_spec)


def _note_outcome(imported: Imported, progress: Progress, from_spec: bool) -> None:
    if imported.is_empty:  # the caller's error names the rejections
        return
    if imported.new_clips or (imported.known_takes and not from_spec):
        known = imported.known_takes
        already = f" {known:,} of the recordings were in the project already." if known else ""
        progress.note(f"Added {wording.count(imported.new_clips, 'clip')}.{already}")
    if rejected := [rejection.as_json() for rejection in imported.rejected]:
        progress.note(f"Left out {len(rejected):,}. {examples(rejected)}", warning=True)


def nothing_usable(rejected: Sequence[dict[str, str]]) -> str:
    if not rejected:
        return (
            "No recordings were found. Give audio files (WAV, MP3, M4A and others), or a folder or zip that holds them."
        )
    return f"No clip is usable. {examples(rejected)}"


def _clip_json(entry: Entry, text: str | None, seconds: float, span: Span | None) -> Result:
    audio = entry.audio
    clip: Result = {"audio": printable(str(audio.container or audio.path)), "text": text, "seconds": round(seconds, 3)}
    optional: Result = {
        "member": audio.member,
        "speaker": entry.speaker,
        "split": entry.split,
        "sources": list(entry.sources),
    }
    if span:
        optional |= {"start": span[0], "end": span[1]}
    return clip | {key: value for key, value in optional.items() if value is not None}


def _project_result(project: Project, entries: dict[str, Entry], layout: str, notes: list[str]) -> Result:
    clips, rejected = [], stored_rejections(project)
    for row in project.query("SELECT * FROM current_clips ORDER BY position"):
        entry = entries.get(row["take"])
        if row["state"] != "included":
            whole = entry and row["start"] is None and row["imported_audio"]
            sources = entry.sources if entry and whole else [row["name"]]
            reason = exclusion_text(row["reason"]) or "it was excluded in the editor"
            rejected += [Rejection(source, reason, Kind.EXCLUDED) for source in sources]
            continue
        stored = str(project.folder / row["audio"])
        if entry and row["audio"] == row["imported_audio"]:
            span = None if row["start"] is None else (row["start"], row["end"])
            clip = _clip_json(entry, row["text"], row["seconds"], span)
        else:  # added or changed in the page, so the project's copy is the only one
            clip = {"audio": stored, "text": row["text"], "seconds": round(row["seconds"], 3)}
        clips.append(clip | {"stored": stored, "flags": json.loads(row["flags"])})
    return _result(layout, clips, rejected, notes)


def _result(layout: str, clips: list[Result], rejected: Sequence[Rejection], notes: list[str]) -> Result:
    return {
        "layout": layout,
        "clips": clips,
        "rejected": [rejection.as_json() for rejection in rejected],
        "notes": notes,
    }
