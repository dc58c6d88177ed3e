"""Other programs: for each place where the voice can be used, its steps and its files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln import wording
from voicekiln.exporting.distribution import pack
from voicekiln.project.project import Project
from voicekiln.runs.storage import is_idle
from voicekiln.runs.teacher import small_copies, why_no_teacher
from voicekiln.serving import system_voice
from voicekiln.serving.windows_voices import fits_piper, fits_sapi, nvda_archive, sapi_archive
from voicekiln.speaking.sizes import sample_sizes
from voicekiln.speaking.voices import NamedVoice, models_in_use, sizes_of, small_copy, voice_in_use
from voicekiln.workflows.runs import start_small_copy
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.listen.widgets import playable, player
from voicekiln_ui.tabs.use import server
from voicekiln_ui.tabs.use.downloads import handed_over
from voicekiln_ui.tabs.use.export import Export

# use.css shows an element of class use-NAME while that place is chosen.
PLACES = {
    "chat": "A chat program",
    "home": "Home Assistant",
    "linux": "Every program on Linux",
    "nvda": "NVDA on Windows",
    "sapi": "Other Windows programs",
    "files": "A phone, or my own program",
    "hub": "The Hugging Face Hub",
}
CHAT = """
1. Tick **Serve my voices**. It answers while Voicekiln is open.
2. In the program, such as Open WebUI or SillyTavern, choose OpenAI's speech and paste the address. Leave its voice and
   model as they are.
"""
HOME_ASSISTANT = """
1. Tick **Serve my voices** and **To Home Assistant too**, and **To other computers too** if it runs on another.
2. In its Settings, under Devices & services, add the discovered Voicekiln, or **Wyoming Protocol** with the host and
   port shown here.
3. Choose Voicekiln as your assistant's text-to-speech. It answers while Voicekiln is open.
"""
PIPER_ADD_ON = """
For it to speak while Voicekiln is closed, give the voice to its Piper add-on: unpack this download, copy the `.onnx`
and the `.onnx.json` into `/share/piper`, restart the add-on and reload the Wyoming integration.
"""
LINUX = """
Orca, Firefox and other programs that use speech-dispatcher will speak with it, even while Voicekiln is closed. It is
set for your account, on the computer that runs Voicekiln. Programs that are open may need to be started again.
Try it with `spd-say Hello`.
"""
NOT_RUN = "\nThe download was checked against that program's rules, and has not been run in it."
NVDA = """
1. In NVDA, install the add-on Sonata Neural Voices, or Dengjen.
2. Open its voice manager from NVDA's menu, and install this download from a local file, without unpacking it.
3. Choose the add-on as NVDA's synthesizer.
"""
SAPI = r"""
1. Install VoiceGarden-SAPI, which gives voices to Grid 3, Mind Express and other programs that use SAPI5.
2. Unpack this download into `%LOCALAPPDATA%\VoiceGardenSAPIAdapter\models`.
3. In VoiceGarden press **Install to SAPI**, and start your program again.
"""
SMALL_COPY = """
A small copy is a Piper voice that learns from this one. It is a fifth of the size and speaks several times as fast, but
sounds less like you. Making it takes five to ten minutes, and the voice in use stays as it is.
"""


def build(app: PageContext) -> None:
    with gr.Column(elem_id="use-places"):
        choices = [(label, name) for name, label in PLACES.items()]
        gr.Radio(choices, label="Where do you want to use it?", interactive=True)
        export = Export(app)
        with _shown_for("sapi", "files", "hub"):
            export.build_picker()
        with _shown_for("chat"):
            gr.Markdown(CHAT)
        with _shown_for("home"):
            gr.Markdown(HOME_ASSISTANT)
        with _shown_for("chat", "home"):
            server.build(app)
        with _shown_for("home"):
            otherwise = "For it to speak while Voicekiln is closed, its Piper add-on needs a small copy."
            _download(export, PIPER_ADD_ON, "Download for the Piper add-on", _zipped, fits_piper, otherwise, tone="")
        with _shown_for("linux"):
            _system_voice(app)
        with _shown_for("nvda"):
            otherwise = "NVDA's add-ons take only Piper voices. NVDA also speaks SAPI5: see Other Windows programs."
            _download(export, NVDA + NOT_RUN, "Download for NVDA", nvda_archive, fits_piper, otherwise)
        with _shown_for("sapi"):
            otherwise = "The SAPI5 engine cannot read this voice. Train a Kokoro or Piper one."
            _download(export, SAPI + NOT_RUN, "Download for SAPI5", sapi_archive, fits_sapi, otherwise)
        with _shown_for("files"), gr.Column(elem_classes=export.ready):
            export.build_zip()
        with _shown_for("hub"), gr.Column(elem_classes=export.ready):
            export.build_upload()
        with _shown_for("home", "nvda", "sapi", "files"):
            _small_copy(export)
            _sizes(app)
        with _shown_for("nvda", "sapi", "files", "hub"):
            export.build_state()


def _shown_for(*places: str) -> gr.Column:
    return gr.Column(elem_classes=["use-place", *(f"use-{name}" for name in places)])


def _system_voice(app: PageContext) -> None:
    def state(project: Project) -> str:
        if system_voice.is_default(project):
            return markup.verdict("This is the system's voice", tone="good")
        return markup.paragraph("Another Voicekiln voice is installed now.") if system_voice.is_installed() else ""

    gr.Markdown(LINUX)
    app.live(state)
    with layout.buttons():
        absent = app.when(lambda project: not system_voice.is_default(project))
        install = gr.Button("Make it the system's voice", variant="primary", size="md", elem_classes=absent)
        present = app.when(lambda _: system_voice.is_installed())
        remove = gr.Button("Remove it from the system", size="md", elem_classes=present)
    app.on(install.click, system_voice.install)
    app.on(remove.click, lambda _: system_voice.uninstall())


def _small_copy(export: Export) -> None:
    def is_being_made(voice: NamedVoice) -> bool:
        return not all(map(is_idle, small_copies(voice.run)))

    def can_be_made(voice: NamedVoice) -> bool:
        is_wanted = not small_copy(voice) and not is_being_made(voice)
        return is_wanted and not why_no_teacher(voice.run, voice.run.project.language)

    with gr.Column(elem_classes=export.when(can_be_made)):
        gr.Markdown(SMALL_COPY)
        with layout.buttons():
            make = gr.Button("Make a small copy", size="md")
    note = markup.paragraph("The small copy is being made. The Train tab shows how far it is.")
    gr.HTML(note, elem_classes=export.when(is_being_made))
    export.on(make.click, lambda voice: start_small_copy(voice.run))


def _sizes(app: PageContext) -> None:
    def sizes(project: Project) -> list[str]:
        voices = [voice for voice in models_in_use(project) if voice.is_exported]
        return [each.source for voice in voices[:1] for each in sizes_of(voice.run).values()]

    def hear(project: Project) -> list[Any]:
        shown = [
            gr.update(
                value=playable(project, sample.audio, sample.name),
                label=f"{sample.name}: {wording.size(sample.model_bytes)}, {sample.speed:.1f} s of speech a second",
            )
            for sample in sample_sizes(app.speaker, voice_in_use(project, verify=False).run)
        ]
        return [*shown, None, None, None][: len(players)]

    with gr.Column(elem_classes=app.when(lambda project: len(sizes(project)) > 1)):
        with layout.buttons():
            button = gr.Button("Hear each size", size="md")
        players = [player(name) for name in ("Full", "Compact", "Small")]
    app.on(button.click, hear, outputs=players)
    app.watch(sizes, lambda _: [None] * len(players), players)


def _zipped(voice: NamedVoice) -> tuple[Path, str]:
    return pack(voice.run), f"{voice.run.project.name}-{voice.run.id}.zip"


def _download(
    export: Export,
    steps: str,
    label: str,
    package: Callable[[NamedVoice], tuple[Path, str]],
    fits: Callable[[NamedVoice], bool],
    otherwise: str,
    tone: str = "warning",
) -> None:
    def fitting(voice: NamedVoice) -> NamedVoice:
        return voice if fits(voice) else small_copy(voice) or voice

    with gr.Column(elem_classes=export.when(lambda voice: voice.is_exported and fits(fitting(voice)))):
        gr.Markdown(steps)
        with layout.buttons():
            save = gr.Button(label, variant="primary", size="md")
    unfit = export.when(lambda voice: voice.is_exported and not fits(fitting(voice)))
    gr.HTML(markup.paragraph(otherwise, tone), elem_classes=unfit)
    export.on(
        save.click,
        lambda voice: handed_over(voice.run.project, *package(fitting(voice))),
        outputs=[export.app.download],
    )
