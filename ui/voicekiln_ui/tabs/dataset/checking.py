"""Health: the dataset in figures, the checks that need a model, and what imports left out."""

from html import escape
from typing import Any

import gradio as gr

from voicekiln import wording
from voicekiln.dataset.checks.acoustics import described
from voicekiln.dataset.checks.flags import KINDS
from voicekiln.dataset.checks.health import Health, health, totals, verdict
from voicekiln.dataset.checks.phoneme_coverage import phoneme_coverage
from voicekiln.dataset.checks.voices import keep_voice, main_voice, unchecked_clips, voice_groups
from voicekiln.dataset.clips import revision
from voicekiln.dataset.import_options import DEFAULT_WHISPER, WHISPER_BYTES
from voicekiln.dataset.ingest.left_out import rejections_revision, stored_rejections
from voicekiln.project.project import Project
from voicekiln.wording import count, duration
from voicekiln.workflows import adding
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker, hidden_text
from voicekiln_ui.tabs.dataset import activity
from voicekiln_ui.tabs.dataset.editor import MOST_VOICES
from voicekiln_ui.tabs.dataset.importing import Options
from voicekiln_ui.tabs.dataset.reading import needs_text
from voicekiln_ui.tabs.dataset.standing import is_adding, when_changed

MOST_ROWS = 500
MOST_RARE_SOUNDS = 6
SPEAKER_MODEL_BYTES = 405e6
ABOUT_CHECKS = (
    "Finds clips of another speaker, and texts that are not what is said. The first time, it downloads about "
    f"{wording.size(SPEAKER_MODEL_BYTES + WHISPER_BYTES[DEFAULT_WHISPER])}."
)


def build(app: PageContext, options: Options) -> None:
    with gr.Row(elem_classes="vk-work"):
        gr.HTML(markup.paragraph(ABOUT_CHECKS, "quiet"))
        options.starts(app, gr.Button("Check voices and text"), "check")
    activity.report(app, ["check", "keep-voice"])
    _voices(app)
    when_changed(app, _health_html, "dataset-health")
    gr.HTML(
        f'<div class="vk-live" id="{app.poll_for(rejections_revision, _left_out)}"></div>', elem_id="dataset-left-out"
    )


def _health_html(project: Project) -> str:
    if is_adding(project):
        return markup.paragraph("The figures come once the recordings are in.", "quiet")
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
    heading = "".join(markup.paragraph(fault, "warning") for fault in judged.faults)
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

    shown = hidden_text()

    def draw(project: Project, chosen: str) -> Any:
        groups = voice_groups(project)[:MOST_VOICES]
        if len(groups) < 2:
            return {section: gr.update(visible=False), shown: ""}
        wanted = chosen or str(main_voice(project))
        group = next((group for group in groups if str(group.number) == wanted), groups[0])
        labels = [(f"Voice {g.number}: {count(g.clips, 'clip')}, {duration(g.seconds)}", str(g.number)) for g in groups]
        return {
            section: gr.update(visible=True),
            picker.view: gr.update(choices=labels, value=str(group.number)),
            shown: str(group.number),
            example: app.offer(project, group.example),
        }

    def keep_shown(project: Project, number: str) -> None:
        if unchecked_clips(project) or adding.jobs_at_work(project):
            adding.start(project, "keep-voice", voice=int(number))
        else:
            excluded = count(keep_voice(project, int(number)), "clip")
            app.tell(f"Excluded {excluded} in other voices. Undo, under Clips, takes it back.")

    def signature(project: Project) -> Any:
        return bool(project.query("SELECT 1 FROM clips WHERE voice > 1 LIMIT 1")) and revision(project)

    app.watch(signature, draw, [section, picker.view, shown, example], [picker.chosen], also_on=[picker.chosen.change])
    app.on(keep.click, keep_shown, [shown])


def _left_out(project: Project) -> str:
    rows = [(loss.source, loss.reason) for loss in stored_rejections(project)]
    more = markup.paragraph(f"And {len(rows) - MOST_ROWS:,} more.", "quiet") if len(rows) > MOST_ROWS else ""
    return markup.table([f"Left out ({len(rows):,})", "Why"], rows[:MOST_ROWS]) + more if rows else ""
