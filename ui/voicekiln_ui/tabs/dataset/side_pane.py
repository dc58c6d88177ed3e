"""The side pane: whether the recordings will do, the way on, and the deleted clips that are still on disk."""

import math
import time

import gradio as gr

from voicekiln.dataset.checks.acoustics import fault_names, room_of_clips
from voicekiln.dataset.checks.health import GOOD_MINUTES, LEAST_MINUTES, renew_old_flags, totals, verdict
from voicekiln.dataset.checks.voices import voice_groups
from voicekiln.dataset.clips import has_clips, included_clips
from voicekiln.dataset.languages import accept_language, language_name, other_language
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.wording import count, duration
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.deletion import erase_deleted, erasure_times
from voicekiln.workflows.practice import is_practice
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.dataset.activity import is_adding
from voicekiln_ui.tabs.dataset.drop_area import needs_text
from voicekiln_ui.tabs.dataset.health import clips_state
from voicekiln_ui.tabs.dataset.import_options import Options
from voicekiln_ui.tabs.train import form

SCALE_MINUTES = 15
ERASURE = (
    "Their sound and text go from this voice's folder, its training runs included, with the samples that "
    "were made from them. This cannot be undone. Versions that are already trained keep what they have learned, and "
    "the files that you added stay where they were."
)

_deleted = cached_per_poll(erasure_times)


def build(app: PageContext, options: Options) -> gr.Button:
    """Returns the button that is to open Health."""
    app.live(_html, signature=clips_state, elem_id="dataset-verdict")
    with layout.buttons():
        switch = gr.Button("Switch the language", size="sm", elem_classes=app.when(other_language))
        keep = gr.Button("Keep the language", size="sm", elem_classes=app.when(other_language))
        transcribe = gr.Button("Transcribe", size="sm", elem_classes=app.when(_lacks_text))
        details = gr.Button("See the details", size="sm", elem_classes=app.when(_has_details))
    app.on(
        switch.click, lambda project: dataset_jobs.set_language(project, other_language(project) or project.language)
    )
    app.on(keep.click, accept_language)
    options.starts(app, transcribe, "transcribe")
    form.add_next_step(app)
    _add_erasure(app)
    return details


def _has_details(project: Project) -> bool:
    return has_clips(project, "listed") and not is_adding(project)


def _lacks_text(project: Project) -> bool:
    return not is_adding(project) and needs_text(project) and has_clips(project, "without text")


def _html(project: Project) -> str:
    if is_adding(project):
        return markup.verdict("Preparing your recordings", "You can go on meanwhile.")
    renew_old_flags(project)
    total, judged = totals(project), verdict(project, needs_text=needs_text(project))
    if not total.clips:
        return markup.verdict("No recordings in use", "Drop some here, or record some.")
    headline, detail = judged.headline, judged.detail
    tone = "warning" if judged.warns else "good"
    room = room_of_clips(project, included_clips(project)) if judged.faults else None
    remarks = [f"The recordings have {' and '.join(fault_names(room))}."] if room else []
    if (voices := sum(group.included_s > 0 for group in voice_groups(project))) > 1:
        remarks.insert(0, f"There seem to be {voices} voices.")
        tone = "warning"
    if found := other_language(project):
        headline, tone = f"These recordings seem to be in {language_name(found)}", "error"
        detail = f"Language is set to {language_name(project.language)}, so the voice would learn the wrong sounds."
    parts = [markup.verdict(headline, detail[0].upper() + detail[1:], tone)]
    parts.append(_meter(total.sound_seconds if needs_text(project) else total.seconds, total.seconds, total.clips))
    if remarks:
        parts.append(markup.paragraph(" ".join(remarks), "warning"))
    if is_practice(project):
        parts.append(markup.paragraph("The practice clips are synthetic.", "quiet"))
    return "".join(parts)


def _meter(usable_s: float, all_s: float, clips: int) -> str:
    """The amount of speech against the amounts that a voice needs."""

    def place(seconds: float) -> str:
        return f"{min(100, 100 * seconds / 60 / SCALE_MINUTES):.1f}%"

    marks = "".join(
        f'<span style="left: {place(60 * minutes)}">{minutes} min<br>{meaning}</span>'
        for minutes, meaning in [(LEAST_MINUTES, "a first try"), (GOOD_MINUTES, "a good voice")]
    )
    bars = f'<i style="width: {place(all_s)}"></i><b style="width: {place(usable_s)}"></b>'
    caption = f"{duration(all_s)} in {count(clips, 'clip')}"
    return f'<figure class="vk-amount"><figcaption>{caption}</figcaption><div>{bars}</div><div>{marks}</div></figure>'


def _add_erasure(app: PageContext) -> None:
    with gr.Column(elem_classes=["vk-deleted", app.when(_deleted)]):
        app.live(_erasure_html)
        button = gr.Button("Erase now…", size="sm", elem_classes="vk-fit")
    button.click(None, js="() => { voicekiln.frame.openDialog('erase'); }")


def add_erase_dialog(app: PageContext) -> None:
    with layout.dialog("erase", "Erase the deleted clips?"):
        gr.HTML(markup.paragraph(ERASURE))
        with gr.Row():
            gr.Button("Not now", elem_classes="vk-close")
            erase = gr.Button("Erase them for good", variant="stop", elem_classes="vk-close")
    app.on(erase.click, lambda project: app.tell(f"Erased {count(erase_deleted(app.library, project), 'clip')}."))


def _erasure_html(project: Project) -> str:
    if not (times := _deleted(project)):
        return ""
    left_s = max(times.values()) - time.time()
    when = f"within {count(math.ceil(left_s / 86400), 'day')}" if left_s > 0 else "soon"
    return markup.paragraph(f"{count(len(times), 'deleted clip')} will be erased for good {when}.", "quiet")
