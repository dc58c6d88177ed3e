"""A small synthetic dataset, for trying everything out before there are any recordings."""

from typing import Any

import numpy as np

from voicekiln import wording
from voicekiln.audio.types import Audio
from voicekiln.dataset.editor.prompts import own_prompts
from voicekiln.dataset.history import DELETED_TAKES
from voicekiln.dataset.ingest.store import import_sounds
from voicekiln.errors import InputError
from voicekiln.files import read_json
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project

PRACTICE_VOICE = "en_US-john-medium"
SPEAKER = "practice voice"
DEFAULT_COUNT = 80
SYNTHETIC = (
    f"The practice clips are synthetic: the Piper voice {PRACTICE_VOICE} spoke them. Training starts from another "
    "voice, so you can hear it turn into this one. For a voice of your own, make a new project."
)
_MARGIN_S = 0.1


def is_practice(project: Project) -> bool:
    """Whether the clips in use are the practice voice's."""
    rows = project.query("SELECT min(speaker IS ?) AS practice FROM current_clips WHERE state = 'included'", SPEAKER)
    return bool(rows[0]["practice"])


def check_room(project: Project) -> None:
    if not project.language.startswith("en"):
        raise InputError("The practice voice speaks English. Set Language to English to try it.")
    if project.query("SELECT 1 FROM current_clips WHERE state = 'included' AND speaker IS NOT ? LIMIT 1", SPEAKER):
        raise InputError(
            "This project has real recordings, and the two voices would blend. Create a new one to practise."
        )


def add_practice_clips(project: Project, progress: Progress = SILENT, count: int = DEFAULT_COUNT) -> dict[str, Any]:
    """Bring the project up to `count` practice clips."""
    check_room(project)
    spoken = {row["text"] for row in project.query(f"SELECT text FROM takes WHERE key NOT IN ({DELETED_TAKES})")}
    wanted = [(number, text) for number, text in enumerate(own_prompts("en")[:count], 1) if text not in spoken]
    added = _speak(project, wanted, progress) if wanted else 0
    project.set_value("practice_voice", PRACTICE_VOICE)  # last, since it also says that all the clips are in
    progress.note(SYNTHETIC)
    return {"added": added, "synthetic": True, "summary": f"Added {wording.count(added, 'practice clip')}."}


def _speak(project: Project, sentences: list[tuple[int, str]], progress: Progress) -> int:
    from voicekiln.contract.recipe import SynthesisOptions
    from voicekiln.recipes.piper.catalog import config_path, find_voice
    from voicekiln.recipes.piper.voice import OnnxVoice

    model = find_voice(PRACTICE_VOICE, progress)
    voice = OnnxVoice.of(model, read_json(config_path(model)))
    sounds = []
    for number, text in progress.each("Speaking practice sentences", sentences):
        samples, rate = voice.speak(text, SynthesisOptions())
        sounds.append((f"practice_{number:03d}.wav", Audio(np.pad(samples, round(_MARGIN_S * rate)), rate), text))
    return import_sounds(project, sounds, progress, SPEAKER)
