"""Players, pictures and downloads, as the Listen tab's sections share them."""

import json
import re
from pathlib import Path
from typing import Any

import gradio as gr
import soundfile
from gradio.components.plot import PlotData

from voicekiln.audio.decode import resample
from voicekiln.contract.recipe import ModelKind
from voicekiln.project.project import Project
from voicekiln.runs.in_use import versions_in_use
from voicekiln.runs.records import recommended_name
from voicekiln.runs.test_sentences import same_words
from voicekiln.speaking.voices import NamedVoice, label_of, list_voices, part_label
from voicekiln_ui import markup, plots
from voicekiln_ui.access import offer
from voicekiln_ui.context import saving as saving

SPECTROGRAM_HEIGHT_PX = 230
SPECTROGRAM_S = 30  # of a long recording, only the opening is drawn


def version_label(voice: NamedVoice) -> str:
    """An export goes by its checkpoint, so that the label stays true after another is exported."""
    return f"{voice.run.id}, before training" if voice.part == "base" else label_of(voice.source)


def choices(project: Project, kind: ModelKind | None = None) -> list[tuple[str, str]]:
    voices = list_voices(project)
    mixed = len({voice.run.recipe for voice in voices}) > 1
    return [(_caption(voice, mixed), voice.name) for voice in voices if kind in (None, voice.kind)]


def player(label: str, **options: Any) -> gr.Audio:
    """listen.css hides it, and a `listen-sound` around it, while it has nothing to play."""
    return gr.Audio(
        label=label, type="filepath", interactive=False, buttons=["download"], elem_classes="listen-player", **options
    )


def playable(project: Project, audio: str, what: str) -> str:
    """For a player, whose download is then named after the project and `what`."""
    return offer(project, audio, re.sub(r"\W+", "-", f"{project.name} {what}").strip("-") + Path(audio).suffix)


def recording_caption(said: str | None, wanted: str) -> str:
    """It always quotes the recording, so that it stays true while the text is edited."""
    if not said:
        return markup.paragraph("It has no transcript.", "quiet")
    return markup.paragraph(f"“{said}”" if same_words(said, wanted) else f"Another sentence: “{said}”", "quiet")


def recording_field(label: str, elem_id: str) -> gr.Audio:
    """Read its value with `uploaded`."""
    sources: Any = ["upload", "microphone"]
    return gr.Audio(sources=sources, type="filepath", label=label, editable=False, buttons=[], elem_id=elem_id)


def plot(figure: plots.Figure, height_px: int) -> PlotData:
    return PlotData(type="plotly", plot=json.dumps(figure | {"layout": figure["layout"] | {"height": height_px}}))


def spectrogram(project: Project, audio: str) -> PlotData:
    with project.path(audio).open("rb") as file, soundfile.SoundFile(file) as sound:
        opening = sound.read(SPECTROGRAM_S * sound.samplerate, "float32")
    # At one rate, so that the same band is the same pitch in every picture.
    return plot(plots.spectrogram(resample(opening, sound.samplerate, 22050), 22050), SPECTROGRAM_HEIGHT_PX)


def _caption(voice: NamedVoice, with_recipe: bool) -> str:
    label = f"{voice.label} ({part_label(voice.source)})" if voice.part == "export" else version_label(voice)
    recommended = " (recommended)" * (voice.name == recommended_name(voice.run))
    in_use = " (in use)" * (voice.source in versions_in_use(voice.run.project).values())
    return label + recommended + in_use + f" · {voice.recipe.title}" * with_recipe
