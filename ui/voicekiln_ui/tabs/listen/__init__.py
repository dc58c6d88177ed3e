"""The Listen tab: hear a version, see how good it is, compare it with others, and choose the voice in use."""

import gradio as gr

from voicekiln.exporting.distribution import check_exported, pack
from voicekiln.jobs.queue import ACTIVE
from voicekiln.project.project import Project
from voicekiln.runs.in_use import versions_in_use
from voicekiln.runs.records import list_runs
from voicekiln.scoring.advice import Advice, advice_of
from voicekiln.scoring.assessment import is_among_best
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.voices import NamedVoice, label_of, list_voices
from voicekiln_ui import layout, markup
from voicekiln_ui.access import offer
from voicekiln_ui.context import PageContext, saving
from voicekiln_ui.results import result_html
from voicekiln_ui.tabs.listen import blind, compare, convert, speak, storage
from voicekiln_ui.tabs.listen.context import ListenContext, Sections
from voicekiln_ui.tabs.listen.delivery import DeliveryForm


def state(project: Project) -> str:
    return "ready" if any(run.exports for run in list_runs(project)) else ""


def build(app: PageContext) -> None:
    with gr.Column(elem_id="listen-empty", elem_classes=app.when(lambda project: not list_voices(project))):
        app.live(_nothing_yet)
        app.link("Go to the Train tab", "train", variant="primary")
    with gr.Column(elem_id="listen-voice", elem_classes=app.when(list_voices)):
        listen = ListenContext(app)
        main, side = layout.panes()
        with side:
            _side_pane(listen)
        delivery = _sub_tabs(listen)
        with main:
            with gr.Column(elem_classes=listen.takes_text):
                speak.build(listen, delivery)
            with gr.Column(elem_classes=listen.when(lambda voice: not voice.kind.takes_text)):
                convert.build(listen)
        listen.start_drawing()


def _sub_tabs(listen: ListenContext) -> DeliveryForm:
    sections = Sections(listen, "listen-sections")
    with sections.add("Speak", lambda kind: kind.takes_text):
        delivery = DeliveryForm(listen)
    with sections.add("Compare"):
        comparisons = Sections(listen, "listen-comparisons")
        with comparisons.add("Scores", lambda kind: bool(kind.measures)):
            compare.add_scores(listen)
        with comparisons.add("Side by side") as tab:
            compare.add_side_by_side(listen, tab)
        with comparisons.add("Through training", lambda kind: kind.gives_sound) as tab:
            compare.add_timeline(listen, tab)
        with comparisons.add("Blind test", lambda kind: kind.takes_text) as tab:
            blind.build(listen, tab)
    with sections.add("Storage") as tab:
        storage.build(listen, tab)
    return delivery


def _nothing_yet(project: Project) -> str:
    runs = list_runs(project)
    if any(run.status() in ACTIVE for run in runs):
        return markup.verdict("Your voice is being made", "You can hear it here as soon as its first version is saved.")
    if runs:
        return markup.verdict("There is no voice yet", "Training ended before it saved a version. See why in Train.")
    return markup.verdict("There is no voice yet", "Once it is made, you can hear it here and take it with you.")


def _side_pane(listen: ListenContext) -> None:
    """Which version is chosen, how good it is, taking it into use, and its download."""
    listen.live(lambda voice: result_html(voice.run, voice.source), elem_id="listen-result")
    listen.picker.view.render()
    listen.live(_place, elem_id="listen-in-use")
    exported = listen.when(lambda voice: voice.is_exported)
    with layout.buttons():
        use = gr.Button("Use this version", size="md", elem_classes=listen.when(_can_be_used))
        download = gr.Button("Download the voice", size="md", elem_classes=exported, interactive=False)
        for label, tab, advice in [
            ("Add recordings", "dataset", (Advice.RECORD_MORE, Advice.QUIETER_ROOM)),
            ("Go to Train", "train", (Advice.TRAIN_LONGER,)),
        ]:
            listen.app.link(label, tab, size="md", elem_classes=_advised(listen, advice))
    listen.draw(lambda voice: gr.update(value=f"Download the {voice.kind.noun}", interactive=True), [download])
    listen.on(download.click, _download, outputs=[listen.app.download])
    listen.on(use.click, _use)


def _place(voice: NamedVoice) -> str:
    if not (version := versions_in_use(voice.run.project).get(voice.kind)):
        return ""
    which = "This is" if version == voice.source else f"{label_of(version)} is"
    return markup.paragraph(f"{which} the {voice.kind.noun} in use.", "quiet")


def _can_be_used(voice: NamedVoice) -> bool:
    in_use = versions_in_use(voice.run.project).get(voice.kind)
    return voice.part != "base" and voice.source != in_use


def _use(voice: NamedVoice) -> None:
    use_voice(voice.run.project, voice.name)


def _download(voice: NamedVoice) -> str:
    check_exported(voice)
    project = voice.run.project
    return saving(offer(project, pack(voice.run), f"{project.name}-{voice.run.id}.zip"))


def _advised(listen: ListenContext, advice: tuple[Advice, ...]) -> str:
    def holds(voice: NamedVoice) -> bool:
        return is_among_best(voice.run, voice.source) and advice_of(voice.run) in advice

    return listen.when(holds)
