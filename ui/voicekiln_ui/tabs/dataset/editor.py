"""The list of clips. editor.js draws it, so that a refresh never disturbs a text that is being typed."""

import json
from dataclasses import asdict
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

from voicekiln.dataset import history
from voicekiln.dataset.checks.voices import voice_groups
from voicekiln.dataset.clips import revision
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.table import ClipRow, Page, matching_ids, page_of_clips, views
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln.workflows.dataset_jobs import dismiss_outcomes
from voicekiln_ui import markup
from voicekiln_ui.context import Message, PageContext, Picker, scripted

MOST_VOICES = 20
TEXT_BY = {"whisper": "transcribed", "script": "from the script", "user": "edited"}
SAME_VOICE = '<button data-action="use" value="yes">It is the same voice</button>'


def build(app: PageContext, listing: Picker) -> None:
    def version(project: Project) -> str:
        return fingerprint(revision(project), project.language)

    signal = f'<div class="vk-live" id="{app.poll_for(version, version)}" hidden></div>'
    html = Path(__file__).with_suffix(".html").read_text(encoding="utf-8").format(listing=listing.chosen.elem_id)
    script = Path(__file__).with_suffix(".js")
    scripted(signal + html, script, partial(_answer, app), elem_id="clips", apply_default_css=False)


def listed_ids(project: Project, listing: str) -> list[int]:
    """On all pages. `listing` is what editor.js wrote: the view and the search."""
    return matching_ids(project, *json.loads(listing or '["all", ""]'))


def _answer(app: PageContext, command: Message) -> Message:
    """Carry out the command, and give the list as it then stands."""
    project = app.library.open(command["project"])
    said = _carry_out(project, command)
    page = page_of_clips(project, command["view"], command["search"], int(command["page"]))
    voices = {f"voice:{group.name}": f"Voice {group.name}" for group in voice_groups(project)[:MOST_VOICES]}
    return asdict(page) | {
        "clips": [_row(app, project, clip) for clip in page.clips],
        "place": _place(page, bool(command["search"]) or command["view"] != "all"),
        "views": views() | (voices if len(voices) > 1 else {}),
        "undo": history.last_edit(project),
        "redo": history.last_undone(project),
        "said": said,
    }


def _row(app: PageContext, project: Project, clip: ClipRow) -> Message:
    try:
        url = f"gradio_api/file={quote(app.offer(project, clip.audio))}"
    except InputError:  # one missing file must not hide the whole list
        url = None
    notes = [] if clip.spoken is None else [markup.paragraph(f"Read as: {clip.spoken or '(no words)'}")]
    for kind, sentence in clip.flags.items():
        notes.append(f'<p class="vk-flag">{escape(sentence)}{SAME_VOICE * (kind == "voice")}</p>')
    if not url:
        notes.append(markup.paragraph("Its audio file is missing. Add the recording again.", "vk-flag"))
    if not clip.included:
        notes.append(markup.paragraph(f"Excluded: {clip.reason}." if clip.reason else "Excluded."))
    facts = [clip.name, f"{clip.seconds:.1f} s", clip.speaker, TEXT_BY.get(clip.text_by or "")]
    return asdict(clip) | {"url": url, "caption": " · ".join(filter(None, facts)), "notes": "".join(notes)}


def _place(page: Page, filtered: bool) -> str:
    if not page.total:
        return "No clip matches" if filtered else "No clips yet"
    return f"Page {page.number} of {page.pages}, " * (page.pages > 1) + count(page.total, "clip")


def _carry_out(project: Project, command: Message) -> str:
    """Returns what to tell the user, if anything."""
    clip_id, value = command.get("clip", 0), command.get("value")
    listed = partial(matching_ids, project, command["view"], command["search"])
    match command["action"]:
        case "text":
            edits.set_text(project, clip_id, str(value))
        case "draft":
            name = edits.restore_text(project, clip_id, str(value), audio=command["audio"], was=command["was"])
            return f"Saved the text that you were typing in {name}." if name else ""
        case "use" if value:
            edits.use_clip(project, clip_id)
        case "use":
            edits.set_included(project, [clip_id], False)
        case "split":
            edits.split_clip(project, clip_id, float(value) if value else None)
        case "merge":
            edits.merge_with_next(project, clip_id, listed())
        case "delete":
            edits.delete_clips(project, [clip_id])
        case "use-listed":
            edits.set_included(project, ids := listed(), bool(value))
            return f"{'Included' if value else 'Excluded'} {count(len(ids), 'clip')}."
        case "delete-listed":
            edits.delete_clips(project, ids := listed())
            return f"Deleted {count(len(ids), 'clip')}."
        case "undo-typing" if edits.get_row(project, clip_id)["text"] != value:
            return _step(project, "undo")
        case "undo" | "redo" as action:
            return _step(project, action)
    return ""


def _step(project: Project, action: str) -> str:
    said = f"Undid {history.undo(project)}." if action == "undo" else f"Redid {history.redo(project)}."
    dismiss_outcomes(project)  # "Added 12 clips" may no longer be true
    return said
