"""The table of clips. editor.js draws its rows, so that a refresh never disturbs a text that is being typed."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from voicekiln.dataset.checks.health import totals, voice_groups
from voicekiln.dataset.clips import revision
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.table import ClipRow, matching_ids, page_of_clips, views
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln_ui.context import PageContext, Picker, hidden_text

SCRIPT = Path(__file__).with_name("editor.js")


@dataclass(frozen=True)
class Selection:
    """The fields that say which clips the table lists."""

    view: gr.Textbox
    search: gr.Textbox


def build(app: PageContext) -> Selection:
    with gr.Column(visible=False) as section:
        with gr.Row(elem_classes="vk-fields"):
            search = gr.Textbox(label="Search", placeholder="Words or a clip's name", max_lines=1, scale=2)
            view = Picker("Show", scale=2)
            undo = gr.Button("Undo", size="md", min_width=90)
            exclude = gr.Button("Exclude all listed", size="md", min_width=90)
            include = gr.Button("Include all listed", size="md", min_width=90)
        table = gr.HTML(
            '<div class="vk-clips"></div>',
            js_on_load=SCRIPT.read_text(encoding="utf-8"),
            elem_id="clips",
            padding=False,
        )
    page_number, feed = hidden_text("1"), hidden_text()
    feed.change(None, feed, js="page => { window.vkClips = page; dispatchEvent(new Event('vk-clips')); }")

    def draw(project: Project, view_name: str, wanted: str | None, number: str) -> Any:
        page = page_of_clips(project, view_name or "all", wanted or "", int(number))
        clips = [asdict(clip) | {"url": _url(app, project, clip)} for clip in page.clips]
        total = totals(project)
        return (
            gr.update(visible=bool(total.clips or total.excluded)),
            json.dumps(asdict(page) | {"clips": clips}),
            gr.update(interactive=bool(edits.last_edit(project))),
        )

    def draw_views(project: Project, view_name: str) -> Any:
        voices = {f"voice:{group.number}": f"Voice {group.number}" for group in voice_groups(project)[:20]}
        labels = views() | (voices if len(voices) > 1 else {})
        return gr.update(choices=[(label, name) for name, label in labels.items()], value=view_name or "all")

    def bulk(included: bool) -> Any:
        def change(project: Project, view_name: str, wanted: str | None) -> None:
            ids = matching_ids(project, view_name or "all", wanted or "")
            edits.set_included(project, ids, included)
            app.tell(f"{'Included' if included else 'Excluded'} {count(len(ids), 'clip')}. Undo takes it back.")

        return change

    listing = [view.chosen, search]
    changes = [view.chosen.change, search.change]
    app.watch(revision, draw, [section, feed, undo], [*listing, page_number], also_on=[*changes, page_number.change])
    app.watch(lambda project: len(voice_groups(project)), draw_views, [view.view], [view.chosen])
    gr.on(changes, None, None, page_number, js="() => '1'")
    in_order: dict[str, Any] = {"trigger_mode": "multiple", "concurrency_limit": 1, "concurrency_id": "clip-edits"}
    app.on(table.input, _carry_out, [], [page_number], event_data=gr.EventData, **in_order)
    app.on(undo.click, lambda project: app.tell(f"Undid {edits.undo(project)}."), **in_order)
    app.on(exclude.click, bulk(False), listing, **in_order)
    app.on(include.click, bulk(True), listing, **in_order)
    return Selection(view.chosen, search)


def _url(app: PageContext, project: Project, clip: ClipRow) -> str | None:
    with suppress(InputError):  # one missing file must not hide the whole table
        return f"gradio_api/file={quote(app.offer(project, clip.audio))}"
    return None


def _carry_out(project: Project, command: Any) -> Any:
    """What editor.js asks for. Returns the page to show."""
    if command.action == "page":
        return str(int(command.value))
    clip_id = int(command.clip)
    if command.action == "text":
        edits.set_text(project, clip_id, str(command.value))
    elif command.action == "use":
        edits.set_included(project, [clip_id], bool(command.value))
    elif command.action == "split":
        edits.split_clip(project, clip_id, float(command.value) if command.value else None)
    elif command.action == "merge":
        edits.merge_with_next(project, clip_id)
    return gr.skip()
