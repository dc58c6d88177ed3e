"""How Kokoro ends Spanish yes-or-no questions, without and with the rise that a tuned model's graph gains.

    python -m benchmarks.kokoro_questions

The end is the pitch of the last 100 ms of voiced sound, in semitones over the sentence's median. The voices are the
untuned neutral ones.
"""

import numpy as np

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.recipes.kokoro.base import REPOSITORY, Base
from voicekiln.recipes.kokoro.features import tracked_pitch_hz
from voicekiln.recipes.kokoro.graph import Graph
from voicekiln.recipes.kokoro.questions import question_rise
from voicekiln.recipes.kokoro.styles import NEUTRAL
from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime

QUESTIONS = ["¿Vienes mañana?", "¿Tienes hambre?", "¿Quieres café?", "¿Sale a las dos?"]
END_FRAMES = 8


def end_semitones(voice: KokoroVoice, text: str) -> float:
    pitch_hz = tracked_pitch_hz(voice.speak(text, SynthesisOptions()).samples)
    voiced = pitch_hz[pitch_hz > 0]
    return float(12 * np.log2(np.median(voiced[-END_FRAMES:]) / np.median(voiced)))


if __name__ == "__main__":
    base = Base(REPOSITORY)
    graph = Graph(base.model)
    graph.change_pitch(question_rise(base.vocabulary["?"]))
    for label, model in (("without", base.model), ("with", graph.serialized())):
        for name in NEUTRAL:
            voice = KokoroVoice(in_onnxruntime(model), base.voice(name), base.vocabulary, "es")
            print(label, name, *(f"{end_semitones(voice, text):+.1f}" for text in QUESTIONS), flush=True)
