"""Health: the dataset in figures, the checks that need a model, and what imports left out."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any

import gradio as gr

from voicekiln import wording
from voicekiln.dataset.checks.acoustics import described
from voicekiln.dataset.checks.flags import KINDS
from voicekiln.dataset.checks.gate import accept_voices, answer_texts, open_questions
from voicekiln.dataset.checks.health import Health, health, totals, verdict
from voicekiln.dataset.checks.phoneme_coverage import phoneme_coverage
from voicekiln.dataset.checks.voices import (
    VoiceGroup,
    keep_voice,
    speaker_groups,
    unchecked_clips,
    voice_groups,
)
from voicekiln.dataset.clips import revision
from voicekiln.dataset.import_options import DEFAULT_WHISPER, MULTILINGUAL_WHISPER, WHISPER_BYTES, TextChoice
from voicekiln.dataset.ingest.store import rejections_revision, stored_rejections
from voicekiln.dataset.languages import other_language
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.wording import count, duration
from voicekiln.workflows import dataset_jobs
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset import activity
from voicekiln_ui.tabs.dataset.activity import is_adding
from voicekiln_ui.tabs.dataset.drop_area import needs_text
from voicekiln_ui.tabs.dataset.editor import MOST_VOICES
from voicekiln_ui.tabs.dataset.import_options import Options

MOST_ROWS = 500
MOST_RARE_SOUNDS = 6
ABOUT_CHECKS = (
    "Other speakers and wrong texts are looked for before each training. This slower check also finds texts that are "
    f"partly wrong. It downloads {wording.size(WHISPER_BYTES['tiny'] + WHISPER_BYTES[DEFAULT_WHISPER])}, once, and "
    f"{wording.size(WHISPER_BYTES[MULTILINGUAL_WHISPER])} more for a language other than English."
)
TEXT_ANSWERS: dict[TextChoice, str] = {
    "transcribe": "Write these texts anew",
    "matching": "Leave these clips out",
    "keep": "The texts are right",
}


def build(app: PageContext, options: Options) -> None:
    _voices(app)
    _wrong_texts(app)
    with layout.buttons("vk-work"):
        gr.HTML(markup.paragraph(ABOUT_CHECKS, "quiet"))
        options.starts(app, gr.Button("Check voices and text"), "check")
    activity.report(app, ["check", "keep-voice"])
    app.live(_health_html, signature=clips_state, elem_id="dataset-health")
    app.live(_left_out, signature=rejections_revision, elem_id="dataset-left-out")


def clips_state(project: Project) -> Any:
    """The signature of what is too slow to make at every poll, or after every batch of an import."""
    return is_adding(project) or (revision(project), needs_text(project), project.language, other_language(project))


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
            accept = gr.Button("It is one person: use all", elem_classes=app.when(partial(_asked, kind="voices")))
        example = gr.Audio(label="A clip in this voice", interactive=False, buttons=["download"])

    def draw(project: Project, chosen: str) -> Any:
        groups = _voices_to_choose(project)
        if len(groups) < 2:
            return {section: gr.update(visible=False)}
        main = max(groups, key=lambda group: group.included_s)
        group = next((group for group in groups if str(group.name) == chosen), main)
        return {
            section: gr.update(visible=True),
            picker.view: gr.update(choices=[(each.label, str(each.name)) for each in groups], value=str(group.name)),
            example: app.offer(project, group.example),
        }

    def keep_shown(project: Project, chosen: str) -> None:
        name = next((group.name for group in _voices_to_choose(project) if str(group.name) == chosen), None)
        if name is None:
            raise InputError("The voices have changed meanwhile. Choose one again.")
        if isinstance(name, int) and (unchecked_clips(project) or dataset_jobs.jobs_at_work(project)):
            dataset_jobs.start(project, "keep-voice", voice=name)
        else:
            excluded = keep_voice(project, name)
            app.tell(f"Excluded {count(excluded, 'clip')} in other voices. Undo, under Clips, takes it back.")

    def signature(project: Project) -> Any:
        return revision(project) if len(_voices_to_choose(project)) > 1 else None

    app.watch(signature, draw, [section, picker.view, example], [picker.chosen], also_on=[picker.chosen.change])
    app.on(keep.click, keep_shown, [picker.view], preprocess=False)
    app.on(accept.click, accept_voices)


def _voices_to_choose(project: Project) -> Sequence[VoiceGroup[Any]]:
    """The speakers whom the data names, unless one of them is kept and it is that one's clips that differ."""
    named, heard = speaker_groups(project), voice_groups(project)
    several_named, several_heard = (sum(group.included_s > 0 for group in groups) > 1 for groups in (named, heard))
    return (named if several_named or (len(named) > 1 and not several_heard) else heard)[:MOST_VOICES]


def _wrong_texts(app: PageContext) -> None:
    def answer(choice: TextChoice, project: Project) -> None:
        clips = count(answer_texts(project, choice), "clip")
        if choice == "transcribe":
            dataset_jobs.start(project, "transcribe")
        else:
            app.tell(
                f"Excluded {clips}. Undo, under Clips, takes it back." if choice == "matching" else f"Kept {clips}."
            )

    def question(project: Project) -> str:
        advice = 'Correct them under Clips, where Show lists "Text does not match", or choose here.'
        return markup.paragraph(f"{_asked(project, 'texts')} {advice}", "warning")

    with gr.Column(elem_classes=app.when(partial(_asked, kind="texts"))):
        app.live(question, signature=clips_state, elem_id="dataset-wrong-texts")
        with gr.Row():
            for choice, label in TEXT_ANSWERS.items():
                app.on(gr.Button(label).click, partial(answer, choice))


def _asked(project: Project, kind: str) -> str:
    """The cause of the open question of this kind."""
    return "".join(question.cause for question in open_questions(project) if question.kind == kind)


def _left_out(project: Project) -> str:
    rows = [(loss.source, loss.reason) for loss in stored_rejections(project)]
    more = markup.paragraph(f"And {len(rows) - MOST_ROWS:,} more.", "quiet") if len(rows) > MOST_ROWS else ""
    return markup.table([f"Left out ({len(rows):,})", "Why"], rows[:MOST_ROWS]) + more if rows else ""
