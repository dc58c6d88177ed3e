"""The dataset's health, and the checks that need a model."""

from html import escape
from typing import Any

import gradio as gr

from voicekiln.dataset.checks.acoustics import described
from voicekiln.dataset.checks.flags import KINDS
from voicekiln.dataset.checks.health import Health, health, renew_old_flags, totals, verdict, voice_groups
from voicekiln.dataset.checks.phoneme_coverage import phoneme_coverage
from voicekiln.dataset.clips import revision
from voicekiln.dataset.editor.edits import keep_voice
from voicekiln.dataset.ingest.store import rejections_revision, stored_rejections
from voicekiln.jobs.launch import submit
from voicekiln.project.project import Project
from voicekiln.wording import count, duration
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset.adding import WhisperFields, needs_text

MOST_ROWS = 500
MOST_VOICES = 20
MOST_RARE_SOUNDS = 6


def build(app: PageContext, whisper: WhisperFields) -> None:
    with gr.Column(visible=False) as section:
        summary = gr.HTML(elem_id="dataset-health", padding=False)
        with gr.Row():
            transcribe = gr.Button("Transcribe", size="md")
            check = gr.Button("Check voices and text", size="md")

    def draw(project: Project) -> Any:
        renew_old_flags(project)
        total = totals(project)
        return gr.update(visible=bool(total.clips or total.excluded)), _health_html(project)

    def starter(kind: str) -> Any:
        def start(project: Project, size: str | None, language: str | None) -> None:
            submit(project, kind, size=size or None, language=language or None)

        return start

    app.watch(lambda project: (revision(project), needs_text(project)), draw, [section, summary])
    app.on(transcribe.click, starter("transcribe"), [whisper.size, whisper.language])
    app.on(check.click, starter("check"), [whisper.size, whisper.language])
    _voices(app)
    _left_out(app)


def _health_html(project: Project) -> str:
    total, state, judged = totals(project), health(project), verdict(project, needs_text=needs_text(project))
    facts = {"Speech": f"{duration(total.seconds)} in {count(total.clips, 'clip')}, {total.excluded:,} excluded"}
    if room := state.room:
        facts["Room"] = described(room)
        facts["Bandwidth"] = (
            f"speech up to {room.bandwidth_hz / 1000:.1f} kHz, in files of {state.rate_hz / 1000:g} kHz"
        )
    if sounds := phoneme_coverage(project):
        more = " and others" if len(sounds.rare) > MOST_RARE_SOUNDS else ""
        rare = f"; little or no {', '.join(sounds.rare[:MOST_RARE_SOUNDS])}{more}" if sounds.rare else ""
        facts["Speech sounds"] = f"{sounds.covered} of {sounds.total} covered{rare}"
    facts["Flags"] = ", ".join(f"{KINDS[kind].lower()} ({clips:,})" for kind, clips in state.flags.items()) or "none"
    heading = markup.paragraph(judged.amount, "strong" if judged.enough else "strong warning")
    heading += "".join(markup.paragraph(fault, "warning") for fault in judged.faults)
    return f'{heading}<div class="vk-health"><div>{markup.facts(facts)}</div>{_histogram(state)}</div>'


def _histogram(state: Health) -> str:
    tallest = max(*state.lengths, 1)
    bars = []
    for second, clips in list(enumerate(state.lengths))[1:]:
        title = escape(f"{count(clips, 'clip')} of {second} to {second + 1} s")
        height = f"height: {3.5 * clips / tallest:.2f}em"
        bars.append(f'<div title="{title}"><small>{clips or ""}</small><i style="{height}"></i>{second}</div>')
    return f'<figure class="vk-lengths"><div>{"".join(bars)}</div><figcaption>Clips by length (s)</figcaption></figure>'


def _voices(app: PageContext) -> None:
    with gr.Row(visible=False, equal_height=True) as section:
        with gr.Column():
            picker = Picker("Several voices were found. A voice is best tuned on one")
            keep = gr.Button("Keep only this voice")
        example = gr.Audio(label="A clip in this voice", interactive=False, buttons=["download"])

    def draw(project: Project, chosen: str) -> Any:
        groups = voice_groups(project)[:MOST_VOICES]
        if len(groups) < 2:
            return {section: gr.update(visible=False)}
        group = next((group for group in groups if str(group.number) == chosen), groups[0])
        labels = [(f"Voice {g.number}: {count(g.clips, 'clip')}, {duration(g.seconds)}", str(g.number)) for g in groups]
        return {
            section: gr.update(visible=True),
            picker.view: gr.update(choices=labels, value=str(group.number)),
            example: app.offer(project, group.example),
        }

    def keep_chosen(project: Project, chosen: str) -> None:
        voice = int(chosen) if chosen else 1
        app.tell(f"Excluded {count(keep_voice(project, voice), 'clip')} in other voices. Undo takes it back.")

    app.watch(voice_groups, draw, [section, picker.view, example], [picker.chosen], also_on=[picker.chosen.change])
    app.on(keep.click, keep_chosen, [picker.chosen])


def _left_out(app: PageContext) -> None:
    with gr.Accordion("Left out", open=False, visible=False) as section:
        table = gr.HTML(elem_id="dataset-left-out", padding=False)

    def draw(project: Project) -> Any:
        rows = [(loss.source, loss.reason) for loss in stored_rejections(project)]
        more = markup.paragraph(f"And {len(rows) - MOST_ROWS:,} more.", "quiet") if len(rows) > MOST_ROWS else ""
        label = f"Left out, and why ({len(rows):,})"
        return gr.update(label=label, visible=bool(rows)), markup.table(["What", "Why"], rows[:MOST_ROWS]) + more

    app.watch(rejections_revision, draw, [section, table])
