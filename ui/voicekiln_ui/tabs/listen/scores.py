"""The recommendation, and the table behind it."""

from typing import Any

import gradio as gr

from voicekiln.jobs.launch import submit
from voicekiln.runs.storage import check_idle
from voicekiln.scoring.tables import headline, measures_of, method_note, score_headers, score_rows
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui import markup
from voicekiln_ui.tabs.listen.context import ListenContext


def recommendation(listen: ListenContext) -> None:
    def draw(voice: NamedVoice) -> str:
        warnings = "".join(markup.paragraph(text, "warning") for text in voice.run.scores.get("warnings", []))
        return (markup.paragraph(text) if (text := headline(voice.run)) else "") + warnings

    listen.draw(draw, [gr.HTML(padding=False, elem_id="listen-recommendation")])


def build(listen: ListenContext, _: gr.Accordion) -> None:
    listen.draw(_table, [gr.HTML(padding=False, elem_id="listen-scores")])
    score = gr.Button("Score this run")
    listen.app.follow(["score"], "Stop scoring")
    listen.on(score.click, _score)


def _score(voice: NamedVoice) -> Any:
    check_idle(voice.run)
    submit(voice.run.project, "score", run_id=voice.run.id)


def _table(voice: NamedVoice) -> str:
    run = voice.run
    if not run.scores:
        return markup.paragraph(f"{run.id} has not been scored. It takes a few minutes.")
    meanings = [f"{measure.title}: {measure.meaning}" for measure in measures_of(run).values()]
    notes = "".join(markup.paragraph(text, "quiet") for text in [*meanings, method_note(run)])
    return markup.table([run.id, *score_headers(run), ""], score_rows(run)) + notes
