import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.recipes.bark.making import BARK, changed, clip_with_sound, random_speech
from tests.support.training import NoteCollector
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.prompts import rank_prompt_clips
from voicekiln.recipes.bark.settings import STAGES
from voicekiln.recipes.bark.token_files import read_prompt, write_prompt
from voicekiln.recipes.phrases import MAX_LENGTH, passages, spoken_length

TWO_SENTENCES = "This is the first of two sentences. And this one is the second."


@pytest.fixture
def prompts_heard(monkeypatch):
    heard, original = [], Generator.semantic
    monkeypatch.setattr(Generator, "semantic", lambda self, *given: heard.append(self.prompt) or original(self, *given))
    return heard


def test_a_seed_repeats_the_speech_and_leaves_other_random_numbers_alone(context):
    voice = BARK.voice(context, {})
    before = torch.get_rng_state()
    first, again, other = (voice.speak("Hello.", SynthesisOptions(seed=seed)).samples for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("stage", [None, *STAGES])
def test_each_temperature_alone_brings_randomness(context, stage, monkeypatch):
    options = {f"{name}_temperature": float(name == stage) for name in STAGES}
    voice = BARK.voice(context, {})
    spoken, original = [], getattr(Generator, stage or "fine")
    monkeypatch.setattr(Generator, stage or "fine", lambda *given: spoken.append(original(*given)) or spoken[-1])
    for seed in (1, 2):
        voice.speak("Hello.", SynthesisOptions(seed=seed, options=options))
    assert np.array_equal(*spoken) == (stage is None)


def test_sentences_without_a_prompt_keep_the_first_ones_speaker(context, prompts_heard):
    audio = BARK.voice(context, {}).speak(TWO_SENTENCES, SynthesisOptions(variation=0, options={"prompt": "None"}))
    assert prompts_heard[0] is None and len(prompts_heard[1].semantic) == 12
    assert len(audio.samples) == 2 * 18 * 320 + 6000


@pytest.mark.parametrize("text", ["", " ... ", "😀", "日本語"])
def test_a_text_with_nothing_to_read_is_refused(context, text):
    with pytest.raises(InputError, match="nothing in this text"):
        BARK.voice(context, {}).speak(text, SynthesisOptions())


def test_an_instant_clone_speaks_at_once_and_serves_a_run(context, prompts_heard):
    clip = clip_with_sound(context.project, 12, text=None)
    prompt, sample = BARK.actions["clone"].run(context, clip)
    assert context.project.relative(prompt) == "exports/prompts/clip-12.npz" and sample.suffix == ".wav"

    voice = BARK.voice(context, {})
    voice.speak("Hello.", SynthesisOptions(options={"prompt": "clip-12"}))
    voice.speak("Hello.", SynthesisOptions())
    assert [np.array_equal(heard.codes, read_prompt(prompt).codes) for heard in prompts_heard] == [True, True, False]
    with pytest.raises(InputError, match='Did you mean "clip-12"'):
        voice.speak("Hello.", SynthesisOptions(options={"prompt": "../clip-12"}))


def test_a_clone_is_saved_even_if_the_base_cannot_be_had(context):
    listener = NoteCollector()
    context = replace(changed(context, base="/nowhere/bark"), progress=listener)
    assert [path.suffix for path in BARK.actions["clone"].run(context, context.clips[0])] == [".npz"]
    assert "no sample" in listener.notes[-1]


def test_a_run_keeps_its_own_copy_of_a_given_prompt(context, tmp_path):
    speech = random_speech(60, seed=5)
    context = changed(context, prompt=str(write_prompt(tmp_path / "given" / "voice.npz", speech)))
    BARK.task(context, "fine", [])
    shutil.rmtree(tmp_path / "given")
    BARK.resolve_settings(context)
    assert np.array_equal(BARK.voice(context, {}).prompt.codes, speech.codes)
    with pytest.raises(InputError, match="voice.npz does not exist"):
        BARK.resolve_settings(replace(context, folder=tmp_path / "another run"))


def test_the_best_prompt_is_the_main_speakers_finished_sentence():
    rows = [("Done.", 8, "guest"), ("and so", 8, "host"), ("Done.", 2, "host"), ("Done.", 9, "host")]
    assert rank_prompt_clips([Clip(index, "a.wav", *row) for index, row in enumerate(rows)])[0].id == 3


@pytest.mark.parametrize(
    "expected",
    [
        ["Yesterday we went to see Dr. Watson at 3.30 in town.", "“Is he at home today?” she asked us."],
        ["No. Never again will I go there!", "That is what he told J. R. Smith. Really."],
        ["今日はいい天気ですね。", "明日は雨が降るでしょう。"],
        ["word " * 25 + "pause,", "word " * 25 + "end."],
    ],
)
def test_text_is_cut_where_a_reader_would_pause(expected):
    assert passages(" ".join(expected)) == expected


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "Word ", ". ", ", ", "\n\n", "語", "。", "12", "x" * 90, "word " * 20]), max_size=40)
)
def test_cutting_loses_no_letter_and_leaves_nothing_too_long(parts):
    pieces = passages("".join(parts))
    assert list(filter(str.isalnum, "".join(pieces))) == list(filter(str.isalnum, "".join(parts)))
    assert all(0 < spoken_length(piece) <= MAX_LENGTH for piece in pieces)
