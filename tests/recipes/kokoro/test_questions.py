"""The rise at the end of a question."""

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import save_file

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.export import EMA_PREFIX, tuned
from voicekiln.recipes.kokoro.questions import PEAK_SEMITONES, RISE_FRAMES, question_rise
from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime

QUESTION, STOP = 6, 4


def raised(pitch, energy, mark):
    session = onnxruntime.InferenceSession(question_rise(QUESTION).SerializeToString())
    values = [np.float32(pitch)[None, None], np.float32(energy)[None, None], np.array([[0, 9, mark, 0]], np.int64)]
    return session.run(None, {each.name: value for each, value in zip(session.get_inputs(), values, strict=True)})[0][
        0, 0
    ]


def test_only_the_last_voiced_sound_of_a_question_rises():
    pitch = np.repeat([0, 200, 0, 200, 200, 0], [10, 60, 5, 15, 10, 10])
    energy = np.repeat([-9, 8, -9], [10, 80, 20])  # the pitch runs on for ten frames of silence
    assert raised(pitch, energy, STOP).tolist() == pitch.tolist()
    question = raised(pitch, energy, QUESTION)
    assert question[: 85 - RISE_FRAMES].tolist() == pitch[: 85 - RISE_FRAMES].tolist()
    assert not question[pitch == 0].any() and (np.diff(question[75:82]) > 0).all()
    assert question[82:90] == pytest.approx(200 * 2 ** (PEAK_SEMITONES / 12))


@pytest.mark.parametrize("pitch", [[150] * 100 + [300] * RISE_FRAMES, [0] * 50], ids=["learned rise", "no voicing"])
def test_what_needs_no_rise_is_left_alone(pitch):
    assert raised(pitch, np.zeros(len(pitch)), QUESTION).tolist() == pitch


def test_a_tuned_spanish_model_differs_from_an_english_one_only_in_questions(tiny_settings, tmp_path):
    base, weights = Base(tiny_settings("kokoro")["base"]), tmp_path / "weights.safetensors"
    save_file({f"{EMA_PREFIX}/encoder/F0_proj/Conv:bias": np.ones(1, np.float32)}, weights)
    models = [tuned(base, base.voice("neutral_male"), weights, language) for language in ("en", "es_MX")]
    onnx.checker.check_model(models[1][0])
    voices = [KokoroVoice(in_onnxruntime(model), voice, base.vocabulary, "es") for model, voice in models]
    for text, is_same in [("Vienes hoy.", True), ("¿Vienes hoy?", False)]:
        assert np.allclose(*(voice.speak(text, SynthesisOptions()).samples for voice in voices), atol=1e-4) == is_same
