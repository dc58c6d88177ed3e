"""The included clips as an LJSpeech-style zip, which other tools read and which imports again unchanged."""

import json
import re
import zipfile
from typing import Any

from voicekiln import wording
from voicekiln.dataset.clip_audio import is_intact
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
