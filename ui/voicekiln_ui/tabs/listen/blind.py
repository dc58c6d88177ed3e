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
    reference_text,
    round_audio,
    start_test,
)
from voicekiln.speaking.voices import NamedVoice, find_voice
from voicekiln_ui import layout, markup
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.compare import rival_picker
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import playable, player, recording_caption

INTRODUCTION = (
    f"Hear {ROUNDS} pairs at the same loudness, without knowing which version is which. They are named at the end."
)


def build(listen: ListenContext, tab: gr.Tab) -> None:
    app = listen.app
    with gr.Column(elem_classes=app.when(lambda project: not open_test(project))):
        gr.HTML(markup.paragraph(INTRODUCTION, "quiet"))
        with gr.Row(elem_classes="vk-fields"):
            rival = rival_picker(listen, "Test the chosen version against")
            question = gr.Dropdown(list(QUESTIONS), label="Question", filterable=False)
            start = gr.Button("Start a blind test", scale=0, min_width=180)
    # Shown by the stored test, not by a pair's sound, so that a pair that fails to play leaves a way out.
    with gr.Column(elem_id="listen-round", elem_classes=app.when(open_test)):
        prompt = gr.HTML(elem_id="listen-question")
        with gr.Row(elem_classes="listen-with-pair"):
            players, buttons = [], {}
            for side in "AB":
                with gr.Column(min_width=220):
                    players.append(player(side, elem_id=f"listen-{side.lower()}"))
                    buttons[side] = gr.Button(f"Choose {side}", size="md")
            with gr.Column(min_width=220, elem_classes="listen-sound"):
                real, real_text = player("Your recording"), gr.HTML(elem_id="listen-reference")
        with layout.buttons():
            buttons["same"] = gr.Button("No difference", size="md", elem_classes="listen-with-pair")
            go_on = gr.Button("Play the next pair", size="md", elem_classes="listen-without-pair")
            end = gr.Button("End the test", size="md")
    shown_round = hidden_text()  # a vote is for the round that the user heard, whatever is open by then
    app.live(_results, elem_id="listen-votes")
    no_pair = {prompt: "", shown_round: ""}

    def show(project: Project) -> dict[Any, Any]:
        test = open_test(project)
        if not test or not (entry := test.current):
            return no_pair
        sounds = zip(players, round_audio(project, listen.speaker, test, entry), "AB", strict=True)
        recording = entry.reference if entry.reference and project.path(entry.reference).exists() else None
        return {
            prompt: markup.paragraph(f"Pair {entry.number} of {len(test.rounds)}. {test.question}", "strong")
            + markup.paragraph(f"“{entry.text}”"),
            shown_round: f"{test.id} {entry.number}",
            real: recording and playable(project, recording, "recording"),
            real_text: recording_caption(reference_text(project, test, entry), entry.text),
        } | {view: playable(project, path, f"pair {entry.number} {side}") for view, path, side in sounds}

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
        return no_pair

    outputs = [prompt, shown_round, real, real_text, *players]
    listen.on_speaking([start.click], begin, [rival.view, question], outputs)
    app.on([tab.select, go_on.click], show, outputs=outputs)
    app.on(end.click, finish, outputs=outputs)
    for choice, button in buttons.items():
        app.on(button.click, partial(vote, choice), [shown_round], outputs)


def _results(project: Project) -> str:
    tests = blind_tests(project)
    revealed = [test for test in tests if test.reveal()]
    if not revealed or tests[0].current:
        return ""
    latest = markup.paragraph(revealed[0].outcome(), "strong")
    latest += markup.table(["Sentence", "A was", "B was", "You chose"], revealed[0].reveal())
    return latest + "".join(markup.paragraph(f"Earlier: {test.outcome()}", "quiet") for test in revealed[1:])
