"""The training rows against what transformers' generation really feeds to each model."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.recipes.bark.making import BARK, START, examples_of, random_speech
from voicekiln.recipes.bark import sequences
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.sequences import EMPTY_PROMPT, IGNORE_INDEX, SpeechTokens
from voicekiln.recipes.bark.settings import BarkOptions
from voicekiln.recipes.bark.tokens import speech_tokens

PROMPTS = {"no prompt": None, "short prompt": random_speech(75, 1), "long prompt": random_speech(400, 2)}
each_prompt = pytest.mark.parametrize("prompt", PROMPTS.values(), ids=PROMPTS)


@contextmanager
def inputs_of(module):
    seen = []
    with module.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0].clone())):
        yield seen


@each_prompt
def test_the_semantic_model_trains_on_the_embeddings_that_generation_builds(context, prompt, monkeypatch):
    example = examples_of(context)[0]
    task = BARK.task(context, "semantic", []).eval()
    pieces = example.tokens()["text"].astype(np.int64)
    with inputs_of(task.model.drop) as steps:
        spoken = Generator(BarkOptions(), 10, prompt).semantic(task.model, pieces)
    tokens = {"text": pieces, "semantic": spoken, "codes": np.zeros((8, 15))}
    monkeypatch.setattr(task, "prompt_for", lambda *_: prompt or EMPTY_PROMPT)
    batch = task.collate([SimpleNamespace(tokens=lambda: tokens)], [None], START)
    with inputs_of(task.model.drop) as trained:
        task(batch, START)

    assert torch.equal(trained[0][:, :-1], torch.cat(steps, dim=1))
    assert batch["scored"].tolist() == list(range(256, 267))
    assert batch["targets"].tolist() == [*spoken, 10_000]


@each_prompt
def test_every_coarse_window_is_the_one_that_generation_builds(context, prompt, monkeypatch):
    speech = random_speech(330)
    stream, windows = torch.tensor(speech.coarse())[None], []

    def dictated(model, window, max_new_tokens, **_):
        done = 60 * len(windows)
        windows.append(window[0].numpy())
        return torch.hstack([window, stream[:, done : done + max_new_tokens]])

    model = Base(context.settings).stage("coarse")
    monkeypatch.setattr("transformers.generation.utils.GenerationMixin.generate", dictated)
    assert np.array_equal(Generator(BarkOptions(), 768, prompt).coarse(model, speech.semantic), speech.codes[:2])

    for done, window in zip(sequences.coarse_windows(speech), windows, strict=True):
        row = sequences.coarse_row(speech, prompt or EMPTY_PROMPT, done)
        upcoming = speech.coarse()[done : done + 60]
        assert np.array_equal(row.inputs[: len(window)], window)
        assert np.array_equal(row.targets[len(window) - 1 :][: len(upcoming)], upcoming)
        own = row.targets[row.targets != IGNORE_INDEX]  # none of the prompt's
        assert np.array_equal(own, speech.coarse()[max(0, done - 630) :][: len(own)])


@each_prompt
@pytest.mark.parametrize("tokens", [100, 750])
def test_every_fine_row_is_the_one_that_generation_builds(context, prompt, tokens, monkeypatch):
    model, calls = Base(context.settings).stage("fine"), []

    def by_position(codebook, inputs):
        """Answers from the coarse codes alone, so that windows agree where they overlap."""
        calls.append((codebook, inputs[0].numpy().copy()))
        return SimpleNamespace(logits=torch.nn.functional.one_hot((inputs[..., 0] + codebook) % 1024, 1056).float())

    monkeypatch.setattr(model, "forward", by_position)
    given = random_speech(tokens)
    speech = SpeechTokens(
        given.semantic, Generator(BarkOptions(fine_temperature=0), 768, prompt).fine(model, given.codes[:2])
    )
    guesses = np.tile(np.arange(8), (1024, 1))

    assert len(calls) == 6 * len(sequences.fine_windows(speech, prompt or EMPTY_PROMPT))
    for index, (codebook, inputs) in enumerate(calls):
        row = sequences.fine_row(speech, prompt or EMPTY_PROMPT, index // 6, codebook, guesses)
        scored = row.targets != IGNORE_INDEX
        if index >= 6:  # a later window still holds the last one's answers, which training must not show
            inputs[scored, codebook] = 1024
        assert np.array_equal(row.inputs[:, : codebook + 1], inputs[:, : codebook + 1])
        assert np.array_equal(scored, (inputs[:, codebook] == 1024) & (inputs[:, 0] != 1024))
        assert np.array_equal(row.targets[scored], (inputs[scored, 0] + codebook) % 1024)


def test_the_longest_clip_fits_the_models_positions():
    speech = random_speech(sequences.MAX_SEMANTIC)
    assert len(sequences.semantic_row(np.arange(256), speech).inputs) == 1024
    rows = [sequences.coarse_row(speech, speech, done) for done in sequences.coarse_windows(speech)]
    assert max(len(row.inputs) for row in rows) == 946


def test_a_clip_is_never_its_own_prompt(context):
    examples = examples_of(context)
    task = BARK.task(context, "coarse", examples)
    lengths = [len(task.prompt_for(examples[0], np.random.default_rng(seed)).semantic) for seed in range(40)]
    assert set(lengths) == {0, *(len(speech_tokens(other.tokens()).semantic) for other in examples[1:])}
