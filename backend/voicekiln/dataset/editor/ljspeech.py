"""The included clips as an LJSpeech-style zip for other tools, and the corrections in a list that is added again."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from typing import Any

from voicekiln import wording
from voicekiln.dataset.clip_audio import is_intact
from voicekiln.dataset.editor.edits import change_text
from voicekiln.dataset.files import File
from voicekiln.dataset.history import editing
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, replacing
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project

EXPORT = "exports/dataset/dataset.zip"
LAST_EXPORT = "exported_clips"  # the stored value with each clip's name in it, id and text
_EXPORTED = (
    "SELECT id, name, audio, text, speaker, split, extras FROM current_clips WHERE state = 'included' ORDER BY position"
)
_FORMULA = re.compile(r'(?:^|(?<=[,;|]))(?="*[=+@]|"*-\S)|^(?=-)')  # a spreadsheet may begin a cell at any of , ; |
_SHORTHAND = re.compile(r"[\d&%$£€]|\b[A-Z][a-z]{1,4}\. ")


def export_dataset(project: Project, progress: Progress = SILENT) -> dict[str, Any]:
    rows = project.query(_EXPORTED)
    if not rows:
        raise InputError("There are no clips to export. Add recordings first.")
    taken: set[str] = set()
    lines, details, listed = [], [], []
    with replacing(project.path(EXPORT)) as partial, zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
        for row in progress.each("Packing clips", rows):
            name = _free_name(row["name"], taken)
            if not is_intact(project, row["audio"]):
                raise InputError(f"The audio of {row['name']} is missing or damaged. Add it again, or exclude it.")
            archive.write(project.path(row["audio"]), f"wavs/{name}.wav")
            extras = json.loads(row["extras"])
            if tokens := extras.get("tokens"):
                archive.write(project.path(tokens), f"tokens/{name}.npz")
            text = _FORMULA.sub(" ", row["text"] or "")  # a space disarms it, and trainers pass over one
            lines.append(metadata_line(name, text))
            listed.append((name, row["id"], text.strip() or None))
            labels = {"speaker": row["speaker"], "split": row["split"], "description": extras.get("description")}
            details.append({"file_name": f"wavs/{name}.wav"} | labels)
        archive.writestr("metadata.csv", "".join(lines))
        # LJSpeech has no columns for these.
        if any(detail["speaker"] or detail["split"] or detail["description"] for detail in details):
            archive.writestr("speakers_and_splits.jsonl", "".join(f"{json.dumps(detail)}\n" for detail in details))
    project.set_value(LAST_EXPORT, listed)
    progress.note(f"Packed {wording.count(len(rows), 'clip')}.")
    return {"file": EXPORT, "clips": len(rows), "contents": fingerprint(rows)}


def export_contents(project: Project) -> str:
    """What the result of an export made now would have as its "contents"."""
    return fingerprint(project.query(_EXPORTED))


def metadata_line(name: str, text: str) -> str:
    """Quoted only where a CSV reader would otherwise misread it, since other readers take quotes as text."""
    cell = '"{}"'.format(text.replace('"', '""')) if "|" in text or text.startswith('"') else text
    return f"{name}|{cell}|{cell}\n"


def safe_name(wanted: str) -> str:
    """Safe on any disk, and never the start of a spreadsheet's formula."""
    return re.sub(r"[^\w-]+", "_", wanted).strip("_-")[:60] or "clip"


def _free_name(wanted: str, taken: set[str]) -> str:
    stem = safe_name(wanted)
    name, number = stem, 1
    while name.casefold() in taken:
        number = number + 1 if number > 1 else len(taken) + 1
        name = f"{stem}_{number}"
    taken.add(name.casefold())
    return name


def held_clips(project: Project) -> dict[File, int]:
    """The clips' ids, as files that a list without recordings may name: as in the editor, or in the last export."""
    rows = {row["id"]: row for row in project.query("SELECT id, name, audio FROM current_clips")}
    uses = Counter(safe_name(row["name"]).casefold() for row in rows.values())
    unique = [row for row in rows.values() if uses[safe_name(row["name"]).casefold()] == 1]
    ids = {name: row["id"] for row in unique for name in (row["name"], safe_name(row["name"]))}
    ids |= {name: clip_id for name, clip_id, _ in project.get_value(LAST_EXPORT, []) if clip_id in rows}
    return {File(f"{name}.wav", project.folder / rows[clip_id]["audio"]): clip_id for name, clip_id in ids.items()}


def correct_texts(project: Project, entries: Mapping[int, Entry]) -> int:
    """As one edit, by clip id. Returns how many texts changed."""
    current = {row["id"]: row["text"] for row in project.query("SELECT id, text FROM current_clips")}
    exported = current | {clip_id: text for _, clip_id, text in project.get_value(LAST_EXPORT, [])}
    texts = {clip_id: _correction(entry, exported[clip_id]) for clip_id, entry in entries.items() if clip_id in current}
    changed = {clip_id: text for clip_id, text in texts.items() if text and text != current[clip_id]}
    with editing(project, f"correcting the text of {wording.count(len(changed), 'clip')}") as edit:
        for clip_id, text in changed.items():
            change_text(edit, clip_id, text)
    return len(changed)


def _correction(entry: Entry, exported: str | None) -> str | None:
    """The export has each text in two columns, and people correct either. An untouched row undoes no later edit."""
    if entry.text != exported:
        return entry.text
    raw = entry.raw_text
    is_unnormalized = raw and len(_SHORTHAND.findall(raw)) > len(_SHORTHAND.findall(exported or ""))
    return None if is_unnormalized else raw
