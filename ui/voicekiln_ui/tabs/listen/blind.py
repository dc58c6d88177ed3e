"""The blind test's rounds, and its results."""

from functools import partial
from typing import Any

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.scoring.blind import (
    QUESTIONS,
    ROUNDS,
    blind_tests,
    cast_vote,
    end_test,
    open_test,
    round_audio,
    start_test,
)
from voicekiln.speaking.voices import NamedVoice, find_voice
from voicekiln_ui import markup
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.comparing import rival_picker
from voicekiln_ui.tabs.listen.context import ListenContext, player

INTRODUCTION = (
    f"Hear {ROUNDS} pairs at the same loudness, without knowing which voice is which. They are named at the end."
)


def build(listen: ListenContext, panel: gr.Accordion) -> None:
    app = listen.app
    gr.HTML(markup.paragraph(INTRODUCTION), padding=False)
    with gr.Row(elem_classes="vk-fields"):
        rival = rival_picker(listen, "Test the voice above against")
        question = gr.Dropdown(list(QUESTIONS), label="Question", filterable=False)
        start = gr.Button("Start a blind test")
    with gr.Column(visible=False, elem_id="listen-round") as ballot:
        prompt = gr.HTML(padding=False)
        with gr.Row():
            players = [player("A", elem_id="listen-a"), player("B", elem_id="listen-b"), player("The real speaker")]
        with gr.Row():
            buttons = {"A": gr.Button("A"), "B": gr.Button("B"), "same": gr.Button("No difference")}
            end = gr.Button("End the test", variant="stop")
    shown_round = hidden_text()  # a vote is for the round that the user heard, whatever is open by then
    app.live(_results, padding=False, elem_id="listen-votes")

    def show(project: Project) -> dict[Any, Any]:
        test = open_test(project)
        if not test or not (entry := test.current):
            return {ballot: gr.update(visible=False), shown_round: ""}
        paths = [*round_audio(project, listen.speaker, test, entry), entry.reference]
        return {
            ballot: gr.update(visible=True),
            prompt: markup.paragraph(f"Pair {entry.number} of {len(test.rounds)}. {test.question}\n“{entry.text}”"),
            shown_round: f"{test.id} {entry.number}",
        } | {view: path and app.offer(project, path) for view, path in zip(players, paths, strict=True)}

    def begin(voice: NamedVoice, other: str, asked: str) -> dict[Any, Any]:
        start_test(voice, find_voice(voice.run.project, other), asked)
        return show(voice.run.project)

    def vote(choice: str, project: Project, heard: str) -> dict[Any, Any]:
        if heard:
            test_id, number = map(int, heard.split())
            cast_vote(project, test_id, number, choice)
        return show(project)

    def finish(project: Project) -> dict[Any, Any]:
        end_test(project)
        return show(project)

    outputs = [ballot, prompt, shown_round, *players]
    listen.on(start.click, begin, [rival.view, question], outputs)
    app.on(panel.expand, show, outputs=outputs)
    app.on(end.click, finish, outputs=outputs)
    for choice, button in buttons.items():
        app.on(button.click, partial(vote, choice), [shown_round], outputs)


def _results(project: Project) -> str:
    tests = blind_tests(project)
    revealed = [test for test in tests if test.reveal()]
    if not revealed or tests[0].current:
        return ""
    latest = markup.paragraph(revealed[0].outcome())
    latest += markup.table(["Sentence", "A was", "B was", "You chose"], revealed[0].reveal())
    return latest + "".join(markup.paragraph(f"Earlier: {test.outcome()}", "quiet") for test in revealed[1:])
