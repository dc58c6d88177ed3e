"""Corrected texts for clips that the project already holds, from a list that is added again."""

import re
from collections import Counter
from collections.abc import Mapping

from voicekiln import wording
from voicekiln.dataset.editor.edits import change_text
from voicekiln.dataset.editor.ljspeech_export import LAST_EXPORT, safe_name
from voicekiln.dataset.files import File
from voicekiln.dataset.history import editing
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.project.project import Project

_SHORTHAND = re.compile(r"[\d&%$£€]|\b[A-Z][a-z]{1,4}\. ")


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
