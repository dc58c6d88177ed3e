"""The side pane: whether the recordings will do, in words and a picture, and the way on."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from voicekiln.dataset.checks.acoustics import fault_names, room_of_clips
from voicekiln.dataset.checks.health import GOOD_MINUTES, LEAST_MINUTES, renew_old_flags, totals, verdict
from voicekiln.dataset.checks.voices import voice_groups
from voicekiln.dataset.clips import included_clips, revision
from voicekiln.dataset.languages import language_name, other_language
from voicekiln.project.project import Project
from voicekiln.wording import count, duration
from voicekiln.workflows import adding
from voicekiln.workflows.practice import is_practice
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.dataset.importing import Options
from voicekiln_ui.tabs.dataset.reading import needs_text
from voicekiln_ui.tabs.train import form

SCALE_MINUTES = 15


def build(app: PageContext, options: Options) -> gr.Button:
    """Returns the button that is to open Health."""
    when_changed(app, _html, "dataset-verdict")
    with gr.Row(elem_classes="vk-remedies"):
        switch = gr.Button("Switch the language", size="sm", elem_classes=app.when(other_language))
        transcribe = gr.Button("Transcribe", size="sm", elem_classes=app.when(_lacks_text))
        details = gr.Button("See the details", size="sm", elem_classes=app.when(_has_clips))
    app.on(switch.click, lambda project: adding.set_language(project, other_language(project) or project.language))
    options.starts(app, transcribe, "transcribe")
    form.add_next_step(app)
    return details


def when_changed(app: PageContext, html: Callable[[Project], str], elem_id: str) -> None:
    """`app.live` for what is too slow to make at every poll, or after every batch of an import."""

    def signature(project: Project) -> Any:
        return is_adding(project) or (revision(project), needs_text(project), project.language, other_language(project))

    gr.HTML(f'<div class="vk-live" id="{app.poll_for(signature, html)}"></div>', elem_id=elem_id)


def is_adding(project: Project) -> bool:
    return any(job.kind in adding.ADDING for job in adding.jobs_at_work(project))


def _has_clips(project: Project) -> bool:
    return bool(project.query("SELECT 1 FROM current_clips LIMIT 1")) and not is_adding(project)


def _lacks_text(project: Project) -> bool:
    sql = "SELECT 1 FROM current_clips WHERE state = 'included' AND text IS NULL LIMIT 1"
    return not is_adding(project) and needs_text(project) and bool(project.query(sql))


def _html(project: Project) -> str:
    if is_adding(project):
        return markup.verdict("Preparing your recordings", "You can go on meanwhile.")
    renew_old_flags(project)
    total, judged = totals(project), verdict(project, needs_text=needs_text(project))
    if not total.clips:
        return markup.verdict("No recordings in use", "Drop some here, or record some.")
    headline, _, detail = judged.amount.partition(": ")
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
