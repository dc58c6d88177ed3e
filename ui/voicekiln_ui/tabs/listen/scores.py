"""Every version's scores, each with whether it is good."""

from html import escape

import gradio as gr

from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import active_jobs
from voicekiln.runs.records import recommended_name
from voicekiln.runs.storage import check_idle, is_idle
from voicekiln.scoring.grades import Grade, grades_of
from voicekiln.scoring.records import INPUT, REAL, scorecards
from voicekiln.scoring.tables import measures_of, method_note, score_rows
from voicekiln.speaking.voices import NamedVoice, part_label
from voicekiln_ui import markup
from voicekiln_ui.tabs.listen.context import ListenContext


def build(listen: ListenContext) -> None:
    listen.draw(_scores, [gr.HTML(elem_id="listen-scores")])
    with gr.Row(elem_classes=["listen-buttons", listen.when(_can_be_scored)]):
        score = gr.Button("Score this run", size="md")
    listen.app.follow(["score"], "Stop scoring")
    listen.on(score.click, _score)


def _can_be_scored(voice: NamedVoice) -> bool:
    return is_idle(voice.run) and all(job.kind != "score" for job in active_jobs(voice.run.project))


def _score(voice: NamedVoice) -> None:
    check_idle(voice.run)
    submit(voice.run.project, "score", run_id=voice.run.id)


def _scores(voice: NamedVoice) -> str:
    run = voice.run
    if not run.scores:
        return markup.paragraph(f"{run.id} has not been scored. That takes a few minutes, once training has ended.")
    best = run.scores.get("recommended")
    reason = markup.paragraph(f"Recommended: {part_label(best['checkpoint'])}. {best['reason']}") if best else ""
    warnings = "".join(markup.paragraph(text, "warning") for text in run.scores["warnings"])
    meanings = [f"{measure.title}: {measure.meaning}" for measure in measures_of(run).values()]
    return reason + _table(voice) + warnings + markup.log([*meanings, method_note(run)], "What the scores mean")


def _table(voice: NamedVoice) -> str:
    """On a phone, listen.css turns each row into a card, whose cells are titled by `data-title`."""
    run, cards = voice.run, scorecards(voice.run)
    measures = measures_of(run)
    rows = []
    for (name, card), (label, *figures, remark) in zip(cards.items(), score_rows(run), strict=True):
        grades = {} if name in (REAL, INPUT, f"{run.id}/base") else grades_of(run, cards, card)
        remarks = " · ".join(filter(None, [remark, "Chosen above" * (name == voice.source)]))
        cells = "".join(
            f'<td data-title="{measure.title}"><span>{escape(figure)}</span>{_grade(grades.get(key))}</td>'
            for (key, measure), figure in zip(measures.items(), figures, strict=True)
            if key in run.scores["methods"]
        )
        style = "recommended" * (name == recommended_name(run))
        title = f'<th scope="row">{escape(label.capitalize())}<small>{escape(remarks)}</small></th>'
        rows.append(f'<tr class="{style}">{title}{cells}</tr>')
    head = "".join(
        f'<th scope="col">{measure.title}<small>{"Higher" if measure.direction > 0 else "Lower"} is better</small></th>'
        for key, measure in measures.items()
        if key in run.scores["methods"]
    )
    return (
        f'<table class="listen-scores"><thead><tr><th scope="col">{escape(run.id)}</th>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


def _grade(grade: Grade | None) -> str:
    return f'<small class="vk-grade {grade.tone}">{escape(grade.word)}</small>' if grade else ""
